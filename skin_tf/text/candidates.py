"""The few sentences of each document that are spelled most like each description."""

import functools
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from skin_tf.text.batching import TEXTS, as_tensor, traced
from skin_tf.text.inputs import Features
from skin_tf.text.ngrams import KINDS, count_ngrams, find_ngrams

MOST = {False: 8, True: 64}  # For each description, however long a document is. True is for a patient.
WORD_BUCKETS, _MOST_WORDS = 2**14, 48
_WHOLE = 2**24  # Weights are whole numbers, so that their sums, and any ties, do not depend on the batch.
_LAYOUT = {"texts": TEXTS, "slots": tf.TensorSpec([None], tf.int32)}
_LAYOUT["sentence_ages"] = tf.TensorSpec([None, None], tf.int32)


@functools.lru_cache(maxsize=4)
def candidates_for(
    descriptions: tuple[str, ...], classes: tuple[int, ...], patients: bool
) -> Callable[[Features], Features]:
    """Maps the result of `cases.sentences_of` to candidates. `classes` has each description's class.

    `texts` lists the batch's distinct candidates. For each, `commas` is a count, and `words` has the hashed
    words that no description uses, padded with 0. The rest are `[batch, descriptions, candidates]`: `indices`
    into `texts`, `places` among the document's sentences or -1, `ages`, and `overlaps`. An overlap is the
    share of the description's character n-grams that the sentence holds.
    """
    most = MOST[patients]
    with tf.init_scope():
        hashes, weights = _weighted_ngrams(descriptions, np.array(classes))
        stems = find_ngrams(KINDS["stems"])(as_tensor(descriptions))[2].numpy()

    def choose(found: Features) -> Features:
        (distinct, ids), slots = tf.unique(found["texts"]), found["slots"]
        size, (batch, width) = tf.size(distinct), tf.unstack(tf.shape(found["sentence_ages"]), 2)
        held = count_ngrams(KINDS["characters"])(_words(distinct), tf.range(size), size, tf.constant(hashes))
        sums = tf.math.unsorted_segment_sum(tf.gather(weights, held["ids"]), held["rows"], size)

        def table(values: tf.Tensor) -> tf.Tensor:
            """`[sentences, n]` to `[batch, width + most, n]`, padded with -1."""
            placed = tf.scatter_nd(slots[:, None], values + 1, [batch * width, values.shape[1]])
            placed = tf.reshape(placed, [batch, width, values.shape[1]])
            return tf.pad(placed, [[0, 0], [0, most], [0, 0]]) - 1

        # Ties go to the later sentence, and so to a patient's later note.
        backwards = tf.reverse(tf.transpose(table(tf.gather(sums, ids)), [0, 2, 1]), [2])
        best, from_end = tf.math.top_k(backwards, most)
        places = width + most - 1 - from_end
        chosen = tf.gather(table(ids[:, None])[..., 0], places, batch_dims=1)
        wanted, indices = tf.unique(tf.reshape(chosen, [-1]))
        texts = tf.gather(tf.concat([[""], distinct], 0), wanted + 1)
        return {
            "texts": texts,
            "words": _other_words(texts, tf.constant(stems)),
            "commas": tf.strings.length(tf.strings.regex_replace(texts, "[^,，、،]+", ""), unit="UTF8_CHAR"),
            "indices": tf.reshape(indices, tf.shape(chosen)),
            "places": tf.where(best >= 0, places, -1),
            "ages": tf.gather(found["sentence_ages"], tf.minimum(places, width - 1), batch_dims=1),
            "overlaps": tf.cast(tf.maximum(best, 0), tf.float32) / _WHOLE,
        }

    function = traced(choose, _LAYOUT)
    return lambda found: function({name: found[name] for name in _LAYOUT})


def _weighted_ngrams(descriptions: tuple[str, ...], classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sorted hashes, and weights `[n-grams, descriptions]`. An n-gram that many classes use counts less."""
    rows, ids, hashes = (
        each.numpy() for each in find_ngrams(KINDS["characters"])(_words(as_tensor(descriptions)))
    )
    hashes = np.r_[hashes, -1]  # Which no text has, in case no description has a letter.
    present = np.zeros((len(hashes), len(descriptions)), bool)
    present[ids, rows] = True
    users = sum(present[:, classes == each].any(axis=1) for each in np.unique(classes))
    weights = present / np.maximum(users, 1)[:, None]
    weights *= _WHOLE / np.maximum(weights.sum(axis=0), 1e-9)
    order = np.argsort(hashes)
    return hashes[order], weights[order].astype("int32")


def _other_words(texts: tf.Tensor, stems: tf.Tensor) -> tf.Tensor:
    rows, ids, hashes = find_ngrams(KINDS["stems"])(texts)
    buckets = tf.cast(hashes % (WORD_BUCKETS - 1) + 1, tf.int32)
    buckets = tf.where(tf.reduce_any(hashes[:, None] == stems, axis=1), 0, buckets)
    words = tf.RaggedTensor.from_value_rowids(tf.gather(buckets, ids), rows, tf.size(texts), validate=False)
    return words.to_tensor(shape=[None, _MOST_WORDS])


def _words(texts: tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_replace(texts, r"\pP+", " ")
