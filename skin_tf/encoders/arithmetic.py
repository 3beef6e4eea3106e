"""The steps that a Transformer layer is made of, in Keras ops. `lite_graph.LiteGraph` has the same methods.

So each architecture writes its layer once, as `Family.run_layer`, and it trains in Keras and runs on LiteRT.
"""

import math
from typing import Any

import numpy as np
from keras import ops

from skin_tf.layers.masking import Tensor


class KerasArithmetic:
    """States are `[rows * tokens, width]`, and a `layer` only lends its weights or its rate.

    Products are plain matrix products, which oneDNN takes over on a CPU, where it leaves a KerasHub layer's
    einsums alone. `benchmarks/runtimes.py` times both.

    Args:
        mask: `[rows, tokens]`, false for padding.
    """

    def __init__(self, mask: Tensor, training: bool) -> None:
        self._mask, self._training = mask, training
        self._rows, self._tokens = ops.shape(mask)

    def add(self, left: Tensor, right: Tensor) -> Tensor:
        return left + right

    def multiply(self, left: Tensor, right: Tensor) -> Tensor:
        return left * right

    def dropout(self, layer: Any, inputs: Tensor) -> Tensor:
        return layer(inputs, training=True) if self._training else inputs

    def gelu(self, inputs: Tensor, exact: bool) -> Tensor:
        if not self._training:  # Runtimes know this form, and fuse it.
            return ops.gelu(inputs, approximate=not exact)
        # The same functions, in forms whose gradients are much cheaper.
        if exact:
            return inputs * (0.5 + 0.5 * ops.erf(inputs * math.sqrt(0.5)))
        return inputs * ops.sigmoid(inputs * (1 + 0.044715 * ops.square(inputs)) * math.sqrt(8 / math.pi))

    def dense(self, layer: Any, inputs: Tensor) -> Tensor:
        kernel = ops.reshape(ops.cast(layer.kernel, inputs.dtype), (inputs.shape[-1], -1))
        outputs = ops.matmul(inputs, kernel)
        if layer.bias is None:
            return outputs
        return ops.add(outputs, ops.reshape(ops.cast(layer.bias, inputs.dtype), (-1,)))

    def dense_parts(self, layer: Any, inputs: Tensor, parts: int) -> list[Tensor]:
        """The outputs of a layer with no bias, cut into equal parts."""
        return ops.split(self.dense(layer, inputs), parts, axis=-1)

    def normalize(self, layer: Any, inputs: Tensor) -> Tensor:
        exact = ops.cast(inputs, "float32")
        centred = exact - ops.mean(exact, axis=-1, keepdims=True)
        scale = ops.rsqrt(ops.mean(ops.square(centred), axis=-1, keepdims=True) + layer.epsilon)
        outputs = centred * scale * layer.gamma
        return ops.cast(outputs if layer.beta is None else outputs + layer.beta, inputs.dtype)

    def split_heads(self, states: Tensor, heads: int) -> Tensor:
        """To `[rows, tokens, heads, size]`."""
        return ops.reshape(states, (self._rows, self._tokens, heads, states.shape[-1] // heads))

    def rotate(self, heads: Tensor, wavelength: float) -> Tensor:
        """Rotary positions: turns each head's dimensions `i` and `i + half` by the position's angle."""
        half = heads.shape[-1] // 2
        frequencies = (wavelength ** -(np.arange(half) / half)).astype("float32")
        angles = self._positions()[:, None, None] * ops.convert_to_tensor(frequencies)
        cos, sin = ops.cos(angles), ops.sin(angles)
        x, y = ops.split(ops.cast(heads, "float32"), 2, axis=-1)
        return ops.cast(ops.concatenate([x * cos - y * sin, y * cos + x * sin], axis=-1), heads.dtype)

    def attend(
        self, query: Tensor, key: Tensor, value: Tensor, dropout: Any, reach: int | None = None
    ) -> Tensor:
        """From three of `split_heads` to states. A token sees `reach` tokens to each side, or else all."""
        heads, size = query.shape[2:]
        visible = ops.cast(self._mask, query.dtype)[:, None, None, :]
        if reach is not None:
            positions = self._positions()
            visible *= ops.cast(ops.abs(positions[:, None] - positions[None, :]) <= reach, query.dtype)
        query, key = ops.transpose(query, (0, 2, 1, 3)), ops.transpose(key, (0, 2, 3, 1))
        scores = ops.matmul(query * (1 / math.sqrt(size)), key)  # [rows, heads, tokens, tokens]
        weights = self.dropout(dropout, ops.softmax(scores + (visible - 1) * 1e4))
        attended = ops.matmul(weights, ops.transpose(value, (0, 2, 1, 3)))
        return ops.reshape(ops.transpose(attended, (0, 2, 1, 3)), (-1, heads * size))

    def _positions(self) -> Tensor:
        return ops.cast(ops.arange(self._tokens, dtype="int32"), "float32")
