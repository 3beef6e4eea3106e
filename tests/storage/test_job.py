import dataclasses
import json
import shutil

import pytest

from skin_tf import Classifier, UserError
from skin_tf.config import Config
from skin_tf.registry import departures
from skin_tf.storage import job as jobs
from skin_tf.storage.run_folder import RunFolder
from tests import toy

FIXTURE = toy.ROOT / "tests" / "fixtures" / "format_1"


def plan(folder, given, stage, data, overwrite):
    asked = jobs.configure(folder, given, stage, overwrite)
    return jobs.plan(folder, dataclasses.replace(asked, data=data), overwrite)


@pytest.fixture
def folder(tmp_path):
    return RunFolder(shutil.copytree(FIXTURE / "run", tmp_path / "run"))


@pytest.fixture
def same(folder):
    stored = folder.description(folder.latest())
    return departures(Config.from_json(stored["spec"]["config"])), stored["training"]["data"]


def test_a_stored_run_folder_still_gives_its_predictions():
    """The fixture is a release's own output. Never regenerate it: add another for a new format."""
    expected = json.loads((FIXTURE / "predictions.json").read_text())
    for text, prediction in zip(
        expected, Classifier.load(FIXTURE / "run").explain(list(expected)), strict=True
    ):
        record = prediction.to_json()
        assert record.pop("probabilities") == pytest.approx(expected[text].pop("probabilities"), abs=1e-4)
        assert record.pop("evidence") == [
            pytest.approx(each, abs=1e-4) for each in expected[text].pop("evidence")
        ]
        assert expected[text].items() <= record.items()


def test_the_same_command_has_nothing_left_to_do(folder, same):
    assert plan(folder, same[0], None, same[1], overwrite=False).todo == []
    assert plan(folder, {}, "joint", same[1], overwrite=False).todo == []


def test_differences_are_named(folder, same):
    given, data = same
    with pytest.raises(
        UserError, match="--joint_l2 was 0.0 and is now 0.5; the dev data changed.*--overwrite"
    ):
        plan(folder, given | {"joint_l2": 0.5}, None, data | {"dev data": "other"}, overwrite=False)
    with pytest.raises(UserError, match="skim stage .* --segment_length was 16 and is now 32"):
        plan(folder, {"segment_length": 32}, "joint", data, overwrite=True)


def test_overwriting_keeps_the_old_model_until_the_last_stage_ends(folder, same):
    old = folder.published()
    job = plan(folder, {"seed": 1}, None, same[1], overwrite=True)
    job.finish_stage("skim", skim := folder.add_snapshot("skim", lambda path: None))
    assert folder.published() == old and all((folder.path / name).exists() for name in old.values())

    job = plan(folder, {"seed": 1}, None, same[1], overwrite=True)  # As after a kill.
    assert job.todo == ["joint"]
    job.finish_stage("joint", joint := folder.add_snapshot("joint", lambda path: None))
    assert folder.published() == {"skim": skim, "joint": joint}
    assert {child.name for child in folder.path.glob("model-*")} == {skim, joint}


def test_the_joint_stage_can_be_redone_from_the_stored_skimmer(folder, same):
    job = plan(folder, {"learning_rate": 0.5}, "joint", same[1], overwrite=True)
    assert (job.done, job.todo, job.config.segment_length) == (
        {"skim": folder.published()["skim"]},
        ["joint"],
        16,
    )


def test_a_run_that_never_got_going_does_not_block_the_next(tmp_path):
    plan(RunFolder(tmp_path), {"skim_encoder": "mistyped"}, None, {}, overwrite=False)
    assert plan(RunFolder(tmp_path), {}, None, {}, overwrite=False).config.skim_encoder == "tiny"


def test_a_second_writer_is_refused(folder):
    with folder.locked(), pytest.raises(UserError, match="Another process"):
        Classifier().fit(*toy.notes(9), output_dir=folder.path)


@pytest.mark.parametrize(
    "name", ["run.json", "checksums.json", "model.json", "vocabularies.json", "weights.safetensors"]
)
@pytest.mark.parametrize("harm", ["cut", "missing"])
def test_damage_is_named(folder, name, harm):
    path = folder.path / ("" if name == "run.json" else folder.latest()) / name
    path.unlink() if harm == "missing" else path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(UserError, match=f"damaged: .*{name}"):
        Classifier.load(folder.path)


def test_models_are_not_deleted_for_want_of_their_manifest(folder, same):
    (folder.path / "run.json").unlink()
    with pytest.raises(UserError, match="run.json is missing.*--overwrite"):
        plan(folder, {"model": "linear"}, None, same[1], overwrite=False)
    with pytest.raises(UserError, match="run.json is missing"):
        Classifier.load(FIXTURE / "run").save(folder.path)
    assert len(list(folder.path.glob("model-*"))) == 2


def test_a_newer_format_asks_for_an_upgrade(folder):
    (folder.path / "run.json").write_text('{"format_version": 99}')
    with pytest.raises(UserError, match="format version 99.*Upgrade"):
        Classifier.load(folder.path)


def test_running_skim_again_leaves_an_unfinished_joint_stage_alone(folder, same):
    given, data = same
    plan(folder, {"read_encoder": "base"}, "joint", data, overwrite=True)
    (folder.work / "joint").mkdir()
    (checkpoint := folder.work / "joint" / "checkpoint.safetensors").touch()
    for overwrite in (False, True):
        skim = plan(folder, given, "skim", data, overwrite)
        skim.close()
        assert skim.todo == [] and checkpoint.exists()
    more_parts = {"read_encoder": "base", "gradient_accumulation_steps": 4}
    assert plan(folder, more_parts, "joint", data, overwrite=True).todo == ["joint"] and checkpoint.exists()


def test_a_kill_while_scoring_does_not_train_again_and_old_scores_go(folder, same):
    (folder.path / "metrics.json").write_text("{}")
    (folder.path / "report.html").write_text("old")
    arguments = (folder, {"model": "linear"}, None, same[1], True)
    plan(*arguments).finish_stage("train", folder.add_snapshot("train", copy_of(folder)))
    assert not (folder.path / "metrics.json").exists() and not (folder.path / "report.html").exists()
    assert (folder.path / "outdated" / "report.html").read_text() == "old"
    (job := plan(*arguments)).close()
    assert job.todo == [] and plan(*arguments).todo == ["train"]


def copy_of(folder):
    description = folder.path / folder.latest() / "model.json"
    return lambda path: shutil.copy(description, path)
