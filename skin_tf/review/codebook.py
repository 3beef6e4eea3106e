"""What a review asks of each case. Fields and labels have ids, which no renaming or reordering changes."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from skin_tf.data.fields import is_not_stated, parse_fields
from skin_tf.data.labels import identity
from skin_tf.data.limits import MAX_CLASSES, MAX_LABEL_CHARACTERS
from skin_tf.data.values import Label
from skin_tf.errors import UserError

Kind = Literal["choice", "choices", "number", "date"]
_TRAINING_COLUMNS = ("text", "evidence", "spot_check", "chosen_by")  # Of a download.


@dataclass(frozen=True)
class Choice:
    """One label of a field."""

    id: int
    name: Label
    descriptions: list[str] = dataclasses.field(default_factory=list)
    former_names: list[Label] = dataclasses.field(default_factory=list)  # A model may still use one.


@dataclass(frozen=True)
class Field:
    id: int = 0
    name: str = "label"
    kind: Kind = "choice"
    labels: list[Choice] = dataclasses.field(default_factory=list)  # In the order of their keys.
    descriptions: list[str] = dataclasses.field(default_factory=list)  # Of a number or a date.
    former_names: list[str] = dataclasses.field(default_factory=list)

    @property
    def has_classes(self) -> bool:
        return self.kind in ("choice", "choices")

    @property
    def names(self) -> dict[int, Label]:
        return {label.id: label.name for label in self.labels}

    def find(self, name: Label) -> int | None:
        """The label that has this name or, failing that, once had it."""
        return _find(self.labels, name)


@dataclass(frozen=True)
class Codebook:
    """A review of labels has one field, which its properties speak of. A form's are reached by `only`."""

    fields: list[Field] = dataclasses.field(default_factory=lambda: [Field()])
    revision: int = 0
    next_label: int = 0  # The id of a removed label is never used again.
    is_form: bool = False
    next_field: int = 1

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Codebook":
        fields = [
            Field(**field | {"labels": [Choice(**label) for label in field["labels"]]})
            for field in stored["fields"]
        ]
        return replace(cls(**stored), fields=fields)

    @property
    def field(self) -> Field:
        return self.fields[0]

    @property
    def labels(self) -> list[Choice]:
        return self.field.labels

    @property
    def names(self) -> dict[int, Label]:
        return self.field.names

    @property
    def multi_label(self) -> bool:
        return self.field.kind == "choices"

    @property
    def ready(self) -> bool:
        return self.is_form or len(self.labels) >= (1 if self.multi_label else 2)

    def find(self, name: Label) -> int | None:
        return self.field.find(name)

    @property
    def form(self) -> dict[int, Field]:
        """A form's fields, by id."""
        return {field.id: field for field in self.fields} if self.is_form else {}

    def find_field(self, name: str) -> Field | None:
        return None if (found := _find(list(self.form.values()), name)) is None else self.form[found]

    def only(self, field: int) -> "Codebook":
        """One field of a form, as a review of labels has it."""
        return replace(self, fields=[self.form[field]], is_form=False)

    def including(self, only: "Codebook") -> "Codebook":
        """The reverse."""
        fields = self.form | {only.field.id: only.field}
        return replace(self, fields=list(fields.values()), next_label=only.next_label)

    def with_fields(self, rows: Iterable[tuple[int | None, str, Kind, Sequence[str]]]) -> "Codebook":
        """A form. Each row is a field's id, or None for a new one, its name, kind and descriptions."""
        known, fields, next_field = self.form, [], self.next_field
        for field_id, name, kind, descriptions in rows:
            if field_id is None:
                field, next_field = Field(next_field, name), next_field + 1
            elif field_id not in known:
                raise UserError("There is no such field.")
            else:
                field = known.pop(field_id)
            if name != field.name:
                field = replace(field, name=name, former_names=[*field.former_names, field.name])
            field = replace(field, kind=kind, descriptions=list(descriptions))
            fields.append(replace(field, descriptions=[]) if field.has_classes else replace(field, labels=[]))
        if not fields:
            raise UserError("Name at least one field.")
        return replace(self, fields=fields, is_form=True, next_field=next_field)

    def field_rows(self) -> list[tuple[int | None, str, Kind, Sequence[str]]]:
        """As `with_fields` takes them."""
        return [(field.id, field.name, field.kind, field.descriptions) for field in self.form.values()]

    def without_form(self) -> "Codebook":
        return replace(self, fields=[Field()], is_form=False) if self.is_form else self

    def with_kind(self, *, multi_label: bool) -> "Codebook":
        return self._with_field(kind="choices" if multi_label else "choice")

    def with_labels(self, rows: Iterable[tuple[int | None, Label, Sequence[str]]]) -> "Codebook":
        """Each row is a label's id, or None for a new one, with its name and its descriptions."""
        known, labels, next_label = {label.id: label for label in self.labels}, [], self.next_label
        for label_id, name, descriptions in rows:
            if label_id is None:
                label, next_label = Choice(next_label, name), next_label + 1
            elif label_id not in known:
                raise UserError("There is no such label.")
            else:
                label = known.pop(label_id)
            if str(name) != str(label.name):  # Else a model's label 1 stays a number.
                label = replace(label, name=name, former_names=[*label.former_names, label.name])
            labels.append(replace(label, descriptions=list(descriptions)))
        return replace(self._with_field(labels=labels), next_label=next_label)

    def rows(self) -> list[tuple[int | None, Label, Sequence[str]]]:
        """As `with_labels` takes them."""
        return [(label.id, label.name, label.descriptions) for label in self.labels]

    def check(self) -> None:
        if self.is_form:
            return self._check_form()
        names = self.names.values()
        if len(names) > MAX_CLASSES:
            raise UserError(f"There can be at most {MAX_CLASSES:,} labels.")
        if not all(0 < len(str(name).strip()) <= MAX_LABEL_CHARACTERS for name in names):
            raise UserError(f"Give each label a name, of at most {MAX_LABEL_CHARACTERS} characters.")
        if len(set(map(identity, names))) < len(names):
            raise UserError("Two labels have the same name, or differ only in case or spacing.")

    def _check_form(self) -> None:
        if len({identity(field.name) for field in self.fields}) < len(self.fields):
            raise UserError("Two fields have the same name, or differ only in case or spacing.")
        try:
            parse_fields({field.name: field.kind for field in self.fields})
        except UserError as error:
            raise UserError(str(error).replace("--fields", "The form", 1)) from None
        for field in self.fields:
            if identity(field.name) in _TRAINING_COLUMNS:
                raise UserError(f"Downloads have a column {field.name!r} of their own. Rename that field.")
            if any(map(is_not_stated, field.names.values())):
                raise UserError(f"{field.name}: every field can be not stated, so that needs no label.")
            try:
                self.only(field.id).check()
            except UserError as error:
                raise UserError(f"{field.name}: {error}") from None

    def _with_field(self, **changes: Any) -> "Codebook":
        return replace(self, fields=[replace(self.field, **changes)])


def _find(among: Sequence[Choice] | Sequence[Field], name: Label) -> int | None:
    wanted = identity(name)
    now = (each.id for each in among if identity(each.name) == wanted)
    once = (each.id for each in among if wanted in map(identity, each.former_names))
    return next(now, next(once, None))


def with_descriptions(
    codebook: Codebook, given: dict[Label, list[str]], earlier: dict[str, Any]
) -> tuple[Codebook, dict[str, Any]]:
    """Applies only what has changed in a descriptions file, so that edits made in the page stay.

    `earlier`, and the second result, say which label each name in the file stood for, and its sentences.
    """
    taken = dict(earlier)
    for name, sentences in given.items():
        before = earlier.get(identity(name), {"label": None, "sentences": []})
        if before["sentences"] == sentences and before["label"] is not None:
            continue
        alike = (label.id for label in codebook.labels if sentences and label.descriptions == sentences)
        label_id = before["label"] if before["label"] in codebook.names else codebook.find(name)
        if label_id is None:  # It may have been renamed before names were recorded.
            spoken_for = {codebook.find(other) for other in given}
            label_id = next((each for each in alike if each not in spoken_for), None)
        if label_id is None:
            label_id, codebook = (
                codebook.next_label,
                codebook.with_labels([*codebook.rows(), (None, name, [])]),
            )
        dropped = set(before["sentences"]) - set(sentences)
        added = [sentence for sentence in sentences if sentence not in before["sentences"]]
        codebook = codebook.with_labels(
            (each, title, _merged(own, added, dropped) if each == label_id else own)
            for each, title, own in codebook.rows()
        )
        taken[identity(name)] = {"label": label_id, "sentences": sentences}
    return codebook, taken


def _merged(sentences: Sequence[str], added: list[str], dropped: set[str]) -> list[str]:
    return [sentence for sentence in dict.fromkeys([*sentences, *added]) if sentence not in dropped]
