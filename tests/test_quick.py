"""The quick recipe as its user meets it, on made-up notes that state some findings and deny the others."""

import functools
import json
import random

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from skin_tf import Classifier
from skin_tf.cli.main import main
from skin_tf.ensemble.evidence import sentence_evidence
from skin_tf.models.frozen_reader import FrozenReader
from skin_tf.parts import cache
from skin_tf.text.batching import as_tensor
from skin_tf.training.fit import ask
from tests import toy

FINDINGS = ("rash", "fever", "cough")
STATED = ("There is a {}.", "She has a mild {} today.", "A new {} was seen.")
DENIED = ("There is no {}.", "She has no {} today.", "No new {} was seen.")
FILLER = ("She slept well.", "No calls were made.", "There is a plan to go home.", "Her son came today.")


def notes(count, seed=0):
    generator, texts, labels = random.Random(seed), [], []
    for _ in range(count):
        labels.append(sorted(name for name in FINDINGS if generator.random() < 0.35))
        sentences = [
            generator.choice(STATED if name in labels[-1] else DENIED).format(name) for name in FINDINGS
        ]
        sentences += generator.choices(FILLER, k=generator.randint(2, 6))
        generator.shuffle(sentences)
        texts.append(" ".join(sentences))
    return texts, labels


@pytest.fixture(scope="module")
def model(encoder):
    return Classifier(recipe="quick", read_encoder=encoder, read_threshold=1).fit(*notes(200))


@pytest.fixture(scope="module")
def serve(model):
    return model.set_params(target_accuracy=0.9).signatures()["serving_default"]


def test_a_denial_stays_with_its_finding_in_wordings_never_trained_on(model):
    pairs = [(stated, denied) for stated in FINDINGS for denied in FINDINGS if stated != denied]
    texts = [f"No sign of {denied}. We found a {stated}." for stated, denied in pairs]
    assert [each.labels for each in model.explain(texts)] == [[stated] for stated, _ in pairs]


def test_each_label_shows_its_sentence_and_deleting_that_one_matters_most(model):
    texts, labels = notes(20, seed=1)
    for text, expected, prediction in zip(texts, labels, model.explain(texts), strict=True):
        assert prediction.labels == expected
        assert {each.label for each in prediction.evidence} == set(expected)
        for name in expected:
            shown = next(each.text for each in prediction.evidence if each.label == name)
            assert shown in [wording.format(name) for wording in STATED]
            other = next(each for each in FILLER if each in text)
            without = model.predict_proba([text.replace(shown, ""), text.replace(other, "")])
            assert np.subtract(*without[:, list(model.classes_).index(name)]) < -0.5


def test_the_last_sentence_of_a_very_long_text_is_read(trained):
    [prediction] = trained.explain(["The patient rested well. " * 2500 + "Cherry cherry cherry."])
    assert prediction.tokens > 9000 and prediction.label == "C"
    assert prediction.evidence[0].text == "Cherry cherry cherry."


def test_a_very_short_text_is_not_certain(trained):
    short, usual = trained.explain(["apple apple", toy.notes(1)[0][0]])
    assert short.label == usual.label == "A" and short.confidence < min(usual.confidence, 0.95)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.text(st.sampled_from("😀腫a \x00\u0301\ud83d.\r\n"), max_size=30), st.integers(0, 90))
def test_the_export_and_python_cut_the_same_sentence_from_the_users_string(model, serve, noise, repeats):
    text = f"{noise}\n\n{'so 😀 ' * repeats}\n\nThere is a rash.\n\n{noise}"
    [prediction], served = model.explain([text]), serve(as_tensor([text]))
    assert (prediction.evidence[0].start, prediction.evidence[0].text) == (
        text.index("There"),
        "There is a rash.",
    )
    assert served["evidence_text"][0, 0] == b"There is a rash."
    assert served["decision"][0] == prediction.decision.encode()


def test_it_does_not_depend_on_the_batch_and_survives_saving_and_export(model, tmp_path):
    texts = notes(5, seed=2)[0] + toy.AWKWARD[:-1]
    model.save(tmp_path / "run")
    together, loaded = model.predict_proba(texts), Classifier.load(tmp_path / "run")
    serve = tf.saved_model.load(str(loaded.export(tmp_path / "served"))).signatures["serving_default"]
    alone = [serve(text=tf.constant([text]))["probabilities"][0] for text in texts]
    np.testing.assert_allclose(alone, together, atol=1e-4)
    assert "frozen_reader" in loaded.model.parts and loaded.history_ == []


def test_the_frozen_reader_answers_as_it_was_fitted_and_a_refit_embeds_nothing_again(encoder, monkeypatch):
    seen, precompute = {}, FrozenReader.precompute

    def watch(part, corpus, rows):
        seen.update(corpus=corpus, part=part)
        return precompute(part, corpus, rows)

    monkeypatch.setattr(FrozenReader, "precompute", watch)
    texts, labels = toy.notes(30, before=(1, 9), after=(1, 9))
    texts = [f"{text}. She rested {index}." for index, text in enumerate(texts)]
    fitted = Classifier(recipe="quick", read_encoder=encoder, read_threshold=1).fit(texts, labels)
    corpus, part, rows = seen["corpus"], seen["part"], np.arange(30)
    answers = [each["frozen_reader_logits"] for each in fitted.pipeline_.answers(corpus.texts(rows))]
    in_training = ask({"reader": part}, corpus, rows)["reader"]["logits"]
    np.testing.assert_allclose(answers, in_training, atol=1e-3)

    named = functools.wraps(FrozenReader.embed)  # The cache goes by the function's name.
    monkeypatch.setattr(
        FrozenReader, "embed", named(lambda *_: pytest.fail("A sentence was embedded again."))
    )
    fitted.fit(texts[:24], labels[:24])


@pytest.mark.slow
def test_a_part_that_adds_nothing_is_not_stored(quick, tmp_path):
    """At this rate the trained parts stay random."""
    texts, labels = toy.notes(60)
    settings = quick | {"num_train_epochs": 1, "learning_rate": 1e-9, "frozen_reader": False}
    Classifier(**settings).fit(texts, labels, output_dir=tmp_path, stage="skim")
    assert Classifier.load(tmp_path).model.skimmer is not None  # The next stage needs it.
    Classifier(**settings).fit(texts, labels, output_dir=tmp_path, stage="joint")
    loaded = Classifier.load(tmp_path)
    assert loaded.model.reader is None and loaded.model.skimmer is None
    assert "skim_encoder" not in loaded.pipeline_.vocabularies and loaded.score(*toy.notes(9, seed=1)) == 1


def test_a_full_cache_computes_the_rest_each_time(monkeypatch):
    computed = []

    def compute(texts):
        for text in texts:
            computed.append(text)
            yield {"value": np.full(5000, len(text), "float32")}

    monkeypatch.setattr(cache, "MAX_BYTES", 100_000)
    features, texts = cache.FeatureCache(compute, "encoder"), ["x" * size for size in range(200)]
    features.fill(texts, "")
    assert features.batch(texts)["value"][:, 0].tolist() == list(range(200))
    features.batch(texts)
    assert (computed.count(texts[0]), computed.count(texts[-1])) == (1, 2)


def test_evidence_by_hand():
    contributions = np.array([[[3, 0, 9], [1, 2, 0], [0.5, -1, 0], [99, 99, 99]]], "float32")
    features = {"sentence_starts": np.array([[0, 10, 20, 0]]), "sentence_ends": np.array([[9, 19, 29, 0]])}
    found = sentence_evidence(contributions, np.array([[True, True, False]]), features, True, None)
    assert found["evidence_start"].numpy().tolist() == [[10, 0, 10, -1, -1]]
    assert found["evidence_class"][0, :3].numpy().tolist() == [1, 0, 0]
    np.testing.assert_allclose(found["evidence_score"], [[1, 3 / 4.5, 1 / 4.5, 0, 0]], atol=1e-6)


def test_unlike_and_empty_documents_are_unfamiliar_and_go_to_review(model, serve):
    usual = model.explain(notes(100, seed=3)[0])
    assert np.mean([each.unfamiliar for each in usual]) < 0.08
    assert np.mean([each.decision == "auto" for each in usual]) > 0.9
    strange = ["", " \n", "The engine has a rash of faults in its fuel pump, and the dealer will replace it."]
    assert {(each.unfamiliar, each.decision) for each in model.explain(strange)} == {(True, "review")}
    assert serve(as_tensor(strange))["unfamiliar"].numpy().all()


def test_a_target_that_cannot_be_shown_sends_everything_to_review(model, tmp_path, caplog):
    model.save(tmp_path)
    strict = Classifier.load(tmp_path, target_accuracy=0.999)
    assert "cannot be shown from 200" in caplog.text
    assert {each.decision for each in strict.explain(notes(9, seed=3)[0])} == {"review"}
    old = Classifier.load(toy.ROOT / "tests/fixtures/format_1/run", target_accuracy=0.9)
    assert "kept no answers" in old.promise.describe()


def test_the_commands_from_cross_validation_to_a_card_and_drift(tmp_path, capsys, caplog):
    texts, labels = toy.notes(90)
    rows = [
        {"id": f"MRN{row}", "text": text, "label": label, "site": "NS"[row % 2]}
        for row, (text, label) in enumerate(zip(texts, labels, strict=True))
    ]
    data = tmp_path / "notes.jsonl"
    data.write_text("".join(json.dumps(row) + "\n" for row in rows))
    common = [
        "--recipe=quick",
        "--nofrozen_reader",
        f"--train_file={data}",
        "--folds=3",
        f"--card={tmp_path}/card.html",
    ]

    assert main([*common, "--stage=cv", f"--metrics={tmp_path}/cv.json", "--subgroup_columns=site"]) == 0
    scores = json.loads((tmp_path / "cv.json").read_text())
    assert (scores["documents"], scores["accuracy"], scores["about"]["folds"]) == (90, 1, 3)
    assert scores["intervals"]["accuracy"][0] < 1 and "site" in scores["subgroups"]

    run = f"--output_dir={tmp_path}/run"
    capsys.readouterr()
    assert main([*common, run, "--target_accuracy=0.9"]) == 0
    assert "Out of fold, over 3 folds" in capsys.readouterr().out
    card = (tmp_path / "card.html").read_text()
    assert "linear" in card and "can stand unchecked" in card and "MRN" not in card and "berry" not in card

    fresh = toy.write_csv(tmp_path / "fresh.csv", *toy.notes(30, seed=1))
    assert main([run, "--stage=eval", f"--input={fresh}", f"--predictions={tmp_path}/eval.csv"]) == 0
    assert (tmp_path / "eval.csv").read_text().splitlines()[0].endswith("read,unfamiliar,decision")
    assert "More documents are unfamiliar" not in caplog.text
    assert main([run, "--stage=predict", f"--input={toy.write_csv(tmp_path / 'new.csv', *notes(40))}"]) == 0
    assert "More documents are unfamiliar" in caplog.text


def test_cross_validation_does_not_leak_the_documents_that_it_scores(tmp_path):
    """Each patient's three notes are alike, and the label is arbitrary, so only a leak could get it right."""
    generator = random.Random(0)
    patients = [(f"{generator.random():.9f} " * 3, generator.choice("AB")) for _ in range(60)]
    rows = [
        {"text": f"{text} {copy}", "label": label, "who": who}
        for who, (text, label) in enumerate(patients)
        for copy in "xyz"
    ]
    (tmp_path / "notes.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    flags = {
        "stage": "cv",
        "model": "linear",
        "folds": 3,
        "train_file": tmp_path / "notes.jsonl",
        "metrics": tmp_path / "m.json",
    }
    assert main(toy.flags(flags | {"group_column": "who"})) == 0
    assert json.loads((tmp_path / "m.json").read_text())["accuracy"] < 0.7
