"""What a model says about one document."""

from dataclasses import dataclass
from typing import Any

from skin_tf.data.values import Label


@dataclass(frozen=True)
class Evidence:
    """A key window. `document[start:end] == text`, with offsets in code points."""

    start: int
    end: int
    text: str
    score: float  # The share of the skimmer's weight on the window's key segment.
    label: Label | None = None  # The label that the window supports; multi-label models only.
    note_id: Any = None  # For a patient, the note that `start` and `end` count in,
    date: str | None = None  # and its date in ISO form.


@dataclass(frozen=True)
class Segment:
    """A stretch of the document and the share of the skimmer's weight that fell on it."""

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
    segments: list[Segment]  # In document order; empty for a model that does not skim.
    excerpts: tuple[tuple[int, int], ...] = ()  # Start and end of each stretch that the reader read.
    unfamiliar: bool = False  # Whether the document is unlike the training data.
    decision: str | None = None  # "auto" or "review", where there is a target accuracy.

    def to_json(self) -> dict[str, Any]:
        """Returns the record that `--stage=predict` writes."""
        return {
            "id": self.id,
            **({"label": self.label} if self.labels is None else {"labels": self.labels}),
            "probabilities": {str(label): value for label, value in self.probabilities.items()},
            "evidence": [
                {name: value for name, value in vars(window).items() if value is not None}
                for window in self.evidence
            ],
            "tokens": self.tokens,
            "truncated": self.truncated,
            "read": self.read,
            "unfamiliar": self.unfamiliar,
            **({} if self.decision is None else {"decision": self.decision}),
        }
