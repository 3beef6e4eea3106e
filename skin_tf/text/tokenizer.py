"""Each kind of vocabulary's tokenizer, as TensorFlow ops that TF Serving has.

None has an asset, a table or a variable, so an export needs to track nothing.
"""

from skin_tf.text.byte_pair import BytePairTokenizer
from skin_tf.text.characters import valid_utf8
from skin_tf.text.subwords import Tokenizer, Tokens
from skin_tf.text.unigram import UnigramTokenizer
from skin_tf.text.vocabulary import BytePairVocabulary, UnigramVocabulary, Vocabulary
from skin_tf.text.word_piece import MAX_WORD_CHARACTERS, WordPieceTokenizer

__all__ = ["MAX_WORD_CHARACTERS", "Tokenizer", "Tokens", "WordPieceTokenizer", "tokenizer_for", "valid_utf8"]


def tokenizer_for(vocabulary: Vocabulary) -> Tokenizer:
    if isinstance(vocabulary, BytePairVocabulary):
        return BytePairTokenizer(vocabulary)
    if isinstance(vocabulary, UnigramVocabulary):
        return UnigramTokenizer(vocabulary)
    return WordPieceTokenizer(vocabulary)
