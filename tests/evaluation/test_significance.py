import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from skin_tf.errors import UserError
from skin_tf.evaluation.outcomes import Outcomes
from skin_tf.evaluation.significance import holm, paired_test


def answers(right):
    predicted = np.array([[each, not each] for each in right], bool)
    return Outcomes([[1, 0]] * len(right), predicted, predicted, ["a", "b"], False)


@settings(max_examples=20, deadline=None, derandomize=True, database=None)
@given(st.integers(1, 30), st.integers(0, 30))
def test_one_seed_each_is_mcnemars_test(wins, losses):
    first = answers([1] * wins + [0] * losses + [1, 1, 0])
    second = answers([0] * wins + [1] * losses + [1, 1, 0])
    exact = stats.binomtest(wins, wins + losses).pvalue
    assert paired_test([first], [second]) == pytest.approx(exact, abs=0.02)


def test_multi_label_matches_every_possible_swap():
    random = np.random.default_rng(1)
    targets = random.integers(-1, 2, (6, 4))
    first, second = (targets == 1) ^ (random.random((6, 4)) < 0.1), random.random((6, 4)) < 0.5
    known = targets >= 0

    def gap(swap):
        sides = np.where(swap, second, first), np.where(swap, first, second)
        return np.ptp([metrics.f1_score(targets[known], side[known]) for side in sides])

    gaps = np.array([gap(np.array(swap)[:, None]) for swap in itertools.product([False, True], repeat=6)])
    models = ([Outcomes(targets, each, each, list("abcd"), True)] for each in (first, second))
    assert paired_test(*models) == pytest.approx(np.mean(gaps >= gaps[0] - 1e-12), abs=0.02)


def test_repeating_a_seed_adds_no_evidence():
    first, second = answers([1, 1, 1, 1, 0]), answers([0, 0, 0, 1, 1])
    assert paired_test([first] * 5, [second] * 3) == paired_test([first], [second])


def test_a_group_is_swapped_whole():
    groups = np.repeat([0, 1, 2], 10)
    first, second = (replace(answers([right] * 30), groups=groups) for right in (1, 0))
    assert paired_test([first], [second]) == 2 / 2**3


def test_every_seed_counts():
    good, bad = answers([1] * 20), answers([0] * 20)
    assert paired_test([good, bad], [bad, good]) == 1
    assert paired_test([good, good], [good, bad]) < 0.001


def test_different_documents_are_refused():
    with pytest.raises(UserError, match="different documents"):
        paired_test([answers([1, 0])], [answers([1])])


def test_holm_by_hand():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])
    assert holm([0.6, 0.7]) == [1, 1]
    assert holm([]) == []
