"""Linear classifiers on a document's bag of n-grams."""

import functools
from typing import TYPE_CHECKING, Any

import numpy as np
from keras import ops
from sklearn.metrics import average_precision_score

from skin_tf.config import Config
from skin_tf.data.holdout import assign_folds
from skin_tf.layers.masking import Tensor
from skin_tf.lexical import svms
from skin_tf.lexical.occurrences import sum_occurrences
from skin_tf.lexical.tfidf import idf_of, tfidf_matrix, tfidf_values
from skin_tf.parts.base import Part
from skin_tf.parts.spec import ModelSpec
from skin_tf.text.inputs import Features, Inputs

if TYPE_CHECKING:
    from skin_tf.parts.corpus import Corpus, Lesson

# A document's vector is scaled to length 1, which makes each word of a very short one shout. So lengths
# count as no less than this quantile of training's.
_SHORT_QUANTILE = 0.05
_COSTS = (0.5, 2.0, 8.0, 32.0)
_PATIENTS_FOR_COST = 30  # Fewer cannot tell one cost from another.


class Bag(Part):
    """`logits = x W + b`. Each n-gram's term is shared among the sentences that hold it."""

    kind: str  # Of n-gram.

    def __init__(self, spec: ModelSpec, **kwargs: Any) -> None:
        super().__init__(spec, **kwargs | {"dtype": "float32"})
        self.kernel = self.new_weight("kernel", spec.ngrams[self.kind], spec.num_classes)
        self.bias = self.new_weight("bias", spec.num_classes)

    @classmethod
    def inputs(cls, config: Config) -> Inputs:
        return Inputs(ngrams=frozenset([cls.kind]))

    def values(self, features: Features) -> Tensor:
        """`x`, for each n-gram of each document. By default, its presence."""
        return 1.0

    def call(self, features: Features, context: Features, training: bool = False) -> Features:
        ids, counts = features[f"{self.kind}_ids"], features[f"{self.kind}_counts"]
        terms = ops.take(self.kernel, ids, axis=0) * (self.values(features) / counts)[:, None]
        contributions = sum_occurrences(terms, self.kind, features)
        return {"logits": ops.sum(contributions, axis=1) + self.bias, "contributions": contributions}


class Stems(Bag):
    """Class-balanced SVMs on sublinear TF-IDF."""

    kind = "stems"

    def __init__(self, spec: ModelSpec, **kwargs: Any) -> None:
        super().__init__(spec, **kwargs)
        self.idf = self.new_weight("idf", spec.ngrams[self.kind])
        self.shortest = self.new_weight("shortest")

    def fit(self, corpus: "Corpus", rows: np.ndarray) -> None:
        lesson = corpus.lesson(self.kind, rows)
        documents = lesson.counts[: len(rows)].getnnz(axis=0)
        idf = idf_of(documents, len(rows)) * lesson.emphasis
        features, lengths = tfidf_matrix(lesson.counts, idf)
        shortest = max(np.quantile(lengths[: len(rows)], _SHORT_QUANTILE), 1e-6)
        self.set_weights([*self.solve(features, lesson), idf, np.array(shortest)])

    def solve(self, features: Any, lesson: "Lesson") -> svms.Weights:
        return svms.fit_dense(features, lesson.targets, lesson.weights, self.config.seed)

    def values(self, features: Features) -> Tensor:
        values, lengths = tfidf_values(features, self.kind, self.idf)
        return values / ops.take(ops.maximum(lengths, self.shortest), features[f"{self.kind}_rows"])


class Phrases(Stems):
    kind = "phrases"


class WholeWords(Stems):
    """An L1 penalty picks out a few words, such as a diagnosis. How few depends on the task."""

    kind = "words"
    cost = _COSTS[1]

    def precompute(self, corpus: "Corpus", rows: np.ndarray) -> None:
        """Raises the cost, or else lowers it, for as long as held-out documents are ranked better."""
        if len(np.unique(corpus.groups[rows])) < _PATIENTS_FOR_COST:
            return
        folds = assign_folds(corpus.targets, corpus.examples.groups, 3, self.config.seed)[rows]
        score, best = functools.cache(lambda at: self._ranking(corpus, rows, folds, _COSTS[at])), 1
        for step in (1, -1):
            while 0 <= best + step < len(_COSTS) and score(best + step) > score(best):
                best += step
        self.cost = _COSTS[best]

    def _ranking(self, corpus: "Corpus", rows: np.ndarray, folds: np.ndarray, cost: float) -> float:
        """Average precision, which unlike a loss needs no calibration first."""
        self.cost, targets = cost, corpus.targets[rows]
        margins = np.zeros(targets.shape)
        for fold in np.unique(folds):
            self.fit(corpus, rows[folds != fold])
            kernel, bias, idf, _ = self.get_weights()
            counts = corpus.counts(self.kind).documents[rows[folds == fold]]
            margins[folds == fold] = tfidf_matrix(counts, idf)[0] @ kernel + bias
        known = targets >= 0
        return average_precision_score(targets[known], margins[known]) if (targets == 1).any() else 0.0

    def solve(self, features: Any, lesson: "Lesson") -> svms.Weights:
        return svms.fit_sparse(features, lesson.targets, lesson.weights, self.config.seed, self.cost)


class Characters(Stems):
    """An L1 penalty picks out a few exact strings, such as codes, or what a word's forms have in common."""

    kind = "scoped_characters"

    def solve(self, features: Any, lesson: "Lesson") -> svms.Weights:
        return svms.fit_sparse(features, lesson.targets, lesson.weights, self.config.seed, cost=2.0)


class RareCharacters(Stems):
    """Many faint signs of a topic, however a word is spelled."""

    kind = "characters"


class NaiveBayes(Bag):
    kind = "phrases"

    def fit(self, corpus: "Corpus", rows: np.ndarray) -> None:
        lesson = corpus.lesson(self.kind, rows)
        present = svms.scale_columns(lesson.counts.sign(), lesson.emphasis)
        kernel, bias = svms.fit_naive_bayes(present, lesson.targets, lesson.weights, self.config.seed)
        self.set_weights([kernel * lesson.emphasis[:, None], bias])


class CharacterBayes(NaiveBayes):
    """From two or three examples of a label, it learns every form of the word that they assert."""

    kind = "scoped_characters"


class Quantities(Bag):
    """Few of a document's numbers matter, hence the L1 penalty."""

    kind = "numbers"

    def fit(self, corpus: "Corpus", rows: np.ndarray) -> None:
        lesson = corpus.lesson(self.kind, rows)
        present = svms.scale_columns(lesson.counts.sign(), lesson.emphasis)
        kernel, bias = svms.fit_sparse(present, lesson.targets, lesson.weights, self.config.seed, cost=0.05)
        self.set_weights([kernel * lesson.emphasis[:, None], bias])
