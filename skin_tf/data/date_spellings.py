"""What one written date may mean. `dates.py` chooses among the meanings, from the whole column."""

import datetime
import email.utils
import functools
import re
import unicodedata
from contextlib import suppress

from skin_tf.data.options import DATE_ORDERS

DAY_ZERO = {"excel": datetime.datetime(1899, 12, 30), "sas": datetime.datetime(1960, 1, 1)}
_LANGUAGES = ("en", "de", "fr", "es", "it", "pt", "nl", "sv", "da", "nb")

_FILLER = re.compile(
    r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]*|\b(of|at|de|um|uhr)\b|(?<=\d)(st|nd|rd|th)\b| ?[(\[].*[)\]]$"
)
# As in "10:30 02/04/2019" and "Apr 2 10:30:00 EDT 2019".
_EARLY_TIME = re.compile(
    r"(?P<before>([a-z]+ \d\d? )?)(?P<time>\d\d?(:\d\d){1,2}( ?[ap]m)?( (utc|gmt|[a-z]{1,2}[sde]t))?)"
    r",? (?P<after>.+)"
)
_FIELD = r"(\d{1,4}(?!\d)|[a-z]{3,}(?![a-z]))"
_DATE = re.compile(rf"{_FIELD}[-/., 年년]*{_FIELD}[-/., 月월]*(\d{{1,4}})(?!\d)(?:[日일]|\.(?!\d))?(.*)")
_COMPACT_DATE = re.compile(r"((?:19|2[0-2])\d\d)(\d\d)(\d\d)(.*)")  # ISO's short form, and HL7's.
_MONTH_OR_YEAR = re.compile(r"(?:(?P<name>[a-z]{3,})[-., ]*)?(?P<year>(19|2[0-2])\d\d)(-(?P<number>\d\d))?")
_TIME = re.compile(
    r"[-t:,_ ]*((?P<hour>\d\d|\d(?!\d))"
    r"([:.h]?(?P<minute>\d\d)([:.]?(?P<second>\d\d)(?P<fraction>[.,:]\d+)?)?)?"
    r" ?((?P<half>[ap])\.?m\.?)?)? ?(?P<zone>z|ut|utc|gmt|[a-z]{1,3}[sde]?t|msk)? ?"
    r"((?P<sign>[-+])(?P<hours>\d\d|\d(?!\d)):?(?P<minutes>[0-5]\d)?)?"
)


@functools.lru_cache(maxsize=2**14)
def meanings(written: str, order: str | None) -> dict[str, datetime.datetime | None]:
    """The moment in each order of day, month and year that gives one; None if its century is unclear."""
    text = " ".join(_FILLER.sub(" ", _without_accents(written)).split())
    if early := _EARLY_TIME.fullmatch(text):
        text = f"{early['before']}{early['after']} {early['time']}"
    if order and re.fullmatch(r"\d{6}", text):
        text = f"{text[:2]}-{text[2:4]}-{text[4:]}"
    if part := _MONTH_OR_YEAR.fullmatch(text):
        text = f"{part['year']}-{part['name'] or part['number'] or 1}-1"
    found: dict[str, datetime.datetime | None] = {}
    if date := _COMPACT_DATE.fullmatch(text) or _DATE.fullmatch(text):
        *fields, time = date.groups()
        if time.startswith(":") and " " in text.removesuffix(time):  # No year: that field is an hour.
            return {}
        # A year of four digits in front, or a month's name, leaves no choice.
        plain = "ymd" if len(fields[0]) == 4 and fields[0].isdigit() else None
        plain = plain or ("mdy" if fields[0].isalpha() else None)
        plain = plain or ("dmy" if fields[1].isalpha() and (order != "ymd" or len(fields[2]) == 4) else None)
        for each in DATE_ORDERS:
            with suppress(ValueError):
                found[each] = _moment(dict(zip(plain or each, fields, strict=True)), time)
    if not found and (moment := _from_count(text)):
        return dict.fromkeys(DATE_ORDERS, moment)
    return found


def lacks_day(written: str) -> bool:
    """Whether only a year or a month is given, which `meanings` takes for its first day."""
    return bool(_MONTH_OR_YEAR.fullmatch(" ".join(_FILLER.sub(" ", _without_accents(written)).split())))


def is_future(moment: datetime.datetime) -> bool:
    return moment.year > datetime.date.today().year + 1


def _moment(fields: dict[str, str], written_time: str) -> datetime.datetime | None:
    year, month, time = fields["y"], fields["m"], _TIME.fullmatch(written_time)
    if not time or len(year) not in (2, 4) or len(fields["d"]) > 2:
        raise ValueError
    hour = int(time["hour"] or 0)
    if time["half"] and hour <= 12:
        hour = hour % 12 + 12 * (time["half"] == "p")
    moment = datetime.datetime(
        int(year) if len(year) == 4 else datetime.datetime.strptime(year, "%y").year,
        int(month) if month.isdigit() else _month_number(month),
        int(fields["d"]),
        *(hour, int(time["minute"] or 0), int(time["second"] or 0)),
        int((time["fraction"] or "")[1:7].ljust(6, "0")),
        tzinfo=_zone(time),
    )
    # Such a year may be of the last century, or have been shifted to hide who the patient is.
    return None if len(year) == 2 and is_future(moment) else moment


def _zone(time: re.Match[str]) -> datetime.timezone | None:
    if time["sign"]:
        offset = datetime.timedelta(hours=int(time["hours"]), minutes=int(time["minutes"] or 0))
        if offset > datetime.timedelta(hours=14):
            raise ValueError
        return datetime.timezone(offset if time["sign"] == "+" else -offset)
    if time["zone"]:  # Mail knows the names of UTC and of North America's zones. Others are local time.
        return email.utils.parsedate_to_datetime(f"1 Jan 2000 00:00 {time['zone']}").tzinfo  # type: ignore[return-value]
    return None


def _from_count(text: str) -> datetime.datetime | None:
    """Excel's days, unless they may as well be SAS's; or Unix time, which pandas writes in milliseconds."""
    if re.fullmatch(r"[1-7]\d{4}(\.\d+)?", text):
        days = datetime.timedelta(days=float(text))
        return DAY_ZERO["excel"] + days if is_future(DAY_ZERO["sas"] + days) else None
    if count := re.fullmatch(r"(\d{9,10})(\d{3})?(\.\d+)?", text):
        moment = datetime.datetime.fromtimestamp(float(text) / (1000 if count[2] else 1), datetime.UTC)
        return None if is_future(moment) else moment  # SAS's seconds, which count from 1960.
    return None


@functools.cache
def _month_number(word: str) -> int:
    from babel import Locale

    found = {
        number
        for language in _LANGUAGES
        for width in ("wide", "abbreviated")
        for number, name in Locale(language).months["format"][width].items()
        if _without_accents(name).startswith(word.replace("mrz", "marz"))  # As a German Excel writes it.
    }
    (number,) = found  # A ValueError unless there is just one.
    return number


def _without_accents(text: str) -> str:
    return unicodedata.normalize(
        "NFC", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    ).lower()
