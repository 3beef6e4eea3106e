"""Texts to the tensors that a model asks for."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from skin_tf.encoders import Vocabulary
from skin_tf.ensemble.part import Features, Inputs
from skin_tf.lexical.ngrams import count_ngrams, feature_prefix
from skin_tf.text.batching import TEXTS, as_tensor, chunks, traced
from skin_tf.text.tokenizer import Tokens, WordPieceTokenizer, valid_utf8


class Featurizer:
    """Makes the features that `Inputs` describes from `string[batch]`, eagerly or in a graph.

    It adds `tokens` and `truncated`, and `seen_text`: each text as valid UTF-8, up to its last kept token.

    Args:
        ngrams: The sorted hashes of each kind's vocabulary.
        by_sentence: As in `ModelSpec`.
    """

    def __init__(
        self,
        inputs: Inputs,
        vocabularies: dict[str, Vocabulary],
        ngrams: dict[str, np.ndarray],
        by_sentence: bool = True,
    ) -> None:
        self.inputs, self._by_sentence = inputs, by_sentence
        names = (inputs.encoder, inputs.second_encoder)
        self._vocabularies = list(dict.fromkeys(vocabularies[name] for name in names if name))
        with tf.init_scope(), tf.device("CPU"):  # The first use may be inside an export's graph.
            self._ngrams = {kind: tf.constant(ngrams[kind]) for kind in sorted(inputs.ngrams)}

    def __call__(self, texts: tf.Tensor) -> Features:
        features = self.tokens(texts)
        with tf.device("CPU"):
            texts = valid_utf8(texts) if self._by_sentence else features["seen_text"]
            for kind, hashes in self._ngrams.items():
                rows, ids, counts = count_ngrams(texts, kind, hashes)
                name = feature_prefix(kind, self._by_sentence)
                features |= {f"{name}_rows": rows, f"{name}_ids": ids, f"{name}_counts": counts}
        return features

    def tokens(self, texts: tf.Tensor) -> Features:
        """All but the n-grams, which no gradient part needs."""
        with tf.device("CPU"):
            return dict(_token_function(self.inputs.max_tokens, self.inputs.tail, *self._vocabularies)(texts))

    def lengths(self, texts: Sequence[str]) -> np.ndarray:
        tokenize = _tokenizer(self._vocabularies[0])
        return np.concatenate([tokenize(as_tensor(chunk)).ids.row_lengths() for chunk in chunks(texts, str)])


@functools.lru_cache(maxsize=16)  # Tracing takes a second or two, and every stage needs the same.
def _token_function(limit: int, tail: int, *vocabularies: Vocabulary) -> Callable[[tf.Tensor], Features]:
    tokenizers = [_tokenizer(vocabulary) for vocabulary in vocabularies]

    def features_of(texts: tf.Tensor) -> Features:
        texts = valid_utf8(texts)
        if not tokenizers:
            words = tf.cast(tf.strings.split(texts).row_lengths(), tf.int32)
            return {"seen_text": texts, "tokens": words, "length": words, "truncated": words < 0}
        features = _within_limit(tokenizers[0](texts), limit, tail)
        last_end = tf.reduce_max(features["token_ends"], axis=1)
        kept = tf.strings.substr(texts, 0 * last_end, last_end, unit="UTF8_CHAR")
        features["seen_text"] = tf.where(features["truncated"], kept, texts)
        if len(tokenizers) == 2:
            second = _within_limit(tokenizers[1](features["seen_text"]), tf.int32.max, 0)
            is_token = tf.sequence_mask(features["length"], tf.shape(features["token_starts"])[1])
            starts = tf.where(is_token, features["token_starts"], tf.int32.max)
            features["second_owners"] = tf.maximum(
                tf.searchsorted(starts, second["token_starts"], "right") - 1, 0
            )
            features |= {"second_token_ids": second["token_ids"], "second_length": second["length"]}
        return features

    return traced(features_of, TEXTS)


@functools.lru_cache(maxsize=4)
def _tokenizer(vocabulary: Vocabulary) -> Callable[[tf.Tensor], Tokens]:
    return traced(WordPieceTokenizer(vocabulary).tokenize, TEXTS)


def _within_limit(tokens: Tokens, limit: int, tail: int) -> Features:
    total = tf.cast(tokens.ids.row_lengths(), tf.int32)
    length, first = tf.minimum(total, limit), tf.cast(tokens.ids.row_starts(), tf.int32)
    places = tf.range(tf.maximum(tf.reduce_max(length), 1))[None, :]
    is_token = places < length[:, None]
    places += first[:, None] + (total - length)[:, None] * tf.cast(places >= limit - tail, tf.int32)
    # Place 0 is padding, so that a batch of empty texts has something to gather too.
    ids, starts, ends = (
        tf.gather(tf.pad(field.values, [[1, 0]]), tf.where(is_token, places + 1, 0)) for field in tokens
    )
    features = {"token_ids": ids, "token_starts": starts, "token_ends": ends, "length": length}
    return features | {"tokens": total, "truncated": total > limit}
