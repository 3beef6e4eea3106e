"""The fixtures are this format's own output. Never regenerate them: add others for a new format."""

import json
import shutil

import keras
import numpy as np
import pytest
import tensorflow as tf

from skin_tf import Classifier
from tests import toy
from tests.storage.test_format_1 import assert_same, records

FIXTURE = toy.ROOT / "tests" / "fixtures" / "format_2"
KINDS = FIXTURE / "every_kind"
STORED = json.loads((KINDS / "predictions.json").read_text())
NAMES = sorted(each.parent.name for each in KINDS.glob("*/run.json") if each.parent.name in STORED)


def test_a_stored_model_gives_its_stored_predictions():
    stored, loaded = json.loads((FIXTURE / "predictions.json").read_text()), Classifier.load(FIXTURE / "run")
    assert {"sentences", "skimmer", "reader"} <= set(loaded.model.parts)
    assert_same([each.to_json() for each in loaded.explain(list(stored))], list(stored.values()))


@pytest.mark.parametrize("name", NAMES)
def test_each_kind_gives_its_stored_answers_and_evidence(name):
    loaded, inputs = Classifier.load(KINDS / name), STORED["charts" if "patients" in name else "texts"]
    assert_same(records(loaded, inputs), STORED[name])
    if read := STORED.get(f"{name}, reading all"):  # No cut was found for these answers, so none stands.
        expected = [each | {"decision": "review"} if "decision" in each else each for each in read]
        assert_same(records(Classifier.load(KINDS / name, read_threshold=1.0), inputs), expected)


def test_saving_it_in_todays_format_changes_neither_its_answers_nor_its_version(tmp_path):
    Classifier.load(KINDS / "patients").save(tmp_path)
    again = Classifier.load(tmp_path)
    assert_same(records(again, STORED["charts"]), STORED["patients"])
    assert again.about().version == "56374394463b"  # As that release's cards show it.


@pytest.mark.parametrize("name", ["tuned", "quick"])
def test_a_keras_file_opens(name):
    features = Classifier.load(KINDS / name).pipeline_.featurizer(tf.constant(STORED["texts"]))
    np.testing.assert_allclose(
        keras.saving.load_model(KINDS / f"{name}.keras")(features)["probabilities"],
        [list(each["probabilities"].values()) for each in STORED[name]],
        atol=1e-5,
    )


@pytest.mark.slow
@pytest.mark.parametrize("stage", ["skim", "joint"])
def test_an_unfinished_run_resumes(stage, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(KINDS)  # The run names its encoder by a relative path.
    caplog.set_level("INFO", "skin_tf")
    folder, unbroken = shutil.copytree(f"unfinished_{stage}", tmp_path / "run"), STORED["unbroken"]
    resumed = Classifier(**unbroken["settings"]).fit(*toy.notes(60), output_dir=folder)
    assert f"{stage}: resuming from the checkpoint at step 10" in caplog.text
    assert resumed.history_[:2] == [pytest.approx(row, abs=1e-3) for row in unbroken["history"][:2]]
    assert Classifier.load(folder).score(*toy.notes(15, seed=1)) == 1
