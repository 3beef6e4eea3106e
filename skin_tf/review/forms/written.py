"""The numbers and dates that a reviewer can click in a text, or type. No model is needed for them."""

import re
from collections.abc import Iterator

from skin_tf.data.date_spellings import lacks_day, meanings
from skin_tf.data.quantities import written_number
from skin_tf.errors import UserError
from skin_tf.review.codebook import Field
from skin_tf.review.forms.model import spelt_out
from skin_tf.values.unit_table import PLACES, UNITS, conversions, described_unit

Written = tuple[int, int, list[float] | list[str]]  # Its start, its end, and what it may mean.

MOST_WRITTEN = 5_000
_IN_WORDS = (
    "zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|thirteen|fourteen|fifteen|sixteen|"
    "seventeen|eighteen|nineteen|twenty"
)
_WORDS = _IN_WORDS.split("|")
_NUMBER = re.compile(
    r"(?P<number>(?:(?<![\w)%.-])[-−])?(?:(?<![a-wyz\d])\d+(?:[.,]\d+)*|(?<![\w.])\.\d+)"
    rf"|(?<![\w-])(?:{_IN_WORDS})\b(?!-(?:{_IN_WORDS})\b| (?:hundred|thousand)))"
    # In "3 x 2 x 1 cm", each number has the last one's unit.
    r"(?=(?:\s*(?:[x×-]|by|to)\s*[\d.,]+){0,3}[\s)-]{0,2}(?P<unit>(?:[^\W\d_]|[%°/])++(?![23²³]))?)",
    re.IGNORECASE,
)
_DAY, _MONTH, _YEAR = r"\d\d?(?:st|nd|rd|th)?", r"[^\W\d_]{3,10}\.?", r"(?:\d{4}|\d\d)(?![\d:])"
_DATE = re.compile(
    rf"(?<!\w)(?=(\d{{1,4}}([-/.])\d\d?\2\d{{1,4}}(?!\d)|{_DAY}[-/.\s]*(?:(?:day\s+)?of\s+)?{_MONTH}[-/,\s]*{_YEAR}"
    rf"|{_MONTH}\s*{_DAY}(?:,\s*|\s+){_YEAR}))",
    re.IGNORECASE,
)


def unit_of(field: Field) -> int:
    """From a number's description or its name, as a place in `UNITS`."""
    return described_unit(" ".join(field.descriptions)) or described_unit(spelt_out(field.name))


def numbers_in(text: str, unit: int) -> Iterator[Written]:
    table = conversions(unit).tolist()
    for found in _NUMBER.finditer(text):
        spelt = found["number"].lower()
        values = [float(_WORDS.index(spelt))] if spelt in _WORDS else _readings(spelt)
        if values:
            conversion = table[PLACES.get((found["unit"] or "").lower(), 0)]
            yield *found.span("number"), [_converted(value, *conversion) for value in values]


def dates_in(text: str, order: str | None) -> Iterator[Written]:
    """03/04/2019 is read as the text's other dates must be. If they do not tell, `order` only comes first."""
    dates: list[tuple[int, int, dict[str, str]]] = []
    for found in _DATE.finditer(text):
        is_within_another = dates and found.start() < dates[-1][1]
        if not is_within_another and (read := _dates(re.sub(r"(?i)day\s+of", "", found[1]), order)):
            dates.append((found.start(), found.end(1), read))
    habits = {name for *_, read in dates if len(read) == 1 for name in read}
    for start, end, read in dates:
        likely = habits & read.keys() if len(habits) == 1 else None
        yield start, end, list(dict.fromkeys(read[name] for name in likely or read))


def read_typed(typed: str, field: Field, order: str | None) -> list[float] | list[str]:
    """What it may mean. If that is more than one thing, the reviewer must choose."""
    if field.kind == "date":
        is_count = typed.replace(".", "", 1).isdigit() and len(typed) != len("20190402")
        if is_count or lacks_day(typed) or not (dates := _dates(typed, order)):
            raise UserError("That is not a whole date. Type it as 2019-04-02, or as 2 Apr 2019.")
        return [dates[order]] if order in dates else list(dict.fromkeys(dates.values()))
    if (number := written_number(typed)) is None:
        raise UserError("That is not one number. Type it in digits, as 3.5.")
    unit, given = unit_of(field), PLACES.get(number.unit, 0)
    if number.unit and not (unit and UNITS[given].measures == UNITS[unit].measures):
        raise UserError("Type just the number, in this field’s own unit.")
    return [_converted(value, *conversions(unit)[given].tolist()) for value in _readings(typed)]


def _readings(spelt: str) -> list[float]:
    """1.250 has a decimal point, as in a table. 1,250 may have a decimal comma."""
    readings = number.readings if (number := written_number(spelt)) else {}
    return [readings["."]] if "." in readings and "," not in spelt else list(dict.fromkeys(readings.values()))


def _converted(value: float, factor: float, shift: float, steps: float) -> float:
    return value if (factor, shift) == (1, 0) else round((value * factor + shift) * steps) / steps


def _dates(spelt: str, order: str | None) -> dict[str, str]:
    found = {name: each.date().isoformat() for name, each in meanings(spelt, order).items() if each}
    likely = [name for name in dict.fromkeys([order, "mdy", "dmy"]) if name in found]
    return {name: found[name] for name in likely or found}
