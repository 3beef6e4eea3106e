"""What a review is made of. A label is named by its position in the task, so that it can be renamed."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from skin_tf.data.labels import identity
from skin_tf.data.limits import MAX_CLASSES, MAX_LABEL_CHARACTERS
from skin_tf.data.patients import Note
from skin_tf.data.values import Label
from skin_tf.errors import UserError


class Conflict(UserError):
    """Someone else changed it first."""


class Mark(NamedTuple):
    """A passage, in code points of the case's text, and the label that it is a reason for."""

    start: int
    end: int
    label: int | None = None


@dataclass(frozen=True)
class Codebook:
    labels: list[Label] = field(default_factory=list)
    descriptions: list[list[str]] = field(default_factory=list)  # For each label.
    multi_label: bool = False
    revision: int = 0

    @property
    def ready(self) -> bool:
        return len(self.labels) >= 2

    def position(self, label: Label) -> int | None:
        names = [identity(each) for each in self.labels]
        return names.index(identity(label)) if identity(label) in names else None

    def described(self, label: Label, sentences: list[str]) -> "Codebook":
        """With these descriptions of `label`, which is added if it is new."""
        if (at := self.position(label)) is None:
            return replace(self, labels=[*self.labels, label], descriptions=[*self.descriptions, sentences])
        return replace(self, descriptions=[*self.descriptions[:at], sentences, *self.descriptions[at + 1 :]])

    def check(self) -> None:
        if len(self.labels) > MAX_CLASSES:
            raise UserError(f"There can be at most {MAX_CLASSES:,} labels.")
        if not all(0 < len(str(label).strip()) <= MAX_LABEL_CHARACTERS for label in self.labels):
            raise UserError(f"Give each label a name, of at most {MAX_LABEL_CHARACTERS} characters.")
        if len(set(map(identity, self.labels))) < len(self.labels):
            raise UserError("Two labels have the same name, or differ only in case or spacing.")


@dataclass(frozen=True)
class Case:
    """A document, or all of a patient's notes."""

    number: int
    id: Any
    text: str
    notes: list[Note]  # Empty unless it is a patient.
    columns: dict[str, Any]  # From --keep_columns and --group_column.
    group: str | None
    held_out: bool  # A spot check: shown with no suggestion, and never trained on.


@dataclass(frozen=True)
class Decision:
    case: int
    labels: list[int] | None  # None if the case was skipped.
    marks: list[Mark]
    comment: str
    reviewer: str
    suggested: list[int] | None  # What the page showed, if anything.
    rechecked: bool  # Made in the queue of disputes, which then does not raise it again.
    offered: int = 0  # How many labels there were. One that was added later is unknown for this case.
    time: str = ""  # UTC, in ISO form.
    number: int = 0

    def agrees_with(self, labels: list[int]) -> bool:
        """On the labels that the reviewer could choose from."""
        return self.labels == sorted(label for label in labels if label < self.offered)


@dataclass(frozen=True)
class Suggestion:
    labels: list[int]
    probabilities: list[float | None]  # None for a label that the model has not learnt.
    evidence: list[Mark]  # Best first.
    truncated: bool = False
    unfamiliar: bool = False


@dataclass(frozen=True)
class Advice:
    """All that the worker has to say, as of its last message."""

    busy: bool = True
    problem: str | None = None
    source: str | None = None  # Whose suggestions these are: the "run"'s model, or this "review"'s.
    trained_on: int | None = None  # The labels behind this review's model, once there is one.
    task_revision: int = -1
    order: list[int] = field(default_factory=list)  # Cases to label next, best first.
    suggestions: dict[int, Suggestion] = field(default_factory=dict)  # By case.
    disputes: dict[int, Suggestion] = field(default_factory=dict)  # By decision, the most doubtful first.
