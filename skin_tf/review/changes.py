"""How one version of a case differs from another."""

import os
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from skin_tf.review.records import Case, Mark


class Changes(NamedTuple):
    new: list[tuple[int, int]]  # Whole notes of a patient, or the stretch of a document that differs.
    gone: int  # How many of a patient's notes are no longer there as they were.


def changes(old: Case, new: Case) -> Changes:
    if not new.notes:
        start = len(os.path.commonprefix([old.text, new.text]))
        end = len(new.text) - len(os.path.commonprefix([old.text[start:][::-1], new.text[start:][::-1]]))
        return Changes([(start, end)] if start < end else [], 0)
    left, spans = Counter(old.text[start:end] for start, end in _parts(old)), []
    for start, end in _parts(new):
        if left[new.text[start:end]] > 0:
            left[new.text[start:end]] -= 1
        else:
            spans.append((start, end))
    return Changes(spans, left.total())


def moved_marks(marks: Iterable[Mark], old: Case, new: Case) -> list[Mark]:
    """The same passages in the new text. One that is no longer there is left out."""
    if old.version == new.version:
        return list(marks)
    moved = []
    for mark in marks:
        start, end = next(part for part in _parts(old) if part[0] <= mark.start < part[1])
        # Its whole note is looked for first, since the passage alone may occur in several.
        for first, last in ((start, end), (start, mark.end), (mark.start, end), (mark.start, mark.end)):
            if (found := new.text.find(old.text[first:last])) >= 0:
                moved.append(Mark(found + mark.start - first, found + mark.end - first, mark.label))
                break
    return moved


def _parts(case: Case) -> list[tuple[int, int]]:
    return [(note.start, note.end) for note in case.notes] or [(0, len(case.text))]
