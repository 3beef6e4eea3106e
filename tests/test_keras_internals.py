import re

import keras
import numpy as np
import tensorflow as tf
from keras_hub.layers import TransformerEncoder

from skin_tf.keras_internals import FusedAdam, block_of, sublayers, without_random_weights
from tests import toy


def test_a_blocks_sublayers_are_all_found():
    layer = TransformerEncoder(8, 2, dropout=0.25)
    layer.build((None, None, 4))
    block = block_of(layer)
    assert sorted(id(each) for part in block for each in part.weights) == sorted(map(id, layer.weights))
    dropouts = [each for each in sublayers(layer) if isinstance(each, keras.layers.Dropout)]
    assert {*dropouts} == {block.weights_dropout, block.attention_dropout, block.output_dropout}


def test_the_fused_optimizer_is_keras_adam_with_a_faster_rate_for_new_weights():
    old, new, reference = (keras.Variable([1.0, -2.0]) for _ in range(3))
    fused, plain = FusedAdam(0.1, 0.9, [new], 3.0), keras.optimizers.Adam(0.1, beta_2=0.9, epsilon=1e-8)
    for gradient in tf.constant([[0.5, 1.0], [-1.0, 0.25]]):
        fused.apply([gradient, gradient], [old, new])
        plain.apply([gradient], [reference])
    np.testing.assert_allclose(old.numpy(), reference.numpy(), atol=1e-5)
    np.testing.assert_allclose(new.numpy() - [1, -2], 3 * (reference.numpy() - [1, -2]), atol=1e-5)
    assert callable(keras.optimizers.Adam._all_reduce_sum_gradients)  # Else overriding it would do nothing.


def test_layers_can_be_built_without_drawing_their_weights():
    with without_random_weights():
        layer = TransformerEncoder(8, 2)
        layer.build((None, None, 4))
    block = block_of(layer)
    assert not block.query.kernel.numpy().any() and block.output_norm.gamma.numpy().all()


def test_no_other_file_uses_a_private_name():
    private = re.compile(r"keras\.src|\._(flatten_layers|self_attention|feedforward|dropout_layer|var_key)")
    users = [path.name for path in (toy.ROOT / "skin_tf").rglob("*.py") if private.search(path.read_text())]
    assert users == ["keras_internals.py"]
