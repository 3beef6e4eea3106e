"""What `Classifier.suggest` asks to have labelled next."""

import random

import numpy as np
import pytest

from skin_tf import Classifier, UserError
from skin_tf.training.suggest import ENOUGH_LABELS, suggest

TOPICS = {
    "heart": "murmur valve pulse rhythm aorta stent",
    "lung": "cough wheeze sputum pleura inhaler lobe",
    "skin": "rash mole lesion itch cream blister",
}


def about(*topics, seed=0):
    generator = random.Random(seed)
    return [" ".join(generator.choices(TOPICS[topic].split(), k=12)) for topic in topics]


def test_before_any_label_each_topic_gets_a_turn_and_the_commonest_is_first():
    topics = ["skin"] * 6 + ["heart"] * 14 + ["lung"] * 9
    chosen = Classifier().suggest(about(*topics), 3)
    assert [topics[position] for position in chosen] == ["heart", "lung", "skin"]
    patients = [list(notes) for notes in zip(about(*topics), about(*topics, seed=1), strict=True)]
    assert [topics[position] for position in Classifier().suggest(patients, 3)] == ["heart", "lung", "skin"]


@pytest.fixture(scope="module")
def fitted():
    topics = ["heart", "lung"] * 30 + ["skin"] * 3
    return Classifier("linear").fit(about(*topics), topics)


@pytest.mark.parametrize("is_fitted", [False, True])
def test_copies_and_blanks_come_last_and_a_small_pool_is_given_whole(fitted, is_fitted):
    classifier = fitted if is_fitted else Classifier()
    pool = ["", "rash itch", None, "Rash  itch", "cough", " \n", "cough", "?"]
    assert sorted(classifier.suggest(pool, 3)) == [1, 4, 7]
    everything = classifier.suggest(pool, 100)
    assert sorted(everything[:3]) == [1, 4, 7] and sorted(everything) == list(range(8))
    assert classifier.suggest(pool, 0) == classifier.suggest([], 5) == []
    assert classifier.suggest(["", ""], 1) == classifier.suggest(["?"], 1) == [0]


def test_a_rare_labels_likely_positive_comes_first_and_then_the_least_sure(fitted):
    pool = [*about(*["heart", "lung"] * 10, "skin", seed=1), "murmur valve pulse cough wheeze sputum"]
    assert fitted.suggest(pool, 2) == [20, 21]
    assert fitted.suggest([[text, ""] for text in pool], 2) == [20, 21]


def test_doubt_decides_only_once_labels_are_enough():
    topics = ["heart"] * 6 + ["lung"] * 4 + ["skin"] * 2
    texts, confidence = about(*topics), np.linspace(0.5, 1, 12)
    probabilities = np.column_stack([confidence, 1 - confidence])
    few, enough = (
        suggest(texts, probabilities, confidence, np.eye(2)[np.arange(labels) % 2], 3, seed=0)
        for labels in (20, ENOUGH_LABELS)
    )
    assert [topics[position] for position in few] == ["heart", "lung", "skin"] and enough == [0, 1, 2]


@pytest.mark.parametrize("n", [-1, 2.5, None])
def test_n_must_be_a_count(n):
    with pytest.raises(UserError, match="whole number"):
        Classifier().suggest(["a"], n)
