"""From the skimmer's weights to the key windows, and to the tokens that the reader gets."""

import numpy as np
from keras import ops

from skin_tf.layers import KeySegmentSelector
from skin_tf.layers.masking import Tensor, count, masked_softmax, sequence_mask

EXCERPT_REACH = 20  # A token's weight spreads this far to each side, so that excerpts are phrases.
# Repeated text gives weights that differ by rounding alone. A slight lean to the earlier one decides
# between them, so that the batch does not.
_LEAN_PER_TOKEN = 5e-7


def key_windows(
    selector: KeySegmentSelector, token_ids: Tensor, length: Tensor, support: Tensor, how_many: int
) -> dict[str, Tensor]:
    """Applies Algorithm 1 `how_many` times, each time favouring the questions that still lack a window.

    Args:
        support: How much each segment matters to each question, `[batch, segments, questions]`.

    Returns:
        Each window's `first` and `stop` token and its key `segment`, all `[batch, how_many]`, best first.
        `stop` is 0 where a short document has run out of windows.
    """
    token_mask = sequence_mask(length, ops.shape(token_ids)[1])
    starts = ops.arange(ops.shape(support)[1], dtype="int32")[None, :] * selector.segment_length
    stops = ops.minimum(starts + selector.segment_length, length[:, None])
    unseen = starts < length[:, None]
    support = support * _lean(starts)[..., None]
    total, windows = ops.sum(support, axis=2), []
    for _ in range(how_many):
        weights = ops.where(unseen, ops.sum(support, axis=2), -1.0)
        _, window_mask, first = selector(token_ids, weights, mask=token_mask)
        segment = ops.cast(ops.argmax(weights, axis=1), "int32")
        stop = ops.where(ops.any(unseen, axis=1), first + count(window_mask), 0)
        windows.append({"first": first, "stop": stop, "segment": segment})

        unseen = ops.logical_and(unseen, ops.logical_or(starts < first[:, None], stops > stop[:, None]))
        taken = ops.take_along_axis(support, segment[:, None, None], axis=1)
        support *= 1 - 0.9 * taken / ops.maximum(ops.max(support, axis=1, keepdims=True), 1e-30)
    found = {name: ops.stack([window[name] for window in windows], axis=1) for name in windows[0]}
    merit = ops.where(found["stop"] > 0, gather_tokens(total, found["segment"]), -1.0)
    best_first = ops.cast(ops.argsort(-merit, axis=1), "int32")
    return {name: gather_tokens(values, best_first) for name, values in found.items()}


def token_weights(token_scores: Tensor, length: Tensor, relevance: Tensor) -> Tensor:
    """Each token's share of the attention, `[batch, tokens]`, with the queries mixed by `relevance`."""
    mask = sequence_mask(length, ops.shape(token_scores)[1])[..., None]
    return ops.sum(masked_softmax(token_scores, mask, axis=1) * relevance[:, None, :], axis=2)


def phrase_weights(weights: Tensor, length: Tensor) -> Tensor:
    """`[batch, tokens]` smoothed over neighbours: above 0 for each token, and 0 for padding."""
    kernel = np.hanning(2 * EXCERPT_REACH + 1).astype("float32")[:, None, None]
    smooth = ops.conv(weights[..., None], kernel, padding="same")[..., 0] + 1e-20
    width = ops.shape(weights)[1]
    return ops.where(sequence_mask(length, width), smooth * _lean(ops.arange(width)[None, :]), 0.0)


def heaviest(weights: Tensor, most: int) -> tuple[Tensor, Tensor]:
    """The positions of up to `most` positive `weights`, `[batch, rows, tokens]`, in order, and their mask."""
    width = ops.shape(weights)[2]
    values, positions = ops.top_k(ops.pad(weights, [[0, 0], [0, 0], [0, most]]), most)
    positions = ops.sort(ops.where(values > 0, ops.cast(positions, "int32"), width), axis=2)
    return ops.where(positions < width, positions, 0), positions < width


def gather_tokens(values: Tensor, positions: Tensor) -> Tensor:
    """`values[b, positions[b, ...]]`, for `values` of shape `[batch, tokens, ...]`."""
    batch, width, *rest = ops.shape(values)
    rows = ops.reshape(ops.arange(batch, dtype="int32") * width, (-1,) + (1,) * (len(positions.shape) - 1))
    return ops.take(ops.reshape(values, (batch * width, *rest)), rows + positions, axis=0)


def _lean(positions: Tensor) -> Tensor:
    return ops.exp(-_LEAN_PER_TOKEN * ops.cast(positions, "float32"))
