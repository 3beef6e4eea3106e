"""What a review is made of. A label is named by its id in the codebook."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from skin_tf.data.patients import Note
from skin_tf.errors import UserError

BLANK = "blank"  # A cell of a form that someone looked at, and chose to leave empty.


class Conflict(UserError):
    """Someone else changed it first."""


class Mark(NamedTuple):
    """A passage, in code points of the case's text, and the label that it is a reason for."""

    start: int
    end: int
    label: int | None = None


@dataclass(frozen=True)
class Case:
    """A document, or all of a patient's notes, as one input gave them."""

    number: int
    version: int  # Numbers this text among those of all cases.
    id: Any
    text: str
    notes: list[Note]  # Empty unless it is a patient.
    columns: dict[str, Any]  # From --keep_columns and --group_column.
    family: int  # Is shared by copies, near-copies and the cases of a group.
    held_out: bool  # A spot check: shown with no suggestion, and never trained on.


@dataclass(frozen=True)
class Decision:
    """What one reviewer said of one field of one version of a case."""

    case: int
    labels: list[int] | None  # None if the case was skipped.
    marks: list[Mark]
    comment: str
    reviewer: str
    suggested: list[int] | None  # What the page suggested, if anything.
    rechecked: bool  # Made with a model's objection in view. Disputed does not raise it again.
    offered: list[int] = field(default_factory=list)  # A label that was added later is unknown here.
    version: int = 0
    chosen_by: str = "model"  # Or "random".
    time: str = ""  # UTC, in ISO form.
    undone: str | None = None  # When.
    number: int = 0

    def mistakes(self, labels: list[int]) -> set[int]:
        """Where `labels` differ from these, among those that the reviewer could choose from."""
        return (set(labels) ^ set(self.labels or ())) & set(self.offered)


@dataclass(frozen=True)
class Decided:
    """A case's decisions that were not undone, oldest first, with as much of the case as a list needs."""

    decisions: list[Decision]
    id: Any
    version: int  # The case's latest.
    family: int
    held_out: bool

    @cached_property
    def decision(self) -> Decision:
        """The one that stands: the latest, but labels before a skip, and today's text before another."""
        return max(
            self.decisions,
            key=lambda each: (each.labels is not None, each.version == self.version, each.number),
        )

    @property
    def labelled(self) -> bool:
        return self.decision.labels is not None

    @property
    def changed(self) -> bool:
        """Whether the case has a text that the standing decision did not cover."""
        return self.decision.version != self.version

    @property
    def is_open(self) -> bool:
        return all(each.version != self.version for each in self.decisions)

    @property
    def comment(self) -> str:
        """A later skip may have added to it."""
        return self.decisions[-1].comment if self.changed else self.decision.comment

    @property
    def first(self) -> Decision:
        """The first answer for the standing decision's text. No objection can have swayed it."""
        return self._answers[0]

    @property
    def author(self) -> Decision:
        """Where the standing labels came from. Any later decision only agreed."""
        answers = self._answers
        while len(answers) > 1 and answers[-2].labels == answers[-1].labels:
            answers = answers[:-1]
        return answers[-1]

    @property
    def agreed_by(self) -> list[str]:
        author = self.author
        later = (each.reviewer for each in self._answers if each.number > author.number)
        return [name for name in dict.fromkeys(later) if name != author.reviewer]

    @property
    def _answers(self) -> list[Decision]:
        version = self.decision.version
        answers = [each for each in self.decisions if each.version == version and each.labels is not None]
        return answers or [self.decision]


@dataclass(frozen=True)
class Suggestion:
    labels: list[int]
    probabilities: dict[int, float]  # Of the labels that the model has learnt.
    evidence: list[Mark] = field(default_factory=list)  # Best first.
    truncated: bool = False
    unfamiliar: bool = False


@dataclass(frozen=True)
class Dispute:
    answer: Suggestion  # By a model that did not learn from the case.
    doubt: float  # The chance that the decision is a slip.
    explained: bool = False  # Whether the answer's evidence has been looked for.


@dataclass(frozen=True)
class Advice:
    """All that the worker has to say, as of its last message."""

    busy: bool = True
    problem: str | None = None
    source: str | None = None  # Whose suggestions these are: see `Model.source`.
    trained_on: int | None = None  # The cases behind this review's model, once there is one.
    order: list[int] = field(default_factory=list)  # Cases to label next, best first.
    suggestions: dict[int, Suggestion] = field(default_factory=dict)  # By version.
    disputes: dict[int, Dispute] = field(default_factory=dict)  # By decision, the most doubtful first.
    judged: int = 0  # How many decisions could be compared with a model that did not learn from them.
    multi_label: bool | None = None  # Of the codebook that this is for.
