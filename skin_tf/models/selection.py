"""From the skimmer's weights to the key windows, and to the tokens that the reader gets."""

import numpy as np
from keras import ops

from skin_tf.encoders.spec import most_tokens
from skin_tf.layers import KeySegmentSelector
from skin_tf.layers.masking import Tensor, count, sequence_mask
from skin_tf.parts.spec import ModelSpec
from skin_tf.text.inputs import Features

EXCERPT_REACH = 20  # A token's weight spreads this far to each side, so that excerpts are phrases.
# Repeated text gives weights that differ by rounding alone. A slight lean to the earlier one decides
# between them, so that the batch does not.
_LEAN_PER_TOKEN = 5e-7


def key_windows(selector: KeySegmentSelector, features: Features, support: Tensor, how_many: int) -> Features:
    """Applies Algorithm 1 `how_many` times, each time favouring the questions that still lack a window.

    Args:
        support: How much each segment matters to each question, `[batch, segments, questions]`.

    Returns:
        `window_first`, `window_stop` and the key `window_segment`, all `[batch, how_many]`, best first.
        `window_stop` is 0 where a short document has run out of windows. `skimmed_length` is `length`.
    """
    token_ids, length = features["token_ids"], features["length"]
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
    windows_found = {f"window_{name}": gather_tokens(values, best_first) for name, values in found.items()}
    return windows_found | {"skimmed_length": length}


def window_evidence(skim: Features, probabilities: Tensor, segment_length: int) -> Features:
    """`_first` and `_stop` token and `_score` of each key window (`evidence`) and of each `segment`."""
    keys, shares = skim["window_segment"], skim["segment_shares"]
    leaning = ops.sigmoid(gather_tokens(skim["segment_logits"], keys))
    support = gather_tokens(skim["segment_weights"], keys) * leaning * probabilities[:, None, :]
    first = ops.cumsum(ops.ones_like(shares, dtype="int32"), axis=1) * segment_length - segment_length
    return {
        "evidence_first": skim["window_first"],
        "evidence_stop": skim["window_stop"],
        "evidence_score": gather_tokens(shares, keys),
        "evidence_class": ops.cast(ops.argmax(support, axis=2), "int32"),
        "segment_first": first,
        "segment_stop": ops.minimum(first + segment_length, skim["skimmed_length"][:, None]),
        "segment_score": shares,
    }


def window_positions(skim: Features, window_length: int) -> Tensor:
    """The key windows' tokens, `[batch, windows, window_length]`: -1 for padding, or if it is not read."""
    positions = skim["window_first"][..., None] + ops.arange(window_length, dtype="int32")
    stops = (
        ops.where(skim["read"][:, None], skim["window_stop"], 0) if "read" in skim else skim["window_stop"]
    )
    return ops.where(positions < stops[..., None], positions, -1)


def readers_tokens(
    features: Features, positions: Tensor, spec: ModelSpec, token_shares: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """The reader's ids for the skimmer's tokens at `positions`, their mask, and the position of each."""
    if "second_token_ids" not in features:
        chosen = ops.maximum(positions, 0)
        return gather_tokens(features["token_ids"], chosen), positions >= 0, chosen

    # Its own tokens of the same characters. Should they be too many, the least attended are left out.
    owners, length = features["second_owners"], features["length"]
    if token_shares is None:
        token_shares = ops.cast(sequence_mask(length, ops.shape(features["token_ids"])[1]), "float32")
    is_chosen = ops.any(ops.equal(owners[:, None, :, None], positions[:, :, None, :]), axis=3)
    is_token = sequence_mask(features["second_length"], ops.shape(owners)[1])[:, None]
    weights = gather_tokens(phrase_weights(token_shares, length), owners)[:, None]
    # Rows are padded to this, so a long-context encoder's own limit would be far too many.
    most = min(most_tokens(spec.encoders["read_encoder"].architecture), max(510, 2 * positions.shape[-1]))
    own = heaviest(ops.where(ops.logical_and(is_chosen, is_token), weights, 0.0), most)
    chosen = ops.maximum(own, 0)
    return gather_tokens(features["second_token_ids"], chosen), own >= 0, gather_tokens(owners, chosen)


def phrase_weights(weights: Tensor, length: Tensor) -> Tensor:
    """`[batch, tokens]` smoothed over neighbours: above 0 for each token, and 0 for padding."""
    kernel = np.hanning(2 * EXCERPT_REACH + 1).astype("float32")[:, None, None]
    smooth = ops.conv(weights[..., None], kernel, padding="same")[..., 0] + 1e-20
    width = ops.shape(weights)[1]
    return ops.where(sequence_mask(length, width), smooth * _lean(ops.arange(width)[None, :]), 0.0)


def heaviest(weights: Tensor, most: int) -> Tensor:
    """The positions of up to `most` positive `weights`, `[batch, rows, tokens]`, in order, then -1."""
    width = ops.shape(weights)[2]
    values, positions = ops.top_k(ops.pad(weights, [[0, 0], [0, 0], [0, most]]), most)
    positions = ops.sort(ops.where(values > 0, ops.cast(positions, "int32"), width), axis=2)
    return ops.reshape(ops.where(positions < width, positions, -1), (*ops.shape(weights)[:2], most))


def gather_tokens(values: Tensor, positions: Tensor) -> Tensor:
    """`values[b, positions[b, ...]]`, for `values` of shape `[batch, tokens, ...]`."""
    batch, width, *rest = ops.shape(values)
    rows = ops.reshape(ops.arange(batch, dtype="int32") * width, (-1,) + (1,) * (len(positions.shape) - 1))
    return ops.take(ops.reshape(values, (batch * width, *rest)), rows + positions, axis=0)


def _lean(positions: Tensor) -> Tensor:
    return ops.exp(-_LEAN_PER_TOKEN * ops.cast(positions, "float32"))
