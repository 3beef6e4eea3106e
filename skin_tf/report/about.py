"""Which model was scored, on what and when. It holds no text and no ids."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from skin_tf.ensemble.promise import Promise


@dataclass(frozen=True)
class DataSet:
    role: str  # Such as "Training" or "Test".
    documents: int
    fingerprint: str | None = None  # A hash of the texts and labels.
    source: str | None = None  # The file's name.
    left_out: int = 0  # Further documents, which the model trained on, or on copies of them.
    chosen: int = 0  # How many of `documents` a model chose for labelling.


@dataclass(frozen=True)
class Baseline:
    """A simpler model's accuracy (multi-label: micro-F1) on the documents that were scored."""

    model: str
    score: float
    interval: Sequence[float] | None = None
    p_value: float | None = None  # From `paired_test`.
    own_score: float | None = None  # This model's, if both were instead scored out of fold, in training.
    own_interval: Sequence[float] | None = None


@dataclass(frozen=True)
class About:
    model: str
    recipe: str | None = None
    version: str | None = None  # Of the trained model.
    software: str | None = None  # The package's version.
    trained: str | None = None  # Dates are in ISO form.
    scored: str = field(default_factory=lambda: datetime.date.today().isoformat())
    settings: Mapping[str, Any] = field(default_factory=dict)  # Those that differ from the recipe's.
    data: Sequence[DataSet] = ()  # The last is the one that was scored.
    folds: int | None = None  # Set if the scores are from cross-validation, and not from a separate set.
    promise: Promise | None = None
    chose_cut: bool = False  # Whether the documents that were scored also chose the promise's cut.
    parts: Mapping[str, float] = field(default_factory=dict)  # Each part's weight in the blend.
    baseline: Baseline | None = None
    calibrated: bool = False
    title: str | None = None  # What the model is for.

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"promise": self.promise and self.promise.to_json()}
