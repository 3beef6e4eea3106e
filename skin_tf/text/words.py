"""Whole words and whole numbers, as TensorFlow ops."""

import tensorflow as tf

UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"  # Written without spaces, so each is a word.
NUMBER = r"−?[0-9]+(?:\.[0-9]+)?"  # As `with_plain_numbers` leaves it.
WORD = rf"[\pL\pM]+\pN*|{NUMBER}|\pN+|[<>=+≤≥±]"


class Words:
    """What stands between spaces. Patterns are slow and most words recur, so each is worked on once."""

    def __init__(self, texts: tf.Tensor) -> None:
        # Lower-casing would stop at a NUL.
        split = tf.raw_ops.StringSplitV2(input=tf.strings.regex_replace(texts, r"\x00", " "), sep="")
        distinct, self.ids = tf.unique(split.values)
        self.distinct, self.rows = tf.strings.lower(distinct, encoding="utf-8"), split.indices[:, 0]

    def spread(self, owners: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """For things that the `distinct` words hold, in order: each occurrence's row, and which it is."""
        words, places = self.occurrences(owners)
        return tf.gather(self.rows, words), places

    def occurrences(self, owners: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The same, with the word's place among all words in place of its row."""
        bounds = tf.searchsorted(tf.cast(owners, tf.int32), tf.range(tf.size(self.distinct) + 1))
        return ranges(tf.gather(bounds, self.ids), tf.gather(bounds, self.ids + 1))

    def tokens(self, spaced: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The tokens of `distinct`, given with spaces between them, and `spread` of those."""
        split = tf.raw_ops.StringSplitV2(input=spaced, sep="")
        return split.values, *self.spread(split.indices[:, 0])


def ranges(starts: tf.Tensor, stops: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """For all the ranges end to end: which range each number is in, and the number."""
    splits, numbers = tf.raw_ops.RaggedRange(starts=starts, limits=stops, deltas=1, Tsplits=tf.int32)
    steps = tf.math.unsorted_segment_sum(tf.ones_like(starts), splits[1:], tf.size(numbers) + 1)
    return tf.cumsum(steps)[:-1], numbers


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
    """Keeps what matches the pattern `token`, with spaces between."""
    spaced = tf.strings.regex_replace(words, UNSPACED, r" \0 ")
    return tf.strings.regex_replace(spaced, f"(?s)({token})|.", r"\1 ")
