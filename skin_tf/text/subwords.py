"""What all tokenizers share: added tokens, a normal form, and offsets into the original text."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf
import tensorflow_text

from skin_tf.data.patients import NOTE_BREAK
from skin_tf.text.added_tokens import AddedTokens
from skin_tf.text.characters import (
    GAP,
    Pieces,
    Stream,
    decode,
    indices,
    range_of,
    rewritten,
    shifted,
    valid_utf8,
)
from skin_tf.text.passes import in_passes
from skin_tf.text.vocabulary import Vocabulary


class Tokens(NamedTuple):
    """Pieces, without [CLS] and [SEP]. Each field is int32 `[batch, None]`.

    `text[start:end]` is the source of a piece, with any accents or control characters dropped right after it.
    Offsets count code points and never decrease. Pieces of one character (a Hangul syllable) share its span.
    """

    ids: tf.RaggedTensor
    starts: tf.RaggedTensor
    ends: tf.RaggedTensor


class _Notes(NamedTuple):
    """Texts cut at their note breaks. A note keeps the break on each side, as the context of its edges."""

    texts: tf.Tensor
    rows: tf.Tensor
    origins: tf.Tensor  # Where each starts in its text.
    # Two notes share a break. A token is the note's own if it starts in this range, which parts a break after
    # its mark.
    firsts: tf.Tensor
    stops: tf.Tensor

    @classmethod
    def of(cls, texts: tf.Tensor) -> "_Notes":
        split = tf.raw_ops.StringSplitV2(input=texts, sep=NOTE_BREAK)
        rows = tf.cast(split.indices[:, 0], tf.int32)
        is_first, is_last = rows != shifted(rows, 1, -1), rows != shifted(rows, -1, -1)
        notes = tf.strings.join(
            [tf.where(is_first, "", NOTE_BREAK), split.values, tf.where(is_last, "", NOTE_BREAK)]
        )
        lengths = tf.strings.length(notes, unit="UTF8_CHAR")
        origins = tf.cumsum(lengths - len(NOTE_BREAK), exclusive=True)
        origins -= tf.gather(origins, tf.searchsorted(rows, rows))
        firsts = tf.where(is_first, 0, len(NOTE_BREAK) - 1)
        return cls(notes, rows, origins, firsts, tf.where(is_last, lengths, lengths - 1))


class Tokenizer(tf.Module):
    """A subclass gives `_split`, and sets up whatever its `_normalize` needs before it calls `__init__`."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__(name=f"{vocabulary.kind}_tokenizer")
        self._unicode_form = vocabulary.unicode_form
        raw = {token.text: token for token in vocabulary.added if not token.normalized}
        others = [token for token in vocabulary.added if token.normalized]
        with tf.init_scope(), tf.device("CPU"):
            spellings = self._spellings([token.text for token in others]) if others else []
            normalized = {text: token for text, token in zip(spellings, others, strict=True) if text}
            self._raw_tokens = AddedTokens(raw) if raw else None
            self._normalized_tokens = AddedTokens(normalized) if normalized else None

    def tokenize(self, texts: tf.Tensor) -> Tokens:
        """Tokenizes `string[batch]`. A case is taken a few notes at a time, with the same result."""
        texts = tf.ensure_shape(tf.convert_to_tensor(texts, tf.string), [None])
        with tf.device("CPU"):
            notes = _Notes.of(valid_utf8(texts))

            def own_tokens(some: tf.Tensor, places: tf.Tensor) -> dict[str, tf.Tensor]:
                which, (ids, starts, ends) = self._pieces(some)
                rows, origins, first, stop = (tf.gather(each, tf.gather(places, which)) for each in notes[1:])
                own = indices((starts >= first) & (starts < stop))
                found = {"rows": rows, "ids": ids, "starts": starts + origins, "ends": ends + origins}
                return {name: tf.gather(values, own) for name, values in found.items()}

            found = in_passes(own_tokens, notes.texts, dict.fromkeys(("rows", *Tokens._fields), tf.int32))
            row_splits = tf.searchsorted(found["rows"], tf.range(tf.size(texts) + 1), out_type=tf.int64)
            rows = tf.RaggedTensor.from_row_splits(found["ids"], row_splits, validate=False)
            return Tokens(rows, rows.with_values(found["starts"]), rows.with_values(found["ends"]))

    def _pieces(self, texts: tf.Tensor) -> tuple[tf.Tensor, Pieces]:
        """Which text each piece is from, and the pieces, with their spans in that text."""
        (stream, text_splits), added = decode(texts), []
        if self._raw_tokens:
            stream, pieces = self._raw_tokens.cut_from(stream)
            added.append(pieces)
        stream = self._normalize(stream)
        if self._normalized_tokens:
            stream, pieces = self._normalized_tokens.cut_from(stream)
            added.append(pieces)
        ids, starts, ends = merged(self._split(stream), *added)
        which = range_of(starts, text_splits)
        origins = tf.gather(text_splits, which)
        return which, Pieces(ids, starts - origins, ends - origins)

    def _normalize(self, stream: Stream) -> Stream:
        if not (form := self._unicode_form):
            return stream
        return tf.cond(
            tf.reduce_any((stream.codes > 127) & (stream.codes != GAP)),  # No normal form changes ASCII.
            lambda: rewritten(stream, lambda text: tensorflow_text.normalize_utf8(text, form)),
            lambda: stream,
        )

    def _split(self, stream: Stream) -> Pieces:
        """Tokenizes normalized characters. No piece covers a gap."""
        raise NotImplementedError

    def _spellings(self, texts: list[str]) -> list[str]:
        codes = self._normalize(decode(tf.constant(texts))[0]).codes.numpy()
        return [
            "".join(map(chr, part[:-1])) for part in np.split(codes, np.flatnonzero(codes == GAP) + 1)[:-1]
        ]


def merged(*groups: Pieces) -> Pieces:
    """The pieces of all groups, in the order of the text."""
    if len(groups) == 1:
        return groups[0]
    joined = Pieces(*(tf.concat(field, 0) for field in zip(*groups, strict=True)))
    order = tf.argsort(joined.starts, stable=True)
    return Pieces(*(tf.gather(field, order) for field in joined))
