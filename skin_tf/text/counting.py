"""Counting a vocabulary's n-grams in a batch of documents, as TensorFlow ops.

Each counter takes the `Words` of sentences, the row of each sentence's document, and a sorted vocabulary.
"""

import functools
from collections.abc import Callable

import tensorflow as tf

from skin_tf.text.batching import TEXTS, traced
from skin_tf.text.characters import indices
from skin_tf.text.inputs import Features
from skin_tf.text.ngrams import Finder, distinct_pairs
from skin_tf.text.passes import fit_one_pass, in_runs
from skin_tf.text.words import Words

Counter = Callable[[Words, tf.Tensor, tf.Tensor], Features]

_INTEGERS, _LONG_INTEGERS = tf.TensorSpec([None], tf.int32), tf.TensorSpec([None], tf.int64)
_SIGNATURE = (Words(TEXTS, _INTEGERS, _LONG_INTEGERS), _INTEGERS, _LONG_INTEGERS)

words_of = traced(Words.of, TEXTS)


@functools.cache
def count_ngrams(finder: Finder, with_unseen: bool = False) -> Counter:
    """Row `rows[i]` holds the n-gram `ids[i]`, `counts[i]` times.

    Sentence `sentences[j]` holds one of the occurrences that `counts[entries[j]]` counts. `unseen_rows`
    lists a row once for each of its n-grams outside the vocabulary.
    """

    def count(words: Words, owners: tf.Tensor, vocabulary: tf.Tensor) -> Features:
        size = tf.size(vocabulary)

        def count_some(first: tf.Tensor, stop: tf.Tensor) -> Features:
            sentences, found, hashes = finder(words.between(first, stop))
            places = tf.minimum(tf.searchsorted(vocabulary, hashes), size - 1)
            places = tf.gather(tf.where(tf.gather(vocabulary, places) == hashes, places, -1), found)
            known = indices(places >= 0)
            holders = tf.gather(sentences, known)
            rows, ids, entries = distinct_pairs(tf.gather(owners, holders), tf.gather(places, known), size)
            counted = {"rows": rows, "ids": ids, "sentences": holders, "entries": entries}
            if with_unseen:
                unknown = indices(places < 0)
                counted["unseen_rows"] = tf.gather(owners, tf.gather(sentences, unknown))
                counted["unseen_hashes"] = tf.gather(hashes, tf.gather(found, unknown))
            return counted

        types = dict.fromkeys(("rows", "ids", "sentences", "entries"), tf.int32)
        types |= {"unseen_rows": tf.int32, "unseen_hashes": tf.int64} if with_unseen else {}
        sizes = words.sizes(tf.size(owners))
        found = in_runs(count_some, sizes, types, {"entries": "ids"})
        found = tf.cond(fit_one_pass(sizes), lambda: found, lambda: _merged(found, size))
        if with_unseen:
            hashes, ids = tf.unique(found.pop("unseen_hashes"))
            found["unseen_rows"] = distinct_pairs(found["unseen_rows"], ids, tf.size(hashes))[0]
        return found | {"counts": _tally(found["entries"], tf.size(found["ids"]))}

    return traced(count, *_SIGNATURE)


def _merged(found: Features, width: tf.Tensor) -> Features:
    """Lists once each n-gram of a row that several passes have met."""
    rows, ids, which = distinct_pairs(found["rows"], found["ids"], width)
    return found | {"rows": rows, "ids": ids, "entries": tf.gather(which, found["entries"])}


@functools.cache
def count_within_words(finder: Finder) -> Counter:
    """`count_ngrams` for a kind in `WITHIN_WORDS`. It lists a word's n-grams once for each row that has it.

    With three to a character, a long history has too many to list each occurrence. So `entries[j]` lies in
    the word `holders[j]`, sentence `sentences[k]` holds the word `words[k]`, and `repeats` counts each word.
    """

    def count(words: Words, owners: tf.Tensor, vocabulary: tf.Tensor) -> Features:
        rows, ids, which = distinct_pairs(tf.gather(owners, words.rows), words.ids, tf.size(words.distinct))
        each_alone = Words(words.distinct, ids, tf.range(tf.size(ids, tf.int64)))
        counted = dict(count_ngrams(finder)(each_alone, rows, vocabulary))
        holders, repeats = counted["sentences"], _tally(which, tf.size(ids))
        counted["counts"] = tf.math.unsorted_segment_sum(
            tf.gather(repeats, holders), counted["entries"], tf.size(counted["ids"])
        )
        sentences = tf.cast(words.rows, tf.int32)
        return counted | {"holders": holders, "repeats": repeats, "words": which, "sentences": sentences}

    return traced(count, *_SIGNATURE)


def _tally(ids: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    return tf.math.unsorted_segment_sum(tf.ones_like(ids, tf.float32), ids, size)
