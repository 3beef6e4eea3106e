import numpy as np
import pytest
from scipy import special

from skin_tf.ensemble.calibration import Judge, dev_luck, fit_blend, fit_read_threshold
from skin_tf.evaluation.read_curve import read_curve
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
    opinions = np.stack([4 * truth + [2, 0, -2], random.normal(size=truth.shape)], axis=1)
    scale, bias = fit_blend(Judge(make_task(3, multi_label), targets), opinions)
    np.testing.assert_allclose(scale, [0.25, 0], atol=0.04)
    np.testing.assert_allclose(bias, [-0.5, 0, 0.5], atol=0.15)


def test_a_small_faultless_dev_set_does_not_give_certainty():
    targets = np.eye(2, dtype="int8")[[0, 1] * 4]
    scale, _ = fit_blend(Judge(make_task(2, False), targets), targets[:, None].astype(float))
    assert special.expit(scale[0]) == pytest.approx(9 / 10, abs=0.01)


def right_so_often(share, documents):
    """A judge, and logits of 1 and 0 that are right in `share` of the documents."""
    sides = np.arange(documents) % 2
    wrong = np.arange(documents) >= share * documents
    targets = np.eye(2, dtype="int8")[sides ^ wrong]
    return Judge(make_task(2, False), targets), np.eye(2)[sides]


def test_a_lucky_dev_set_is_calibrated_to_the_pooled_accuracy():
    (judge, logits), (others, more) = right_so_often(0.84, 1000), right_so_often(0.79, 4000)
    luck = dev_luck(judge, logits, others.targets, more)
    assert luck == pytest.approx(special.logit(0.84) / special.logit(0.8), abs=0.01)
    scale, bias = fit_blend(judge, logits[:, None], luck)
    assert special.softmax(logits[0] * scale + bias)[0] == pytest.approx(0.8, abs=0.003)


def test_an_easier_training_set_never_makes_the_model_surer():
    (judge, logits), (others, more) = right_so_often(0.7, 100), right_so_often(0.99, 1000)
    assert dev_luck(judge, logits, others.targets, more) == 1


def test_the_threshold_reads_just_the_documents_that_need_it():
    judge = Judge(make_task(2, False), np.eye(2, dtype="int8")[[0, 0, 0, 0]])
    skimmed = np.log(np.array([[0.99, 0.01], [0.9, 0.1], [0.3, 0.7], [0.6, 0.4]], "float32"))
    read = np.log(np.array([[0.99, 0.01], [0.9, 0.1], [0.8, 0.2], [0.6, 0.4]], "float32"))
    assert fit_read_threshold(judge, skimmed, read, 0.5) == pytest.approx(0.8)
    assert fit_read_threshold(judge, read, read, 0.5) == 0
    assert fit_read_threshold(judge, skimmed[:, ::-1], read, 0.5) == 1


def test_the_read_curve_reads_the_least_sure_first():
    def says(label, confidence):
        probabilities = {name: confidence if name == label else 1 - confidence for name in "ab"}
        return Prediction(0, label, None, probabilities, confidence, [], 1, False, False, [])

    curve = read_curve(
        [says("a", 0.9), says("b", 0.6)], [says("b", 0.7), says("a", 0.8)], np.array([[1, 0], [1, 0]], "int8")
    )
    assert curve == [(0, 0.5), (0.5, 1), (1, 0.5)]
