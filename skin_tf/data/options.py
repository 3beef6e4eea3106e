"""How to read input files. Each field is a command-line flag of the same name."""

import io
import re
from dataclasses import dataclass, field
from typing import Any, Self

from skin_tf.errors import UserError

DATE_ORDERS = ("dmy", "mdy", "ymd")
AS_WRITTEN = "To read it as it stands, give --as_written."


def _option(default: Any, description: str, **rules: Any) -> Any:
    return field(default=default, metadata={"help": description, **rules})


@dataclass(frozen=True)
class ReadOptions:
    text_column: str | None = _option(None, "Column with the document, or several: a,b (default: text).")
    label_column: str | None = _option(None, "Column with the label (default: label or labels).")
    id_column: str | None = _option(None, "Column with the id (default: id, else the row number).")
    group_column: str | None = _option(None, "Rows that share this column, such as a patient, share a split.")
    keep_columns: tuple[str, ...] = _option((), "Input columns to copy to the predictions.")
    encoding: str = _option("utf-8", "Encoding of text files, such as cp1252 or utf-16.")
    label_separator: str | None = _option(None, "Multi-label: what separates the labels in one cell.")
    label_columns: tuple[str, ...] = _option((), "Multi-label: one 0/1 column per label; blank is unknown.")
    sheet: str | None = _option(None, "Sheet of a workbook (default: the one with the columns).")
    label_files: tuple[str, ...] = _option((), "Tables of patients' labels, or the judgments of n2c2 2008.")
    label_source: str | None = _option(None, "n2c2 2008: textual or intuitive judgments.")
    patient_column: str | None = _option(None, "Rows that share this column are one case, with one result.")
    date_column: str | None = _option(None, "Column with the date that orders a patient's notes.")
    date_order: str | None = _option(None, "How to read a date such as 01/02/03.", choices=DATE_ORDERS)
    date_format: str | None = _option(None, "How dates are written, as in %y%m%d; or sas or excel for days.")
    line_column: str | None = _option(None, "Rows with one id are pieces of a note, in this column's order.")
    evidence_column: str | None = _option(None, "Highlights to learn from: offsets, or pasted passages.")
    subgroup_columns: tuple[str, ...] = _option((), "Columns to give scores by, such as a site.")
    missing_values: tuple[str, ...] = _option((), "Cells to read as blank, such as NULL.")
    as_written: bool = _option(False, "Read texts and labels that look like a faulty export.", kind=bool)
    allow_empty: bool = _option(False, "Let predict succeed when there is no input.", kind=bool)

    def __post_init__(self) -> None:
        for name in ("keep_columns", "label_columns", "label_files", "subgroup_columns", "missing_values"):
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
        if self.date_column and not self.patient_column:
            raise UserError("--date_column orders a patient's notes, so it needs --patient_column.")
        if self.date_order not in (None, *DATE_ORDERS):
            raise UserError(f"--date_order must be one of {', '.join(DATE_ORDERS)}.")
        if self.date_format and not re.fullmatch(r"sas|excel|.*%[YyG].*", self.date_format):
            raise UserError(
                "--date_format needs a year, as in '%d.%m.%Y'. For day numbers, give sas or excel."
            )

    @property
    def names_columns(self) -> bool:
        return any(value for name, value in vars(self).items() if name.endswith(("_column", "_columns")))

    @property
    def text_parts(self) -> list[str]:
        """The columns that --text_column names, unless one column has that very name."""
        return [name.strip() for name in (self.text_column or "text").split(",") if name.strip()]

    @property
    def patient_is_id(self) -> bool:
        """Whether one column is both, so that the notes have no ids of their own."""
        return (self.id_column or "id").casefold() == (self.patient_column or "").casefold()

    def without(self, *names: str) -> Self:
        """Returns these options with some put back to their defaults."""
        return type(self)(**{name: value for name, value in vars(self).items() if name not in names})


@dataclass(frozen=True)
class FormOptions(ReadOptions):
    """Reads a form's columns in place of a label's. Made by `fields.with_fields`."""

    field_columns: tuple[str, ...] = ()
    optional_fields: tuple[str, ...] = ()
