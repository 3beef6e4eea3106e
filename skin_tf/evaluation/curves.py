"""The numbers behind the report's charts."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from scipy import stats

from skin_tf.evaluation.counts import micro_f1
from skin_tf.evaluation.outcomes import Outcomes
from skin_tf.results.records import Prediction

Point = TypeVar("Point", bound=tuple[float, ...])


class ReliabilityBin(NamedTuple):
    size: int
    probability: float  # The mean that the model gave.
    frequency: float  # How often it came true,
    low: float  # with its 95% Wilson interval.
    high: float


class Handover(NamedTuple):
    """A person takes the documents whose confidence is below `threshold`; the model keeps the rest."""

    share: float
    threshold: float
    kept: int
    score: float  # The share of those that have every known label right.


def reliability(outcomes: Outcomes) -> list[ReliabilityBin]:
    _, bins, probabilities, truths = outcomes.forecasts()
    points = []
    for index in np.unique(bins):
        inside = bins == index
        size, hits = int(inside.sum()), int(truths[inside].sum())
        low, high = stats.binomtest(hits, size).proportion_ci(method="wilson")
        points.append(
            ReliabilityBin(size, float(probabilities[inside].mean()), hits / size, float(low), float(high))
        )
    return points


def handover_curve(outcomes: Outcomes, confidences: Sequence[float]) -> list[Handover]:
    """One point for each distinct confidence: no threshold can part documents that tie."""
    labelled = outcomes.known.any(axis=1)
    confidence = np.asarray(confidences)[labelled]
    order = np.argsort(confidence)
    right = outcomes.right[labelled][order]
    scores = right[::-1].cumsum()[::-1] / np.arange(len(right), 0, -1)
    thresholds, firsts = np.unique(confidence[order], return_index=True)
    return [
        Handover(first / len(order), threshold, len(order) - first, float(scores[first]))
        for threshold, first in zip(thresholds.tolist(), firsts.tolist(), strict=True)
    ]


def nearest_points(curve: Sequence[Point], shares: Sequence[float]) -> list[Point]:
    """Picks a table's worth of a curve whose points each start with a share."""
    if not curve:
        return []
    positions = np.array([point[0] for point in curve])
    return [curve[index] for index in sorted({int(np.abs(positions - share).argmin()) for share in shares})]


def read_curve(
    skimmed: Sequence[Prediction], read: Sequence[Prediction], targets: np.ndarray
) -> list[tuple[float, float]]:
    """`(share read, micro-F1)` as the least sure are read first. For single-label, that is accuracy."""
    without, with_reader = (Outcomes.from_predictions(each, targets) for each in (skimmed, read))
    rank = np.argsort(np.argsort([prediction.confidence for prediction in skimmed], kind="stable"))
    curve = []
    for count in np.unique(np.linspace(0, len(rank), 41).round()):
        predicted = np.where((rank < count)[:, None], with_reader.predicted, without.predicted)
        curve.append((float(count / len(rank)), micro_f1(without.targets, predicted)))
    return curve
