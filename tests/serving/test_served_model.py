"""The server on a real model, against `predict` and against the export."""

import shutil

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf.json_format import MessageToDict
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from skin_tf import Classifier, UserError
from skin_tf.serving.server import create_app
from skin_tf.serving.signatures import as_signature, load_signatures
from skin_tf.serving.versions import Versions
from skin_tf.storage.run_folder import RunFolder
from tests import toy
from tests.serving.stand_in import serving, wait_until


def test_answers_are_those_of_predict_before_and_after_a_new_model(trained, run_folder, tmp_path):
    folder = RunFolder(shutil.copytree(run_folder, tmp_path / "run"))
    versions = Versions(folder.latest, lambda: load_signatures(folder.path, {"read_threshold": 1.0}))
    texts = toy.notes(6, seed=4)[0] + toy.AWKWARD[:-1]
    replacement = Classifier("linear").fit(*toy.notes(30))
    with serving(create_app(versions, "skin", None)) as client:
        for number, model in enumerate((trained, replacement), 1):
            wait_until(lambda number=number: versions.current.number == number)
            rows = client.post("/v1/models/skin:predict", json={"instances": texts}).json()["predictions"]
            for row, prediction in zip(rows, model.explain(texts), strict=True):
                probabilities = dict(zip(row["classes"], row["probabilities"], strict=True))
                assert probabilities == pytest.approx(prediction.probabilities, abs=1e-4)
                assert row["label"] == prediction.label
                assert list(filter(None, row["evidence_text"])) == [each.text for each in prediction.evidence]
            if model is trained:
                replacement.save(folder.path, overwrite=True)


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


def test_tensorflows_message_does_not_pass_on_the_text():
    with pytest.raises(tf.errors.InvalidArgumentError, match="secret"):
        numbers_in(tf.constant([["secret"]]))
    with pytest.raises(UserError) as refusal:
        as_signature("notes", numbers_in).run(np.array([[b"secret"]], object))
    assert "secret" not in str(refusal.value)
