import dataclasses

import numpy as np
import pytest
from scipy import special

from skin_tf import Classifier
from skin_tf.ensemble.calibration import Calibration
from skin_tf.ensemble.cascade import Cascade, plan_steps
from skin_tf.parts.spec import ModelSpec
from skin_tf.registry import resolve
from skin_tf.training import stages
from tests import toy

PARTS = ("stems", "sentences", "skimmer", "reader")
SPEC = ModelSpec(resolve({}), 2, False, parts=PARTS)


@pytest.mark.parametrize(
    ("parts", "steps"),
    [
        (PARTS, {"sentence": PARTS[1:2], "word": PARTS[:2], "skim": PARTS[:3], "read": PARTS}),
        (("stems", "frozen_reader"), {"word": ("stems",), "read": ("stems", "frozen_reader")}),
        (("stems", "descriptions"), {"word": ("stems", "descriptions")}),
        (("bert",), {"skim": ("bert",)}),
    ],
)
def test_the_steps(parts, steps):
    assert plan_steps(SPEC, parts) == steps


def test_each_gate_by_hand():
    cascade = Cascade(dataclasses.replace(SPEC, steps=plan_steps(SPEC, PARTS)))
    sentence, word, skim, read = cascade.steps
    for step, only in ((word, 0), (skim, 2), (read, 3)):
        step.blend.scale.assign(np.eye(len(step.parts))[only, :, None] * [1, 1])
    sentence.shorter_than.assign(10), sentence.longer_than.assign(900), cascade.short_size.assign(16)
    word.sure_above.assign(0.9), skim.sure_above.assign(0.8)
    documents = [  # Size, truncated, each part's margin; then the answer's margin, and whether it is read.
        (50, False, [3, 1, 2, 4], 3, False),  # The word step is 95% sure.
        (50, False, [2, 1, 1.5, 4], 1.5, False),  # It is 88% sure, and the skim step 82%.
        (50, False, [2, 1, 1, 4], 4, True),
        (50, True, [0.1, 1, 1, 4], 0.1, False),
        (999, True, [3, 1, 2, 4], 1, False),
        (3, False, [3, 1, 2, 4], 0.5, False),  # Tempered by the root of (3 + 1) / 16.
        (50, False, [30, 1, 2, 4], 12, False),
    ]
    size, truncated, margins, expected, is_read = map(np.array, zip(*documents, strict=True))
    said = {
        name: {"logits": margins[:, [place]].astype("float32") * np.float32([1, 0])}
        for place, name in enumerate(PARTS)
    }
    answer = cascade.answer(lambda *_: said, {"size": size, "truncated": truncated})
    np.testing.assert_allclose(answer["logits"][:, 0] - answer["logits"][:, 1], expected, atol=1e-5)
    assert answer["read"].numpy().tolist() == is_read.tolist()

    wary = cascade.answer(lambda *_: said, {"size": size, "truncated": truncated, "read_threshold": 0.96})
    assert special.softmax(wary["logits"][0])[0] == pytest.approx(special.expit(4))


@pytest.fixture
def one_fold(monkeypatch):
    """Each part's held-out logits then come from its final fit. No part is dropped."""
    monkeypatch.setattr(stages, "assign_folds", lambda targets, *_: np.zeros(len(targets), int))
    monkeypatch.setattr(Calibration, "useful_parts", lambda self, required: self._spec.parts)


def test_training_scores_short_and_truncated_texts_as_prediction_does(one_fold, quick):
    texts, labels = toy.notes(60, before=(20, 30), after=(20, 30))
    dev = [*toy.notes(6, seed=1)[0], "apple", "the " * 300 + "berry", "the patient " * 20]
    settings = quick | {"num_train_epochs": 1, "frozen_reader": False}
    classifier = Classifier(**settings).fit(texts, labels, dev=(dev, list("ABCABCABC")), stage="skim")
    held_out = classifier.pipeline_.held_out
    assert classifier.model.cascade.short_size > 5 and classifier.explain(dev)[7].truncated
    assert held_out["served"].tolist() == [False] * 60 + [True] * 9  # The skimmer trained on the first 60.
    np.testing.assert_allclose(held_out["probabilities"][60:], classifier.predict_proba(dev), atol=1e-4)


def test_training_scores_patients_as_prediction_does(one_fold):
    texts, labels = toy.notes(120, before=(1, 4), after=(1, 4), run=1)
    charts = [[f"Seen on day {row}.", f"{text}.", f"{text}."] for row, text in enumerate(texts)]
    charts[0], charts[1] = ["apple"], [*charts[1], *(f"Rested for {day} days." for day in range(30))]
    classifier = Classifier(recipe="quick", frozen_reader=False).fit(charts, labels)
    assert classifier.model.cascade.step("sentence").longer_than < 500
    np.testing.assert_allclose(
        classifier.held_out_probabilities_, classifier.predict_proba(charts), atol=1e-4
    )
