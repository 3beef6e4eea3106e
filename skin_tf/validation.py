"""What a model's answers for held-out training documents say about it."""

import dataclasses
import importlib.metadata
import math
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from skin_tf.ensemble.promise import Promise, fit_promise
from skin_tf.errors import UserError
from skin_tf.evaluation.drift import Drift
from skin_tf.evaluation.metrics import Outcomes, score
from skin_tf.evaluation.significance import paired_test
from skin_tf.registry import departures
from skin_tf.report.about import About, Baseline, DataSet

if TYPE_CHECKING:
    from skin_tf.pipeline import Pipeline


class Validation:
    """`outcomes` is `None` if the model kept no such answers."""

    def __init__(self, pipeline: "Pipeline") -> None:
        self._pipeline, self.outcomes = pipeline, None
        stored, model, labels = pipeline.held_out, pipeline.model, pipeline.labels
        self._rows = rows = np.flatnonzero(~np.isnan(stored.get("probabilities", np.zeros((0, 1)))[:, 0]))
        if len(rows):
            probabilities = stored["probabilities"][rows]
            self._confidence = np.asarray(model.task.confidence(probabilities, model.thresholds))
            self.outcomes = Outcomes(
                stored["targets"][rows],
                probabilities,
                np.asarray(model.task.decide(probabilities, model.thresholds)),
                labels.names,
                labels.multi_label,
                groups=stored["groups"][rows] if "groups" in stored else None,
                unfamiliar=stored["unfamiliar"][rows]
                if "unfamiliar" in stored
                else np.zeros(len(rows), bool),
            )

    @property
    def is_out_of_fold(self) -> bool:
        """Whether every labelled document was held out in its turn, and not only dev."""
        return len(self._rows) == self._pipeline.training.get("documents")

    def promise(self, target: float) -> Promise:
        if (outcomes := self.outcomes) is None:
            if self._pipeline.model.spec.config.labelled:
                raise UserError("This model kept no held-out answers for --target_accuracy. Train it again.")
            return fit_promise([], [], target)
        rows = np.flatnonzero(self._pipeline.held_out["served"][self._rows])
        if outcomes.groups is not None:  # One document of each group, since the bound needs independent ones.
            rows = rows[np.unique(np.asarray(outcomes.groups)[rows], return_index=True)[1]]
        return fit_promise(
            self._confidence[rows], outcomes.right[rows], target, np.asarray(outcomes.unfamiliar)[rows]
        )

    def auto_from(self, target: float | None) -> float | None:
        if target is None:
            return None
        cut = self.promise(target).cut
        return math.inf if cut is None else cut

    def drift(self) -> Drift | None:
        if (outcomes := self.outcomes) is None:
            return None
        return Drift(outcomes.predicted, outcomes.names, self._confidence, np.asarray(outcomes.unfamiliar))

    def about(self, target: float | None, scored: DataSet | None = None) -> About:
        model, record = self._pipeline.model, self._pipeline.training
        config, documents = model.spec.config, record.get("documents")
        settings = {
            name: value.rstrip("/").rsplit("/", 1)[-1] if name.endswith("encoder") else value
            for name, value in departures(config).items()
            if name not in ("model", "recipe", "label_descriptions")
        }
        software = None
        with suppress(importlib.metadata.PackageNotFoundError):
            software = importlib.metadata.version("skin-tf")
        training = [DataSet("Training", documents, record["data"]["training data"])] if documents else []
        return About(
            config.model,
            config.recipe,
            record["version"],
            software,
            record.get("date"),
            settings=settings,
            data=[*training, *([scored] if scored else [])],
            promise=None if target is None else self.promise(target),
            parts=model.part_weights,
            baseline=self._against_linear(),
            calibrated=config.calibrate and documents != 0,
        )

    def _against_linear(self) -> Baseline | None:
        if self.outcomes is None or "linear_predicted" not in self._pipeline.held_out:
            return None
        ours, metric = self.outcomes, self.outcomes.main_metric
        linear = dataclasses.replace(ours, predicted=self._pipeline.held_out["linear_predicted"][self._rows])
        own, theirs = (score(each, intervals=True) for each in (ours, linear))
        return Baseline(
            "linear",
            theirs[metric],
            theirs["intervals"][metric],
            paired_test([ours], [linear]),
            own[metric],
            own["intervals"][metric],
        )
