"""A form's predictions as lines of JSON, as the rows of a table, or as a DataFrame of values."""

import datetime
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from skin_tf.data.documents import Document
from skin_tf.data.fields import CELL_ENDINGS, CHOICES_SEPARATOR, NOT_STATED, ROW_COLUMNS, Field
from skin_tf.results.formats import ResultFormat, kept_names, table_text
from skin_tf.results.records import Cell, FormPrediction

if TYPE_CHECKING:
    import pandas

_BETWEEN_PASSAGES = " … "


class FormFormat(ResultFormat):
    def __init__(
        self,
        delimiter: str | None,
        fields: Sequence[Field],
        keep_columns: Sequence[str],
        *,
        patients: bool = False,
        decisions: bool = False,
    ) -> None:
        self._delimiter, self._fields = delimiter, fields
        self._kept = form_kept_names(keep_columns, fields)
        self._endings = [
            ending
            for ending in CELL_ENDINGS
            if (patients or not ending.startswith("_evidence_")) and (decisions or ending != "_decision")
        ]

    def header(self) -> str:
        if self._delimiter is None:
            return ""
        own = [field.name + ending for field in self._fields for ending in self._endings]
        return table_text([["id", *self._kept.values(), *own, "unfamiliar"]], self._delimiter)

    def _cells(self, document: Document, prediction: FormPrediction) -> list[Any]:
        row = [document.id, *(document.kept.get(column) for column in self._kept)]
        for field in self._fields:
            spelt = _by_ending(prediction.fields[field.name], field)
            row += [spelt[ending] for ending in self._endings]
        return [*row, prediction.unfamiliar]


def form_kept_names(keep_columns: Sequence[str], fields: Sequence[Field]) -> dict[str, str]:
    own = {(field.name + ending).casefold() for field in fields for ending in CELL_ENDINGS}
    return kept_names(keep_columns, own_names={*own, *ROW_COLUMNS, "fields", "truncated"})


def values_frame(predictions: Sequence[FormPrediction], fields: Sequence[Field]) -> "pandas.DataFrame":
    """A column of values for each field. What is not stated is None, NaN or NaT, by the field's kind."""
    import pandas

    types = {"number": "float64", "date": "datetime64[s]"}
    columns = {}
    for field in fields:
        values = [prediction.fields[field.name].stated for prediction in predictions]
        if field.kind == "date":
            values = [value and datetime.datetime.fromisoformat(value) for value in values]
        columns[field.name] = pandas.Series(values, dtype=types.get(field.kind, object))
    return pandas.DataFrame(columns)


def _by_ending(cell: Cell, field: Field) -> dict[str, Any]:
    value = NOT_STATED if cell.stated is None else cell.stated
    # A list that the separator would make ambiguous is written as JSON.
    if isinstance(value, list) and not any(CHOICES_SEPARATOR in str(label) for label in value):
        value = CHOICES_SEPARATOR.join(map(str, value))
    shown = cell.evidence  # A sum needs each of its terms, and a class only its best passage.
    if field.has_classes:
        shown = [
            each for at, each in enumerate(shown) if all(each.label != other.label for other in shown[:at])
        ]
    return {
        "": value,
        "_confidence": cell.confidence,
        "_evidence": _BETWEEN_PASSAGES.join(dict.fromkeys(each.text for each in shown)) or None,
        "_evidence_note_id": shown[0].note_id if shown else None,
        "_evidence_date": shown[0].date if shown else None,
        "_decision": cell.decision,
    }
