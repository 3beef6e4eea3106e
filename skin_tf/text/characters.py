"""A batch of texts as one stream of code points, each of which knows where it came from."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

GAP = 0x110000  # No character. It ends each text, and stands in for what has been tokenized already.
WHITE_SPACE = r"[\t-\r\x{85}\pZ]"  # Unicode's, where RE2's `\s` is ASCII's.
# What a normal form may join to the character before it: marks, Hangul letters, and half-width voicing marks.
_JOINING = r"[\pM\x{1160}-\x{11FF}\x{3131}-\x{318E}\x{FF9E}-\x{FFDC}]"


class Pieces(NamedTuple):
    """Tokens, with their spans in the stream as it was decoded."""

    ids: tf.Tensor
    starts: tf.Tensor
    ends: tf.Tensor


class Stream(NamedTuple):
    codes: tf.Tensor
    sources: tf.Tensor  # Each one's place in the stream as it was decoded. Never decreases.

    def pieces(self, ids: tf.Tensor, first: tf.Tensor, last: tf.Tensor) -> Pieces:
        """A piece that covers `codes[first : last + 1]` also gets what was dropped right after that."""
        ends = tf.maximum(tf.gather(self.sources, last) + 1, tf.gather(self.sources, last + 1))
        return Pieces(ids, tf.gather(self.sources, first), ends)


def valid_utf8(texts: tf.Tensor) -> tf.Tensor:
    """Replaces invalid bytes with U+FFFD. Offsets count the code points of the result."""
    is_ascii = tf.strings.regex_full_match(texts, r"[\x00-\x7f]*")  # Ten times as quick to tell.
    others = tf.strings.unicode_transcode(tf.where(is_ascii, "", texts), "UTF-8", "UTF-8", errors="replace")
    return tf.where(is_ascii, texts, others)


def decode(texts: tf.Tensor) -> tuple[Stream, tf.Tensor]:
    """From valid UTF-8: the stream, and where each text starts in it, followed by its length."""
    decoded = tf.strings.unicode_decode(texts + " ", "UTF-8")
    splits = tf.cast(decoded.row_splits, tf.int32)
    codes = tf.tensor_scatter_nd_update(decoded.values, splits[1:, None] - 1, tf.fill(tf.shape(texts), GAP))
    return Stream(codes, tf.range(tf.size(codes))), splits


def encode(codes: tf.Tensor, splits: tf.Tensor) -> tf.Tensor:
    """The strings `codes[splits[i] : splits[i + 1]]`. A gap becomes U+FFFD."""
    return tf.strings.unicode_encode(tf.RaggedTensor.from_row_splits(codes, splits, validate=False), "UTF-8")


def words_of(kept: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the places where `kept` is true, and the splits that cut those into unbroken runs."""
    places = indices(kept)
    return places, splits_at(places != shifted(places, 1, -2) + 1)


def matches(codes: tf.Tensor, *patterns: str) -> list[tf.Tensor]:
    """For each pattern, which characters match it."""
    distinct, which = tf.unique(codes)
    characters = encode(distinct, tf.range(tf.size(distinct) + 1))
    return [tf.gather(tf.strings.regex_full_match(characters, pattern), which) for pattern in patterns]


def rewritten(stream: Stream, change: Callable[[tf.Tensor], tf.Tensor]) -> Stream:
    """Applies a function of strings, such as a normal form, to each character with its marks."""
    is_gap = stream.codes == GAP
    splits = splits_at(~matches(stream.codes, _JOINING)[0] | shifted(is_gap, 1, True))
    changed = tf.strings.unicode_decode(change(encode(stream.codes, splits)), "UTF-8")
    origins = tf.gather(splits, changed.value_rowids())
    return Stream(
        tf.where(tf.gather(is_gap, origins), GAP, changed.values), tf.gather(stream.sources, origins)
    )


def bytes_of(strings: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The strings' bytes end to end, and the index of the character that each is part of."""
    values = tf.cast(tf.io.decode_raw(tf.strings.reduce_join(strings), tf.uint8), tf.int32)
    return values, tf.cumsum(tf.cast(values // 64 != 0b10, tf.int32)) - 1


def indices(mask: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.reshape(tf.where(mask), [-1]), tf.int32)


def splits_at(is_start: tf.Tensor) -> tf.Tensor:
    return tf.concat([indices(is_start), tf.shape(is_start)], 0)


def range_of(values: tf.Tensor, range_starts: tf.Tensor) -> tf.Tensor:
    return tf.searchsorted(range_starts, values, side="right") - 1


def shifted(values: tf.Tensor, steps: int, fill: int | bool) -> tf.Tensor:
    """`values[i - steps]` at each `i`, or `fill` beyond the ends."""
    padding = [fill] * abs(steps)
    return tf.concat([padding, values], 0)[:-steps] if steps > 0 else tf.concat([values, padding], 0)[-steps:]
