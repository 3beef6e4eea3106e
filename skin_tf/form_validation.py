"""A `Validation` for each field of a form."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from skin_tf.config import recall_labels
from skin_tf.data import LabelSet
from skin_tf.data.copies import Fingerprints
from skin_tf.data.forms import FormTable
from skin_tf.ensemble.promise import Promise
from skin_tf.evaluation.drift import FormDrift
from skin_tf.evaluation.forms import FieldAnswers, field_answers, score_form
from skin_tf.forms.pipeline import FormPipeline
from skin_tf.pipeline import Cuts
from skin_tf.report.about import About, DataSet
from skin_tf.results.records import FormPrediction
from skin_tf.storage.fresh_answers import FreshAnswers
from skin_tf.validation import Validation, refuse_if_all_known

_MOSTLY_FILLED = 0.9  # A field that fewer rows have was abstracted for some kinds of document only.


class FormValidation:
    """Fresh answers are stored under `<the field's number>/<role>`."""

    def __init__(self, form: FormPipeline, fresh: dict[str, FreshAnswers]) -> None:
        self._form, self._kinds = form, {each.name: each.kind for each in form.spec.fields}
        self.labels: dict[str, LabelSet] = {name: member.labels for name, member in form.choices.items()}
        self.fields = {}
        for number, name in enumerate(self._kinds):
            own = {key.split("/")[1]: each for key, each in fresh.items() if key.startswith(f"{number}/")}
            self.fields[name] = Validation(form.members[name], own, has_classes=name in self.labels)

    @property
    def fresh(self) -> dict[str, FreshAnswers]:
        numbered = enumerate(self.fields.values())
        return {f"{number}/{role}": each for number, field in numbered for role, each in field.fresh.items()}

    def promises(self, given: dict[str, Any]) -> dict[str, Promise]:
        found = {name: field.promise(self._given_to(name, given)) for name, field in self.fields.items()}
        return {name: promise for name, promise in found.items() if promise}

    def cuts(self, given: dict[str, Any]) -> dict[str, Cuts]:
        decides = bool(self.promises(given))
        return {name: field.cuts(self._given_to(name, given), decides) for name, field in self.fields.items()}

    def unseen(self, table: FormTable) -> FormTable:
        """Leaves out the training documents and their near-copies, which would flatter any score."""
        stored, texts = self._form.fingerprints, table.cases.texts
        known = Fingerprints(**stored).knows(texts) if stored else np.zeros(len(texts), bool)
        refuse_if_all_known(known)
        return table.without_known(known)

    def take_in(
        self, rows: Sequence[FormPrediction], table: FormTable, given: dict[str, Any], choose: bool
    ) -> dict[str, str | None]:
        """`Validation.take_in`, for each field that has a filled cell."""
        chosen = np.array(table.cases.chosen or [False] * len(table))
        return {
            name: self.fields[name].take_in(
                each.outcomes, chosen[each.rows], self._given_to(name, given), choose
            )
            for name, each in answers_by_field(rows, table).items()
        }

    def score(
        self,
        rows: Sequence[FormPrediction],
        table: FormTable,
        given: dict[str, Any],
        columns: Mapping[str, Sequence[Any]] | None = None,
    ) -> dict[str, Any]:
        """The share of cells that need no review is that of the rows' own decisions."""
        return score_rows(rows, table, columns) | {"promises": self._promises_as_json(given)}

    def score_held_out(self, given: dict[str, Any]) -> dict[str, Any] | None:
        members = self._form.members
        answers = {
            name: FieldAnswers(
                members[name].held_out["rows"][field.rows],
                field.outcomes,
                members[name].training["commonest"],
            )
            for name, field in self.fields.items()
            if field.outcomes
        }
        return (
            score_form(answers, self._kinds) | {"promises": self._promises_as_json(given)}
            if answers
            else None
        )

    def about(self, given: dict[str, Any], scored: DataSet | None = None) -> About:
        """What a model card says of the form."""
        is_random = any(field.is_random or not field.outcomes for field in self.fields.values())
        return About.of_model(
            self._form,
            scored,
            chosen=0 if is_random else self._form.training["documents"],
            title=given.get("title"),
            fields=list(self._kinds),
            promises=self.promises(given),
        )

    def drift(self) -> FormDrift | None:
        least = _MOSTLY_FILLED * self._form.training["documents"]
        usual = {name: field.drift() for name, field in self.fields.items() if len(field.rows) >= least}
        watched = {name: drift for name, drift in usual.items() if drift}
        return FormDrift(watched, self.labels.keys()) if watched else None

    def _promises_as_json(self, given: dict[str, Any]) -> dict[str, Any]:
        return {name: promise.to_json() for name, promise in self.promises(given).items()}

    def _given_to(self, name: str, given: dict[str, Any]) -> dict[str, Any]:
        """A target for recall is for the choices that have any of its labels."""
        named = recall_labels(given, [label for labels in self.labels.values() for label in labels.names])
        own = [label for label in named if name in self.labels and label in self.labels[name].names]
        rest = {key: value for key, value in given.items() if key != "recall_labels"}
        if name not in self.labels or (named and not own):
            rest.pop("target_recall", None)
        return rest | ({"recall_labels": own} if own else {})


def answers_by_field(rows: Sequence[FormPrediction], table: FormTable) -> dict[str, FieldAnswers]:
    return {name: field_answers(rows, table, name) for name, cells in table.cells.items() if len(cells)}


def score_rows(
    rows: Sequence[FormPrediction], table: FormTable, columns: Mapping[str, Sequence[Any]] | None = None
) -> dict[str, Any]:
    answers = {}
    for name, each in answers_by_field(rows, table).items():
        decisions = [rows[row].fields[name].decision for row in each.rows]
        automatic = np.array(decisions) == "auto" if any(decisions) else None
        answers[name] = dataclasses.replace(
            each, outcomes=dataclasses.replace(each.outcomes, automatic=automatic)
        )
    kinds = {name: cells.field.kind for name, cells in table.cells.items()}
    return score_form(answers, kinds, columns) | {"left_out": table.cases.left_out}
