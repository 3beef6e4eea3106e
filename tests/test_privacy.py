"""Plants a name and a record number, and looks for them as someone who was handed the model would."""

import random
import string

import numpy as np
import pytest
import safetensors.numpy
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

from skin_tf import Classifier
from skin_tf.data.sketches import word_hashes
from skin_tf.text.ngrams import KINDS, find_ngrams
from tests.reports import reports

RANDOM = random.Random(0)
NAMES = ["".join(RANDOM.choices(string.ascii_lowercase, k=8)).title() for _ in range(501)]
NUMBERS = [str(RANDOM.randrange(10**7, 10**8)) for _ in range(501)]


def planted(count):
    """Three patients share a name and a number, and one of them has six notes. The rest have their own."""
    texts, labels = reports(count)
    owners = [0] * 8 + list(range(1, count - 7))
    texts = [
        f"Seen with {NAMES[owner]}, record {NUMBERS[owner]}. {text}"
        for owner, text in zip(owners, texts, strict=True)
    ]
    return texts, labels, [0] * 6 + list(range(1, count - 5))


def integers_in(run, export=None):
    arrays = [
        each for file in run.rglob("*.safetensors") for each in safetensors.numpy.load_file(file).values()
    ]
    if export:
        graph = (
            saved_model_pb2.SavedModel.FromString((export / "saved_model.pb").read_bytes())
            .meta_graphs[0]
            .graph_def
        )
        nodes = [*graph.node, *(node for function in graph.library.function for node in function.node_def)]
        constants = (node.attr["value"].tensor for node in nodes if node.op == "Const")
        arrays = [tf.make_ndarray(each) for each in constants if each.dtype == tf.int64.as_datatype_enum]
    return np.unique(
        np.concatenate([each.ravel().astype("int64") for each in arrays if each.dtype.kind in "iu"])
    )


def traces(candidates, stored):
    """For each candidate, the share of its hashes, of every kind, that the model holds."""
    found, total = np.zeros((2, len(candidates)))
    for finder in KINDS.values():
        rows, ids, hashes = (
            each.numpy() for each in find_ngrams(finder)(tf.constant([each.lower() for each in candidates]))
        )
        found += np.bincount(rows, np.isin(hashes[ids], stored), len(candidates))
        total += np.bincount(rows, minlength=len(candidates))
    return found / total + [np.isin(word_hashes(each), stored).any() for each in candidates]


@pytest.mark.parametrize("count", [30, 200])
def test_a_name_and_a_number_are_no_likelier_than_strangers(count, tmp_path):
    texts, labels, patients = planted(count)
    model = Classifier(recipe="quick", frozen_reader=False).fit(texts, labels, groups=patients)
    model.save(tmp_path / "run")
    assert model.score(*reports(20, seed=1)) == 1
    exports = [model.export(tmp_path / "served")] if count > 100 else []
    for stored in (integers_in(tmp_path / "run", export) for export in [None, *exports]):
        assert traces(["atypical"], stored)[0] > 0.5  # The search does find what is there.
        for ours, *strangers in (traces([each[0], *each[300:]], stored) for each in (NAMES, NUMBERS)):
            assert ours <= np.quantile(strangers, 0.95)
    files = [file.read_bytes().lower() for file in tmp_path.rglob("*") if file.is_file()]
    assert not any(secret.lower().encode() in file for file in files for secret in (NAMES[0], NUMBERS[0]))
