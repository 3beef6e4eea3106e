import json

import numpy as np
import pandas as pd
import pytest

from skin_tf.data import (
    LabelSet,
    ReadOptions,
    as_texts,
    examples_from_memory,
    load_examples,
    load_splits,
    splits_from_memory,
)
from skin_tf.errors import UserError


def from_csv(folder, cells, header="label", **options):
    path = folder / "a.csv"
    path.write_text(f"text,{header}\n" + "".join(f"note,{cell}\n" for cell in cells))
    return load_splits(
        str(path), str(path), None, ReadOptions(**options), dev_fraction=0.1, test_fraction=0, seed=0
    )


def from_memory(labels):
    texts = ["note"] * len(labels)
    return splits_from_memory(texts, labels, dev=(texts, labels), dev_fraction=0.1, seed=0)


@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        (["10", "2", "2.0", "0.5"], (0.5, 2, 10)),
        (["007", "7"], ("007", "7")),
        (["250.1", "250.10"], ("250.1", "250.10")),
        (["b ", " a", "a"], ("a", "b")),
    ],
)
def test_classes_of_a_csv(tmp_path, cells, classes):
    assert repr(from_csv(tmp_path, cells).labels.classes) == repr(classes)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ([1.0, 1, 0], (0, 1)),
        (["1", "0"], ("0", "1")),
        (np.array([True, False]), (False, True)),
        (np.array([0.1, 2], np.float32), (0.1, 2.0)),
        (np.array([["b"], ["a"]]), ("a", "b")),
        (pd.Series([3, 1], index=[9, 4], dtype="Int64"), (1, 3)),
        (pd.Series(pd.Categorical(["b", "a"], categories=["c", "b", "a"])), ("a", "b")),
    ],
)
def test_classes_keep_their_plain_type(labels, classes):
    found = from_memory(labels).labels
    assert repr(found.classes) == repr(classes)
    assert repr(LabelSet.from_json(json.loads(json.dumps(found.to_json())))) == repr(found)


@pytest.mark.parametrize("classes", [(0, 1), ("0", "1"), (0.0, 1.0), (False, True)])
def test_labels_match_across_formats(tmp_path, classes):
    (tmp_path / "a.csv").write_text("text,label\nx,1.0\ny,0\n")
    (tmp_path / "a.jsonl").write_text('{"text": "x", "label": 1}\n{"text": "y", "label": 0.0}\n')
    first, second = (
        load_examples(str(path), ReadOptions(), LabelSet(classes)) for path in tmp_path.iterdir()
    )
    assert first.targets.tolist() == [[0, 1], [1, 0]]
    assert first.fingerprint() == second.fingerprint() != first.subset([1, 0]).fingerprint()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["Yes", "no", "yes"], r"'Yes' \(.*row 2\) and 'yes' \(.*row 4\)"),
        (["a", "a"], "at least two classes"),
        ([f"c{number}" for number in range(30)], "different label"),
    ],
)
def test_label_mistakes(tmp_path, cells, expected):
    with pytest.raises(UserError, match=expected):
        from_csv(tmp_path, cells)


def test_an_unseen_label_is_reported_with_its_row_and_has_no_right_answer(caplog):
    labels = LabelSet(("a", "b"))
    assert examples_from_memory(["x", "y"], [" B", "c"], labels).targets.tolist() == [[0, 1], [0, 0]]
    assert "1 row(s) have a label that training never saw: 'c' (first: Row 1" in caplog.text
    several = examples_from_memory(["x", "y"], [["a", "c"], {"c": 1, "b": 0}], LabelSet(("a", "b"), True))
    assert several.targets.tolist() == [[1, 0], [-1, 0]] and "left out of the scores" in caplog.text
    with pytest.raises(UserError, match="No label .* is one of the model's classes"):
        examples_from_memory(["x"], ["c"], labels)
    with pytest.raises(UserError, match="single-label"):
        examples_from_memory(["x"], [["a", "b"]], labels)


@pytest.mark.parametrize("note", ["Smith has a cough.", "Smith coughs " * 10, "Smith coughs " * 100])
def test_a_document_given_as_a_label_is_not_quoted(note):
    with pytest.raises(UserError) as error:
        examples_from_memory(["a"], [note], LabelSet(("a", "b")))
    assert "Smith" not in str(error.value)


@pytest.mark.parametrize(
    ("cells", "options"),
    [
        (["b; a", "", "b;"], {"label_separator": ";"}),
        (['"[""a"", ""b""]"', "[]", "['b']"], {}),
        (["['a' 'b']", "[]", "['b']"], {}),
        (["1,1.0", "0,no", "0,TRUE"], {"header": "a,b", "label_columns": ("a", "b")}),
    ],
)
def test_multi_label_cells(tmp_path, cells, options):
    splits = from_csv(tmp_path, cells, **options)
    assert splits.labels == LabelSet(("a", "b"), multi_label=True)
    assert splits.train.targets.tolist() == [[1, 1], [0, 0], [0, 1]]


@pytest.mark.parametrize("spell", [str, lambda row: json.dumps(row).replace("NaN", "null")])
def test_dicts_saved_as_text(tmp_path, spell):
    cells = [spell(row).replace('"', '""') for row in ({"a": 1, "b": float("nan")}, {"a": 0, "b": True}, {})]
    splits = from_csv(tmp_path, [f'"{cell}"' for cell in cells])
    assert splits.labels == LabelSet(("a", "b"), multi_label=True)
    assert splits.train.targets.tolist() == [[1, -1], [0, 1]]
    assert splits.dev.targets.tolist() == [[1, -1], [0, 1], [-1, -1]]
    with pytest.raises(UserError, match="row 2: the label starts like a dict"):
        from_csv(tmp_path, ["{'a': one}"])


@pytest.mark.parametrize("pair", ['"[1, 2]"', "[1 2]"])
def test_lists_of_numbers_need_a_separator(tmp_path, pair):
    with pytest.raises(UserError, match="look like lists.*--label_separator=','"):
        from_csv(tmp_path, [pair, "[]", "[2]"])
    splits = from_csv(tmp_path, [pair, "[]", "[2]"], label_separator=",")
    assert splits.labels == LabelSet((1, 2), multi_label=True)
    assert splits.train.targets.tolist() == [[1, 1], [0, 0], [0, 1]]


def test_a_blank_in_a_label_column_is_unknown(tmp_path):
    options = {"header": "a,b", "label_columns": ("a", "b")}
    assert from_csv(tmp_path, ["1,", ",0"], **options).train.targets.tolist() == [[1, -1], [-1, 0]]
    with pytest.raises(UserError, match="row 3: the value for 'b' must be 1, 0"):
        from_csv(tmp_path, ["1,", "0,2"], **options)


@pytest.mark.parametrize(
    ("labels", "classes", "targets"),
    [
        ([{"b", "a"}, ()], ("a", "b"), [[1, 1], [0, 0]]),
        ([[0, 1], [1]], (0, 1), [[1, 1], [0, 1]]),
        ([[0, 0], [0, 1]], (0, 1), [[0, 0], [0, 1]]),
        ([[1, 0], [0, 1]], (0, 1), [[1, 0], [0, 1]]),
        ([{"a": 1, "b": None}, {"b": False}], ("a", "b"), [[1, -1], [-1, 0]]),
        (np.array([[1, np.nan], [-1, 0]]), (0, 1), [[1, -1], [-1, 0]]),
        (pd.DataFrame({"z": [1, None], "a": [0, 1]}, dtype="Int64"), ("z", "a"), [[1, 0], [-1, 1]]),
    ],
)
def test_multi_label_in_memory(labels, classes, targets):
    splits = from_memory(labels)
    assert splits.labels == LabelSet(classes, multi_label=True)
    assert splits.train.targets.tolist() == splits.dev.targets.tolist() == targets
    assert splits.train.targets.dtype == np.int8


def test_texts_from_python():
    assert as_texts(["a", None, float("nan"), pd.NA, b"b", np.str_("c")]) == ["a", "", "", "", "b", "c"]
    assert as_texts(pd.DataFrame({"note": ["a", None]}, index=[5, 2])) == ["a", ""]
    assert as_texts(text for text in "ab") == ["a", "b"]
    for wrong in (
        "one note",
        None,
        {"a"},
        np.array("a"),
        [[["a", "b"]]],
        [{"text": "a"}],
        pd.DataFrame({"a": ["x"], "b": ["y"]}),
    ):
        with pytest.raises(UserError):
            as_texts(wrong)
    with pytest.raises(UserError, match="2 texts but 3 labels"):
        splits_from_memory(["a", "b"], [0, 1, 0], dev_fraction=0.1, seed=0)
