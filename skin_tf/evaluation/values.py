"""Numbers and dates as classes, so that they are scored and promised as a choice is."""

import datetime
import math
from typing import Any

import numpy as np

from skin_tf.data import LabelSet
from skin_tf.data.fields import NOT_STATED

VALUE_LABELS = LabelSet(("a value", NOT_STATED))


def as_classes(true: np.ndarray, given: np.ndarray, confidence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Targets and probabilities over `VALUE_LABELS`. Values are NaN where they are not stated.

    Where another value was given than the true one, the target is neither class, so the answer is wrong.
    """
    is_stated, says_so = ~np.isnan(true), ~np.isnan(given)
    is_other = says_so & ~np.isclose(true, given, rtol=1e-9, atol=1e-9)
    targets = np.column_stack([is_stated & ~is_other, ~is_stated]).astype("int8")
    return targets, (np.column_stack([says_so, ~says_so]) * np.maximum(confidence, 1e-9)[:, None]).astype(
        "float32"
    )


def from_number(kind: str, number: float) -> Any:
    """A cell's value. A date is held as the number yyyymmdd."""
    if math.isnan(number):
        return None
    if kind == "date":
        return datetime.date(int(number) // 10_000, int(number) // 100 % 100, int(number) % 100).isoformat()
    return int(number) if float(number).is_integer() else float(f"{number:.12g}")


def to_number(value: Any) -> float:
    """The reverse."""
    return math.nan if value is None else float(value.replace("-", "") if isinstance(value, str) else value)
