"""What a review asks of each case. Fields and labels have ids, which no renaming or reordering changes."""

import dataclasses
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from skin_tf.data.labels import identity
from skin_tf.data.limits import MAX_CLASSES, MAX_LABEL_CHARACTERS
from skin_tf.data.values import Label
from skin_tf.errors import UserError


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
    kind: Literal["choice", "choices", "number", "date"] = "choice"
    labels: list[Choice] = dataclasses.field(default_factory=list)  # In the order of their keys.
    descriptions: list[str] = dataclasses.field(default_factory=list)  # Of a number or a date.


@dataclass(frozen=True)
class Codebook:
    fields: list[Field] = dataclasses.field(default_factory=lambda: [Field()])
    revision: int = 0
    next_label: int = 0  # The id of a removed label is never used again.

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Codebook":
        fields = [
            Field(**field | {"labels": [Choice(**label) for label in field["labels"]]})
            for field in stored["fields"]
        ]
        return cls(fields, stored["revision"], stored["next_label"])

    @property
    def field(self) -> Field:
        """The one that the page asks for."""
        return self.fields[0]

    @property
    def labels(self) -> list[Choice]:
        return self.field.labels

    @property
    def names(self) -> dict[int, Label]:
        return {label.id: label.name for label in self.labels}

    @property
    def multi_label(self) -> bool:
        return self.field.kind == "choices"

    @property
    def ready(self) -> bool:
        return len(self.labels) >= (1 if self.multi_label else 2)

    def find(self, name: Label) -> int | None:
        """The label that has this name or, failing that, once had it."""
        wanted = identity(name)
        now = (label.id for label in self.labels if identity(label.name) == wanted)
        once = (label.id for label in self.labels if wanted in map(identity, label.former_names))
        return next(now, next(once, None))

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
        names = self.names.values()
        if len(names) > MAX_CLASSES:
            raise UserError(f"There can be at most {MAX_CLASSES:,} labels.")
        if not all(0 < len(str(name).strip()) <= MAX_LABEL_CHARACTERS for name in names):
            raise UserError(f"Give each label a name, of at most {MAX_LABEL_CHARACTERS} characters.")
        if len(set(map(identity, names))) < len(names):
            raise UserError("Two labels have the same name, or differ only in case or spacing.")

    def _with_field(self, **changes: Any) -> "Codebook":
        return replace(self, fields=[replace(self.field, **changes), *self.fields[1:]])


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
