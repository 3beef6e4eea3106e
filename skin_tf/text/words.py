"""Whole words and whole numbers, as TensorFlow ops."""

from typing import NamedTuple

import tensorflow as tf

UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"  # Written without spaces, so each is a word.
APART = "\v"  # Parts two tokens of a word.
NUMBER = r"−?[0-9]+(?:\.[0-9]+)?"  # As `with_plain_numbers` leaves it.
WORD = rf"[\pL\pM]+\pN*|{NUMBER}|\pN+|[<>=+≤≥±]"


class Words(NamedTuple):
    """What stands between spaces. Patterns are slow and most words recur, so each is worked on once.

    `distinct[ids]` are the words of all texts, in lower case, and `rows` says which text each is in.
    """

    distinct: tf.Tensor
    ids: tf.Tensor
    rows: tf.Tensor

    @classmethod
    def of(cls, texts: tf.Tensor) -> "Words":
        # Lower-casing would stop at a NUL.
        split = tf.raw_ops.StringSplitV2(input=tf.strings.regex_replace(texts, r"\x00", " "), sep="")
        distinct, ids = tf.unique(split.values)
        return cls(tf.strings.lower(distinct, encoding="utf-8"), ids, split.indices[:, 0])

    def between(self, first: tf.Tensor, stop: tf.Tensor) -> "Words":
        """Those of the texts from `first` up to `stop`, which keep their rows."""
        first, stop = tf.unstack(tf.searchsorted(self.rows, tf.cast([first, stop], self.rows.dtype)), 2)
        used, ids = tf.unique(self.ids[first:stop])
        return Words(tf.gather(self.distinct, used), ids, self.rows[first:stop])

    def sizes(self, texts: tf.Tensor) -> tf.Tensor:
        """The bytes in each text's words, given the number of texts."""
        sizes = tf.gather(tf.strings.length(self.distinct) + 1, self.ids)
        return tf.math.unsorted_segment_sum(sizes, self.rows, texts)

    def spread(self, owners: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """For things that the `distinct` words hold, in order: each occurrence's row, and which it is."""
        return ranges(*self._holdings(owners), self.rows)

    def occurrences(self, owners: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The same, with the word's place among all words in place of its row."""
        return ranges(*self._holdings(owners))

    def tokens(self, spaced: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The tokens of `distinct`, given with spaces between them, and `spread` of those."""
        split = tf.raw_ops.StringSplitV2(input=spaced, sep="")
        return split.values, *self.spread(split.indices[:, 0])

    def _holdings(self, owners: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """For each word, where its things start and stop."""
        bounds = tf.searchsorted(tf.cast(owners, tf.int32), tf.range(tf.size(self.distinct) + 1))
        return tf.gather(bounds, self.ids), tf.gather(bounds[1:], self.ids)


def ranges(starts: tf.Tensor, stops: tf.Tensor, tags: tf.Tensor | None = None) -> tuple[tf.Tensor, tf.Tensor]:
    """For all the ranges end to end: the tag of each number's range, by default its place, and the number."""
    tags = tf.range(tf.size(starts)) if tags is None else tags
    # A tag rides in the upper half of its numbers, which spares a lookup for each.
    starts, stops = (tf.cast(tags, tf.int64) * 2**32 + tf.cast(each, tf.int64) for each in (starts, stops))
    numbers = tf.raw_ops.RaggedRange(starts=starts, limits=stops, deltas=tf.constant(1, tf.int64))[1]
    halves = tf.bitwise.right_shift(numbers, 32), tf.bitwise.bitwise_and(numbers, 2**32 - 1)
    return tf.cast(halves[0], tags.dtype), tf.cast(halves[1], tf.int32)


def with_plain_numbers(words: tf.Tensor) -> tf.Tensor:
    """Writes `-2.5` as `−2.5`, `1,200` as `1200`, and `1,5` and `.5` as `1.5` and `0.5`.

    A dash is a sign only where a number starts, so not in `3-5` or `COVID-19`.
    """
    alone, over = r"(^|[^\pL0-9.,])", r"($|[^0-9,]|,$)"
    for pattern, plain in (
        ("[−–]", "-"),
        (
            rf"{alone}([1-9][0-9]?[0-9]?),([0-9]{{3}})(?:,([0-9]{{3}}))?(?:,([0-9]{{3}}))?{over}",
            r"\1\2\3\4\5\6",
        ),
        (rf"{alone}([0-9]+),([0-9]+){over}", r"\1\2.\3\4"),
        (r"(^|[-(\[=<>≤≥])\.([0-9])", r"\10.\2"),
        (r"(^|[(\[=:<>≤≥~,;])-([0-9])", r"\1−\2"),
    ):
        words = tf.strings.regex_replace(words, pattern, plain)
    return words


def spaced_tokens(words: tf.Tensor, token: str) -> tf.Tensor:
    """Keeps what matches the pattern `token`, with spaces between. Words may hold `APART`, but no space."""
    # Two patterns with no group take a third of the time of one with a group.
    marked = tf.strings.regex_replace(words, token, " \\0\t")
    return tf.strings.regex_replace(marked, r"(?:^|\t)[^ ]*", "")


def with_characters_apart(words: tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_replace(words, UNSPACED, rf"{APART}\0{APART}")
