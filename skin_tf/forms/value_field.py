"""A number or a date as a field of a form. It stands beside a choice's `Pipeline`."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import tensorflow as tf

from skin_tf.evaluation.values import VALUE_LABELS
from skin_tf.pipeline import Cuts
from skin_tf.task import make_task
from skin_tf.text.inputs import Features
from skin_tf.values.model import ValueModel


@dataclass(eq=False)
class ValueField:
    """Its `held_out` has the form of a `Pipeline`'s: see `evaluation.values.as_classes`."""

    model: ValueModel
    training: dict[str, Any] = field(default_factory=dict)
    held_out: dict[str, np.ndarray] = field(default_factory=dict)

    labels, task, thresholds = VALUE_LABELS, make_task(2, multi_label=False), 0.5

    def constants(self, cuts: Cuts) -> dict[str, Any]:
        return {"auto_from": math.inf if cuts.auto_from is None else cuts.auto_from}

    def changes_to_answers(self, given: dict[str, Any]) -> dict[str, Any]:
        return {}

    def runtime_for(self, dtype: str, decides: bool) -> None:
        """It has no encoder."""

    def answer(self, features: Features, runtime: str | None = None) -> Features:
        answers = dict(self.model(features))
        is_sure = answers["confidence"] >= features["auto_from"]
        never = tf.zeros_like(is_sure)  # A value is never given without its passage.
        return answers | {"automatic": is_sure, "conflict": never, "unsupported": never}
