"""What the report says about a model when the true labels are known."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from skin_tf.ensemble.promise import Promise, Target, Trial
from skin_tf.evaluation.curves import handover_curve, reliability
from skin_tf.evaluation.outcomes import Outcomes
from skin_tf.report import charts
from skin_tf.results.records import Prediction

# Past this a matrix is unreadable, and its cells slow the page: the commonest mistakes stand in.
MAX_MATRIX_CLASSES = 40
_COMMONEST_MISTAKES = 30
_TARGETS = range(500, 1000)  # In tenths of a percent: all that the page lets a user type.


def describe_performance(
    outcomes: Outcomes, predictions: Sequence[Prediction], promise: Promise | None
) -> dict[str, Any]:
    """The charts and the trials of `templates/performance.html`."""
    confidences = [float(each.confidence) for each in predictions]
    bins, curve = reliability(outcomes), handover_curve(outcomes, confidences)
    eligible = dataclasses.replace(outcomes, automatic=np.array([each.may_stand for each in predictions]))
    return {
        "reliability": bins,
        "reliability_chart": charts.reliability_chart(bins, outcomes.multi_label),
        "trials": _trials(eligible, confidences, promise.target if promise else Target()),
        "handover_chart": charts.handover_chart(curve, "Accuracy"),
    }


def describe_mistakes(scores: Mapping[str, Any], cells: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """What a field's tables show beside its scores."""
    wrong = {"wrong": sum(bool(cell.get("wrong")) for cell in cells)}
    return wrong | (_confusion(np.array(scores["confusion"])) if "confusion" in scores else {})


def _trials(outcomes: Outcomes, confidences: Sequence[float], in_force: Target) -> dict[int, dict[str, Any]]:
    """Every accuracy is fitted here, as `--stage=eval` would with the target for recall that is in force."""
    rows = np.flatnonzero(outcomes.known.any(axis=1))
    trial = Trial(outcomes.subset(rows), np.asarray(confidences)[rows], "scored")
    tried = {each: trial.promise(dataclasses.replace(in_force, accuracy=each / 1000)) for each in _TARGETS}
    return {
        target: {name: getattr(each, name) for name in ("cut", "coded", "accuracy", "reachable")}
        | {"lacking": len(each.lacking)}
        for target, each in tried.items()
    }


def _confusion(counts: np.ndarray) -> dict[str, Any]:
    if len(counts) <= MAX_MATRIX_CLASSES:
        rows = counts.tolist()
        return {"matrix": [[(n, math.ceil(8 * n / max(sum(row), 1))) for n in row] for row in rows]}
    mistakes = [(int(counts[i, j]), i, j) for i, j in np.argwhere(counts).tolist() if i != j]
    return {"mistakes": sorted(mistakes, key=lambda mistake: -mistake[0])[:_COMMONEST_MISTAKES]}
