"""Words scored a sentence at a time, so that a denial stays with what it denies."""

from typing import TYPE_CHECKING, Any

import numpy as np
from keras import ops
from scipy import sparse, special

from skin_tf.config import Config
from skin_tf.layers.masking import VERY_LOW, masked_softmax
from skin_tf.lexical.occurrences import sum_occurrences
from skin_tf.lexical.svms import scale_columns
from skin_tf.parts.base import Part, sum_by_sentence
from skin_tf.parts.spec import ModelSpec
from skin_tf.text.inputs import Features, Inputs

if TYPE_CHECKING:
    from skin_tf.parts.corpus import Corpus
    from skin_tf.text.features import Featurizer

# How much the presence of a claim and of a number counts. One of several labels more often rests on a word.
_SHARES = {False: (1.0, 0.5), True: (2.0, 0.5)}
_STEPS, _WARM_UP, _RATE, _MEMORY = 100, 20, 0.3, 0.9
_HIGHLIGHT_PULL = 0.3
_USUAL_QUANTILE = 0.75  # Of the numbers of sentences of training's patients.


class SentenceScorer(Part):
    """The skimmer's idea without an encoder: the most telling sentence decides.

        score  = (claims and numbers present) W · damping + recency R
        logits = logsumexp(score over sentences) + b

    `recency` lets a patient's later notes count for more, or less. A history that is longer than training's
    has more idle sentences to add up, so all but its best are scaled down to as many as training had.
    Each is also one more chance of a false alarm, so the odds are divided by how many times as many.
    """

    dilutes = False
    kinds = ("claims", "numbers")
    caution = 1.0  # The power of that divisor.

    def __init__(self, spec: ModelSpec, **kwargs: Any) -> None:
        super().__init__(spec, **kwargs | {"dtype": "float32"})
        self.kernels = [self.new_weight(kind, spec.ngrams[kind], spec.num_classes) for kind in self.kinds]
        self.recency = self.new_weight("recency", 2, spec.num_classes)
        self.bias = self.new_weight("bias", spec.num_classes)
        if spec.patients:
            self.usual_sentences, self.oldest = self.new_weight("usual_sentences"), self.new_weight("oldest")

    @classmethod
    def inputs(cls, config: Config) -> Inputs:
        return Inputs(ngrams=frozenset([*cls.kinds, "stems"]))

    def own_features(self, featurizer: "Featurizer", sentences: Features, shared: Features) -> Features:
        """The claims that each sentence would make if it asserted all its words."""
        return featurizer.as_if_asserted(self.kinds[0], sentences) if self.spec.shows_rivals else {}

    def call(self, features: Features, context: Features, training: bool = False) -> Features:
        sums = [
            sum_occurrences(ops.take(kernel, features[f"{kind}_ids"], axis=0), kind, features)
            for kind, kernel in zip(self.kinds, self.kernels, strict=True)
        ]
        slots = features["stems_slots"]
        damping = _damping(sum_by_sentence(ops.ones_like(slots, dtype="float32")[:, None], slots, features))
        words = damping * sum(sums)
        ages = ops.cast(features["sentence_ages"], "float32")
        if self.spec.patients:
            ages = ops.minimum(ages, self.oldest)
        scores = words + ops.matmul(ops.stack(_recency(ages, ops), axis=2), self.recency)

        mask = (features["sentence_ends"] > 0)[..., None]
        pooled = ops.logsumexp(ops.where(mask, scores, VERY_LOW), axis=1)
        if self.spec.patients:
            best = ops.max(ops.where(mask, scores, VERY_LOW), axis=1)
            sentences = ops.sum(ops.cast(mask, "float32"), axis=1)
            share = self.usual_sentences / ops.maximum(ops.maximum(sentences, 1), self.usual_sentences)
            pooled = best + ops.log1p(share * ops.expm1(pooled - best)) + self.caution * ops.log(share)
        if not self.task.multi_label:
            words -= ops.mean(words, axis=2, keepdims=True)
        outputs = {
            "logits": ops.where(ops.any(mask, axis=1), pooled, 0.0) + self.bias,
            "contributions": masked_softmax(scores, mask, axis=1) * words,
        }
        if "asserted_ids" in features:
            terms = ops.take(self.kernels[0], features["asserted_ids"], axis=0)
            gain = sum_occurrences(terms, "asserted", features) - sums[0]
            outputs["if_asserted"] = outputs["contributions"] + damping * gain
        return outputs

    def fit(self, corpus: "Corpus", rows: np.ndarray) -> None:
        lessons, shares = [corpus.lesson(kind, rows) for kind in self.kinds], _SHARES[self.task.multi_label]
        scales = np.concatenate([each.emphasis * share for each, share in zip(lessons, shares, strict=True)])
        sentences, sizes, marked = corpus.sentence_lesson(rows)
        claims, numbers, stems = (corpus.counts(kind).sentences[sentences] for kind in (*self.kinds, "stems"))
        damping = sparse.diags(_damping(stems.getnnz(axis=1)))
        words = damping @ scale_columns(sparse.hstack([claims, numbers], "csr"), scales)
        recency = np.stack(_recency(corpus.sentence_ages[sentences], np), axis=1)
        features = sparse.hstack([words, sparse.csr_matrix(recency)], "csr", "float32")

        lesson = lessons[0]
        kernel, bias = fit_soft_maximum(
            features, sizes, lesson.targets, lesson.weights, marked, self.task.multi_label
        )
        weights = [*np.split(kernel[:-2] * scales[:, None], [claims.shape[1]]), kernel[-2:], bias]
        if self.spec.patients:
            usual = np.quantile(sizes[: len(rows)], _USUAL_QUANTILE)
            weights += [np.array(usual), np.array(corpus.sentence_ages[sentences].max())]
        self.set_weights(weights)


def _damping(stems: Any) -> Any:
    """A long sentence has more words to add up, and should not win by that alone."""
    return ((stems + 5) / 15) ** -0.25


def _recency(ages: Any, library: Any) -> list[Any]:
    """From the number of later notes. Both are 0 in the latest, and level off, however long the history."""
    return [library.minimum(ages, 1), library.log1p(library.minimum(ages, 15))]


def fit_soft_maximum(
    features: sparse.csr_matrix,
    sizes: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    marked: np.ndarray,
    multi_label: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Minimises the summed log loss with an L1 penalty, by full-batch proximal Adam.

    Without the warm-up, or with Adam's usual long memory, long documents collapse to a constant.

    Args:
        features: `[sentences, features]`, document after document.
        sizes: Each document's number of sentences, at least 1.
        marked: Booleans `[sentences, classes]`. A class's attention is drawn to its marked sentences.
    """
    l1, l2 = (0.5, 0.0) if multi_label else (0.3, 0.3)
    starts, positive = np.cumsum(sizes) - sizes, (targets == 1).astype("float32")
    importance = (weights[:, None] * (targets >= 0)).astype("float32")
    prior = ((importance * positive).sum(axis=0) + 0.5) / (importance.sum(axis=0) + 1)
    bias = (special.logit(prior) - np.log(sizes.mean()) if multi_label else np.log(prior)).astype("float32")
    # The last column is added to every class's, so that "no" is learned once for all labels.
    kernel = np.zeros((features.shape[1], targets.shape[1] + 1), "float32")
    moments = [np.zeros((2, *each.shape), "float32") for each in (kernel, bias)]

    def spread(values: np.ndarray) -> np.ndarray:
        return np.repeat(values, sizes, axis=0)

    if taught := marked.any():
        marks = np.add.reduceat(marked.astype("float32"), starts)
        wanted, pull = (
            marked / spread(np.maximum(marks, 1)),
            spread(_HIGHLIGHT_PULL * importance * (marks > 0)),
        )
    for step in range(1, _STEPS + 1):
        scores = features @ (kernel[:, :-1] + kernel[:, -1:])
        top = np.maximum.reduceat(scores, starts)
        powers = np.exp(scores - spread(top))
        totals = np.add.reduceat(powers, starts)
        logits = top + np.log(totals) + bias
        errors = importance * (
            (special.expit(logits) if multi_label else special.softmax(logits, 1)) - positive
        )
        slopes = powers * spread(errors / totals)
        if taught:
            slopes += pull * (powers / spread(totals) - wanted)
        slopes = features.T @ slopes
        slopes = np.column_stack([slopes, slopes.sum(axis=1)]) + l2 * kernel

        pace, unbias = _RATE * min(1, step / _WARM_UP, 2 * (1 - step / (_STEPS + 1))), 1 - _MEMORY**step
        for value, slope, (mean, square) in zip(
            (kernel, bias), (slopes, errors.sum(0)), moments, strict=True
        ):
            mean += (1 - _MEMORY) * (slope - mean)
            square += (1 - _MEMORY) * (slope * slope - square)
            stride = pace / (np.sqrt(square / unbias) + 1e-3)
            value -= stride * mean / unbias
            if value is kernel:
                value -= np.clip(value, -l1 * stride, l1 * stride)
    return kernel[:, :-1] + kernel[:, -1:], bias
