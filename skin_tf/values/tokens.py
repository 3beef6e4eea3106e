"""Sentences as one run of words, marks and written values, each with its place in its document."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import tensorflow as tf

from skin_tf.text.words import UNSPACED

HASHES = 2**48
SPACE = r"[\s\pZ]"
CUT = "\x1e"  # No sentence holds one.


class Tokens(NamedTuple):
    """`distinct[ids]` are the tokens, in lower case. The others have an entry for each token."""

    distinct: tf.Tensor
    ids: tf.Tensor
    sentences: tf.Tensor
    rows: tf.Tensor
    starts: tf.Tensor
    ends: tf.Tensor

    def matching(self, pattern: str) -> tf.Tensor:
        return tf.gather(tf.strings.regex_full_match(self.distinct, pattern), self.ids)

    def near(self, values: tf.Tensor, places: tf.Tensor, step: int | tf.Tensor, outside: object) -> tf.Tensor:
        """The `values` of the tokens `step` on from `places`, or `outside` beyond their document."""
        moved = tf.clip_by_value(places + step, 0, tf.size(self.ids) - 1)
        inside = (moved == places + step) & (tf.gather(self.rows, moved) == tf.gather(self.rows, places))
        return tf.where(inside, tf.gather(values, moved), tf.constant(outside, values.dtype))

    def joined(self) -> tf.Tensor:
        """Whether each token follows the one before with no space between."""
        return self.starts == self.near(self.ends, tf.range(tf.size(self.ids)), -1, -1)


class Readings(NamedTuple):
    """The values that runs of tokens may stand for. One run can have several, as 3/4/2019 has."""

    firsts: tf.Tensor
    lasts: tf.Tensor
    values: tf.Tensor  # float64.
    ways: tf.Tensor  # How each was read: a number of the kind's own.


def tokenize(texts: tf.Tensor, rows: tf.Tensor, starts: tf.Tensor, value: str) -> Tokens:
    """Splits sentences, which begin at `starts`. What matches the pattern `value` is one token.

    No token reaches over a `CUT`, which takes no place in the text.
    """
    token = rf"(?s)(?:(?i:{value})|{UNSPACED}|[\pL\pM]+|[0-9]+|.){SPACE}*"
    cut = tf.strings.regex_replace(tf.strings.regex_replace(texts, r"\x00", " "), token, rf"\0{CUT}")
    split = tf.raw_ops.StringSplit(input=cut, delimiter=CUT, skip_empty=True)
    sentences = tf.cast(split.indices[:, 0], tf.int32)
    spaced, ids = tf.unique(split.values)
    bare = tf.strings.regex_replace(spaced, f"{SPACE}+$", "")
    widths, lengths = (tf.gather(tf.strings.length(each, unit="UTF8_CHAR"), ids) for each in (spaced, bare))
    offsets = tf.cumsum(widths, exclusive=True)
    offsets += tf.gather(starts, sentences) - tf.gather(offsets, tf.searchsorted(sentences, sentences))
    distinct, merged = tf.unique(tf.strings.lower(bare, "utf-8"))
    return Tokens(
        distinct, tf.gather(merged, ids), sentences, tf.gather(rows, sentences), offsets, offsets + lengths
    )


def in_order(readings: Sequence[tuple[tf.Tensor, tf.Tensor, tf.Tensor, tf.Tensor, object]]) -> Readings:
    """Joins sets of readings, each given as which to keep and the fields of `Readings`."""
    kept, *fields = (
        tf.concat(each, 0)
        for each in zip(*((*each[:4], each[4] + 0 * each[1]) for each in readings), strict=True)
    )
    chosen = where(kept)
    order = tf.gather(chosen, tf.argsort(tf.gather(fields[0], chosen), stable=True))
    return Readings(*(tf.gather(each, order) for each in fields))


def where(flags: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.where(flags)[:, 0], tf.int32)


def hashed(strings: tf.Tensor) -> tf.Tensor:
    return tf.strings.to_hash_bucket_fast(strings, HASHES)


def look_up(strings: tf.Tensor, table: Mapping[str, float]) -> tf.Tensor:
    """Each string's number in a small table, as float64, or 0."""
    distinct, ids = tf.unique(strings)
    found = tf.cast(distinct[:, None] == tf.constant(list(table)), tf.float64)
    return tf.gather(tf.reduce_sum(found * tf.constant(list(table.values()), tf.float64), axis=1), ids)


def as_number(digits: tf.Tensor) -> tf.Tensor:
    """0 for whatever is not plain digits, with or without a point."""
    is_plain = tf.strings.regex_full_match(digits, r"[0-9]{1,15}(?:\.[0-9]{1,15})?")
    return tf.strings.to_number(tf.where(is_plain, digits, "0"), tf.float64)


def group_ids(*columns: tf.Tensor) -> tf.Tensor:
    """The same number, counted from 0, for the places where all the columns agree."""
    ids = tf.unique(columns[0]).idx
    for column in columns[1:]:
        ids = tf.unique(tf.cast(ids, tf.int64) * 2**31 + tf.cast(tf.unique(column).idx, tf.int64)).idx
    return ids


def in_group(reduce: str, values: tf.Tensor, groups: tf.Tensor) -> tf.Tensor:
    """For each value, the "sum", "max" or "min" of its group. Groups are numbered below their count."""
    reduced = getattr(tf.math, f"unsorted_segment_{reduce}")(values, groups, tf.size(groups))
    return tf.gather(reduced, groups)
