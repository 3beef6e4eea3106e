import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skin_tf.data import ReadOptions, read_documents
from skin_tf.data.dates import DateColumn
from skin_tf.errors import UserError
from tests.data.saving import save_workbook


def column(values, order=None, date_format=None):
    dates = DateColumn(order, date_format)
    for row, value in enumerate(values):
        dates.see(value, f"row {row + 2}")
    return [dates.read(value).isoformat() for value in values]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("20210617214500-0400", "2021-06-17T21:45:00-04:00"),
        ("20210617214503.12+0530", "2021-06-17T21:45:03.120000+05:30"),
        ("202106172145+0100", "2021-06-17T21:45:00+01:00"),
        ("2021061721", "2021-06-17T21:00:00"),
        (21560617214500, "2156-06-17T21:45:00"),
        ("20210617T214500Z", "2021-06-17T21:45:00+00:00"),
        ("2021-06-17 21:45:00+02", "2021-06-17T21:45:00+02:00"),
        ("2021-06-17 21:45 UTC-3", "2021-06-17T21:45:00-03:00"),
        ("Thu Jun 17 2021 21:45:00 GMT+0200 (Central European Summer Time)", "2021-06-17T21:45:00+02:00"),
        ("Thu Jun 17 21:45:00 EDT 2021", "2021-06-17T21:45:00-04:00"),
        ("Thu, 17 Jun 2021 21:45:00 CEST", "2021-06-17T21:45:00"),
        ("17.06.2021 21.45", "2021-06-17T21:45:00"),
        ("17/06/2021 21h45", "2021-06-17T21:45:00"),
        ("17/06/2021 2145", "2021-06-17T21:45:00"),
        ("2021-06-17-21.45.00.000000", "2021-06-17T21:45:00"),
        ("9:45 PM, 6/17/2021", "2021-06-17T21:45:00"),
        ("Jun 17 2021 12:05AM", "2021-06-17T00:05:00"),
        ("June 17th, 2021 at 9 p.m.", "2021-06-17T21:00:00"),
        ("17OCT21:21:45:00", "2021-10-17T21:45:00"),
        ("2021年6月17日 21:45", "2021-06-17T21:45:00"),
        ("2021년 6월 17일", "2021-06-17T00:00:00"),
        ("17. März 2021", "2021-03-17T00:00:00"),
        ("17-Dez-21", "2021-12-17T00:00:00"),
        ("17 févr. 2021", "2021-02-17T00:00:00"),
        ("17 de enero de 2021", "2021-01-17T00:00:00"),
        ("Sept 2021", "2021-09-01T00:00:00"),
        ("2021-06", "2021-06-01T00:00:00"),
        (44364.25, "2021-06-17T06:00:00"),
    ],
)
def test_a_date_that_has_one_meaning(written, meant):
    assert column([written]) == [meant]


@pytest.mark.parametrize(
    ("values", "options", "first"),
    [
        (["08:10 06/07/2021"], {"order": "dmy"}, "2021-07-06T08:10:00"),
        (["08:10 06/07/2021"], {"order": "mdy"}, "2021-06-07T08:10:00"),
        (["21/06/07", "21/06/14", "21/10/31"], {}, "2021-06-07T00:00:00"),
        (["07/06/21", "31/10/21"], {}, "2021-06-07T00:00:00"),
        (["210607"], {"order": "ymd"}, "2021-06-07T00:00:00"),
        ([50612], {"date_format": "%y%m%d"}, "2005-06-12T00:00:00"),
        (["07062021", "2021-06-08"], {"date_format": "%d%m%Y"}, "2021-06-07T00:00:00"),
        (["3/2/61", "1/1/20"], {"date_format": "%m/%d/%y"}, "2061-03-02T00:00:00"),
        ([22448.0], {"date_format": "sas"}, "2021-06-17T00:00:00"),
        (["22448"], {"date_format": "excel"}, "1961-06-16T00:00:00"),
    ],
)
def test_the_column_or_a_flag_settles_the_meaning(values, options, first):
    assert column(values, **options)[0] == first


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        (["21/06/07", "21/06/14"], {}, "row 2: the date is ambiguous.*--date_format"),
        (["1/20/25", "3/2/61"], {}, "row 3: .*either century.*--date_format"),
        (["02-Mar-61"], {"order": "dmy"}, "either century"),
        (["3/2/61", "3/2/75"], {"date_format": "%m/%d/%y"}, "row 3: .*either century"),
        (["210607"], {}, "six digits.*--date_format"),
        (["22448"], {}, "--date_format=sas"),
        (["2100000000"], {}, "is a count"),
        (["2021-06-17T21:45+99:00"], {}, "cannot be read.*--date_format"),
        (["2021-06-17 25:00"], {}, "cannot be read"),
        (["June 17 10:15"], {}, "cannot be read"),
        (["17 jui 2021"], {}, "cannot be read"),
        (["2021-06-17"], {"date_format": "%Y-%d-%m"}, "does not fit --date_format"),
        (["17/06/2021"], {"date_format": "%Y%m%d"}, "does not fit --date_format"),
    ],
)
def test_what_is_ambiguous_is_refused(values, options, expected):
    with pytest.raises(UserError, match=expected):
        column(values, **options)


def test_a_sheet_whose_early_days_became_date_cells(tmp_path):
    rows = [["mrn", "day", "text"], ["p", datetime.datetime(2021, 7, 6), "x"], ["p", "19/06/2021", "y"]]
    path = save_workbook(tmp_path / "a.xlsx", Notes=rows)
    with pytest.raises(UserError, match="swapped their day and month"):
        list(read_documents(str(path), ReadOptions(patient_column="mrn", date_column="day"), labelled=False))


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    moments=st.lists(
        st.datetimes(datetime.datetime(1970, 1, 1), datetime.datetime(2025, 1, 1)), min_size=1, max_size=4
    ),
    date=st.sampled_from(["%d/%m/%y", "%m/%d/%y", "%y/%m/%d", "%d.%m.%Y", "%m-%d-%Y", "%y%m%d", "%b %d, %Y"]),
    layout=st.sampled_from(["{} %H:%M", "%H:%M {}", "{} %I.%M %p", "{}T%H%M"]),
)
def test_a_column_is_read_rightly_or_refused(moments, date, layout):
    try:
        found = column([moment.strftime(layout.format(date)) for moment in moments])
    except UserError:
        return
    assert found == [moment.replace(second=0, microsecond=0).isoformat() for moment in moments]
