"""One document a .txt file. Its id is its path in the folder, and its class the sub-folder."""

from collections.abc import Iterator, Sequence

from skin_tf.data import limits
from skin_tf.data.columns import Column, MissingColumnError, Row, locate
from skin_tf.data.formats import delimited
from skin_tf.data.formats.streams import open_text
from skin_tf.data.options import ReadOptions
from skin_tf.data.sources import InputFile
from skin_tf.errors import UserError

_HEADER = ["id", "text", "label"]
_IF_A_TABLE = "rename it to .csv or .tsv, or name its column of documents with --text_column."


def read(file: InputFile, columns: Sequence[Column], options: ReadOptions) -> Iterator[Row]:
    with open_text(file, options.encoding) as stream:
        text = stream.read(limits.MAX_DOCUMENT_CHARACTERS + 1)
    if delimited.is_table(text, columns):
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
                f"{file.path} has no label. Give a folder with one sub-folder of .txt files for each class. "
                f"If the file is a table, {_IF_A_TABLE}",
                column.flag,
            )
        if column.required and column not in positions:
            raise MissingColumnError(
                f"{file.path} is one document, so has no column {column.names[0]!r}. "
                f"Leave out --{column.flag}.",
                column.flag,
            )
    cells = [file.name.as_posix(), text, label]
    yield str(file.path), {column: cells[index] for column, index in positions.items()}
