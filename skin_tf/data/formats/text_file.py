"""One document a file: text, RTF, HTML, Word or PDF. Its id is its path, and its class the sub-folder."""

import io
from collections.abc import Iterator, Sequence

from skin_tf.data import limits
from skin_tf.data.columns import Column, MissingColumnError, Row, count_matches, is_header, locate
from skin_tf.data.formats import delimited, office, table
from skin_tf.data.formats.streams import open_bytes, open_text
from skin_tf.data.markup import html_text
from skin_tf.data.options import ReadOptions
from skin_tf.data.sources import InputFile
from skin_tf.errors import UserError

_HEADER = ["id", "text", "label"]
_IF_A_TABLE = "rename it to .csv or .tsv, or name its column of documents with --text_column."


def read(file: InputFile, columns: Sequence[Column], options: ReadOptions) -> Iterator[Row]:
    text = _text_of(file, options)
    if file.format == "txt" and _is_table(text, columns):
        if not options.names_columns:
            raise UserError(
                f"{file.path} looks like a table, not like one document. To read its rows, {_IF_A_TABLE}"
            )
        yield from delimited.read(file, columns, options)
        return
    positions = locate(_HEADER, columns, file.path)
    label = file.name.parts[0] if len(file.name.parts) > 1 else None
    for column in columns:
        if column.flag == "label_column" and column.required and label is None:
            raise MissingColumnError(
                f"{file.path} has no label. Give a folder with one sub-folder of documents for each class. "
                f"If the file is a table, {_IF_A_TABLE}",
                column.flag,
            )
        if column.required and column not in positions:
            raise MissingColumnError(
                f"{file.path} is one document, so has no column {column.names[0]!r} for --{column.flag}.",
                column.flag,
            )
    cells = [file.name.as_posix(), text, label]
    yield str(file.path), {column: cells[index] for column, index in positions.items()}


def _text_of(file: InputFile, options: ReadOptions) -> str:
    where = str(file.path)
    if file.format in ("docx", "pdf"):
        with open_bytes(file) as content:
            if file.format == "docx":
                return office.word_text(content, where)
            return office.pdf_text(content, where, as_written=options.as_written)
    with open_text(file, options.encoding) as stream:
        text = stream.read(limits.MAX_DOCUMENT_CHARACTERS + 1)
    if file.format != "html":
        return text
    limits.check_document_size(len(text), where)
    return html_text(text, where)


def _is_table(text: str, columns: Sequence[Column]) -> bool:
    """Whether a text starts as a table of documents does, which a note that lists results does not."""
    layout = delimited.find_layout(io.StringIO(text, newline=""), columns)
    if layout is None or len(layout.header) < 2:
        return False
    rows = [row for row in layout.below if not (table.is_empty(row) or table.is_decoration(row))]
    whole = [row for row in rows if len(row) == len(layout.header)]
    if count_matches(layout.header, columns[:1]) and len(layout.title) < 5:
        return 2 * len(whole) >= len(rows) > 0
    return (
        not (layout.title or layout.spaced)
        and len(whole) >= max(3, 0.9 * len(rows))
        and is_header(layout.header, whole)
        and sum(max(len(cell.split()) for cell in row) for row in whole) >= 8 * len(whole)
    )
