"""What a model says about one document."""

import bisect
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from skin_tf.data.fields import NOT_STATED
from skin_tf.data.patients import Note
from skin_tf.data.values import Label, as_whole_number


@dataclass(frozen=True)
class Evidence:
    """A sentence or a key window. `document[start:end] == text`, with offsets in code points."""

    start: int
    end: int
    text: str
    score: float  # A sentence's share of what spoke for its label; a window's of the skimmer's weight.
    label: Label | None = None  # The label that it supports; multi-label models only.
    note_id: Any = None  # For a patient, the note that `start` and `end` count in,
    date: str | None = None  # and its date in ISO form.
    value_start: int | None = None  # Where a number or a date is written, counted as `start` is.
    value_end: int | None = None

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}


@dataclass(frozen=True)
class Segment:
    """A stretch of the document, and its share of the skimmer's weight.

    Where the skimmer did not run, it is a sentence, and its share of what spoke for any class.
    """

    start: int
    end: int
    weight: float


@dataclass(frozen=True)
class Prediction:
    """One document's result. A single-label model sets `label`, a multi-label one `labels`."""

    id: Any
    label: Label | None
    labels: list[Label] | None
    probabilities: dict[Label, float]  # In class order.
    confidence: float  # Of the label; for multi-label, of the least sure yes or no.
    evidence: list[Evidence]  # Best first; empty for a model that selects no passage.
    tokens: int
    truncated: bool
    read: bool
    segments: list[Segment]  # In document order; empty for a baseline other than `linear`.
    excerpts: tuple[tuple[int, int], ...] = ()  # Start and end of each stretch that the reader read.
    unfamiliar: bool = False  # Whether the document is unlike the training data.
    decision: str | None = None  # "auto" or "review", where there is a target.
    conflict: Evidence | None = None  # A passage that says otherwise about its `label`. It bars "auto".
    nearest_misses: tuple[Evidence, ...] = ()  # The best passage for each label that was not given.
    unsupported: bool = False  # Whether no passage speaks clearly for it. It bars "auto" too.

    @property
    def may_stand(self) -> bool:
        """Whether the answer could go unchecked, were it sure enough."""
        return not (self.unfamiliar or self.conflict or self.unsupported)

    def to_json(self) -> dict[str, Any]:
        """Returns the record that `--stage=predict` writes."""
        return {
            "id": self.id,
            **({"label": self.label} if self.labels is None else {"labels": self.labels}),
            "probabilities": {str(label): value for label, value in self.probabilities.items()},
            "evidence": [window.to_json() for window in self.evidence],
            **({"conflict": self.conflict.to_json()} if self.conflict else {}),
            **({"unsupported": True} if self.unsupported else {}),
            **(
                {"nearest_misses": [each.to_json() for each in self.nearest_misses]}
                if self.nearest_misses
                else {}
            ),
            "tokens": self.tokens,
            "truncated": self.truncated,
            "read": self.read,
            "unfamiliar": self.unfamiliar,
            **({} if self.decision is None else {"decision": self.decision}),
        }


@dataclass(frozen=True)
class Cell:
    """What a form's model says of one field of one document."""

    value: Any  # A label, a list of labels, a number, an ISO date, or None for "not stated".
    confidence: float
    evidence: list[Evidence]  # Best first.
    probabilities: dict[Label, float] | None = None  # For a field with classes.
    decision: str | None = None  # "auto" or "review", where there is a target.
    conflict: bool = False  # Whether it does not go with another cell of its row, or with a passage.
    alternatives: tuple[tuple[Any, float], ...] = ()  # The next likeliest numbers or dates, with chances.
    unsupported: bool = False  # As in `Prediction`.
    out_of_scope: bool = False  # Whether the document is like those in which the field was left blank.

    @property
    def may_stand(self) -> bool:
        """Whether the cell could go unchecked, were it sure enough and its document familiar."""
        return not (self.conflict or self.unsupported or self.out_of_scope)

    @property
    def stated(self) -> Any:
        """The value as results give it: None for no labels too, and 3 for 3.0."""
        return None if self.value in (NOT_STATED, []) else as_whole_number(self.value)

    def to_json(self) -> dict[str, Any]:
        record = {"value": self.stated, "confidence": self.confidence}
        if self.probabilities is not None:
            record["probabilities"] = {str(label): value for label, value in self.probabilities.items()}
        if self.decision is not None:
            record["decision"] = self.decision
        record |= {name: True for name in ("conflict", "unsupported", "out_of_scope") if getattr(self, name)}
        return record | {"evidence": [window.to_json() for window in self.evidence]}


@dataclass(frozen=True)
class FormPrediction:
    """One document's filled form."""

    id: Any
    fields: dict[str, Cell]
    unfamiliar: bool = False  # Whether the document is unlike the training data.
    truncated: bool = False

    def to_json(self) -> dict[str, Any]:
        """Returns the record that `--stage=predict` writes."""
        return {
            "id": self.id,
            "unfamiliar": self.unfamiliar,
            **({"truncated": True} if self.truncated else {}),
            "fields": {name: cell.to_json() for name, cell in self.fields.items()},
        }


Result = TypeVar("Result", Prediction, FormPrediction)


def in_notes(prediction: Result, notes: Sequence[Note] | None) -> Result:
    """Takes a prediction on a patient's joined notes to one whose evidence names a note and counts in it.

    A passage that runs over several notes is cut to the one that holds its value, or most of it.
    `segments` and `excerpts` still count in the joined string.
    """
    if not notes:
        return prediction

    def placed(window: Evidence) -> Evidence:
        first = bisect.bisect_right(notes, window.start, key=lambda note: note.start) - 1
        last = bisect.bisect_right(notes, window.end, key=lambda note: note.start)
        note = max(
            notes[first:last], key=lambda note: min(note.end, window.end) - max(note.start, window.start)
        )
        if window.value_start is not None and window.value_end is not None:
            note = notes[bisect.bisect_right(notes, window.value_start, key=lambda note: note.start) - 1]
            value_end = min(window.value_end, note.end) - note.start
            window = replace(window, value_start=window.value_start - note.start, value_end=value_end)
        start, end = (min(max(offset, note.start), note.end) for offset in (window.start, window.end))
        text = window.text[start - window.start : end - window.start]
        return replace(
            window, start=start - note.start, end=end - note.start, text=text, note_id=note.id, date=note.date
        )

    if isinstance(prediction, FormPrediction):
        cells = {
            name: replace(cell, evidence=[placed(window) for window in cell.evidence])
            for name, cell in prediction.fields.items()
        }
        return replace(prediction, fields=cells)  # type: ignore[call-arg]

    return replace(
        prediction,
        evidence=[placed(window) for window in prediction.evidence],
        conflict=prediction.conflict and placed(prediction.conflict),
        nearest_misses=tuple(map(placed, prediction.nearest_misses)),
    )
