import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from skin_tf.data import Examples
from skin_tf.data.highlights import Highlight
from skin_tf.data.holdout import assign_folds
from skin_tf.data.patients import Note


def by_fold(targets, folds):
    return np.array([(targets[folds == fold] == 1).sum(axis=0) for fold in range(folds.max() + 1)])


def test_every_class_is_spread_evenly_and_by_the_seed():
    targets = np.eye(4, dtype=np.int8)[[0] * 70 + [1] * 22 + [2] * 5 + [3] * 3]
    folds = assign_folds(targets, None, 5, 0)
    assert np.ptp(by_fold(targets, folds), axis=0).tolist() == [0, 1, 0, 1]
    assert np.bincount(folds).tolist() == [20] * 5
    assert folds.tolist() == assign_folds(targets, None, 5, 0).tolist()
    assert folds.tolist() != assign_folds(targets, None, 5, 1).tolist()


def test_rare_labels_of_a_multi_label_task_are_spread():
    targets = (np.random.default_rng(0).random((500, 5)) < [0.5, 0.3, 0.1, 0.03, 0.01]).astype(np.int8)
    folds = assign_folds(targets, None, 5, 0)
    assert np.ptp(by_fold(targets, folds), axis=0).max() <= 1
    assert np.ptp(np.bincount(folds)) <= 15


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(rows=st.lists(st.tuples(st.integers(0, 7), st.integers(0, 8)), max_size=30), count=st.integers(2, 6))
def test_groups_stay_whole_and_no_fold_is_empty(rows, count):
    targets = np.array([[bits & 1, bits >> 1 & 1, -(bits >> 2)] for bits, _ in rows], np.int8).reshape(-1, 3)
    groups = [group for _, group in rows]
    folds = assign_folds(targets, groups, count, 0).tolist()
    assert set(folds) == set(range(min(count, len(set(groups)))))
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))


def test_joined_examples_carry_what_either_has():
    targets = np.eye(2, dtype=np.int8)
    marks, notes = [[Highlight(0, 1)], []], [[Note("n1", None, 0, 1)], [Note("n2", None, 0, 1)]]
    first = Examples([1, 2], ["a", "b"], targets, ["p", "p"], np.array([2, 3], np.float32), marks, notes)
    second = Examples([3, 4], ["c", "dd"], targets[::-1], columns={"site": ["x", "y"]})
    both = first.joined(second)
    assert (both.ids, list(both.texts), both.texts[-1]) == ([1, 2, 3, 4], ["a", "b", "c", "dd"], "dd")
    assert both.targets.argmax(axis=1).tolist() == [0, 1, 1, 0]
    assert (len(set(both.groups)), both.weights.tolist()) == (3, [2, 3, 1, 1])
    assert both.highlights == [*marks, [], []] and both.notes[3] == [Note(1, None, 0, 2)]
    assert both.subset([3, 0]).columns == {"site": ["y", None]}
    assert both.subset([1]).highlights is None and first.joined(first) is first
    assert first.fingerprint() != Examples([1, 2], ["a", "b"], targets).fingerprint()
