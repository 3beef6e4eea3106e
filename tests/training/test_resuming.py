import os
import resource
import signal
import subprocess
import sys
from resource import RLIMIT_FSIZE

import numpy as np
import pytest
import safetensors.numpy

from skin_tf import Classifier, UserError
from skin_tf.cli.main import main
from skin_tf.storage.weights import read_arrays
from skin_tf.training.trainer import Trainer
from tests import toy

# The command line, which kills itself at a given step: just after it, or halfway through its checkpoint.
DOOMED = """
import os, signal, sys
import safetensors.numpy
from skin_tf import cli
from skin_tf.training.trainer import Trainer

stage, step, moment = sys.argv.pop(1).split(",")
after_step, save_file = Trainer._after_step, safetensors.numpy.save_file

def torn(arrays, path, **options):
    save_file(arrays, path, **options)
    os.truncate(path, os.path.getsize(path) // 2)
    os.kill(os.getpid(), signal.SIGKILL)

def step_then_die(self, *arguments):
    due = (self.stage, self.position.step + 1) == (stage, int(step))
    if due and moment == "writing":
        safetensors.numpy.save_file = torn
    after_step(self, *arguments)
    if due:
        os.kill(os.getpid(), signal.SIGKILL)

Trainer._after_step = step_then_die
cli.run()
"""


@pytest.mark.slow
def test_two_kills_change_nothing(trained, quick, tmp_path, capsys):
    data = toy.write_csv(tmp_path / "train.csv", *toy.notes(120))
    given = {
        "train_file": data,
        "output_dir": tmp_path / "run",
        "read_threshold": 1,
        "save_checkpoints_steps": 5,
    }
    arguments = toy.flags(quick | given)

    def killed(where):
        done = subprocess.run(
            [sys.executable, "-c", DOOMED, where, *arguments], capture_output=True, text=True, cwd=toy.ROOT
        )
        assert done.returncode == -signal.SIGKILL, done.stderr
        return done.stderr

    killed("skim,22,after")
    assert "skim: resuming from the checkpoint at step 20" in killed("joint,20,writing")
    assert list((tmp_path / "run").rglob("*.partial"))
    assert Classifier.load(tmp_path / "run").model.reader is None  # The skimmer can be used meanwhile.
    assert main(arguments) == 0

    texts, resumed = toy.notes(12, seed=5)[0] + toy.AWKWARD, Classifier.load(tmp_path / "run")
    np.testing.assert_allclose(resumed.predict_proba(texts), trained.predict_proba(texts), atol=1e-4)
    assert [row["loss"] for row in resumed.history_] == pytest.approx(
        [row["loss"] for row in trained.history_], abs=1e-4
    )
    assert (
        not list((tmp_path / "run").rglob("*.partial"))
        and not (tmp_path / "run" / "unfinished-training").exists()
    )


def at_step(monkeypatch, step, action):
    after_step = Trainer._after_step

    def patched(self, *arguments):
        if self.position.step + 1 == step:
            action()
        after_step(self, *arguments)

    monkeypatch.setattr(Trainer, "_after_step", patched)


def saved_step(folder):
    [checkpoint] = folder.rglob("checkpoint.safetensors")
    return read_arrays(checkpoint)[1]["step"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_first_and_the_old_model_stays(number, quick, tmp_path, monkeypatch):
    Classifier("linear").fit(*toy.notes(30), output_dir=tmp_path)
    at_step(monkeypatch, 3, lambda: os.kill(os.getpid(), number))
    usual = signal.signal(number, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            Classifier("cnn", **quick).fit(*toy.notes(60), output_dir=tmp_path, overwrite=True)
    finally:
        signal.signal(number, usual)
    assert saved_step(tmp_path) == 3
    assert Classifier.load(tmp_path).get_params()["model"] == "linear"
    with pytest.raises(
        UserError, match="unfinished run that differs: --seed was 0 and is now 1; the training data"
    ):
        Classifier("cnn", **quick, seed=1).fit(*toy.notes(60), output_dir=tmp_path)


def test_an_encoder_that_changed_under_a_stopped_run_is_noticed(quick, tmp_path, monkeypatch):
    def stop():
        raise KeyboardInterrupt

    encoder = toy.write_encoder(tmp_path / "encoder")
    classifier = Classifier("bert", **quick | {"read_encoder": encoder}, save_checkpoints_steps=1)
    at_step(monkeypatch, 2, stop)
    with pytest.raises(KeyboardInterrupt):
        classifier.fit(*toy.notes(30), output_dir=tmp_path / "run")
    weights = safetensors.numpy.load_file(encoder / "model.safetensors")
    safetensors.numpy.save_file(
        {name: -each for name, each in weights.items()}, encoder / "model.safetensors"
    )
    with pytest.raises(UserError, match="files of --read_encoder have changed"):
        classifier.fit(*toy.notes(30), output_dir=tmp_path / "run")


def test_a_full_disk_spares_the_last_checkpoint(quick, tmp_path, monkeypatch, capsys):
    data, usual = toy.write_csv(tmp_path / "train.csv", *toy.notes(60)), resource.getrlimit(RLIMIT_FSIZE)
    given = {"model": "cnn", "train_file": data, "output_dir": tmp_path / "run", "save_checkpoints_steps": 2}
    at_step(monkeypatch, 4, lambda: resource.setrlimit(RLIMIT_FSIZE, (10_000, usual[1])))
    try:
        status = main(toy.flags(quick | given))
    finally:
        resource.setrlimit(RLIMIT_FSIZE, usual)
    assert status == 1 and "free space" in capsys.readouterr().err
    assert saved_step(tmp_path) == 2 and not list(tmp_path.rglob("*.partial"))
