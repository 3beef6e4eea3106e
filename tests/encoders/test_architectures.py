import dataclasses
import json
import os

import joblib
import keras
import numpy as np
import pytest
import tensorflow as tf

from skin_tf.encoders import load_backbone, locate
from skin_tf.encoders.encoder import Encoder, running_on
from skin_tf.encoders.entailment import Entailment, EntailmentSpec
from skin_tf.encoders.spec import EncoderSpec, most_tokens
from skin_tf.errors import UserError
from skin_tf.text.batching import usable_cores
from tests import toy
from tests.encoders import bert_files
from tests.encoders.toy_models import CONFIGS, OUTPUTS, ROWS, tensors, write_model

PYTORCH = json.loads(OUTPUTS.read_text())
PADDING = 99
IDS = np.array([[row + [PADDING] * (10 - len(row)) for row in [*ROWS, []]]], "int32")
PAIR = (IDS[0, :1], np.array([9]), IDS[0, 1:2], np.array([2]))


@pytest.fixture(scope="module")
def checkpoints(tmp_path_factory):
    return {name: locate(str(write_model(tmp_path_factory.mktemp("model"), name))) for name in CONFIGS}


def loaded(checkpoint, trainable_layers=1, **options):
    stored = json.loads(json.dumps(dataclasses.asdict(checkpoint.spec)))
    encoder = Encoder(EncoderSpec(**stored), trainable_layers, **options)
    checkpoint.load_into(encoder.backbone)
    return encoder


def states_of(encoder, training=False):
    framed, mask = encoder.frame(IDS, IDS != PADDING)
    frozen = encoder.frozen_part(framed, mask)
    return encoder.trained_part(frozen, mask, lambda states, _: states, training=training)[mask]


@pytest.mark.parametrize("name", CONFIGS)
def test_states_match_pytorch_and_the_top_layer_trains(checkpoints, name):
    encoder, expected = loaded(checkpoints[name]), PYTORCH[name]["states"]
    np.testing.assert_allclose(states_of(encoder), expected, atol=3e-5)
    encoder.set_dropout(0.0, 0.0)
    with tf.GradientTape() as tape:
        states = states_of(encoder, training=True)
    np.testing.assert_allclose(states, expected, atol=3e-5)

    stored, top = encoder.stored_weights(), f"encoder/layer_{encoder.backbone.num_layers - 1}/"
    assert sorted(map(id, stored.values())) == sorted(map(id, encoder.weights))
    trained = [key for key, variable in stored.items() if variable.trainable]
    assert trained == [key for key in stored if key.startswith((top, "final/"))]
    assert all(np.isfinite(each).all() for each in tape.gradient(states, encoder.trainable_weights))
    for rates in ((0.5, 0.0), (0.0, 0.5)):
        encoder.set_dropout(*rates)
        assert np.abs(states_of(encoder, training=True) - expected).max() > 0.01


@pytest.mark.parametrize("name", CONFIGS)
def test_entailment_matches_pytorch_when_rebuilt_from_what_is_stored(checkpoints, name):
    layer = Entailment.from_checkpoint(checkpoints[name])
    rebuilt = Entailment(EntailmentSpec.from_json(json.loads(json.dumps(layer.spec.to_json()))))
    assert len(rebuilt.stored_weights()) == len(rebuilt.weights) and not rebuilt.trainable_weights
    for key, variable in rebuilt.stored_weights().items():
        variable.assign(layer.stored_weights()[key])
    np.testing.assert_allclose(rebuilt(*PAIR), [PYTORCH[name]["logits"]], atol=3e-5)


def test_entailment_in_a_graph_skips_empty_premises_and_cuts_long_ones(checkpoints):
    layer = Entailment.from_checkpoint(checkpoints["roberta"])
    assert layer.most_tokens == 62 - 4
    signature = [tf.TensorSpec([None] * rank, tf.int32) for rank in (3, 2, 3, 2)]
    premises, hypotheses = np.tile(ROWS[0], (2, 2, 10)), np.tile(ROWS[1], (2, 2, 3))
    logits = tf.function(layer, signature)(premises, [[9, 0], [90, 56]], hypotheses, [[2, 2], [2, 2]]).numpy()
    np.testing.assert_allclose(logits[0], [PYTORCH["roberta"]["logits"], [0, 0, 0]], atol=3e-5)
    np.testing.assert_allclose(logits[1, 0], logits[1, 1], atol=1e-6)


def test_another_classifier_is_not_taken_for_entailment(tmp_path):
    write_model(tmp_path, "roberta", id2label={"0": "negative", "1": "neutral", "2": "positive"})
    with pytest.raises(UserError, match="not an entailment model.*nli"):
        EntailmentSpec.of(locate(str(tmp_path)))


@pytest.mark.parametrize("name", CONFIGS)
def test_litert_matches_pytorch_and_follows_a_change_of_weights(checkpoints, name):
    encoder = loaded(checkpoints[name])
    with running_on("auto"):
        np.testing.assert_allclose(states_of(encoder), PYTORCH[name]["states"], atol=1e-4)
        for weight in encoder.trainable_weights:
            weight.assign_add(0.05 * tf.ones_like(weight))
        changed = states_of(encoder)
    np.testing.assert_allclose(changed, states_of(encoder), atol=1e-4)


def test_litert_keeps_to_the_cores_that_a_container_allows(monkeypatch):
    monkeypatch.delenv("TF_NUM_INTRAOP_THREADS", raising=False)
    monkeypatch.setattr(tf.config.threading, "get_intra_op_parallelism_threads", lambda: 0)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(joblib.externals.loky.backend.context, "_cpu_count_cgroup", lambda _: 3)
    assert usable_cores() == 3


@pytest.mark.parametrize("name", ["roberta", "modernbert"])
def test_int8_and_bfloat16_come_close(checkpoints, name):
    with running_on("int8"):
        error = np.abs(states_of(loaded(checkpoints[name])) - PYTORCH[name]["states"]).max()
    assert 1e-4 < error < 0.15
    encoder = loaded(checkpoints[name], dtype="mixed_bfloat16")
    encoder.set_dropout(0.0, 0.0)
    for training in (False, True):
        states = states_of(encoder, training)
        assert states.dtype == tf.bfloat16
        np.testing.assert_allclose(tf.cast(states, tf.float32), PYTORCH[name]["states"], atol=0.15)


@pytest.mark.parametrize("name", ["bert", "distilbert", "xlm-roberta", "modernbert"])
def test_the_backbone_itself_matches_pytorch(checkpoints, name):
    backbone, vocabulary = load_backbone(str(checkpoints[name].path))
    token_ids = np.array([[vocabulary.cls_id, *ROWS[0], vocabulary.sep_id, 0, 0]])
    inputs = {"token_ids": token_ids, "padding_mask": np.array([[1] * 11 + [0] * 2])}
    if name == "bert":
        states = backbone(inputs | {"segment_ids": 0 * token_ids})["sequence_output"]
    else:
        states = backbone(inputs)
    np.testing.assert_allclose(states[0, :11], PYTORCH[name]["states"][:11], atol=3e-5)


@pytest.mark.slow
def test_modernbert_saves_and_runs_on_jax(checkpoints, tmp_path):
    load_backbone(str(checkpoints["modernbert"].path))[0].save(tmp_path / "model.keras")
    code = f"""
import sys, keras, numpy as np, skin_tf.encoders.families.modernbert_backbone
from skin_tf.encoders import locate
from skin_tf.encoders.entailment import Entailment
assert keras.backend.backend() == "jax"
ids = np.array([[2, *{ROWS[0]}, 3]])
states = keras.saving.load_model(sys.argv[1]).predict_on_batch({{"token_ids": ids, "padding_mask": ids > 0}})
logits = Entailment.from_checkpoint(locate(sys.argv[2]))(*map(np.array, {[each.tolist() for each in PAIR]}))
print([states[0].tolist(), logits[0].tolist()])
"""
    paths = (tmp_path / "model.keras", checkpoints["modernbert"].path)
    states, logits = json.loads(toy.run_python(code, *paths, env=os.environ | {"KERAS_BACKEND": "jax"}))
    np.testing.assert_allclose(states, PYTORCH["modernbert"]["states"][:11], atol=3e-5)
    np.testing.assert_allclose(logits, PYTORCH["modernbert"]["logits"], atol=3e-5)


def test_a_spec_without_the_newer_fields_computes_as_keras_hubs_bert(checkpoints):
    checkpoint = checkpoints["bert"]
    encoder = Encoder(EncoderSpec(architecture=checkpoint.architecture, cls_id=2, sep_id=3))
    checkpoint.load_into(encoder.backbone)
    stock = type(encoder.backbone)(**checkpoint.architecture)
    stock.set_weights(encoder.backbone.get_weights())
    token_ids = keras.ops.convert_to_tensor([[2, *ROWS[0], 3]])
    expected = stock({"token_ids": token_ids, "padding_mask": token_ids > 0, "segment_ids": 0 * token_ids})
    np.testing.assert_allclose(states_of(encoder)[:11], expected["sequence_output"][0], atol=1e-5)


def test_gelu_is_the_tanh_form_in_googles_config_only(tmp_path):
    assert not locate(
        str(bert_files.write_google(tmp_path / "a", bert_files.random_weights()))
    ).spec.exact_gelu
    assert locate(str(bert_files.write_hugging_face(tmp_path / "b"))).spec.exact_gelu


def test_modernberts_config_as_transformers_5_saves_it(checkpoints, tmp_path):
    newer = {"global_attn_every_n_layers": 3, "global_rope_theta": None, "local_rope_theta": None}
    newer["layer_types"] = ["full_attention", "sliding_attention", "full_attention"]
    newer["rope_parameters"] = {
        "full_attention": {"rope_theta": 50.0},
        "sliding_attention": {"rope_theta": 5.0},
    }
    assert locate(str(write_model(tmp_path, "modernbert", **newer))).spec == checkpoints["modernbert"].spec


def test_word_embeddings_and_limits(checkpoints):
    for name, checkpoint in checkpoints.items():
        (table,) = (value for key, value in tensors(name).items() if "word_emb" in key or "tok_emb" in key)
        np.testing.assert_array_equal(checkpoint.word_embeddings(), table)
        assert most_tokens(checkpoint.architecture) == (60 if "roberta" in name else 62)
