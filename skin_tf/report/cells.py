"""What the report's script lists, filters and sorts by. A model of one label is a form of one field here.

Labels are given as positions in their field's `names`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from skin_tf.data.fields import NOT_STATED
from skin_tf.ensemble.promise import Promise
from skin_tf.report.passages import displayable


def describe_field(
    name: str | None, kind: str, names: Sequence[str], promise: Promise | None, thresholds: Any = None
) -> dict[str, Any]:
    ceilings = promise.ceilings if promise else {}
    return {
        "name": name and displayable(name),
        "kind": kind,
        "names": [displayable(each) for each in names],
        "thresholds": list(map(float, thresholds)) if kind == "choices" and thresholds is not None else None,
        "cut": promise and promise.cut,
        "ceilings": [ceilings.get(each) for each in names],
    }


def class_cell(
    confidence: float, decision: str | None, predicted: np.ndarray, targets: np.ndarray | None
) -> dict[str, Any]:
    cell = {
        "confidence": float(confidence),
        "decision": decision,
        "predicted": np.flatnonzero(predicted).tolist(),
    }
    if targets is not None and (targets >= 0).any():
        marks = {
            "unknown": targets < 0,
            "missed": (targets == 1) & ~predicted,
            "added": (targets == 0) & predicted,
        }
        cell["truth"] = np.flatnonzero(targets == 1).tolist()
        cell |= {name: np.flatnonzero(each).tolist() for name, each in marks.items() if each.any()}
        cell["wrong"] = "missed" in cell or "added" in cell
    return cell


def value_cell(
    confidence: float, decision: str | None, value: Any, truth: tuple[Any, bool] | None
) -> dict[str, Any]:
    """A number or a date, whose labels are `VALUE_LABELS`. `truth` is the true value, and if it was given."""
    cell = {
        "confidence": float(confidence),
        "decision": decision,
        "predicted": [int(value is None)],
        "value": written(value),
    }
    if truth:
        true, is_right = truth
        cell |= {"truth": [int(true is None)], "trueValue": written(true), "wrong": not is_right}
    return cell


def least_sure_label(probabilities: np.ndarray, predicted: np.ndarray) -> int:
    """The yes or no that a multi-label answer's confidence is about."""
    return int(np.where(predicted, probabilities, 1 - probabilities).argmin())


def written(value: Any) -> str:
    return NOT_STATED if value is None else str(value)
