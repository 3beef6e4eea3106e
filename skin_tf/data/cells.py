"""One field's filled cells, read as its kind asks."""

import datetime
import logging
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from skin_tf.data import label_checks
from skin_tf.data.descriptions import Descriptions
from skin_tf.data.examples import encode_rows, parse_rows
from skin_tf.data.fields import CHOICES_SEPARATOR, NOT_STATED, Field, is_not_stated
from skin_tf.data.highlights import Highlight
from skin_tf.data.label_cells import unpack_label_cell
from skin_tf.data.labels import ClassFinder, LabelSet, RowLabels, bare, identity
from skin_tf.data.measurements import kind_advice, likely_kind
from skin_tf.data.options import AS_WRITTEN, ReadOptions
from skin_tf.data.quantities import read_dates, read_numbers
from skin_tf.data.rows import Document, FilledCell
from skin_tf.data.splits import in_class_order
from skin_tf.data.texts import TextSelection
from skin_tf.data.values import some_of
from skin_tf.errors import UserError

logger = logging.getLogger(__name__)

MIN_VALUES = 5
_MIN_ROWS_TO_DOUBT = 20


class TooFewValuesError(UserError):
    """A field cannot be learnt. The message says why, and follows the field's name."""


@dataclass(eq=False, repr=False)
class Cells:
    field: Field
    rows: np.ndarray  # Which of the table's cases are filled in, ascending.
    labels: LabelSet | None = None  # For choice and choices,
    targets: np.ndarray | None = None  # as in `Examples`: [rows, classes].
    values: np.ndarray | None = None  # For number and date: float64, NaN if not stated, a date as yyyymmdd.
    descriptions: list[Any] | None = None  # Each class's sentences, or a number's or a date's own.
    highlights: list[list[Highlight]] | None = None  # For each of `rows`, those that bear on this field.

    def __len__(self) -> int:
        return len(self.rows)

    def among(self, cases: np.ndarray) -> "Cells":
        """The cells of a table that is made of these cases, in this order."""
        rows = np.flatnonzero(np.isin(cases, self.rows))
        own = np.searchsorted(self.rows, cases[rows])
        highlights = [self.highlights[at] for at in own] if self.highlights else []
        return replace(
            self,
            rows=rows,
            targets=None if self.targets is None else self.targets[own],
            values=None if self.values is None else self.values[own],
            highlights=highlights if any(highlights) else None,
        )

    def joined(self, other: "Cells", offset: int) -> "Cells":
        """These cells and then `other`'s, whose table starts at the case `offset`."""

        def join(first: Any, second: Any) -> Any:
            return None if first is None else np.concatenate([first, second])

        highlights = [each for part in (self, other) for each in part.highlights or [[] for _ in part.rows]]
        return replace(
            self,
            rows=join(self.rows, other.rows + offset),
            targets=join(self.targets, other.targets),
            values=join(self.values, other.values),
            highlights=highlights if any(highlights) else None,
        )


class CellReader:
    """Reads one field's cells from a table's documents."""

    def __init__(
        self, field: Field, documents: Sequence[Document], source: str, options: ReadOptions
    ) -> None:
        self._field, self._documents, self._options = field, documents, options
        self._source = f"the column {field.name!r} of {source}"
        # A patient's case comes once for each of its rows that fills the field.
        self._filled = [
            (case, cell)
            for case, document in enumerate(documents)
            for cell in document.cells
            if cell.field == field.name
        ]

    def for_scoring(self, labels: LabelSet | None) -> Cells:
        if labels is None:
            return self._quantities()
        cases, documents, rows = self._label_rows(labels)
        self._check_doubts(documents, rows, labels, training=False)
        return self._encoded(cases, documents, rows, labels)

    def for_training(self, texts: Sequence[str], descriptions: Descriptions | None) -> Cells:
        if not self._field.has_classes:
            cells = self._quantities()
            assert cells.values is not None
            _require_enough(int((~np.isnan(cells.values)).sum()), descriptions)
            sentences = [each for entry in (descriptions or {}).values() for each in entry]
            return replace(cells, descriptions=sentences or None)
        if not descriptions:
            self._refuse_unnamed_quantities(texts)
        cases, documents, rows = self._label_rows(None)
        _require_enough(len(rows), descriptions)
        label_checks.refuse_swapped(rows, TextSelection(texts, cases), self._source)
        labels = self._classes(documents, rows, descriptions or {})
        self._check_doubts(documents, rows, labels, training=True)
        cells = self._encoded(cases, documents, rows, labels)
        return replace(cells, descriptions=in_class_order(descriptions, labels))

    def for_review(self, texts: Sequence[str]) -> Cells:
        """However few there are, or however alike."""
        if not self._field.has_classes:
            return self._quantities()
        self._refuse_unnamed_quantities(texts)
        cases, documents, rows = self._label_rows(None)
        labels = LabelSet(tuple(self._found_classes(documents, rows, {})), self._field.kind == "choices")
        self._check_doubts(documents, rows, labels, training=True)
        return self._encoded(cases, documents, rows, labels)

    def _refuse_unnamed_quantities(self, texts: Sequence[str]) -> None:
        if not (self._field.kind_named or self._options.as_written):
            own_texts = TextSelection(texts, np.array([case for case, _ in self._filled], int))
            if kind := likely_kind([cell.value for _, cell in self._filled], own_texts):
                raise UserError(kind_advice(self._field.name, kind))

    def _quantities(self) -> Cells:
        name, cells = self._field.name, [cell for _, cell in self._filled]
        is_date = self._field.kind == "date"
        values = read_dates(name, cells, self._options) if is_date else read_numbers(name, cells)
        kept = self._agreed([NOT_STATED if math.isnan(value) else value for value in values])
        return Cells(self._field, self._cases(kept), values=np.array([values[at] for at in kept], np.float64))

    def _label_rows(self, labels: LabelSet | None) -> tuple[np.ndarray, list[Document], list[RowLabels]]:
        documents = [self._as_document(*pair) for pair in self._filled]
        rows: list[Any] = parse_rows(documents, labels, self._source)
        kept = self._agreed([None if row is None else _meaning(row) for row in rows])
        return self._cases(kept), [documents[at] for at in kept], [rows[at] for at in kept]

    def _as_document(self, case: int, cell: FilledCell) -> Document:
        """The cell as a document's only label, which is how labels are read."""
        value, typed, where = cell.value, cell.typed, f"{cell.where}, column {self._field.name!r}"
        if isinstance(value, datetime.date):
            value = value.isoformat().removesuffix("T00:00:00")
        if self._field.kind == "choices":
            typed &= not isinstance(value, str)
            value = list(value) if isinstance(value, tuple | set | frozenset) else value
            value = unpack_label_cell(value, self._options.label_separator or CHOICES_SEPARATOR, where)
            value = [each for each in value if not is_not_stated(each)] if isinstance(value, list) else value
        else:
            value = unpack_label_cell(value, None, where)
            value = value[0] if isinstance(value, list | tuple) and len(value) == 1 else value
            if isinstance(value, list | tuple | set | dict):
                raise UserError(f"{where} has a set of labels. Give one, or {self._as_choices()}.")
            value = NOT_STATED if is_not_stated(value) else value
        as_written = self._documents[case].as_written
        return Document(case, "", value, where=where, typed=typed, as_written=as_written, file=cell.file)

    def _agreed(self, meanings: Sequence[Hashable]) -> list[int]:
        """The position of each case's first cell, where all its cells mean the same. None means nothing."""
        first: dict[int, int] = {}
        conflicts: dict[int, str] = {}
        for at, (case, cell) in enumerate(self._filled):
            if meanings[at] is not None and meanings[at] != meanings[first.setdefault(case, at)]:
                conflicts.setdefault(case, f"{self._filled[first[case]][1].where} and {cell.where}")
        if conflicts:
            unit = "document" if self._documents[0].notes is None else "patient"
            raise UserError(
                f"{len(conflicts)} {unit}(s) have conflicting cells in the column {self._field.name!r}: "
                f"{some_of(conflicts.values(), '; ')}. Give each {unit} one answer: on every row, or on some "
                "with the rest left blank."
            )
        return list(first.values())

    def _cases(self, positions: Sequence[int]) -> np.ndarray:
        return np.array([self._filled[at][0] for at in positions], int)

    def _found_classes(
        self, documents: list[Document], rows: list[RowLabels], described: Descriptions
    ) -> list[Any]:
        finder = ClassFinder()
        for document, row in zip(documents, rows, strict=True):
            if row != NOT_STATED:
                finder.add(row, document.where, typed=document.typed, as_written=document.as_written)
        if described:
            finder.add_described(label for label in described if label != NOT_STATED)
        classes = finder.classes(self._source)
        several = self._field.kind == "choices"
        if not several and (NOT_STATED in (*rows, *described) or (described and len(classes) == 1)):
            classes.append(NOT_STATED)
        return classes

    def _classes(self, documents: list[Document], rows: list[RowLabels], described: Descriptions) -> LabelSet:
        classes, several = self._found_classes(documents, rows, described), self._field.kind == "choices"
        always_alike = several and len(set(map(_meaning, rows))) < 2 and not described
        if len(classes) < (1 if several else 2) or always_alike:
            raise TooFewValuesError("has the same answer in every filled cell")
        if not (several or described) and len(classes) == len(rows) >= _MIN_ROWS_TO_DOUBT:
            raise TooFewValuesError("has a different answer in every filled cell, so no class to learn")
        return LabelSet(tuple(classes), several)

    def _check_doubts(
        self, documents: list[Document], rows: list[RowLabels], labels: LabelSet, *, training: bool
    ) -> None:
        # "not stated" leaves no doubt that an empty set is meant.
        in_doubt = [
            row for row, each in zip(rows, documents, strict=True) if row != [] and not each.as_written
        ]
        for doubt in label_checks.doubts(in_doubt, labels, training=training, surely_several=True):
            if "--label_separator" in doubt and not labels.multi_label:
                doubt = f"{doubt.removesuffix('.')} and {self._as_choices()}."
            if documents[0].file:
                raise UserError(f"In {self._source}, {doubt} {AS_WRITTEN}")
            logger.warning("In %s, %s", self._source, doubt)

    def _encoded(
        self, cases: np.ndarray, documents: list[Document], rows: list[RowLabels], labels: LabelSet
    ) -> Cells:
        targets = encode_rows(documents, rows, labels, self._source, some_must_fit=False)
        return Cells(self._field, cases, labels, targets)

    def _as_choices(self) -> str:
        return f"name the field's kind, as in {self._field.name}:choices"


def _meaning(row: RowLabels) -> Hashable:
    if isinstance(row, dict):
        row = [label for label, flag in row.items() if flag == 1]
    return frozenset(identity(bare(label)) for label in (row if isinstance(row, list) else [row]))


def _require_enough(count: int, descriptions: Descriptions | None) -> None:
    if count < MIN_VALUES and not descriptions:
        raise TooFewValuesError(f"has {count} value(s), and needs {MIN_VALUES} or a description")
