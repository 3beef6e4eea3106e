"""How to read input files. Each field is a command-line flag of the same name."""

import io
from dataclasses import dataclass, field
from typing import Any

from skin_tf.errors import UserError


def _option(default: Any, description: str) -> Any:
    return field(default=default, metadata={"help": description})


@dataclass(frozen=True)
class ReadOptions:
    text_column: str | None = _option(None, "Column with the document (default: text).")
    label_column: str | None = _option(None, "Column with the label (default: label or labels).")
    id_column: str | None = _option(None, "Column with the id (default: id, else the row number).")
    group_column: str | None = _option(None, "Rows that share this column, such as a patient, share a split.")
    keep_columns: tuple[str, ...] = _option((), "Input columns to copy to the predictions.")
    encoding: str = _option("utf-8", "Encoding of text files, such as cp1252 or utf-16.")
    label_separator: str | None = _option(None, "Multi-label: what separates the labels in one cell.")
    label_columns: tuple[str, ...] = _option((), "Multi-label: one 0/1 column per label; blank is unknown.")
    sheet: str | None = _option(None, "Sheet of an .xlsx file (default: the one with the columns).")
    label_files: tuple[str, ...] = _option((), "n2c2 2008: files or patterns with the judgments.")
    label_source: str | None = _option(None, "n2c2 2008: textual or intuitive judgments.")

    def __post_init__(self) -> None:
        for name in ("keep_columns", "label_columns", "label_files"):
            value = getattr(self, name)  # Lists come from JSON and from flags.
            object.__setattr__(self, name, (value,) if isinstance(value, str) else tuple(value or ()))
        try:
            io.TextIOWrapper(io.BytesIO(), encoding=self.encoding)
        except LookupError:
            raise UserError(
                f"--encoding={self.encoding} is not a text encoding. Try utf-8, cp1252 or utf-16."
            ) from None
        if self.label_columns and (self.label_column or self.label_separator):
            raise UserError("Give either --label_columns, or --label_column and --label_separator, not both.")
        if self.label_separator == "":
            raise UserError("--label_separator is empty. Give the text between two labels, such as ';'.")
