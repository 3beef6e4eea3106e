"""Word and character n-grams as TensorFlow ops, so that the lexical branch exports.

An n-gram is known by a hash. That keeps nothing secret: short n-grams can be worked out from theirs.
"""

import functools
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from skin_tf.text.batching import TEXTS, traced
from skin_tf.text.scopes import in_scopes, standing, unmark
from skin_tf.text.words import NUMBER, Words, spaced_tokens, with_characters_apart, with_plain_numbers

_STEM_LETTERS = 6  # Stands in for a stemmer, in any language.
_TOKEN = r"[\pL\pM]+\pN*|\pN+|[<>=+≤≥±]"
_STEPS_PER_DOUBLING = 6  # Fine enough to tell the whole numbers up to 10 apart.
_STEPS_TO_NEGATIVE = 1000  # More than lie between any two sizes.
MODULUS = 2**42 - 11  # A prime, small enough that a hash times the multiplier fits int64.
_MULTIPLIER = 1_114_117  # More than any code point.

# Text `rows[i]` holds the n-gram `hashes[ids[i]]`.
Found = tuple[tf.Tensor, tf.Tensor, tf.Tensor]
Finder = Callable[[Words], Found]


def once_a_text(rows: tf.Tensor, found: tf.Tensor) -> Found:
    hashes, ids = tf.unique(found)
    return *distinct_pairs(rows, ids, tf.size(hashes))[:2], hashes


def distinct_pairs(rows: tf.Tensor, ids: tf.Tensor, width: tf.Tensor) -> tuple[tf.Tensor, ...]:
    """Their rows and ids, and which of them each given pair is. Every id is below `width`."""

    def keyed_as(dtype: tf.DType) -> tuple[tf.Tensor, ...]:
        factor = tf.cast(width, dtype)
        pairs, which = tf.unique(tf.cast(rows, dtype) * factor + tf.cast(ids, dtype))
        own_rows = tf.truncatediv(pairs, factor)
        return tf.cast(own_rows, tf.int32), tf.cast(pairs - own_rows * factor, tf.int32), which

    keys = (tf.cast(tf.reduce_max(rows), tf.float64) + 1) * tf.cast(width, tf.float64)
    # Short keys are three times as fast.
    return tf.cond(keys < 2**31, lambda: keyed_as(tf.int32), lambda: keyed_as(tf.int64))


def _character_ngrams(words: Words, shortest: int = 2) -> Found:
    return _at_each_occurrence(words, *_characters(words.distinct, range(shortest, 6)))


def _scoped_character_ngrams(words: Words) -> Found:
    plain, bits = unmark(words.distinct)
    owners, found = _characters(plain, range(3, 6))
    return _at_each_occurrence(words, owners, _tagged(found, tf.gather(standing(bits), owners)))


def _at_each_occurrence(words: Words, owners: tf.Tensor, found: tf.Tensor) -> Found:
    (rows, places), (hashes, ids) = words.spread(owners), tf.unique(found)
    return tf.cast(rows, tf.int32), tf.gather(ids, places), hashes


KINDS: dict[str, Finder] = {
    # Each word's first letters.
    "stems": lambda words: once_a_text(*_stems(words, pairs=False)),
    # Those and their pairs.
    "phrases": lambda words: once_a_text(*_stems(words, pairs=True)),
    # A word, and the rough size of a number that follows it.
    "numbers": lambda words: once_a_text(*_numbers(words)),
    # scikit-learn's `char_wb` 2- to 5-grams.
    "characters": _character_ngrams,
    # The 3- to 5-grams of each word, apart by whether it is asserted, denied or otherwise set aside.
    "scoped_characters": _scoped_character_ngrams,
    # Whole words in their scopes, and their pairs.
    "words": lambda words: once_a_text(*_whole_words(words)),
    # Whole words and stems in their scopes, and the scopes alone.
    "claims": lambda words: _claims(words),
}
# What a new vocabulary is made from. Pairs of letters recur by chance, so the rare ones could spell a name.
LEARNED_KINDS = KINDS | {"characters": functools.partial(_character_ngrams, shortest=3)}
WITHIN_WORDS = ("characters", "scoped_characters")  # A text has just the n-grams of its words.


def source_of(kind: str) -> str:
    """Which of the results of `cases.sentences_of` this kind is found in."""
    return "marked" if kind in ("words", "claims", "scoped_characters") else "texts"


def _stems(words: Words, pairs: bool) -> tuple[tf.Tensor, tf.Tensor]:
    tokens, rows, places = words.tokens(spaced_tokens(with_characters_apart(words.distinct), _TOKEN))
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


def _claims(words: Words) -> Found:
    plain, bits = unmark(words.distinct)
    stems = tf.strings.substr(plain, 0, _STEM_LETTERS, unit="UTF8_CHAR") + "-"
    units = tf.strings.to_hash_bucket_fast(tf.stack([plain, stems, tf.zeros_like(plain)], axis=1), MODULUS)
    owners, tags = _claim_tags(bits)
    found = tf.reshape(_tagged(tf.gather(units, owners), tags[:, None]), [-1])
    rows, ids, hashes = _at_each_occurrence(words, tf.repeat(owners, 3), found)
    return *distinct_pairs(rows, ids, tf.size(hashes))[:2], hashes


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
def find_ngrams(finder: Finder) -> Callable[[tf.Tensor], Found]:
    """The finder as a function of valid UTF-8 texts."""
    return traced(lambda texts: finder(Words.of(texts)), TEXTS)


def _numbers(words: Words) -> tuple[tf.Tensor, tf.Tensor]:
    spaced = spaced_tokens(with_plain_numbers(words.distinct), rf"[\pL\pM]+|{NUMBER}")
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
