"""The ways that people write numbers, as TensorFlow ops."""

import enum

import tensorflow as tf

from skin_tf.values.tokens import SPACE, Readings, Tokens, as_number, in_order, look_up, where


class Way(enum.IntEnum):
    DIGITS = 0
    WORDS = 1
    DENIAL = 2  # "no", for 0.
    IMPLIED = 3  # "single", "twice", "third".
    SIGNED = 4
    SIGN_DROPPED = 5  # The dash may be a bullet.
    OTHER_MARK = 6  # 1,200 as 1.2, and 1.200 as 1200.
    SPACED = 7  # 12 500.
    FRACTION = 8  # 1/2 and 1 1/2.


_SMALL = [
    "zero",
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
    "thirteen",
    "fourteen",
    "fifteen",
    "sixteen",
    "seventeen",
    "eighteen",
    "nineteen",
]
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_SCALES = {"billion": 1e9, "million": 1e6, "thousand": 1e3, "hundred": 1e2}
_ORDINALS = ["first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth"]
_IMPLIED = {"single": 1, "solitary": 1, "once": 1, "twice": 2, "both": 2, "dozen": 12, "half": 0.5}
_IMPLIED |= {word: place for place, word in enumerate(_ORDINALS, 1)}
_IMPLIED |= {"ii": 2, "iii": 3, "iv": 4}
_PARTS = {"½": 0.5, "¼": 0.25, "¾": 0.75}
_WORTH = {word: place for place, word in enumerate(_SMALL)} | _IMPLIED | _PARTS
_WORTH |= {word: 10 * place for place, word in enumerate(_TENS, 2)}

_GAP = rf"(?:{SPACE}*[-‐‑]{SPACE}*|{SPACE}+)"
_BELOW_100 = rf"(?:(?:{'|'.join(_TENS)})(?:{_GAP}(?:{'|'.join(_SMALL[1:10])}))?|{'|'.join(_SMALL)})\b"
_AND = rf"{_GAP}(?:and{_GAP})?"
_BELOW_1000 = rf"(?:(?:(?:a|{_BELOW_100}){_GAP})?hundred\b(?:{_AND}{_BELOW_100})?|{_BELOW_100})"
_LARGE = rf"{_GAP}(?:thousand|million|billion)\b"
_WORDS = rf"(?:a{_LARGE}|{_BELOW_1000})(?:{_LARGE}(?:,?{_AND}{_BELOW_1000})?)*"
_LEAD = "[1-9][0-9]{0,2}"
_THIN = r"['’\x{a0}\x{2008}\x{2009}\x{202f}]"
_GROUPED = rf"{_LEAD}(?:,[0-9]{{3}})+(?:\.[0-9]+)?"
_DOTTED = rf"{_LEAD}(?:(?:\.[0-9]{{3}})+,[0-9]+|(?:\.[0-9]{{3}}){{2,}})"
_DIGITS = rf"{_GROUPED}[0-9]*|{_DOTTED}|(?:{_LEAD}(?:{_THIN}[0-9]{{3}})+|[0-9]+)(?:[.,·][0-9]+| ?[½¼¾])?"
NUMBER = rf"(?:{_DIGITS})(?:{_LARGE})?|[½¼¾]|{_WORDS}"
_DENIAL = "no|not|none|nil|never|neither|without|negative|absent|free|denies|denied"
_LONGEST = 120  # Bytes. A longer run of digits or words is no quantity.


def read_numbers(tokens: Tokens) -> tuple[Readings, tf.Tensor]:
    """Every reading, and which tokens are numbers."""
    written = tf.strings.regex_full_match(tokens.distinct, NUMBER)
    implied, denial = tokens.matching("|".join(_IMPLIED)), tokens.matching(_DENIAL)
    is_number = tf.gather(written, tokens.ids)
    is_code = tokens.matching("[0-9]{16}.*") | tf.gather(
        tf.strings.length(tokens.distinct) > _LONGEST, tokens.ids
    )
    places = where((is_number & ~is_code) | implied | denial)
    used, which = tf.unique(tf.gather(tokens.ids, places))
    spelled = tf.gather(tokens.distinct, used)
    values = tf.gather(_value(_plain(spelled), list(_SCALES)), which)

    def own(pattern: str) -> tf.Tensor:
        return tf.gather(tf.strings.regex_full_match(spelled, pattern), which)

    def at(step: int | tf.Tensor, flags: tf.Tensor) -> tf.Tensor:
        return tokens.near(flags, places, step, False)

    def value_at(step: int) -> tf.Tensor:
        return tokens.near(by_token, places, step, 0)

    joined, solid, whole = tokens.joined(), tokens.matching(r"[\pL\pN)%].*"), tokens.matching("[0-9]+")
    digits = own("(?s)[0-9].*")
    pointed = at(0, whole & joined) & at(-1, tokens.matching(r"\.")) & ~(at(-1, joined) & at(-2, solid))
    decimals = tf.gather(tf.cast(tf.strings.length(spelled), tf.float64), which)
    values = tf.where(pointed, values / 10**decimals, values)
    by_token = tf.math.unsorted_segment_sum(values, places, tf.size(tokens.ids))
    back = -tf.cast(pointed, tf.int32)
    firsts = places + back
    dashed = at(back - 1, tokens.matching("[-−–]")) & at(back, joined)
    dashed &= ~(at(back - 1, joined) & at(back - 2, solid)) & ~at(back - 2, is_number)
    signed = (digits & dashed) | (at(0, is_number) & at(-1, tokens.matching("minus")))

    ways = tf.where(digits, int(Way.DIGITS), int(Way.WORDS))
    for flags, way in (
        (at(0, implied), Way.IMPLIED),
        (at(0, denial), Way.DENIAL),
        (signed, Way.SIGN_DROPPED),
    ):
        ways = tf.where(flags, int(way), ways)
    comma, point = own(f"{_LEAD},[0-9]{{3}}"), own(rf"{_LEAD}\.[0-9]{{3}}")
    spaced = own(_LEAD) & at(1, tokens.matching("[0-9]{3}"))
    slash, digit = tokens.matching("[/⁄]"), tokens.matching("[1-9]")

    def fraction(step: int) -> tuple[tf.Tensor, tf.Tensor]:
        above, below = value_at(step), value_at(step + 2)
        found = (
            at(step, digit) & at(step + 1, slash) & at(step + 2, tokens.matching("[24]")) & (above < below)
        )
        return found & ~at(step + 3, slash), tf.math.divide_no_nan(above, below)

    (is_fraction, part), (is_mixed, next_part) = fraction(0), fraction(1)
    readings = [
        (places >= 0, firsts, places, values, ways),
        (signed, firsts - 1, places, -values, int(Way.SIGNED)),
        (comma | point, places, places, tf.where(comma, values / 1000, values * 1000), int(Way.OTHER_MARK)),
        (spaced, places, places + 1, values * 1000 + value_at(1), int(Way.SPACED)),
        (is_fraction, places, places + 2, part, int(Way.FRACTION)),
        (is_mixed & at(0, whole), places, places + 3, values + next_part, int(Way.FRACTION)),
    ]
    return in_order(readings), is_number


def _plain(spelled: tf.Tensor) -> tf.Tensor:
    """With a point for decimals, no marks between thousands, and single spaces between words."""
    for form, mark in ((_GROUPED, ","), (_DOTTED, r"\.")):
        has_form = tf.strings.regex_full_match(spelled, f"(?:{form})(?:{_LARGE})?")
        spelled = tf.where(has_form, tf.strings.regex_replace(spelled, mark, ""), spelled)
    for pattern, plain in (
        (f"{_THIN}([0-9])", r"\1"),
        ("[,·]([0-9])", r".\1"),
        (f",?{_GAP}", " "),
        ("[½¼¾]", r" \0"),
        ("^(?:a )?(hundred|thousand|million|billion)", r"one \1"),
    ):
        spelled = tf.strings.regex_replace(spelled, pattern, plain)
    return spelled


def _value(phrases: tf.Tensor, scales: list[str]) -> tf.Tensor:
    """What stands before the largest scale, times that scale, and what stands after it."""
    size = tf.size(phrases)
    if not scales:
        words = tf.raw_ops.StringSplitV2(input=phrases, sep="")
        worth = as_number(words.values) + look_up(words.values, _WORTH)
        return tf.math.unsorted_segment_sum(worth, words.indices[:, 0], size)
    before = tf.strings.regex_replace(phrases, f"^(?:(.*){scales[0]})?.*$", r"\1")
    after = tf.strings.regex_replace(phrases, f"^.*{scales[0]}", "")
    both = _value(tf.concat([before, after], 0), scales[1:])
    return both[:size] * _SCALES[scales[0]] + both[size:]
