"""What the report says about a model when the true labels are known."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from skin_tf.ensemble.promise import Target, Trial
from skin_tf.evaluation.curves import handover_curve, reliability
from skin_tf.evaluation.metrics import score
from skin_tf.evaluation.outcomes import Outcomes
from skin_tf.report import charts

# Past this a matrix is unreadable, and its cells slow the page: the commonest mistakes stand in.
MAX_MATRIX_CLASSES = 40
_COMMONEST_MISTAKES = 30
_TARGETS = range(500, 1000)  # In tenths of a percent: all that the page lets a user type.


def describe_performance(
    outcomes: Outcomes, confidences: Sequence[float], columns: Mapping[str, Sequence[Any]] | None = None
) -> dict[str, Any]:
    """Returns the values that `templates/performance.html` shows."""
    scores = score(outcomes, intervals=True, columns=columns)
    bins, curve = reliability(outcomes), handover_curve(outcomes, confidences)
    return {
        "scores": scores,
        "classes": list(scores["per_class"].values()),
        "reliability": bins,
        "reliability_chart": charts.reliability_chart(bins, outcomes.multi_label),
        "promises": _promises(outcomes, confidences),
        "handover_chart": charts.handover_chart(curve, "Accuracy"),
        **(_label_counts(outcomes) if outcomes.multi_label else _confusion(np.array(scores["confusion"]))),
    }


def _promises(outcomes: Outcomes, confidences: Sequence[float]) -> dict[int, dict[str, Any]]:
    """Every target is fitted here, so that the page cannot disagree with `--target_accuracy`."""
    rows = np.flatnonzero(outcomes.known.any(axis=1))
    familiar = np.ones(len(confidences), bool) if outcomes.unfamiliar is None else ~outcomes.unfamiliar
    sample = dataclasses.replace(outcomes, automatic=familiar).subset(rows)
    trial = Trial(sample, np.asarray(confidences)[rows], "scored")
    promises = {target: trial.promise(Target(target / 1000)) for target in _TARGETS}
    return {
        target: {
            **{name: getattr(each, name) for name in ("cut", "coded", "accuracy")},
            "words": each.describe(),
            "byConfidence": not each.ceilings,  # Else no filter of the page lists just those coded.
        }
        for target, each in promises.items()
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
