from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import tensorflow as tf
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.preprocessing import MultiLabelBinarizer

from skin_tf import Classifier
from skin_tf.registry import MODELS
from tests import toy
from tests.serving.serving_ops import ops_of, unsupported_ops

FROZEN = {"trainable_layers": 0, "num_train_epochs": 12}
# `make test` tries one model of each kind, and says here whether with several labels.
QUICK = {"skin": True, "linear": True, "bert": False, "cnn": False, "unrolled_max": True}
CASES = [
    pytest.param(
        model,
        multi_label,
        id=f"{model}-{'multi' if multi_label else 'single'}",
        marks=[] if multi_label == QUICK.get(model) else pytest.mark.slow,
    )
    for model in MODELS
    for multi_label in (False, True)
]
as_table = MultiLabelBinarizer(classes=list(toy.MARKERS)).fit_transform


def assert_each_encoder_is_of_use(classifier, texts, labels, checkpoint):
    """The blend cannot show this: the lexical parts solve the toy task alone, and so can a random encoder."""
    pretrained = safetensors.numpy.load_file(Path(checkpoint, "model.safetensors"))
    embeddings = pretrained["embeddings.word_embeddings.weight"]
    answers = list(classifier.pipeline_.answers(texts))
    truth = as_table(labels)
    for name, part in classifier.model.parts.items():
        if hasattr(part, "encoder"):
            [trained] = (each.numpy() for each in part.encoder.weights if each.shape == embeddings.shape)
            assert np.corrcoef(trained.ravel(), embeddings.ravel())[0, 1] > 0.9, name
            assert roc_auc_score(truth, [each[f"{name}_logits"] for each in answers]) > 0.9, name


@pytest.mark.parametrize(("model", "multi_label"), CASES)
def test_learns_saves_loads_and_exports(model, multi_label, quick, tmp_path):
    make = (
        (lambda *a: toy.multi_label_notes(*a, gap=(1, 3)))
        if multi_label
        else (lambda *a: toy.notes(*a, (1, 9), (1, 9)))
    )
    # One chunk holds a whole note, so that every model can see the deciding words.
    settings = quick | {"segment_length": 32, "gradient_accumulation_steps": 1}
    settings |= FROZEN if "unrolled" in model else {"num_train_epochs": 5}
    if model == "skin":
        settings["read_threshold"] = 1.0  # Else the lexical parts answer, and the encoders are dropped.
    fitted = Classifier(model, **settings).fit(*make(120, 0))
    fitted.save(tmp_path / "run")
    loaded = Classifier.load(tmp_path / "run")
    for old, new in zip(fitted.model.weights, loaded.model.weights, strict=True):
        np.testing.assert_array_equal(old.numpy(), new.numpy())

    export = loaded.export(tmp_path / "served")  # Before any prediction, as the command line does.
    texts, labels = make(45, 1)
    assert_each_encoder_is_of_use(fitted, texts, labels, settings["read_encoder"])
    assert model != "skin" or {"skimmer", "reader"} <= loaded.model.parts.keys()
    texts += toy.AWKWARD[:-1]
    predictions = loaded.explain(texts)
    chosen = [each.labels if multi_label else [each.label] for each in predictions]
    assert f1_score(as_table(labels), as_table(chosen[:45]), average="micro") > 0.85
    assert bool(predictions[0].evidence) == (model in ("skin", "linear"))

    assert not unsupported_ops(ops_of(export))
    serve = tf.saved_model.load(str(export)).signatures["serving_default"]
    for row in range(41, len(texts)):  # One by one, so with other padding.
        text, prediction = texts[row], predictions[row]
        served = serve(text=tf.constant([text]))
        np.testing.assert_allclose(
            served["probabilities"][0], list(prediction.probabilities.values()), atol=1e-4, equal_nan=False
        )
        assert [name.decode() for name in served["classes"].numpy()[served["predicted"].numpy()]] == chosen[
            row
        ]
        assert [each.decode() for each in served["evidence_text"][0].numpy() if each] == [
            each.text for each in prediction.evidence
        ]


@pytest.mark.parametrize(
    "model", ["skin", "bert", "head_tail", *(name for name in MODELS if "unrolled" in name)]
)
@pytest.mark.slow
def test_only_models_that_see_the_middle_learn_from_it(model, encoder):
    def notes(count, seed):
        return toy.notes(count, seed, before=(560, 700), after=(400, 440), run=120)

    settings = {"skim_encoder": encoder, "read_encoder": encoder, "learning_rate": 3e-3, "lexical": False}
    epochs = 25 if "unrolled" in model else 3
    classifier = Classifier(model, **settings, num_train_epochs=epochs, gradient_accumulation_steps=1).fit(
        *notes(72, 0)
    )
    accuracy = classifier.score(*notes(90, 1))
    assert accuracy < 0.5 if model in ("bert", "head_tail") else accuracy > 0.9
