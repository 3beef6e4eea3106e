"""One file of any format to a document for each of its rows."""

import importlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from skin_tf.data import limits
from skin_tf.data.columns import BY_MODEL, CHOSEN_BY, FROM_REVIEW, Column, MissingColumnError, Row, filled_by
from skin_tf.data.highlights import Marking
from skin_tf.data.ids import joining_key
from skin_tf.data.label_cells import unpack_label_cell
from skin_tf.data.options import ReadOptions
from skin_tf.data.paths import EmptyInputError
from skin_tf.data.patients import Note
from skin_tf.data.sources import ONE_DOCUMENT_FORMATS, InputFile
from skin_tf.data.values import as_text, is_missing, unescaped

# Imported on use, since pyarrow and openpyxl are slow to load.
_READERS = {
    "csv": "delimited",
    "tsv": "delimited",
    "jsonl": "json_lines",
    "parquet": "parquet",
    "excel": "excel",
    "xml": "n2c2",
    **dict.fromkeys(("sas7bdat", "xpt", "dta", "sav"), "statistical"),
    **dict.fromkeys(ONE_DOCUMENT_FORMATS, "text_file"),
}
_UNTYPED_FORMATS = ("csv", "tsv", "xml", *ONE_DOCUMENT_FORMATS)
COLUMN_BREAK = "\n\n"


class _Parts(tuple[Any, ...]):
    """A row's cells in several columns of text."""


class FilledCell(NamedTuple):
    """What a row says of one field of a form, as it was written."""

    field: str
    value: Any
    where: str
    typed: bool = True
    file: Path | None = None


@dataclass
class Document:
    id: Any  # The file's own, else the document's number in the whole input, from 1. Or the patient.
    text: str
    label: Any = None  # One value, a list of labels, or a dict of label to 0, 1 or unknown.
    group: Any = None
    kept: dict[str, Any] = field(default_factory=dict)  # Kept and subgroup columns.
    where: str = ""  # The file and row, for messages.
    typed: bool = True  # False where the format, like CSV, cannot tell the number 1 from the text "1".
    own_id: bool = False  # Whether `id` was given, and not counted.
    notes: list[Note] | None = None  # For a patient, where each note lies in `text`.
    markings: list[Marking] = field(default_factory=list)  # Cells of the evidence column.
    weight: float | None = None
    as_written: bool = False  # Whether its text and labels are taken as they stand, however odd.
    from_review: bool = False  # Whether it is from a download of the review app.
    chosen: bool = False  # Whether a model chose it for labelling, so that it is no random sample.
    file: Path | None = None
    cells: list[FilledCell] = field(default_factory=list)  # A patient's rows may each fill the same field.
    # Only until the rows are gathered into notes and patients:
    only_labels: bool = False  # Whether the row has no text column, being from a table of labels.
    parts: list[str] = field(default_factory=list)  # The cells of `text`, if it is of several columns.
    patient: Any = None
    date: Any = None
    line: Any = None

    def take_cells(self, repeat: "Document") -> None:
        """Adds the cells of a row that repeats this one. Those from a later file are corrections."""
        if repeat is not self and repeat.cells:
            filled = {cell.field for cell in repeat.cells}
            kept = [
                cell
                for cell in self.cells
                if cell.field not in filled or (cell.file == repeat.file and not repeat.as_written)
            ]
            self.cells, self.markings = kept + repeat.cells, self.markings + repeat.markings
            self.chosen |= repeat.chosen

    def set_plain_text(self, text: str) -> None:
        """Replaces a text of RTF or HTML. The offsets of its markings go on counting in what was written."""
        self.markings = [
            Marking(each.cell, each.where, 0, len(text), self.text[each.start : each.end])
            for each in self.markings
        ]
        self.text = text


def read_rows(file: InputFile, columns: Sequence[Column], options: ReadOptions) -> Iterator[Row]:
    reader = importlib.import_module(f"skin_tf.data.formats.{_READERS[str(file.format)]}")
    try:
        yield from reader.read(file, columns, options)
    except EmptyInputError:
        if not options.allow_empty:
            raise
    except MissingColumnError as error:
        # No column is named a,b, so --text_column names several.
        if error.flag != "text_column" or columns[0].flag != error.flag or "," not in columns[0].names[0]:
            raise
        parts = [replace(columns[0], names=(name,)) for name in options.text_parts]
        for where, cells in reader.read(file, [*parts, *columns[1:]], options):
            others = {column: cells[column] for column in columns[1:] if column in cells}
            yield where, others | {columns[0]: _Parts(cells.get(part) for part in parts)}


def joined_parts(parts: Sequence[str]) -> str:
    """Empty cells at the end add nothing. One before another keeps its place, so that offsets are plain."""
    filled = max((position for position, part in enumerate(parts) if part), default=0)
    return COLUMN_BREAK.join(parts[: filled + 1])


def as_document(
    number: int, row: Row, file: InputFile, columns: Sequence[Column], options: ReadOptions
) -> Document:
    where, cells = row
    typed = file.format not in _UNTYPED_FORMATS and not options.label_separator
    document = Document(id=number, text="", where=where, typed=typed, file=file.path)
    document.from_review = FROM_REVIEW in cells
    if CHOSEN_BY in cells:
        document.chosen = str(cells[CHOSEN_BY]).strip().lower() == "model"
    else:  # A download that says only whether a case was a spot check.
        document.chosen = str(cells.get(FROM_REVIEW)).lower() in ("false", "0")
    document.as_written = options.as_written or document.from_review or file.format == "xml"
    for column in columns:
        value = cells.get(column)
        # In another's file, an apostrophe before a text or an id may be meant.
        if file.format in ("csv", "tsv") and (document.from_review or column.holds_labels):
            value = unescaped(value)
        if _is_named_missing(value, options):
            value = None
            if column.flag == "label_column":
                continue  # Unlabelled, where an empty cell might mean that no label applies.
        match column.flag:
            case "text_column" if isinstance(value, _Parts):
                document.parts = [
                    "" if _is_named_missing(part, options) else as_text(part, where) for part in value
                ]
                document.text = joined_parts(document.parts)
            case "text_column":
                document.text = as_text(value, where)
            case "id_column" if column in cells:
                document.id, document.own_id = value, not is_missing(value)
            case "group_column" | "patient_column" | "date_column" | "line_column":
                setattr(document, column.flag.removesuffix("_column"), value)
            case "keep_columns" | "subgroup_columns":
                document.kept[column.names[0]] = value
            case "evidence_column" if not is_missing(value):
                cell = cells.get(columns[0])
                written = cell if cell == f"'{document.text}" else None
                document.markings.append(Marking(value, where, 0, len(document.text), written))
            case "fields" if cells.get(filled_by(column.names[0])) == BY_MODEL:
                pass  # No model learns from a model's answers, or is scored on them.
            case "fields" if not is_missing(value):
                is_typed = file.format not in _UNTYPED_FORMATS
                document.cells.append(FilledCell(column.names[0], value, where, is_typed, file.path))
            case "label_columns" if column.required:
                document.label = (document.label or {}) | {column.names[0]: value}
            case "label_column" if column.required and (column in cells or not options.patient_column):
                document.label = unpack_label_cell(value, options.label_separator, where)
                if document.label == [] and "[]" in options.missing_values:
                    document.label = None
    limits.check_document_size(len(document.text), where)
    return document


def _is_named_missing(value: Any, options: ReadOptions) -> bool:
    if not options.missing_values or len(text := str(value).strip()) > limits.MAX_LABEL_CHARACTERS:
        return False
    return joining_key(text) in map(joining_key, options.missing_values)
