"""Finds the wanted columns among those that a file has."""

import re
import statistics
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from skin_tf.data.options import FormOptions, ReadOptions
from skin_tf.data.values import unescaped
from skin_tf.errors import UserError

_MAX_NAMES_SHOWN = 60
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060\xad"))


@dataclass(frozen=True)
class Column:
    flag: str  # The option that names it.
    names: tuple[str, ...]  # Alternatives, best first.
    required: bool = True

    @property
    def holds_labels(self) -> bool:
        return self.flag in ("label_column", "label_columns", "fields")


Row = tuple[str, dict[Column, object]]  # Where it is, for messages, and its wanted cells.

# Columns that no option names. Prodigy marks its rows with a hash, and gives its verdict on each label.
VERDICT = Column("", ("answer",), required=False)
FROM_PRODIGY = Column("", ("_task_hash", "_input_hash"), required=False)
FROM_REVIEW = Column("", ("spot_check",), required=False)  # Marks a download of the review app.
CHOSEN_BY = Column("", ("chosen_by",), required=False)  # "model" or "random".
BY_MODEL = "model"


def filled_by(field: str) -> Column:
    """Says who filled a field's cell, in a download of the review app. A model's cell is read as blank."""
    return Column("", (f"{field}_filled_by",), required=False)


class MissingColumnError(UserError):
    def __init__(self, message: str, flag: str = "") -> None:
        super().__init__(message)
        self.flag = flag


def wanted_columns(options: ReadOptions, *, labelled: bool) -> list[Column]:
    """The text's column comes first."""

    def named(*flags: str) -> list[Column]:
        given = {flag: getattr(options, flag) or () for flag in flags}
        return [
            Column(flag, (name,))
            for flag, names in given.items()
            for name in ((names,) if isinstance(names, str) else names)
        ]

    columns = [
        Column("text_column", (options.text_column or "text",)),
        *named("line_column"),
        Column("id_column", (options.id_column or "id",), bool(options.id_column or options.line_column)),
        *named("patient_column", "date_column", "keep_columns"),
    ]
    if (
        labelled or options.patient_column
    ):  # A patient's labels may have rows of their own, to be passed over.
        labels = named("label_columns", "label_column") or [Column("label_column", ("label", "labels"))]
        if isinstance(options, FormOptions):
            labels = [
                Column("fields", (name,), name not in options.optional_fields)
                for name in options.field_columns
            ]
        columns += [Column(column.flag, column.names, labelled and column.required) for column in labels]
    if labelled:
        columns += named("group_column", "evidence_column", "subgroup_columns")
        used = {fold(name) for column in columns if column.flag != "keep_columns" for name in column.names}
        columns += [VERDICT, FROM_PRODIGY] * ("answer" not in used) + [CHOSEN_BY]
        columns += [filled_by(column.names[0]) for column in columns if column.flag == "fields"]
    texts = {fold(name) for name in (*columns[0].names, *options.text_parts)}
    for column in columns:
        if labelled and column.holds_labels and fold(column.names[0]) in texts:
            raise UserError(f"--{column.flag} names the column with the text. Give the one with the labels.")
    return [*columns, FROM_REVIEW]


def visible(name: str) -> str:
    """Removes the differences of Unicode form that people do not see, and spaces at the ends."""
    return (name if name.isascii() else unicodedata.normalize("NFKC", name).translate(_INVISIBLE)).strip()


def fold(name: str) -> str:
    """Removes the differences of case and spacing too."""
    return " ".join(visible(name).split()).casefold()


def fold_name(cell: str) -> str:
    """As `fold`, for a column's name. Something invisible before its quotes keeps them from being parsed."""
    return unescaped(fold(cell).strip('"')) if len(cell) < 1000 else ""


def count_matches(header: Sequence[str], columns: Sequence[Column]) -> int:
    found = set(map(fold_name, header))
    return sum(any(fold_name(name) in found for name in column.names) for column in columns if column.flag)


def locate(header: Sequence[str], columns: Sequence[Column], source: object) -> dict[Column, int]:
    """Returns the position of each column that is there."""
    folded = [fold_name(name) for name in header]
    positions = {}
    for column in columns:
        for name, wanted in zip(column.names, map(fold_name, column.names), strict=True):
            matches = [index for index, found in enumerate(folded) if found == wanted]
            matches = [index for index in matches if header[index] == name] or matches
            if len(matches) > 1 and column.flag:
                raise UserError(f"{source} has {len(matches)} columns named {name!r}. Rename all but one.")
            if matches:
                positions[column] = matches[0]
                break
    return positions


def require(
    header: Sequence[str],
    columns: Sequence[Column],
    source: object,
    below: Sequence[Sequence[str]] | None = None,
) -> dict[Column, int]:
    """As `locate`, but a required column must be there. Give the rows `below` a header that may be data."""
    positions = locate(header, columns, source)
    for column in columns:
        if column.required and column not in positions:
            sure = below is None or count_matches(header, columns) > 1 or is_header(header, below)
            raise MissingColumnError(
                f"{source} has no column {' or '.join(map(repr, column.names))}. "
                f"{_describe(header if sure else [])} Name the right one with --{column.flag}.",
                column.flag,
            )
    return positions


def is_header(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether a row is unlike those below it. If not, it may be a document, which no message may quote."""
    below = [other for other in below if list(other) != list(row)]
    for index, cell in enumerate(map(str.strip, row)):
        values = [other[index].strip() for other in below if index < len(other) and other[index].strip()]
        if not cell:
            continue
        if _looks_like_data(cell) or re.sub(r"\d+", "0", cell) in {
            re.sub(r"\d+", "0", each) for each in values if len(each) <= 80
        }:
            return False
        words = statistics.median(len(value.split()) for value in values) if values else 0
        if " " in cell and (not below or 2 <= words <= 2 * len(cell.split())) and not _is_a_title(cell):
            return False
    return True


def _describe(header: Sequence[str]) -> str:
    names = [name.strip() for name in header if name.strip()]
    shown = [name for name in names if _looks_like_name(name)][:_MAX_NAMES_SHOWN]
    if not shown:
        return (
            "Its first row looks like data, so is not shown here: it must hold the columns' names, in the "
            "--encoding that was given."
        )
    more = f" and {len(names) - len(shown)} more" if len(shown) < len(names) else ""
    return f"Columns found: {', '.join(map(repr, shown))}{more}."


def _is_a_title(cell: str) -> bool:
    """Names of several words mostly end in a word for a column, which a patient's name does not."""
    return bool(re.search(r"(?i)\b(id|name|text|note|label|date|type|code|number|class|report)s?$", cell))


def _looks_like_name(cell: str) -> bool:
    return (
        len(cell) <= 40
        and len(cell.split()) <= 4
        and cell.isprintable()
        and not re.search(r"\d{4}|^\d", cell)
    )


def _looks_like_data(cell: str) -> bool:
    return (
        len(cell) > 80 or len(cell.split()) > 8 or bool(re.search(r"\s\S{4,}[.!](\s|$)|^[-\d./: ]+$", cell))
    )
