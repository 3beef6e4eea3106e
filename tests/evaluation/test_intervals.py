from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from skin_tf.evaluation.intervals import ratio_interval
from skin_tf.evaluation.metrics import Outcomes, score
from skin_tf.evaluation.tables import format_interval, format_percent_interval


def answers(right, groups=None):
    predicted = np.column_stack([right, np.logical_not(right)])
    return Outcomes([[1, 0]] * len(right), predicted * 0.8 + 0.1, predicted, ["a", "b"], False, groups)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 999), st.integers(1, 12), st.booleans(), st.booleans(), st.sampled_from([0, 0.5, 1]))
def test_every_interval_has_width_and_holds_its_score(seed, documents, multi_label, grouped, wrong):
    random = np.random.default_rng(seed)
    targets = (
        random.integers(2, size=(documents, 3))
        if multi_label
        else np.eye(3)[random.integers(3, size=documents)]
    )
    predicted = np.where(random.random((documents, 1)) < wrong, np.roll(targets, 1, axis=1), targets)
    groups, automatic = random.integers(2, size=(2, documents))
    outcomes = Outcomes(
        targets, predicted, predicted, list("abc"), multi_label, groups if grouped else None, automatic > 0
    )
    scores = score(outcomes, intervals=True)
    for each in [scores, *scores["per_class"].values()]:
        for name, bounds in each["intervals"].items():
            assert (bounds is None) == (each[name] is None), name
            if bounds:
                assert bounds[1] - bounds[0] > 0.01, name
                assert bounds[0] - 1e-9 <= each[name] <= bounds[1] + 1e-9, name


def test_two_right_documents_give_wilsons_interval():
    assert (
        format_interval(score(answers([True, True]), intervals=True)["intervals"]["accuracy"])
        == "0.342 to 1.000"
    )


@pytest.mark.parametrize(("documents", "truth"), [(5, 0.8), (20, 0.9), (40, 0.97)])
def test_small_samples_cover_the_true_accuracy(documents, truth):
    covered = 0.0
    for right in range(max(0, documents - 8), documents + 1):
        low, high = score(answers(np.arange(documents) < right), intervals=True)["intervals"]["accuracy"]
        covered += stats.binom.pmf(right, documents, truth) * (low <= truth <= high)
    assert covered > 0.93


def test_copies_within_a_group_add_no_evidence():
    right = np.arange(40) < 30
    copies = answers(np.repeat(right, 25), [f"p{number}" for number in np.repeat(range(40), 25)])
    grouped, alone = score(copies, intervals=True), score(answers(right), intervals=True)
    assert grouped["groups"] == 40
    for name, bounds in alone["intervals"].items():
        assert grouped["intervals"][name] == (bounds and pytest.approx(bounds))
    assert np.ptp(score(replace(copies, groups=None), intervals=True)["intervals"]["accuracy"]) < 0.06


def test_a_document_with_no_group_stands_alone():
    assert answers([True] * 5, [None, "p", None, "p", np.nan]).units().tolist() == [0, 1, 2, 1, 3]


def test_a_ratio_over_uneven_groups_is_near_the_sandwich_estimate():
    random = np.random.default_rng(0)
    groups = random.integers(200, size=1500)
    right = random.random(1500) < random.beta(2, 1, 200)[groups]
    error = np.sqrt((np.bincount(groups, right - right.mean()) ** 2).sum()) / 1500
    expected = right.mean() + np.array([-1.96, 1.96]) * error
    assert ratio_interval(answers(right, groups), right, np.ones(1500), 0) == pytest.approx(
        expected, abs=0.005
    )


def test_a_narrow_interval_is_not_printed_as_a_point():
    assert format_interval([0.99996, 1]) == "0.99996 to 1.00000"
    assert format_percent_interval([0.99996, 1]) == "99.996 to 100.000%"
