import numpy as np
import pytest
from scipy import special

from skin_tf import Classifier
from skin_tf.ensemble import calibration
from skin_tf.ensemble.bend import bent, fit_bend
from skin_tf.ensemble.blending import HeldOut
from skin_tf.ensemble.spec import Bend
from skin_tf.task import make_task
from tests import toy


def drawn_from(logits, seed=0):
    chosen = (logits + np.random.default_rng(seed).gumbel(size=logits.shape)).argmax(axis=1)
    return HeldOut(make_task(logits.shape[1], False), np.eye(logits.shape[1], dtype="int8")[chosen])


def test_margins_by_hand():
    logits = np.array([[5.0, 3.0, -1.0, -100.0]], "float32")
    expected = -3 * np.log([[1, 2, 4, 7]])  # The last margin counts as 12.
    np.testing.assert_allclose(bent(logits, Bend(slope=1.5, knee=2.0)), expected, atol=1e-6)


def test_it_finds_the_bend_that_drew_the_labels():
    logits = np.random.default_rng(1).normal(0, 3, (8000, 4))
    truth = -1.5 * 3 * np.log1p((logits.max(axis=1, keepdims=True) - logits) / 3)
    logits[:100] = np.nan  # Not held out.
    found = special.softmax(bent(logits[100:], fit_bend(drawn_from(truth), logits)), axis=1)
    assert np.abs(found - special.softmax(truth[100:], axis=1)).mean() < 0.005
    assert (found.argmax(axis=1) == logits[100:].argmax(axis=1)).all()


@pytest.mark.parametrize("documents", [3, 40, 3000])
@pytest.mark.parametrize("seed", range(3))
def test_logits_that_need_only_a_scale_are_not_bent(documents, seed):
    logits = np.random.default_rng(seed + 10).normal(0, 2, (documents, 3))
    assert fit_bend(drawn_from(1.3 * logits, seed), logits) is None


def test_a_bend_reaches_the_answers_the_held_out_ones_and_the_export_and_is_stored(monkeypatch, tmp_path):
    def fitted(bend):
        monkeypatch.setattr(calibration, "fit_bend", lambda *_: bend)
        return Classifier("linear").fit(*toy.notes(40))

    def by_hand(probabilities):
        ratios = probabilities.max(axis=1, keepdims=True) / probabilities
        return special.softmax(-np.log(1 + np.log(ratios) / 2), axis=1)

    plain, texts = fitted(None), toy.notes(48)[0][-8:]
    (changed := fitted(Bend(slope=0.5, knee=2.0))).save(tmp_path / "run")
    loaded, expected = Classifier.load(tmp_path / "run"), by_hand(plain.predict_proba(texts))
    np.testing.assert_allclose(loaded.predict_proba(texts), expected, atol=1e-5)
    served = loaded.signatures()["serving_default"](text=np.array(texts, object))
    np.testing.assert_allclose(served["probabilities"], expected, atol=1e-5)
    held_out = by_hand(plain.held_out_probabilities_)
    np.testing.assert_allclose(changed.held_out_probabilities_, held_out, atol=1e-5)
