import pickle

import numpy as np
import pytest

from skin_tf.evaluation.drift import Drift
from skin_tf.results.records import Prediction

NAMES = [1, 2, 3]


def draw(random, size, mix=(0.6, 0.3, 0.1), sureness=6, unfamiliar=0.02):
    return random.choice(3, size, p=mix), random.beta(sureness, 1, size), random.random(size) < unfamiliar


def watch(then, now):
    drift = Drift(np.eye(3, dtype=int)[then[0]], NAMES, *then[1:])
    for label, confidence, unfamiliar in zip(*now, strict=True):
        drift.add(Prediction("x", NAMES[label], None, {}, confidence, [], 1, False, True, [], (), unfamiliar))
    return drift


def test_chance_alone_rarely_warns():
    random = np.random.default_rng(0)
    assert (
        sum(bool(watch(draw(random, 300), draw(random, size)).warnings()) for size in [2, 30, 500] * 50) <= 3
    )


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"unfamiliar": 0.15}, "unfamiliar"),
        ({"mix": (0.4, 0.3, 0.3)}, "mix of labels"),
        ({"sureness": 3}, "less sure"),
    ],
)
def test_each_change_has_its_own_warning(change, words):
    random = np.random.default_rng(0)
    (warning,) = watch(draw(random, 1000), draw(random, 300, **change)).warnings()
    assert words in warning


def test_the_summary_by_hand():
    drift = watch(([0, 0, 0, 1], [0.6, 0.8, 1, 1], [0] * 4), ([1, 1], [0.5, 0.7], [True, False]))
    assert drift.summary().splitlines()[1:] == [
        "  Unfamiliar: 50.0% (0.0%)",
        "  Labels: 2 100.0% (25.0%), 1 0.0% (75.0%), 3 0.0% (0.0%)",
        "  Mean confidence: 60.0% (85.0%)",
    ]


def test_no_documents_and_many():
    random = np.random.default_rng(0)
    none, many = (watch(draw(random, 50), draw(random, size)) for size in (0, 5000))
    assert none.warnings() == []
    assert "no documents" in none.summary()
    assert len(pickle.dumps(many)) < len(pickle.dumps(none)) + 100
