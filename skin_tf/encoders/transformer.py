"""KerasHub's Transformer layer, computed as plain matrix products on its own weights.

The result is the layer's own. On a CPU this form reads faster, as oneDNN takes matrix products and not the
layer's einsums. `benchmarks/runtimes.py` times both.
"""

import math
from typing import Any

import keras
from keras import ops

from skin_tf.keras_internals import block_of
from skin_tf.layers.masking import Tensor


def set_arithmetic(backbone: Any, exact_gelu: bool, epsilon: float) -> None:
    """KerasHub fixes these for each backbone, where a checkpoint's config may choose them."""
    backbone.embeddings_layer_norm.epsilon = epsilon
    for block in map(block_of, backbone.transformer_layers):
        block.attention_norm.epsilon = block.output_norm.epsilon = epsilon
        block.intermediate.activation = keras.activations.gelu if exact_gelu else _tanh_gelu


def transformer_layer(layer: Any, states: Tensor, mask: Tensor, training: bool) -> Tensor:
    """`layer(states, padding_mask=mask)` for a `TransformerEncoder` of a BERT-like backbone."""
    rows, tokens, width = ops.shape(states)
    block, head_size = block_of(layer), width // layer.num_heads
    states = ops.reshape(states, (-1, width))

    query, key, value = (
        ops.reshape(dense(part, states), (rows, tokens, layer.num_heads, head_size))
        for part in (block.query, block.key, block.value)
    )
    attended = attend(query, key, value, mask[:, None, None, :], block.weights_dropout if training else None)
    update = dense(block.attention_output, attended)
    if training:
        update = block.attention_dropout(update, training=True)
    states = normalize(block.attention_norm, states + update)

    is_exact = block.intermediate.activation is keras.activations.gelu
    update = dense(block.output, gelu(dense(block.intermediate, states), is_exact, training))
    if training:
        update = block.output_dropout(update, training=True)
    return ops.reshape(normalize(block.output_norm, states + update), (rows, tokens, width))


def write_layer(graph: Any, layer: Any, states: int) -> int:
    """`transformer_layer`, in a `LiteGraph`."""
    block = block_of(layer)

    def project(part: Any, inputs: int) -> int:
        return graph.dense(inputs, part.kernel, part.bias)

    heads = (graph.split_heads(project(part, states), layer.num_heads) for part in block[:3])
    update = project(block.attention_output, graph.attend(*heads))
    states = graph.normalize(block.attention_norm, graph.add(states, update))
    inner = graph.gelu(
        project(block.intermediate, states), block.intermediate.activation is keras.activations.gelu
    )
    return graph.normalize(block.output_norm, graph.add(states, project(block.output, inner)))


def attend(query: Tensor, key: Tensor, value: Tensor, visible: Tensor, dropout: Any) -> Tensor:
    """Three of `[rows, tokens, heads, size]` to `[rows * tokens, width]`. `visible` masks the scores."""
    heads, size = query.shape[2:]
    query, key = ops.transpose(query, (0, 2, 1, 3)), ops.transpose(key, (0, 2, 3, 1))
    scores = ops.matmul(query * (1 / math.sqrt(size)), key)  # [rows, heads, tokens, tokens]
    weights = ops.softmax(scores + (ops.cast(visible, scores.dtype) - 1) * 1e4)
    if dropout is not None:
        weights = dropout(weights, training=True)
    attended = ops.matmul(weights, ops.transpose(value, (0, 2, 1, 3)))
    return ops.reshape(ops.transpose(attended, (0, 2, 1, 3)), (-1, heads * size))


def gelu(inputs: Tensor, exact: bool, training: bool) -> Tensor:
    if not training:  # Runtimes know this form, and fuse it.
        return ops.gelu(inputs, approximate=not exact)
    # The same functions, in forms whose gradients are much cheaper.
    if exact:
        return inputs * (0.5 + 0.5 * ops.erf(inputs * math.sqrt(0.5)))
    return inputs * ops.sigmoid(inputs * (1 + 0.044715 * ops.square(inputs)) * math.sqrt(8 / math.pi))


def dense(layer: Any, inputs: Tensor) -> Tensor:
    kernel = ops.reshape(ops.cast(layer.kernel, inputs.dtype), (inputs.shape[-1], -1))
    outputs = ops.matmul(inputs, kernel)
    if layer.bias is None:
        return outputs
    return ops.add(outputs, ops.reshape(ops.cast(layer.bias, inputs.dtype), (-1,)))


def normalize(layer: Any, inputs: Tensor) -> Tensor:
    exact = ops.cast(inputs, "float32")
    centred = exact - ops.mean(exact, axis=-1, keepdims=True)
    scale = ops.rsqrt(ops.mean(ops.square(centred), axis=-1, keepdims=True) + layer.epsilon)
    outputs = centred * scale * layer.gamma
    return ops.cast(outputs if layer.beta is None else outputs + layer.beta, inputs.dtype)


def _tanh_gelu(inputs: Tensor) -> Tensor:
    return ops.gelu(inputs, approximate=True)
