import os

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from skin_tf import Classifier
from skin_tf.pipeline import Cuts
from skin_tf.storage.export import serving_outputs
from skin_tf.storage.run_folder import RunFolder
from skin_tf.storage.snapshot import read_weights
from skin_tf.text.batching import as_tensor
from tests import toy


@pytest.fixture(scope="module")
def paper_folder(tmp_path_factory):
    return RunFolder(tmp_path_factory.mktemp("paper"))


@pytest.fixture(scope="module")
def paper(quick, paper_folder, tmp_path_factory):
    """The paper's recipe, with a cased reader that spells most words letter by letter."""
    cased = toy.write_encoder(tmp_path_factory.mktemp("cased"), cased=True)
    given = {name: quick[name] for name in ("skim_encoder", "segment_length")}
    return Classifier(
        recipe="paper",
        **given,
        read_encoder=str(cased),
        learning_rate=1e-2,
        train_batch_size=8,
        skim_num_train_epochs=6,
        joint_num_train_epochs=2,
    ).fit(*toy.notes(120), output_dir=paper_folder.path)


def test_evidence_holds_the_deciding_words(trained):
    texts, labels = toy.notes(30, seed=1)
    for prediction, label in zip(trained.explain(texts), labels, strict=True):
        assert prediction.label == label
        assert toy.MARKERS[label] in prediction.evidence[0].text
        assert sum(segment.weight for segment in prediction.segments) == pytest.approx(1, abs=1e-5)


def test_the_reader_gets_its_budget_around_the_deciding_words(trained):
    [text], _ = toy.notes(1, before=(80, 80), after=(80, 80))
    read = " ".join(text[start:end] for start, end in trained.explain([text])[0].excerpts).split()
    assert (len(read), read.count("apple")) == (32, 5)


@pytest.mark.parametrize("recipe", ["trained", "paper"])
def test_probabilities_do_not_depend_on_the_batch(recipe, request):
    classifier = request.getfixturevalue(recipe)
    texts = toy.notes(10, seed=2)[0] + toy.AWKWARD
    together = classifier.predict_proba(texts)
    assert np.isfinite(together).all()
    np.testing.assert_allclose(classifier.predict_proba(texts[::-1])[::-1], together, atol=1e-4)
    np.testing.assert_allclose([classifier.predict_proba([text])[0] for text in texts], together, atol=1e-4)
    alone, among = (next(classifier.pipeline_.answers(each)) for each in (texts[:1], texts))
    for part in classifier.model.parts:  # One with no weight counts here too.
        np.testing.assert_allclose(alone[f"{part}_logits"], among[f"{part}_logits"], atol=1e-4)


def test_empty_and_over_long_texts_are_flagged(trained, caplog):
    empty, short, long = trained.explain(["", "apple", "the " * 257])
    assert (empty.tokens, empty.evidence, empty.truncated) == (0, [], False)
    assert (short.tokens, short.evidence[0].text, short.truncated) == (1, "apple", False)
    assert (long.tokens, long.truncated, long.segments[-1].end) == (257, True, 256 * 4 - 1)
    assert not trained.explain(["the " * 256])[0].truncated
    assert "Truncated: 1 " in caplog.text


@settings(derandomize=True, deadline=None, max_examples=8)
@given(st.text(st.sampled_from("😀腫 \x00\u0301\ud83d.\r\n"), max_size=30), st.integers(0, 50))
def test_evidence_offsets_point_into_the_users_string(paper, noise, repeats):
    text = f"{noise} {'the 😀 ' * repeats}apple apple apple apple apple {noise}"
    [window] = paper.explain([text])[0].evidence
    # The export cuts the text itself, and offsets in bytes or UTF-16 units would give another stretch.
    served = serving_outputs(paper.pipeline_, Cuts(), {}, as_tensor([text]))["evidence_text"][0, 0].numpy()
    assert served == window.text.encode(errors="replace")
    assert paper.explain([window.text])[0].tokens == min(24, paper.explain([text])[0].tokens)
    assert not window.text[0].isspace() and not window.text[-1].isspace()


def test_only_unsure_documents_are_read(paper):
    texts = [*toy.notes(8, seed=3)[0], "the patient", "apple berry cherry"]
    skimmed = paper.explain(texts, read_threshold=0)
    read = paper.explain(texts)
    assert not any(each.read or each.excerpts for each in skimmed) and all(each.read for each in read)
    assert skimmed[0].probabilities != pytest.approx(read[0].probabilities, abs=1e-3)
    threshold = float(np.median([each.confidence for each in skimmed]))
    for mixed, without, with_reader in zip(
        paper.explain(texts, read_threshold=threshold), skimmed, read, strict=True
    ):
        expected = with_reader if without.confidence <= threshold else without
        assert mixed.read == expected.read
        assert mixed.probabilities == pytest.approx(expected.probabilities, abs=1e-5)


def test_the_lexical_parts_settle_what_they_are_sure_of(trained, run_folder):
    classifier, texts = Classifier.load(run_folder), [*toy.notes(6, seed=3)[0], "the patient " * 20]
    classifier.model.cascade.step("word").sure_above.assign(0.0)
    lexical, everything = (classifier.explain(texts, read_threshold=each) for each in (0, 1))
    assert all(each.read for each in everything) and not any(each.read for each in lexical)
    for text, prediction in zip(texts, lexical, strict=True):  # Its segments are sentences, not 16 tokens.
        assert prediction.segments[0].end >= min(len(text.strip()), 250)
        assert sum(segment.weight for segment in prediction.segments) == pytest.approx(1, abs=1e-5)

    cut = (lexical[-1].confidence + min(each.confidence for each in lexical[:-1])) / 2
    classifier.model.cascade.step("word").sure_above.assign(cut)
    *settled, doubted = classifier.explain(texts, read_threshold=0)
    assert [each.probabilities for each in settled] == [
        pytest.approx(each.probabilities) for each in lexical[:-1]
    ]
    assert [segment.end for segment in doubted.segments] == [95, 191, 239]


def test_a_first_answer_needs_no_graph_and_equals_the_later_ones(trained, run_folder, monkeypatch):
    classifier, texts = Classifier.load(run_folder), toy.AWKWARD
    with monkeypatch.context() as patched:
        patched.setattr(type(tf.function(len)), "get_concrete_function", None)
        first = classifier.explain(texts)
    for early, late in zip(first, classifier.explain(texts), strict=True):
        assert early.probabilities == pytest.approx(late.probabilities, abs=1e-5)
        assert [each.text for each in early.evidence[:1]] == [each.text for each in late.evidence[:1]]


def test_the_paper_recipe_learns_and_trains_the_skimmer_jointly(paper, paper_folder):
    assert paper.score(*toy.notes(45, seed=1)) > 0.85
    assert paper.model.reader.output_layer.kernel.shape == (16 + 16, 3)  # Eq. 13
    before, after = (read_weights(paper_folder, name) for name in paper_folder.published().values())
    for name in ("attention/query", "encoder/embeddings/word_embeddings"):
        assert np.abs(after[f"paper_skimmer/{name}"] - before[f"paper_skimmer/{name}"]).max() > 1e-3


def test_a_reader_with_its_own_vocabulary_gets_the_same_characters(paper):
    text = "The Patient " * 20 + "Apple " * 5 + "was SEEN " * 20
    [prediction], model = paper.explain([text]), paper.model
    features = paper.pipeline_.featurizer(tf.constant([text]))
    prepared = model.reader.objective(model.skimmer).prepare(features)
    tokens = paper.pipeline_.vocabularies["read_encoder"].tokens
    spelled = "".join(
        tokens[index].removeprefix("##") for index in prepared["frozen"][prepared["mask"]].numpy()
    )
    assert spelled == f"[CLS]{prediction.evidence[0].text.replace(' ', '')}[SEP]"


def test_each_label_gets_its_own_evidence(quick):
    texts, labels = toy.multi_label_notes(150)
    unknown = [
        {name: None if index % 5 == 0 and name == "A" else int(name in each) for name in "ABC"}
        for index, each in enumerate(labels)
    ]
    classifier = Classifier(**quick | {"num_train_epochs": 6}).fit(texts, unknown, stage="skim")
    texts, labels = toy.multi_label_notes(30, seed=1)
    assert [] in labels
    for prediction, expected in zip(classifier.explain(texts), labels, strict=True):
        assert prediction.labels == expected
        supported = {
            window.label for window in prediction.evidence if toy.MARKERS[window.label] in window.text
        }
        assert supported == set(expected)
        scores = [window.score for window in prediction.evidence]
        assert scores == pytest.approx(sorted(scores, reverse=True), abs=1e-4)


@pytest.mark.slow
def test_the_keras_model_saves_and_runs_on_jax(trained, tmp_path):
    features = trained.pipeline_.featurizer(tf.constant(toy.notes(3)[0]))
    numbers = {name: value.numpy() for name, value in features.items() if value.dtype != tf.string}
    assert isinstance(trained.model, keras.Model)
    trained.model.save(tmp_path / "skin.keras")
    np.savez(tmp_path / "features.npz", **numbers)
    code = """
import sys, keras, numpy as np, skin_tf.ensemble.model
model = keras.saving.load_model(sys.argv[1] + "/skin.keras", safe_mode=True)
features = dict(np.load(sys.argv[1] + "/features.npz"))
outputs = model.predict_on_batch(features)
for _ in range(2):  # Dropout's state must survive a training call.
    model(features, training=True)
np.save(sys.argv[1] + "/jax.npy", outputs["probabilities"])
"""
    toy.run_python(code, tmp_path, env=os.environ | {"KERAS_BACKEND": "jax"})
    np.testing.assert_allclose(
        np.load(tmp_path / "jax.npy"), trained.model(numbers)["probabilities"], atol=1e-4
    )
