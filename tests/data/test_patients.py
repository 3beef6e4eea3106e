import datetime
import os
import random

import numpy as np
import pandas as pd
import pytest

from skin_tf.data import (
    NOTE_BREAK,
    Note,
    ReadOptions,
    as_cases,
    as_texts,
    iter_cases,
    limits,
    read_documents,
    splits_from_memory,
)
from skin_tf.data.spill import spill
from skin_tf.errors import UserError
from skin_tf.results.records import Evidence, Prediction, in_notes
from tests.data.saving import json_lines, load, read, refusal, save, table

HEADER = ["id", "mrn", "day", "text", "label"]
ROWS = [
    ["n10", "p", "2024-03-01", "Third", "a"],
    ["n1", "q", "2024-01-05", "Only", "b"],
    ["n9", "p", "2024-03-01", "Se\x1econd", "a"],
    ["n3", "p", "2023-12-31", "First", "a"],
]
CASES = [["p", NOTE_BREAK.join(["First", "Se\x1dcond", "Third"]), "a"], ["q", "Only", "b"]]
NOTES = [Note("n3", "2023-12-31", 0, 5), Note("n9", "2024-03-01", 8, 15), Note("n10", "2024-03-01", 18, 23)]
BY_PATIENT = {"patient_column": "mrn", "date_column": "day"}


def dates_of(values, folder, **options):
    path = save(
        folder / "a.csv", table([HEADER, *([row, "p", day, "x", "a"] for row, day in enumerate(values))])
    )
    [case] = read_documents(str(path), ReadOptions(**BY_PATIENT, **options), labelled=False)
    return [(int(note.id), note.date) for note in case.notes]


@pytest.mark.parametrize("seed", range(3))
def test_any_order_of_rows_and_files_gives_the_same_cases(tmp_path, seed):
    rows = random.Random(seed).sample(ROWS, 4)
    save(tmp_path / "1.csv", table([HEADER, *rows[:2]]))
    save(tmp_path / "2.jsonl", json_lines([*rows[2:], rows[0]], HEADER))
    splits = load(f"{tmp_path}/1.csv,{tmp_path}/2.jsonl", **BY_PATIENT)
    train = splits.train.subset(np.argsort(splits.train.ids))
    assert list(zip(train.ids, train.texts, strict=True)) == [tuple(case[:2]) for case in CASES]
    assert splits.patients and train.notes[0] == NOTES and train.targets.tolist() == [[1, 0], [0, 1]]
    assert splits.summary().splitlines()[1].split()[:2] == ["patients", "2"]


def test_without_dates_notes_keep_the_files_order(tmp_path):
    path = save(tmp_path / "a.csv", "id,text\np,b\nq,c\np ,a\np,b\n")
    first, _ = read_documents(str(path), ReadOptions(patient_column="id"), labelled=False)
    assert first.text.split(NOTE_BREAK) == ["b", "a", "b"] and [note.id for note in first.notes] == [1, 2, 3]


def test_labels_on_some_notes_or_in_a_table_of_their_own(tmp_path, caplog):
    some = save(tmp_path / "some.csv", table([HEADER, *ROWS[:2], *([*row[:4], ""] for row in ROWS[2:])]))
    notes = save(tmp_path / "in" / "notes.csv", table(row[:4] for row in [HEADER, *ROWS]))
    labels = save(tmp_path / "in" / "labels.csv", "MRN,label,site\nq,b,north\np,a,south\nabsent,a,\n")
    mixed = json_lines([row[:4] for row in ROWS], HEADER[:4]) + json_lines(["qb", "pa"], ["mrn", "label"])
    assert read(notes, label_files=str(labels), **BY_PATIENT) == CASES and not caplog.text
    for path in (some, tmp_path / "in", save(tmp_path / "mixed.jsonl", mixed)):
        assert read(path, **BY_PATIENT) == CASES
        assert read(path, labelled=False, **BY_PATIENT) == [[*case[:2], None] for case in CASES]
    assert "1 patient(s) have labels but no notes" in caplog.text
    assert load(tmp_path / "in", subgroup_columns="site", **BY_PATIENT).train.columns == {
        "site": ["south", "north"]
    }
    assert "no column 'label'" in refusal(notes, **BY_PATIENT)
    assert "no column 'note'" in refusal(some, text_column="note", **BY_PATIENT)


def test_sets_of_labels_agree_in_any_order_and_flags_add_up(tmp_path):
    path = save(tmp_path / "a.csv", "mrn,text,label,x,y\np,1,a;b,1,\np,2,,,0\np,3,b; a,1,\nq,4,,0,1\n")
    for options, targets in (
        ({"label_separator": ";"}, [[1, 1], [0, 0]]),
        ({"label_columns": ("x", "y")}, [[1, 0], [0, 1]]),
    ):
        assert load(path, patient_column="mrn", **options).train.targets.tolist() == targets


def test_conflicts_name_rows_and_no_patient(tmp_path):
    path = save(
        tmp_path / "a.csv", table([HEADER, *ROWS, ["n4", "q", "", "More", "a"]]).replace("q", "Smith")
    )
    message = refusal(path, **BY_PATIENT)
    assert "1 patient(s) have conflicting labels" in message and "row 3" in message and "row 6" in message
    assert "Smith" not in message and len(read(path, labelled=False, **BY_PATIENT)) == 2
    assert "row 2 has no patient" in refusal(
        save(tmp_path / "b.csv", "mrn,text,label\nNULL,x,a\n"), patient_column="mrn"
    )


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%Y%m%d%H%M", "%Y-%m-%dT%H:%M:%S+01:00", "%Y-%m-%d %H:%M:%S.%f"),
        *(
            "%d/%m/%Y",
            "%m/%d/%Y",
            "%-m/%-d/%y %-I:%M %p",
            "%d.%m.%Y %H:%M",
            "%d.%m.%y",
            "%m-%d-%Y",
            "%a %d/%m/%Y",
        ),
        *("%d-%b-%y", "%d%b%Y:%H:%M:%S", "%d-%b-%y %I.%M.%S.%f %p", "%B %-d, %Y", "%A, %d %B %Y", "%Y.%m.%d"),
    ],
)
def test_dates_as_people_spell_them(tmp_path, spelling):
    moments = [
        datetime.datetime(2019, 4, 2, 15, 30),
        datetime.datetime(1972, 11, 25, 9),
        datetime.datetime(2019, 2, 4),
    ]
    found = dates_of([moment.strftime(spelling) for moment in moments], tmp_path)
    assert found == [(1, "1972-11-25"), (2, "2019-02-04"), (0, "2019-04-02")]


def test_numbers_times_and_blanks(tmp_path, caplog):
    values = ["2019-04-02 23:00", "43557.5", "1554163200000", "NULL", "2019-04-03T00:30+02:00"]
    assert dates_of(values, tmp_path) == [
        (3, None),
        *((row, "2019-04-02") for row in (2, 1)),
        (4, "2019-04-03"),
        (0, "2019-04-02"),
    ]
    assert "1 note(s) have no date" in caplog.text


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["01/01/2024", "01/02/2024"], "row 3: the date is ambiguous.*--date_order=dmy or --date_order=mdy"),
        (["19-04-02", "19-05-03"], "--date_order=dmy or --date_order=ymd"),
        (["13/01/2024", "01/13/2024"], "row 3: the order of day and month"),
        (["2024-01-01", "31/02/2024"], "row 3: the date cannot be read"),
        (["March 3"], "cannot be read"),
        (["7"], "cannot be read"),
    ],
)
def test_dates_that_need_a_word_from_the_user(tmp_path, values, expected):
    with pytest.raises(UserError, match=expected):
        dates_of(values, tmp_path)


def test_the_flag_settles_the_order(tmp_path):
    found = [dates_of(["01/02/03"], tmp_path, date_order=order)[0][1] for order in ("dmy", "mdy", "ymd")]
    assert found == ["2003-02-01", "2003-01-02", "2001-02-03"]


def test_too_many_notes_are_refused_at_the_row_that_passes_the_limit(tmp_path):
    path = save(tmp_path / "a.csv", "mrn,text,label\n" + "p,x,a\n" * (limits.MAX_NOTES + 50))
    assert "row 10002: the case is over the limit of 10,000 notes" in refusal(path, patient_column="mrn")
    with pytest.raises(UserError, match="10,000 notes"):
        as_texts([["x"] * 10_001])
    assert len(as_texts(as_texts([["x" * 3_000] * 2_000]))[0]) > limits.MAX_DOCUMENT_CHARACTERS


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="Needs Linux.")
def test_notes_that_spill_to_disk_have_no_name():
    def open_files():
        return {os.path.realpath(f"/proc/self/fd/{number}") for number in os.listdir("/proc/self/fd")}

    before = open_files()
    with spill() as rows:
        for number in range(80):
            rows.add(str(number % 2), "x" * 2**20, 0)
        new = [name for name in open_files() - before if not name.startswith("/proc")]
        assert new and all(name.endswith("(deleted)") for name in new)
        assert [len(each) for each in rows] == [40, 40]


def test_notes_from_python_give_the_files_cases():
    notes = [
        {"id": id, "date": pd.Timestamp(day), "text": text} for id, mrn, day, text, _ in ROWS if mrn == "p"
    ]
    for patient in (notes, pd.DataFrame(notes)):
        assert as_cases([patient, "Only"]) == ([CASES[0][1], "Only"], [NOTES, [Note(0, None, 0, 4)]])
    assert list(iter_cases(iter([["a", None], "b"]))) == [
        (f"a{NOTE_BREAK}", [Note(0, None, 0, 1), Note(1, None, 4, 4)]),
        ("b", None),
    ]
    assert as_cases(["a"]) == (["a"], None)
    splits = splits_from_memory(pd.Series([notes, ["x"]]), ["a", "b"], dev_fraction=0.1, seed=0)
    assert splits.patients and splits.train.notes[0] == NOTES


@pytest.mark.parametrize(
    ("span", "expected"),
    [
        ((0, 5), ("n3", 0, 5, "First")),
        ((19, 23), ("n10", 1, 5, "hird")),
        ((3, 14), ("n9", 0, 6, "Se\x1dcon")),
    ],
)
def test_evidence_is_placed_in_its_note(span, expected):
    window = Evidence(*span, CASES[0][1][slice(*span)], 1.0)
    [placed] = in_notes(Prediction("p", "a", None, {}, 1.0, [window], 0, False, False, []), NOTES).evidence
    assert (placed.note_id, placed.start, placed.end, placed.text) == expected


@pytest.mark.parametrize(
    "ids",
    [
        ["71", "7.3021E+12"],
        ["7,30e+12"],
        ["1E+15"],
        [7.302100000000001e16],
        ["73021456789012300", "73021456789055500"],
        ["730214000000", "730215000000"],
    ],
)
def test_ids_that_a_spreadsheet_rounded_are_refused(tmp_path, ids):
    path = save(tmp_path / "a.jsonl", json_lines([[each, 1, "x"] for each in ids], ["mrn", "line", "text"]))
    assert "rounded the ids in --patient_column" in refusal(path, labelled=False, patient_column="mrn")
    assert "rounded the ids in --id_column" in refusal(
        path, labelled=False, id_column="mrn", line_column="line"
    )


def test_ids_that_only_look_like_numbers_are_patients(tmp_path):
    ids = ["3E5", "12E345", "100000000000", "100000000001", "73021456789012300", "73021456789012301"]
    path = save(
        tmp_path / "a.csv", table([["mrn", "text"], *([each, "x"] for each in [*ids, "100000000001.0"])])
    )
    assert [case[0] for case in read(path, labelled=False, patient_column="mrn")] == ids


def test_ids_that_differ_in_case_are_different_people(tmp_path, caplog):
    path = save(tmp_path / "a.csv", "mrn,text\naB3,x\nAb3,y\naB3,z\n")
    assert [case[:2] for case in read(path, labelled=False, patient_column="mrn")] == [
        ["aB3", f"x{NOTE_BREAK}z"],
        ["Ab3", "y"],
    ]
    assert "differ only in case" in caplog.text and "aB3" not in caplog.text


def test_ids_that_lost_their_zeros(tmp_path):
    notes = save(tmp_path / "notes.csv", "mrn,text,label\n0052,x,a\n9,y,b\n")
    labels = save(tmp_path / "labels.jsonl", json_lines([[52, "a"]], ["mrn", "label"]))
    message = refusal(notes, patient_column="mrn", label_files=str(labels))
    assert "leading zeros" in message and "notes.csv, row 2" in message and "labels.jsonl, line 1" in message
    both = save(tmp_path / "both.csv", notes.read_text() + "52,z,a\n")
    assert "leading zeros" in refusal(both, patient_column="mrn")
    grouped = save(tmp_path / "grouped.csv", 'mrn,text,label\n"1,052",x,a\n1052,y,a\n')
    assert "separators" in refusal(grouped, patient_column="mrn")
    assert load(both, group_column="mrn").train.groups == ["0052", "9", "0052"]


def test_a_downloads_notes_of_one_day_keep_their_order(tmp_path):
    path = save(
        tmp_path / "a.csv", "id,mrn,day,text,spot_check\n9,p,2021-06-07,x,False\n1,p,2021-06-07,y,False\n"
    )
    assert read(path, labelled=False, **BY_PATIENT)[0][1] == f"x{NOTE_BREAK}y"
