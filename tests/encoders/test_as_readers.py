import numpy as np
import pytest
import tensorflow as tf

from skin_tf import Classifier
from skin_tf.encoders import locate
from skin_tf.encoders.encoder import Encoder
from skin_tf.keras_internals import sublayers
from tests import toy
from tests.encoders.toy_models import write_model
from tests.serving.serving_ops import ops_of, unsupported_ops


@pytest.mark.slow
@pytest.mark.parametrize("name", ["roberta", "bert_with_unigram", "distilbert", "modernbert"])
def test_a_reader_trains_saves_and_exports_with_raw_text_in(quick, tmp_path, name):
    checkpoint = locate(str(write_model(tmp_path / "reader", name)))
    settings = quick | {"read_encoder": str(checkpoint.path), "num_train_epochs": 1, "lexical": False}
    trained = Classifier(**settings, read_threshold=1.0).fit(*toy.notes(24), output_dir=tmp_path / "run")
    loaded = Classifier.load(tmp_path / "run")

    (reader,) = (each for each in sublayers(loaded.model) if isinstance(each, Encoder) and each.width == 8)
    pretrained = Encoder(checkpoint.spec)
    checkpoint.load_into(pretrained.backbone)
    before, after = pretrained.stored_weights(), reader.stored_weights()
    moved = {key for key in before if not np.array_equal(before[key].numpy(), after[key].numpy())}
    top = (f"encoder/layer_{checkpoint.architecture['num_layers'] - 1}/", "final/")
    assert moved and all(key.startswith(top) for key in moved)

    texts = toy.notes(3, seed=4)[0] + toy.AWKWARD[:-1]
    expected, export = trained.predict_proba(texts), loaded.export(tmp_path / "served")
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        signature = tf.compat.v1.saved_model.load(session, ["serve"], str(export)).signature_def[
            "serving_default"
        ]
        outputs = [signature.outputs[key].name for key in ("probabilities", "read")]
        probabilities, read = session.run(outputs, {signature.inputs["text"].name: texts})
    assert read[:3].all()
    np.testing.assert_allclose(probabilities, expected, atol=1e-4)
    assert not unsupported_ops(ops_of(export))
