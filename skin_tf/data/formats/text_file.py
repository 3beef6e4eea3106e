"""One document a .txt file. Its id is its path in the folder, and its class the sub-folder."""

from collections.abc import Iterator, Sequence

from skin_tf.data import limits
from skin_tf.data.columns import Column, Row, require
from skin_tf.data.formats.streams import open_text, wrong_encoding
from skin_tf.data.options import ReadOptions
from skin_tf.data.paths import InputFile
from skin_tf.errors import UserError


def read(file: InputFile, columns: Sequence[Column], options: ReadOptions) -> Iterator[Row]:
    name = file.path.relative_to(file.root)
    label = name.parts[0] if len(name.parts) > 1 else None
    if label is None and any(column.flag == "label_column" for column in columns):
        raise UserError(
            f"{file.path} has no label. Give a folder with one sub-folder of .txt files for each class. "
            "If the file is a table, rename it to .csv or .tsv."
        )
    positions = require(["id", "text", "label"], columns, file.path)
    with open_text(file.path, options.encoding) as stream:
        text = stream.read(limits.MAX_DOCUMENT_CHARACTERS + 2).removeprefix("\ufeff")
    if "\0" in text[:4]:
        raise wrong_encoding(file.path, options.encoding)
    cells = [name.as_posix(), text, label]
    yield str(file.path), {column: cells[index] for column, index in positions.items()}
