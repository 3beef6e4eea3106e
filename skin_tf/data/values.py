"""Single cells, from files or from NumPy and pandas, as plain Python values."""

import ast
import datetime
import itertools
import json
import numbers
import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from skin_tf.data import limits
from skin_tf.data.patients import NOTE_BREAK
from skin_tf.errors import UserError

Label = str | int | float | bool

MAX_LITERAL_CHARACTERS = 100_000
_MISSING_WORDS = {
    *(
        "null",
        "(null)",
        "<null>",
        "[null]",
        "\\n",
        "na",
        "n/a",
        "<na>",
        "nan",
        "nat",
        "none",
        "nil",
        "missing",
    ),
    *("undefined", ".", "-", "--", "?", "#n/a", "#div/0!", "#ref!", "#value!", "#name?", "#null!", "#num!"),
}
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_NEGATIVE_NUMBER = re.compile(r"-(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_CONTROLS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(value: Any) -> Any:
    if isinstance(value, np.floating):
        return float(str(value))  # A float32 0.1 stays 0.1.
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def is_missing(value: Any) -> bool:
    """True for None, NaN, pandas' NA and a blank string; not for the strings "NA" and "null"."""
    if isinstance(value, str):
        return not value.strip()
    if isinstance(value, float | np.floating):
        return bool(np.isnan(value))
    pandas = sys.modules.get("pandas")  # Its values cannot exist before it is imported.
    return value is None or (pandas is not None and (value is pandas.NA or value is pandas.NaT))


def spells_missing(value: Any) -> bool:
    """True for what databases and spreadsheets print for a missing value. It may also be meant as written."""
    return isinstance(value, str) and len(value) < 30 and value.strip().lower() in _MISSING_WORDS


def parse_literal(cell: str) -> Any:
    """The list or dict that a cell spells, in JSON or as pandas writes one; else None."""
    cell = cell.strip()
    if not cell.startswith(("[", "(", "{")) or len(cell) >= MAX_LITERAL_CHARACTERS:
        return None
    with suppress(ValueError, RecursionError):
        return json.loads(cell)
    # pandas writes as Python shows, but an array without commas and perhaps with its type's name.
    python = re.sub(r": nan(?=[,}])", ": None", re.sub(r"'\s+'", "', '", cell))
    for spelling in (python, re.sub(r"(?<=[\d\])])\s+(?=[\d\[(])", ",", python.replace("array(", "("))):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return ast.literal_eval(spelling)
    return None


def as_whole_number(value: Any) -> Any:
    """For formats that keep every number as a float. One that may have been rounded stays a float."""
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 10**15 else value


def looks_like_formula(cell: str) -> bool:
    """Whether a spreadsheet would run a cell, but for any apostrophes in front of it."""
    bare = cell.lstrip("'")
    return bool(_FORMULA.match(bare)) and not _NEGATIVE_NUMBER.fullmatch(bare)


def unescaped(cell: Any) -> Any:
    """Undoes `results.formats.as_cell`, which puts an apostrophe before what looks like a formula."""
    return cell[1:] if isinstance(cell, str) and cell.startswith("'") and looks_like_formula(cell) else cell


def id_key(value: Any) -> str:
    """Is equal for one id in two formats, such as 7, 7.0 and "7". Case counts."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def printable(text: str) -> str:
    """Spells out the characters that would steer a terminal. Line breaks stay."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def some_of(items: Iterable[str], separator: str = ", ", most: int = 5) -> str:
    """The first few, for a message."""
    shown = list(itertools.islice(items, most + 1))
    return separator.join(shown if len(shown) <= most else [*shown[:most], "..."])


def as_text(value: Any, where: str) -> str:
    if isinstance(value, str):
        text = str(value)
    elif is_missing(value):
        text = ""
    elif isinstance(value, bytes):
        try:
            text = value.decode()
        except UnicodeDecodeError:
            raise UserError(f"{where}: the text is bytes that are not UTF-8. Decode it first.") from None
    elif isinstance(value, numbers.Number | datetime.date | datetime.time):  # A sheet types such cells.
        text = str(value)
    else:
        raise UserError(f"{where}: the text is a {type(value).__name__}. Give each document as one string.")
    if NOTE_BREAK in text:  # A patient's notes, joined.
        notes = text.count(NOTE_BREAK) + 1
        limits.check_case_size(notes, len(text) - (notes - 1) * len(NOTE_BREAK), where)
    else:
        limits.check_document_size(len(text), where)
    return text
