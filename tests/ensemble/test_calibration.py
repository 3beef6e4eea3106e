import numpy as np
import pytest
from scipy import special

from skin_tf.ensemble.blending import HeldOut, fit_blend, fit_weights
from skin_tf.ensemble.calibration import Calibration, fit_gate
from skin_tf.evaluation.curves import read_curve
from skin_tf.parts.spec import ModelSpec
from skin_tf.registry import resolve
from skin_tf.results.records import Prediction
from skin_tf.task import make_task


@pytest.mark.parametrize("multi_label", [False, True])
def test_blend_recovers_the_true_logits_and_drops_noise(multi_label):
    random = np.random.default_rng(0)
    truth = random.normal(0, 2, (4000, 3))
    if multi_label:
        targets = (random.random(truth.shape) < special.expit(truth)).astype("int8")
        targets[random.random(truth.shape) < 0.2] = -1
    else:
        targets = np.eye(3, dtype="int8")[(truth + random.gumbel(size=truth.shape)).argmax(axis=1)]
    part_logits = np.stack([4 * truth + [2, 0, -2], random.normal(size=truth.shape)], axis=1)
    scale, bias = fit_blend(HeldOut(make_task(3, multi_label), targets), part_logits)
    np.testing.assert_allclose(scale, [0.25, 0], atol=0.04)
    np.testing.assert_allclose(bias, [-0.5, 0, 0.5], atol=0.15)


def test_a_small_faultless_dev_set_does_not_give_certainty():
    targets = np.eye(2, dtype="int8")[[0, 1] * 4]
    scale, _ = fit_blend(HeldOut(make_task(2, False), targets), targets[:, None].astype(float))
    assert special.expit(scale[0]) == pytest.approx(9 / 10, abs=0.01)


def right_so_often(share, documents):
    """Targets, and logits of 1 and 0 that are right in `share` of the documents."""
    sides = np.arange(documents) % 2
    wrong = np.arange(documents) >= share * documents
    targets = np.eye(2, dtype="int8")[sides ^ wrong]
    return HeldOut(make_task(2, False), targets), np.eye(2)[sides]


def test_a_dev_set_that_is_easy_by_chance_does_not_make_the_blend_surer():
    (easy, logits), (others, more) = right_so_often(0.84, 1000), right_so_often(0.79, 4000)
    everything = HeldOut(easy.task, np.concatenate([easy.targets, others.targets]))
    parts = {"words": np.concatenate([logits, more]), "reader": np.concatenate([logits, more * np.nan])}
    assert special.softmax(fit_weights(everything, parts).logits[0])[0] == pytest.approx(0.8, abs=0.005)


@pytest.mark.parametrize(("dev", "trusted"), [(6, False), (1000, True)])
def test_a_part_that_only_dev_can_judge_needs_a_large_dev_set_to_take_over(dev, trusted):
    held_out, logits = right_so_often(0.7, 2000)
    on_dev = np.isin(np.arange(2000), np.linspace(0, 1999, dev).astype(int))[:, None]
    weights = fit_weights(
        held_out, {"words": logits, "reader": np.where(on_dev, held_out.targets, np.nan)}
    ).weights
    assert (weights["reader"] > 3 * weights["words"]) == trusted


def test_each_label_can_lean_on_another_part():
    random = np.random.default_rng(0)
    truth, noise = random.normal(0, 2, (2, 3000, 2))
    targets = (random.random(truth.shape) < special.expit(truth)).astype("int8")
    parts = {"first": np.where([1, 0], truth, noise), "second": np.where([0, 1], truth, noise)}
    weights = fit_weights(HeldOut(make_task(2, True), targets), parts, per_class=True).weights
    np.testing.assert_allclose([weights["first"], weights["second"]], np.eye(2), atol=0.1)


def test_a_label_with_many_positives_gets_its_own_threshold_and_a_rare_one_the_shared():
    """Each label is told apart without fault: the first two at 0.5, the third and the rare fourth at 0.2."""
    targets = np.zeros((2000, 4), "int8")
    targets[:1000, :2] = targets[:500, 2] = targets[:2, 3] = 1
    probabilities = np.where(targets, [0.6, 0.6, 0.25, 0.25], [0.4, 0.4, 0.15, 0.15])
    common, _, own, rare = make_task(4, True).fit_thresholds(probabilities, targets)
    assert 0.4 < common < 0.6 and 0.15 < own < 0.25 and rare == pytest.approx(common, abs=0.02)


def test_the_threshold_reads_just_the_documents_that_need_it():
    held_out = HeldOut(make_task(2, False), np.eye(2, dtype="int8")[[0, 0, 0, 0]])
    skimmed = np.log(np.array([[0.99, 0.01], [0.9, 0.1], [0.3, 0.7], [0.6, 0.4]], "float32"))
    read = np.log(np.array([[0.99, 0.01], [0.9, 0.1], [0.8, 0.2], [0.6, 0.4]], "float32"))
    assert fit_gate(held_out, skimmed, read, 0.5) == pytest.approx(0.8)
    assert fit_gate(held_out, read, read, 0.5) == 0
    assert fit_gate(held_out, skimmed[:, ::-1], read, 0.5) == 1


def test_a_gate_forgoes_a_fifth_of_what_reading_gains():
    """Reading mends 11 of 100 answers, and the surest two of those are left as they are."""
    held_out = HeldOut(make_task(2, False), np.eye(2, dtype="int8")[[0] * 100])
    wrong = np.linspace(0.51, 0.61, 11)
    skimmed, read = (
        np.log(np.stack([each, 1 - each], axis=1)).astype("float32")
        for each in (np.r_[1 - wrong, [0.99] * 89], np.r_[wrong[::-1] + 0.3, [0.99] * 89])
    )
    assert fit_gate(held_out, skimmed, read, 0.5) == pytest.approx(0.595)


@pytest.mark.parametrize(
    ("frozen", "trained", "kept"),
    [
        (1.5, 1.5, ("frozen_reader", "reader")),
        (1.5, 0.4, ("frozen_reader",)),
        (0.4, 1.5, ("reader",)),
        (0.4, 0.0, ("frozen_reader",)),
        (0.0, 0.0, ()),
    ],
)
def test_a_second_reader_must_add_far_more_than_a_first(frozen, trained, kept):
    """Each part hears one of the causes of the label, of the given strength."""
    random, names = np.random.default_rng(0), ("stems", "frozen_reader", "reader")
    causes = random.normal(size=(3, 4000, 2))
    truth = np.tensordot([1.0, frozen, trained], causes, 1) + random.gumbel(size=(4000, 2))
    held_out = HeldOut(make_task(2, False), np.eye(2, dtype="int8")[truth.argmax(axis=1)])
    spec = ModelSpec(resolve({}), 2, False, parts=names)
    calibration = Calibration(spec, held_out, dict(zip(names, causes.astype("float32"), strict=True)))
    assert calibration.useful_parts(()) == ("stems", *kept)


def test_the_read_curve_reads_the_least_sure_first():
    def says(label, confidence):
        probabilities = {name: confidence if name == label else 1 - confidence for name in "ab"}
        return Prediction(0, label, None, probabilities, confidence, [], 1, False, False, [])

    curve = read_curve(
        [says("a", 0.9), says("b", 0.6)], [says("b", 0.7), says("a", 0.8)], np.array([[1, 0], [1, 0]], "int8")
    )
    assert curve == [(0, 0.5), (0.5, 1), (1, 0.5)]
