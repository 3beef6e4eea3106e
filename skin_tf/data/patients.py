"""A patient's case is one string: the notes in order, joined by `NOTE_BREAK`."""

from typing import Any, NamedTuple

NOTE_BREAK = "\n\x1e\n"


class Note(NamedTuple):
    """Where one note lies in its case."""

    id: Any
    date: str | None  # In ISO form.
    start: int
    end: int
