"""KerasHub's Transformer layer, computed as plain matrix products on its own weights.

The result is the layer's own. On a CPU this form reads faster, as oneDNN takes matrix products and not the
layer's einsums. `benchmarks/runtimes.py` times both.
"""

import math
from typing import Any

from keras import ops

from skin_tf.keras_internals import block_of
from skin_tf.layers.masking import Tensor


def transformer_layer(layer: Any, states: Tensor, mask: Tensor, training: bool) -> Tensor:
    """`layer(states, padding_mask=mask)` for a `TransformerEncoder` of a `BertBackbone`."""
    rows, tokens, width = ops.shape(states)
    block, head_size = block_of(layer), width // layer.num_heads
    states = ops.reshape(states, (-1, width))

    query, key, value = (
        ops.transpose(ops.reshape(_dense(part, states), (rows, tokens, layer.num_heads, head_size)), order)
        for part, order in (
            (block.query, (0, 2, 1, 3)),
            (block.key, (0, 2, 3, 1)),
            (block.value, (0, 2, 1, 3)),
        )
    )
    scores = ops.matmul(query * (1 / math.sqrt(head_size)), key)  # [rows, heads, tokens, tokens]
    weights = ops.softmax(scores + (ops.cast(mask, scores.dtype)[:, None, None, :] - 1) * 1e4)
    if training:
        weights = block.weights_dropout(weights, training=True)
    attended = ops.reshape(ops.transpose(ops.matmul(weights, value), (0, 2, 1, 3)), (-1, width))
    update = _dense(block.attention_output, attended)
    if training:
        update = block.attention_dropout(update, training=True)
    states = _normalize(block.attention_norm, states + update)

    inner = _dense(block.intermediate, states)
    if training:  # The same tanh GELU, in a form whose gradient is much cheaper.
        inner *= ops.sigmoid(inner * (1 + 0.044715 * ops.square(inner)) * math.sqrt(8 / math.pi))
        update = block.output_dropout(_dense(block.output, inner), training=True)
    else:
        update = _dense(block.output, ops.gelu(inner, approximate=True))
    return ops.reshape(_normalize(block.output_norm, states + update), (rows, tokens, width))


def _dense(layer: Any, inputs: Tensor) -> Tensor:
    kernel = ops.reshape(ops.cast(layer.kernel, inputs.dtype), (inputs.shape[-1], -1))
    return ops.add(ops.matmul(inputs, kernel), ops.reshape(ops.cast(layer.bias, inputs.dtype), (-1,)))


def _normalize(layer: Any, inputs: Tensor) -> Tensor:
    exact = ops.cast(inputs, "float32")
    centred = exact - ops.mean(exact, axis=-1, keepdims=True)
    scale = ops.rsqrt(ops.mean(ops.square(centred), axis=-1, keepdims=True) + layer.epsilon)
    return ops.cast(centred * scale * layer.gamma + layer.beta, inputs.dtype)
