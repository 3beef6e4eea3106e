"""The lexical classifiers of format 1, which saw a document as one bag. They answer, but cannot be fitted."""

from typing import Any

import tensorflow as tf
from keras import ops

from skin_tf.layers.masking import Tensor
from skin_tf.lexical.tfidf import sum_by_document, tfidf_values
from skin_tf.parts.base import Part
from skin_tf.parts.spec import ModelSpec
from skin_tf.text.counting import count_ngrams, words_of
from skin_tf.text.features import Featurizer
from skin_tf.text.inputs import Features
from skin_tf.text.ngrams import KINDS, MODULUS, Found, rolling_hashes
from skin_tf.text.words import Words


class Presence(Part):
    """Adds up the weights of a document's n-grams, each once."""

    kinds: tuple[str, ...] = ("words", "characters")  # A model has one of them.
    prefix = "ngram"  # Of its features. A `.keras` file does not say which kind they are.
    weight_names: tuple[str, ...] = ("kernel", "bias")  # In the order of a `.keras` file.

    def __init__(self, spec: ModelSpec, **kwargs: Any) -> None:
        super().__init__(spec, **kwargs | {"dtype": "float32"})
        self.kind = next(kind for kind in self.kinds if kind in spec.ngrams)
        size, classes = spec.ngrams[self.kind], spec.num_classes
        shapes = {"idf": (size,), "kernel": (size, classes), "bias": (classes,)}
        for name in self.weight_names:
            setattr(self, name, self.new_weight(name, *shapes[name]))

    def own_features(self, featurizer: Featurizer, sentences: Features, shared: Features) -> Features:
        if f"{self.prefix}_ids" in shared:
            return {}
        seen = tf.strings.regex_replace(shared["seen_text"], r"(?s)\x00.*", "")  # As it was trained.
        count, batch = count_ngrams(_whole_words if self.kind == "words" else KINDS[self.kind]), tf.size(seen)
        counted = count(words_of(seen), tf.range(batch), featurizer.hashes[self.kind])
        return {f"{self.prefix}_{name}": counted[name] for name in ("rows", "ids", "counts")}

    def call(self, features: Features, context: Features, training: bool = False) -> Features:
        return {"logits": self.weighted_sum(1.0, features) + self.bias}

    def weighted_sum(self, values: Tensor, features: Features) -> Tensor:
        terms = values * ops.take(self.kernel, features[f"{self.prefix}_ids"], axis=0)
        return sum_by_document(terms, features, self.prefix)


class Numbers(Presence):
    kinds, prefix = ("quantities",), "quantity"


class Tfidf(Presence):
    weight_names = ("idf", "kernel", "bias")

    def call(self, features: Features, context: Features, training: bool = False) -> Features:
        values, lengths = tfidf_values(features, self.prefix, self.idf)
        sums = self.weighted_sum(values[:, None], features)
        return {"logits": sums / ops.maximum(lengths, 1e-12)[:, None] + self.bias}


def _whole_words(words: Words) -> Found:
    """scikit-learn's word 1- and 2-grams."""
    tokens, rows, places = words.tokens(tf.strings.regex_replace(words.distinct, r"[^\pL\pN_]+", " "))
    long_enough = tf.gather(tf.strings.length(tokens, unit="UTF8_CHAR") >= 2, places)
    rows = tf.boolean_mask(rows, long_enough)
    units = tf.gather(tf.strings.to_hash_bucket_fast(tokens, MODULUS), tf.boolean_mask(places, long_enough))
    rows, found = rolling_hashes(units, rows, rows, range(1, 3))
    hashes, ids = tf.unique(found)
    return tf.cast(rows, tf.int32), ids, hashes
