import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skin_tf.data import ReadOptions, load_splits, splits_from_memory, texts
from skin_tf.errors import UserError


def split(labels, fraction=0.2, seed=0, **arguments):
    notes = [f"note {row}" for row in range(len(labels))]
    return splits_from_memory(notes, labels, dev_fraction=fraction, seed=seed, **arguments)


def save(path, rows):
    path.write_text("text,label,patient\n" + "".join(",".join(map(str, row)) + "\n" for row in rows))
    return str(path)


def test_the_hold_out_is_stratified_and_seeded():
    labels = ["a"] * 70 + ["b"] * 29 + ["rare"]
    splits = split(labels)
    assert splits.dev.targets.sum(axis=0).tolist() == [14, 6, 0]
    assert splits.dev.ids == split(labels).dev.ids != split(labels, seed=1).dev.ids


def test_multi_label_rows_are_stratified_by_their_rarest_label():
    splits = split([["a"]] * 60 + [["a", "b"]] * 10 + [[]] * 30)
    assert (len(splits.dev), splits.dev.targets.sum(axis=0).tolist()) == (20, [14, 2])


def test_groups_give_about_the_fraction():
    splits = split([row // 4 % 2 for row in range(400)], groups=[row // 4 for row in range(400)])
    assert splits.dev.targets.sum(axis=0).tolist() == [40, 40]


@settings(derandomize=True, max_examples=80, deadline=None, database=None)
@given(
    rows=st.lists(st.tuples(st.sets(st.integers(0, 4)), st.integers(0, 8)), max_size=40),
    multi_label=st.booleans(),
    grouped=st.booleans(),
    fraction=st.floats(0.01, 0.99),
)
def test_any_split_is_a_partition_that_keeps_every_class_in_train(rows, multi_label, grouped, fraction):
    rows = [({0}, 0), ({1}, 1), ({0}, 99), *rows]
    labels = [found if multi_label else min(found, default=5) for found, _ in rows]
    splits = split(labels, fraction, groups=[group for _, group in rows] if grouped else None)
    assert sorted(splits.train.ids + splits.dev.ids) == list(range(len(rows)))
    assert len(splits.dev) > 0 and splits.train.targets.any(axis=0).all()
    assert list(splits.dev.texts) == [f"note {row}" for row in splits.dev.ids]
    assert not set(splits.train.groups or []) & set(splits.dev.groups or [])


def test_with_nothing_to_spare_train_is_also_dev(caplog):
    splits = split(["a", "b"])
    assert splits.train.ids == splits.dev.ids == [0, 1]
    assert "train is also dev" in caplog.text


def test_files_and_memory_give_the_same_split(tmp_path):
    rows = [(f"note {row}", [2, 10, 1][row % 3], row // 2) for row in range(50)]
    options = ReadOptions(group_column="patient")
    loaded = load_splits(
        save(tmp_path / "a.csv", rows), None, None, options, dev_fraction=0.2, test_fraction=0, seed=3
    )
    given_rows = split([str(row[1]) for row in rows], seed=3, groups=np.array([row[2] for row in rows]))
    assert list(loaded.dev.texts) == list(given_rows.dev.texts)


def test_a_test_set_is_held_out_first(tmp_path):
    path = save(tmp_path / "a.csv", [(f"note {row}", "ab"[row % 2], row) for row in range(100)])
    splits = load_splits(path, None, None, ReadOptions(), dev_fraction=0.2, test_fraction=0.3, seed=0)
    assert [line.split()[-3:] for line in splits.summary().splitlines()] == [
        ["train", "dev", "test"],
        ["56", "14", "30"],
        ["28", "7", "15"],
        ["28", "7", "15"],
    ]


def test_overlap_is_counted_and_not_quoted(tmp_path, caplog):
    train = save(tmp_path / "train.csv", [("secret one", "a", 1), ("secret two", "b", 2), ("x", "a", 3)])
    dev = save(tmp_path / "dev.csv", [("secret  one", "a", 4), ("secret two", "b", "2.0")])
    splits = load_splits(
        train, dev, None, ReadOptions(group_column="patient"), dev_fraction=0, test_fraction=0, seed=0
    )
    assert splits.dev.groups == splits.train.groups[:2]
    assert "1 group(s) occur in both train and dev" in caplog.text
    assert "secret" not in caplog.text


def test_split_mistakes():
    with pytest.raises(UserError, match="--dev_fraction"):
        split(["a", "b"], fraction=0)
    with pytest.raises(UserError, match="Row 1 .* has no group"):
        split(["a", "b"], groups=[1, None])


def test_texts_are_the_same_once_on_disk(monkeypatch):
    monkeypatch.setattr(texts, "SPOOL_BYTES", 8)
    expected, store = ["é", "", "\ud800 half a pair", "a\r\nb" * 100], texts.TextStore()
    for text in expected:
        store.append(text)
        assert store[0] == "é"
    assert list(store) == expected and store[-1] == expected[-1] and store[1:3] == expected[1:3]
