"""Ids that join rows into one patient or note, and the ways in which a spreadsheet damages them."""

import re
from typing import Any

from skin_tf.data.columns import visible
from skin_tf.data.values import id_key
from skin_tf.errors import UserError

_EXCEL_DIGITS = 15
_EXPONENT_FORM = re.compile(r"(?i)\d([.,]\d+)?e\+\d+|\d[.,]\d+e\d+")


def joining_key(value: Any) -> str:
    """Is equal for 7, 7.0 and "7", and for spellings that look the same. Case and leading zeros count."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", " ".join(visible(id_key(value)).split()))


def as_number(key: str) -> str:
    """Is equal for the ways in which a spreadsheet may show one id: 004417, 4417 and 4,417."""
    digits = re.sub(r"[,.' ]", "", key) if re.fullmatch(r"\d{1,3}([,.' ]\d{3})+", key) else key
    return digits.lstrip("0") if digits.isdigit() else key


class RoundingCheck:
    """Refuses ids that were kept as numbers and lost their last digits, so that several became one."""

    def __init__(self, flag: str) -> None:
        self._flag = flag
        # A spreadsheet keeps 15 digits of a number, and shows 6 of one that has 12 or more.
        self._first: dict[int, dict[str, str]] = {
            _EXCEL_DIGITS: {},
            6: {},
        }  # A few ids each, with their rows.

    def add(self, value: Any, where: str) -> None:
        key = joining_key(value)
        if _EXPONENT_FORM.fullmatch(key) or (isinstance(value, float) and abs(value) >= 10**_EXCEL_DIGITS):
            raise self._refusal(where)
        for digits, ids in list(self._first.items()):
            if key.isdigit() and len(key) >= max(digits + 1, 12):
                if key[digits:].strip("0"):
                    del self._first[digits]  # One id that kept its digits clears the column.
                elif len(ids) < 3:
                    ids.setdefault(key, where)

    def finish(self) -> None:
        for digits, ids in self._first.items():
            if len(ids) > 1 and sum(len(key) - digits for key in ids) > 2:  # Too many zeros for chance.
                raise self._refusal(next(iter(ids.values())))

    def _refusal(self, where: str) -> UserError:
        return UserError(
            f"{where}: a spreadsheet has rounded the ids in --{self._flag}, as when it shows 1.2E+11, "
            "so different ones may have become the same. Export them again, and keep that column as text."
        )
