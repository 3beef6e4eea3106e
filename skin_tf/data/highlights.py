"""Passages that a person marked as deciding a document's label."""

import logging
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from skin_tf.data.labels import LabelSet
from skin_tf.data.markup import passage_text
from skin_tf.data.values import is_missing, parse_literal, plain, some_of, spells_missing
from skin_tf.errors import UserError

logger = logging.getLogger(__name__)

# Word processors and spreadsheets swap these for each other.
_ALIKE = str.maketrans(dict.fromkeys("'‘’‚`´\"“”„«»", "'") | dict.fromkeys("-‐‑‒–—−", "-"))
_BETWEEN_PASSAGES = re.compile(r"[\r\n|;…]+|\.{3,}")


class Highlight(NamedTuple):
    start: int
    end: int
    class_index: int | None = None  # None if the highlight does not say which label it supports.


class Marking(NamedTuple):
    """A cell of the evidence column, and where its row's own text lies in the document."""

    cell: Any
    where: str
    start: int
    end: int
    written: str | None = None  # The text that its offsets count in, if reading has changed it.


class HighlightFinder:
    """Turns markings into highlights, and keeps the rows of those that do not fit."""

    def __init__(self, labels: LabelSet) -> None:
        self._labels = labels
        self._found = 0
        self._misfits: dict[str, list[str]] = {}

    def find(self, text: str, markings: Sequence[Marking]) -> list[Highlight]:
        found = set()
        for marking in markings:
            for item in _items(marking.cell):
                found.update(self._highlights(item, text, marking))
        self._found += len(found)
        return sorted(
            found, key=lambda each: (*each[:2], -1 if each.class_index is None else each.class_index)
        )

    def report(self) -> None:
        problems = [
            f"{len(rows)} highlight(s) {problem}: {some_of(dict.fromkeys(rows), '; ', most=10)}"
            for problem, rows in self._misfits.items()
        ]
        if problems and not self._found:
            raise UserError(f"No highlight can be used. {'. '.join(problems)}. Check --evidence_column.")
        for problem in problems:
            logger.warning("%s.", problem)

    def _highlights(self, item: Any, text: str, marking: Marking) -> list[Highlight]:
        place, label = _place_and_label(item)
        if isinstance(place, tuple) and marking.written is not None:
            escaped = marking.written == f"'{text[marking.start : marking.end]}"
            place = (max(place[0] - 1, 0), place[1] - 1) if escaped else passage_text(marking.written, *place)
        spans: list[tuple[int, int]] = []
        if isinstance(place, str):
            spans, problem = _search(place, text, marking), "are not in their text, so are left out"
        elif place is None:
            problem = "are neither [start, end], [start, end, label] nor a passage, so are left out"
        else:
            problem = "have offsets that do not fit their text, so are left out"
            if 0 <= place[0] < place[1] <= marking.end - marking.start:
                spans = [(marking.start + place[0], marking.start + place[1])]
        index = None if is_missing(label) else self._labels.index_of(label)
        if spans and index is None and not is_missing(label):
            self._misfit("name a label that is not a class, so are used without it", marking)
        if not spans:
            self._misfit(problem, marking)
        return [Highlight(start, end, index) for start, end in spans]

    def _misfit(self, problem: str, marking: Marking) -> None:
        self._misfits.setdefault(problem, []).append(marking.where)


def _items(cell: Any) -> list[Any]:
    """A cell's highlights, each as it was written."""
    cell = plain(cell)
    if isinstance(cell, str) and isinstance(parsed := parse_literal(cell), list | tuple | dict):
        cell = parsed
    if not isinstance(cell, list | tuple) or (len(cell) in (2, 3) and _offsets(*cell[:2])):
        cell = [cell]
    return [plain(item) for item in cell if not (is_missing(item) or spells_missing(item))]


def _place_and_label(item: Any) -> tuple[tuple[int, int] | str | None, Any]:
    if isinstance(item, Mapping):  # As annotation tools write a span.
        label = plain(item.get("label", item.get("labels")))
        label = label[0] if isinstance(label, list) and len(label) == 1 else label
        passage = item.get("text") if isinstance(item.get("text"), str) else None
        offsets = (item.get(name, item.get(f"{name}_offset")) for name in ("start", "end"))
        return _offsets(*offsets) or passage, label
    if isinstance(item, list | tuple) and len(item) in (2, 3):
        return _offsets(*item[:2]), plain(item[2]) if len(item) == 3 else None
    return item if isinstance(item, str) else None, None


def _offsets(start: Any, end: Any) -> tuple[int, int] | None:
    """Parquet makes text of the numbers that share a list with a label."""
    spelled = [re.fullmatch(r"(-?[0-9]{1,12})(\.0)?", str(plain(value))) for value in (start, end)]
    return (int(spelled[0][1]), int(spelled[1][1])) if spelled[0] and spelled[1] else None


def _search(passage: str, text: str, marking: Marking) -> list[tuple[int, int]]:
    """Where a pasted passage is: in its own row's text, or else in the rest of the document."""
    if (
        (at := text.find(passage, marking.start, marking.end)) >= 0
        and passage == passage.strip()
        and " " in passage
    ):
        return [(at, at + len(passage))]
    text = text.translate(_ALIKE)

    def locate(part: str) -> tuple[int, int] | None:
        part = part.translate(_ALIKE).strip()
        forms = (part, *(unicodedata.normalize(form, part.strip("'")) for form in ("NFC", "NFD")))
        for words in filter(None, map(str.split, dict.fromkeys(forms))):
            pattern = r"\s*".join(map(re.escape, words))
            for search in (rf"(?<!\w){pattern}(?!\w)", pattern, f"(?i){pattern}"):
                compiled = re.compile(search)
                if match := compiled.search(text, marking.start, marking.end) or compiled.search(text):
                    return match.span()
        return None

    if whole := locate(passage):
        return [whole]
    spans = [locate(part) for part in _BETWEEN_PASSAGES.split(passage) if part.strip()]
    return [span for span in spans if span] if all(spans) else []
