"""KerasHub's Transformer layer, computed as plain matrix products on its own weights.

The result is the layer's own. On a CPU this form reads faster, as oneDNN takes matrix products and not the
layer's einsums. `benchmarks/runtimes.py` times both.
"""

import math
from typing import Any

from keras import ops

from skin_tf.layers.masking import Tensor


def transformer_layer(layer: Any, states: Tensor, mask: Tensor, training: bool) -> Tensor:
    """`layer(states, padding_mask=mask)` for a `TransformerEncoder` of a `BertBackbone`."""
    rows, tokens, width = ops.shape(states)
    attention, head_size = layer._self_attention_layer, width // layer.num_heads
    states = ops.reshape(states, (-1, width))

    query, key, value = (
        ops.transpose(ops.reshape(_dense(part, states), (rows, tokens, layer.num_heads, head_size)), order)
        for part, order in (
            (attention.query_dense, (0, 2, 1, 3)),
            (attention.key_dense, (0, 2, 3, 1)),
            (attention.value_dense, (0, 2, 1, 3)),
        )
    )
    scores = ops.matmul(query * (1 / math.sqrt(head_size)), key)  # [rows, heads, tokens, tokens]
    weights = ops.softmax(scores + (ops.cast(mask, scores.dtype)[:, None, None, :] - 1) * 1e4)
    if training:
        weights = attention._dropout_layer(weights, training=True)
    attended = ops.reshape(ops.transpose(ops.matmul(weights, value), (0, 2, 1, 3)), (-1, width))
    update = _dense(attention.output_dense, attended)
    if training:
        update = layer._self_attention_dropout(update, training=True)
    states = _normalize(layer._self_attention_layer_norm, states + update)

    inner = _dense(layer._feedforward_intermediate_dense, states)
    if training:  # The same tanh GELU, in a form whose gradient is much cheaper.
        inner *= ops.sigmoid(inner * (1 + 0.044715 * ops.square(inner)) * math.sqrt(8 / math.pi))
        update = layer._feedforward_dropout(_dense(layer._feedforward_output_dense, inner), training=True)
    else:
        update = _dense(layer._feedforward_output_dense, ops.gelu(inner, approximate=True))
    return ops.reshape(_normalize(layer._feedforward_layer_norm, states + update), (rows, tokens, width))


def _dense(layer: Any, inputs: Tensor) -> Tensor:
    kernel = ops.reshape(ops.cast(layer.kernel, inputs.dtype), (inputs.shape[-1], -1))
    return ops.add(ops.matmul(inputs, kernel), ops.reshape(ops.cast(layer.bias, inputs.dtype), (-1,)))


def _normalize(layer: Any, inputs: Tensor) -> Tensor:
    exact = ops.cast(inputs, "float32")
    centred = exact - ops.mean(exact, axis=-1, keepdims=True)
    scale = ops.rsqrt(ops.mean(ops.square(centred), axis=-1, keepdims=True) + layer.epsilon)
    return ops.cast(centred * scale * layer.gamma + layer.beta, inputs.dtype)
