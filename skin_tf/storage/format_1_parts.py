"""The lexical classifiers of format 1, which saw a document as one bag. They answer, but cannot be fitted."""

from typing import Any

from skin_tf.ensemble.part import Features, Part
from skin_tf.ensemble.spec import ModelSpec
from skin_tf.layers import PresenceLinear, TfidfLinear
from skin_tf.storage.weights import named_weights


class Tfidf(Part):
    layer: Any = TfidfLinear
    arguments: tuple[str, ...] = ("ngram_rows", "ngram_ids", "ngram_counts", "length")
    kinds: tuple[str, ...] = ("words", "characters")  # A model has one of them.

    def __init__(self, spec: ModelSpec, **kwargs: Any) -> None:
        super().__init__(spec, **kwargs)
        self.linear = self.layer(sum(spec.ngrams.get(kind, 0) for kind in self.kinds), spec.num_classes)

    def call(self, features: Features, context: Features, training: bool = False) -> Features:
        return {"logits": self.linear(*(features[name] for name in self.arguments))}

    def stored_weights(self) -> dict[str, Any]:
        return named_weights(self.linear)


class Presence(Tfidf):
    layer, arguments = PresenceLinear, ("ngram_rows", "ngram_ids", "length")


class Numbers(Tfidf):
    layer, arguments, kinds = PresenceLinear, ("quantity_rows", "quantity_ids", "length"), ("quantities",)
