import json
import subprocess

import numpy as np
import pytest
import tensorflow as tf

from skin_tf import Classifier
from skin_tf.ensemble.promise import Promise, Target
from skin_tf.errors import UserError
from skin_tf.pipeline import Cuts
from skin_tf.validation import Validation
from tests import toy

pytestmark = pytest.mark.slow

TEXTS = [*toy.notes(12, seed=4)[0], *toy.AWKWARD]


def part_logits(classifier, dtype):
    cuts = Cuts(runtime=classifier.pipeline_.runtime_for(dtype))
    answers = classifier.pipeline_.answers(TEXTS, cuts)
    return np.array([[answer[f"{name}_logits"] for name in classifier.model.parts] for answer in answers])


@pytest.fixture(scope="module")
def run_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("int8") / "run"


@pytest.fixture(scope="module")
def trained(quick, run_folder, tmp_path_factory):
    """Its reader is wide enough to be rounded by default, and its skimmer is not."""
    wide = str(toy.write_encoder(tmp_path_factory.mktemp("wide"), width=256))
    settings = quick | {
        "read_encoder": wide,
        "read_threshold": 1.0,
        "lexical": False,
        "joint_learning_rate": 1e-4,
    }
    return Classifier(**settings).fit(*toy.notes(120), output_dir=run_folder)


@pytest.fixture(scope="module")
def rounded(trained, run_folder):
    return Classifier.load(run_folder, dtype="int8")


def test_the_default_rounds_the_reader_and_nothing_else(trained):
    exact, rough = (part_logits(trained, dtype) for dtype in ("fp32", "auto"))
    np.testing.assert_allclose(rough[:, :-1], exact[:, :-1], atol=1e-4)
    assert 1e-4 < np.abs(rough[:, -1] - exact[:, -1]).max() < 0.05 * np.abs(exact[:, -1]).max()


def test_the_export_is_exact_and_the_server_is_as_predict(trained, run_folder, tmp_path):
    texts, exported = tf.constant(TEXTS[:12]), tf.saved_model.load(trained.export(tmp_path))
    np.testing.assert_allclose(
        exported.signatures["serving_default"](text=texts)["probabilities"],
        Classifier.load(run_folder, dtype="fp32").predict_proba(TEXTS[:12]),
        atol=1e-5,
    )
    served = trained.signatures()["serving_default"](texts)["probabilities"]
    np.testing.assert_allclose(served, trained.predict_proba(TEXTS[:12]), atol=1e-5)


def test_with_a_target_predict_the_server_and_the_export_decide_alike(
    trained, run_folder, tmp_path, monkeypatch
):
    """The cut is put between a document's exact confidence and its rounded one."""
    texts = TEXTS[:12]
    exact, rough = (
        Classifier.load(run_folder, dtype=each).predict_proba(texts).max(axis=1) for each in ("fp32", "auto")
    )
    row = np.abs(exact - rough).argmax()
    assert abs(exact[row] - rough[row]) > 2e-5
    promise = Promise(Target(0.6), 1, "held-out", float(exact[row] + rough[row]) / 2)
    monkeypatch.setattr(Validation, "promise", lambda *_: promise)
    deciding = Classifier.load(run_folder, target_accuracy=0.6)
    decisions = [each.decision.encode() for each in deciding.explain(texts)]
    assert (decisions[row] == b"auto") == (exact[row] > rough[row])
    for signatures in (tf.saved_model.load(deciding.export(tmp_path)).signatures, deciding.signatures()):
        assert (
            signatures["serving_default"](text=tf.constant(texts))["decision"].numpy().tolist() == decisions
        )


def test_a_document_gets_the_same_answer_in_any_batch(rounded):
    alone = np.concatenate([rounded.predict_proba([text]) for text in TEXTS])
    np.testing.assert_allclose(rounded.predict_proba(TEXTS), alone, atol=1e-4)


def test_saving_keeps_the_exact_weights(trained, rounded, tmp_path):
    rounded.save(tmp_path / "run")
    again = Classifier.load(tmp_path / "run")
    np.testing.assert_allclose(again.predict_proba(TEXTS), trained.predict_proba(TEXTS), atol=1e-6)


def test_it_neither_trains_nor_exports(rounded, quick, tmp_path):
    with pytest.raises(UserError, match="Leave it out to export"):
        rounded.export(tmp_path / "served")
    with pytest.raises(UserError, match="Leave it out to train"):
        Classifier(**quick, dtype="int8").fit(*toy.notes(30), output_dir=tmp_path / "run")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("trainable_layers", [-1, 0])
def test_a_baseline_is_rounded_only_when_asked(encoder, trainable_layers):
    settings = {"read_encoder": encoder, "segment_length": 16, "num_train_epochs": 1}
    baseline = Classifier("unrolled_max", trainable_layers=trainable_layers, **settings).fit(*toy.notes(40))
    exact, usual, rough = (part_logits(baseline, dtype) for dtype in ("fp32", "auto", "int8"))
    assert baseline.pipeline_.runtime_for("auto") is None
    np.testing.assert_allclose(usual, exact, atol=1e-6)
    assert 1e-4 < np.abs(rough - exact).max() < 0.05 * np.abs(exact).max()


def test_the_command_prints_only_predictions(trained, run_folder, tmp_path, monkeypatch):
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL")  # The command has to quieten TensorFlow itself.
    texts, labels = toy.notes(4, seed=5)
    (tmp_path / "notes.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    flags = [
        "--stage=predict",
        "--dtype=int8",
        f"--output_dir={run_folder}",
        f"--input={tmp_path}/notes.jsonl",
    ]
    done = subprocess.run([*toy.COMMAND, *flags], capture_output=True, text=True, check=True)
    assert [json.loads(line)["label"] for line in done.stdout.splitlines()] == list(labels)
    progress = done.stderr.split("These documents")[0]  # The drift summary comes last.
    assert all("predicting" in line for line in progress.splitlines() if line.strip()), done.stderr
