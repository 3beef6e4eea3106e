import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skin_tf.data import ReadOptions, load_splits, splits_from_memory
from skin_tf.data.copies import Fingerprints, copy_groups
from skin_tf.data.holdout import assign_folds
from tests import toy
from tests.reports import final, reports

TEXTS, LABELS = reports(60)


def distinct(texts, groups=None):
    return len(set(copy_groups(texts, groups)))


@pytest.mark.parametrize(
    "change",
    [final, str.upper, lambda text: text.replace(" ", "  \n"), lambda text: text.replace("bland", "plain")],
)
def test_a_copy_joins_its_original_and_no_other(change):
    groups = copy_groups([*TEXTS, *map(change, TEXTS)])
    assert (groups[:60] == groups[60:]).all() and len(set(groups)) == 60


def test_many_versions_of_one_report_are_one_group():
    assert distinct([*TEXTS, *(f"{TEXTS[0]} Printed for ward {ward}." for ward in range(6))]) == 60


@pytest.mark.parametrize("sentences", [2, 60])
@pytest.mark.parametrize("count", [16, 80])
def test_reports_that_only_share_a_template_are_not_copies(sentences, count):
    generator = random.Random(0)
    template = " ".join(
        f"Item {item} of the checklist was examined, and is normal." for item in range(sentences)
    )
    texts = [f"Record {generator.randrange(10**7)}. {template} Weight {50 + row} kg." for row in range(count)]
    assert distinct(texts) == count
    assert not Fingerprints.of(texts[::2], np.arange(count // 2)).knows(texts[1::2]).any()


def test_blanks_are_not_copies_and_given_groups_are_joined_by_copies():
    assert distinct(["", " ", ""]) == 3
    assert distinct([TEXTS[0], TEXTS[1], final(TEXTS[1]), TEXTS[2], TEXTS[3]], list("aabbc")) == 2


@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(st.lists(st.text("ab 腫\ud800\n", max_size=200), min_size=1, max_size=8))
def test_a_model_knows_each_of_its_texts(texts):
    assert Fingerprints.of(texts, np.arange(len(texts))).knows(texts).all()


def test_fingerprints_know_near_copies_and_hold_no_trace_of_a_name():
    named = [
        f"{text} Signed for Quillon Zabriskie 7731905." if row < 3 else f"{text} Signed for."
        for row, text in enumerate(TEXTS)
    ]
    with_name, without = (
        Fingerprints.of(each, np.arange(60)) for each in (named, [f"{text} Signed for." for text in TEXTS])
    )
    assert all(np.array_equal(value, vars(without)[name]) for name, value in vars(with_name).items())
    assert (
        with_name.knows([*named, *map(final, TEXTS)]).all()
        and not with_name.knows(reports(60, seed=1)[0]).any()
    )


def test_copies_cross_no_split_and_no_fold(tmp_path, caplog):
    caplog.set_level("INFO", "skin_tf")
    file = toy.write_csv(tmp_path / "all.csv", [*TEXTS, *map(final, TEXTS)], LABELS * 2)
    splits = load_splits(str(file), None, None, ReadOptions(), dev_fraction=0.2, test_fraction=0.2, seed=0)
    originals = [[int(name[1:]) % 60 for name in part.ids] for part in splits.named().values()]
    assert sum(len(set(each)) for each in originals) == 60 and all(originals)
    folds = assign_folds(splits.train.targets, splits.train.groups, 5, 0)
    assert len(set(zip(originals[0], folds, strict=True))) == len(set(originals[0]))
    assert "60 of the 120 labelled documents are copies" in caplog.text


def test_a_given_test_set_loses_its_copies_of_train(tmp_path):
    fresh, labels = reports(10, seed=1)
    train = toy.write_csv(tmp_path / "train.csv", TEXTS, LABELS)
    test = toy.write_csv(tmp_path / "test.csv", [final(TEXTS[0]), *fresh], [LABELS[0], *labels])
    splits = load_splits(
        str(train), None, str(test), ReadOptions(), dev_fraction=0.2, test_fraction=0, seed=0
    )
    assert (list(splits.test.texts), splits.test.left_out) == (fresh, 1)


@pytest.mark.parametrize(
    ("column", "cells"), [("chosen_by", ["model", "random", ""]), ("spot_check", [False, True, ""])]
)
def test_a_file_says_which_rows_a_model_chose(column, cells, tmp_path):
    rows = (
        f"{text},{label},{cells[row % 3]}"
        for row, (text, label) in enumerate(zip(TEXTS, LABELS, strict=True))
    )
    (tmp_path / "all.csv").write_text("\n".join([f"text,label,{column}", *rows]))
    splits = load_splits(
        str(tmp_path / "all.csv"), None, None, ReadOptions(), dev_fraction=0.2, test_fraction=0, seed=0
    )
    both = splits.train.joined(splits.dev)
    assert both.chosen == [number % 3 == 1 for number in both.ids]
    given = splits_from_memory(
        TEXTS, LABELS, dev_fraction=0.2, seed=0, chosen_by=["model", "random", None] * 20
    )
    assert given.dev.chosen == [row % 3 == 0 for row in given.dev.ids]
