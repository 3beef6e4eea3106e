"""Word and character n-grams as TensorFlow ops, so that the lexical branch exports.

An n-gram is known by a hash. That keeps nothing secret: short n-grams can be worked out from theirs.
"""

import functools
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from skin_tf.text.batching import TEXTS, traced
from skin_tf.text.characters import indices
from skin_tf.text.passes import fits_one_pass, in_passes
from skin_tf.text.scopes import in_scopes, standing, unmark
from skin_tf.text.words import NUMBER, UNSPACED, Words, with_plain_numbers

_STEM_LETTERS = 6  # Stands in for a stemmer, in any language.
_TOKEN_OR_GAP = r"([\pL\pM]+\pN*|\pN+|[<>=+≤≥±])|[^\pL\pM\pN<>=+≤≥±]+"
_STEPS_PER_DOUBLING = 6  # Fine enough to tell the whole numbers up to 10 apart.
_STEPS_TO_NEGATIVE = 1000  # More than lie between any two sizes.
MODULUS = 2**42 - 11  # A prime, small enough that a hash times the multiplier fits int64.
_MULTIPLIER = 1_114_117  # More than any code point.
_COUNTED = (
    TEXTS,
    tf.TensorSpec([None], tf.int32),
    tf.TensorSpec([], tf.int32),
    tf.TensorSpec([None], tf.int64),
)


# Maps valid UTF-8 texts to `(rows, ids, hashes)`: text `rows[i]` holds the n-gram `hashes[ids[i]]`.
Finder = Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor, tf.Tensor]]


def once_a_text(rows: tf.Tensor, found: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    hashes, ids = tf.unique(found)
    rows, ids = _distinct_pairs(rows, ids)[:2]
    return rows, ids, hashes


def _every_character_ngram(texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    words = Words(texts)
    return _at_each_occurrence(words, *_characters(words.distinct, range(2, 6)))


def _scoped_character_ngrams(marked: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    words = Words(marked)
    plain, bits = unmark(words.distinct)
    owners, found = _characters(plain, range(3, 6))
    return _at_each_occurrence(words, owners, _tagged(found, tf.gather(standing(bits), owners)))


def _at_each_occurrence(words: Words, owners: tf.Tensor, found: tf.Tensor) -> tuple[tf.Tensor, ...]:
    (rows, places), (hashes, ids) = words.spread(owners), tf.unique(found)
    return tf.cast(rows, tf.int32), tf.gather(ids, places), hashes


KINDS: dict[str, Finder] = {
    # Each word's first letters.
    "stems": lambda texts: once_a_text(*_stems(Words(texts), pairs=False)),
    # Those and their pairs.
    "phrases": lambda texts: once_a_text(*_stems(Words(texts), pairs=True)),
    # A word, and the rough size of a number that follows it.
    "numbers": lambda texts: once_a_text(*_numbers(Words(texts))),
    # scikit-learn's `char_wb` 2- to 5-grams.
    "characters": _every_character_ngram,
    # The 3- to 5-grams of each word, apart by whether it is asserted, denied or otherwise set aside.
    "scoped_characters": _scoped_character_ngrams,
    # Whole words in their scopes, and their pairs.
    "words": lambda marked: once_a_text(*_whole_words(Words(marked))),
    # Whole words and stems in their scopes, and the scopes alone.
    "claims": lambda marked: once_a_text(*_claims(Words(marked))),
}
WITHIN_WORDS = ("characters", "scoped_characters")  # A text has just the n-grams of its words.


def source_of(kind: str) -> str:
    """Which of the results of `cases.sentences_of` this kind is found in."""
    return "marked" if kind in ("words", "claims", "scoped_characters") else "texts"


def _stems(words: Words, pairs: bool) -> tuple[tf.Tensor, tf.Tensor]:
    spaced = tf.strings.regex_replace(words.distinct, UNSPACED, r" \0 ")
    tokens, rows, places = words.tokens(tf.strings.regex_replace(spaced, _TOKEN_OR_GAP, r"\1 "))
    stems = tf.strings.substr(tokens, 0, _STEM_LETTERS, unit="UTF8_CHAR")
    units = tf.gather(tf.strings.to_hash_bucket_fast(stems, MODULUS), places)
    return rolling_hashes(units, rows, rows, range(1, 2 + pairs))


def _whole_words(words: Words) -> tuple[tf.Tensor, tf.Tensor]:
    plain, bits = unmark(words.distinct)
    units = tf.strings.to_hash_bucket_fast(plain, MODULUS)
    owners, tags = _claim_tags(bits)
    rows, places = words.spread(owners)
    singles = tf.gather(_tagged(tf.gather(units, owners), tags), places)
    each = tf.gather(_tagged(units, standing(bits)), words.ids)
    pair_rows, pairs = rolling_hashes(each, words.rows, words.rows, range(2, 3))
    return tf.concat([rows, pair_rows], 0), tf.concat([singles, pairs], 0)


def _claims(words: Words) -> tuple[tf.Tensor, tf.Tensor]:
    plain, bits = unmark(words.distinct)
    stems = tf.strings.substr(plain, 0, _STEM_LETTERS, unit="UTF8_CHAR") + "-"
    units = tf.strings.to_hash_bucket_fast(tf.stack([plain, stems, tf.zeros_like(plain)], axis=1), MODULUS)
    owners, tags = _claim_tags(bits)
    rows, places = words.spread(owners)
    found = tf.gather(_tagged(tf.gather(units, owners), tags[:, None]), places)
    return tf.repeat(rows, 3), tf.reshape(found, [-1])


def _claim_tags(bits: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Pairs of a word and a tag: 0 if it is not set aside, and one more for each of its scopes.

    So "history of asthma" shares what is learned of "asthma", and labels can still tell the two apart.
    """
    pairs = tf.where(tf.concat([standing(bits)[:, None] == 0, in_scopes(bits)], axis=1))
    return pairs[:, 0], pairs[:, 1]


def _tagged(hashes: tf.Tensor, tags: tf.Tensor) -> tf.Tensor:
    return (hashes * _MULTIPLIER + tags) % MODULUS


def _characters(texts: tf.Tensor, sizes: range) -> tuple[tf.Tensor, tf.Tensor]:
    """Every word gets a space of its own on each side, and no n-gram reaches into the next word."""
    spaced = tf.strings.regex_replace(tf.strings.join([" ", texts, " "]), r"[\s\pZ\x0b\x1c-\x1f\x85]+", "  ")
    characters = tf.strings.unicode_decode(spaced, "UTF-8")
    units = tf.cast(characters.values, tf.int64)
    is_space = units == ord(" ")
    words = tf.cumsum(tf.cast(is_space & tf.concat([[True], is_space], 0)[:-1], tf.int64))
    return rolling_hashes(units + 1, characters.value_rowids(), words, sizes)


@functools.cache
def find_ngrams(finder: Finder) -> Finder:
    return traced(finder, TEXTS)


@functools.cache
def count_ngrams(finder: Finder) -> Callable[..., dict[str, tf.Tensor]]:
    """Maps sentences, the row of each, the number of rows and a sorted vocabulary to a dictionary.

    Row `rows[i]` holds the n-gram `ids[i]`, `counts[i]` times. Sentence `sentences[j]` holds one of the
    occurrences that `counts[entries[j]]` counts. `unseen` counts each row's n-grams outside the vocabulary.
    """
    find = find_ngrams(finder)

    def count(
        texts: tf.Tensor, owners: tf.Tensor, batch: tf.Tensor, vocabulary: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        def count_some(some: tf.Tensor, numbers: tf.Tensor) -> dict[str, tf.Tensor]:
            sentences, found, hashes = find(some)
            sentences = tf.gather(numbers, sentences)
            places = tf.minimum(tf.searchsorted(vocabulary, hashes), tf.size(vocabulary) - 1)
            rows, ids, entries, counts = _distinct_pairs(tf.gather(owners, sentences), found)
            is_known = tf.gather(tf.gather(vocabulary, places) == hashes, ids)
            known, unknown = indices(is_known), indices(~is_known)
            occurring = indices(tf.gather(is_known, entries))
            known_places = tf.cumsum(tf.cast(is_known, tf.int32)) - 1
            return {
                "rows": tf.gather(rows, known),
                "ids": tf.gather(places, tf.gather(ids, known)),
                "counts": tf.gather(counts, known),
                "sentences": tf.gather(sentences, occurring),
                "entries": tf.gather(known_places, tf.gather(entries, occurring)),
                "unseen_rows": tf.gather(rows, unknown),
                "unseen_hashes": tf.gather(hashes, tf.gather(ids, unknown)),
            }

        types = dict.fromkeys(("rows", "ids", "counts", "sentences", "entries", "unseen_rows"), tf.int32)
        found = in_passes(count_some, texts, types | {"unseen_hashes": tf.int64}, {"entries": "ids"})
        hashes = found.pop("unseen_hashes")
        found = tf.cond(fits_one_pass(texts), lambda: found, lambda: _merged(found, hashes))
        rows = found.pop("unseen_rows")
        unseen = tf.math.unsorted_segment_sum(tf.ones_like(rows, tf.float32), rows, batch)
        return found | {"counts": tf.cast(found["counts"], tf.float32), "unseen": unseen}

    return traced(count, *_COUNTED)


def _merged(found: dict[str, tf.Tensor], unseen_hashes: tf.Tensor) -> dict[str, tf.Tensor]:
    """Lists once each n-gram of a row that several passes have met."""
    rows, ids, which, _ = _distinct_pairs(found["rows"], found["ids"])
    return found | {
        "rows": rows,
        "ids": ids,
        "counts": tf.math.unsorted_segment_sum(found["counts"], which, tf.size(ids)),
        "entries": tf.gather(which, found["entries"]),
        "unseen_rows": _distinct_pairs(found["unseen_rows"], tf.unique(unseen_hashes).idx)[0],
    }


@functools.cache
def count_within_words(finder: Finder) -> Callable[..., dict[str, tf.Tensor]]:
    """`count_ngrams` for a kind in `WITHIN_WORDS`. It lists a word's n-grams once for each row that has it.

    With three to a character, a long history has too many to list each occurrence. So `entries[j]` lies in
    the word `holders[j]`, sentence `sentences[k]` holds the word `words[k]`, and `repeats` counts each word.
    """

    def count(
        texts: tf.Tensor, owners: tf.Tensor, batch: tf.Tensor, vocabulary: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        words = Words(texts)
        rows, ids, which, repeats = _distinct_pairs(tf.gather(owners, words.rows), words.ids)
        counted = dict(count_ngrams(finder)(tf.gather(words.distinct, ids), rows, batch, vocabulary))
        holders, repeats = counted["sentences"], tf.cast(repeats, tf.float32)
        counted["counts"] = tf.math.unsorted_segment_sum(
            tf.gather(repeats, holders), counted["entries"], tf.size(counted["ids"])
        )
        sentences = tf.cast(words.rows, tf.int32)
        return counted | {"holders": holders, "repeats": repeats, "words": which, "sentences": sentences}

    return traced(count, *_COUNTED)


def _distinct_pairs(rows: tf.Tensor, ids: tf.Tensor) -> tuple[tf.Tensor, ...]:
    """Their rows and ids, which of them each given pair is, and how often each occurs."""
    pairs, which, counts = tf.unique_with_counts(tf.cast(rows, tf.int64) * 2**31 + tf.cast(ids, tf.int64))
    return tf.cast(pairs // 2**31, tf.int32), tf.cast(pairs % 2**31, tf.int32), which, counts


def _numbers(words: Words) -> tuple[tf.Tensor, tf.Tensor]:
    word_or_number = rf"(?s)([\pL\pM]+|{NUMBER})|."
    spaced = tf.strings.regex_replace(with_plain_numbers(words.distinct), word_or_number, r"\1 ")
    return sized_numbers(*words.tokens(spaced))


def sized_numbers(tokens: tf.Tensor, rows: tf.Tensor, places: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Pairs each number with any word among the two tokens before it. Takes the result of `Words.tokens`."""
    is_number = tf.gather(tf.strings.regex_full_match(tokens, NUMBER), places)
    numbers = tf.where(is_number)[:, 0]
    written = tf.strings.regex_replace(tf.gather(tokens, tf.gather(places, numbers)), "−", "-")
    signed = tf.strings.to_number(tf.strings.substr(written, 0, 15), tf.float64)
    values = tf.abs(signed)
    steps = tf.cast(
        tf.round(tf.math.log(tf.maximum(values, 1e-6)) * _STEPS_PER_DOUBLING / np.log(2)), tf.int64
    )
    steps += _STEPS_TO_NEGATIVE * tf.cast(signed < 0, tf.int64)

    before = tf.maximum(numbers[:, None] - [1, 2], 0)
    paired = (tf.gather(rows, before) == tf.gather(rows, numbers)[:, None]) & ~tf.gather(is_number, before)
    names = tf.boolean_mask(before, paired)
    hashes = tf.gather(tf.strings.to_hash_bucket_fast(tokens, MODULUS), tf.gather(places, names))
    # The steps on either side count too, so that close values share what is learned.
    sizes = tf.gather(steps, tf.where(paired)[:, 0])[:, None] + [-1, 0, 1]
    hashes = (hashes[:, None] * _MULTIPLIER + sizes) % MODULUS
    return tf.repeat(tf.gather(rows, names), 3), tf.reshape(hashes, [-1])


def rolling_hashes(
    units: tf.Tensor, rows: tf.Tensor, groups: tf.Tensor, sizes: range
) -> tuple[tf.Tensor, tf.Tensor]:
    """Rolls a hash over `units`, and keeps the n-grams that lie within one group, in text order."""
    hashes, columns, wholes, count = units, [], [], tf.size(units)
    later_units, later_groups = (
        tf.pad(each, [[0, sizes.stop]], constant_values=-1) for each in (units, groups)
    )
    for size in range(1, sizes.stop):
        if size > 1:
            hashes = (hashes * _MULTIPLIER + later_units[size - 1 : size - 1 + count]) % MODULUS
        if size in sizes:
            columns.append(hashes)
            wholes.append(later_groups[size - 1 : size - 1 + count] == groups)
    kept = tf.where(tf.reshape(tf.stack(wholes, axis=1), [-1]))[:, 0]
    return tf.gather(rows, kept // len(sizes)), tf.gather(tf.reshape(tf.stack(columns, axis=1), [-1]), kept)
