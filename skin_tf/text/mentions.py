"""How far a passage has the words of each description, and in which scopes, as TensorFlow ops."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from skin_tf.data.cues import END, START
from skin_tf.text.batching import as_tensor
from skin_tf.text.cue_table import CueTable, among, hashed, tokenize
from skin_tf.text.scopes import SET_ASIDE, in_scopes, mark_scopes, standing, unmark
from skin_tf.text.sentences import NEW_NOTE, Sentences
from skin_tf.text.words import WORD, Words, ranges

_ROOT, _LONGEST = 3, 24  # Letters that two forms of a word must share, and the most that are compared.
_ENDING = 4  # Letters in which they may differ.
_NEAR_FORM = 0.75  # What "nodular" counts for "nodule". The cue file's endings count in full.
_STRAYS = 1  # How many more words than in the description may stand among the key words of a close mention.
_GRID = 1024  # Shares are multiples of 1/1024, so that their sums, and any ties, do not depend on the batch.


class Mentions(NamedTuple):
    """An entry for each passage and description that have a word in common."""

    passages: tf.Tensor
    descriptions: tf.Tensor
    overlaps: tf.Tensor  # The share of the description's words that the passage has.
    scopes: tf.Tensor  # `[mentions, SCOPES]`: the share that is in each scope in the passage alone.
    is_close: tf.Tensor  # Whether the words stand together, and are set aside where the description's are.


class KeyWords:
    """The words that descriptions hinge on: all but filler and cues. Each is in scopes of its own.

    A longer word counts for more, and one that several classes use for less.
    """

    def __init__(self, descriptions: tuple[str, ...], classes: tuple[int, ...], cues: CueTable) -> None:
        self.count = len(descriptions)
        each, self._widths = _key_words(descriptions, cues)
        uses = {(word, owner) for words, owner in zip(each, classes, strict=True) for word in words}
        users = Counter(word for word, _ in uses)
        entries = []
        for index, own in enumerate(each):
            weights = np.array([np.clip(len(word), 4, 8) / users[word] for word in own])
            shares = np.diff(np.round(np.cumsum(np.r_[0, weights]) / (weights.sum() or 1) * _GRID)) / _GRID
            entries += [
                (word, index, bits, share)
                for word, bits, share in zip(own, own.values(), shares, strict=True)
            ]
        words, owners, bits, shares = zip(*entries, (" ", 0, 0, 0.0), strict=True)  # No text has the last.
        order = np.argsort(_roots(as_tensor(words)).numpy(), kind="stable")
        self._words = [words[index] for index in order]
        self._owners, self._bits = (np.array(each, "int32")[order] for each in (owners, bits))
        self._shares = np.array(shares, "float32")[order]
        same = [f"{form} {word}" for word in words for form in _inflections(word, cues.endings)]
        self._same = hashed(as_tensor(same)).numpy().tolist()

    def find(self, marked: tf.Tensor) -> Mentions:
        """`marked` is the result of `mark_scopes`."""
        words = Words.of(marked)
        plain, bits = unmark(words.distinct)
        owners, keys, likeness = self._forms(plain)
        differing = tf.bitwise.bitwise_xor(tf.gather(bits, owners), tf.gather(self._bits, keys))
        positions, matches = words.occurrences(owners)
        passages = tf.gather(words.rows, positions)
        keys, likeness, differing = (tf.gather(each, matches) for each in (keys, likeness, differing))

        pairs, which = tf.unique(passages * self.count + tf.cast(tf.gather(self._owners, keys), tf.int64))
        size, same_key = tf.size(pairs), passages * len(self._words) + tf.cast(keys, tf.int64)

        # Of a word that occurs twice, the occurrence that agrees best counts, and then the nearest.
        merit = likeness - tf.cast(standing(differing), tf.float32) - tf.cast(differing > 0, tf.float32) / 8
        best = _first_best(merit, same_key)
        anchors = tf.math.unsorted_segment_max(tf.gather(positions, best), tf.gather(which, best), size)
        best = _first_best(
            merit - tf.cast(tf.abs(positions - tf.gather(anchors, which)), tf.float32) / 2**12, same_key
        )
        which, positions, keys, likeness, differing = (
            tf.gather(each, best) for each in (which, positions, keys, likeness, differing)
        )
        shares, described = likeness * tf.gather(self._shares, keys), tf.cast(pairs % self.count, tf.int32)
        lacking = tf.bitwise.bitwise_and(differing, tf.gather(self._bits, keys))
        lacks = tf.math.unsorted_segment_max(tf.bitwise.bitwise_and(lacking, SET_ASIDE), which, size) > 0
        in_scope = in_scopes(differing - lacking)
        first, last = (
            reduce(positions, which, size)
            for reduce in (tf.math.unsorted_segment_min, tf.math.unsorted_segment_max)
        )
        return Mentions(
            tf.cast(pairs // self.count, tf.int32),
            described,
            tf.math.unsorted_segment_sum(shares, which, size),
            tf.math.unsorted_segment_sum(shares[:, None] * tf.cast(in_scope, tf.float32), which, size),
            (last - first <= tf.gather(self._widths, described) + _STRAYS) & ~lacks,
        )

    def _forms(self, words: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Pairs of one of `words` and a key word of which it is a form, and how much it counts."""
        known = tf.constant(self._words)
        table, roots = _roots(known), _roots(words)
        owners, keys = ranges(tf.searchsorted(table, roots), tf.searchsorted(table, roots, "right"))
        ours, theirs = _letters(tf.gather(words, owners)), tf.gather(_letters(known), keys)
        lengths = [tf.math.count_nonzero(each, axis=1, dtype=tf.int32) for each in (ours, theirs)]
        shortest, longest = tf.minimum(*lengths), tf.maximum(*lengths)
        agreeing = tf.math.cumprod(tf.cast(ours == theirs, tf.int32), axis=1)
        shared = tf.minimum(tf.reduce_sum(agreeing, axis=1), shortest)

        has_digit = tf.gather(tf.strings.regex_full_match(known, r".*\d.*"), keys)
        same = among(hashed(tf.gather(words, owners) + " " + tf.gather(known, keys)), self._same)
        near = ~has_digit & (shared > _ROOT) & (shortest - shared < _ENDING) & (2 * shared > longest)
        kept = tf.where(same | near)[:, 0]
        return tuple(tf.gather(each, kept) for each in (owners, keys, tf.where(same, 1.0, _NEAR_FORM)))


def _key_words(descriptions: tuple[str, ...], cues: CueTable) -> tuple[list[dict[str, int]], list[int]]:
    """For each description, its key words with their scopes, and how far the last stands from the first."""
    texts, count = as_tensor(descriptions), len(descriptions)
    rows = tf.range(count)
    whole = Sentences(texts, rows, rows, rows, tf.fill([count], NEW_NOTE))
    marked = tf.strings.split(mark_scopes(whole, cues))
    words, bits = (each.numpy() for each in unmark(marked.values))

    tokens = tokenize(tf.strings.join([START, texts, END], " "))
    starts, stops, roles = cues.find(tokens)
    opens = (roles["before"] | roles["after"] | roles["word before"]) > 0
    idle = cues.is_word("filler", tokens).numpy()
    idle[ranges(starts[opens], stops[opens])[1]] = True
    idle, rows = idle[tokens.matching(WORD)], marked.value_rowids().numpy()
    found, widths = [], []
    for row in range(count):
        own = rows == row
        chosen = own & ~idle if (own & ~idle).any() else own
        found.append(
            {word.decode(): int(each) for word, each in zip(words[chosen], bits[chosen], strict=True)}
        )
        widths.append(int(np.ptp(np.flatnonzero(chosen))) if chosen.any() else 0)
    return found, widths


def _inflections(word: str, endings: list[str]) -> set[str]:
    """A word of three letters, such as an acronym, takes only the first ending."""
    if len(word) <= _ROOT or not word.isalpha():
        return {word, *(word + ending for ending in endings[:1] if len(word) == _ROOT)}
    stems = {word.removesuffix(ending) for ending in ("", *endings)}
    return {stem + ending for stem in stems if len(stem) > _ROOT for ending in ("", *endings)}


def _roots(words: tf.Tensor) -> tf.Tensor:
    return tf.strings.to_hash_bucket_fast(tf.strings.substr(words, 0, _ROOT, unit="UTF8_CHAR"), 2**62)


def _letters(words: tf.Tensor) -> tf.Tensor:
    return tf.strings.unicode_decode(words, "UTF-8").to_tensor(shape=[None, _LONGEST])


def _first_best(values: tf.Tensor, groups: tf.Tensor) -> tf.Tensor:
    """The place of each group's greatest value."""
    distinct, which = tf.unique(groups)
    size = tf.size(distinct)
    is_best = values == tf.gather(tf.math.unsorted_segment_max(values, which, size), which)
    return tf.math.unsorted_segment_min(
        tf.where(is_best, tf.range(tf.size(values)), tf.int32.max), which, size
    )
