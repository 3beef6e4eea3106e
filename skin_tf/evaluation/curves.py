"""The numbers behind the report's charts."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from scipy import stats

from skin_tf.evaluation.counts import f1
from skin_tf.evaluation.outcomes import Outcomes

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
    score: float  # Accuracy, or micro-F1, on the documents kept.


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


def handover_curve(
    outcomes: Outcomes, confidences: Sequence[float], *, whole: bool = False
) -> list[Handover]:
    """One point for each distinct confidence: no threshold can part documents that tie.

    `whole=True` scores the share of documents with every known label right, as a promise does.
    """
    labelled = outcomes.known.any(axis=1)
    confidence = np.asarray(confidences)[labelled]
    order = np.argsort(confidence)
    right = outcomes.right
    counts = np.stack([right, ~right, ~right]) if whole else outcomes.counts().sum(axis=2)
    counts = counts[:, labelled][:, order]
    scores = f1(counts[:, ::-1].cumsum(axis=1)[:, ::-1])
    thresholds, firsts = np.unique(confidence[order], return_index=True)
    return [
        Handover(first / len(order), threshold, len(order) - first, float(scores[first]))
        for threshold, first in zip(thresholds.tolist(), firsts.tolist(), strict=True)
        if not np.isnan(scores[first])
    ]


def nearest_points(curve: Sequence[Point], shares: Sequence[float]) -> list[Point]:
    """Picks a table's worth of a curve whose points each start with a share."""
    if not curve:
        return []
    positions = np.array([point[0] for point in curve])
    return [curve[index] for index in sorted({int(np.abs(positions - share).argmin()) for share in shares})]
