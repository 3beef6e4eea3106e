"""What a form's review is made of. Fields and labels are named by their ids in the codebook."""

import datetime
import math
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from skin_tf.data.fields import NOT_STATED
from skin_tf.review.codebook import Field
from skin_tf.review.records import BLANK, Advice, Mark

Value = list[int] | float | str  # Labels, a number, an ISO date, `NOT_STATED` or `BLANK`.
FROM_FILE = "file"


def fits(value: Any, field: Field) -> bool:
    if value in (NOT_STATED, BLANK):
        return True
    if field.kind == "number":
        return isinstance(value, int | float) and math.isfinite(value)
    if field.kind == "date":
        with suppress(ValueError, TypeError):
            return datetime.date.fromisoformat(value).isoformat() == value
        return False
    if not (isinstance(value, list) and value and field.names.keys() >= set(value)):
        return False
    return len(value) == 1 or field.kind == "choices"


def same(one: Value | None, other: Value | None) -> bool:
    if isinstance(one, int | float) and isinstance(other, int | float):
        return math.isclose(one, other, rel_tol=1e-9, abs_tol=1e-9)
    return one == other


class Entry(NamedTuple):
    """What a reviewer said of one cell."""

    value: Value
    marks: list[Mark]
    suggested: Value | None = None
    evidence: tuple[Mark, ...] = ()  # Of the suggestion.
    rechecked: bool = False  # Made with a model's objection in view. Disputed does not raise it again.

    @property
    def passages(self) -> list[Mark]:
        """The reviewer's reasons or else, for a suggestion that was accepted, its evidence."""
        return self.marks or (list(self.evidence) if same(self.value, self.suggested) else [])


@dataclass(frozen=True)
class Saving:
    """One decision. A cell that the reviewer did not look at is in neither `entries` nor `skipped`."""

    case: int
    reviewer: str
    entries: dict[int, Entry]
    skipped: tuple[int, ...] = ()  # The fields that were asked for, and got no answer.
    comment: str = ""
    chosen_by: str = "random"  # Or "model", or `FROM_FILE`.
    version: int = 0
    time: str = ""
    undone: str | None = None
    number: int = 0


class Filled(NamedTuple):
    """A cell as it stands."""

    entry: Entry
    saving: Saving
    author: Saving  # Where its value came from. Any later decision only agreed.
    first: Entry  # The first answer for that text. No objection can have swayed it.


@dataclass(frozen=True)
class Row:
    """A case, with all that was ever saved of it, oldest first."""

    number: int
    id: Any
    version: int
    family: int
    held_out: bool
    in_input: bool
    history: tuple[Saving, ...] = ()

    @cached_property
    def savings(self) -> list[Saving]:
        return [each for each in self.history if not each.undone]

    @cached_property
    def cells(self) -> dict[int, Filled]:
        """The latest answers, but today's text before another, and a reviewer before the input file."""
        cells: dict[int, Filled] = {}
        for saving in sorted(
            self.savings, key=lambda each: (each.version == self.version, each.chosen_by != FROM_FILE)
        ):
            for number, entry in saving.entries.items():
                if (old := cells.get(number)) and old.saving.version == saving.version:
                    author = old.author if same(old.entry.value, entry.value) else saving
                    cells[number] = Filled(entry, saving, author, old.first)
                else:
                    cells[number] = Filled(entry, saving, saving, entry)
        return cells

    @cached_property
    def answers(self) -> dict[int, Filled]:
        return {number: cell for number, cell in self.cells.items() if cell.entry.value != BLANK}

    @cached_property
    def settled(self) -> frozenset[int]:
        """The fields that someone has looked at in today's text."""
        return frozenset(number for number, cell in self.cells.items() if cell.saving.version == self.version)

    @property
    def changed(self) -> bool:
        return len(self.settled) < len(self.cells)

    @cached_property
    def decided_version(self) -> int:
        """The text that its cells were last filled from."""
        if self.settled or not self.cells:
            return self.version
        return max((cell.saving for cell in self.cells.values()), key=lambda each: each.number).version

    @cached_property
    def reviewed(self) -> list[Saving]:
        """What was saved in the page."""
        return [each for each in self.savings if each.chosen_by != FROM_FILE]

    @cached_property
    def skipped(self) -> bool:
        own = (each for each in self.reviewed if each.version == self.version)
        return any(number not in self.settled for each in own for number in each.skipped)

    @property
    def comment(self) -> str:
        return self.reviewed[-1].comment if self.reviewed else ""

    @property
    def last(self) -> int | None:
        return self.savings[-1].number if self.savings else None


class Guess(NamedTuple):
    """What a model says of one cell."""

    value: Value
    confidence: float
    evidence: tuple[Mark, ...] = ()  # Sentences, best first.
    places: tuple[Mark, ...] = ()  # Where a number or a date is written.
    rivals: tuple[tuple[Value, float], ...] = ()  # Every class's chance, or the next likeliest values'.
    alone: bool = False  # Whether a target lets it stand unchecked.
    # "conflict", "unfamiliar", "truncated", or "early": too few cells taught it for its confidence to count.
    warning: str | None = None


class Objection(NamedTuple):
    case: int
    field: int
    decision: int
    guess: Guess  # By a model that did not learn from the cell.
    doubt: float  # The chance that the cell is a slip.


@dataclass(frozen=True)
class FormAdvice(Advice):
    """Suggestions and the model's cells are too many to send, and are in `Guesses`."""

    objections: list[Objection] = field(default_factory=list)  # The most doubtful first.
    leaders: dict[int, str] = field(default_factory=dict)  # By field, who suggests: "run" or "fresh".
    usual_target: float | None = None  # From the flags, or from the run's model.
    promises: dict[str, dict[int, dict[str, Any]]] = field(default_factory=dict)  # By source, and by field.
