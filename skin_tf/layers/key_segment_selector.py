"""SkIn's choice of the window to read."""

from typing import Any

import keras
from keras import ops

from skin_tf.layers.masking import Tensor, count


@keras.saving.register_keras_serializable(package="skin_tf")
class KeySegmentSelector(keras.layers.Layer):
    """Cuts out the segment with the highest weight, with a quarter of a segment on each side.

    Algorithm 1 of Zhao and Che, "SkIn: Skimming-Intensive Long-Text Classification Using BERT for
    Medical Corpus". With segments of `l` tokens, counted from 0, and a document of `length` tokens:

        k      = argmax(weights)
        start  = clip(k·l − l/4, 0, max(0, length − 1.5·l))
        window = token_ids[start : start + 1.5·l]

    So the window slides inwards at either end, and is padded only if the document is shorter than it.
    A segment that holds only padding never wins, and the first of equal weights does. The layer has no
    weights, and passes no gradient to its inputs.

    Args:
        segment_length: `l`. Fractions of it are rounded down.

    Call arguments:
        token_ids: Integers, `[batch, tokens]`, padded on the right.
        weights: Floats, `[batch, n]`. Segment `i` is `token_ids[:, i·l : (i + 1)·l]`.
        mask: Optional booleans, `[batch, tokens]`, false for padding. Without it the Keras mask of
            `token_ids` is used, and without that, id 0 is padding.

    Returns:
        `(window, window_mask, start)`: ids `[batch, 1.5·l]` padded with 0, booleans of that shape, and
        the position of each window's first token, `[batch]`.

    Example:

    >>> token_ids = keras.ops.arange(1, 13)[None]
    >>> window, mask, start = KeySegmentSelector(4)(token_ids, keras.ops.array([[0.1, 0.7, 0.2]]))
    >>> keras.ops.convert_to_numpy(window).tolist()
    [[4, 5, 6, 7, 8, 9]]
    """

    def __init__(self, segment_length: int = 128, **kwargs: Any) -> None:
        # Half precision would round close weights into a tie.
        super().__init__(**{**kwargs, "autocast": False})
        if segment_length < 1:
            raise ValueError(f"segment_length must be at least 1. Received: {segment_length}")
        self.segment_length = segment_length
        self.window_length = segment_length * 3 // 2

    def call(
        self,
        token_ids: Tensor,
        weights: Tensor,
        mask: Tensor | None = None,
        token_ids_mask: Tensor | None = None,  # Keras fills this in from the mask of `token_ids`.
    ) -> tuple[Tensor, Tensor, Tensor]:
        mask = token_ids_mask if mask is None else mask
        length = count(ops.not_equal(token_ids, 0) if mask is None else ops.cast(mask, "bool"))

        segment_starts = ops.arange(ops.shape(weights)[1], dtype="int32") * self.segment_length
        weights = ops.where(segment_starts[None, :] < length[:, None], weights, float("-inf"))
        key = ops.cast(ops.argmax(weights, axis=1), "int32")
        start = ops.minimum(key * self.segment_length - self.segment_length // 4, length - self.window_length)
        start = ops.maximum(start, 0)

        positions = start[:, None] + ops.arange(self.window_length, dtype="int32")[None, :]
        window_mask = positions < length[:, None]
        window = ops.take_along_axis(ops.pad(token_ids, [[0, 0], [0, self.window_length]]), positions, axis=1)
        return ops.where(window_mask, window, ops.zeros_like(window)), window_mask, start

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor | None) -> None:
        return None

    def compute_output_spec(self, token_ids: Tensor, weights: Tensor, **masks: Any) -> tuple[Tensor, ...]:
        shape = (token_ids.shape[0], self.window_length)
        return (
            keras.KerasTensor(shape, token_ids.dtype),
            keras.KerasTensor(shape, "bool"),
            keras.KerasTensor(shape[:1], "int32"),
        )

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "segment_length": self.segment_length}
