"""Numbers and dates as people type them, and columns of them that were given as classes."""

import csv
import datetime
import decimal
import random

import numpy as np
import pandas as pd
import pytest
from babel.numbers import format_decimal
from hypothesis import given, settings
from hypothesis import strategies as st

from skin_tf.data import ReadOptions, form_from_memory, load_form_splits, load_splits
from skin_tf.data.measurements import likely_kind
from skin_tf.data.quantities import read_dates, read_numbers
from skin_tf.data.rows import FilledCell
from skin_tf.errors import UserError


def cells(values):
    return [FilledCell("x", value, f"a.csv, line {line}") for line, value in enumerate(values, start=2)]


@pytest.mark.parametrize(
    ("written", "values"),
    [
        (
            ["3,5", "4", " 2.50 ", ".5", "+1", "\u22122", "1e-3", "007", "3."],
            [3.5, 4, 2.5, 0.5, 1, -2, 0.001, 7, 3],
        ),
        (["approx. 4", "~4", "About 4.5"], [4, 4, 4.5]),
        (["3.5 cm", "2CM", "4"], [3.5, 2, 4]),  # The column is size_cm.
        (["45%", "50 %"], [45, 50]),
        (["1,250", "3.5"], [1250, 3.5]),
        (["1,250", "3,5"], [1.25, 3.5]),
        (["1,250", "1,250,000"], [1250, 1250000]),
        (["1.250", "2"], [1.25, 2]),
        (["0,125", "1\u202f250,5", "1'250"], [0.125, 1250.5, 1250]),
        ([decimal.Decimal("2.10"), 3, 0.1 + 0.2, float(np.float32(0.1))], [2.1, 3, 0.3, 0.1]),
    ],
)
def test_numbers_as_people_type_them(written, values):
    assert read_numbers("size_cm", cells(written)) == values


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        *((each, "a bound or a range") for each in ("<0.1", "≥ 10", "2-3", "2 \u2013 3", "2 to 3", "10+")),
        *(
            (each, "not one number")
            for each in ("two", "3 x 2", "2/14", "1,2,3", "1½", "10³", "inf", "1e999", True)
        ),
        ("35 mm", "a unit"),
        ("1,250", "decimals or thousands"),
        ("NA", "--missing_values='NA'"),
        (datetime.datetime(2024, 2, 3), "is a date"),
    ],
)
def test_what_is_not_one_number_is_refused_with_its_rows(cell, cause):
    with pytest.raises(UserError, match=f"'size_cm', in a.csv, line 3, line 5: .*{cause}"):
        read_numbers("size_cm", cells(["2", cell, "not stated", cell]))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.lists(st.decimals(-(10**7), 10**7, places=3), min_size=1), st.sampled_from(["en", "de", "fr", "de_CH"])
)
def test_a_countrys_numbers_are_read_rightly_or_refused(numbers, locale):
    numbers = [*numbers, decimal.Decimal("0.5")]
    try:
        found = read_numbers("x", cells([format_decimal(each, locale=locale) for each in numbers]))
    except UserError as error:
        assert locale == "de" and "decimals or thousands" in str(error)
    else:
        assert found == list(map(float, numbers))


def test_a_column_of_dates_settles_its_order():
    written = ["02/04/2019", "31/12/2019", "2 Apr 2019 23:30", datetime.date(2019, 4, 2), "not stated"]
    found = read_dates("seen", cells(written), ReadOptions())
    np.testing.assert_array_equal(found, [20190402, 20191231, 20190402, 20190402, np.nan])
    assert read_dates("seen", cells(written[:1]), ReadOptions(date_order="mdy")) == [20190204]


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("02/04/2019", "--date_order=dmy or --date_order=mdy"),
        ("2019-02-30", "cannot be read"),
        ("2019-04", "no day"),
        (2019, "no day"),
        ("NULL", "--missing_values"),
    ],
)
def test_an_unclear_date_is_refused_with_its_row(cell, cause):
    with pytest.raises(UserError, match=f"'seen', in a.csv, line 3: .*{cause}"):
        read_dates("seen", cells(["2019-01-20", cell]), ReadOptions())


@pytest.mark.parametrize("ending", ["xlsx", "parquet", None])
def test_typed_cells(tmp_path, ending):
    frame = pd.DataFrame({"text": [f"Note {at}." for at in range(6)], "size": [0.1, 2, 3, 4, 5, None]})
    frame["seen"] = pd.to_datetime([None, *(f"2019-04-0{day} 09:30" for day in range(1, 6))])
    fields, split = "size:number,seen:date", {"dev_fraction": 0.2, "seed": 0}
    if ending:
        path = str(tmp_path / f"train.{ending}")
        (frame.to_excel if ending == "xlsx" else frame.to_parquet)(path, index=False)
        table = load_form_splits(fields, path, None, None, ReadOptions(), test_fraction=0, **split).training
    else:
        table = form_from_memory(fields, frame["text"], frame.astype({"size": "float32"}), **split).training
    assert sorted(table.cells["size"].values) == [0.1, 2, 3, 4, 5]
    assert sorted(table.cells["seen"].values) == list(range(20190401, 20190406))


def drawn(draw, rows=200):
    generator = random.Random(0)
    return [draw(generator) for _ in range(rows)]


@pytest.mark.parametrize(
    ("column", "quoted", "kind"),
    [
        (drawn(lambda each: f"{each.lognormvariate(1, 0.6):.1f}"), False, "number"),
        (["3.5", "2.1", "0.8", "12", "4.4", "not stated"], False, "number"),
        (drawn(lambda each: f"{each.lognormvariate(1, 0.6):.1f} cm"), False, "number"),
        (drawn(lambda each: int(each.gauss(60, 12))), False, "number"),
        (drawn(lambda each: int(each.expovariate(0.15))), True, "number"),
        (drawn(lambda each: int(each.gauss(3300, 500))), True, "number"),
        (drawn(lambda each: f"{each.randint(1, 28)}/{each.randint(1, 12)}/2019"), False, "date"),
        ([datetime.date(2019, 4, 2)] * 9, False, "date"),
        (drawn(lambda each: each.randint(0, 1)), True, None),
        (drawn(lambda each: each.randint(1, 5)), True, None),
        (drawn(lambda each: each.randint(1, 10) / 2), True, None),
        (drawn(lambda each: each.randrange(20)), True, None),
        (drawn(lambda each: each.randrange(77), 100), False, None),
        (drawn(lambda each: each.randint(2005, 2022)), False, None),
        (
            drawn(lambda each: f"{100 + int(each.expovariate(0.1)) * 13 % 800}.{each.choice('09')}"),
            True,
            None,
        ),
        (drawn(lambda each: f"{each.randint(1, 60):03}"), True, None),
        (drawn(lambda each: f"{each.randint(1, 4)}{each.choice('abcd')}"), True, None),
        (drawn(lambda each: f"{each.randint(1, 4)}.{each.randint(1, 4)}"), False, None),
        (drawn(lambda each: f"1.{each.randint(1, 9)}.{each.randint(10, 19)}"), False, None),
    ],
)
def test_measurements_are_told_from_classes_and_codes(column, quoted, kind):
    assert likely_kind(column, [f"It is {cell}." if quoted else "A note." for cell in column]) == kind


def test_measurements_are_no_classes_until_that_is_said(tmp_path):
    sizes = drawn(lambda each: f"{each.lognormvariate(1, 0.6):.1f}", 60)
    path, split = str(tmp_path / "train.csv"), {"dev_fraction": 0.2, "test_fraction": 0, "seed": 0}
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows(
            [("text", "size"), *((f"Mass {at}.", size) for at, size in enumerate(sizes))]
        )
    advice = "'size' looks like measurements.*--fields=size:number.*--fields=size:choice"
    with pytest.raises(UserError, match=advice):
        load_splits(path, None, None, ReadOptions(label_column="size"), **split)
    with pytest.raises(UserError, match=advice):
        load_form_splits("size", path, None, None, ReadOptions(), **split)
    labels = load_splits(path, None, None, ReadOptions(label_column="size", as_written=True), **split).labels
    form = load_form_splits("size:choice", path, None, None, ReadOptions(), **split)
    assert form.training.cells["size"].labels == labels and len(labels.classes) == len(set(sizes))
