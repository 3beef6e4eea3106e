"""Commands that meet a run folder while it is being trained again."""

import json
import shutil

import pytest

from skin_tf import Classifier, run_files
from skin_tf.cli import score
from skin_tf.cli.main import main
from skin_tf.config import Config
from skin_tf.storage.job import Job
from skin_tf.storage.run_folder import RunFolder
from tests import toy

TEXTS, LABELS = toy.notes(30)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    for name, labels in {
        "old": LABELS,
        "new": [{"A": "z", "B": "y", "C": "x"}[each] for each in LABELS],
    }.items():
        Classifier("linear").fit(TEXTS, labels).save(root / name)
    return root


@pytest.fixture
def folder(models, tmp_path):
    return RunFolder(shutil.copytree(models / "old", tmp_path / "run"))


def publish_the_new_model(models, folder):
    new = RunFolder(models / "new")
    shutil.copytree(new.path / new.latest(), folder.path / new.latest())
    folder.publish(new.published())


def command(stage, folder, **more):
    notes = toy.write_csv(folder.path.parent / "notes.csv", *toy.notes(9, seed=1))
    return main(toy.flags({"stage": stage, "output_dir": folder.path, "input": notes} | more))


@pytest.mark.parametrize("stage", ["predict", "eval"])
def test_a_model_that_is_replaced_during_start_up_is_not_mixed_with_the_new(
    stage, models, folder, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(run_files, "import_tensorflow", lambda: publish_the_new_model(models, folder))
    assert command(stage, folder, predictions=tmp_path / "out.csv") == 1
    assert "was replaced while it was being opened" in capsys.readouterr().err
    assert not (tmp_path / "out.csv").exists() and not (folder.path / "metrics.json").exists()


def test_predict_works_when_tried_again(models, folder, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(run_files, "import_tensorflow", lambda: publish_the_new_model(models, folder))
        assert command("predict", folder, predictions=tmp_path / "out.csv") == 1
    assert command("predict", folder, predictions=tmp_path / "out.csv") == 0
    assert "p_x" in (written := (tmp_path / "out.csv").read_text()) and "p_A" not in written


def test_scores_of_a_replaced_model_do_not_pass_for_the_new_ones(models, folder, monkeypatch, capsys):
    def predict_and_replace(*arguments, predict=score._predict, **options):
        publish_the_new_model(models, folder)
        return predict(*arguments, **options)

    monkeypatch.setattr(score, "_predict", predict_and_replace)
    assert command("eval", folder) == 0
    assert not (folder.path / "metrics.json").exists()
    assert "accuracy" in json.loads((folder.path / "outdated" / "metrics.json").read_text())


@pytest.mark.parametrize(
    ("builds_on_it", "todo", "said"),
    [(True, ["joint"], "stage alone, with no reader"), (False, ["train"], "held before"), (True, [], None)],
)
def test_unfinished_training_is_told(folder, caplog, builds_on_it, todo, said):
    config = Config.from_json(folder.description(folder.latest())["spec"]["config"])
    Job(folder, config, folder.published() if builds_on_it else {}, todo).record()
    Classifier.load(folder.path)
    assert said in caplog.text if said else "not finished" not in caplog.text


def test_no_page_is_lost_however_often_the_model_is_replaced(folder):
    for turn in range(3):
        for name in ("card.html", "signed.HTM"):
            (folder.path / name).write_text(f"{name} {turn}")
        folder.publish({"train": folder.add_snapshot("train", lambda path: None)})
    assert {path.name: path.read_text() for path in (folder.path / "outdated").iterdir()} == {
        "card.html": "card.html 0",
        "card.2.html": "card.html 1",
        "card.3.html": "card.html 2",
        "signed.HTM": "signed.HTM 0",
        "signed.2.HTM": "signed.HTM 1",
        "signed.3.HTM": "signed.HTM 2",
    }
