"""Dates as people write them. A whole column settles whether the day or the month comes first."""

import datetime
import functools
import numbers
import re
import warnings
from contextlib import suppress
from typing import Any

import numpy as np

from skin_tf.data.options import DATE_ORDERS
from skin_tf.data.values import is_missing, spells_missing
from skin_tf.errors import UserError

_THREE_NUMBERS = re.compile(
    r"(?:[A-Za-z]+\.?,? )?(\d\d?)([-/. ]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d/.]\d|\d)(.*)"
)
_NUMBER = re.compile(r"\d+(\.\d+)?")
# SAS puts a colon before the time, and Oracle dots inside it.
_RESPELLINGS = [
    (re.compile(r"^(\d\d?[A-Za-z]{3}\d{2,4}):"), r"\1 "),
    (re.compile(r" (\d\d?)\.(\d\d)\.(\d\d)(?=[. ]|$)(?<=.{15})"), r" \1:\2:\3"),
]


class DateColumn:
    """`see` every value, and only then `read` any."""

    def __init__(self, order: str | None = None) -> None:
        self._given = order
        self._orders = {order} if order else set(DATE_ORDERS)
        self._differ: dict[
            frozenset[str], str
        ] = {}  # Two orders, and the first row that they read differently.

    def see(self, value: Any, where: str) -> None:
        if (readings := _readings(value, self._given)) is None:
            return
        if not readings:
            raise UserError(f"{where}: the date cannot be read. Write it as 2024-01-31, or leave it blank.")
        if not self._orders & readings.keys():
            wanted = f"--date_order={self._given}" if self._given else "the dates before it"
            raise UserError(
                f"{where}: the order of day and month does not agree with {wanted}. Write all dates one way."
            )
        self._orders &= readings.keys()
        for first in self._orders:
            for second in self._orders:
                if readings[first] != readings[second]:
                    self._differ.setdefault(frozenset((first, second)), where)

    def read(self, value: Any) -> datetime.datetime | None:
        for orders, where in self._differ.items():
            if orders <= self._orders:
                choices = " or ".join(f"--date_order={order}" for order in sorted(self._orders))
                raise UserError(
                    f"{where}: the date is ambiguous, and no other shows whether the day or the month comes "
                    f"first. Give {choices}, or write dates as 2024-01-31."
                )
        readings = _readings(value, self._given)
        return None if readings is None else readings[min(self._orders)]


def _readings(value: Any, given: str | None) -> dict[str, datetime.datetime] | None:
    """What a value means in each order that it can be read in; None if it is blank."""
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    if is_missing(value) or spells_missing(value):
        return None
    if isinstance(value, datetime.date):
        value = value.isoformat()
    if not isinstance(value, str | numbers.Number) or len(str(value)) > 80:
        return {}
    return _readings_of_text(" ".join(str(value).split()), given)


@functools.lru_cache(maxsize=2**14)
def _readings_of_text(text: str, given: str | None) -> dict[str, datetime.datetime]:
    if not (match := _THREE_NUMBERS.fullmatch(text)):
        return dict.fromkeys(DATE_ORDERS, moment) if (moment := _parse(text)) else {}
    first, sign, second, third, time = match.groups()
    spelled = {"dmy": (third, second, first), "mdy": (third, first, second)}
    if len(third) == 2 and (sign == "-" or given == "ymd"):  # With other signs the year is never first.
        spelled["ymd"] = first, second, third
    readings = {}
    for order, (year, month, day) in spelled.items():
        with suppress(ValueError):
            date = datetime.date(int(year) if len(year) == 4 else _full_year(int(year)), int(month), int(day))
            if moment := _parse(date.isoformat() + time):
                readings[order] = moment
    return readings


def _parse(text: str) -> datetime.datetime | None:
    with suppress(ValueError, OverflowError):
        if _NUMBER.fullmatch(text):
            return _from_number(text)
        return datetime.datetime.fromisoformat(text)
    from dateutil import parser

    for pattern, spelling in _RESPELLINGS:
        text = pattern.sub(spelling, text)
    with suppress(ValueError, OverflowError), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Of time zones' names.
        moment = parser.parse(text, default=datetime.datetime(4, 1, 1))
        if moment.year != 4:  # Else the text has no year.
            return moment if str(moment.year) in text else moment.replace(year=_full_year(moment.year % 100))
    return None


def _from_number(text: str) -> datetime.datetime | None:
    digits, number = text.partition(".")[0], float(text)
    if len(digits) in (4, 6, 8, 12, 14) and digits.startswith(("19", "20")):  # 2024, 20240131, with a time.
        with suppress(ValueError):
            return datetime.datetime.strptime(digits, "%Y%m%d%H%M%S"[: len(digits) - 2])
    if 10_000 <= number < 80_000:  # A spreadsheet's cell that has lost its format.
        return datetime.datetime(1899, 12, 30) + datetime.timedelta(days=number)
    if len(digits) in (9, 10, 12, 13):  # Unix time, which pandas writes to JSON in milliseconds.
        return datetime.datetime.fromtimestamp(number / (1000 if len(digits) > 10 else 1), datetime.UTC)
    return None


def _full_year(year: int) -> int:
    """A note is not from the future."""
    return 2000 + year if 2000 + year <= datetime.date.today().year + 1 else 1900 + year
