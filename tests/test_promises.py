"""What a user is told may go unchecked, from training to the export."""

import json
import shutil

import numpy as np
import pytest
import tensorflow as tf

from skin_tf import Classifier, UserError
from skin_tf.cli.main import main
from skin_tf.ensemble.calibration import Calibration
from skin_tf.training import suggest
from tests import toy
from tests.reports import final, reports

TRAIN, FRESH = reports(40), reports(120, seed=1)
LINEAR = ["--model=linear"]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("promises")
    assert (
        main(
            [
                *LINEAR,
                f"--train_file={toy.write_csv(folder / 'train.csv', *TRAIN)}",
                f"--output_dir={folder}/run",
            ]
        )
        == 0
    )
    return folder


@pytest.fixture
def run(original, tmp_path):
    return shutil.copytree(original / "run", tmp_path / "run")


def evaluate(run, texts, labels, *flags):
    data = toy.write_csv(run.parent / "eval.csv", texts, labels)
    code = main(["--stage=eval", f"--output_dir={run}", f"--input={data}", *flags])
    return json.loads((run / "metrics.json").read_text()) if code == 0 else None


def decisions(classifier, **options):
    return {each.decision for each in classifier.explain(reports(8, seed=2)[0], **options)}


def test_copies_neither_flatter_the_score_nor_earn_a_promise():
    texts, labels = reports(100, noise=0.5)  # Nothing can be learnt, but much remembered.
    model = Classifier("linear", target_accuracy=0.8).fit([*texts, *map(final, texts)], labels * 2)
    assert model.validation_.outcomes.right.mean() < 0.7 and model.promise.cut is None


def test_one_group_is_not_scored_on_what_it_trained_on():
    model = Classifier("linear").fit(*reports(40, noise=0.5), groups=["site"] * 40)
    assert model.validation_.outcomes.right.mean() < 0.8


def test_eval_leaves_out_training_documents_and_refuses_if_none_is_left(run, capsys):
    card = run.parent / "card.html"
    assert evaluate(run, list(map(final, TRAIN[0])), TRAIN[1], f"--card={card}") is None
    assert "trained on all 40" in capsys.readouterr().err and not card.exists()
    results = run.parent / "results.jsonl"
    mixed = TRAIN[0][:10] + FRESH[0][:20], TRAIN[1][:10] + FRESH[1][:20]
    scores = evaluate(run, *mixed, f"--card={card}", f"--predictions={results}")
    assert (scores["documents"], scores["left_out"], len(results.read_text().splitlines())) == (20, 10, 30)
    assert "10 more were left out" in card.read_text()


def test_a_model_with_no_fingerprints_still_knows_its_training_file():
    old = Classifier.load(toy.ROOT / "tests/fixtures/format_2/every_kind/unfinished_joint")
    with pytest.raises(UserError, match="trained on all 60"):
        old.evaluate(*toy.notes(60))


def test_a_cut_from_fresh_data_is_stored_used_everywhere_and_dropped_by_retraining(run, original, tmp_path):
    assert decisions(Classifier.load(run, target_accuracy=0.95)) == {"review"}  # 40 cannot show it.
    scores = evaluate(run, *FRESH, "--target_accuracy=0.95")
    assert scores["about"]["chose_cut"] and scores["about"]["promise"]["documents"] == 120
    assert scores["share_auto"] == scores["about"]["promise"]["share"] > 0.8
    assert evaluate(run, *FRESH)["about"]["chose_cut"]  # They are still no check of it.
    assert not evaluate(run, *reports(30, seed=5))["about"]["chose_cut"]

    texts, results = reports(8, seed=2)[0], tmp_path / "results.csv"
    new = toy.write_csv(tmp_path / "new.csv", texts, [""] * 8)
    assert main(["--stage=predict", f"--output_dir={run}", f"--input={new}", f"--predictions={results}"]) == 0
    predicted = [line.rsplit(",", 1)[1] for line in results.read_text().splitlines()[1:]]
    served = Classifier.load(run).signatures()["serving_default"](tf.constant(texts))["decision"]
    assert [each.decode() for each in served.numpy()] == predicted and "auto" in predicted

    Classifier.load(run).save(tmp_path / "copy")
    assert Classifier.load(tmp_path / "copy").promise.source == "fresh"
    assert main([*LINEAR, f"--train_file={original}/train.csv", f"--output_dir={run}", "--overwrite"]) == 0
    assert Classifier.load(run).promise is None


def test_a_test_set_that_contradicts_the_promise_withdraws_it(tmp_path, caplog):
    train, test = (
        toy.write_csv(tmp_path / name, *data)
        for name, data in (("train.csv", FRESH), ("test.csv", reports(60, seed=3, noise=0.4)))
    )
    run = tmp_path / "run"
    assert (
        main(
            [
                *LINEAR,
                f"--train_file={train}",
                f"--test_file={test}",
                f"--output_dir={run}",
                "--target_accuracy=0.9",
            ]
        )
        == 0
    )
    assert "The promise is withdrawn" in caplog.text
    assert json.loads((run / "metrics.json").read_text())["share_auto"] == 0
    assert (
        decisions(Classifier.load(run)) == decisions(Classifier.load(run, target_accuracy=0.85)) == {"review"}
    )
    evaluate(run, *reports(60, seed=4), "--target_accuracy=0.9")
    assert "auto" in decisions(Classifier.load(run))


def test_a_target_for_recall_is_built_into_the_graph(run):
    model = Classifier.load(run, target_recall=0.95, recall_labels="malignant")
    assert "malignant needs 25 more" in model.promise.describe()
    assert {(each.label, each.decision) for each in model.explain(FRESH[0][:30]) if each.may_stand} == {
        ("benign", "review"),
        ("malignant", "auto"),
    }
    assert not model.find_cut(*FRESH).lacking and decisions(model) >= {"auto"}
    assert "at most 5% of the true cases of malignant" in model.promise.describe()
    with pytest.raises(UserError, match="'cancer', which is not among"):
        Classifier.load(run, target_recall=0.95, recall_labels="cancer")


def test_rows_that_a_model_chose_carry_no_promise_and_no_drift_check(monkeypatch):
    monkeypatch.setattr(suggest, "_suggested", set())
    texts, labels = FRESH
    picked = Classifier("linear").suggest(texts, 60)
    model = Classifier("linear", target_accuracy=0.8).fit(*([each[row] for row in picked] for each in FRESH))
    assert "no random sample" in model.promise.describe() and model.validation_.drift() is None
    assert model.fit(texts, labels).promise.documents == 60


def test_a_flag_that_changes_answers_has_no_cut_until_one_is_found_for_it():
    model = Classifier.load(toy.ROOT / "tests/fixtures/format_2/every_kind/quick")
    assert model.promise.cut is not None
    assert "--read_threshold=0.3" in model.set_params(read_threshold=0.3).promise.describe()
    assert model.promise.cut is None


def test_no_answer_from_a_step_that_few_documents_could_judge_stands(quick, monkeypatch):
    monkeypatch.setattr(Calibration, "useful_parts", lambda self, required: self._spec.parts)
    settings = quick | {"num_train_epochs": 1, "frozen_reader": False, "target_accuracy": 0.8}
    model = Classifier(**settings).fit(*toy.notes(90), stage="skim")
    assert (model.promise.documents, model.promise.last_step) == (
        90,
        list(model.model.spec.steps).index("word"),
    )
    model.model.cascade.step("word").sure_above.assign(1.0)  # Now the skimmer answers all.
    assert {each.decision for each in model.explain(toy.notes(6, seed=1)[0])} == {"review"}


def test_a_length_far_outside_trainings_is_unfamiliar(run):
    texts = [FRESH[0][0], " ".join(FRESH[0][:2]), " ".join(FRESH[0][:20])]
    assert [each.unfamiliar for each in Classifier.load(run).explain(texts)] == [False, False, True]


def test_a_patient_with_far_more_notes_than_any_in_training_is_unfamiliar():
    texts, labels = TRAIN
    model = Classifier("linear").fit([[text, FRESH[0][row]] for row, text in enumerate(texts)], labels)
    assert [each.unfamiliar for each in model.explain([FRESH[0][50:52], FRESH[0][50:90]])] == [False, True]
    assert np.isfinite(model.model.cascade.most_size.numpy())
