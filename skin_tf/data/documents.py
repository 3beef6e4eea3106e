"""Files of any format to documents, lazily."""

import importlib
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from skin_tf.data.columns import Column, Row, wanted_columns
from skin_tf.data.formats.streams import refuse_gzip_bomb
from skin_tf.data.label_cells import unpack_label_cell
from skin_tf.data.options import ReadOptions
from skin_tf.data.paths import InputFile, expand, format_of
from skin_tf.data.values import as_text

logger = logging.getLogger(__name__)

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
_FILES_CHECKED = 50  # An archive's other parts are checked as they are reached.


@dataclass
class Document:
    id: Any  # The file's own, else the document's number in the whole input, from 1.
    text: str
    label: Any = None  # One value, a list of labels, or a dict of label to 0, 1 or unknown.
    group: Any = None
    kept: dict[str, Any] = field(default_factory=dict)
    where: str = ""  # The file and row, for messages.
    typed: bool = True  # False where the format, like CSV, cannot tell the number 1 from the text "1".


def check_input(pattern: str, options: ReadOptions, *, labelled: bool) -> list[Path]:
    """Returns the files of `pattern`, after a quick look at their formats and columns."""
    files = expand(str(pattern))
    columns = wanted_columns(options, labelled=labelled)
    with _without_warnings():
        for file in files[:_FILES_CHECKED]:
            next(_rows(file, columns, options), None)
    return [file.path for file in files]


def read_documents(pattern: str, options: ReadOptions, *, labelled: bool) -> Iterator[Document]:
    """Yields one document for each row, in order. Labels and groups are read only if `labelled`."""
    columns = wanted_columns(options, labelled=labelled)
    number = empty = 0
    for file in expand(str(pattern)):
        refuse_gzip_bomb(file.path)
        typed = format_of(file.path) not in _UNTYPED_FORMATS
        for where, cells in _rows(file, columns, options):
            number += 1
            document = _document(number, where, cells, columns, options)
            document.typed = typed and not options.label_separator
            empty += not document.text.strip()
            yield document
    if empty:
        logger.warning("%s: %d of %d documents have no text.", pattern, empty, number)


def _rows(file: InputFile, columns: Sequence[Column], options: ReadOptions) -> Iterator[Row]:
    reader = importlib.import_module(f"skin_tf.data.formats.{_READERS[str(format_of(file.path))]}")
    return reader.read(file, columns, options)


def _document(
    number: int, where: str, cells: dict[Column, object], columns: Sequence[Column], options: ReadOptions
) -> Document:
    document = Document(id=number, text="", where=where)
    for column in columns:
        value = cells.get(column)
        match column.flag:
            case "text_column":
                document.text = as_text(value, where)
            case "id_column" if column in cells:
                document.id = value
            case "group_column":
                document.group = value
            case "keep_columns":
                document.kept[column.names[0]] = value
            case "label_columns":
                document.label = document.label or {}
                document.label[column.names[0]] = value
            case "label_column":
                document.label = unpack_label_cell(value, options.label_separator, where)
    return document


@contextmanager
def _without_warnings() -> Iterator[None]:
    """The full read gives the same warnings again."""
    readers = logging.getLogger("skin_tf.data.formats")
    level = readers.level
    readers.setLevel(logging.ERROR)
    try:
        yield
    finally:
        readers.setLevel(level)
