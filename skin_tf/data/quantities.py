"""A field's column of numbers or dates, as people type them."""

import datetime
import decimal
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from skin_tf.data.date_spellings import lacks_day
from skin_tf.data.dates import DateColumn
from skin_tf.data.fields import NOT_STATED, is_not_stated
from skin_tf.data.options import ReadOptions
from skin_tf.data.rows import FilledCell
from skin_tf.data.values import id_key, some_of, spells_missing
from skin_tf.errors import UserError

_MAX_CHARACTERS = 80
_NUMBER = re.compile(
    r"((approx(imately)?|about|around|circa|ca?)\.?|[~≈])? ?"
    r"(?P<sign>[-+]?) ?(?P<digits>[.,]?[0-9]+([.,' ][0-9]+)*)\.?(?P<exponent>e[-+]?[0-9]{1,3})? ?"
    r"(?P<unit>(%|°|[^\W\d_])([^\W\d_]|[/°]|(?<=m)[23])*)?\.?"
)
_BOUND = re.compile(r"[<>≤≥]|\b(less|more|under|over|least|most|up to)\b|\d\+$")
_RANGE = re.compile(r"\d ?(-|to|or) ?\d")
_SIGNS = str.maketrans({"−": "-", "–": "-", "‐": "-", "’": "'"})


class WrittenNumber(NamedTuple):
    readings: dict[str, float]  # By the decimal mark under which it makes sense.
    unit: str = ""


class _Faults:
    """Gathers a column's bad cells by cause. No cell is quoted, as it may be about a patient."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._places: dict[str, list[str]] = defaultdict(list)

    def add(self, cause: str, cell: FilledCell) -> None:
        self._places[cause].append(cell.where)

    def finish(self) -> None:
        if self._places:
            raise UserError(
                "\n".join(
                    f"The column {self._name!r}, in {some_rows(places)}: {cause}"
                    for cause, places in self._places.items()
                )
            )


def some_rows(places: Sequence[str]) -> str:
    """Names the first few, and their file once."""
    source = places[0].rpartition(", ")[0]
    shortened = (place.removeprefix(f"{source}, ") if at else place for at, place in enumerate(places))
    return some_of(shortened) + (f" ({len(places):,} cells)" if len(places) > 5 else "")


def written_number(value: Any) -> WrittenNumber | None:
    """What one cell may mean, or None if it is not one number."""
    if isinstance(value, int | float | decimal.Decimal) and not isinstance(value, bool):
        number = float(decimal.Decimal(value))  # A whole number that is too large becomes infinite.
        return WrittenNumber(dict.fromkeys(".,", number)) if math.isfinite(number) else None
    if not (found := _NUMBER.fullmatch(_tidy(value))):
        return None
    readings = {}
    for mark, other in (".,", ",."):
        whole, _, fraction = found["digits"].partition(mark)
        grouped = rf"[0-9]*|[1-9][0-9]{{0,2}}([{other}' ][0-9]{{3}})+"
        if re.fullmatch(grouped, whole) and (not fraction or fraction.isdigit()):
            digits = re.sub(r"\D", "", whole)
            readings[mark] = float(f"{found['sign']}0{digits}.{fraction}{found['exponent'] or ''}")
    if not readings or not all(map(math.isfinite, readings.values())):
        return None
    return WrittenNumber(readings, found["unit"] or "")


def read_numbers(name: str, cells: Sequence[FilledCell]) -> list[float]:
    """NaN for "not stated". Whether 1,250 has a decimal comma is settled from the whole column."""
    faults = _Faults(name)
    written = [written_number(cell.value) for cell in cells]
    numbers = [each for each in written if each]
    marks = {mark for each in numbers if len(each.readings) == 1 for mark in each.readings}
    units = {each.unit for each in numbers}
    values = []
    for cell, number in zip(cells, written, strict=True):
        value: float | None = math.nan
        if number is None:
            if not is_not_stated(cell.value):
                faults.add(_why_no_number(cell.value), cell)
        elif len(units) > 1 and number.unit and not _names_unit(name, number.unit):
            faults.add(
                "the cell has a unit that others lack. Write just the number, in the column's unit.", cell
            )
        elif (value := _settled(number.readings, marks)) is None:
            faults.add(
                "a comma or a point before three digits may mark either decimals or thousands. Write 1250 "
                "or 1.25.",
                cell,
            )
        values.append(math.nan if value is None else _as_typed(value))
    faults.finish()
    return values


def read_dates(name: str, cells: Sequence[FilledCell], options: ReadOptions) -> list[float]:
    """Each date as the number yyyymmdd, and NaN for "not stated"."""
    faults, column = _Faults(name), DateColumn(options.date_order, options.date_format)
    first_cause = None
    for cell in (cell for cell in cells if not is_not_stated(cell.value)):
        if spells_missing(cell.value):
            faults.add(_if_missing(cell.value), cell)
        elif not options.date_format and lacks_day(id_key(cell.value)):
            faults.add("the date has no day. Complete it, or leave the cell blank.", cell)
        else:
            try:
                column.see(cell.value, cell.where)
            except UserError as error:
                cause = str(error).removeprefix(f"{cell.where}: ")
                if cause == (first_cause := first_cause or cause):  # Other causes may follow from this one.
                    faults.add(cause, cell)
    faults.finish()
    try:
        moments = [None if is_not_stated(cell.value) else column.read(cell.value) for cell in cells]
    except UserError as error:
        raise UserError(f"The column {name!r}, in {error}") from None
    return [
        math.nan if each is None else each.year * 10_000 + each.month * 100 + each.day for each in moments
    ]


def _tidy(value: Any) -> str:
    if not isinstance(value, str) or len(value) > _MAX_CHARACTERS or re.search(r"\d[⁰¹²³⁴-⁹]", value):
        return ""  # A raised digit would be taken for one more digit.
    return " ".join(unicodedata.normalize("NFKC", value).translate(_SIGNS).lower().split())


def _settled(readings: dict[str, float], marks: set[str]) -> float | None:
    """`marks` are the decimal marks that the column's other cells show."""
    if len(set(readings.values())) == 1:
        return next(iter(readings.values()))
    has_point = abs(readings["."]) < abs(readings[","])
    if has_point:
        return None if "," in marks else readings["."]
    return readings[min(marks)] if len(marks) == 1 else None


def _as_typed(value: float) -> float:
    """Undoes a formula's or a 32-bit column's noise, as in 0.10000000149, which no text would hold."""
    short = float(f"{value:.6g}")
    return short if abs(short) < 1e38 and float(np.float32(short)) == value else float(f"{value:.15g}")


def _names_unit(name: str, unit: str) -> bool:
    """As size_cm does cm, and albumin_g_dl does g/dL but not g."""
    words, parts = (re.findall(r"[^\W_]+|%", each) for each in (_tidy(name), unit))
    return words[-len(parts) :] == parts if parts else False


def _why_no_number(value: Any) -> str:
    if spells_missing(value):
        return _if_missing(value)
    if isinstance(value, datetime.date | datetime.time):
        return "the cell is a date, which a spreadsheet makes of 2-3 or 3.5. Type the number again."
    if _BOUND.search(_tidy(value)) or _RANGE.search(_tidy(value)):
        return "the cell is a bound or a range. Write the one number that counts, or leave it blank."
    return f"the cell is not one number. Write one in digits, or '{NOT_STATED}', or leave it blank."


def _if_missing(word: str) -> str:
    return (
        f"the cell says {word.strip()!r}. If nobody filled it in, give --missing_values={word.strip()!r}. "
        f"If the text does not say, write '{NOT_STATED}'."
    )
