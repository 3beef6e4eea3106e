"""Which model was scored, on what and when. It holds no text and no ids."""

import datetime
import importlib.metadata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from skin_tf.ensemble.promise import Promise
from skin_tf.registry import departures

TRAINING = "Training"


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
    patients: bool = False  # Whether a document is all of a patient's notes.
    checks_passages: bool = True  # Whether it looks for conflicts and for support,
    checks_familiarity: bool = True  # and for documents that are unlike training's.
    fields: Sequence[str] = ()  # A form's,
    promises: Mapping[str, Promise] = field(default_factory=dict)  # with the promise of each,
    chose_cuts: Sequence[str] = ()  # and those whose cut the scored documents chose.

    @classmethod
    def of_model(cls, pipeline: Any, scored: DataSet | None, chosen: int = 0, **more: Any) -> Self:
        """For a `Pipeline` or a `FormPipeline`. `chosen` is as in its training's `DataSet`."""
        config, record = pipeline.spec.config, pipeline.training
        settings = {
            name: value.rstrip("/").rsplit("/", 1)[-1] if name.endswith(("encoder", "cues")) else value
            for name, value in departures(config).items()
            if name not in ("model", "recipe", "label_descriptions")
        }
        software, data, documents = None, [], record.get("documents")
        with suppress(importlib.metadata.PackageNotFoundError):
            software = importlib.metadata.version("skin-tf")
        if documents:
            data.append(DataSet(TRAINING, documents, record["data"]["training data"], chosen=chosen))
        if (model := getattr(pipeline, "model", None)) is not None:  # A form always makes both checks.
            more |= {
                "checks_passages": model.spec.shows_rivals,
                "checks_familiarity": model.familiarity is not None,
            }
        return cls(
            config.model,
            config.recipe,
            record["version"],
            software,
            record.get("date"),
            settings=settings,
            data=[*data, *([scored] if scored else [])],
            calibrated=config.calibrate and documents != 0,
            patients=pipeline.spec.patients,
            **more,
        )

    @property
    def scored_on_training(self) -> bool:
        """Whether there was no test set, so that the scores are of training's documents, each left out."""
        return bool(self.data) and self.data[-1].role == TRAINING

    def to_json(self) -> dict[str, Any]:
        promises = {name: each.to_json() for name, each in self.promises.items()}
        return asdict(self) | {"promise": self.promise and self.promise.to_json(), "promises": promises}
