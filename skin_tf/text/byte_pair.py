"""Byte-level BPE, as in GPT-2, RoBERTa and ModernBERT.

KerasHub's has no offsets, needs tables that an export must initialize, and splits runs of white space in its
own way. Here a merge is found by binary search in a constant, for all of a batch's words at once.
"""

import numpy as np
import tensorflow as tf

from skin_tf.text.characters import (
    GAP,
    WHITE_SPACE,
    Pieces,
    Stream,
    bytes_of,
    encode,
    indices,
    matches,
    range_of,
    rewritten,
    shifted,
    splits_at,
)
from skin_tf.text.subwords import Tokenizer
from skin_tf.text.vocabulary import BytePairVocabulary

# Merging takes time as the square of a word's length, so a longer word is taken in parts. Nothing is lost.
MAX_WORD_CHARACTERS = 512
_CONTRACTIONS = ("s", "t", "m", "d", "re", "ve", "ll")
_LETTER, _NUMBER, _SPACE, _OTHER, _NONE = range(5)
_NEVER = np.iinfo(np.int32).max  # The rank of a pair that does not merge.


class BytePairTokenizer(Tokenizer):
    """Gives the ids of Hugging Face's byte-level BPE. A span leaves out the space that starts a word."""

    def __init__(self, vocabulary: BytePairVocabulary) -> None:
        self._lower_case, self._prefix_space = vocabulary.lower_case, vocabulary.prefix_space
        super().__init__(vocabulary)
        ids, self._size = vocabulary.ids, len(vocabulary.tokens)
        merges = {
            ids[left] * self._size + ids[right]: (rank, ids[left + right])
            for rank, (left, right) in enumerate(map(str.split, vocabulary.merges))
        }
        merges[self._size**2] = (_NEVER, 0)  # Above every pair, so that each search lands on something.
        pairs = sorted(merges)
        with tf.init_scope(), tf.device("CPU"):
            self._byte_ids = tf.constant(
                [ids.get(each, vocabulary.unknown_id) for each in _byte_characters()]
            )
            self._pairs = tf.constant(np.array(pairs, np.int64))
            self._ranks, self._results = map(
                tf.constant, np.array([merges[each] for each in pairs], np.int32).T
            )

    def _normalize(self, stream: Stream) -> Stream:
        stream = super()._normalize(stream)
        return rewritten(stream, lambda text: tf.strings.lower(text, "utf-8")) if self._lower_case else stream

    def _split(self, stream: Stream) -> Pieces:
        if self._prefix_space:
            stream = _with_prefix_spaces(stream)
        places = indices(stream.codes != GAP)
        splits = splits_at(tf.gather(_word_starts(stream.codes), places))
        words, which = tf.unique(encode(tf.gather(stream.codes, places), splits))
        pieces = tf.gather(self._pieces_of(words), which)
        ids, first, last = tf.unstack(pieces.values, 3, axis=1)
        origins = tf.gather(places, tf.gather(splits, pieces.value_rowids()))
        first, last = origins + first, origins + last
        first += tf.cast((tf.gather(stream.codes, first) == ord(" ")) & (first < last), tf.int32)
        return stream.pieces(ids, first, last)

    def _pieces_of(self, words: tf.Tensor) -> tf.RaggedTensor:
        """`[words, None, 3]`: each piece's id, and its first and last character within the word."""
        values, character_of = bytes_of(words)
        byte_splits = tf.concat([[0], tf.cumsum(tf.strings.length(words))], 0)
        word_of = range_of(tf.range(tf.size(values)), byte_splits)
        ids_at = self._merge(tf.gather(self._byte_ids, values), word_of)
        bounds = splits_at(ids_at >= 0)
        origins = tf.gather(character_of, tf.gather(byte_splits, tf.gather(word_of, bounds[:-1])))
        first, last = (tf.gather(character_of, each) - origins for each in (bounds[:-1], bounds[1:] - 1))
        return tf.RaggedTensor.from_row_splits(
            tf.stack([tf.gather(ids_at, bounds[:-1]), first, last], axis=1),
            tf.searchsorted(bounds, byte_splits, out_type=tf.int64),
            validate=False,
        )

    def _merge(self, byte_ids: tf.Tensor, word_of: tf.Tensor) -> tf.Tensor:
        """Gives the id of the piece that starts at each byte, or -1."""

        def merge_best_pairs(ids_at: tf.Tensor, live: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            """`live` holds the first bytes of the pieces of the words that may still change."""
            ids, words = tf.gather(ids_at, live), tf.gather(word_of, live)
            pairs = tf.cast(ids, tf.int64) * self._size + tf.cast(shifted(ids, -1, 0), tf.int64)
            found = tf.searchsorted(self._pairs, pairs)
            can_merge = (tf.gather(self._pairs, found) == pairs) & (words == shifted(words, -1, -1))
            ranks = tf.where(can_merge, tf.gather(self._ranks, found), _NEVER)
            best = tf.gather(tf.math.segment_min(ranks, words), words)
            is_best = can_merge & (ranks == best)
            # In "aaaa" the best pairs overlap: take the first, the third, and so on.
            is_left = is_best & (_since(is_best & ~shifted(is_best, 1, False)) % 2 == 0)
            is_right = shifted(is_left, 1, False)
            ids = tf.where(is_left, tf.gather(self._results, found), tf.where(is_right, -1, ids))
            still_live = tf.gather(live, indices((best != _NEVER) & ~is_right))
            return tf.tensor_scatter_nd_update(ids_at, live[:, None], ids), still_live

        return tf.while_loop(
            lambda _, live: tf.size(live) > 0,
            merge_best_pairs,
            (byte_ids, tf.range(tf.size(byte_ids))),
            shape_invariants=(tf.TensorShape([None]),) * 2,
        )[0]


def _word_starts(codes: tf.Tensor) -> tf.Tensor:
    """Splits as GPT-2's pattern does, which RE2 cannot run because it looks ahead.

    A word is a run of letters, of numbers, of white space or of other characters, or an English contraction.
    White space gives up its last character, which joins the next word if it is a plain space.
    """
    kinds = tf.fill(tf.shape(codes), _OTHER)
    for kind, found in zip(
        (_LETTER, _NUMBER, _SPACE), matches(codes, r"\pL", r"\pN", WHITE_SPACE), strict=True
    ):
        kinds = tf.where(found, kind, kinds)
    kinds = tf.where(codes == GAP, _NONE, kinds)
    following = shifted(kinds, -1, _NONE)
    starts = (kinds != shifted(kinds, 1, _NONE)) & (shifted(codes, 1, GAP) != ord(" "))
    starts |= (kinds == _SPACE) & (following != _SPACE) & (following != _NONE)

    is_apostrophe, ahead = starts & (codes == ord("'")), [shifted(codes, -steps, GAP) for steps in (1, 2)]
    for ending in _CONTRACTIONS:
        found = is_apostrophe
        for letter, code in zip(ending, ahead, strict=False):
            found &= code == ord(letter)
        starts = starts & ~shifted(found, 1, False) | shifted(found, len(ending) + 1, False)
    return _since(starts) % MAX_WORD_CHARACTERS == 0


def _since(mask: tf.Tensor) -> tf.Tensor:
    """How far back the last true entry is: 0 on one."""
    latest = tf.gather(tf.pad(indices(mask), [[1, 0]]), tf.cumsum(tf.cast(mask, tf.int32)))
    return tf.range(tf.size(mask)) - latest


def _with_prefix_spaces(stream: Stream) -> Stream:
    codes = stream.codes
    lacks_space = (shifted(codes, 1, GAP) == GAP) & (codes != GAP) & (codes != ord(" "))
    slots = indices(tf.reshape(tf.stack([lacks_space, tf.ones_like(lacks_space)], axis=1), [-1]))
    spaced = tf.where(slots % 2 == 0, ord(" "), tf.gather(codes, slots // 2))
    return Stream(spaced, tf.gather(stream.sources, slots // 2))


def _byte_characters() -> list[str]:
    """A vocabulary writes a byte as its Latin-1 character if that is visible, else as one from U+0100 on."""
    hidden = [value for value in range(256) if value == ord(" ") or not chr(value).isprintable()]
    return [chr(256 + hidden.index(value) if value in hidden else value) for value in range(256)]
