"""What is known of each candidate: the words around it, its shape and its place.

A clue is one int64: what was seen (a word's hash, or a small number), and the slot that it was seen in.
"""

import enum

import numpy as np
import tensorflow as tf

from skin_tf.text.outline import latest
from skin_tf.values.tokens import HASHES, Readings, Tokens, hashed, in_group, where

SLOTS = 64
_WINDOW = 12  # Words on each side.
_NEAR = 4
_STEM = 6


class Slot(enum.IntEnum):
    """The numbers are part of the stored format."""

    NOTHING = 0
    TOKEN = 1  # To 6: the three tokens on each side, by position.
    PAIR = 7  # To 9: the two before, the two after, and one on each side.
    WORD = 10  # To 13: the two words on each side, by position.
    OWN_LEFT = 14  # A near word, with no other value between.
    OWN_RIGHT = 15
    LEFT = 16  # In the sentence.
    RIGHT = 17
    BEYOND_LEFT = 18  # In another sentence.
    BEYOND_RIGHT = 19
    AROUND = 20  # On either side, in the sentence.
    AROUND_DENIAL = 21
    LABEL = 22  # The words before the latest colon.
    ITSELF = 23
    ANY = 24
    WAY = 25
    SCOPE = 26
    UNIT = 27
    MEASURE = 28
    DECIMALS = 29
    IN_CHAIN = 30
    CHAIN_RANK = 31
    REPEATS = 32
    FIFTH = 33
    ORDER = 34
    FIRST_OF_ITS_LIKE = 35
    EXTREME = 36
    JOINED = 37
    AGE = 38
    SIZE = 39
    EDGE = 40  # And 41: the tokens before and after its chain.


# How freely each slot's weights move in training. There are many far words, and each says little.
FREEDOM = np.ones(SLOTS, "float32")
FREEDOM[[Slot.LEFT, Slot.RIGHT, Slot.AROUND, Slot.AROUND_DENIAL, Slot.LABEL]] = 0.5
FREEDOM[[Slot.BEYOND_LEFT, Slot.BEYOND_RIGHT]] = 0.3
FREEDOM[[Slot.ANY, Slot.NOTHING]] = 3, 0


def clue(slot: int | tf.Tensor, seen: tf.Tensor) -> tf.Tensor:
    return tf.cast(seen, tf.int64) * SLOTS + tf.cast(slot, tf.int64)


def stems(words: tf.Tensor) -> tf.Tensor:
    plain = tf.strings.regex_replace(words, r"^(\pL{3,}[^s])s$", r"\1")
    plain = tf.strings.regex_replace(plain, r"^(\pL{3,})our", r"\1or")
    return tf.strings.substr(plain, 0, _STEM, unit="UTF8_CHAR")


def size_clues(values: tf.Tensor) -> tf.Tensor:
    """`[candidates, 4]`: the band that each number lies in, at four widths. The narrowest spans 41%."""
    octaves = tf.math.log(tf.maximum(tf.abs(values), 2.0**-20)) / np.log(2) + 32.001
    bands = tf.cast(octaves[:, None] * tf.constant([2, 1, 0.5, 0.25], tf.float64), tf.int64)
    bands += tf.range(1, 5, dtype=tf.int64) * 1024 + tf.cast(values < 0, tf.int64)[:, None] * 512
    return clue(int(Slot.SIZE), bands)


def word_clues(
    tokens: Tokens, found: Readings, is_value: tf.Tensor, chains: tf.Tensor, own_chains: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The clues from the text around, and the three `PAIR`s, which say what stands in the same setting.

    Other values count only as "a value", so no clue holds a number.

    Args:
        chains: For each token, how many chains of values have begun. "3 x 2 x 1" is one.
        own_chains: Each candidate's.
    """
    is_denial = ~tf.gather(is_value, found.lasts) & (found.values == 0)
    is_digits = is_value | tokens.matching(r"\pN+")
    forms = tf.where(is_digits, hashed("0"), tf.gather(hashed(tokens.distinct), tokens.ids))
    steps = tf.range(1, 4)
    # "2 of 14" is in the same setting as "2/14".
    everywhere = tf.range(tf.size(is_value))
    after_value, before_value = (tokens.near(is_value, everywhere, step, False) for step in (-1, 1))
    forms = tf.where(tokens.matching("of") & after_value & before_value, hashed("/"), forms)
    before = tokens.near(forms, found.firsts[:, None], -steps, 0)
    after = tokens.near(forms, found.lasts[:, None], steps, 0)
    pairs = tf.stack([before[:, 1], after[:, 0], before[:, 0]], 1) * 1021
    pairs = (pairs + tf.stack([before[:, 0], after[:, 1], after[:, 0]], 1)) % HASHES
    edges = [
        tokens.near(forms, in_group("min", found.firsts, own_chains), -1, 0),
        tokens.near(forms, in_group("max", found.lasts, own_chains), 1, 0),
    ]
    clues = [
        clue(int(Slot.EDGE) + tf.range(2), tf.stack(edges, 1)),
        clue(int(Slot.TOKEN) + tf.range(6), tf.concat([before, after], 1)),
        clue(int(Slot.PAIR) + tf.range(3), pairs),
        clue(int(Slot.ITSELF), tf.gather(forms, found.lasts))[:, None],
    ]

    is_word = tokens.matching(r"[\pL\pM]+") & ~is_digits
    # Word 0 is in no document, and stands for all that lie beyond the first or the last.
    words, counts = tf.pad(where(is_word) + 1, [[1, 1]]), tf.cumsum(tf.cast(is_word, tf.int32))
    stemmed = tf.gather(hashed(stems(tokens.distinct)), tokens.ids)

    def of_words(values: tf.Tensor, numbers: tf.Tensor) -> tf.Tensor:
        by_word = tf.gather(tf.pad(values, [[1, 0]], constant_values=-1), words)
        return tf.gather(by_word, tf.clip_by_value(numbers, 0, tf.size(words) - 1))

    def shares(values: tf.Tensor, numbers: tf.Tensor) -> tf.Tensor:
        return of_words(values, numbers) == tf.gather(values, found.lasts)[:, None]

    def seen(slots: int | tf.Tensor, values: tf.Tensor, numbers: tf.Tensor, only: tf.Tensor) -> tf.Tensor:
        return tf.where(only, clue(slots, of_words(values, numbers)), 0)

    reach, passed = tf.range(_WINDOW), tf.gather(counts, found.lasts)[:, None]
    left = passed - tf.cast(tf.gather(is_word, found.lasts), tf.int32)[:, None] - reach
    for side, numbers in enumerate((left, passed + 1 + reach)):
        in_document, in_sentence = shares(tokens.rows, numbers), shares(tokens.sentences, numbers)
        near = numbers[:, :_NEAR]
        # Before a value, a word has seen one chain fewer begin.
        begun = tf.gather(chains, found.lasts) - (1 - side) * tf.cast(
            tf.gather(is_value, found.lasts), tf.int32
        )
        is_own = (of_words(chains, near) == begun[:, None]) & in_document[:, :_NEAR]
        wide = tf.where(in_sentence, int(Slot.LEFT), int(Slot.BEYOND_LEFT)) + side
        around = tf.where(is_denial, int(Slot.AROUND_DENIAL), int(Slot.AROUND))[:, None]
        clues += [
            seen(int(Slot.WORD) + 2 * side + tf.range(2), forms, numbers[:, :2], in_document[:, :2]),
            seen(int(Slot.OWN_LEFT) + side, stemmed, near, is_own),
            seen(wide, stemmed, numbers, in_document),
            seen(around, stemmed, numbers, in_sentence),
        ]
    colons = tf.gather(latest(tokens.matching("[:：]")), found.firsts)
    label = tf.gather(tf.pad(counts, [[1, 0]]), colons + 1)[:, None] - tf.range(2)
    clues.append(seen(int(Slot.LABEL), stemmed, label, shares(tokens.rows, label)))
    return tf.concat(clues, 1), pairs
