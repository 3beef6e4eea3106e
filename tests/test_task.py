import keras
import numpy as np
import pytest
from sklearn.utils.class_weight import compute_class_weight

from skin_tf.task import make_task
from skin_tf.training.trainer import paper_smoothing

LOGITS = np.array([[2.0, -1.0, 0.5], [0.0, 0.3, -2.0]], "float32")


def test_single_label_loss_equals_keras():
    targets = np.eye(3, dtype="int8")[[0, 2]]
    expected = keras.losses.categorical_crossentropy(targets, LOGITS, from_logits=True, label_smoothing=0.3)
    np.testing.assert_allclose(make_task(3, False).loss(targets, LOGITS, 0.3), expected, rtol=1e-5)


def test_unknown_labels_are_left_out_of_the_loss():
    loss = make_task(3, True).loss(np.array([[1, -1, 0], [-1, -1, -1]]), LOGITS)
    np.testing.assert_allclose(loss, [(np.log(1 + np.exp(-2)) + np.log(1 + np.exp(0.5))) / 3, 0], rtol=1e-5)


def test_paper_smoothing_gives_the_papers_targets_normalised():
    amount = paper_smoothing(0.2, 3)
    assert [1 - amount + amount / 3, amount / 3] == pytest.approx([0.8 / 1.2, 0.2 / 1.2])


def test_balanced_weights_equal_scikit_learns():
    labels = np.array([0, 0, 0, 0, 1, 2, 2])
    expected = compute_class_weight("balanced", classes=np.arange(3), y=labels)
    task, targets = make_task(3, False), np.eye(3, dtype="int8")[labels]
    weights, logits = task.balanced_weights(targets), np.zeros((7, 3), "float32")
    np.testing.assert_allclose(
        task.loss(targets, logits, weights=weights), np.log(3) * expected[labels], rtol=1e-5
    )


def test_thresholds_part_the_known_answers():
    probabilities = np.array([[0.3, 0.1], [0.35, 0.95], [0.08, 0.32]])
    thresholds = make_task(2, True).fit_thresholds(probabilities, np.array([[1, 0], [1, -1], [0, 1]]))
    assert 0.1 < thresholds.min() <= thresholds.max() < 0.3


def test_multi_label_confidence_is_that_of_the_answer_given():
    probabilities = np.array([[0.35, 0.1], [0.25, 0.9]], "float32")
    confidence = make_task(2, True).confidence(probabilities, np.full(2, 0.3, "float32"))
    np.testing.assert_allclose(confidence, [0.35, 0.75])
