import doctest
import math
import os

import keras
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skin_tf.layers import (
    Blend,
    KeySegmentSelector,
    SelfAdaptiveAttention,
    TokenAttention,
)
from skin_tf.layers import key_segment_selector as selector_module
from skin_tf.layers import self_adaptive_attention as attention_module
from tests import toy

VECTORS = np.array([[[2, 0, 0, 0], [0, 2, 0, 0], [0, 0, 9, 0]]], "float32")


def attention_with(query, **options):
    layer = SelfAdaptiveAttention(**options)
    layer.build(VECTORS.shape)
    layer.query.assign([query])
    return layer


def test_attention_matches_equations_7_and_8():
    # Scores over sqrt(4) are ln 3, ln 1 and ln 1, so the weights are 3 : 1 : 1.
    pooled, weights = attention_with([math.log(3), 0, 0, 5])(VECTORS)
    np.testing.assert_allclose(weights, [[0.6, 0.2, 0.2]], atol=1e-6)
    np.testing.assert_allclose(pooled, [[1.2, 0.4, 1.8, 0]], atol=1e-6)


@pytest.mark.parametrize(
    ("mask", "expected", "vector"),
    [([1, 1, 0], [0.75, 0.25, 0], [1.5, 0.5, 0, 0]), ([0, 0, 0], [0, 0, 0], [0] * 4)],
)
def test_attention_ignores_masked_segments(mask, expected, vector):
    pooled, weights = attention_with([math.log(3), 0, 7, 0])(VECTORS, mask=np.array([mask], bool))
    np.testing.assert_allclose(weights, [expected], atol=1e-6)
    np.testing.assert_allclose(pooled, [vector], atol=1e-6)


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_mixed_precision_keeps_weights_exact(policy):
    pooled, weights = attention_with([1, 0, 0, 0], dtype=policy)(
        VECTORS, mask=np.array([[True, True, False]])
    )
    assert (pooled.dtype.name, weights.dtype.name) == (policy.removeprefix("mixed_"), "float32")
    np.testing.assert_allclose(weights, [[0.731, 0.269, 0]], atol=5e-3)
    close = np.array([[0.50001, 0.50002]], "float32")
    assert int(KeySegmentSelector(4, dtype=policy)(np.arange(1, 9)[None], close)[2][0]) == 2


@pytest.mark.parametrize(
    ("length", "winner", "start", "window"),
    [
        (16, 0, 0, [1, 2, 3, 4, 5, 6]),
        (16, 1, 3, [4, 5, 6, 7, 8, 9]),
        (16, 2, 7, [8, 9, 10, 11, 12, 13]),
        (16, 3, 10, [11, 12, 13, 14, 15, 16]),
        (13, 3, 7, [8, 9, 10, 11, 12, 13]),
        (5, 1, 0, [1, 2, 3, 4, 5, 0]),
        (3, 3, 0, [1, 2, 3, 0, 0, 0]),
        (0, 0, 0, [0, 0, 0, 0, 0, 0]),
    ],
)
def test_selector_matches_algorithm_1(length, winner, start, window):
    token_ids = np.pad(np.arange(1, length + 1), (0, 16 - length))[None]
    found, mask, found_start = KeySegmentSelector(4)(token_ids, np.eye(4, dtype="float32")[[winner]])
    assert (found.numpy().tolist(), found_start.numpy().tolist()) == ([window], [start])
    assert mask.numpy().tolist() == [[token > 0 for token in window]]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(1, 20), st.integers(1, 90), st.integers(0, 30), st.integers(0, 1000))
def test_window_holds_the_winning_segment(size, length, padding, seed):
    weights = np.random.default_rng(seed).random((1, math.ceil((length + padding) / size)), "float32")
    token_ids = np.arange(length + padding)[None]  # Id 0 is a token here, as the mask says.
    window, mask, start = KeySegmentSelector(size)(token_ids, weights, mask=token_ids < length)
    winner, inside = weights[0, : math.ceil(length / size)].argmax(), window.numpy()[mask.numpy()].tolist()
    assert set(range(winner * size, min((winner + 1) * size, length))) <= set(inside)
    assert inside == list(range(int(start[0]), int(start[0]) + min(length, size * 3 // 2)))


def test_keras_masks_reach_both_layers():
    embedded = keras.layers.Embedding(9, 4, mask_zero=True)(np.array([[3, 5, 0]]))
    assert float(SelfAdaptiveAttention()(embedded)[1][0, 2]) == 0
    token_ids = keras.layers.Masking(7)(np.array([[[1], [2], [7], [7]]]))
    flat = keras.ops.cast(token_ids[..., 0] + 1, "int32")
    flat._keras_mask = token_ids._keras_mask
    assert KeySegmentSelector(2)(flat, np.array([[0.1, 0.9]]))[0].numpy().tolist() == [[2, 3, 0]]


def test_token_attention_adds_its_prior():
    layer = TokenAttention()
    prior = np.log(np.array([[[3.0], [1.0], [50.0]]], "float32"))
    pooled, _ = layer(VECTORS, mask=np.array([[True, True, False]]), prior=prior)
    np.testing.assert_allclose(pooled, [[[1.5, 0.5, 0, 0]]], atol=1e-6)


def test_blend_starts_as_an_average():
    np.testing.assert_allclose(Blend()(np.array([[[1, 2], [3, 8]]], "float32")), [[2, 5]])


@pytest.mark.parametrize("module", [attention_module, selector_module])
def test_docstring_examples(module):
    result = doctest.testmod(module)
    assert result.attempted and not result.failed


@pytest.mark.parametrize("backend", ["tensorflow", pytest.param("jax", marks=pytest.mark.slow)])
def test_layers_train_save_and_load_in_another_model(backend, tmp_path):
    code = """
import runpy, sys, keras, numpy as np
before = set(sys.modules)
from skin_tf.layers import KeySegmentSelector, SelfAdaptiveAttention
added = {name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names
assert added <= {"skin_tf", "keras"}, added
assert keras.backend.backend() == sys.argv[2]

for layer in (KeySegmentSelector(12, name="a"), SelfAdaptiveAttention(name="b", dtype="mixed_float16")):
    copy = keras.layers.deserialize(keras.layers.serialize(layer))
    assert type(copy) is type(layer) and copy.get_config() == layer.get_config()

example = runpy.run_path("examples/own_model.py")
model, token_ids = example["model"], example["token_ids"]
assert example["history"].history["accuracy"][-1] > 0.9, example["history"].history
model.save(sys.argv[1])
loaded = keras.saving.load_model(sys.argv[1], safe_mode=True)
np.testing.assert_allclose(loaded.predict_on_batch(token_ids), model.predict_on_batch(token_ids), atol=1e-6)
query = loaded.get_layer("skim").query
old = query.numpy()
loaded.train_on_batch(token_ids, 1 - example["labels"])
print("moved" if np.abs(query.numpy() - old).max() > 0 else "stuck")
"""
    output = toy.run_python(
        code, tmp_path / "model.keras", backend, env=os.environ | {"KERAS_BACKEND": backend}
    )
    assert output.split()[-1] == "moved"
