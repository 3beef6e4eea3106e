"""A form's fields, its table and its splits."""

import csv
import json

import numpy as np
import pandas as pd
import pytest

from skin_tf.data import (
    Field,
    Highlight,
    ReadOptions,
    form_from_memory,
    load_form_splits,
    load_form_table,
    parse_fields,
    table_from_memory,
)
from skin_tf.data.forms import labels_of
from skin_tf.errors import UserError

FIELDS = "grade,sites:choices,size:number,operated:date"
HEADER = ["id", "text", "grade", "sites", "size", "operated"]
ROWS = [
    ["a", "Note a.", 1, "bone;liver", 3.5, "2019-04-02"],
    ["b", "Note b.", 2, "bone", 12, "2020-12-31"],
    ["c", "Note c.", "Not Stated", "not stated", "NOT STATED", "not stated"],
    ["d", "Note d.", None, "liver", 0, "2018-01-05"],
    ["e", "Note e.", 2, None, -1.25, "2018-01-06"],
    ["f", "Note f.", 1, "liver; bone", None, "2018-01-07"],
    ["g", "Note g.", 1, "bone", 7, "2018-01-08"],
    ["h", "Note h.", None, None, None, None],
]


def save(path, rows=ROWS, header=HEADER):
    if path.suffix == ".csv":
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([header, *rows])
    elif path.suffix == ".xlsx":
        pd.DataFrame(rows, columns=header, dtype=object).to_excel(path, index=False)
    else:
        records = [
            {key: cell for key, cell in zip(header, row, strict=True) if cell is not None} for row in rows
        ]
        path.write_text("\n".join(map(json.dumps, records)))
    return str(path)


def load(train, fields=FIELDS, dev=None, test=None, descriptions=None, test_fraction=0, **options):
    return load_form_splits(
        *(fields, train, dev, test, ReadOptions(**options)),
        dev_fraction=0.25,
        test_fraction=test_fraction,
        seed=0,
        descriptions=descriptions,
    )


def answers(table, name):
    """Each filled cell by its case's id."""
    cells = table.cells[name]
    if cells.labels is None:
        found = [None if np.isnan(value) else value for value in cells.values]
    else:
        found = [[cells.labels.classes[at] for at in np.flatnonzero(row)] for row in cells.targets]
    return {table.cases.ids[row]: each for row, each in zip(cells.rows, found, strict=True)}


def test_fields_come_in_three_forms():
    wanted = (Field("a", "choice"), Field("b c", "number"))
    for given in ("a, b c : Number", ["a", "b c:number"], {"a": None, "b c": "number"}, wanted):
        assert parse_fields(given) == wanted
    assert [field.kind_named for field in parse_fields(parse_fields("a,b:choice"))] == [False, True]
    assert parse_fields(["T: stage, final:choice"])[0].name == "T: stage, final"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("a:numbr", "'a' the kind 'numbr'.*Did you mean number"),
        ("a,A:date", "'A' twice"),
        ("a,,b", "empty name"),
        ([], "names no column"),
        ("ID", "results use"),
        ("a,a_confidence:number", "'a_confidence', which the results use"),
        ([3], "is a int"),
        (None, "not a NoneType"),
    ],
)
def test_bad_fields_are_refused(given, message):
    with pytest.raises(UserError, match=message):
        parse_fields(given)


@pytest.mark.parametrize("ending", ["csv", "jsonl", "xlsx"])
def test_a_blank_leaves_its_row_out_of_that_field_alone(tmp_path, ending):
    splits = load(save(tmp_path / f"train.{ending}"))
    table = splits.training
    assert sorted(table.cases.ids) == list("abcdefg") and table.cases.targets.shape == (7, 0)
    assert list(splits.unlabelled) == ["Note h."] and not table.cases.columns
    assert table.cells["grade"].labels.classes == (1, 2, "not stated")
    assert answers(table, "grade") == {"a": [1], "b": [2], "c": ["not stated"], "e": [2], "f": [1], "g": [1]}
    both = ["bone", "liver"]
    assert answers(table, "sites") == {
        "a": both,
        "b": ["bone"],
        "c": [],
        "d": ["liver"],
        "f": both,
        "g": ["bone"],
    }
    assert answers(table, "size") == {"a": 3.5, "b": 12, "c": None, "d": 0, "e": -1.25, "g": 7}
    assert answers(table, "operated").items() >= {"a": 20190402, "b": 20201231, "c": None}.items()
    assert splits.summary().splitlines()[2].split()[:3] == ["grade", "choice", "3"]


def test_tables_in_memory_give_what_the_file_gives(tmp_path):
    from_file = load(save(tmp_path / "train.csv")).training.fingerprint()
    frame = pd.DataFrame(ROWS, columns=HEADER, dtype=object, index=range(8, 0, -1))
    for table in (frame, frame.to_dict("list"), frame.to_dict("records")):
        splits = form_from_memory(FIELDS, frame["text"], table, dev_fraction=0.25, seed=0)
        assert splits.training.fingerprint() == from_file
    frame.loc[8, "size"] = 3.6
    changed = form_from_memory(FIELDS, frame["text"], frame, dev_fraction=0.25, seed=0)
    assert changed.training.fingerprint() != from_file


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"sise": [1, 2]}, "no column 'size'. Columns found: 'sise'"),
        ({"size": [1]}, "2 texts but 1 table rows"),
        ([1, 2], "must be a DataFrame"),
        ({"size": [1, 2]}, "No field .* can be learnt: 'size' has 2 value"),
    ],
)
def test_a_bad_table_in_memory_is_refused(table, message):
    with pytest.raises(UserError, match=message):
        form_from_memory("size:number", ["a", "b"], table, dev_fraction=0.2, seed=0)


def test_subsets_keep_cells_with_their_cases(tmp_path):
    table = load(save(tmp_path / "train.csv")).training
    rows = [table.cases.ids.index(name) for name in "gfag"]
    part = table.subset(rows)
    assert part.cells["size"].rows.tolist() == [0, 2, 3] and part.cells["size"].values.tolist() == [7, 3.5, 7]
    assert list(part.examples_of("size").texts) == ["Note g.", "Note a.", "Note g."]
    assert part.examples_of("grade").targets.tolist() == [[1, 0, 0]] * 4
    rest = table.without_known(np.isin(table.cases.ids, list("abcd")))
    assert answers(rest, "size") == {"e": -1.25, "g": 7} and rest.cases.left_out == 4
    assert len(table.subset([]).cells["size"]) == 0


def test_given_dev_and_test_files_may_lack_a_field_and_test_loses_copies(tmp_path):
    dev = save(tmp_path / "dev.csv", [["x", "Note x.", 2]], ["id", "text", "grade"])
    test = save(tmp_path / "test.csv", [["y", "Note a.", 1], ["z", "Note z.", 9]], ["id", "text", "size"])
    splits = load(save(tmp_path / "train.csv"), dev=dev, test=test)
    assert answers(splits.training.subset(splits.is_dev), "grade") == {"x": [2]}
    assert answers(splits.test, "size") == {"z": 9} and answers(splits.test, "grade") == {}


def test_held_out_rows_keep_groups_whole_and_cells_in_place(tmp_path):
    rows = [[row, f"Note {row}.", row // 4, row if row % 3 else None, "ab"[row % 2]] for row in range(60)]
    path = save(tmp_path / "train.jsonl", rows, ["id", "text", "patient", "size", "side"])
    splits = load(path, "size:number,side", test_fraction=0.2, group_column="patient")
    parts = [splits.training.subset(~splits.is_dev), splits.training.subset(splits.is_dev), splits.test]
    assert [len(part) for part in parts] == [36, 12, 12]
    assert sum(len(set(part.cases.groups)) for part in parts) == 15
    for part in parts:
        assert answers(part, "size") == {row: row for row in part.cases.ids if row % 3}


def test_a_field_with_too_few_values_does_not_stop_the_others(tmp_path):
    rows = [[*row, "yes", 4 if at < 2 else "not stated"] for at, row in enumerate(ROWS)]
    splits = load(save(tmp_path / "train.csv", rows, [*HEADER, "same", "rare"]), "same,grade,rare:number")
    assert list(splits.training.cells) == [field.name for field in splits.fields] == ["grade"]
    assert "same answer" in splits.skipped["same"] and "has 2 value(s)" in splits.skipped["rare"]
    assert "Left out: rare has 2" in splits.summary()


def test_one_message_names_every_bad_column(tmp_path):
    rows = [
        *ROWS,
        ["i", "Note i.", "1;2", "bone", "2-3", "April 2019"],
        ["j", "Note j.", 1, "bone", "<0.1", ""],
    ]
    with pytest.raises(UserError) as error:
        load(save(tmp_path / "train.csv", rows))
    grade, size, operated = str(error.value).splitlines()
    assert "'grade'" in grade and "grade:choices" in grade
    assert "'size'" in size and "train.csv, row 10, row 11" in size
    assert "'operated'" in operated and "no day" in operated


def test_a_misspelt_field_names_the_columns(tmp_path):
    with pytest.raises(UserError, match=r"no column 'grde'.*'grade'.*--fields"):
        load(save(tmp_path / "train.csv"), "grde,size:number")
    with pytest.raises(UserError, match="names the column with the text"):
        load(save(tmp_path / "train.csv"), "text")


def test_scoring_takes_the_models_classes(tmp_path):
    splits = load(save(tmp_path / "train.csv"))
    labels = labels_of(splits.training)
    table = table_from_memory(["x", "y"], {"grade": ["2", 5], "size": [None, None]}, splits.fields, labels)
    assert table.cells["grade"].targets.tolist() == [[0, 1, 0], [0, 0, 0]]
    assert table.cells["sites"].targets.shape == (0, 2) and table.cells["size"].values.shape == (0,)
    with pytest.raises(UserError, match="no filled cell"):
        load_form_table(save(tmp_path / "bare.csv", [["x"]], ["text"]), ReadOptions(), splits.fields, labels)


def test_a_later_file_corrects_the_cells_that_it_fills(tmp_path):
    fix = ["a", "Note a.", None, None, 4, None]
    table = load(f"{save(tmp_path / '1.csv')},{save(tmp_path / '2.csv', [fix])}").training
    assert len(table) == 7 and answers(table, "size")["a"] == 4 and answers(table, "grade")["a"] == [1]
    with pytest.raises(UserError, match=r"conflicting cells in the column 'size'.*row 2 and .*row 10"):
        load(save(tmp_path / "3.csv", [*ROWS, fix]))


def test_a_patients_cells_may_be_on_any_row_or_in_tables_of_their_own(tmp_path):
    notes = [
        [f"p{at}", f"{word} note {at}.", size] for at in range(6) for word, size in (("One", at), ("Two", ""))
    ]
    notes[1][2] = "0.0"  # The same answer in another spelling.
    header = ["patient", "text", "size"]
    sides = save(tmp_path / "sides.csv", [[f"p{at}", "ab"[at % 2]] for at in range(6)], ["patient", "side"])
    options = {"fields": "size:number,side", "patient_column": "patient", "label_files": [sides]}
    splits = load(save(tmp_path / "notes.csv", notes, header), **options)
    assert splits.patients and answers(splits.training, "size") == {f"p{at}": at for at in range(6)}
    assert answers(splits.training, "side")["p3"] == ["b"] and len(splits.training.cases.notes[0]) == 2
    notes[3][2] = "not stated"
    with pytest.raises(UserError, match=r"1 patient\(s\) have conflicting cells in the column 'size'"):
        load(save(tmp_path / "notes.csv", notes, header), **options)
    with pytest.raises(UserError, match="no column 'sid'"):
        load(str(tmp_path / "notes.csv"), **options | {"fields": "sid,size:number"})


def test_a_highlight_bears_on_the_field_or_the_class_that_it_names(tmp_path):
    marks = [[0, 1], [1, 2, "size"], [2, 3, "grade=1"], [3, 4, "liver"]]
    rows = [[*row, marks if row[0] == "a" else None] for row in ROWS]
    table = load(save(tmp_path / "train.jsonl", rows, [*HEADER, "why"]), evidence_column="why").training
    first = table.subset([table.cases.ids.index("a")])
    assert first.cases.highlights == [[Highlight(at, at + 1) for at in range(4)]]
    assert {name: first.examples_of(name).highlights[0][1:] for name in first.cells} == {
        "grade": [Highlight(2, 3, 0)],
        "sites": [Highlight(3, 4, 1)],
        "size": [Highlight(1, 2)],
        "operated": [],
    }


def test_a_described_field_needs_no_cells_and_a_form_no_file(tmp_path):
    rows = [["Side", "left", "On the left."], ["side", "right", "On the right."], ["depth", "", "Its depth."]]
    described = save(tmp_path / "described.csv", rows, ["field", "label", "description"])
    as_dict = {"side": {"left": "On the left.", "right": ["On the right."]}, "depth": "Its depth."}
    for train, descriptions in (
        (None, described),
        (None, as_dict),
        (save(tmp_path / "train.csv"), described),
    ):
        splits = load(train, "side,depth:number,grade", descriptions=descriptions)
        side, depth = splits.training.cells["side"], splits.training.cells["depth"]
        assert side.labels.classes == ("left", "right") and side.targets.shape == (0, 2)
        assert side.descriptions == [["On the left."], ["On the right."]] and depth.descriptions == [
            "Its depth."
        ]
        assert ("grade" in splits.skipped) == (train is None)


def test_notes_with_no_column_of_a_described_form_are_unlabelled(tmp_path):
    splits = load(save(tmp_path / "train.csv"), "depth:number", descriptions={"depth": "Its depth."})
    assert (len(splits.training), len(splits.unlabelled)) == (0, 8)


@pytest.mark.parametrize(
    ("rows", "header", "message"),
    [
        ([["left", "On the left."]], ["label", "description"], "which field it describes"),
        ([["side", "Which side."]], ["field", "description"], "none of its classes"),
        ([["sied", "Which side."]], ["field", "description"], "describes none of: side, depth"),
    ],
)
def test_bad_descriptions_are_refused(tmp_path, rows, header, message):
    with pytest.raises(UserError, match=message):
        load(None, "side,depth:number", descriptions=save(tmp_path / "described.csv", rows, header))
