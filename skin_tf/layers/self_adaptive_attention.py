"""SkIn's self-adaptive attention."""

import math

import keras
from keras import ops

from skin_tf.layers.masking import Shape, Tensor, masked_softmax


@keras.saving.register_keras_serializable(package="skin_tf")
class SelfAdaptiveAttention(keras.layers.Layer):
    """Weighs a sequence of vectors with one learned query, and averages them by those weights.

    Equations 7 and 8 of Zhao and Che, "SkIn: Skimming-Intensive Long-Text Classification Using BERT
    for Medical Corpus". For vectors `p` of size `d` and a learned query `W`:

        weights = softmax(W pᵀ / sqrt(d))
        pooled  = weights p

    Masked vectors get weight 0. If all are masked, both outputs are zeros.

    Call arguments:
        inputs: Floats, `[batch, n, d]`. `n` may change from call to call.
        mask: Optional booleans, `[batch, n]`, false for padding. A Keras mask on `inputs` works too.

    Returns:
        `(pooled, weights)`, of shapes `[batch, d]` and `[batch, n]`. Under mixed precision the weights
        stay float32, so that close ones keep their order.

    Example:

    >>> pooled, weights = SelfAdaptiveAttention()(keras.ops.ones((1, 4, 8)))
    >>> keras.ops.convert_to_numpy(weights).tolist()
    [[0.25, 0.25, 0.25, 0.25]]
    """

    def build(self, input_shape: Shape) -> None:
        if len(input_shape) != 3 or input_shape[-1] is None:
            raise ValueError(f"Expected inputs of shape [batch, n, d] with d known. Received: {input_shape}")
        self.query = self.add_weight(name="query", shape=(1, input_shape[-1]), initializer="glorot_uniform")

    def call(self, inputs: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
        scores = ops.einsum("d,bnd->bn", self.query[0], inputs) / math.sqrt(inputs.shape[-1])
        mask = ops.ones_like(scores, dtype="bool") if mask is None else ops.cast(mask, "bool")
        weights = masked_softmax(scores, mask, axis=1)
        return ops.einsum("bn,bnd->bd", ops.cast(weights, inputs.dtype), inputs), weights

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor | None) -> list[Tensor | None]:
        return [None, previous_mask]

    def compute_output_spec(self, inputs: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
        batch, n, d = inputs.shape
        return keras.KerasTensor((batch, d), self.compute_dtype), keras.KerasTensor((batch, n), "float32")
