"""Random toy encoders understand nothing, so here the spelling of a description has to do the work."""

import functools
import json
import pickle

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

from skin_tf import Classifier, UserError
from skin_tf.cli.main import main
from skin_tf.data.cues import read_cues
from skin_tf.models.described import Described
from skin_tf.registry import encoders_for, resolve
from skin_tf.text.batching import as_tensor
from skin_tf.text.candidates import candidates_for
from skin_tf.text.cases import sentences_of
from skin_tf.text.inputs import TextRules
from tests import toy
from tests.encoders import toy_models
from tests.serving.serving_ops import ops_of, unsupported_ops

DESCRIPTIONS = {"A": "Ate an apple.", "B": ["Picked a berry.", "Made jam."], "C": "Found one cherry."}
SAYS = {"A": "Ate an apple.", "B": "Made jam.", "C": "Found one cherry.", "D": "Slept soundly."}


def note(*labels, day=0):
    return " ".join([f"Seen on day {day}.", *(SAYS[each] for each in labels), "Will return."])


@pytest.fixture(scope="module")
def settings(encoder, tmp_path_factory):
    judge = toy_models.write_model(tmp_path_factory.mktemp("judge"), "roberta")
    return {"likeness_encoder": encoder, "entailment_encoder": str(judge), "label_descriptions": DESCRIPTIONS}


@pytest.fixture(scope="module")
def unlabelled(settings):
    """The other encoders do not exist, so it must not look for them."""
    absent = {"skim_encoder": "./absent", "read_encoder": "./absent"}
    return Classifier(**settings, **absent, multi_label=True, target_accuracy=0.9).fit()


def candidates(descriptions, text, must_choose=False):
    rules = TextRules(cues=read_cues("english"))
    choose = candidates_for(descriptions, tuple(range(len(descriptions))), rules, must_choose)
    return {name: each.numpy() for name, each in choose(sentences_of(rules)(as_tensor([text, ""]))).items()}


def test_overlap_by_hand():
    found = candidates(("There is pain.", "It is knee pain."), "Knee!\n\nZz.\n\nPains, pain.")
    # "There is" is filler. Both classes use "pain", which therefore counts half.
    np.testing.assert_allclose(found["overlaps"][0, :, :3], [[1, 0, 0], [2 / 3, 1 / 3, 0]], atol=1e-3)
    assert found["places"][0, 1, :4].tolist() == [0, 2, 1, -1]
    assert (found["places"][1] == -1).all()
    assert found["settled"][0, :, 0].tolist() == [True, False]
    assert sorted(found["texts"]) == [b"", b"Knee!"]  # All that is left to the encoders.


@pytest.mark.parametrize(
    ("text", "settled"),
    [
        ("Pain in the left arm and pain in the left leg.", True),
        ("Left leg pains.", True),
        ("The left leg is cold and there is much pain.", False),
        ("Pain in the right leg.", False),
    ],
)
def test_words_settle_a_description_only_if_they_are_all_there_and_together(text, settled):
    assert candidates(("There is pain in the left leg.",), text)["settled"][0, 0, 0] == settled


def test_words_settle_nothing_in_a_language_that_the_cues_do_not_know():
    found = candidates(("Ein Erguss.",), "Kein Erguss.")
    assert not found["settled"].any() and found["open"][0, 0, 0]


def test_the_checklist_and_a_nearest_miss(settings):
    """Words settle nearly all of it, so that toy encoders will do."""
    folder = toy.ROOT / "benchmarks" / "checklist"
    notes = pd.read_csv(folder / "development.csv")
    notes = notes[notes.capability != "words that look alike"]
    described = settings | {"label_descriptions": folder / "descriptions.csv"}
    classifier = Classifier(**described, multi_label=True).fit()
    texts = [
        "No rash. " * 20 + "A rash today. " + "No rash. " * 20,
        "Well. Her aunt has asthma.",
        *notes.text,
    ]
    buried, missed, *answers = classifier.explain(texts)
    found = [label in each.labels for label, each in zip(notes.label, answers, strict=True)]
    assert notes.text[(notes.expected == "yes") != found].tolist() == []
    assert [each.text for each in buried.evidence] == ["A rash today."]
    assert [(each.label, each.text) for each in missed.nearest_misses] == [("asthma", "Her aunt has asthma.")]


def test_one_description_is_a_question_of_yes_or_no(settings):
    classifier = Classifier(**settings | {"label_descriptions": {"gout": "There is gout."}}).fit()
    texts = ["Gout.", "No gout.", "History of gout.", "History of gout. No gout now.", "Well."]
    assert classifier.predict(texts).ravel().tolist() == [1, 0, 1, 0, 0]


def test_no_label_at_all(unlabelled):
    assert unlabelled.model.spec.parts == ("descriptions",)
    texts = [note("A"), note("B"), note("C"), note()]
    assert unlabelled.predict_proba(texts).argmax(axis=0).tolist() == [0, 1, 2]
    predictions = unlabelled.explain(texts)
    assert {each.decision for each in predictions} == {"review"}
    assert not unlabelled.about().calibrated
    assert len(unlabelled.suggest(texts, 2)) == 2


def test_the_batch_changes_nothing(unlabelled):
    texts = [note("A", "B"), note("A"), *toy.AWKWARD]
    alone = np.concatenate([unlabelled.predict_proba([text]) for text in texts])
    np.testing.assert_allclose(unlabelled.predict_proba(texts), alone, atol=1e-5)


def test_it_pickles_and_exports(unlabelled, tmp_path, caplog):
    texts = [note("A", "B"), note("C"), ""]
    expected = unlabelled.predict_proba(texts)
    np.testing.assert_allclose(
        pickle.loads(pickle.dumps(unlabelled)).predict_proba(texts), expected, atol=1e-6
    )
    assert "not calibrated yet" in caplog.text and "ignored" not in caplog.text
    export = unlabelled.export(tmp_path)
    assert not unsupported_ops(ops_of(export))
    served = tf.saved_model.load(str(export))
    answers = served.signatures["serving_default"](text=tf.constant(texts))
    np.testing.assert_allclose(answers["probabilities"], expected, atol=1e-5)


@pytest.mark.parametrize(("count", "multi_label"), [(1, False), (3, True), (10, False)])
def test_a_class_with_no_example_is_still_predicted(settings, count, multi_label):
    labels = ["AB"[row % 2] for row in range(count)]
    classifier = Classifier(
        recipe="quick", read_encoder=settings["likeness_encoder"], multi_label=multi_label, **settings
    ).fit(
        [note(each, day=row) for row, each in enumerate(labels)],
        [[each] for each in labels] if multi_label else labels,
        unlabelled=[note("C", day=99)],
    )
    (found,) = classifier.explain([note("C")])
    assert (found.labels or [found.label]) == ["C"]
    assert found.evidence[0].text == SAYS["C"]


def test_an_undescribed_label_is_as_without_descriptions_and_a_refit_runs_no_encoder(settings, monkeypatch):
    labels = [[each for each, period in (("A", 3), ("D", 2)) if row % period == 0] for row in range(24)]
    texts = [note(*each, day=row) for row, each in enumerate(labels)]
    described = Classifier("linear", **settings).fit(texts, labels)
    assert described.predict([note("D"), note("A", "B")]).tolist() == [[0, 0, 0, 1], [1, 1, 0, 0]]
    assert described.model.cascade.steps[-1].blend.scale.numpy()[-1, 3] == 0

    for name in ("embed", "judge"):
        named = functools.wraps(getattr(Described, name))  # The cache goes by the function's name.
        monkeypatch.setattr(Described, name, named(lambda *_: pytest.fail("An encoder ran.")))
    Classifier("linear", **settings).fit(texts[:12], labels[:12], unlabelled=texts[12:])


def test_descriptions_that_say_nothing_are_left_out(settings):
    labels = ["AC"[row % 2] for row in range(40)]
    texts = [note(each, day=row) for row, each in enumerate(labels)]
    useless = settings | {"label_descriptions": {"A": "Xx.", "C": "Xx."}}
    with_them, without = (Classifier("linear", **each).fit(texts, labels) for each in (useless, {}))
    assert "descriptions" not in with_them.model.parts
    np.testing.assert_allclose(with_them.predict_proba(texts), without.predict_proba(texts), atol=1e-5)


def test_one_note_among_many(settings):
    notes = [note(day=day) for day in range(200)]
    notes[17] = note("C", day=17)
    (found,) = Classifier(**settings).fit(unlabelled=[notes[:3]]).explain([notes])
    assert (found.label, found.evidence[0].text, found.evidence[0].note_id) == ("C", SAYS["C"], 17)


def test_the_command_line_with_no_label(settings, tmp_path, caplog, capsys):
    file, run = tmp_path / "descriptions.csv", f"--output_dir={tmp_path / 'run'}"
    file.write_text("label,description\n1,Ate an apple.\n2,Found one cherry.\n")
    test = toy.write_csv(tmp_path / "test.csv", [note("A"), note("C")], [1, 2])
    train = [run, *toy.flags(settings | {"label_descriptions": file}), f"--card={tmp_path / 'card.html'}"]
    assert main(train) == 0
    assert "not calibrated yet" in caplog.text
    assert main(train) == 0
    file.write_text("label,description\n1,Ate a pear.\n2,Found one cherry.\n")
    assert main(train) != 0
    assert "the text of the descriptions changed" in capsys.readouterr().err

    file.unlink()
    caplog.clear()
    pages = [f"--{name}={tmp_path / name}.html" for name in ("report", "card")]
    assert main(["--stage=eval", run, f"--input={test}", "--target_accuracy=0.9", *pages]) == 0
    assert "not calibrated yet" in caplog.text
    assert json.loads((tmp_path / "run" / "metrics.json").read_text())["accuracy"] == 1
    assert "were not calibrated" in (tmp_path / "card.html").read_text()


@pytest.mark.slow
def test_the_default_recipe_with_a_few_labels(settings, quick):
    texts, labels = [note(each, day=row) for row, each in enumerate("ABABAB")], list("ABABAB")
    classifier = Classifier(**settings, **quick | {"num_train_epochs": 1}).fit(texts, labels)
    assert classifier.predict([note("A"), note("B"), note("C")]).tolist() == ["A", "B", "C"]


def test_its_encoders_are_downloaded_only_with_descriptions():
    config = resolve({"recipe": "quick", "label_descriptions": "any.csv"})
    assert list(encoders_for(config, config.stages).values()) == ["minilm", "nli", "e5"]
    assert list(encoders_for(resolve({"recipe": "quick"}), config.stages).values()) == ["e5"]


@pytest.mark.parametrize("other", [{"model": "cnn"}, {"recipe": "paper"}])
def test_models_that_cannot_use_them_say_so(other):
    with pytest.raises(UserError, match="--label_descriptions needs"):
        Classifier(**other, label_descriptions=DESCRIPTIONS).fit()
