"""Texts to the tensors that a model asks for."""

import functools

import tensorflow as tf

from skin_tf.models.base import Features, Inputs
from skin_tf.pretrained import Vocabulary
from skin_tf.text.ngrams import NgramVocabulary, count_ngrams
from skin_tf.text.tokenizer import WordPieceTokenizer, valid_utf8

_tokenizer_for = functools.lru_cache(maxsize=4)(WordPieceTokenizer)


class Featurizer(tf.Module):
    """Makes the features that `Inputs` describes, and `text`, `tokens` and `truncated`, each `[batch]`."""

    def __init__(
        self, inputs: Inputs, vocabularies: dict[str, Vocabulary], ngrams: NgramVocabulary | None
    ) -> None:
        super().__init__(name="featurizer")
        self.inputs = inputs
        self._tokenizer = _tokenizer_for(vocabularies[inputs.encoder]) if inputs.encoder else None
        self._second = _tokenizer_for(vocabularies[inputs.second_encoder]) if inputs.second_encoder else None
        if inputs.ngrams and ngrams is not None:
            self._ngram_kind = ngrams.kind
            with tf.device("CPU"):
                self._ngram_hashes = tf.constant(ngrams.hashes)

    def __call__(self, texts: tf.Tensor) -> Features:
        with tf.device("CPU"):
            features = self.tokens(texts)
            seen = features["seen_text"]
            if self._second is not None:
                second = _dense(*self._second.tokenize(seen))
                is_token = tf.sequence_mask(features["length"], tf.shape(features["token_starts"])[1])
                starts = tf.where(is_token, features["token_starts"], tf.int32.max)
                features["second_owners"] = tf.maximum(
                    tf.searchsorted(starts, second["token_starts"], "right") - 1, 0
                )
                features |= {"second_token_ids": second["token_ids"], "second_length": second["length"]}
            if self.inputs.ngrams:
                counted = count_ngrams(seen, self._ngram_kind, self._ngram_hashes)
                features |= dict(zip(("ngram_rows", "ngram_ids", "ngram_counts"), counted, strict=True))
            return features

    def tokens(self, texts: tf.Tensor) -> Features:
        """The first vocabulary's features, and `seen_text`: each text up to its last token that is kept."""
        texts = valid_utf8(texts)
        if self._tokenizer is None:
            words = tf.cast(tf.strings.split(texts).row_lengths(), tf.int32)
            return {
                "text": texts,
                "seen_text": texts,
                "tokens": words,
                "length": words,
                "truncated": words < 0,
            }

        tokens = self._tokenizer.tokenize(texts)
        total = tf.cast(tokens.ids.row_lengths(), tf.int32)
        limit = self.inputs.max_tokens
        kept = tf.ragged.range(tf.minimum(total, limit))
        skipped = tf.maximum(total - limit, 0)[:, None]
        places = kept + skipped * tf.cast(kept >= limit - self.inputs.tail, tf.int32)
        places += tf.cast(tokens.ids.row_starts(), tf.int32)[:, None]
        features = _dense(*(tf.gather(field.values, places) for field in tokens))

        truncated = total > limit
        last_end = tf.reduce_max(features["token_ends"], axis=1)
        seen = tf.where(truncated, tf.strings.substr(texts, 0 * last_end, last_end, unit="UTF8_CHAR"), texts)
        return features | {"text": texts, "seen_text": seen, "tokens": total, "truncated": truncated}


def _dense(ids: tf.RaggedTensor, starts: tf.RaggedTensor, ends: tf.RaggedTensor) -> Features:
    length = tf.cast(ids.row_lengths(), tf.int32)
    # Never zero tokens wide, so that no model needs a case for a batch of empty texts.
    shape = [tf.size(length), tf.maximum(tf.reduce_max(length), 1)]
    fields = {"token_ids": ids, "token_starts": starts, "token_ends": ends}
    padded = {
        name: tf.ensure_shape(field.to_tensor(shape=shape), [None, None]) for name, field in fields.items()
    }
    return padded | {"length": length}
