"""A patient's case is one string: the notes in order, joined by `NOTE_BREAK`."""

import datetime
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

NOTE_BREAK = "\n\x1e\n"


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
    placed, start = [], 0
    for text, identifier, _, moment in (notes[position] for position in order):
        placed.append(
            Note(identifier, moment.date().isoformat() if moment else None, start, start + len(text))
        )
        start += len(text) + len(NOTE_BREAK)
    return NOTE_BREAK.join(notes[position].text.replace("\x1e", "\x1d") for position in order), placed, order


def _rank(note: LooseNote) -> tuple[float, str]:
    if note.moment is None:
        return -float("inf"), ""
    name = re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), str(note.id)) if note.own_id else ""
    return note.moment.replace(tzinfo=note.moment.tzinfo or datetime.UTC).timestamp(), name
