"""Finds the wanted columns among those that a file has."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from skin_tf.data.options import ReadOptions
from skin_tf.errors import UserError

_MAX_NAMES_SHOWN = 60


@dataclass(frozen=True)
class Column:
    flag: str  # The option that names it.
    names: tuple[str, ...]  # Alternatives, best first.
    required: bool = True


Row = tuple[str, dict[Column, object]]  # Where it is, for messages, and its wanted cells.


class MissingColumnError(UserError):
    pass


def wanted_columns(options: ReadOptions, *, labelled: bool) -> list[Column]:
    columns = [
        Column("text_column", (options.text_column or "text",)),
        Column("id_column", (options.id_column or "id",), required=bool(options.id_column)),
        *(Column("keep_columns", (name,)) for name in options.keep_columns),
    ]
    if labelled and options.label_columns:
        columns += [Column("label_columns", (name,)) for name in options.label_columns]
    elif labelled:
        names = (options.label_column,) if options.label_column else ("label", "labels")
        columns.append(Column("label_column", names))
    if labelled and options.group_column:
        columns.append(Column("group_column", (options.group_column,)))
    for column in columns:
        if column.flag.startswith("label") and fold(columns[0].names[0]) == fold(column.names[0]):
            raise UserError(f"--{column.flag} names the column with the text. Give the one with the labels.")
    return columns


def fold(name: str) -> str:
    """Removes the differences of case, spacing and Unicode form that people do not see."""
    return " ".join(unicodedata.normalize("NFC", name).replace("\ufeff", "").split()).casefold()


def count_matches(header: Sequence[str], columns: Sequence[Column]) -> int:
    found = {fold(name) for name in header if len(name) < 1000}
    return sum(any(fold(name) in found for name in column.names) for column in columns)


def locate(header: Sequence[str], columns: Sequence[Column], source: object) -> dict[Column, int]:
    """Returns the position of each column that is there."""
    folded = [fold(name) for name in header]
    positions = {}
    for column in columns:
        for name in column.names:
            matches = [index for index, found in enumerate(folded) if found == fold(name)]
            matches = [index for index in matches if header[index] == name] or matches
            if len(matches) > 1:
                raise UserError(f"{source} has {len(matches)} columns named {name!r}. Rename all but one.")
            if matches:
                positions[column] = matches[0]
                break
    return positions


def require(header: Sequence[str], columns: Sequence[Column], source: object) -> dict[Column, int]:
    """As `locate`, but a required column must be there."""
    positions = locate(header, columns, source)
    for column in columns:
        if column.required and column not in positions:
            raise MissingColumnError(
                f"{source} has no column {' or '.join(map(repr, column.names))}. {_describe(header)} "
                f"Name the right one with --{column.flag}."
            )
    return positions


def _describe(header: Sequence[str]) -> str:
    """Lists the names, unless they may be the first document of a file that has no header."""
    names = [name.strip() for name in header if name.strip()]
    plain = [name for name in names if _looks_like_name(name)]
    if not plain or any(_looks_like_data(name) for name in names):
        return "Its first row looks like data, so is not shown here: it must hold the columns' names."
    shown = plain[:_MAX_NAMES_SHOWN]
    more = f" and {len(names) - len(shown)} more" if len(shown) < len(names) else ""
    return f"Columns found: {', '.join(map(repr, shown))}{more}."


def _looks_like_name(cell: str) -> bool:
    return len(cell) <= 40 and len(cell.split()) <= 3 and not re.search(r"\d{4}|^\d", cell)


def _looks_like_data(cell: str) -> bool:
    return len(cell) > 80 or len(cell.split()) > 8 or bool(re.search(r"\s\S{4,}[.!](\s|$)", cell))
