"""A column of dates, whose order of day, month and year is settled from all of it."""

import datetime
import itertools
import re
from collections import defaultdict
from contextlib import suppress
from typing import Any

import numpy as np

from skin_tf.data.date_spellings import DAY_ZERO, is_future, meanings
from skin_tf.data.options import DATE_ORDERS
from skin_tf.data.values import id_key, is_missing, spells_missing
from skin_tf.errors import UserError


class DateColumn:
    """`see` every value, and only then `read` any."""

    def __init__(self, order: str | None = None, date_format: str | None = None) -> None:
        self._given, self._format = order, date_format
        self._orders = {order} if order else set(DATE_ORDERS)
        self._doubts: dict[frozenset[str], str] = {}  # Two orders, and the first row that they differ on.
        self._centuries: set[str] = set()  # Those that --date_format gave to years of two digits.
        # For each sheet, the days of the month in its date cells, and in its cells of text.
        self._days: dict[str, tuple[set[int], set[int]]] = defaultdict(lambda: (set(), set()))

    def see(self, value: Any, where: str) -> None:
        if (found := self._meanings(value)) is None:
            return
        if not found:
            raise UserError(f"{where}: {self._why_unread(id_key(value))}")
        if not self._orders & found.keys():
            wanted = f"--date_order={self._given}" if self._given else "the dates before it"
            raise UserError(
                f"{where}: the order of day and month does not agree with {wanted}. Write all dates one way."
            )
        self._orders = {order for order in self._orders if found.get(order)}
        moment = found[min(self._orders)] if self._orders else None
        if moment and "%y" in (self._format or ""):
            self._centuries.add("future" if is_future(moment) else str(moment.year // 100))
        if moment is None or {"19", "future"} <= self._centuries:
            raise UserError(
                f"{where}: the date is ambiguous, as its year has two digits and may be of either century. "
                "Write years with four. If all are after 2000, give a --date_format, such as '%m/%d/%y'."
            )
        for first, second in itertools.combinations(self._orders, 2):
            if found[first] != found[second]:
                self._doubts.setdefault(frozenset((first, second)), where)
        if ", sheet " in where and moment.day != moment.month:
            typed, written = self._days[where.rpartition(", row")[0]]
            (written if isinstance(value, str) else typed).add(moment.day)

    def read(self, value: Any) -> datetime.datetime | None:
        for orders, where in self._doubts.items():
            if orders <= self._orders:
                choices = " or ".join(f"--date_order={order}" for order in sorted(self._orders))
                raise UserError(
                    f"{where}: the date is ambiguous, and no other shows the order of day, month and year. "
                    f"Give {choices}, or a --date_format, or write dates as 2024-01-31."
                )
        for sheet, (typed, written) in self._days.items():
            if max(typed, default=13) <= 12 < min(written, default=0):
                raise UserError(
                    f"{sheet}: only the dates up to the 12th of a month are date cells, and the others are "
                    "text. So Excel has probably swapped their day and month. Export them as 2024-01-31."
                )
        found = self._meanings(value)
        return None if found is None else found[min(self._orders)]

    def _meanings(self, value: Any) -> dict[str, datetime.datetime | None] | None:
        """None for a blank."""
        if isinstance(value, np.datetime64):
            value = value.astype("datetime64[us]").item()
        if is_missing(value) or spells_missing(value):
            return None
        text = value.isoformat() if isinstance(value, datetime.date) else id_key(value)
        if self._format and not isinstance(value, datetime.date):
            with suppress(ValueError, OverflowError, re.error):
                return dict.fromkeys(DATE_ORDERS, _in_format(text, self._format))
            # A model's format does not bar later files in ISO's, unless the two look alike.
            if self._format.startswith("%Y-%d") or not re.match(r"\d{4}-\d\d-\d\d", text):
                return {}
        return meanings(text, self._given) if len(text) <= 80 else {}

    def _why_unread(self, text: str) -> str:
        if self._format:
            return f"the date does not fit --date_format={self._format}. Correct one of them."
        if re.fullmatch(r"\d{6}", text):
            return "a date of six digits is ambiguous. Give its --date_format, such as '%y%m%d'."
        if re.fullmatch(r"\d{5}(\.\d+)?|\d{10}", text):
            return (
                "the date is a count, which SAS, Stata and Excel start from different days. Export it as "
                "2024-01-31, or for a count of days give --date_format=sas or --date_format=excel."
            )
        return "the date cannot be read. Write it as 2024-01-31, or give a --date_format, such as '%d.%m.%Y'."


def _in_format(text: str, date_format: str) -> datetime.datetime:
    if date_format in DAY_ZERO:
        return DAY_ZERO[date_format] + datetime.timedelta(days=float(text))
    if text.isdigit():  # A number has lost the zero in front, and `strptime` takes fields of any width.
        width = len(datetime.datetime(2000, 1, 1).strftime(date_format))
        if len(text) not in (width - 1, width):
            raise ValueError
        text = text.zfill(width)
    return datetime.datetime.strptime(text, date_format)
