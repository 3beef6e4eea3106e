"""What the page is sent about a search."""

from typing import Any

import numpy as np

from skin_tf.review.cohort.bound import CONFIDENCE_PERCENT
from skin_tf.review.cohort.records import Read, Search
from skin_tf.review.cohort.searches import Searches
from skin_tf.review.views import name_of


def standing_view(searches: Searches, search: Search) -> dict[str, Any]:
    reads, preparation = searches.log.reads(search.number), searches.preparation()
    tally, answered = searches.tally(reads), [each for each in reads if each.answer]
    return {
        **search._asdict(),
        **{name: getattr(tally, name) for name in ("size", "read", "found", "unsure", "missed", "recall")},
        "checks": tally.random._asdict(),
        "goals": [goal._asdict() for goal in tally.goals],
        "confidence": CONFIDENCE_PERCENT,
        "until_checks": searches.until_checks(reads),
        "finds": [place for place, each in enumerate(answered, 1) if each.verdict == "yes"],
        "ready": preparation.ranker is not None,
        "counted": preparation.counted,
        "problem": preparation.problem,
    }


def read_view(searches: Searches, search: Search, read: Read, weights: np.ndarray | None) -> dict[str, Any]:
    """A random check has no passages: where the ranking is wrong, they would lead the eye astray."""
    case, is_ranked = searches.population.case(read.row), not read.picked.endswith("random")
    if is_ranked and weights is None:
        weights = searches.weights(search, searches.log.reads(search.number))
    return row_view(searches, read) | {
        "text": case.text.encode(errors="replace").decode(),  # A lone surrogate becomes one `?`.
        "notes": [note._asdict() | {"id": name_of(note.id)} for note in case.notes],
        "columns": {name: name_of(value) for name, value in case.columns.items()},
        "passages": [] if weights is None else searches.passages(weights, read),
        "unguided": weights is not None and not weights.any(),
    }


def row_view(searches: Searches, read: Read) -> dict[str, Any]:
    return {
        "number": read.number,
        "id": name_of(searches.population.ids[read.row]),
        "picked": read.picked,
        "answer": read.answer and read.answer._asdict(),
    }
