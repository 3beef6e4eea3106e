"""Cuts a document into the runs of text that the report styles alike.

The cutting is done here because offsets count code points, as Python does, and JavaScript counts
UTF-16 units. The page never sees an offset.
"""

import re
from bisect import bisect_left
from itertools import pairwise
from typing import NamedTuple

from skin_tf.results.records import Prediction

_UNDRAWABLE = re.compile("[\0\ud800-\udfff]")
_BARE_RETURN = re.compile("\r(?!\n)")


class Run(NamedTuple):
    text: str
    weight: float | None  # Of the segment that holds it, if one does.
    windows: list[int]  # Positions in the prediction's evidence.
    unseen: bool
    read: bool = False  # Whether the reader read it.


def displayable(text: str) -> str:
    """Swaps, one for one, the characters that a browser would drop or that UTF-8 cannot hold."""
    return _BARE_RETURN.sub("\n", _UNDRAWABLE.sub("\ufffd", text))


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
