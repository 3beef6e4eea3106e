"""Finds the strings that a tokenizer takes whole, before it splits the rest into words."""

from collections.abc import Mapping

import tensorflow as tf
import tensorflow_text

from skin_tf.text.characters import GAP, WHITE_SPACE, Pieces, Stream, bytes_of, encode, indices, matches
from skin_tf.text.vocabulary import AddedToken

_WORD_CHARACTER = r"[\pL\pM\p{Nd}\p{Nl}\p{Pc}]"


class AddedTokens:
    """Takes the leftmost match, and the longest there, as Hugging Face does.

    Args:
        tokens: By how each is spelled in the streams that will be searched.
    """

    def __init__(self, tokens: Mapping[str, AddedToken]) -> None:
        # In this order a token comes before its own prefixes, and RE2 can share what neighbours start with.
        spellings = sorted(tokens, reverse=True)
        self._pattern = "|".join("".join(f"\\x{{{ord(each):x}}}" for each in text) for text in spellings)
        self._spellings = tf.constant(spellings)
        self._ids, self._single_word, self._lstrip, self._rstrip = (
            tf.constant([getattr(tokens[text], name) for text in spellings])
            for name in ("id", "single_word", "lstrip", "rstrip")
        )

    def cut_from(self, stream: Stream) -> tuple[Stream, Pieces]:
        """Returns the stream with gaps in place of the tokens, and the tokens."""
        codes, size = stream.codes, tf.size(stream.codes)
        text = encode(codes, tf.stack([0, size]))
        parts, starts, ends = tensorflow_text.regex_split_with_offsets(text, self._pattern, self._pattern)
        # `unique` numbers strings as it meets them, so a token gets its place among the spellings.
        count = tf.size(self._spellings)
        which = tf.unique(tf.concat([self._spellings, parts.values], 0))[1][count:]
        found, (_, character_of) = indices(which < count), bytes_of(text)
        which = tf.gather(which, found)
        first, last = (
            tf.gather(character_of, tf.gather(each, found)) for each in (starts.values, ends.values - 1)
        )

        in_word, is_space = matches(codes, _WORD_CHARACTER, WHITE_SPACE)
        in_word = tf.pad(in_word, [[1, 1]])
        touches_word = tf.gather(in_word, first) | tf.gather(in_word, last + 2)
        kept = indices(~(tf.gather(self._single_word, which) & touches_word))
        which, first, last = (tf.gather(each, kept) for each in (which, first, last))

        solid = tf.concat([[-1], indices(~is_space), [size]], 0)
        before = tf.gather(solid, tf.searchsorted(solid, first) - 1) + 1
        after = tf.gather(solid, tf.searchsorted(solid, last, side="right"))
        opens = tf.where(tf.gather(self._lstrip, which), before, first)
        closes = tf.where(tf.gather(self._rstrip, which), after, last + 1)
        opened, closed = (
            tf.scatter_nd(each[:, None], tf.ones_like(each), [size + 1]) for each in (opens, closes)
        )
        rest = stream._replace(codes=tf.where(tf.cumsum(opened - closed)[:-1] > 0, GAP, codes))
        return rest, stream.pieces(tf.gather(self._ids, which), first, last)
