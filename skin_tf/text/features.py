"""Texts to the tensors that a model asks for."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from skin_tf.text.batching import TEXTS, traced
from skin_tf.text.cases import sentences_of
from skin_tf.text.counting import count_ngrams, count_within_words, words_of
from skin_tf.text.inputs import SENTENCE_TOKENS, UNSEEN_KIND, Features, Inputs, TextRules
from skin_tf.text.ngrams import KINDS, WITHIN_WORDS, source_of
from skin_tf.text.scopes import without_marks
from skin_tf.text.tokenizer import Tokens, tokenizer_for, valid_utf8
from skin_tf.text.vocabulary import Vocabulary


@dataclass(eq=False)
class Featurizer:
    """Makes the features that `Inputs` describes from `string[batch]`, eagerly or in a graph.

    It adds `tokens`, `truncated`, `size` in characters, `blank`, and `seen_text`: each text as valid UTF-8,
    up to its last kept token. `sentence_starts`, `_ends` and `_ages` (how many of a patient's notes come
    later) are `[batch, sentences]`, padded with 0, and `token_slots` gives each token's sentence.

    Attributes:
        vocabularies, prefixes: Each encoder's, by the setting that names it.
        ngrams: The sorted hashes of each kind's vocabulary.
        extras: Each part's `own_features`.
    """

    inputs: Inputs
    vocabularies: Mapping[str, Vocabulary]
    prefixes: Mapping[str, str]
    ngrams: Mapping[str, np.ndarray]
    rules: TextRules
    extras: Sequence[Callable[["Featurizer", Features, Features], Features]] = ()

    def __post_init__(self) -> None:
        names = (self.inputs.encoder, self.inputs.second_encoder)
        self._token_vocabularies = list(dict.fromkeys(self.vocabularies[name] for name in names if name))
        with tf.init_scope(), tf.device("CPU"):  # The first use may be inside an export's graph.
            self.hashes = {kind: tf.constant(hashes) for kind, hashes in self.ngrams.items()}

    def __call__(self, texts: tf.Tensor) -> Features:
        with tf.device("CPU"):
            sentences = sentences_of(self.rules)(texts)
            sources = set(map(source_of, self.inputs.ngrams))
            sentences = sentences | {f"{each}_words": words_of(sentences[each]) for each in sorted(sources)}
            features = self._shared(sentences)
            for extra in self.extras:
                features |= extra(self, sentences, features)
            return features

    def tokens(self, texts: tf.Tensor) -> Features:
        """Only what gradient descent needs."""
        with tf.device("CPU"):
            return self._tokens(sentences_of(self.rules)(texts)["text"] if self.rules.patients else texts)

    def sentence_tokens(self, setting: str, sentences: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return sentence_tokens(self.vocabularies[setting], self.prefixes[setting])(sentences)

    def as_if_asserted(self, kind: str, sentences: Features) -> Features:
        """`asserted_ids`, `_entries` and `_slots`: the n-grams that there would be if no word had a scope."""
        words = sentences["marked_words"]
        plain = words._replace(distinct=without_marks(words.distinct))
        counted = count_ngrams(KINDS[kind])(plain, sentences["rows"], self.hashes[kind])
        return {
            "asserted_ids": counted["ids"],
            "asserted_entries": counted["entries"],
            "asserted_slots": tf.gather(sentences["slots"], counted["sentences"]),
        }

    def _tokens(self, texts: tf.Tensor) -> Features:
        return dict(
            _token_function(self.inputs.max_tokens, self.inputs.tail, *self._token_vocabularies)(texts)
        )

    def _shared(self, found: Features) -> Features:
        features = self._tokens(found["text"])
        features |= {name: found[name] for name in found if name.startswith("sentence_")}
        batch, width = tf.unstack(tf.shape(found["sentence_ends"]), 2)
        if self.rules.patients:  # Copies do not count.
            features["size"] = tf.reduce_sum(found["sentence_ends"] - found["sentence_starts"], axis=1)
        for kind in sorted(self.inputs.ngrams):
            count = count_within_words(KINDS[kind]) if kind in WITHIN_WORDS else count_ngrams(KINDS[kind])
            if kind == UNSEEN_KIND:
                count = count_ngrams(KINDS[kind], with_unseen=True)
            counted = dict(count(found[f"{source_of(kind)}_words"], found["rows"], self.hashes[kind]))
            if (rows := counted.pop("unseen_rows", None)) is not None:
                counted["unseen"] = tf.math.unsorted_segment_sum(tf.ones_like(rows, tf.float32), rows, batch)
            counted["slots"] = tf.gather(found["slots"], counted.pop("sentences"))
            features |= {f"{kind}_{name}": value for name, value in counted.items()}
        if "token_starts" in features:
            starts = tf.where(found["sentence_ends"] > 0, found["sentence_starts"], tf.int32.max)
            places = tf.maximum(tf.searchsorted(starts, features["token_starts"], "right") - 1, 0)
            features["token_slots"] = places + tf.range(batch)[:, None] * width
        return features


@functools.lru_cache(maxsize=8)
def sentence_tokens(
    vocabulary: Vocabulary, prefix: str
) -> Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor]]:
    """Maps sentences to their token ids, `[sentences, SENTENCE_TOKENS]`, and their lengths."""
    tokenize = tokenizer(vocabulary)

    def tokens_of(sentences: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        ids = tokenize(prefix + sentences).ids
        lengths = tf.minimum(tf.cast(ids.row_lengths(), tf.int32), SENTENCE_TOKENS)
        return ids.to_tensor(shape=[None, SENTENCE_TOKENS]), lengths

    return traced(tokens_of, TEXTS)


@functools.lru_cache(maxsize=16)  # Tracing takes a second or two, and every stage needs the same.
def _token_function(limit: int, tail: int, *vocabularies: Vocabulary) -> Callable[[tf.Tensor], Features]:
    tokenizers = [tokenizer(vocabulary) for vocabulary in vocabularies]

    def features_of(texts: tf.Tensor) -> Features:
        texts = valid_utf8(texts)
        features = {
            "size": tf.strings.length(texts, unit="UTF8_CHAR"),
            "blank": tf.strings.regex_full_match(texts, r"[\s\pZ\pC]*"),
        }
        if not tokenizers:
            words = tf.cast(tf.strings.split(texts).row_lengths(), tf.int32)
            return features | {"seen_text": texts, "tokens": words, "length": words, "truncated": words < 0}
        features |= _within_limit(tokenizers[0](texts), limit, tail)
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
def tokenizer(vocabulary: Vocabulary) -> Callable[[tf.Tensor], Tokens]:
    return traced(tokenizer_for(vocabulary).tokenize, TEXTS)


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
