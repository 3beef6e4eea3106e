import numpy as np
import pytest
from keras import ops

from skin_tf import Classifier
from skin_tf.config import checked
from skin_tf.data import splits_from_memory
from skin_tf.ensemble.calibration import Calibration
from skin_tf.parts.base import Part
from skin_tf.parts.corpus import Corpus
from skin_tf.parts.spec import ModelSpec
from skin_tf.registry import PARTS, PartEntry, resolve
from tests import toy


class Length(Part):
    """Chooses the class whose documents have about as many characters."""

    fitted_on = []

    def __init__(self, spec, **kwargs):
        super().__init__(spec, **kwargs)
        self.usual = self.new_weight("usual", spec.num_classes)

    def fit(self, corpus, rows):
        self.fitted_on.append({corpus.examples.ids[row] for row in rows})
        targets = corpus.targets[rows]
        self.usual.assign(corpus.sizes[rows] @ targets.astype(float) / targets.sum(axis=0))

    def call(self, features, context, training=False):
        return {"logits": -ops.abs(ops.cast(features["size"], "float32")[:, None] - self.usual)}


TEXTS, LABELS = ["-" * (50 + 100 * (index % 2) + index) for index in range(40)], ["short", "long"] * 20


@pytest.fixture
def registered(monkeypatch):
    monkeypatch.setitem(PARTS, "length", PartEntry(f"{__name__}:Length", lambda config: config.lexical))
    monkeypatch.setattr(Length, "fitted_on", [])


def test_a_new_part_is_one_class_and_one_line(registered, tmp_path):
    Classifier("linear").fit(TEXTS, LABELS).save(tmp_path)
    loaded = Classifier.load(tmp_path)
    assert loaded.model.part_weights["length"] > 0
    assert loaded.predict(["+" * 60, "+" * 170]).tolist() == ["short", "long"]


def test_folds_keep_groups_whole_and_the_last_fit_has_every_row(registered):
    Classifier("linear", folds=4).fit(TEXTS, LABELS, groups=[row // 4 for row in range(40)])
    *folds, last = Length.fitted_on
    assert last == set(range(40)) and len(folds) == 4
    assert sorted(row for rows in folds for row in last - rows) == list(range(40))
    assert all((row ^ other) in rows for rows in folds for row in rows for other in (1, 2, 3))


def test_a_part_is_fitted_on_given_rows_by_a_plain_call():
    examples = splits_from_memory(TEXTS, LABELS, dev=(TEXTS, LABELS), dev_fraction=0.1, seed=0).train
    part = Length(ModelSpec(resolve(checked({})), 2, False))
    part.fit(Corpus(examples), np.array([0, 1, 2]))
    assert part.usual.numpy().tolist() == [151, 51]


@pytest.mark.parametrize("useful", [("stems",), ("stems", "skimmer")])
def test_a_reader_trains_only_if_a_cheaper_encoder_has_helped(quick, monkeypatch, useful):
    monkeypatch.setattr(Calibration, "useful_parts", lambda self, required: tuple(required) or useful)
    model = Classifier(**quick | {"num_train_epochs": 1}).fit(*toy.notes(24))
    stages = {row["stage"] for row in model.pipeline_.training["history"]}
    assert stages == ({"skim", "joint"} if "skimmer" in useful else {"skim"})
