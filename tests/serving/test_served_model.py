"""The server on a real model, against `predict` and against the export."""

import shutil

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf.json_format import MessageToDict
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from skin_tf import Classifier, UserError
from skin_tf.serving.batches import BATCH_BYTES
from skin_tf.serving.server import create_app
from skin_tf.serving.signatures import as_signature, load_signatures
from skin_tf.serving.versions import Versions
from skin_tf.storage.run_folder import RunFolder
from tests import toy
from tests.serving.stand_in import serving, wait_until


def assert_alike(rows, predictions):
    for row, prediction in zip(rows, predictions, strict=True):
        probabilities = dict(zip(row["classes"], row["probabilities"], strict=True))
        assert probabilities == pytest.approx(prediction.probabilities, abs=1e-4)
        assert (row["label"], row["unfamiliar"]) == (prediction.label, prediction.unfamiliar)
        assert list(filter(None, row["evidence_text"])) == [each.text for each in prediction.evidence]


def test_answers_are_those_of_predict_before_and_after_a_new_model(trained, run_folder, tmp_path):
    folder = RunFolder(shutil.copytree(run_folder, tmp_path / "run"))
    versions = Versions(folder.latest, lambda: load_signatures(folder.path, {"read_threshold": 1.0}))
    texts = [*toy.notes(6, seed=4)[0], *toy.AWKWARD[:-1], "The patient rested. " * 600]
    huge = "The patient rested." + " " * BATCH_BYTES + texts[0]
    notes, labels = toy.notes(30)
    charts = [["Seen today."] * (row % 3) + [note] for row, note in enumerate(notes)]
    of_patients = Classifier(recipe="quick", frozen_reader=False).fit(charts, labels)
    with serving(create_app(versions, "skin", None)) as client:

        def ask(**body):
            return client.post("/v1/models/skin:predict", json=body).json()

        assert_alike(ask(instances=texts)["predictions"], trained.explain(texts))
        assert_alike(ask(instances=[huge])["predictions"], trained.explain([huge]))
        columns = ask(inputs=texts)["outputs"]  # They come from two batches, and must be one tensor.
        assert len(set(map(len, columns["evidence_start"]))) == 1

        of_patients.save(folder.path, overwrite=True)
        wait_until(lambda: versions.current.number == 2)
        padded = [chart + [""] * (3 - len(chart)) for chart in charts[:3]]
        rows = ask(signature_name="notes", instances=padded)["predictions"]
    assert_alike(rows, of_patients.explain(charts[:3]))
    assert [row["evidence_note"][0] for row in rows] == [0, 1, 2]


@tf.function(input_signature=[tf.TensorSpec([None, None], tf.string, name="notes")], autograph=False)
def numbers_in(notes):
    numbers = tf.strings.to_number(tf.where(tf.strings.length(notes) > 20, "0", notes))
    return {"sum": tf.reduce_sum(numbers, axis=1), "empty": tf.ensure_shape(notes[:, :1] == "", [None, 1])}


def test_metadata_is_what_a_saved_model_holds(tmp_path):
    tf.saved_model.save(tf.Module(), str(tmp_path), signatures={"notes": numbers_in})
    stored = SavedModel.FromString((tmp_path / "saved_model.pb").read_bytes()).meta_graphs[0]
    expected = MessageToDict(
        stored.signature_def["notes"],
        preserving_proto_field_name=True,
        always_print_fields_with_no_presence=True,
    )
    definition = as_signature("notes", numbers_in).definition
    for side in (expected, definition):  # A graph with no variables is called by another op.
        for tensor in side["outputs"].values():
            tensor["name"] = tensor["name"].removeprefix("Stateful")
    assert definition | {"defaults": {}} == expected


def test_a_huge_text_keeps_out_of_the_threads_that_graphs_share():
    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, name="text")], autograph=False)
    def where_it_runs(text):
        return {"in_a_graph": tf.fill(tf.shape(text), not tf.executing_eagerly())}

    answer = as_signature("serving_default", where_it_runs).answer
    assert [answer([(b"x" * size,)])[0]["in_a_graph"] for size in (9, BATCH_BYTES + 1)] == [True, False]


def test_tensorflows_message_does_not_pass_on_the_text():
    with pytest.raises(tf.errors.InvalidArgumentError, match="secret"):
        numbers_in(tf.constant([["secret"]]))
    with pytest.raises(UserError) as refusal:
        as_signature("notes", numbers_in).run(np.array([[b"secret"]], object))
    assert "secret" not in str(refusal.value)
