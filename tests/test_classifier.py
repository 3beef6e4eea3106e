import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, cross_val_score

from skin_tf import Classifier, UserError
from skin_tf.text import batching
from tests import toy


def test_clone_copies_the_settings_and_not_the_model(trained):
    copy = clone(trained)
    assert is_classifier(copy) and copy.get_params() == trained.get_params()
    assert copy.model == "skin" and copy.set_params(model="cnn").get_params()["model"] == "cnn"
    with pytest.raises(NotFittedError):
        copy.predict(["apple"])


def test_cross_validation_and_search():
    texts, labels = toy.notes(60)
    assert cross_val_score(Classifier("linear"), texts, labels, cv=2, scoring="roc_auc_ovr").min() > 0.95
    search = GridSearchCV(Classifier("linear"), {"dev_fraction": [0.3]}, cv=2).fit(pd.Series(texts), labels)
    assert search.best_score_ > 0.9 and search.best_estimator_.config_.dev_fraction == 0.3


@pytest.mark.parametrize("names", [(7, 10, -1), ("007", "NA", "é"), (True, False, False), (0.5, 1.5, 2.5)])
def test_labels_come_back_in_their_type(names, tmp_path):
    texts, labels = toy.notes(45)
    table = pd.DataFrame(
        {"text": texts, "label": [names["ABC".index(each)] for each in labels]}, index=range(100, 10, -2)
    )
    Classifier("linear").fit(table.text, table.label, stage="train").save(tmp_path)
    loaded = Classifier.load(tmp_path)
    assert loaded.classes_.tolist() == sorted(set(names))
    assert [(type(each), each) for each in loaded.predict(table.text[:3]).tolist()] == [
        (type(each), each) for each in names
    ]
    assert type(loaded.explain(texts[:1])[0].label) is type(names[0])


def test_no_texts_give_no_rows(trained):
    assert (trained.predict([]).shape, trained.predict_proba([]).shape, trained.explain([])) == (
        (0,),
        (0, 3),
        [],
    )


def test_save_replaces_another_model_only_when_told(trained, tmp_path):
    other = pickle.loads(pickle.dumps(Classifier("linear").fit(*toy.notes(30))))
    other.save(tmp_path)
    other.save(tmp_path)
    with pytest.raises(UserError, match="overwrite=True"):
        trained.save(tmp_path)
    assert Classifier.load(tmp_path).get_params()["model"] == "linear"
    trained.save(tmp_path, overwrite=True)
    assert len(list(tmp_path.glob("model-*"))) == 1
    assert Classifier.load(tmp_path).history_ == trained.history_


def test_scikit_learns_argument_names_weights_and_requests():
    texts, labels = toy.notes(60)
    wrong = [*labels[1:], labels[0]]
    fitted = Classifier("linear").fit(X=texts * 2, y=labels + wrong, sample_weight=[0] * 60 + [3] * 60)
    assert fitted.score(X=texts, y=wrong) == 1
    assert fitted.evaluate(X=["an unseen berry"], y=["C"])["accuracy"] == 1
    assert list(fitted.predict(X=texts)) == wrong == [each.label for each in fitted.explain(X=texts)]
    assert fitted.predict_proba(X=texts).shape == (60, 3) and len(fitted.suggest(X=texts, n=2)) == 2
    assert next(fitted.explain_lazily(X=texts)).label == wrong[0]
    with pytest.raises(TypeError, match="multiple values.*texts"):
        fitted.predict(texts, X=texts)
    with sklearn.config_context(enable_metadata_routing=True):
        asked = pickle.loads(pickle.dumps(Classifier("linear").set_fit_request(groups=True)))
        assert asked.get_metadata_routing().fit.requests["groups"] is True


def test_a_model_of_two_labels_works_with_the_roc_auc_scorer():
    texts, labels = toy.multi_label_notes(60)
    table = np.array([[name in each for name in "AB"] for each in labels], int)
    assert get_scorer("roc_auc")(Classifier("linear").fit(texts, table), texts, table) == 1


def test_padded_labels_come_back_as_they_came():
    texts, labels = toy.notes(30)
    padded = [f"{label}  " for label in labels]
    assert get_scorer("accuracy")(Classifier("linear").fit(texts, padded), texts, padded) == 1


def test_a_stream_gets_the_checks_of_predict(trained):
    for wrong in ("one text", pd.DataFrame({"id": [1], "text": ["apple"]})):
        with pytest.raises(UserError, match="a list or a column|one column"):
            trained.explain_lazily(wrong)
    assert [each.tokens for each in trained.explain_lazily(iter([None, np.nan, "apple"]))] == [0, 0, 1]


def test_bad_settings_are_named():
    with pytest.raises(TypeError, match="'epochs'"):
        Classifier(epochs=3)
    with pytest.raises(UserError, match="nothing is left to skim"):
        Classifier(recipe="quick", lexical=False).fit(["a", "b"], [0, 1])
    with pytest.raises(UserError, match="learning_rate must be above 0"):
        Classifier(learning_rate=0).fit(["a", "b"], [0, 1])


def test_a_read_threshold_belongs_to_the_call_and_is_never_stored(trained, run_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(batching, "CHUNK_DOCUMENTS", 1)
    loaded = Classifier.load(run_folder, read_threshold=0)
    loaded.save(tmp_path)
    assert Classifier.load(tmp_path).model.cascade.read_threshold.numpy() == 1
    running = loaded.explain_lazily(["apple"] * 2)
    assert not next(running).read and loaded.explain(["apple"], read_threshold=1)[0].read
    assert not next(running).read


def test_a_threshold_on_a_named_number_is_learned_and_stored(tmp_path):
    """Both classes hold the same two numbers, so n-grams of characters tell nothing."""
    random = np.random.default_rng(0)
    values = random.uniform([15, 50], [35, 99], (300, 2))
    labels = random.integers(2, size=300)
    texts = [
        f"Output was {pair[label]:.2f}; the rate was {pair[1 - label]:.2f}."
        for pair, label in zip(values, labels, strict=True)
    ]
    plain, aware = (
        Classifier("linear", quantities=on).fit(texts[:200], labels[:200]) for on in (False, True)
    )
    aware.save(tmp_path / "run")
    assert plain.score(texts[200:], labels[200:]) < 0.8
    assert Classifier.load(tmp_path / "run").score(texts[200:], labels[200:]) > 0.95


def test_texts_with_nothing_in_common_and_a_class_of_one_still_train():
    classifier = Classifier("linear", naive_bayes=True, quantities=True).fit(
        ["a", "b", "", "c"], list("xxxy")
    )
    assert np.isfinite(classifier.predict_proba(["a", ""])).all()


def test_balanced_weights_favour_a_rare_class():
    texts, labels = ["the patient rested"] * 100, ["common"] * 90 + ["rare"] * 10
    plain, balanced = (
        Classifier("linear", class_weight=weight).fit(texts, labels, dev=(texts, labels))
        for weight in (None, "balanced")
    )
    assert plain.predict_proba(texts[:1])[0, 1] < 0.25 < 0.4 < balanced.predict_proba(texts[:1])[0, 1]


def test_a_reader_that_cannot_fit_is_refused_before_the_skimmer_trains(quick, tmp_path):
    with pytest.raises(UserError, match="--read_tokens=600 .* at most 510"):
        Classifier(**quick | {"read_tokens": 600}).fit(*toy.notes(9), output_dir=tmp_path)
    assert not (tmp_path / "history.csv").exists()


def test_a_loaded_model_has_the_settings_it_was_given_and_warns_of_others(trained, run_folder, caplog):
    loaded = Classifier.load(run_folder, max_segments=99, segment_length=16)
    assert loaded.get_params() == trained.get_params()
    assert "--max_segments is ignored" in caplog.text and "segment_length" not in caplog.text


def test_a_label_that_training_never_saw_scores_as_a_miss(trained):
    assert trained.score(toy.notes(4)[0], ["A", "B", "C", "new"]) == 0.75
