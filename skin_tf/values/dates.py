"""The ways that people write dates, as TensorFlow ops. A date is the number yyyymmdd."""

import enum

import tensorflow as tf

from skin_tf.values.tokens import CUT, SPACE, Readings, Tokens, as_number, in_group, in_order, look_up, where


class Way(enum.IntEnum):
    NAMED_MONTH = 0
    YEAR_FIRST = 1
    MONTH_FIRST = 2
    DAY_FIRST = 3
    AGAINST_HABIT = 4  # In an order that the document's other dates rule out.
    NO_DAY = 5  # April 2019, as its first day.
    OTHER_CENTURY = 6


# English, and then German, Dutch, French, Spanish, Portuguese and Italian.
_MONTH_NAMES = (
    "january jan januar januari janvier enero janeiro gennaio",
    "february feb febr februar februari février febrero fevereiro febbraio",
    "march mar märz maart mars marzo março",
    "april apr avril abril aprile",
    "may mai mei mayo maio maggio",
    "june jun juni juin junio junho giugno",
    "july jul juli juillet julio julho luglio",
    "august aug augustus août agosto",
    "september sep sept septembre septiembre setembro settembre",
    "october oct oktober okt octobre octubre outubro ottobre",
    "november nov novembre noviembre novembro",
    "december dec dezember dez décembre diciembre dezembro dicembre",
)
_MONTHS = {name: month for month, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_ORDINALS = [
    "first",
    "second",
    "third",
    "fourth",
    "fifth",
    "sixth",
    "seventh",
    "eighth",
    "ninth",
    "tenth",
    "eleventh",
    "twelfth",
    "thirteenth",
    "fourteenth",
    "fifteenth",
    "sixteenth",
    "seventeenth",
    "eighteenth",
    "nineteenth",
    "twentieth",
]
_DAYS = {word: day for day, word in enumerate(_ORDINALS, 1)} | {"thirtieth": 30, "twenty": 20, "thirty": 30}
_LAST_RECENT_YEAR = 49  # A year of two digits is first read as 1950 to 2049.

_GAP = rf"(?:{SPACE}|[-–,./_]){{0,4}}"
_MONTH = f"(?:{'|'.join(sorted(_MONTHS, key=len, reverse=True))})"
_DAY_IN_WORDS = f"(?:(?:twenty|thirty)[- ])?(?:{'|'.join(_ORDINALS)})|thirtieth"
_DAY = f"(?:(?:[12][0-9]|3[01]|0?[1-9])(?: ?(?:st|nd|rd|th|er|º))?|{_DAY_IN_WORDS})"
_YEAR = "(?:1[89]|2[01])[0-9]{2}"
_OF = rf"{_GAP}(?:day{_GAP})?(?:(?:of|del?){_GAP})?"
_ANY_YEAR = rf"(?:{_YEAR}|['’]?[0-9]{{2}}\b)"
_FORMS = {
    "day, named month": rf"{_DAY}{_OF}{_MONTH}(?:{_OF}{_YEAR}|(?:[-/]| ?['’]?)[0-9]{{2}}\b)",
    "named month, day": rf"{_MONTH}{_GAP}(?:the )?{_DAY}(?:{_OF}{_YEAR}|(?:, ?|[-/]| ['’])[0-9]{{2}}\b)",
    "year, named month": rf"{_YEAR}[-/]{_MONTH}[-/][0-3]?[0-9]",
    "year first": rf"{_YEAR}(?:[-/.年][01]?[0-9][-/.月][0-3]?[0-9]日?|[01][0-9][0-3][0-9]\b)",
    "year last": "|".join(
        rf"[0-3]?[0-9]{mark}[0-3]?[0-9]{mark}{_ANY_YEAR}" for mark in (" ?/ ?", "-", r"\. ?")
    ),
    "no day": rf"{_MONTH}{_OF}{_YEAR}|[01]?[0-9]/{_YEAR}\b",
}
DATE = "|".join(_FORMS.values())


def set_apart(texts: tf.Tensor) -> tf.Tensor:
    """Keeps "page 3 May 15, 2019" from being read as 3 May 15."""
    return tf.strings.regex_replace(texts, rf"(?i)\b{_MONTH}\.? {_DAY},? {_YEAR}\b", rf"{CUT}\0")


def read_dates(tokens: Tokens) -> tuple[Readings, tf.Tensor]:
    """Every reading that the calendar has, and which tokens are dates."""
    is_date = tokens.matching(DATE)
    places = where(is_date)
    spelled = tf.gather(tokens.distinct, tf.gather(tokens.ids, places))
    form = {name: tf.strings.regex_full_match(spelled, pattern) for name, pattern in _FORMS.items()}
    (first, second, last), named = _parts(spelled)
    has_name = named > 0
    no_day = form["no day"]
    year_first = form["year first"] | form["year, named month"]
    either = form["year last"]

    year = tf.where(year_first, first, last)
    day = tf.where(no_day, tf.ones_like(first), tf.where(year_first, last, first))
    month = tf.where(has_name, named, tf.where(no_day, first, second))
    ways = tf.where(year_first, int(Way.YEAR_FIRST), int(Way.NAMED_MONTH))
    ways = tf.where(no_day, int(Way.NO_DAY), ways)

    documents = tf.unique(tf.gather(tokens.rows, places)).idx
    day_first, month_first = (
        in_group("max", tf.cast(either & (one > 12) & (other <= 12), tf.int32), documents) > 0
        for one, other in ((first, second), (second, first))
    )
    against = int(Way.AGAINST_HABIT)
    ways = tf.where(either, tf.where(month_first & ~day_first, against, int(Way.DAY_FIRST)), ways)
    swapped = tf.where(day_first & ~month_first, against, int(Way.MONTH_FIRST))

    short, recent = year < 100, tf.cast(year <= _LAST_RECENT_YEAR, tf.float64)
    likely, unlikely = tf.where(short, 1900 + 100 * recent + year, year), 2000 - 100 * recent + year
    readings = []
    for allowed, its_month, its_day, way in ((either, day, month, swapped), (places >= 0, month, day, ways)):
        for applies, its_year, its_way in (
            (allowed, likely, way),
            (allowed & short & (recent > 0), unlikely, int(Way.OTHER_CENTURY)),
        ):
            exists = applies & _exists(its_year, its_month, its_day)
            readings.append((exists, places, places, its_year * 10_000 + its_month * 100 + its_day, its_way))
    return in_order(readings), is_date


def _parts(spelled: tf.Tensor) -> tuple[list[tf.Tensor], tf.Tensor]:
    """Each date's first, second and last number, and the month that it names, or 0."""
    size = tf.size(spelled)
    spelled = tf.strings.regex_replace(spelled, "^([0-9]{4})([0-9]{2})([0-9]{2})$", r"\1 \2 \3")
    spelled = tf.strings.regex_replace(spelled, rf"^(\D*[0-9]{{1,2}})({_YEAR})$", r"\1 \2")
    words = tf.raw_ops.StringSplitV2(input=tf.strings.regex_replace(spelled, r"[^\pL]+", " "), sep="")
    month, day = (
        tf.math.unsorted_segment_sum(look_up(words.values, table), words.indices[:, 0], size)
        for table in (_MONTHS, _DAYS)
    )
    first, second, last = (
        as_number(tf.strings.regex_replace(spelled, f"(?s)^(?:{pattern})?.*$", r"\1"))
        for pattern in (r"\D*(\d+)", r"\D*\d+\D+(\d+)", r"(?:.*\D)?(\d+)")
    )
    return [tf.where(day > 0, day, first), second, last], month


def _exists(year: tf.Tensor, month: tf.Tensor, day: tf.Tensor) -> tf.Tensor:
    leap = (year % 4 == 0) & ((year % 100 != 0) | (year % 400 == 0))
    lengths = tf.constant([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31, 0], tf.float64)
    length = tf.gather(lengths, tf.minimum(tf.cast(month, tf.int32), 13))
    return (day >= 1) & (day <= length + tf.cast(leap & (month == 2), tf.float64))
