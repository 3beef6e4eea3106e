"""A patient's case is one string: the notes in order, joined by `NOTE_BREAK`."""

import datetime
import itertools
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

NOTE_MARK = "\x1e"
NOTE_BREAK = f"\n{NOTE_MARK}\n"
MARK_STAND_IN = "\x1d"  # Replaces a mark that a note itself holds. It is as long, so no offset moves.


class Note(NamedTuple):
    """Where one note lies in its case."""

    id: Any
    date: str | None  # In ISO form.
    start: int
    end: int


class LooseNote(NamedTuple):
    """A note that is not yet in its case."""

    text: str
    id: Any
    own_id: bool  # Whether `id` was given, and not counted.
    moment: datetime.datetime | None


def join_notes(notes: Sequence[LooseNote]) -> tuple[str, list[Note], list[int]]:
    """Returns the case, its notes, and the position that each had in `notes`.

    Notes with no date come first, as given. Those of one moment go by their own ids, so that the order of a
    file's rows does not matter.
    """
    order = sorted(range(len(notes)), key=lambda position: _rank(notes[position]))
    ordered = [notes[position] for position in order]
    case = NOTE_BREAK.join(note.text.replace(NOTE_MARK, MARK_STAND_IN) for note in ordered)
    placed = [
        Note(note.id, note.moment.date().isoformat() if note.moment else None, *span)
        for note, span in zip(ordered, note_spans(case), strict=False)
    ]
    return case, placed, order


def note_spans(case: str) -> list[tuple[int, int]]:
    """The start and end of each note in a joined case."""
    breaks = [found.span() for found in re.finditer(NOTE_BREAK, case)]
    edges = [0, *itertools.chain.from_iterable(breaks), len(case)]
    return list(zip(edges[::2], edges[1::2], strict=True))


def _rank(note: LooseNote) -> tuple[float, str]:
    if note.moment is None:
        return -float("inf"), ""
    name = re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), str(note.id)) if note.own_id else ""
    return note.moment.replace(tzinfo=note.moment.tzinfo or datetime.UTC).timestamp(), name
