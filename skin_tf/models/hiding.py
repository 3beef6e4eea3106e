"""Hiding a document's best evidence in training, so that the model learns the second best too."""

from keras import ops

from skin_tf.layers.masking import Tensor, count, sequence_mask

HIDDEN_WEIGHT = 0.8  # Hide the heaviest tokens until they hold this much of the weight,
MOST_TOKENS = 0.01  # but no more than this share of the document,
MARGIN = 4  # along with this many tokens on each side.


def without_evidence(token_ids: Tensor, length: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the ids and lengths with the heaviest tokens cut out. A row of zero `weights` stays whole."""
    width = ops.shape(weights)[1]
    ranked = -ops.sort(-weights, axis=1)
    needed = count(ops.cumsum(ranked, axis=1) < HIDDEN_WEIGHT) + 1
    allowed = ops.maximum(ops.cast(ops.cast(length, "float32") * MOST_TOKENS, "int32"), 1)
    lightest = ops.take_along_axis(ranked, ops.minimum(needed, allowed)[:, None] - 1, axis=1)
    heavy = ops.cast(ops.logical_and(weights >= lightest, weights > 0), "float32")
    near = ops.max_pool(heavy[..., None], 2 * MARGIN + 1, strides=1, padding="same")[..., 0] > 0
    near = ops.logical_and(near, sequence_mask(length, width))
    # A short note may be nothing but evidence.
    hidden = ops.logical_and(near, (2 * count(near) <= length)[:, None])
    order = ops.argsort(ops.arange(width, dtype="int32") + width * ops.cast(hidden, "int32"), axis=1)
    return ops.take_along_axis(token_ids, order, axis=1), length - count(hidden)
