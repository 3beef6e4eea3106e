import json
import os
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from google.protobuf import empty_pb2, unknown_fields
from tensorflow.core.framework import tensor_pb2

from skin_tf import Classifier, UserError
from tests import toy
from tests.serving.serving_ops import ops_of, unsupported_ops

# The loader that TF Serving uses, in a process that cannot import this package or KerasHub.
SESSION = """
import json, sys
sys.modules["skin_tf"] = sys.modules["keras_hub"] = None
import tensorflow as tf, tensorflow_text
with tf.compat.v1.Session(graph=tf.Graph()) as session:
    graph = tf.compat.v1.saved_model.load(session, ["serve"], sys.argv[1])
    signature = graph.signature_def["serving_default"]
    names = {name: tensor.name for name, tensor in signature.outputs.items()}
    outputs = session.run(names, {signature.inputs["text"].name: json.load(sys.stdin)})
print(json.dumps({name: value.tolist() for name, value in outputs.items()}, default=bytes.decode))
"""


@pytest.fixture(scope="module")
def export(trained, run_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    (folder / "9").mkdir()
    (folder / "notes").mkdir()
    return Classifier.load(run_folder, read_threshold=0.999).export(folder)


def test_the_session_loader_gives_what_predict_gives(trained, export):
    texts = toy.notes(6, seed=4)[0] + toy.AWKWARD[:-1]
    served = json.loads(toy.run_python(SESSION, export, input=json.dumps(texts), cwd=export))
    predictions = trained.explain(texts, read_threshold=0.999)
    assert {True, False} == set(served["read"])
    for row, prediction in enumerate(predictions):
        padding = [{"start": -1, "end": -1, "text": "", "score": 0}] * 3
        evidence = [*map(vars, prediction.evidence), *padding][:3]
        assert {name: values[row] for name, values in served.items()} == {
            "probabilities": pytest.approx(list(prediction.probabilities.values()), abs=1e-4),
            "conflict": prediction.conflict is not None,
            "conflict_text": getattr(prediction.conflict, "text", ""),
            "conflict_label": getattr(prediction.conflict, "label", ""),
            "classes": ["A", "B", "C"],
            "predicted": [name == prediction.label for name in "ABC"],
            **{
                name: getattr(prediction, name)
                for name in ("label", "tokens", "truncated", "read", "unfamiliar")
            },
            **{f"evidence_{name}": [each[name] for each in evidence] for name in ("start", "end", "text")},
            "evidence_score": pytest.approx([each["score"] for each in evidence], abs=1e-4),
        }


@pytest.mark.slow
def test_a_float32_model_predicts_and_exports_in_bfloat16(trained, run_folder, tmp_path):
    texts = toy.notes(6, seed=4)[0]
    halved = Classifier.load(run_folder, dtype="bf16")
    exact, rough = (
        [answer["reader_logits"] for answer in each.pipeline_.answers(texts)] for each in (trained, halved)
    )
    assert 1e-6 < np.abs(np.subtract(rough, exact)).max() < 0.1
    export = halved.export(tmp_path)
    served = json.loads(toy.run_python(SESSION, export, input=json.dumps(texts), cwd=export))
    np.testing.assert_allclose(served["probabilities"], trained.predict_proba(texts), atol=0.02)
    assert not unsupported_ops(ops_of(export))


def test_it_is_the_next_version_and_nothing_else_is_left(export):
    assert sorted(child.name for child in export.parent.iterdir()) == ["10", "9", "notes"]


def test_a_failed_export_leaves_no_version(trained, tmp_path, monkeypatch):
    def fail_midway(module, path, **options):
        (tmp_path / path).mkdir()
        assert not any(child.name.isdecimal() for child in tmp_path.iterdir())
        raise OSError("disk full")

    monkeypatch.setattr(tf.saved_model, "save", fail_midway)
    with pytest.raises(OSError, match="disk full"):
        trained.export(tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_full_disk_gives_a_message(trained, tmp_path, monkeypatch):
    def fail(*arguments, **options):
        raise tf.errors.ResourceExhaustedError(None, None, "No space left on device")

    monkeypatch.setattr(tf.saved_model, "save", fail)
    with pytest.raises(UserError, match="free space"):
        trained.export(tmp_path)


def test_an_export_and_a_run_folder_are_their_owners_alone(export, run_folder):
    paths = [export, *export.rglob("*"), run_folder, *run_folder.rglob("*")]
    assert {path.stat().st_mode & 0o077 for path in paths} == {0}


@pytest.mark.parametrize(("mode", "for_others"), [(0o2750, 0o040), (0o2770, 0), (0o755, 0)])
def test_only_a_folder_made_for_a_server_opens_an_export(
    trained, tmp_path, monkeypatch, caplog, mode, for_others
):
    def save(module, path, **options):
        os.mkdir(path)

    monkeypatch.setattr(tf.saved_model, "save", save)
    caplog.set_level("INFO", "skin_tf")
    tmp_path.chmod(mode)
    export = trained.export(tmp_path)
    assert {path.stat().st_mode & 0o066 for path in [export, *export.rglob("*")]} == {for_others}
    assert ("install -d -m 2750" in caplog.text) == (not for_others)


def test_tf_serving_has_every_op(export):
    assert "FastWordpieceTokenizeWithOffsets" in ops_of(export)
    assert not unsupported_ops(ops_of(export))
    assert unsupported_ops({"EagerPyFunc", "TFText>RoundRobinTrim", "MatMul"}) == {
        "EagerPyFunc",
        "TFText>RoundRobinTrim",
    }


def test_each_weight_is_stored_once(trained, export):
    stored = tf.train.list_variables(str(export / "variables" / "variables"))
    assert (
        sum(np.prod(shape) for name, shape in stored if name.endswith("VARIABLE_VALUE"))
        == trained.model.count_params()
    )


def test_warm_up_requests_run_and_odd_input_is_handled(export):
    def field(message, *numbers):
        for number in numbers:
            fields = unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(message))
            [message] = [each.data for each in fields if each.field_number == number]
        return message

    serve = tf.saved_model.load(str(export)).signatures["serving_default"]
    records = list(
        tf.data.TFRecordDataset(
            str(export / "assets.extra" / "tf_serving_warmup_requests")
        ).as_numpy_iterator()
    )
    assert records
    for record in records:
        assert (field(record, 6, 1, 1, 3), field(record, 6, 1, 2, 1)) == (b"serving_default", b"text")
        texts = tf.make_ndarray(tensor_pb2.TensorProto.FromString(field(record, 6, 1, 2, 2)))
        assert {len(output) for output in serve(text=texts).values()} == {len(texts)}

    assert serve(text=tf.constant([b"\xff apple"]))["evidence_text"][0, 0].numpy().decode() == "\ufffd apple"
    with pytest.raises(tf.errors.InvalidArgumentError, match="over 5,000,000 characters"):
        serve(text=tf.constant(["a" * 5_000_001]))


@pytest.mark.skipif(not shutil.which("java") and not os.environ.get("CI"), reason="Spark needs Java.")
@pytest.mark.slow
def test_spark_scores_a_parquet_folder(export, tmp_path):
    texts, labels = toy.notes(6, seed=7)
    (tmp_path / "in").mkdir()
    for part in (0, 1):
        pd.DataFrame({"id": range(7), "text": [*texts, None]})[part::2].to_parquet(
            tmp_path / "in" / f"{part}.parquet"
        )
    local = {
        "PYSPARK_PYTHON": sys.executable,
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_SUBMIT_ARGS": "--master local[1] --conf spark.ui.enabled=false pyspark-shell",
    }
    script = (toy.ROOT / "examples" / "score_with_spark.py").read_text()
    toy.run_python(script, export, tmp_path / "in", tmp_path / "out", env=os.environ | local, cwd=tmp_path)
    scored = pd.read_parquet(tmp_path / "out").sort_values("id")
    assert scored.label.tolist()[:6] == labels
    assert scored.unfamiliar.iloc[6] and scored.decision.isna().all()
    assert "apple" in scored.evidence.iloc[0] and scored.evidence.iloc[6] == ""
