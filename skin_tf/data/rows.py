"""One file of any format to a document for each of its rows."""

import importlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from skin_tf.data.columns import Column, Row
from skin_tf.data.highlights import Marking
from skin_tf.data.label_cells import unpack_label_cell
from skin_tf.data.options import ReadOptions
from skin_tf.data.paths import EmptyInputError
from skin_tf.data.patients import Note
from skin_tf.data.sources import InputFile
from skin_tf.data.values import as_text, is_missing

# Imported on use, since pyarrow and openpyxl are slow to load.
_READERS = {
    "csv": "delimited",
    "tsv": "delimited",
    "jsonl": "json_lines",
    "parquet": "parquet",
    "xlsx": "excel",
    "txt": "text_file",
    "xml": "n2c2",
}
_UNTYPED_FORMATS = ("csv", "tsv", "txt", "xml")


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
    # Only until the rows are gathered into notes and patients:
    only_labels: bool = False  # Whether the row has no text column, being from a table of labels.
    patient: Any = None
    date: Any = None
    line: Any = None


def read_rows(file: InputFile, columns: Sequence[Column], options: ReadOptions) -> Iterator[Row]:
    reader = importlib.import_module(f"skin_tf.data.formats.{_READERS[str(file.format)]}")
    try:
        yield from reader.read(file, columns, options)
    except EmptyInputError:
        if not options.allow_empty:
            raise


def as_document(
    number: int, row: Row, file: InputFile, columns: Sequence[Column], options: ReadOptions
) -> Document:
    where, cells = row
    typed = file.format not in _UNTYPED_FORMATS and not options.label_separator
    document = Document(id=number, text="", where=where, typed=typed)
    for column in columns:
        value = cells.get(column)
        if options.missing_values and str(value).strip() in options.missing_values:
            value = None
            if column.flag == "label_column":
                continue  # Unlabelled, where an empty cell might mean that no label applies.
        match column.flag:
            case "text_column":
                document.text = as_text(value, where)
            case "id_column" if column in cells:
                document.id, document.own_id = value, not is_missing(value)
            case "group_column" | "patient_column" | "date_column" | "line_column":
                setattr(document, column.flag.removesuffix("_column"), value)
            case "keep_columns" | "subgroup_columns":
                document.kept[column.names[0]] = value
            case "evidence_column" if not is_missing(value):
                document.markings.append(Marking(value, where, 0, len(document.text)))
            case "label_columns" if column.required:
                document.label = (document.label or {}) | {column.names[0]: value}
            case "label_column" if column.required and (column in cells or not options.patient_column):
                document.label = unpack_label_cell(value, options.label_separator, where)
                if document.label == [] and "[]" in options.missing_values:
                    document.label = None
    return document
