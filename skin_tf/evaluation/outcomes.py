"""A model's answers beside the true ones, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from skin_tf.errors import UserError
from skin_tf.evaluation.counts import mark_outcomes
from skin_tf.results.records import Prediction

CALIBRATION_BINS = 10
UNSEEN_CLASS = "(not in training)"


@dataclass(frozen=True, eq=False)
class Outcomes:
    """The first three arrays are `[documents, classes]`, and the optional ones `[documents]`.

    A single-label row of targets is one-hot, wholly unknown, or all 0 for a class that training never saw.
    Rows of 0 add a last class, `UNSEEN_CLASS`, to which the model gives no probability.
    """

    targets: np.ndarray  # 1, 0, or -1 for unknown.
    probabilities: np.ndarray
    predicted: np.ndarray
    names: Sequence[str]
    multi_label: bool
    groups: np.ndarray | None = None  # Documents of one group, such as a patient's, are not independent.
    automatic: np.ndarray | None = None  # Whether the answer stands unchecked.
    unfamiliar: np.ndarray | None = None

    def __post_init__(self) -> None:
        for name, dtype in [("targets", np.int8), ("probabilities", np.float64), ("predicted", np.bool_)]:
            object.__setattr__(self, name, np.asarray(getattr(self, name), dtype))
        if not self.multi_label and self.targets.ndim == 2:
            self._add_unseen_class()
        shapes = [self.targets.shape, self.probabilities.shape, self.predicted.shape]
        if set(shapes) != {(len(self.targets), len(self.names))}:
            raise ValueError(f"Expected three arrays of [documents, {len(self.names)}]. Received: {shapes}")
        if not np.isfinite(self.probabilities).all():
            raise UserError(
                "The model gave probabilities that are not numbers, so its training probably diverged. "
                "Train it again with a lower --learning_rate."
            )
        if self.groups is not None:
            if len(self.groups) != len(self.targets):
                raise ValueError(f"Received {len(self.groups)} groups for {len(self.targets)} documents.")
            numbers = pd.factorize(pd.Series(list(self.groups), dtype=object))[0]
            # A document with no group is a group of its own.
            object.__setattr__(self, "groups", np.where(numbers < 0, -1 - np.arange(len(numbers)), numbers))
        if not self.multi_label and (self.positive.sum(axis=1) != self.known.any(axis=1)).any():
            raise ValueError("Each row of single-label targets must be one-hot, or 0 or -1 throughout.")

    def _add_unseen_class(self) -> None:
        unseen = (self.targets == 0).all(axis=1)
        if not unseen.any():
            return
        for name in ("probabilities", "predicted"):
            if (array := getattr(self, name)).shape == self.targets.shape:  # Stored outcomes have it already.
                object.__setattr__(self, name, np.pad(array, [(0, 0), (0, 1)]))
        column = np.where(self.known.any(axis=1), unseen, -1).astype(np.int8)
        object.__setattr__(self, "targets", np.column_stack([self.targets, column]))
        object.__setattr__(self, "names", [*self.names, UNSEEN_CLASS])

    @classmethod
    def from_predictions(
        cls, predictions: Sequence[Prediction], targets: np.ndarray, groups: Any = None
    ) -> Self:
        if not predictions:
            raise UserError("There are no documents to score.")
        classes = list(predictions[0].probabilities)
        chosen = ([each.label] if each.labels is None else each.labels for each in predictions)
        decisions = [each.decision for each in predictions]
        return cls(
            targets=targets,
            probabilities=np.array([list(each.probabilities.values()) for each in predictions]),
            predicted=np.array([[label in labels for label in classes] for labels in chosen]),
            names=[str(label) for label in classes],
            multi_label=predictions[0].labels is not None,
            groups=groups,
            automatic=np.array([each == "auto" for each in decisions]) if any(decisions) else None,
            unfamiliar=np.array([each.unfamiliar for each in predictions], bool),
        )

    @property
    def known(self) -> np.ndarray:
        return self.targets >= 0

    @property
    def positive(self) -> np.ndarray:
        return self.targets == 1

    @property
    def right(self) -> np.ndarray:
        """Whether each document has every known label right."""
        return ((self.positive == self.predicted) | ~self.known).all(axis=1)

    @property
    def main_metric(self) -> str:
        """The score that models are ranked by. With one label a document, micro-F1 equals accuracy."""
        return "micro_f1" if self.multi_label else "accuracy"

    def labelled(self) -> Self:
        """Drops the documents that have no known label."""
        rows = self.known.any(axis=1)
        if not rows.any():
            raise UserError("No document has a known label, so there is nothing to score.")
        return self.subset(np.flatnonzero(rows))

    def subset(self, rows: np.ndarray) -> Self:
        arrays: dict[str, Any] = {
            name: each[rows] for name, each in vars(self).items() if isinstance(each, np.ndarray)
        }
        return replace(self, **arrays)

    def units(self) -> np.ndarray:
        """Numbers from 0 the independent units that documents belong to: their groups, or else themselves."""
        return np.arange(len(self.targets)) if self.groups is None else pd.factorize(self.groups)[0]

    def by_unit(self, values: np.ndarray) -> np.ndarray:
        """Sums `[documents, ...]` into `[units, ...]`."""
        units = self.units()
        return sparse.csr_array((np.ones(len(units)), (units, np.arange(len(units))))) @ values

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
