"""What the report marks in a document. Offsets count code points."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from skin_tf.data.patients import Note, note_spans
from skin_tf.results.records import Evidence, Prediction

_UNDRAWABLE = re.compile("[\0\ud800-\udfff]")
_BARE_RETURN = re.compile("\r(?!\n)")
_LONGEST_SENTENCE = 300


class Run(NamedTuple):
    text: str
    weight: float | None  # Of the segment that holds it, if one does.
    windows: list[int]  # Positions in the prediction's evidence.
    unseen: bool
    read: bool = False  # Whether the reader read it.


def displayable(text: str) -> str:
    """Swaps, one for one, the characters that a browser would drop or that UTF-8 cannot hold."""
    return _BARE_RETURN.sub("\n", _UNDRAWABLE.sub("\ufffd", text))


def describe_text(text: str, prediction: Prediction, notes: Sequence[Note] | None) -> dict[str, Any]:
    """What `DocumentView.show`, in `templates/document.js`, takes. A mark with no `role` is evidence."""
    runs = cut_into_runs(text, prediction)
    spans = list(pairwise(accumulate((len(run.text) for run in runs), initial=0)))
    marks = []
    for rank, evidence in enumerate(prediction.evidence):
        mark: dict[str, Any] = {"start": int(evidence.start), "end": int(evidence.end)}
        inside = [
            (run.weight, span)
            for run, span in zip(runs, spans, strict=True)
            if run.weight is not None and rank in run.windows
        ]
        if inside and evidence.end - evidence.start > _LONGEST_SENTENCE:
            # A key window may not fit on the screen. Its heaviest segment is what has to.
            heaviest = max(weight for weight, _ in inside)
            focus = [span for weight, span in inside if weight == heaviest]
            mark["focus"] = [focus[0][0], focus[-1][1]]
        marks.append(mark if evidence.label is None else mark | {"label": displayable(str(evidence.label))})
    if conflict := prediction.conflict:
        marks.append(_labelled(conflict) | {"role": "conflict"})
    marks += [_labelled(each) | {"role": "miss"} for each in prediction.nearest_misses]
    return {
        "text": displayable(text),
        "marks": marks,
        "unseen": [span for run, span in zip(runs, spans, strict=True) if run.unseen],
        "notes": describe_notes(text, notes),
    }


def describe_notes(text: str, notes: Sequence[Note] | None) -> list[dict[str, Any]]:
    return [
        {
            "start": int(note.start),
            "end": int(note.end),
            "id": _optional(note.id),
            "date": _optional(note.date),
        }
        for note in notes or _unnamed_notes(text)
    ]


def cut_into_runs(text: str, prediction: Prediction) -> list[Run]:
    """Cuts at every edge of a segment, window or excerpt. Joined, the runs are the displayable text."""
    text = displayable(text)
    spans = [(each.start, each.end) for each in prediction.segments]
    spans += [(each.start, each.end) for each in prediction.evidence]
    spans += prediction.excerpts
    edges = sorted({0, len(text), *(edge for span in spans for edge in span if 0 < edge < len(text))})
    pieces = [text[start:end] for start, end in pairwise(edges)]

    def covered(start: int, end: int) -> range:
        return range(bisect_left(edges, start), min(bisect_left(edges, end), len(pieces)))

    weights: dict[int, float] = {}
    for segment in prediction.segments:
        for index in covered(segment.start, segment.end):
            weights[index] = max(weights.get(index, 0.0), round(float(segment.weight), 4))
    windows: list[list[int]] = [[] for _ in pieces]
    for rank, window in enumerate(prediction.evidence):
        for index in covered(window.start, window.end):
            windows[index].append(rank)

    def unseen(index: int) -> bool:
        # Without segments there is no record of what was seen.
        if not (prediction.truncated and prediction.segments) or index in weights or windows[index]:
            return False
        # Segments begin and end on tokens, so the blanks between two of them belong to neither.
        return any(char.isprintable() and char not in " \ufffd" for char in pieces[index])

    read = {index for excerpt in prediction.excerpts for index in covered(*excerpt)}
    return [Run(piece, weights.get(i), windows[i], unseen(i), i in read) for i, piece in enumerate(pieces)]


def _labelled(passage: Evidence) -> dict[str, Any]:
    return {"start": int(passage.start), "end": int(passage.end), "label": displayable(str(passage.label))}


def _unnamed_notes(text: str) -> list[Note]:
    notes = [Note(None, None, *span) for span in note_spans(text)]
    return notes if len(notes) > 1 else []


def _optional(value: Any) -> str | None:
    return None if value is None else displayable(str(value))
