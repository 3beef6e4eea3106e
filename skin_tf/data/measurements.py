"""Signs that a column holds measurements or dates, which would be learnt badly as classes."""

import datetime
import re
import shlex
from collections import Counter
from collections.abc import Sequence
from typing import Any

from skin_tf.data.date_spellings import lacks_day, meanings
from skin_tf.data.fields import is_not_stated
from skin_tf.data.quantities import written_number
from skin_tf.data.values import id_key, is_missing, plain

_LONGEST_SCALE = 11  # As from 0 to 10.
_NEARLY_ALL = 0.8
_TEXTS_COMPARED = 200
_NUMBER_IN_TEXT = re.compile(r"[0-9]{1,15}(?:[.,][0-9]{1,15})?")


def likely_kind(cells: Sequence[Any], texts: Sequence[str]) -> str | None:
    """Returns "number" or "date" if the cells look like that, and None if they may well be classes."""
    filled = {
        row: cell
        for row, cell in enumerate(map(plain, cells))
        if not (is_missing(cell) or is_not_stated(cell))
    }
    if not filled or any(isinstance(cell, list | tuple | set | dict) for cell in filled.values()):
        return None
    spellings = set(map(id_key, filled.values()))
    varied = len(spellings) > min(_LONGEST_SCALE, max(len(filled) / 2, 3))
    if any(isinstance(cell, datetime.date) for cell in filled.values()):
        return "date"
    if varied and sum(map(_is_date, spellings)) >= _NEARLY_ALL * len(spellings):
        return "date"
    if not varied or any(re.match(r"0[0-9]", each) for each in spellings):
        return None
    written = {row: written_number(cell) for row, cell in filled.items()}
    numbers = {row: min(each.readings.values()) for row, each in written.items() if each}
    units = {each.unit for each in written.values() if each} - {""}  # Many are codes, as in 1a, 1b and 2c.
    if len(numbers) < _NEARLY_ALL * len(filled) or len(units) > 1:
        return None
    return "number" if _are_measurements(numbers, texts) else None


def kind_advice(column: str, kind: str) -> str:
    as_values, as_classes = (shlex.quote(f"{column}:{each}") for each in (kind, "choice"))
    return (
        f"The column {column!r} looks like {'dates' if kind == 'date' else 'measurements'}, and as classes "
        f"they would be learnt badly. To find each in its text, give --fields={as_values}. If they really "
        f"are classes, give --fields={as_classes}."
    )


def _is_date(spelling: str) -> bool:
    has_year = re.search(r"(19|20)\d\d|\d/\d+/\d|\d-[A-Za-z]{3}-\d", spelling)
    if not has_year or len(spelling) > 80 or re.fullmatch(r"\d{9,}|\d{,7}(\.\d+)?", spelling):
        return False
    return bool(meanings(spelling, None)) and not lacks_day(spelling)


def _are_measurements(numbers: dict[int, float], texts: Sequence[str]) -> bool:
    counts = Counter(numbers.values())
    low, high = min(counts), max(counts)
    whole = all(value.is_integer() for value in counts)
    if len(counts) <= _LONGEST_SCALE and all((2 * value).is_integer() for value in counts):
        return False  # A scale, perhaps with half points.
    if whole and low in (0, 1) and high - low + 1 == len(counts):
        return False  # Classes that were numbered.
    close_together = high - low <= 4 * len(counts)
    same_width = low >= 100 and len(str(int(low))) == len(str(int(high)))
    if same_width and not close_together and len(counts) <= _NEARLY_ALL * len(numbers):
        return False  # Codes, such as 428.0 or 8140.
    many_rare = sum(count == 1 for count in counts.values()) >= len(counts) / 5
    return (many_rare and (not whole or (close_together and low >= 10))) or _are_quoted(numbers, texts)


def _are_quoted(numbers: dict[int, float], texts: Sequence[str]) -> bool:
    """Whether a row's number is in its own text far more often than in another's."""
    rows = [row for row, value in numbers.items() if value][:_TEXTS_COMPARED]  # Zero is written as "no".
    held = [{float(each.replace(",", ".")) for each in _NUMBER_IN_TEXT.findall(texts[row])} for row in rows]
    own = sum(abs(numbers[row]) in held[at] for at, row in enumerate(rows))
    other = sum(abs(numbers[row]) in held[at - len(rows) // 2] for at, row in enumerate(rows))
    return own - other > 0.4 * (len(rows) - other)
