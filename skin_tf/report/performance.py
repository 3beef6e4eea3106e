"""What the report says about a model when the true labels are known."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from skin_tf.evaluation.curves import handover_curve, nearest_points, reliability
from skin_tf.evaluation.metrics import score
from skin_tf.evaluation.outcomes import Outcomes
from skin_tf.evaluation.tables import METRIC_TITLES
from skin_tf.report import charts

# Past this a matrix is unreadable, and its cells slow the page: the commonest mistakes stand in.
MAX_MATRIX_CLASSES = 40
_COMMONEST_MISTAKES = 30
_HANDOVER_SHARES = (0, 0.05, 0.1, 0.2, 0.3, 0.5)


def describe_performance(outcomes: Outcomes, confidences: Sequence[float]) -> dict[str, Any]:
    """Returns the values that `templates/performance.html` shows."""
    scores = score(outcomes, intervals=True)
    bins, curve = reliability(outcomes), handover_curve(outcomes, confidences)
    return {
        "scores": scores,
        "classes": list(scores["per_class"].values()),
        "reliability": bins,
        "reliability_chart": charts.reliability_chart(bins, outcomes.multi_label),
        "handover": nearest_points(curve, _HANDOVER_SHARES),
        "handover_chart": curve and charts.handover_chart(curve, METRIC_TITLES[outcomes.main_metric]),
        **(_label_counts(outcomes) if outcomes.multi_label else _confusion(np.array(scores["confusion"]))),
    }


def _confusion(counts: np.ndarray) -> dict[str, Any]:
    if len(counts) <= MAX_MATRIX_CLASSES:
        rows = counts.tolist()
        return {"matrix": [[(n, math.ceil(8 * n / max(sum(row), 1))) for n in row] for row in rows]}
    mistakes = [(int(counts[i, j]), i, j) for i, j in np.argwhere(counts).tolist() if i != j]
    return {"mistakes": sorted(mistakes, key=lambda mistake: -mistake[0])[:_COMMONEST_MISTAKES]}


def _label_counts(outcomes: Outcomes) -> dict[str, Any]:
    found, false_alarms, missed = outcomes.counts().sum(axis=1)
    absent = (outcomes.targets == 0).sum(axis=0) - false_alarms
    unknown = (~outcomes.known).sum(axis=0)
    return {"label_counts": np.stack([found, missed, false_alarms, absent, unknown], axis=1).tolist()}
