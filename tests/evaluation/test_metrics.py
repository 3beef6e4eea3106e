import json
import math
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from skin_tf.errors import UserError
from skin_tf.evaluation import bootstrap
from skin_tf.evaluation.metrics import Outcomes, format_scores, score
from skin_tf.evaluation.overlap import mostly_the_same
from skin_tf.results.records import Prediction

quick = settings(max_examples=20, deadline=None, derandomize=True, database=None)
seeds = st.integers(0, 2**32 - 1)


def single_label(truth, probabilities):
    probabilities = np.array(probabilities)
    one_hot = np.eye(probabilities.shape[1], dtype=np.int8)
    names = list("abcdefgh"[: len(one_hot)])
    return Outcomes(one_hot[truth], probabilities, one_hot[probabilities.argmax(axis=1)], names, False)


def random_outcomes(seed, documents, multi_label, unknown=0.0):
    """Three classes, with probabilities coarse enough to tie."""
    random = np.random.default_rng(seed)
    votes = random.integers(1, 6, (documents, 3))
    if not multi_label:
        return single_label(random.integers(3, size=documents), votes / votes.sum(axis=1, keepdims=True))
    targets = np.where(random.random(votes.shape) < unknown, -1, random.integers(2, size=votes.shape))
    targets[0, 0] = 1
    return Outcomes(targets, votes / 6, votes > 3, list("abc"), True)


def test_single_label_by_hand():
    rows = [[0.75, 0.25, 0], [0.25, 0.75, 0], [0.05, 0.95, 0], [0.45, 0.55, 0]]
    scores = score(single_label([0, 0, 1, 1], rows))
    assert scores.pop("confusion") == [[1, 1, 0], [0, 2, 0], [0, 0, 0]]
    keys = ("precision", "recall", "specificity", "f1", "support", "found", "added")
    assert scores.pop("per_class") == {
        name: dict(zip(keys, values, strict=True))
        for name, values in {
            "a": (1, 0.5, 1, pytest.approx(2 / 3), 2, 1, 0),
            "b": (pytest.approx(2 / 3), 1, 0.5, 0.8, 2, 2, 1),
            "c": (None, None, 1, None, 0, 0, 0),
        }.items()
    }
    assert scores == pytest.approx(
        {
            "documents": 4,
            "accuracy": 0.75,
            "micro_f1": 0.75,
            "macro_f1": (2 / 3 + 0.8) / 2,
            "auroc": 0.75,
            "ece": (2 * 0.25 + 0.05 + 0.45) / 4,
            "log_loss": -math.log(0.75 * 0.25 * 0.95 * 0.55) / 4,
        }
    )


def test_multi_label_by_hand():
    probabilities = np.array([[0.85, 0.99], [0.85, 0.25], [0.15, 0.65], [0.5, 0.5]])
    targets = [[1, -1], [0, 1], [0, 1], [-1, -1]]
    scores = score(Outcomes(targets, probabilities, probabilities > 0.5, ["a", "b"], True))
    by_label = [(each["support"], each["specificity"]) for each in scores.pop("per_class").values()]
    assert by_label == [(1, 0.5), (2, None)]
    assert scores == pytest.approx(
        {
            "documents": 3,
            "wholly_right": 2 / 3,  # The first and the third.
            "micro_f1": 4 / 6,
            "macro_f1": 2 / 3,
            "auroc": 0.75,  # "b" has no known negative.
            "ece": (2 * 0.35 + 0.15 + 0.75 + 0.35) / 5,
            "log_loss": -math.log(0.85 * 0.15 * 0.85 * 0.25 * 0.65) / 5,
        }
    )


def test_a_true_case_is_lost_only_if_it_is_coded_alone_without_its_label():
    outcomes = single_label([0, 0, 0, 0, 1], [[0.9, 0.1], [0.4, 0.6], [0.1, 0.9], [0.6, 0.4], [0.2, 0.8]])
    scores = score(replace(outcomes, automatic=np.array([1, 0, 1, 0, 1], bool)), intervals=True)
    first = scores["per_class"]["a"]
    assert (first["recall"], first["found_or_reviewed"], scores["auto_mistakes"]) == (0.5, 0.75, 1)
    wilson = stats.binomtest(3, 4).proportion_ci(method="wilson")
    assert first["intervals"]["found_or_reviewed"] == pytest.approx(list(wilson))


def test_the_same_documents_are_known_by_their_answers():
    random = np.random.default_rng(0)
    everything = single_label(random.integers(2, size=600), random.dirichlet([1, 1], 600))
    first, rest = everything.subset(np.arange(300)), everything.subset(np.arange(300, 600))
    again = replace(first, probabilities=first.probabilities + 1e-7).subset(random.permutation(300))
    assert mostly_the_same(first, again) and mostly_the_same(everything, first)
    assert not mostly_the_same(first, rest)


@quick
@given(seeds)
def test_single_label_equals_scikit_learn(seed):
    outcomes = random_outcomes(seed, 60, multi_label=False)
    truth, choice = outcomes.targets.argmax(axis=1), outcomes.predicted.argmax(axis=1)
    expected = {
        "accuracy": metrics.accuracy_score(truth, choice),
        "micro_f1": metrics.f1_score(truth, choice, average="micro"),
        "macro_f1": metrics.f1_score(truth, choice, average="macro"),
        "auroc": metrics.roc_auc_score(truth, outcomes.probabilities, multi_class="ovr"),
        "log_loss": metrics.log_loss(truth, outcomes.probabilities),
    }
    scores = score(outcomes)
    assert {name: scores[name] for name in expected} == pytest.approx(expected)


@quick
@given(seeds)
def test_multi_label_equals_scikit_learn(seed):
    outcomes = random_outcomes(seed, 60, multi_label=True)
    expected = {
        "micro_f1": metrics.f1_score(outcomes.targets, outcomes.predicted, average="micro"),
        "macro_f1": metrics.f1_score(outcomes.targets, outcomes.predicted, average="macro"),
        "auroc": metrics.roc_auc_score(outcomes.targets, outcomes.probabilities),
        "log_loss": metrics.log_loss(outcomes.targets.ravel(), outcomes.probabilities.ravel()),
    }
    scores = score(outcomes)
    assert {name: scores[name] for name in expected} == pytest.approx(expected)


@quick
@given(seeds, st.integers(1, 12))
def test_answers_for_unknown_labels_change_nothing(seed, documents):
    before = random_outcomes(seed, documents, multi_label=True, unknown=0.5)
    probabilities = np.where(before.known, before.probabilities, 1 - before.probabilities)
    after = Outcomes(before.targets, probabilities, before.predicted ^ ~before.known, before.names, True)
    scores = score(before, intervals=True)
    assert score(after, intervals=True) == json.loads(json.dumps(scores, allow_nan=False))


@quick
@given(seeds, st.integers(1, 20), st.booleans())
def test_weighted_scores_equal_those_of_repeated_documents(seed, documents, multi_label):
    whole = random_outcomes(seed, documents, multi_label, unknown=0.3).labelled()
    size = len(whole.targets)
    draw = np.random.default_rng(seed).integers(size, size=size)
    arrays = whole.targets[draw], whole.probabilities[draw], whole.predicted[draw]
    expected = score(Outcomes(*arrays, whole.names, multi_label))
    weights = np.bincount(draw, minlength=size).astype(float)[:, None]
    for name, values in bootstrap.WeightedScorer(whole)(weights).items():
        wanted = [expected[name]] if name in expected else [c[name] for c in expected["per_class"].values()]
        np.testing.assert_allclose(values.ravel(), np.array(wanted, float), atol=1e-12, err_msg=name)


def test_accuracy_interval_is_the_binomial_one_and_is_seeded():
    outcomes = single_label([0] * 320 + [1] * 80, [[0.8, 0.2]] * 400)
    scores = score(outcomes, intervals=True)
    expected = np.array(stats.binom.interval(0.95, 400, 0.8)) / 400
    assert scores["intervals"]["accuracy"] == pytest.approx(expected, abs=0.006)
    none_of_80 = pytest.approx(list(stats.binomtest(0, 80).proportion_ci(method="wilson")))
    assert scores["per_class"]["b"]["intervals"] == {
        "precision": None,
        "recall": none_of_80,
        "specificity": pytest.approx(list(stats.binomtest(320, 320).proportion_ci(method="wilson"))),
        "f1": none_of_80,
    }
    assert score(outcomes, intervals=True) == scores
    assert score(outcomes, intervals=True, seed=1) != scores


def test_bootstrap_does_not_hold_every_resample_at_once():
    outcomes = random_outcomes(0, 40_000, multi_label=False)
    tracemalloc.start()
    try:
        samples = bootstrap.resample(outcomes, seed=0)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(set(samples["log_loss"])) == bootstrap.RESAMPLES
    assert peak < 40_000 * bootstrap.RESAMPLES * 8 / 2


@pytest.mark.parametrize(("label", "labels", "chosen"), [(0, None, [0, 1]), (None, [], [0, 0])])
def test_from_predictions_keeps_class_order(label, labels, chosen):
    prediction = Prediction("x", label, labels, {7: 0.4, 0: 0.6}, 0.6, [], 3, False, True, [])
    outcomes = Outcomes.from_predictions([prediction], np.array([[1, 0]]))
    assert outcomes.names == ["7", "0"]
    assert outcomes.predicted.tolist() == [chosen]
    assert outcomes.probabilities.tolist() == [[0.4, 0.6]]
    assert outcomes.multi_label == (labels is not None)


def test_what_cannot_be_scored_is_refused():
    with pytest.raises(UserError, match="no documents"):
        Outcomes.from_predictions([], np.zeros((0, 2)))
    with pytest.raises(UserError, match="known label"):
        score(Outcomes([[-1]], [[0.5]], [[True]], ["a"], True))
    with pytest.raises(UserError, match="diverged"):
        Outcomes([[1]], [[math.nan]], [[True]], ["a"], True)
    with pytest.raises(ValueError, match="one-hot"):
        Outcomes([[1, 1]], [[0.5, 0.5]], [[True, False]], ["a", "b"], False)
    with pytest.raises(ValueError, match="three arrays"):
        Outcomes([[0, 1]], [[0.5]], [[True, False]], ["a", "b"], False)


def test_a_class_that_training_never_saw_is_an_error_in_every_score():
    rows = np.array([[0.9, 0.1], [0.2, 0.8], [0.95, 0.05], [0.6, 0.4]])
    targets = [[1, 0], [0, 1], [0, 0], [-1, -1]]
    outcomes = Outcomes(targets, rows, rows > 0.5, ["a", "b"], False)
    scores = score(outcomes, intervals=True)
    truth, choice, padded = [0, 1, 2], [0, 1, 0], np.pad(rows[:3], [(0, 0), (0, 1)])
    expected = {
        "accuracy": 2 / 3,
        "micro_f1": 2 / 3,
        "macro_f1": metrics.f1_score(truth, choice, average="macro"),
        "auroc": metrics.roc_auc_score(truth, padded, multi_class="ovr"),
        "log_loss": metrics.log_loss(truth, padded),
        "ece": (0.1 + 0.2 + 0.95) / 3,
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    assert scores["confusion"] == [[1, 0, 0], [0, 1, 0], [1, 0, 0]]
    assert scores["per_class"]["a"]["precision"] == 0.5
    assert scores["per_class"]["(not in training)"]["recall"] == 0
    stored = Outcomes(targets, outcomes.probabilities, outcomes.predicted, ["a", "b"], False)
    assert score(stored, intervals=True) == scores


def test_what_is_coded_alone_needs_every_label_known_and_right():
    def answer(labels, decision, unfamiliar=False):
        return Prediction(
            "x", None, labels, {"a": 0.5, "b": 0.5}, 0.5, [], 3, False, True, [], (), unfamiliar, decision
        )

    predictions = [answer(["a"], "auto")] * 3 + [answer(["a"], "review", True), answer([], "auto")]
    targets = np.array([[1, 0], [1, -1], [1, 1], [1, 0], [-1, -1]])
    scores = score(Outcomes.from_predictions(predictions, targets), intervals=True)
    assert (scores["share_auto"], scores["auto_accuracy"], scores["share_unfamiliar"]) == (0.75, 0.5, 0.25)
    assert scores["intervals"]["auto_accuracy"] == pytest.approx([0.0945, 0.9055], abs=1e-4)
    assert "Accuracy of those 0.500 0.095 to 0.905" in " ".join(format_scores(scores).split())
    refused = score(Outcomes.from_predictions([answer([], "review")], targets[:1]), intervals=True)
    assert (refused["share_auto"], refused["auto_accuracy"], refused["intervals"]["auto_accuracy"]) == (
        0,
        None,
        None,
    )
    assert "share_auto" not in score(Outcomes.from_predictions([answer([], None)], targets[:1]))


def test_table():
    outcomes = Outcomes([[1, 0]], [[0.9, 0.1]], [[True, False]], ["a", "two\nlines"], False)
    table = format_scores(score(outcomes, intervals=True) | {"share_read": 0.25, "truncated": 1200})
    lines = [" ".join(line.split()) for line in table.splitlines()]
    assert {
        "Accuracy 1.000 0.207 to 1.000",
        "AU-ROC n/a",
        "Share read 25.0%",
        "Truncated 1,200",
        r"two\nlines n/a n/a n/a 0",
    } <= set(lines)
    assert "interval" not in format_scores(score(outcomes))
