"""Downloads, read back as `--train_file` reads them."""

import csv
import io
import tempfile
from pathlib import Path

import openpyxl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from skin_tf.data import ReadOptions, load_splits
from skin_tf.data.documents import Document
from skin_tf.errors import UserError
from skin_tf.review.download import write_labels
from tests.review.reviews import add_label, decide, documents, new_store, patient

FORMATS = pytest.mark.parametrize("extension", ["csv", "xlsx", "jsonl"])


def download(store, extension):
    path = store.path.with_name(f"labels.{extension}")
    with path.open("wb") as file:
        write_labels(store, [each for each in store.decided() if each.labelled], extension, file)
    return path


def read_back(store, extension, **reading):
    path, options = str(download(store, extension)), ReadOptions(evidence_column="evidence", **reading)
    splits = load_splits(path, path, None, options, dev_fraction=0.1, test_fraction=0, seed=0)
    train, classes = splits.dev, splits.labels.classes
    marked = [
        [(text[start:end], None if index is None else classes[index]) for start, end, index in highlights]
        for text, highlights in zip(train.texts, train.highlights or [[]] * len(train), strict=True)
    ]
    return train, classes, marked


AROUND = st.lists(
    st.sampled_from(
        [*"=+-@'\",;\t\r\n \x0b\x1a😀é腫", "\r\n", "_x0041_", "_x005F_", "x005F_", "\ud83d", "word"]
    ),
    max_size=6,
).map("".join)


@FORMATS
@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(before=AROUND, after=AROUND)
@example(before="'+", after="")
@example(before="=1+1\r\n😀_x0041_\x0b", after="\r")
def test_a_highlight_survives_whatever_is_around_it(extension, before, after):
    with tempfile.TemporaryDirectory() as folder:
        store = new_store(
            Path(folder, "run"), [Document("first", f"{before}the reason{after}", own_id=True), *documents(1)]
        )
        decide(store, 1, [1], [(len(before), len(before) + 10, 1)])
        decide(store, 2, [0])
        assert read_back(store, extension)[1:] == (("A", "B"), [[("the reason", "B")], []])
        if "\ud83d" not in before + after:  # Half of a pair cannot be written in UTF-8.
            assert read_back(store, extension)[0].texts[0] == f"{before}the reason{after}"


@FORMATS
def test_several_labels_none_and_one_that_was_added_later(run, extension):
    store = new_store(run, documents(4), labels=[1, 2], multi_label=True)
    decide(store, 1, [0, 1], [(0, 3, None)])
    add_label(store, 3)
    decide(store, 2, [])
    decide(store, 3, [1, 2], [(0, 3, 2)])
    decide(store, 4, None)
    train, classes, marked = read_back(store, extension)
    assert (train.ids, list(map(int, classes))) == (["n0", "n1", "n2"], [1, 2, 3])
    assert train.targets.tolist() == [[1, 1, -1], [0, 0, 0], [0, 1, 1]]
    assert [[label for _, label in each] for each in marked] == [[None], [], [classes[2]]]


@FORMATS
def test_one_finding_trains_as_it_is(run, extension):
    store = new_store(run, documents(2), labels=["A"], multi_label=True)
    decide(store, 1, [0])
    decide(store, 2, [])
    train, classes, _ = read_back(store, extension)
    assert (classes, train.targets.tolist()) == (("A",), [[1], [0]])


@FORMATS
def test_patients_have_a_row_for_each_note(run, extension):
    store = new_store(run, [patient("p1", "First.", "- An apple here."), patient("p2", "A berry.")])
    decide(store, 1, [0], [(14, 19, 0)])
    decide(store, 2, [1])
    train, _, marked = read_back(store, extension, patient_column="patient", date_column="date")
    assert (train.ids, marked) == (["p1", "p2"], [[("apple", "A")], []])
    assert [[note.id for note in notes] for notes in train.notes] == [["p1-0", "p1-1"], ["p2-0"]]


@FORMATS
def test_labels_and_ids_read_back_as_they_were_decided(run, extension):
    labels = ["+ve", "'+ve", "-ve", "=", "-1", "'-1", "NA", "@risk", "@risk."]
    cases = [Document(f"-n{row}", f"- Note {row}", own_id=True) for row in range(len(labels))]
    store = new_store(run, cases, labels=labels)
    for row in range(len(labels)):
        decide(store, row + 1, [row])
    train, classes, _ = read_back(store, extension)
    assert [classes[index] for index in train.targets.argmax(axis=1)] == labels
    assert list(zip(train.ids, train.texts, strict=True)) == [(case.id, case.text) for case in cases]


def test_no_cell_is_a_formula(run):
    case = Document("=id()", "=text()", kept={"=name()": "@value()", "label": "+old"}, own_id=True)
    store = new_store(run, [case], labels=["=label()", "B"])
    decide(store, 1, [0], comment="-comment()", reviewer="=who()")
    header, row = csv.reader(io.StringIO(download(store, "csv").read_text("utf-8-sig")))
    assert not any(cell.startswith(tuple("=+-@")) for cell in header + row)
    assert dict(zip(header, row, strict=True))["input_label"] == "'+old"
    cells = [cell for row in openpyxl.load_workbook(download(store, "xlsx")).active for cell in row]
    assert {"=text()", "=label()", "=name()"} <= {cell.value for cell in cells if cell.data_type == "s"}
    assert "f" not in {cell.data_type for cell in cells}


def test_a_text_too_long_for_excel_is_refused_not_cut(run):
    store = new_store(run, [Document(1, "a" * 32_768)])
    with pytest.raises(UserError, match="no such cases"):
        download(store, "csv")
    decide(store, 1, [0])
    with pytest.raises(UserError, match="Download CSV"):
        download(store, "xlsx")


def test_each_row_says_how_it_was_chosen(run):
    store = new_store(run, documents(20))
    for case in range(1, 21):
        decide(store, case, [0])
    rows = list(csv.DictReader(io.StringIO(download(store, "csv").read_text("utf-8-sig"))))
    assert {(row["spot_check"], row["chosen_by"]) for row in rows} == {("True", "random"), ("False", "model")}
