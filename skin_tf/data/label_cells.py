"""Cells that hold several labels: delimited, or a list or dict that was saved as text."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

from skin_tf.data.values import is_missing
from skin_tf.errors import UserError

# It may as well be an interval or a row of flags, so it is a list only if a separator is given.
NUMBER_LIST = re.compile(r"\[\s*-?[0-9][-0-9.,\s]*\]")
_NAME_LIST = re.compile(r"""\[\s*(["'].*["'])?\s*\]""", re.DOTALL)
_DICT = re.compile(r"""\{\s*(("[^"]*"|'[^']*'|[0-9]+)\s*:.*)?\}""", re.DOTALL)
_MAX_LENGTH = 100_000


def unpack_label_cell(value: Any, separator: str | None, where: str) -> Any:
    """Returns a list or a dict for a cell that holds several labels, and any other cell as it is."""
    if isinstance(value, str) and len(value) < _MAX_LENGTH:
        cell = value.strip()
        if _NAME_LIST.fullmatch(cell) and (found := _literal(cell)) is not None:
            return found
        if _DICT.fullmatch(cell):
            if (found := _literal(cell)) is None:
                raise UserError(
                    f'{where}: the label starts like a dict, but is not one. Write {{"name": 1}}.'
                )
            return found
        if separator is not None and NUMBER_LIST.fullmatch(cell):
            return cell[1:-1].replace(",", " ").split()
    if separator is None or isinstance(value, list | dict):
        return value
    if is_missing(value):
        return []
    return [part for part in value.split(separator) if part.strip()] if isinstance(value, str) else [value]


def _literal(cell: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    # pandas writes a list or a dict as Python shows it, and an array the same without the commas.
    cell = re.sub(r": nan(?=[,}])", ": None", re.sub(r"'\s+'", "', '", cell))
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return ast.literal_eval(cell)
    return None
