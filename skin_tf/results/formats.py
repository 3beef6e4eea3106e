"""Predictions as lines of JSON, or as the rows of a table."""

import abc
import csv
import datetime
import decimal
import io
import json
import math
from collections.abc import Iterable, Sequence
from typing import Any

from skin_tf.data.documents import Document
from skin_tf.data.labels import LabelSet
from skin_tf.data.values import looks_like_formula, plain
from skin_tf.results.records import FormPrediction, Prediction, in_notes

_EVIDENCE_FIELDS = ("text", "start", "end", "score")
_READING_FIELDS = ("tokens", "truncated", "read")
_OWN_NAMES = {
    *("id", "label", "labels", "confidence", "probabilities", "evidence", "unfamiliar", *_READING_FIELDS),
    *("conflict", "unsupported", "nearest_misses"),
    *(f"evidence_{name}" for name in (*_EVIDENCE_FIELDS, "label")),
}
TYPED = "typed"  # In place of a delimiter: each row of the table is a JSON array, for `binary.py` to convert.
_LABEL_SEPARATOR = ";"


def kept_names(
    keep_columns: Sequence[str],
    class_names: Sequence[str] = (),
    also_taken: Sequence[str] = (),
    own_names: set[str] = _OWN_NAMES,
) -> dict[str, str]:
    """Maps each kept column to its name in the results, with `input_` before one that is taken."""
    taken = own_names | set(also_taken) | {f"p_{name}".casefold() for name in class_names}
    names = {}
    for column in dict.fromkeys(keep_columns):
        name = column
        while name.casefold() in taken or (name != column and name in keep_columns):
            name = f"input_{name}"
        taken.add(name.casefold())
        names[column] = name
    return names


class ResultFormat(abc.ABC):
    """Spells results as a table with `delimiter`, or as JSON Lines if that is None."""

    _delimiter: str | None
    _kept: dict[str, str]

    @abc.abstractmethod
    def header(self) -> str: ...

    def rows(self, documents: Sequence[Document], predictions: Sequence[Any]) -> str:
        pairs = (
            (document, in_notes(prediction, document.notes))
            for document, prediction in zip(documents, predictions, strict=True)
        )
        if self._delimiter is None:
            return "".join(self._line(*pair) for pair in pairs)
        return table_text((self._cells(*pair) for pair in pairs), self._delimiter)

    def _line(self, document: Document, prediction: Prediction | FormPrediction) -> str:
        kept = {name: document.kept.get(column) for column, name in self._kept.items()}
        return json.dumps(_for_json(prediction.to_json() | {"id": document.id} | kept)) + "\n"

    @abc.abstractmethod
    def _cells(self, document: Document, prediction: Any) -> list[Any]: ...


class LabelFormat(ResultFormat):
    """For a model of one label."""

    def __init__(
        self,
        delimiter: str | None,
        labels: LabelSet,
        keep_columns: Sequence[str],
        *,
        patients: bool = False,
        decisions: bool = False,
    ) -> None:
        self._delimiter, self._labels = delimiter, labels
        # These follow the kept columns, so that no column moves for a script that counts them.
        self._last = [
            *(("evidence_note_id", "evidence_date") if patients else ()),
            "unfamiliar",
            *(("decision",) if decisions else ()),
        ]
        self._kept = kept_names(keep_columns, labels.names, self._last)
        self._evidence_fields = (*_EVIDENCE_FIELDS, "label") if labels.multi_label else _EVIDENCE_FIELDS

    def header(self) -> str:
        if self._delimiter is None:
            return ""
        names = [
            *("id", "labels" if self._labels.multi_label else "label", "confidence"),
            *(f"p_{name}" for name in self._labels.names),
            *(f"evidence_{name}" for name in self._evidence_fields),
            *_READING_FIELDS,
            *self._kept.values(),
            *self._last,
        ]
        return table_text([names], self._delimiter)

    def _cells(self, document: Document, prediction: Prediction) -> list[Any]:
        label: Any = prediction.label if prediction.labels is None else prediction.labels
        # A list that the separator would make ambiguous is written as JSON.
        if isinstance(label, list) and not any(_LABEL_SEPARATOR in name for name in self._labels.names):
            label = _LABEL_SEPARATOR.join(map(str, label))
        best = vars(prediction.evidence[0]) if prediction.evidence else {}
        fields = vars(prediction) | {f"evidence_{name}": value for name, value in best.items()}
        return [
            *(document.id, label, prediction.confidence),
            *prediction.probabilities.values(),
            *(best.get(name) for name in self._evidence_fields),
            *(getattr(prediction, name) for name in _READING_FIELDS),
            *(document.kept.get(column) for column in self._kept),
            *(fields.get(name) for name in self._last),
        ]


def table_text(rows: Iterable[Sequence[Any]], delimiter: str) -> str:
    if delimiter == TYPED:
        return "".join(json.dumps([_flat(value) for value in row]) + "\n" for row in rows)
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter).writerows([as_cell(value) for value in row] for row in rows)
    return buffer.getvalue()


def as_cell(value: Any) -> Any:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.

    One that has its own apostrophes there gets another, so that `data.values.unescaped` can undo this.
    """
    value = _flat(value)
    return f"'{value}" if isinstance(value, str) and looks_like_formula(value) else value


def _flat(value: Any) -> Any:
    value = _for_json(value)
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value


def _for_json(value: Any) -> Any:
    """Parquet and Excel have types that JSON lacks."""
    value = plain(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, dict):
        return {str(key): _for_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_for_json(item) for item in value]
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, decimal.Decimal) and value == value.to_integral_value():  # Databases' ids.
        return int(value)
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
