import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from skin_tf.ensemble.promise import RISK, Promise, fit_promise
from skin_tf.errors import UserError

# The true accuracy of the answers at or above a cut, when confidences are uniform, and at one confidence.
WORLDS = {
    "calibrated": (lambda cut: 1 - 0.2 * (1 - cut) ** 2, lambda at: 1 - 0.6 * (1 - at) ** 2),
    "slowly worse": (lambda cut: 0.97 - 0.08 * (1 - cut), lambda at: 0.97 - 0.16 * (1 - at)),
    "just under": (lambda cut: 0.899, lambda at: 0.899),
    "worst when surest": (lambda cut: 0.899 - 0.05 * cut, lambda at: 0.949 - 0.1 * at),
}


@pytest.mark.parametrize("documents", [120, 1100])
@pytest.mark.parametrize("world", WORLDS)
@pytest.mark.parametrize("levels", [8, 2**30], ids=["ties", "no ties"])
def test_the_promise_fails_no_more_often_than_it_says(world, documents, levels):
    above, at = WORLDS[world]
    random, failures = np.random.default_rng(0), 0
    for _ in range(400):
        sureness = random.random(documents)
        right = random.random(documents) < at(sureness)
        cut = fit_promise(np.floor(sureness * levels) / levels, right, 0.9).cut
        failures += cut is not None and above(np.ceil(cut * levels) / levels) < 0.9
    assert failures <= RISK * 400


@pytest.mark.parametrize(("documents", "target", "share"), [(1100, 0.95, 0.54), (120, 0.9, 0.42)])
def test_it_codes_most_of_what_could_be_coded(documents, target, share):
    """The surest 58% are 98% right, and the rest are guesses."""
    random, shares = np.random.default_rng(0), []
    for _ in range(200):
        confidence = random.random(documents)
        right = random.random(documents) < np.where(confidence > 0.42, 0.98, 0.5)
        shares.append(fit_promise(confidence, right, target).share)
    assert np.mean(shares) > share


def test_one_confidence_is_one_binomial_test():
    for right in range(88, 101):
        shown = stats.binomtest(right, 100, 0.9, alternative="greater").pvalue <= RISK
        assert fit_promise([0.7] * 100, np.arange(100) < right, 0.9).coded == 100 * shown


def test_120_labels_cannot_show_99_percent():
    promise = fit_promise(np.linspace(0.5, 1, 120), [True] * 120, 0.99)
    # 0.98 ** 120 is 0.089, and it takes 230 for 0.99 ** n to fall under 0.1.
    assert promise == Promise(0.99, None, 120, 0, 0.0, None, best_target=0.98, best_share=1.0)
    assert not promise.automatic([1.0]).any()
    assert all(words in promise.describe() for words in ["every document", "at least 230", "is 98%"])


def test_unfamiliar_documents_are_never_coded():
    unfamiliar = np.arange(100) < 40
    promise = fit_promise([0.9] * 100, ~unfamiliar, 0.95, unfamiliar)
    assert (promise.coded, promise.share, promise.accuracy) == (60, 0.6, 1.0)
    assert promise.automatic([0.9, 0.9], [True, False]).tolist() == [False, True]


def test_the_words_hold_the_real_cut():
    promise = fit_promise([0.98765] * 60 + [0.98712] * 40, np.arange(100) < 60, 0.95)
    assert "confidence of 98.76% or more" in promise.describe()
    assert "codes 60 (60.0%), and 100.0%" in promise.describe()


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 10_000), st.integers(0, 400), st.integers(1, 9), st.floats(0.5, 0.97))
def test_the_cut_gives_the_counts_in_any_order(seed, documents, places, target):
    random = np.random.default_rng(seed)
    confidence = (random.random(documents) ** 0.2).round(places).astype("float32")
    right = random.random(documents) < confidence
    promise = fit_promise(confidence, right, target)
    kept = promise.automatic(confidence)
    assert kept.sum() == promise.coded
    assert promise.accuracy == (pytest.approx(right[kept].mean()) if kept.any() else None)
    assert fit_promise(confidence[::-1], right[::-1], target) == promise
    assert Promise.from_json(json.loads(json.dumps(promise.to_json()))) == promise
    assert promise.describe().endswith(".")


@pytest.mark.parametrize("target", [0, 1, 95, float("nan")])
def test_a_target_must_be_a_fraction(target):
    with pytest.raises(UserError, match="between 0 and 1"):
        fit_promise([0.9], [True], target)
