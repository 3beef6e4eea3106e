"""Highlights, unlabelled documents and descriptions."""

import hashlib

import numpy as np
import pandas as pd
import pytest

from skin_tf.data import (
    NOTE_BREAK,
    Highlight,
    LabelSet,
    ReadOptions,
    load_splits,
    read_descriptions,
    splits_from_memory,
)
from skin_tf.errors import UserError
from tests.data.saving import json_lines, load, save, table

TEXT = "No fever.  She said \u201cit\u2019s  sore\u201d\ntoday. Pulse 80."
SORE, FEVER = Highlight(11, 38), Highlight(3, 8)


def marked(folder, *cells):
    rows = [[TEXT + " " * row, "ab"[row % 2], cell] for row, cell in enumerate([*cells, "", "NULL"])]
    return load(save(folder / "a.csv", table([["text", "label", "why"], *rows])), evidence_column="why")


def from_memory(texts, labels, **more):
    return splits_from_memory(texts, labels, dev_fraction=0.2, seed=0, **more)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("[[11, 38], [3, 8]]", [FEVER, SORE]),
        ("[3, 8]", [FEVER]),
        ("[(3, 8, 'B')]", [Highlight(3, 8, 1)]),
        ("[[ 3  8]\n [11 38]]", [FEVER, SORE]),
        ("[array([3, 8]) array([11, 38])]", [FEVER, SORE]),
        ('[{"start": 3, "end": 8, "labels": ["a"]}]', [Highlight(3, 8, 0)]),
        ("fever", [FEVER]),
        ('She said "it\'s sore" today', [SORE]),
        (" \"she said 'it's sore' today\" ", [SORE]),
        ('["fever", "Pulse 80."]', [FEVER, Highlight(40, 49)]),
        ("fever ... Pulse 80.", [FEVER, Highlight(40, 49)]),
    ],
)
def test_cells_of_highlights(tmp_path, caplog, cell, expected):
    assert marked(tmp_path, cell).train.highlights == [expected, [], []]
    assert "highlight" not in caplog.text


def test_misfits_are_reported_by_row_and_not_quoted(tmp_path, caplog):
    splits = marked(tmp_path, "[[3, 8], [3, 800]]", "Smith coughs", "[[8, 3]]", "[[1]]", '[[3, 8, "Smith"]]')
    assert splits.train.highlights == [[FEVER], [], [], [], [FEVER], [], []]
    offsets, passage, shape, label = caplog.messages[:4]
    assert (
        "row 2" in offsets
        and "row 4" in offsets
        and "row 3" in passage
        and "row 5" in shape
        and "row 6" in label
    )
    assert "Smith" not in caplog.text
    with pytest.raises(UserError, match="No highlight can be used.*row 2"):
        marked(tmp_path, "Smith coughs")


def test_highlights_of_a_note_are_placed_in_its_patient(tmp_path):
    rows = [
        ["p", "2024-02-01", "A rash", "a", [[2, 6]]],
        ["p", "2024-01-01", "Well", "a", "rash"],
        ["q", None, "x", "b", None],
    ]
    train = save(tmp_path / "a.jsonl", json_lines(rows, ["mrn", "day", "text", "label", "why"]))
    dev = save(tmp_path / "dev.csv", "mrn,day,text,label\nr,,y,a\n")
    splits = load(train, dev, dev, patient_column="mrn", date_column="day", evidence_column="why")
    assert splits.train.texts[0] == f"Well{NOTE_BREAK}A rash"
    assert splits.train.highlights == [[Highlight(9, 13)], []] and splits.dev.highlights is None


def test_fingerprints_cover_highlights_and_are_otherwise_as_stored_models_have_them():
    plain, blank, some = (
        from_memory(["ab", "cd"], [0, 1], evidence=evidence).train
        for evidence in (None, [None, []], [[(0, 1)], "d"])
    )
    texts = b"".join(hashlib.sha256(text).digest() for text in (b"ab", b"cd"))
    assert plain.fingerprint() == blank.fingerprint() == hashlib.sha256(b"(2, 2)\1\0\0\1" + texts).hexdigest()
    assert (
        some.highlights == [[Highlight(0, 1)], [Highlight(1, 2)]]
        and some.fingerprint() != plain.fingerprint()
    )
    assert (
        from_memory(["ab", "cd"], [0, 1], evidence=np.array([[[0, 1]], [[1, 2]]])).train.highlights
        == some.highlights
    )


def test_blank_labels_and_a_pile_are_unlabelled(tmp_path, caplog):
    path = save(tmp_path / "a.csv", "key,text,label\n1,x,a\n2,blank,\n3,y,b\n")
    test = save(tmp_path / "test.csv", "key,text,label\n4,held,a\n5,left, \n")
    pile = save(tmp_path / "pile.csv", 'text\nmore\nheld\nx\n""\n')
    splits = load(path, path, test, {"unlabelled": str(pile)}, id_column="key")
    assert (list(splits.unlabelled), splits.train.ids, splits.test.ids) == (
        ["blank", "more"],
        ["1", "3"],
        ["4"],
    )
    assert splits.summary().splitlines()[-1].split() == ["unlabelled", "2"]
    assert "1 of 3 documents have no label, and count as unlabelled" in caplog.text
    assert "1 of 2 documents have no label, and are left out" in caplog.text


@pytest.mark.parametrize(
    "labels",
    [["a", None, "b"], [["a", "b"], float("nan"), []], pd.DataFrame({"a": [1, None, 0], "b": [0, None, 1]})],
)
def test_unlabelled_from_python(labels):
    splits = from_memory(
        ["x", "y", "z"], labels, unlabelled=["w"], groups=[1, None, 2], dev=(["v"], labels[:1])
    )
    assert (list(splits.train.texts), list(splits.unlabelled)) == (["x", "z"], ["y", "w"])


def test_descriptions_from_any_table(tmp_path):
    frame = pd.DataFrame({"Label": ["a", "b", "a "], "Description": ["One.", "Two.", " Three."]})
    frame.to_csv(tmp_path / "d.csv", sep=";")
    frame.to_excel(tmp_path / "d.xlsx")
    expected = {"a": ["One.", "Three."], "b": ["Two."]}
    for source in (tmp_path / "d.csv", str(tmp_path / "d.xlsx"), {"a": ("One.", "Three."), "b": "Two."}):
        assert read_descriptions(source) == expected
    assert read_descriptions(save(tmp_path / "n.csv", "label,description\n0,No.\n1,Yes.\n")) == {
        0: ["No."],
        1: ["Yes."],
    }
    for wrong, message in [({"a": ""}, "no description"), ({}, "no label"), (["a"], "a file or a dict")]:
        with pytest.raises(UserError, match=message):
            read_descriptions(wrong)
    with pytest.raises(UserError, match="needs the columns label and description"):
        read_descriptions(save(tmp_path / "e.csv", "label,meaning\na,One.\n"))


def test_described_labels_join_the_classes():
    splits = from_memory(["x", "y"], ["b", "c"], descriptions={"a": "One.", "C": "Three."}, multi_label=True)
    assert splits.labels == LabelSet(("a", "b", "c"), True) and splits.descriptions == [
        ["One."],
        [],
        ["Three."],
    ]
    assert splits.train.targets.tolist() == [[0, 1, 0], [0, 0, 1]]
    assert from_memory(["x", "y"], [0, 1]).descriptions is None


def test_descriptions_can_be_the_only_labels(tmp_path):
    described, pile = {"b": "Two.", "a": "One."}, str(save(tmp_path / "pile.csv", "text\nx\ny\n"))

    def from_files(train=None, **more):
        return load_splits(
            train, None, None, ReadOptions(), dev_fraction=0.2, test_fraction=0, seed=0, **more
        )

    for splits, unlabelled in [
        (from_files(descriptions=described), []),
        (from_files(descriptions=described, unlabelled=pile), ["x", "y"]),
        (from_files(pile, descriptions=described), ["x", "y"]),
        (from_memory(["x", "y"], None, descriptions=described), ["x", "y"]),
        (from_memory(None, None, descriptions=described), []),
    ]:
        assert splits.labels == LabelSet(("a", "b")) and splits.descriptions == [["One."], ["Two."]]
        assert splits.train.targets.shape == splits.dev.targets.shape == (0, 2)
        assert list(splits.unlabelled) == unlabelled and "2 classes" in splits.summary()
    assert from_files(descriptions={"a": "One."}).labels == LabelSet(("a",), True)
    with pytest.raises(UserError, match="--label_descriptions"):
        from_memory(["x"], None)


def test_columns_for_scores_are_needed_only_where_scores_are_given(tmp_path):
    train = save(tmp_path / "a.csv", "text,label\nx,a\ny,b\n")
    test = save(tmp_path / "b.csv", "text,label,site,age\nz,a,north,70\n")
    options = {"subgroup_columns": ("site",), "keep_columns": ("age",)}
    assert load(train, None, test, **options).test.columns == {"site": ["north"], "age": ["70"]}
    with pytest.raises(UserError, match="no column 'site'"):
        load(train, subgroup_columns=("site",))


def test_a_passage_matches_in_either_unicode_form():
    splits = from_memory(["A cafe\u0301.", "A caf\xe9."], [0, 1], evidence=["caf\xe9", "cafe\u0301"])
    assert splits.train.highlights == [[Highlight(2, 7)], [Highlight(2, 6)]]
