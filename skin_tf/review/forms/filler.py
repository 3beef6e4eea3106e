"""All that a review needs of a `Form`, in the form's own names."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from skin_tf.config import Config
from skin_tf.data.copies import Fingerprints
from skin_tf.data.fields import NOT_STATED
from skin_tf.data.forms import FormSplits, form_from_memory
from skin_tf.form import Form
from skin_tf.results.records import Cell, FormPrediction

# A run folder may be handed over, so it holds no held-out number or date, but only whether it was right.
THE_SAME, ANOTHER = "the same value", "another value"


class Filler:
    def __init__(self, form: Form, order: Sequence[int] = ()) -> None:
        self._form, self._order, self._settings = form, order, dict(form.settings)

    @classmethod
    def load(cls, path: Path, settings: dict[str, Any]) -> "Filler":
        return cls(Form.load(path, **settings))

    @classmethod
    def fit(
        cls,
        kinds: dict[str, str],
        documents: list[Any],
        table: dict[str, list[Any]],
        settings: Any,
        **more: Any,
    ) -> "Filler":
        """`more` are `groups`, `evidence` and `chosen_by`."""
        form, order = Form(kinds, recipe="quick", **settings), list[int]()

        def read(config: Config) -> FormSplits:
            described = config.label_descriptions
            splits = form_from_memory(
                kinds,
                documents,
                table,
                dev_fraction=config.dev_fraction,
                seed=config.seed,
                descriptions=described,
                **more,
            )
            order[:] = splits.training.cases.ids
            return splits

        with form.fitting(read, None, None, False):
            return cls(form, order)

    @property
    def fields(self) -> dict[str, tuple[str, Sequence[Any], int]]:
        """Each field's kind, its classes, and how many cells it learnt from."""
        members = self._form.pipeline_.members
        return {
            each.name: (
                each.kind,
                members[each.name].labels.classes,
                members[each.name].training["documents"],
            )
            for each in self._form.fields
        }

    @property
    def target(self) -> float | None:
        return self._settings.get("target_accuracy")

    def aim_at(self, target: float) -> dict[str, dict[str, Any]]:
        """From now on cells have decisions. Returns each field's promise."""
        self._form.settings = self._settings | {"target_accuracy": target}
        return {
            name: {"cut": promise.cut, "documents": promise.documents, "words": promise.describe()}
            for name, promise in self._form.promises.items()
        }

    def explain(self, documents: list[Any]) -> list[FormPrediction]:
        return self._form.explain(documents)

    def knows(self, texts: Sequence[str]) -> Sequence[bool]:
        """Whether it trained on each text, or on a near-copy."""
        stored = self._form.pipeline_.fingerprints
        return Fingerprints(**stored).knows(texts).tolist() if stored and texts else [False] * len(texts)

    def held_out(self) -> dict[tuple[int, str], Cell]:
        """By the position of a document that `fit` was given, and by field: its answer out of fold."""
        cells = {}
        for field in self._form.fields:
            member = self._form.pipeline_.members[field.name]
            if not (stored := member.held_out) or not member.training["documents"]:
                continue
            answered = np.isfinite(stored["probabilities"]).all(axis=1)
            rows, chances, targets = (stored[name][answered] for name in ("rows", "probabilities", "targets"))
            given = np.asarray(member.task.decide(chances, member.thresholds))
            for row, own, target, says in zip(rows, chances, targets, given, strict=True):
                cell = Cell(None, float(own.max()), [])
                if field.has_classes:
                    classes = member.labels.classes
                    value: Any = [each for each, is_given in zip(classes, says, strict=True) if is_given]
                    value = value if field.kind == "choices" else None if value == [NOT_STATED] else value[0]
                    probabilities = dict(zip(classes, own.tolist(), strict=True))
                    cell = dataclasses.replace(cell, value=value, probabilities=probabilities)
                elif own[0] > 0:
                    cell = dataclasses.replace(cell, value=THE_SAME if target[0] else ANOTHER)
                cells[self._order[row], field.name] = cell
        return cells

    def save(self, folder: Path, layout: dict[str, Any], *, overwrite: bool) -> None:
        self._form.pipeline_.training["layout"] = layout
        self._form.save(folder, overwrite=overwrite)
