"""A model's answers beside the true ones, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from skin_tf.errors import UserError
from skin_tf.evaluation.counts import mark_outcomes
from skin_tf.results.records import Prediction

CALIBRATION_BINS = 10


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Every array is `[documents, classes]`."""

    targets: np.ndarray  # 1, 0, or -1 for unknown. A single-label row is one-hot, or wholly unknown.
    probabilities: np.ndarray
    predicted: np.ndarray
    names: Sequence[str]
    multi_label: bool

    def __post_init__(self) -> None:
        for name, dtype in [("targets", np.int8), ("probabilities", np.float64), ("predicted", np.bool_)]:
            object.__setattr__(self, name, np.asarray(getattr(self, name), dtype))
        shapes = [self.targets.shape, self.probabilities.shape, self.predicted.shape]
        if set(shapes) != {(len(self.targets), len(self.names))}:
            raise ValueError(f"Expected three arrays of [documents, {len(self.names)}]. Received: {shapes}")
        if not np.isfinite(self.probabilities).all():
            raise UserError(
                "The model gave probabilities that are not numbers, so its training probably diverged. "
                "Train it again with a lower --learning_rate."
            )
        if not self.multi_label and (self.positive.sum(axis=1) != self.known.any(axis=1)).any():
            raise ValueError("Each row of single-label targets must be one-hot, or -1 throughout.")

    @classmethod
    def from_predictions(cls, predictions: Sequence[Prediction], targets: np.ndarray) -> Self:
        if not predictions:
            raise UserError("There are no documents to score.")
        classes = list(predictions[0].probabilities)
        chosen = ([each.label] if each.labels is None else each.labels for each in predictions)
        return cls(
            targets=targets,
            probabilities=np.array([list(each.probabilities.values()) for each in predictions]),
            predicted=np.array([[label in labels for label in classes] for labels in chosen]),
            names=[str(label) for label in classes],
            multi_label=predictions[0].labels is not None,
        )

    @property
    def known(self) -> np.ndarray:
        return self.targets >= 0

    @property
    def positive(self) -> np.ndarray:
        return self.targets == 1

    @property
    def main_metric(self) -> str:
        """The score that models are ranked by. With one label a document, micro-F1 equals accuracy."""
        return "micro_f1" if self.multi_label else "accuracy"

    def labelled(self) -> Self:
        """Drops the documents that have no known label."""
        rows = self.known.any(axis=1)
        if not rows.any():
            raise UserError("No document has a known label, so there is nothing to score.")
        return type(self)(
            self.targets[rows], self.probabilities[rows], self.predicted[rows], self.names, self.multi_label
        )

    def counts(self) -> np.ndarray:
        return mark_outcomes(self.targets, self.predicted)

    def forecasts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Returns the document, bin, probability and truth of each claim that calibration is judged on.

        A single-label model claims that its chosen label is right; a multi-label one gives a probability
        that each label is present.
        """
        cells = self.known if self.multi_label else self.known & self.predicted
        probabilities = self.probabilities[cells]
        bins = np.searchsorted(np.linspace(0, 1, CALIBRATION_BINS + 1)[1:-1], probabilities)
        return np.nonzero(cells)[0], bins, probabilities, self.positive[cells]
