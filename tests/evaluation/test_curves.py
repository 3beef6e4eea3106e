import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.calibration import calibration_curve

from skin_tf.evaluation.curves import handover_curve, reliability
from skin_tf.evaluation.outcomes import Outcomes

quick = settings(max_examples=15, deadline=None, derandomize=True, database=None)


def multi_label(seed):
    random = np.random.default_rng(seed)
    targets, probabilities = random.integers(-1, 2, (30, 3)), random.integers(0, 21, (30, 3)) / 20
    return Outcomes(targets, probabilities, probabilities > 0.5, list("abc"), True)


def test_handover_by_hand_keeps_ties_together():
    predicted = np.array([[1, 0], [0, 1], [1, 0], [0, 1], [0, 1]])
    outcomes = Outcomes([[1, 0]] * 4 + [[-1, -1]], predicted, predicted, ["a", "b"], False)
    assert handover_curve(outcomes, [0.9, 0.6, 0.7, 0.7, 0.5]) == [
        (0, 0.6, 4, 0.5),
        (0.25, 0.7, 3, pytest.approx(2 / 3)),
        (0.75, 0.9, 1, 1),
    ]


@quick
@given(st.integers(0, 10_000))
def test_handover_scores_the_documents_at_or_above_each_threshold(seed):
    outcomes = multi_label(seed)
    confidences = np.random.default_rng(seed).integers(5, 10, 30) / 10
    curve = handover_curve(outcomes, confidences)
    assert curve[0].share == 0
    for point in curve:
        kept = outcomes.known.any(axis=1) & (confidences >= point.threshold)
        assert point.score == pytest.approx(outcomes.right[kept].mean())


@quick
@given(st.integers(0, 10_000))
def test_reliability_equals_scikit_learn(seed):
    outcomes = multi_label(seed)
    known = outcomes.known
    expected = calibration_curve(outcomes.targets[known], outcomes.probabilities[known], n_bins=10)
    bins = reliability(outcomes)
    np.testing.assert_allclose([(each.frequency, each.probability) for each in bins], np.transpose(expected))
    assert sum(each.size for each in bins) == known.sum()
