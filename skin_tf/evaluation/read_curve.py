"""What reading buys: the score against the share of documents that are read."""

from collections.abc import Sequence

import numpy as np

from skin_tf.evaluation.counts import micro_f1
from skin_tf.evaluation.outcomes import Outcomes
from skin_tf.results.records import Prediction

POINTS = 41


def read_curve(
    skimmed: Sequence[Prediction], read: Sequence[Prediction], targets: np.ndarray
) -> list[tuple[float, float]]:
    """`(share read, micro-F1)` as the least sure are read first. For single-label, that is accuracy."""
    without, with_reader = (Outcomes.from_predictions(each, targets) for each in (skimmed, read))
    rank = np.argsort(np.argsort([prediction.confidence for prediction in skimmed], kind="stable"))
    curve = []
    for count in np.unique(np.linspace(0, len(rank), POINTS).round()):
        predicted = np.where((rank < count)[:, None], with_reader.predicted, without.predicted)
        curve.append((float(count / len(rank)), micro_f1(without.targets, predicted)))
    return curve
