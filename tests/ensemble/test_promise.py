import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from skin_tf.ensemble.accuracy_cut import RankedAnswers
from skin_tf.ensemble.binomial import RISK, independent_counts
from skin_tf.ensemble.promise import Promise, Target, Trial
from skin_tf.ensemble.recall_ceiling import fit_ceiling
from skin_tf.evaluation.outcomes import Outcomes

# The true accuracy of the answers at or above a cut, when confidences are uniform, and at one confidence.
WORLDS = {
    "calibrated": (lambda cut: 1 - 0.2 * (1 - cut) ** 2, lambda at: 1 - 0.6 * (1 - at) ** 2),
    "slowly worse": (lambda cut: 0.97 - 0.08 * (1 - cut), lambda at: 0.97 - 0.16 * (1 - at)),
    "just under": (lambda cut: 0.899, lambda at: 0.899),
    "worst when surest": (lambda cut: 0.899 - 0.05 * cut, lambda at: 0.949 - 0.1 * at),
}


def cut_for(confidence, right, target, groups=None):
    groups = np.arange(len(right)) if groups is None else groups
    return RankedAnswers(np.asarray(confidence), np.asarray(right), groups).cut(target)


def trial(yes, truth, groups=None, eligible=None):
    """A yes-or-no task, from the probability of yes."""
    probabilities = np.column_stack([1 - yes, yes])
    eligible = np.ones(len(yes), bool) if eligible is None else eligible
    outcomes = Outcomes(
        np.eye(2)[truth.astype(int)],
        probabilities,
        probabilities > 0.5,
        ["no", "yes"],
        False,
        groups,
        eligible,
    )
    return Trial(outcomes, probabilities.max(axis=1), "held-out")


def rare_finding(random, size):
    """2% are true, and the model takes a third of those for false. "Always no" is 98% right."""
    truth = random.random(size) < 0.02
    return 1 / (1 + np.exp(-random.normal(np.where(truth, 1, -6), 2))), truth


@pytest.mark.parametrize("documents", [120, 1100])
@pytest.mark.parametrize("world", WORLDS)
@pytest.mark.parametrize("levels", [8, 2**30], ids=["ties", "no ties"])
def test_the_cut_fails_no_more_often_than_it_says(world, documents, levels):
    above, at = WORLDS[world]
    random, failures = np.random.default_rng(0), 0
    for _ in range(200):
        sureness = random.random(documents)
        cut = cut_for(np.floor(sureness * levels) / levels, random.random(documents) < at(sureness), 0.9)
        failures += cut is not None and above(np.ceil(cut * levels) / levels) < 0.9
    assert failures <= RISK * 200


@pytest.mark.parametrize(("documents", "target", "share"), [(1100, 0.95, 0.54), (120, 0.9, 0.42)])
def test_it_codes_most_of_what_could_be_coded(documents, target, share):
    """The surest 58% are 98% right, and the rest are guesses."""
    random, shares = np.random.default_rng(0), []
    for _ in range(200):
        confidence = random.random(documents)
        cut = cut_for(confidence, random.random(documents) < np.where(confidence > 0.42, 0.98, 0.5), target)
        shares.append(0 if cut is None else (confidence >= cut).mean())
    assert np.mean(shares) > share


def test_one_confidence_is_one_binomial_test():
    for right in range(88, 101):
        shown = stats.binomtest(right, 100, 0.9, alternative="greater").pvalue <= RISK
        assert (cut_for([0.7] * 100, np.arange(100) < right, 0.9) is not None) == shown


def test_a_group_is_worth_one_document_at_most():
    assert independent_counts(np.array([7, 7, 7, 2])).tolist() == [1, 1, 1, 16 / 10]
    assert cut_for([0.7] * 88, [True] * 88, 0.95, np.arange(88) // 2) is None  # It takes 45.
    assert cut_for([0.7] * 90, [True] * 90, 0.95, np.arange(90) // 2) == 0


def test_later_notes_count_as_much_as_a_patients_first():
    first = np.arange(400) % 2 == 0
    assert cut_for([0.9] * 400, first | (np.arange(400) % 8 > 1), 0.95, np.arange(400) // 2) is None


def test_120_labels_cannot_show_99_percent():
    truth = np.arange(120) % 2 == 0
    promise = trial(np.where(truth, 0.9, 0.1), truth).promise(Target(0.99))
    # 0.98 ** 120 is 0.089, and it takes 230 for 0.99 ** n to fall under 0.1.
    assert (promise.cut, promise.coded) == (None, 0)
    assert all(words in promise.describe() for words in ["every document", "at least 230", "is 98%"])


def test_only_eligible_answers_count():
    truth, eligible = np.arange(100) % 2 == 0, np.arange(100) >= 40
    promise = trial(np.where(truth == eligible, 0.9, 0.1), truth, eligible=eligible).promise(Target(0.95))
    assert (promise.coded, promise.accuracy) == (60, 1.0)


def test_the_words_hold_the_real_cut():
    sure, truth = np.r_[[0.98765] * 60, [0.98712] * 40], np.arange(100) % 2 == 0
    words = (
        trial(np.where(truth == (np.arange(100) < 60), sure, 1 - sure), truth)
        .promise(Target(0.95))
        .describe()
    )
    assert "confidence of 98.76% or more" in words and "codes 60 (60.0%), and 100.0%" in words


def test_a_target_for_accuracy_does_not_code_a_rare_label_away():
    random = np.random.default_rng(0)
    held_out, fresh = trial(*rare_finding(random, 2000)), trial(*rare_finding(random, 100_000))
    promise = held_out.promise(Target(0.95))

    def lost(sample, promise):
        missed = promise.allows(sample.outcomes, sample.confidence) & ~sample.outcomes.right
        return missed[sample.outcomes.positive[:, 1]].mean()

    assert lost(fresh, Promise(Target(0.95), 0, "", promise.cut)) > 0.25
    assert lost(held_out, promise) <= 0.05 and lost(fresh, promise) < 0.1 and promise.coded > 1600
    assert held_out.contradiction(promise) is None


def test_too_few_true_cases_send_every_no_to_review_and_say_how_many_more_it_takes():
    truth = np.arange(500) < 12
    sample = trial(np.where(truth, 0.9, 0.01), truth)
    for target, more in ((Target(0.95), 19 - 12), (Target(None, 0.95, ("yes",)), 45 - 12)):
        promise = sample.promise(target)
        assert promise.allows(sample.outcomes, sample.confidence).tolist() == truth.tolist()
        assert f"yes needs {more} more" in promise.describe()


@pytest.mark.parametrize("cases", [45, 200])
def test_a_target_for_recall_fails_no_more_often_than_it_says(cases):
    random = np.random.default_rng(0)  # A ceiling on uniform probabilities loses that very share.
    ceilings = np.array(
        [fit_ceiling(random.random(cases), np.arange(cases), 0.95, True)[0] for _ in range(500)]
    )
    assert 0.03 < (ceilings > 0.05).mean() <= RISK + 0.025


@pytest.mark.parametrize("cases", [19, 30, 39, 50, 96])
def test_a_ceiling_loses_the_targets_share_on_average_and_no_more_of_the_known_cases(cases):
    draws = np.random.default_rng(0).random((2000, cases))
    ceilings = np.array([fit_ceiling(each, np.arange(cases), 0.95, False)[0] for each in draws])
    assert 0.042 < ceilings.mean() < 0.052
    assert (draws < ceilings[:, None]).mean(axis=1).max() <= 0.05


def test_an_unknown_label_does_not_count_as_right():
    """The second label is wrong in a fifth of the rows, but is known in only 100 of them."""
    rows = np.arange(1000)
    predicted = np.column_stack([rows % 2 == 0, rows % 3 == 0])
    targets = np.column_stack([predicted[:, 0], np.where(rows < 100, predicted[:, 1] ^ (rows % 5 == 0), -1)])
    outcomes = Outcomes(targets, 0.05 + 0.9 * predicted, predicted, ["a", "b"], True, automatic=rows >= 0)
    promise = Trial(outcomes, np.full(1000, 0.95), "held-out").promise(Target(0.9))
    assert promise.cut is None and "900 of them have an unknown label" in promise.describe()


def test_a_contradiction_is_beyond_chance():
    promise, truth = Promise(Target(0.95), 500, "held-out", 0.8), np.arange(200) % 2 == 0

    def found(mistakes):
        return trial(np.where(truth == (np.arange(200) >= mistakes), 0.9, 0.1), truth).contradiction(promise)

    assert stats.binom.sf(14, 200, 0.05) > 0.05 > stats.binom.sf(15, 200, 0.05)
    assert (found(15), found(16)) == (None, "8.0% of the coded answers were wrong (16 of 200)")


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 10_000), st.integers(0, 400), st.integers(1, 9), st.floats(0.5, 0.97))
def test_a_promise_codes_what_it_says_and_loses_few_of_any_label(seed, documents, places, target):
    random = np.random.default_rng(seed)
    yes = random.beta(0.1, 0.4, documents).round(places).astype("float32").astype(float)
    yes[yes == 0.5] = 0.6
    sample = trial(yes, random.random(documents) < yes)
    promise = sample.promise(Target(target))
    coded, outcomes = promise.allows(sample.outcomes, sample.confidence), sample.outcomes
    assert coded.sum() == promise.coded
    assert promise.accuracy == (pytest.approx(outcomes.right[coded].mean()) if coded.any() else None)
    lost = (outcomes.positive & ~outcomes.predicted & coded[:, None]).sum(axis=0)
    assert (lost <= (1 - target) * outcomes.positive.sum(axis=0)).all()
    assert json.loads(json.dumps(promise.to_json(), allow_nan=False))["target"] == target
