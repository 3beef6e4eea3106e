import datetime
import random

import pytest

from skin_tf.text.batching import as_tensor
from skin_tf.values.model import ValueModel
from skin_tf.values.spec import ValueSpec
from skin_tf.values.unit_table import UNITS
from tests.values.forms import features_of


def readings(kind, *texts):
    """For each text, its candidates as words, value and unit."""
    features = features_of(ValueModel(ValueSpec(kind)), as_tensor(texts))
    columns = (features[f"{kind}_{name}"].numpy().tolist() for name in ("rows", "places", "values", "units"))
    found = [[] for _ in texts]
    for row, (first, last, start, end), value, unit in zip(*columns, strict=True):
        assert first <= start < end <= last
        found[row].append((texts[row][start:end], round(value, 6), UNITS[unit].spellings.split(" ")[0]))
    return found


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("3.5 x 2.1 x 1.8 cm", [("3.5", 3.5, "cm"), ("2.1", 2.1, "cm"), ("1.8", 1.8, "cm")]),
        ("Größe 😀 3,5cm", [("3,5", 3.5, "cm")]),
        ("(2/14)", [("2", 2, ""), ("14", 14, "")]),
        ("Twenty-one nodes, no deposits", [("Twenty-one", 21, ""), ("no", 0, "")]),
        ("two thousand three hundred and six", [("two thousand three hundred and six", 2306, "")]),
        ("1,234,567.5 or 1.234,5", [("1,234,567.5", 1234567.5, ""), ("1.234,5", 1234.5, "")]),
        ("T-score −2.5", [("−2.5", -2.5, ""), ("2.5", 2.5, "")]),
        ("3-5 days", [("3", 3, "days"), ("5", 5, "days")]),
        ("depth .5 mm", [(".5", 0.5, "mm")]),
        ("1.2 million and 2½", [("1.2 million", 1.2e6, ""), ("2½", 2.5, "")]),
        ("a 57-year-old, 5 mg/kg, 2 mg/dL", [("57", 57, "years"), ("5", 5, ""), ("2", 2, "mg/dl")]),
        ("often tension \x00 " + "9" * 400, []),
    ],
)
def test_numbers_are_read_as_people_write_them(text, expected):
    assert readings("number", text) == [expected]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("the 2nd day of April, 2019", {20190402}),
        ("twenty-first of March 2001", {20010321}),
        ("page 3 May 15, 2019", {20190515}),
        ("3/4/2019", {20190304, 20190403}),
        ("2019-04-02T10:00", {20190402}),
        ("am 2. März 2019", {20190302}),
        ("since April 2019", {20190401}),
        ("02-Apr-75", {19750402}),
        ("29 February 2019, 31/11/2020, 2/14", set()),
    ],
)
def test_dates_are_read_as_people_write_them(text, expected):
    assert {value for _, value, _ in readings("date", text)[0]} == expected


def test_any_day_is_found_in_any_usual_format():
    draw = random.Random(0)
    formats = ["%d.%m.%Y", "%m/%d/%y", "%Y-%m-%d", "%B %d, %Y", "%d %b %Y", "%d%b%Y", "%b. %-d %Y", "%Y%m%d"]
    days = [datetime.date(1920, 1, 1) + datetime.timedelta(draw.randrange(40_000)) for _ in range(200)]
    spelled = [day.strftime(draw.choice(formats)) for day in days]
    found = readings("date", *(f"Seen on {each} by us." for each in spelled))
    for day, words, candidates in zip(days, spelled, found, strict=True):
        assert (words, int(day.strftime("%Y%m%d")), "") in candidates
