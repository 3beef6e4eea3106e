"""SentencePiece's unigram tokenizer, as in XLM-R, with the ids that Hugging Face gives the pieces."""

import base64
import unicodedata

import numpy as np
import tensorflow as tf
import tensorflow_text
from sentencepiece import SentencePieceProcessor
from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

from skin_tf.text.characters import GAP, Pieces, Stream, bytes_of, encode, indices, shifted, words_of
from skin_tf.text.subwords import Tokenizer, merged
from skin_tf.text.vocabulary import UnigramVocabulary

_WORD_START = "▁"
_BLANK_CATEGORIES = ("Cc", "Cf", "Zl", "Zp", "Zs")
# SentencePiece adds scores in float32, where rounding would choose between "0", "00" and "00", "0". On this
# grid a word's sums are exact, so such ties fall as they do in Hugging Face's float64.
_SCORE_STEP = 2.0**-15
_Piece = ModelProto.SentencePiece


class UnigramTokenizer(Tokenizer):
    """Runs SentencePiece on each word."""

    def __init__(self, vocabulary: UnigramVocabulary) -> None:
        super().__init__(vocabulary)
        self._keeps_repeated, self._keeps_final = (
            vocabulary.keeps_repeated_spaces,
            vocabulary.keeps_final_space,
        )
        self._space_id = vocabulary.ids.get(_WORD_START, vocabulary.unknown_id)
        self._spaces = tuple(_separating_spaces(vocabulary))
        model = _model(vocabulary).SerializeToString()

        # Made inside the function, the op owns its model and loads it on first use: an export has no resource
        # to track or initialize.
        @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
        def split_words(words: tf.Tensor) -> tuple[tf.RaggedTensor, ...]:
            return tensorflow_text.SentencepieceTokenizer(model).tokenize_with_offsets(words)

        self._split_words = split_words

    def _split(self, stream: Stream) -> Pieces:
        is_gap, is_space = stream.codes == GAP, tf.reduce_any(stream.codes[:, None] == self._spaces, axis=1)
        places, splits = words_of(~is_gap & ~is_space)
        words = encode(tf.gather(stream.codes, places), splits)
        ids, starts, ends = self._split_words(words)

        lengths, word_of = tf.strings.length(words), ids.value_rowids()
        origins, (_, character_of) = tf.gather(tf.cumsum(lengths, exclusive=True), word_of), bytes_of(words)
        # A lone mark of a word's start covers no byte, and gets the character after it.
        starts = tf.minimum(tf.cast(starts.values, tf.int32), tf.gather(lengths, word_of) - 1)
        lasts = tf.maximum(tf.cast(ends.values, tf.int32) - 1, starts)
        first, last = (tf.gather(places, tf.gather(character_of, origins + each)) for each in (starts, lasts))
        pieces = stream.pieces(ids.values, first, last)
        if not (self._keeps_repeated or self._keeps_final):
            return pieces

        repeated, final = shifted(is_space, -1, False), shifted(is_gap, -1, True)
        spaces = indices(is_space & (repeated & self._keeps_repeated | final & self._keeps_final))
        return merged(pieces, stream.pieces(tf.fill(tf.shape(spaces), self._space_id), spaces, spaces))


def _model(vocabulary: UnigramVocabulary) -> ModelProto:
    model = _normalizer_only(vocabulary)
    special = {*vocabulary.special, "<mask>"}
    scores = (np.round(np.array(vocabulary.scores) / _SCORE_STEP) * _SCORE_STEP).tolist()
    for index, (token, score) in enumerate(zip(vocabulary.tokens, scores, strict=False)):
        if index == vocabulary.unknown_id:
            model.pieces.add(piece=token, type=_Piece.UNKNOWN)
        elif token in special or vocabulary.ids[token] != index or not token or "\0" in token:
            model.pieces.add(piece=f"<unusable {index}>", type=_Piece.CONTROL)  # Holds its id's place.
        else:
            model.pieces.add(piece=token, score=score)
    return model


def _normalizer_only(vocabulary: UnigramVocabulary) -> ModelProto:
    return ModelProto(normalizer_spec={"precompiled_charsmap": base64.b64decode(vocabulary.character_map)})


def _separating_spaces(vocabulary: UnigramVocabulary) -> list[int]:
    """What ends a word. The normalizer deletes some white space, and makes spaces of other characters."""
    model = _normalizer_only(vocabulary)
    model.pieces.add(piece="<unk>", type=_Piece.UNKNOWN)
    model.pieces.add(piece=_WORD_START)
    normalize = SentencePieceProcessor(model_proto=model.SerializeToString()).normalize
    spaced, joined = normalize("a b"), normalize("ab")
    candidates = [
        each for each in map(chr, range(0x10000)) if unicodedata.category(each) in _BLANK_CATEGORIES
    ]
    return [
        ord(each)
        for each in [*candidates, "\ufffd"]
        if (result := normalize(f"a{each}b")) == spaced or (each.isspace() and result != joined)
    ]
