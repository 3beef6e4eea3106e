"""BERT's tokenizer as TensorFlow ops, with offsets into the original text.

Google's tokenizer cleans, lower-cases, strips accents and splits, then runs WordPiece. All but the last step
act on one character at a time, so they are worked out in advance, for every character, with the `unicodedata`
module that Google's code uses. The graph only replaces characters, and so knows where each came from.

Two rules do look at neighbours. A capital sigma is handled apart. NFD's sorting of adjacent marks is left
out: nearly all of those are stripped, and a word with any other is [UNK] in either order unless the
vocabulary has that mark.
"""

import functools
import itertools
import string
import sys
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import tensorflow as tf
import tensorflow_text

from skin_tf.text.characters import GAP, Pieces, Stream, encode, indices, range_of, words_of
from skin_tf.text.subwords import Tokenizer
from skin_tf.text.vocabulary import Vocabulary

MAX_WORD_CHARACTERS = 200  # A longer word is [UNK], as in Google's code. Model Garden allows 400.
_MAX_PIECE_BYTES = 256  # FastWordpieceTokenizer refuses a vocabulary with a longer piece.
_CJK_BLOCKS = (
    (0x3400, 0x4DBF),
    (0x4E00, 0x9FFF),
    (0xF900, 0xFAFF),
    (0x20000, 0x2A6DF),
    (0x2A700, 0x2CEAF),
    (0x2F800, 0x2FA1F),
)
_ITSELF, _NOTHING = -1, -2  # In a replacement, beside ordinary code points.
_UNCASED, _CASED, _SKIPPED = range(3)  # What a character is to a capital sigma near it.


class WordPieceTokenizer(Tokenizer):
    """Gives the ids of Google's BERT tokenizer. Holds only constants, so an export needs no assets."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._lower_case = vocabulary.lower_case
        self._unknown_id = vocabulary.unknown_id
        rules = _character_rules(vocabulary.lower_case, vocabulary.strip_accents, vocabulary.split_ideographs)
        with tf.init_scope(), tf.device("CPU"):
            self._range_starts = tf.constant(rules.range_starts)
            self._replacements = tf.constant(rules.replacements)
            self._casing = tf.constant(rules.casing)
            self._piece_lengths = tf.constant([len(token.removeprefix("##")) for token in vocabulary.tokens])
            self._word_piece = tensorflow_text.FastWordpieceTokenizer(
                _distinct_pieces(vocabulary),
                max_bytes_per_word=4 * MAX_WORD_CHARACTERS,
                token_out_type=tf.int32,
                no_pretokenization=True,
            )
        super().__init__(vocabulary)

    def _split(self, stream: Stream) -> Pieces:
        letters, word_splits = words_of((stream.codes != ord(" ")) & (stream.codes != GAP))
        ids, lengths = self._split_words(tf.gather(stream.codes, letters), word_splits)
        # The pieces cover the letters end to end, so their lengths give their places.
        first = tf.gather(letters, tf.cumsum(lengths, exclusive=True))
        return stream.pieces(ids, first, first + lengths - 1)

    def _normalize(self, stream: Stream) -> Stream:
        """Also puts spaces between words."""
        codes, origins = super()._normalize(stream)
        if self._lower_case:
            has_sigma = tf.reduce_any(codes == ord("Σ"))
            codes = tf.cond(has_sigma, lambda: self._lower_final_sigmas(codes), lambda: codes)
        replaced = tf.gather(self._replacements, range_of(codes, self._range_starts))  # [characters, width]
        replaced = tf.reshape(replaced, [-1])
        kept = indices(replaced != _NOTHING)
        characters, sources = tf.gather(replaced, kept), kept // self._replacements.shape[1]
        characters = tf.where(characters == _ITSELF, tf.gather(codes, sources), characters)
        return Stream(characters, tf.gather(origins, sources))

    def _lower_final_sigmas(self, codes: tf.Tensor) -> tf.Tensor:
        """Σ becomes ς when a cased letter comes before it and none after it."""
        casing = tf.gather(self._casing, range_of(codes, self._range_starts))
        seen = indices(casing != _SKIPPED)
        cased = tf.pad(tf.gather(casing, seen), [[1, 1]], constant_values=_UNCASED) == _CASED
        final = tf.gather(seen, indices((tf.gather(codes, seen) == ord("Σ")) & cased[:-2] & ~cased[2:]))
        return tf.tensor_scatter_nd_update(codes, final[:, None], tf.fill(tf.shape(final), ord("ς")))

    def _split_words(self, letters: tf.Tensor, word_splits: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the id of every piece, and the number of letters that it covers."""
        word_lengths = word_splits[1:] - word_splits[:-1]
        words = encode(letters, word_splits)
        pieces = self._word_piece.tokenize(tf.where(word_lengths > MAX_WORD_CHARACTERS, "[UNK]", words))
        ids = pieces.values
        word_of_piece = range_of(tf.range(tf.size(ids)), tf.cast(pieces.row_splits, tf.int32))
        whole_word = tf.gather(word_lengths, word_of_piece)
        return ids, tf.where(ids == self._unknown_id, whole_word, tf.gather(self._piece_lengths, ids))


def _distinct_pieces(vocabulary: Vocabulary) -> list[str]:
    """Keeps every id in place, but swaps lines that tensorflow-text refuses for ones that match no word."""
    return [
        token
        if vocabulary.ids[token] == index
        and 0 < len(token.encode()) <= _MAX_PIECE_BYTES
        and "\0" not in token
        else f"[unusable {index}]"
        for index, token in enumerate(vocabulary.tokens)
    ]


class _CharacterRules(NamedTuple):
    """One row for each range of code points that are treated alike."""

    range_starts: np.ndarray  # [ranges]
    replacements: np.ndarray  # [ranges, width]
    casing: np.ndarray  # [ranges]


@functools.cache
def _character_rules(lower_case: bool, strip_accents: bool, split_ideographs: bool) -> _CharacterRules:
    starts: list[int] = []
    rules: list[tuple[tuple[int, ...], int]] = []
    for code in _run_starts():
        character = chr(code)
        text = _normalized(character, lower_case, strip_accents)
        if split_ideographs and any(first <= code <= last for first, last in _CJK_BLOCKS):
            text = f" {text} "
        rule = (tuple(_ITSELF if part == character else ord(part) for part in text), _casing(character))
        if not rules or rule != rules[-1]:
            starts.append(code)
            rules.append(rule)
    width = max(len(replacement) for replacement, _ in rules)
    return _CharacterRules(
        np.array(starts, np.int32),
        np.array(
            [replacement + (_NOTHING,) * (width - len(replacement)) for replacement, _ in rules], np.int32
        ),
        np.array([casing for _, casing in rules], np.int32),
    )


def _run_starts() -> Iterator[int]:
    """Every code point, but only the first of a run of unassigned ones, or of plain caseless letters."""
    edges = sorted(
        {0, sys.maxunicode + 1, *(edge for first, last in _CJK_BLOCKS for edge in (first, last + 1))}
    )
    for start, stop in itertools.pairwise(edges):
        for category, run in itertools.groupby(map(chr, range(start, stop)), unicodedata.category):
            text = "".join(run)
            alike = category in ("Cn", "Co", "Cs", "Lo") and unicodedata.is_normalized("NFD", text)
            yield from map(ord, text[:1] if alike else text)


def _normalized(character: str, lower_case: bool, strip_accents: bool) -> str:
    if _is_dropped(character):
        return ""
    if character.isspace():
        return " "
    text = character.lower() if lower_case else character
    if strip_accents:
        text = "".join(
            part for part in unicodedata.normalize("NFD", text) if unicodedata.category(part) != "Mn"
        )
    return "".join(f" {part} " if _is_punctuation(part) else part for part in text)


def _is_dropped(character: str) -> bool:
    is_control = unicodedata.category(character) in ("Cc", "Cf") and character not in "\t\n\r"
    return is_control or character == "\ufffd"


def _is_punctuation(character: str) -> bool:
    return character in string.punctuation or unicodedata.category(character).startswith("P")


def _casing(character: str) -> int:
    """`unicodedata` lacks the properties Cased and Case_Ignorable, but `str.lower` shows them."""
    if f"{character}Σ".lower().endswith("ς"):
        return _CASED
    return _SKIPPED if _is_dropped(character) or f"a{character}Σ".lower().endswith("ς") else _UNCASED
