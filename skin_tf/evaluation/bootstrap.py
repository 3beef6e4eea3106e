"""Scores on resampled documents.

A resample is a count of how often each document was drawn. Every score is then a function of a few
weighted sums, so one sparse product gives it for many resamples, and nothing is sorted twice.
`scipy.stats.bootstrap` would sort every class again for every resample.
"""

import numpy as np
from scipy import sparse

from skin_tf.evaluation.counts import f1, ratio
from skin_tf.evaluation.outcomes import CALIBRATION_BINS, Outcomes

RESAMPLES = 1000
_WEIGHTS_AT_ONCE = 4_000_000  # 32 MB, however many documents there are.


def resample(outcomes: Outcomes, seed: int) -> dict[str, np.ndarray]:
    """Returns each score with resamples on the last axis. The same seed draws the same groups."""
    outcomes = outcomes.labelled()
    scorer = WeightedScorer(outcomes)
    random = np.random.default_rng(seed)
    unit_of = outcomes.units()
    units = unit_of.max() + 1
    step = max(1, _WEIGHTS_AT_ONCE // len(unit_of))
    parts = []
    for done in range(0, RESAMPLES, step):
        draws = random.integers(units, size=(min(step, RESAMPLES - done), units))
        counts = np.stack([np.bincount(draw, minlength=units)[unit_of] for draw in draws])
        parts.append(scorer(np.ascontiguousarray(counts.T, np.float64)))
    return {name: np.concatenate([part[name] for part in parts], axis=-1) for name in parts[0]}


def interval(values: np.ndarray) -> list[float] | None:
    """The middle 95% of the resamples in which a score is defined."""
    defined = values[~np.isnan(values)]
    return np.percentile(defined, [2.5, 97.5]).tolist() if defined.size else None


class WeightedScorer:
    """Maps weights `[documents, resamples]` to scores `[resamples]`, or `[classes, resamples]`."""

    def __init__(self, outcomes: Outcomes) -> None:
        self._multi_label = outcomes.multi_label
        self._marks = [sparse.csr_array(marks.T).astype(np.float64) for marks in outcomes.counts()]
        self._not_negative = sparse.csr_array(outcomes.targets.T != 0).astype(np.float64)
        self._rankings = [
            _Ranking(outcomes.targets[:, column], outcomes.probabilities[:, column])
            for column in range(len(outcomes.names))
        ]

        documents, bins, probabilities, truths = outcomes.forecasts()
        size = len(outcomes.targets)
        self._gaps = sparse.csr_array((truths - probabilities, (bins, documents)), (CALIBRATION_BINS, size))
        self._claims = np.bincount(documents, minlength=size)

        likelihoods = np.where(outcomes.positive, outcomes.probabilities, 1 - outcomes.probabilities)
        losses = -np.log(np.maximum(likelihoods, np.finfo(np.float64).eps))
        self._losses = losses.sum(axis=1, where=outcomes.known if self._multi_label else outcomes.positive)

    def __call__(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        counts = np.stack([marks @ weights for marks in self._marks])  # [3, classes, resamples]
        hits, false_alarms, misses = counts
        micro_f1 = f1(counts.sum(axis=1))
        claims = self._claims @ weights
        negatives = weights.sum(axis=0) - self._not_negative @ weights
        return {
            **({} if self._multi_label else {"accuracy": micro_f1}),
            "micro_f1": micro_f1,
            "macro_f1": _mean_of_defined(f1(counts)),
            "auroc": _mean_of_defined(np.stack([ranking.auroc(weights) for ranking in self._rankings])),
            "ece": ratio(np.abs(self._gaps @ weights).sum(axis=0), claims),
            "log_loss": ratio(self._losses @ weights, claims),
            "precision": ratio(hits, hits + false_alarms),
            "recall": ratio(hits, hits + misses),
            "specificity": ratio(negatives - false_alarms, negatives),
            "f1": f1(counts),
        }


class _Ranking:
    """One class's AU-ROC: the chance that a positive document outranks a negative one; ties count half."""

    def __init__(self, targets: np.ndarray, probabilities: np.ndarray) -> None:
        positives, negatives = np.flatnonzero(targets == 1), np.flatnonzero(targets == 0)
        levels, level_of = np.unique(probabilities[positives], return_inverse=True)
        # Slot 2k + 1 holds the negatives tied with level k, and slot 2k those just below it.
        scores = probabilities[negatives]
        slots = np.searchsorted(levels, scores, "left") + np.searchsorted(levels, scores, "right")
        self._positives = _membership(level_of, positives, (len(levels), len(targets)))
        self._negatives = _membership(slots, negatives, (2 * len(levels) + 1, len(targets)))

    def auroc(self, weights: np.ndarray) -> np.ndarray:
        positives, negatives = self._positives @ weights, self._negatives @ weights
        outranked = negatives.cumsum(axis=0)[1::2] - negatives[1::2] / 2
        return ratio((positives * outranked).sum(axis=0), positives.sum(axis=0) * negatives.sum(axis=0))


def _membership(groups: np.ndarray, documents: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(documents)), (groups, documents)), shape)


def _mean_of_defined(values: np.ndarray) -> np.ndarray:
    return ratio(np.nansum(values, axis=0), (~np.isnan(values)).sum(axis=0))
