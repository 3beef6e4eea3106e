import dataclasses

import keras
import numpy as np
import pytest
import tensorflow as tf
from sklearn.metrics import log_loss

from skin_tf import Classifier, UserError
from skin_tf.config import StageConfig
from skin_tf.models.output import OutputLayer
from skin_tf.parts.base import Objective
from skin_tf.storage.weights import read_arrays
from skin_tf.task import make_task
from skin_tf.training.learner import Learner
from tests import toy

INPUTS = np.random.default_rng(0).normal(size=(7, 4)).astype("float32")
TARGETS = np.eye(3, dtype="float32")[[0, 1, 2, 0, 1, 2, 0]]
START = np.random.default_rng(1).normal(size=(4, 3)).astype("float32")
PLAIN = StageConfig(
    learning_rate=0.1,
    warmup_proportion=0,
    learning_rate_decay="none",
    new_layer_rate_factor=0.5,
    l2=0.05,
    clip_norm=0.4,
)


@pytest.mark.parametrize(("parts", "scale_loss"), [(1, False), (3, False), (16, True)])
def test_steps_equal_plain_keras(parts, scale_loss):
    reference = keras.Sequential(
        [keras.Input((4,)), keras.layers.Dense(3, kernel_regularizer=keras.regularizers.L2(0.05))]
    )
    reference.set_weights([START, np.zeros(3)])
    loss = keras.losses.CategoricalCrossentropy(from_logits=True, label_smoothing=0.1)
    reference.compile(keras.optimizers.Adam(0.05, global_clipnorm=0.4), loss)
    reference.fit(INPUTS, TARGETS, epochs=5, verbose=0)

    layer = OutputLayer(4, 3)
    layer.kernel.assign(START)
    learner = Learner(
        Objective(dict, lambda features, training: layer(features["x"], training=False), [layer]),
        lambda targets, logits: make_task(3, False).loss(targets, logits, 0.1),
        dataclasses.replace(PLAIN, gradient_accumulation_steps=parts),
        {"x": tf.TensorSpec([None, 4])},
        pretrained=[],
        total_steps=5,
        seed=0,
        scale_loss=scale_loss,
    )
    for _ in range(5):
        learner.step_on(np.arange(7), lambda rows: ({"x": INPUTS[rows]}, TARGETS[rows], np.ones(7)))
    np.testing.assert_allclose(layer.kernel.numpy(), reference.get_weights()[0], atol=1e-4)


def test_history_and_tensorboard_logs(trained, run_folder):
    lines = (run_folder / "history.csv").read_text().splitlines()
    assert lines[0] == "stage,epoch,loss,dev_loss,dev_accuracy"
    assert [line.split(",")[:2] for line in lines[1:]] == [
        [stage, epoch] for stage in ("skim", "joint") for epoch in "123"
    ]
    [events] = (run_folder / "tensorboard" / "joint").iterdir()
    values = [
        value for event in tf.compat.v1.train.summary_iterator(str(events)) for value in event.summary.value
    ]
    logged = [float(tf.make_ndarray(value.tensor)) for value in values if value.tag == "dev_loss"]
    assert logged == pytest.approx([row["dev_loss"] for row in trained.history_[3:]])


def test_the_best_epoch_is_kept_and_patience_stops(quick):
    texts, labels = toy.notes(60)
    contrary = toy.notes(12, seed=1)[0], list("BCA" * 4)  # The more it learns, the worse dev gets.
    classifier = Classifier(
        "cnn", **quick | {"num_train_epochs": 9, "learning_rate": 1e-4}, patience=2, calibrate=False
    )
    losses = [row["dev_loss"] for row in classifier.fit(texts, labels, dev=contrary).history_]
    assert len(losses) == 3 and losses[0] < min(losses[1:])
    assert log_loss(contrary[1], classifier.predict_proba(contrary[0])) == pytest.approx(losses[0], abs=1e-4)


def test_a_loss_that_is_not_finite_spares_the_last_checkpoint(quick, tmp_path):
    with pytest.raises(UserError, match="no longer a finite number"):
        Classifier("cnn", **quick | {"learning_rate": 1e20}, save_checkpoints_steps=1).fit(
            *toy.notes(60), output_dir=tmp_path
        )
    [checkpoint] = tmp_path.rglob("checkpoint.safetensors")
    assert all(np.isfinite(value).all() for value in read_arrays(checkpoint)[0].values())


@pytest.mark.parametrize("dtype", ["bf16", "fp16"])
@pytest.mark.slow
def test_mixed_precision_learns_both_stages(quick, dtype):
    classifier = Classifier(**quick, dtype=dtype, lexical=False, read_threshold=1).fit(*toy.notes(120))
    assert classifier.model.reader.encoder.compute_dtype == {"bf16": "bfloat16", "fp16": "float16"}[dtype]
    assert classifier.score(*toy.notes(30, seed=1)) > 0.9
    assert keras.config.dtype_policy().name == "float32"
