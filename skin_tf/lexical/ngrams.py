"""Word and character n-grams as TensorFlow ops, so that the lexical branch exports.

An n-gram is known by a hash. That keeps nothing secret: short n-grams can be worked out from theirs.
"""

import functools
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from skin_tf.text.batching import TEXTS, traced

_STEPS_PER_DOUBLING = 6  # Fine enough to tell the whole numbers up to 10 apart.
_MODULUS = 2**42 - 11  # A prime, small enough that a hash times the multiplier fits int64.
_MULTIPLIER = 1_114_117  # More than any code point.


def feature_prefix(kind: str, by_sentence: bool) -> str:
    """A format 1 model keeps its features' names, as a `.keras` file of it does not tell their kind."""
    return kind if by_sentence else "quantity" if kind == "quantities" else "ngram"


def ngram_hashes(texts: tf.Tensor, kind: str) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the row and the hash of every n-gram in valid UTF-8 `texts`.

    `words` gives scikit-learn's word 1- and 2-grams, `characters` its `char_wb` 2- to 5-grams, and
    `quantities` pairs of a word and the rough size of a number that follows it.
    """
    texts = tf.strings.lower(texts, encoding="utf-8")
    if kind == "quantities":
        return _quantities(texts)
    if kind == "words":
        words = tf.strings.split(tf.strings.regex_replace(texts, r"[^\pL\pN_]+", " "))
        long_enough = tf.strings.length(words.values, unit="UTF8_CHAR") >= 2
        rows = tf.boolean_mask(words.value_rowids(), long_enough)
        units = tf.strings.to_hash_bucket_fast(tf.boolean_mask(words.values, long_enough), _MODULUS)
        return _ngrams(units, rows, rows, range(1, 3))
    # Every word gets a space of its own on each side, and no n-gram reaches into the next word.
    spaced = tf.strings.regex_replace(tf.strings.join([" ", texts, " "]), r"[\s\pZ\x0b\x1c-\x1f\x85]+", "  ")
    characters = tf.strings.unicode_decode(spaced, "UTF-8")
    units = tf.cast(characters.values, tf.int64)
    is_space = units == ord(" ")
    words = tf.cumsum(tf.cast(is_space & tf.concat([[True], is_space], 0)[:-1], tf.int64))
    return _ngrams(units + 1, characters.value_rowids(), words, range(2, 6))


@functools.cache
def hashing(kind: str) -> Callable[[tf.Tensor], tuple[tf.Tensor, ...]]:
    """Maps texts to `(rows, hashes, counts)` of their distinct n-grams."""

    def distinct(texts: tf.Tensor) -> tuple[tf.Tensor, ...]:
        rows, found = ngram_hashes(texts, kind)
        pairs, _, counts = tf.unique_with_counts(
            rows * _MODULUS + found
        )  # A row fits above a hash's 42 bits.
        return tf.cast(pairs // _MODULUS, tf.int32), pairs % _MODULUS, counts

    return traced(distinct, TEXTS)


def count_ngrams(texts: tf.Tensor, kind: str, hashes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Returns `(rows, ids, counts)` of the n-grams that are in the sorted `hashes`."""
    rows, found, counts = hashing(kind)(texts)
    ids = tf.minimum(tf.searchsorted(hashes, found), tf.size(hashes) - 1)
    known = tf.where(tf.gather(hashes, ids) == found)[:, 0]
    return tf.gather(rows, known), tf.gather(ids, known), tf.gather(counts, known)


def _quantities(texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Pairs each number with any word among the two tokens before it."""
    word_or_number = r"([\pL\pM]+|[0-9]+(?:\.[0-9]+)?)|[^\pL\pM0-9]+"
    tokens = tf.strings.split(tf.strings.regex_replace(texts, word_or_number, r"\1 "))
    rows, is_number = tokens.value_rowids(), tf.strings.regex_full_match(tokens.values, "[0-9.]+")
    numbers = tf.where(is_number)[:, 0]
    values = tf.strings.to_number(tf.strings.substr(tf.gather(tokens.values, numbers), 0, 15), tf.float64)
    steps = tf.cast(
        tf.round(tf.math.log(tf.maximum(values, 1e-6)) * _STEPS_PER_DOUBLING / np.log(2)), tf.int64
    )

    before = tf.maximum(numbers[:, None] - [1, 2], 0)
    paired = (tf.gather(rows, before) == tf.gather(rows, numbers)[:, None]) & ~tf.gather(is_number, before)
    words = tf.boolean_mask(before, paired)
    hashes = tf.strings.to_hash_bucket_fast(tf.gather(tokens.values, words), _MODULUS)
    # The steps on either side count too, so that close values share what is learned.
    sizes = tf.gather(steps, tf.where(paired)[:, 0])[:, None] + [-1, 0, 1]
    hashes = (hashes[:, None] * _MULTIPLIER + sizes) % _MODULUS
    return tf.repeat(tf.gather(rows, words), 3), tf.reshape(hashes, [-1])


def _ngrams(
    units: tf.Tensor, rows: tf.Tensor, groups: tf.Tensor, sizes: range
) -> tuple[tf.Tensor, tf.Tensor]:
    """Rolls a hash over `units`, and keeps the n-grams that lie within one group."""
    all_rows, all_hashes = [], []
    hashes = units
    for size in range(1, sizes.stop):
        if size > 1:
            hashes = (hashes[:-1] * _MULTIPLIER + units[size - 1 :]) % _MODULUS
        if size in sizes:
            whole = tf.where(groups[size - 1 :] == groups[: tf.size(hashes)])[:, 0]
            all_rows.append(tf.gather(rows, whole))
            all_hashes.append(tf.gather(hashes, whole))
    return tf.concat(all_rows, 0), tf.concat(all_hashes, 0)
