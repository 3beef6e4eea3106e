"""The Transformer layer of BERT and its like, computed on the weights of KerasHub's `TransformerEncoder`."""

from typing import Any

import keras
from keras import ops

from skin_tf.keras_internals import block_of
from skin_tf.layers.masking import Tensor


def transformer_layer(arithmetic: Any, layer: Any, states: Tensor) -> Tensor:
    """What `layer(states)` gives. `arithmetic` is a `KerasArithmetic` or a `LiteGraph`."""
    block = block_of(layer)
    query, key, value = (
        arithmetic.split_heads(arithmetic.dense(part, states), layer.num_heads)
        for part in (block.query, block.key, block.value)
    )
    attended = arithmetic.attend(query, key, value, block.weights_dropout)
    update = arithmetic.dropout(block.attention_dropout, arithmetic.dense(block.attention_output, attended))
    states = arithmetic.normalize(block.attention_norm, arithmetic.add(states, update))

    is_exact = block.intermediate.activation is keras.activations.gelu
    inner = arithmetic.gelu(arithmetic.dense(block.intermediate, states), is_exact)
    update = arithmetic.dropout(block.output_dropout, arithmetic.dense(block.output, inner))
    return arithmetic.normalize(block.output_norm, arithmetic.add(states, update))


def follow_config(backbone: Any, exact_gelu: bool, epsilon: float) -> None:
    """KerasHub fixes these for each backbone, where a checkpoint's config may choose them."""
    backbone.embeddings_layer_norm.epsilon = epsilon
    for block in map(block_of, backbone.transformer_layers):
        block.attention_norm.epsilon = block.output_norm.epsilon = epsilon
        block.intermediate.activation = keras.activations.gelu if exact_gelu else _tanh_gelu


def _tanh_gelu(inputs: Tensor) -> Tensor:
    return ops.gelu(inputs, approximate=True)
