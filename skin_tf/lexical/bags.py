"""Linear classifiers on a document's bag of n-grams."""

from typing import TYPE_CHECKING, Any

import numpy as np

from skin_tf.config import Config
from skin_tf.ensemble.part import Features, Inputs, Part
from skin_tf.ensemble.spec import ModelSpec
from skin_tf.layers import PresenceLinear, TfidfLinear
from skin_tf.lexical.ngrams import feature_prefix
from skin_tf.lexical.svms import fit_naive_bayes_svms, fit_svms, tfidf

if TYPE_CHECKING:
    from skin_tf.training.corpus import Corpus


class Bag(Part):
    kind: str  # Of n-gram.
    layer: Any = PresenceLinear

    def __init__(self, spec: ModelSpec, **kwargs: Any) -> None:
        super().__init__(spec, **kwargs)
        self.linear = self.layer(spec.ngrams[self.kind], spec.num_classes, name="linear")

    @classmethod
    def inputs(cls, config: Config) -> Inputs:
        return Inputs(ngrams=frozenset([cls.kind]))

    def call(self, features: Features, context: Features, training: bool = False) -> Features:
        prefix = feature_prefix(self.kind, self.spec.by_sentence)
        names = ("rows", "ids", "counts") if self.layer is TfidfLinear else ("rows", "ids")
        return {"logits": self.linear(*(features[f"{prefix}_{name}"] for name in names), features["length"])}


class Words(Bag):
    """A class-balanced SVM on sublinear TF-IDF."""

    kind, layer, penalty, cost = "words", TfidfLinear, "l2", 1.0

    def fit(self, corpus: "Corpus", rows: np.ndarray) -> None:
        features, idf = tfidf(corpus.counts(self.kind)[rows])
        fitted = fit_svms(
            features, corpus.targets[rows], self.task.multi_label, self.penalty, self.cost, self.config.seed
        )
        self.linear.set_weights([idf, *fitted])


class Characters(Words):
    kind, penalty, cost = "characters", "l1", 2.0


class NaiveBayes(Bag):
    kind = "words"

    def fit(self, corpus: "Corpus", rows: np.ndarray) -> None:
        counts = corpus.counts(self.kind)[rows]
        self.linear.set_weights(fit_naive_bayes_svms(counts, corpus.targets[rows], self.config.seed))


class CharacterBayes(NaiveBayes):
    kind = "characters"


class Quantities(Bag):
    """Few of a document's numbers matter, hence the L1 penalty."""

    kind = "quantities"

    def fit(self, corpus: "Corpus", rows: np.ndarray) -> None:
        present, targets = corpus.counts(self.kind)[rows].sign(), corpus.targets[rows]
        self.linear.set_weights(
            fit_svms(present, targets, self.task.multi_label, "l1", 0.05, self.config.seed)
        )
