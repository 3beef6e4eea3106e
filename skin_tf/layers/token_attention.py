"""Attention pooling over the tokens of a segment."""

from typing import Any

import keras
from keras import ops

from skin_tf.layers.masking import VERY_LOW, Shape, Tensor, masked_softmax


@keras.saving.register_keras_serializable(package="skin_tf")
class TokenAttention(keras.layers.Layer):
    """Pools token vectors by learned attention, so that a few decisive tokens are not averaged away.

        scores = h W + prior
        pooled = softmax(scores)ᵀ h

    `W` starts at zero: without a prior, the layer starts as mean pooling.

    Args:
        num_queries: How many independent poolings to learn, such as one for each label.

    Call arguments:
        inputs: `h`, floats, `[batch, tokens, d]`.
        mask: Optional booleans, `[batch, tokens]`, false for padding.
        prior: Optional scores from elsewhere, `[batch, tokens, num_queries]`.

    Returns:
        `(pooled, scores)`: `[batch, num_queries, d]`, and float32 `[batch, tokens, num_queries]` that
        are very low for padding.
    """

    def __init__(self, num_queries: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.num_queries = num_queries

    def build(self, inputs_shape: Shape) -> None:
        self.kernel = self.add_weight(
            name="kernel", shape=(inputs_shape[-1], self.num_queries), initializer="zeros"
        )

    def call(
        self, inputs: Tensor, mask: Tensor | None = None, prior: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        scores = ops.cast(ops.matmul(inputs, self.kernel), "float32")
        if prior is not None:
            scores += ops.cast(prior, "float32")
        mask = ops.ones_like(scores, dtype="bool") if mask is None else ops.cast(mask, "bool")[:, :, None]
        weights = ops.cast(masked_softmax(scores, mask, axis=1), inputs.dtype)
        return ops.einsum("btq,btd->bqd", weights, inputs), ops.where(mask, scores, VERY_LOW)

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor | None) -> list[Tensor | None]:
        return [None, previous_mask]

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "num_queries": self.num_queries}
