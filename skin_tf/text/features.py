"""Texts to the tensors that a model asks for."""

import functools
from collections.abc import Callable

import tensorflow as tf

from skin_tf.encoders import Vocabulary
from skin_tf.models.base import Features, Inputs
from skin_tf.text.ngrams import NgramVocabulary, count_ngrams
from skin_tf.text.tokenizer import Tokens, WordPieceTokenizer, valid_utf8

TEXTS = tf.TensorSpec([None], tf.string)


class Featurizer:
    """Makes the features that `Inputs` describes from `string[batch]`, eagerly or in a graph.

    It adds `tokens` and `truncated`, and `seen_text`: each text as valid UTF-8, up to its last kept token.
    Each of `ngrams` adds `<its name>_rows`, `_ids` and `_counts`, as `TfidfLinear` takes them.
    """

    def __init__(
        self, inputs: Inputs, vocabularies: dict[str, Vocabulary], ngrams: dict[str, NgramVocabulary]
    ) -> None:
        self.inputs = inputs
        self._vocabularies = [vocabularies[name] for name in (inputs.encoder, inputs.second_encoder) if name]
        with tf.init_scope(), tf.device("CPU"):  # The first use may be inside an export's graph.
            self._ngrams = {name: (each.kind, tf.constant(each.hashes)) for name, each in ngrams.items()}

    def __call__(self, texts: tf.Tensor) -> Features:
        features = self.tokens(texts)
        for name, (kind, hashes) in self._ngrams.items():
            with tf.device("CPU"):
                rows, ids, counts = _counter(kind)(features["seen_text"], hashes)
            features |= {f"{name}_rows": rows, f"{name}_ids": ids, f"{name}_counts": counts}
        return features

    def tokens(self, texts: tf.Tensor) -> Features:
        """All but the n-grams, which no gradient stage needs."""
        with tf.device("CPU"):
            return dict(_token_function(self.inputs.max_tokens, self.inputs.tail, *self._vocabularies)(texts))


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

    return tf.function(features_of, input_signature=[TEXTS], autograph=False)


@functools.cache
def _counter(kind: str) -> Callable[[tf.Tensor, tf.Tensor], tuple[tf.Tensor, ...]]:
    signature = [TEXTS, tf.TensorSpec([None], tf.int64)]
    return tf.function(lambda texts, hashes: count_ngrams(texts, kind, hashes), signature, autograph=False)


@functools.lru_cache(maxsize=4)
def _tokenizer(vocabulary: Vocabulary) -> Callable[[tf.Tensor], Tokens]:
    return tf.function(WordPieceTokenizer(vocabulary).tokenize, input_signature=[TEXTS], autograph=False)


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
