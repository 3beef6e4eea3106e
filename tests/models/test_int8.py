import json
import subprocess
import sys

import numpy as np
import pytest

from skin_tf import Classifier
from skin_tf.errors import UserError
from tests import toy

pytestmark = pytest.mark.slow

TEXTS = [*toy.notes(12, seed=4)[0], *toy.AWKWARD]


def part_logits(classifier):
    answers = classifier.pipeline_.answers(TEXTS)
    return np.array([[answer[f"{name}_logits"] for name in classifier.model.parts] for answer in answers])


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """LiteRT leaves a matrix of the usual toy's size in float32."""
    return str(toy.write_encoder(tmp_path_factory.mktemp("wide"), width=48))


@pytest.fixture(scope="module")
def run_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("int8") / "run"


@pytest.fixture(scope="module")
def trained(quick, wide, run_folder):
    settings = quick | {"read_encoder": wide, "read_threshold": 1.0, "lexical": False}
    return Classifier(**settings).fit(*toy.notes(120), output_dir=run_folder)


@pytest.fixture(scope="module")
def rounded(trained, run_folder):
    return Classifier.load(run_folder, dtype="int8")


def test_int8_nearly_keeps_the_readers_answer_and_keeps_the_rest(trained, rounded):
    exact, rough = (part_logits(each) for each in (trained, rounded))
    np.testing.assert_allclose(rough[:, :-1], exact[:, :-1], atol=1e-5)
    assert 1e-4 < np.abs(rough[:, -1] - exact[:, -1]).max() < 0.05 * np.abs(exact[:, -1]).max()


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


def test_without_litert_the_message_names_it(trained, run_folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "ai_edge_litert", None)
    with pytest.raises(UserError, match="pip install ai-edge-litert"):
        Classifier.load(run_folder, dtype="int8")


@pytest.mark.parametrize("trainable_layers", [-1, 0])
def test_a_baseline_with_all_or_no_layers_frozen(wide, trainable_layers, tmp_path):
    settings = {"read_encoder": wide, "segment_length": 16, "num_train_epochs": 1}
    exact = Classifier("unrolled_max", trainable_layers=trainable_layers, **settings)
    exact.fit(*toy.notes(40), output_dir=tmp_path)
    rough = Classifier.load(tmp_path, dtype="int8")
    before, after = (part_logits(each) for each in (exact, rough))
    assert 1e-4 < np.abs(after - before).max() < 0.05 * np.abs(before).max()


def test_the_command_prints_only_predictions(trained, run_folder, tmp_path):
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
