"""The fixtures are a release's own output. Never regenerate them: add others for a new format."""

import json
import shutil

import keras
import numpy as np
import pytest
import tensorflow as tf

from skin_tf import Classifier, UserError
from skin_tf.registry import MODELS
from skin_tf.storage import keras_files  # noqa: F401
from skin_tf.storage.run_folder import FORMAT_VERSION
from tests import toy

FIXTURES = toy.ROOT / "tests" / "fixtures" / "format_1" / "every_model"
STORED = json.loads((FIXTURES / "predictions.json").read_text())
NAMES = ["tuned", "paper", "multi_label", "mixed_paper", "mixed_tuned", *(MODELS.keys() - {"skin"})]


def assert_same(ours, stored):
    if isinstance(stored, dict):
        for name in stored:
            assert_same(ours[name], stored[name])
    elif isinstance(stored, list):
        for pair in zip(ours, stored, strict=True):
            assert_same(*pair)
    else:
        assert ours == (pytest.approx(stored, abs=1e-5) if isinstance(stored, float) else stored)


def records(classifier, texts=STORED["texts"]):
    return [
        each.to_json()
        | {"confidence": each.confidence, "excerpts": each.excerpts}
        | {"segments": [list(vars(segment).values()) for segment in each.segments]}
        for each in classifier.explain(texts)
    ]


@pytest.mark.parametrize("name", sorted(NAMES))
def test_a_stored_model_gives_its_stored_predictions(name):
    assert_same(records(Classifier.load(FIXTURES / name)), STORED[name])


def test_saving_it_in_todays_format_changes_no_answer(tmp_path):
    loaded = Classifier.load(shutil.copytree(FIXTURES / "tuned", tmp_path / "old"))
    loaded.save(tmp_path / "old")  # It is there already.
    loaded.save(tmp_path / "new")
    assert [
        json.loads((tmp_path / each / "run.json").read_text())["format_version"] for each in ("old", "new")
    ] == [1, FORMAT_VERSION]
    assert_same(records(Classifier.load(tmp_path / "new")), STORED["tuned"])


@pytest.mark.parametrize("name", ["tuned", "linear", "bert"])
def test_a_keras_file_opens_and_saves_again(name, tmp_path):
    keras.saving.load_model(FIXTURES / f"{name}.keras").save(tmp_path / "again.keras")
    features = Classifier.load(FIXTURES / name).pipeline_.featurizer(tf.constant(STORED["texts"]))
    np.testing.assert_allclose(
        keras.saving.load_model(tmp_path / "again.keras")(features)["probabilities"],
        [list(each["probabilities"].values()) for each in STORED[name]],
        atol=1e-5,
    )


@pytest.mark.parametrize("stage", ["skim", "joint"])
@pytest.mark.slow
def test_an_unfinished_run_resumes(stage, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(FIXTURES)  # The run names its encoder by a relative path.
    caplog.set_level("INFO", "skin_tf")
    folder, unbroken = shutil.copytree(f"unfinished_{stage}", tmp_path / "run"), STORED["unbroken"]
    with pytest.raises(UserError, match="--seed was 0 and is now 1"):
        Classifier(**unbroken["settings"], seed=1).fit(*toy.notes(60), output_dir=folder)
    resumed = Classifier(**unbroken["settings"]).fit(*toy.notes(60), output_dir=folder)
    assert f"{stage}: resuming from the checkpoint at step 10" in caplog.text
    epochs = 2 if stage == "skim" else 4  # A stage that had not begun starts from other random weights.
    assert resumed.history_[:epochs] == [pytest.approx(row, abs=1e-3) for row in unbroken["history"][:epochs]]
    assert Classifier.load(folder).score(*toy.notes(15, seed=1)) == 1
