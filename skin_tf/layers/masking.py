"""Reductions that ignore padding, and stay finite when everything is padding."""

from typing import Any

from keras import ops

Tensor = Any  # A tensor of whichever backend Keras runs on.
Shape = tuple[int | None, ...]

# Finite, so that a row of padding gives zeros and not NaN.
VERY_LOW = -1e9


def masked_softmax(scores: Tensor, mask: Tensor, axis: int) -> Tensor:
    """Softmax in float32 that gives exactly 0 where `mask` is false."""
    scores = ops.where(mask, ops.cast(scores, "float32"), VERY_LOW)
    # Not `ops.softmax`, which warns of an axis of size 1: one window is the usual case here.
    powers = ops.exp(scores - ops.stop_gradient(ops.max(scores, axis=axis, keepdims=True)))
    return ops.where(mask, powers / ops.sum(powers, axis=axis, keepdims=True), 0.0)


def masked_mean(vectors: Tensor, mask: Tensor) -> Tensor:
    """`[batch, n, d]` and `[batch, n]` to `[batch, d]`."""
    weights = ops.cast(mask, "float32")
    weights = weights / ops.maximum(ops.sum(weights, axis=1, keepdims=True), 1.0)
    return ops.einsum("bn,bnd->bd", ops.cast(weights, vectors.dtype), vectors)


def masked_max(vectors: Tensor, mask: Tensor) -> Tensor:
    """`[batch, n, d]` and `[batch, n]` to `[batch, d]`."""
    lowest = ops.cast(-1e4, vectors.dtype)  # Fits float16.
    largest = ops.max(ops.where(mask[:, :, None], vectors, lowest), axis=1)
    return ops.where(ops.any(mask, axis=1, keepdims=True), largest, ops.zeros_like(largest))


def sequence_mask(lengths: Tensor, width: Tensor | int) -> Tensor:
    """`[batch]` lengths to a `[batch, width]` mask."""
    return ops.arange(width, dtype="int32")[None, :] < lengths[:, None]


def count(mask: Tensor) -> Tensor:
    """How many entries of the last axis are true."""
    return ops.sum(ops.cast(mask, "int32"), axis=-1)
