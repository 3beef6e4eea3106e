"""Cells that hold several labels: delimited, or a list or dict that was saved as text."""

import re
from collections.abc import Sequence
from typing import Any

from skin_tf.data.values import MAX_LITERAL_CHARACTERS, is_missing, parse_literal, plain
from skin_tf.errors import UserError

# It may as well be an interval or a row of flags, so it is a list only if a separator is given.
NUMBER_LIST = re.compile(r"\[\s*-?[0-9][-0-9.,\s]*\]")
BARE_LIST = re.compile(r"\[[^\[\]]*\]|\{[^{}]*\}")  # As Spark and PostgreSQL print one, with no quotes.
_NAME_LIST = re.compile(r"""\[\s*(["'].*["'],?)?\s*\]|[({]\s*["'].*["'],?\s*[)}]|\(\)""", re.DOTALL)
_DICT = re.compile(r"""\{\s*(("[^"]*"|'[^']*'|[0-9]+)\s*:.*)?\}""", re.DOTALL)
_FLAG = re.compile(r"(?i)(-?1|0)(\.0*)?|true|false|nan|none|null")


def unpack_label_cell(value: Any, separator: str | None, where: str) -> Any:
    """Returns a list or a dict for a cell that holds several labels, and any other cell as it is."""
    if isinstance(value, str) and len(value) < MAX_LITERAL_CHARACTERS:
        cell = value.strip()
        if _DICT.fullmatch(cell) and not (separator and cell == "{}"):
            if (value := parse_literal(cell)) is None:
                raise UserError(
                    f'{where}: the label starts like a dict, but is not one. Write {{"name": 1}}.'
                )
        elif _NAME_LIST.fullmatch(cell) and isinstance(found := parse_literal(cell), list | tuple | set):
            return list(found)
        elif separator is not None and NUMBER_LIST.fullmatch(cell):
            return cell[1:-1].replace(",", " ").split()
        elif separator is not None and BARE_LIST.fullmatch(cell):
            return [part.strip().strip('"') for part in cell[1:-1].split(separator) if part.strip()]
    if isinstance(value, dict) and len(value) == 1 and isinstance(inner := next(iter(value.values())), list):
        return inner  # Annotation tools wrap the list: {"choices": [...]}.
    if separator is None or isinstance(value, list | dict):
        return value
    if is_missing(value):
        return []
    return (
        [part.strip() for part in value.split(separator) if part.strip()]
        if isinstance(value, str)
        else [value]
    )


def as_flag_table(cells: Sequence[Any], classes: Sequence[Any] | None) -> list[list[Any] | None] | None:
    """Returns each row's flags, if the cells are equally long rows of 0 and 1 and make no sense otherwise.

    `classes` are those of a multi-label task that is known already. A blank cell gives None.
    """
    table: list[list[Any] | None] = []
    for cell in map(plain, cells):
        if isinstance(cell, str) and cell.strip():
            bracketed = cell.strip()[0] in "[({"
            cell = re.findall(r"[^\s,;|]+", cell.strip().strip("[](){}"))
            if len(cell) < (2 if bracketed else 3):  # 1,0 may be a number.
                return None
        if is_missing(cell) or (isinstance(cell, list | tuple) and not cell):
            table.append(None)
        elif isinstance(cell, list | tuple) and all(_FLAG.fullmatch(str(plain(flag))) for flag in cell):
            table.append([str(plain(flag)).lower().rstrip(".") for flag in cell])
        else:
            return None
    rows = {tuple(row) for row in table if row}
    if len({len(row) for row in rows}) != 1:
        return None
    repeats_a_value = any(len(set(row)) < len(row) for row in rows)
    differ_only_in_order = len(set(map(frozenset, rows))) == 1 < len(rows) and not any(
        cell == [] for cell in cells if isinstance(cell, list)
    )
    not_classes = classes is not None and not {"0", "1"} & set(map(str, classes)) and len(min(rows)) > 1
    return table if repeats_a_value or differ_only_in_order or not_classes else None
