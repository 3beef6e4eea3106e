"""Labels that would be read as something other than what they mean."""

import pytest

from skin_tf.data import LabelSet, ReadOptions, load_examples, read_descriptions, splits_from_memory
from skin_tf.errors import UserError
from tests.data.saving import json_lines, load, save, table


def labelled(folder, labels, name="a.csv", **more):
    header = ["text", "label", *more]
    rows = list(zip((f"note {row}" for row in range(len(labels))), labels, *more.values(), strict=True))
    return save(folder / name, table([header, *rows]) if name.endswith("csv") else json_lines(rows, header))


@pytest.mark.parametrize(
    ("classes", "blank"),
    [
        *((("a", "b"), word) for word in ("NULL", "\\N", "#N/A", "nan", "n/a", "None", "-", "-1")),
        *(((0, 1), code) for code in ("-1", "-99", ".")),
        ((1, 2, 3), "-1.0"),
    ],
)
def test_a_word_or_code_for_no_label_is_not_a_class(tmp_path, classes, blank):
    path = labelled(tmp_path, [*classes, blank])
    with pytest.raises(UserError, match="--missing_values=.*--as_written"):
        load(path)
    with pytest.raises(UserError, match="--missing_values="):
        load_examples(str(path), ReadOptions(), LabelSet(classes))
    splits = load(path, missing_values=(blank.removesuffix(".0"),))
    assert (splits.labels.classes, len(splits.unlabelled)) == (classes, 1)
    meant = load(path, as_written=True).labels
    assert len(load_examples(str(path), ReadOptions(), meant)) == len(meant.classes) == len(classes) + 1


@pytest.mark.parametrize(
    "labels",
    [
        [-1, 1],
        [-2, -1, 0, 1],
        ["+", "-"],
        ["none", "mild"],
        ["Mild", "None"],
        ["left", "right", "left/right"],
        ["Carcinoma, ductal", "Carcinoma, lobular"],
        ["A", "A'", ".5", "5"],
    ],
)
def test_classes_that_only_look_doubtful(tmp_path, labels):
    assert set(load(labelled(tmp_path, labels)).labels.classes) == set(labels)


def test_from_python_a_printed_blank_is_refused():
    with pytest.raises(UserError, match="Row 2 .*'nan'. Give None"):
        splits_from_memory(list("xyz"), ["a", "b", "nan"], dev_fraction=0.1, seed=0)


@pytest.mark.parametrize("stray", ["fluid.", "fluid;", '"fluid"', "'fluid'.", "Fluid,"])
def test_a_stray_sign_makes_no_class(tmp_path, stray):
    splits = load(labelled(tmp_path, [stray, "fluid", "air"]))
    assert (splits.labels.classes, splits.train.targets.argmax(axis=1).tolist()) == (
        ("air", "fluid"),
        [1, 1, 0],
    )
    assert read_descriptions({stray: "One.", "fluid": "Two."}) == {"fluid": ["One.", "Two."]}


def test_a_model_that_has_both_spellings_keeps_them_apart():
    assert list(map(LabelSet(("fluid", "fluid.")).index_of, ["fluid", "fluid."])) == [0, 1]


@pytest.mark.parametrize(
    ("labels", "sign"), [(["a", "b", "a|b"], "|"), (["a;b", "a;c"], ";"), (["a", "b", "b, a"], ",")]
)
def test_joined_labels_need_their_separator(tmp_path, labels, sign):
    with pytest.raises(UserError) as error:
        load(labelled(tmp_path, labels))
    assert f"--label_separator='{sign}'" in str(error.value)
    with pytest.raises(UserError, match="--label_separator"):
        load_examples(str(tmp_path / "a.csv"), ReadOptions(), LabelSet(("a", "b", "c"), True))


@pytest.mark.parametrize("labels", [[["a", "b"], ["a"]] * 10 + [[]] * 20, [["a"], [], ["b"], []] * 10])
def test_rows_that_nobody_annotated_are_not_negatives(tmp_path, labels):
    path = labelled(tmp_path, labels, "a.jsonl")
    with pytest.raises(UserError, match=r"20 row\(s\) have an empty list.*--missing_values='\[\]'"):
        load(path)
    assert len(load(path, missing_values=("[]",)).unlabelled) == 20
    assert len(load(path, as_written=True).train) == 40


def test_negatives_among_annotated_rows_are_negatives(tmp_path):
    assert len(load(labelled(tmp_path, [["a", "b"], [], ["a"], []] * 10, "a.jsonl")).train) == 40
    one_each = labelled(tmp_path, [["a"], [], ["b"], []] * 10, "b.jsonl")
    assert len(load(one_each, more={"multi_label": True}).train) == 40


def test_a_column_of_ticks_and_blanks(tmp_path):
    path = labelled(tmp_path, [1, 0, 1, 0], gout=["x", "", "", ""])
    with pytest.raises(UserError, match="'gout' is never 0"):
        load(path, label_columns=("label", "gout"))


def test_a_row_for_each_label_is_not_a_correction(tmp_path):
    path = save(tmp_path / "a.csv", "id,text,label\n7,x,a\n7,x,b\n8,y,a\n")
    with pytest.raises(UserError, match="row 2 and .*row 3 have one id and text"):
        load(path)
    assert load(path, as_written=True).train.targets.tolist() == [[0, 1], [1, 0]]


def test_only_prodigys_answers_take_labels_away(tmp_path):
    labels, verdicts = ["a", "b", "a", "b"], ["accept", "accept", "reject", "ignore"]
    assert len(load(labelled(tmp_path, labels, "a.jsonl", answer=verdicts, _task_hash=range(4))).train) == 2
    assert len(load(labelled(tmp_path, labels, answer=["yes", "skip", "reject", "no"])).train) == 4
    unclear = labelled(tmp_path, labels, answer=verdicts)
    with pytest.raises(UserError, match="row 4: the column 'answer'"):
        load(unclear)
    assert len(load(unclear, as_written=True).train) == len(load(unclear, label_column="answer").train) == 4


def test_labels_of_a_results_table_lose_their_apostrophe(tmp_path):
    assert load(labelled(tmp_path, ["'+ve", "+ve", "'-ve"])).labels.classes == ("+ve", "-ve")
