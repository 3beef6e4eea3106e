"""Cutting documents into rows for an encoder, and spending no time on the empty ones."""

from collections.abc import Callable

import keras
from keras import ops, tree

from skin_tf.layers.masking import Tensor, count, sequence_mask

# About this many hidden values a pass keeps a CPU's caches warm and memory flat, whatever the batch.
VALUES_PER_PASS = 2**19


def split_into_segments(token_ids: Tensor, length: Tensor, segment_length: int) -> tuple[Tensor, Tensor]:
    """`[batch, tokens]` to `[batch, segments, segment_length]`, padded with zeros, and their mask."""
    batch, tokens = ops.shape(token_ids)
    segments = (tokens + segment_length - 1) // segment_length
    padded = ops.pad(token_ids, [[0, 0], [0, segments * segment_length - tokens]])
    mask, shape = sequence_mask(length, segments * segment_length), (batch, segments, segment_length)
    return ops.reshape(padded, shape), ops.reshape(mask, shape)


def merge_axes(values: Tensor, first: int) -> Tensor:
    """Joins axis `first` and the next."""
    shape = ops.shape(values)
    return ops.reshape(values, (*shape[:first], shape[first] * shape[first + 1], *shape[first + 2 :]))


def map_rows(
    function: Callable[..., Tensor],
    mask: Tensor,
    *values: Tensor,
    rows_per_pass: int | None,
    stand_in: Callable[..., Tensor],
) -> Tensor:
    """Calls `function(mask, *values)` on the rows that hold a token, and gives zeros for the others.

    Args:
        function: Maps tensors `[rows, ...]` to a structure of float tensors `[rows, ...]`.
        mask: `[batch, n, tokens]`, false for padding.
        values: Tensors `[batch, n, ...]`.
        rows_per_pass: The most rows to hand over at once; `None` for all, as training needs.
        stand_in: A cheap function with results of the same shapes, which saves tracing the real one twice.

    Returns:
        The function's structure, with tensors `[batch, n, ...]`.
    """
    batch, n = ops.shape(mask)[:2]
    inputs = [merge_axes(value, 0) for value in (mask, *values)]
    lengths = count(inputs[0])
    # Longest first, so that each pass holds rows of like length and the encoder can cut their padding.
    live = ops.cast(ops.argsort(-lengths), "int32")
    if keras.backend.backend() == "jax":  # Its compiler needs shapes that do not depend on the data.
        rows_per_pass = None
    else:
        live = live[: ops.maximum(count(lengths > 0), 1)]

    def run(rows: Tensor, function: Callable[..., Tensor] = function) -> Tensor:
        return function(*(ops.take(value, rows, axis=0) for value in inputs))

    def put_back(packed: Tensor) -> Tensor:
        rest = ops.shape(packed)[1:]
        is_live = ops.reshape(ops.take(lengths, live) > 0, (-1,) + (1,) * len(rest))
        packed = packed * ops.cast(is_live, packed.dtype)
        return ops.reshape(ops.scatter(live[:, None], packed, (batch * n, *rest)), (batch, n, *rest))

    if rows_per_pass is None:
        return tree.map_structure(put_back, run(live))
    return tree.map_structure(put_back, _in_passes(run, live, rows_per_pass, run(live[:1], stand_in)))


def _in_passes(run: Callable[[Tensor], Tensor], rows: Tensor, size: int, example: Tensor) -> Tensor:
    # A zero that tracing cannot see through, or the loop's results would be fixed at no rows.
    nothing = [each[: 0 * rows[0]] for each in tree.flatten(example)]

    def one_more(start: Tensor, *done: Tensor) -> tuple[Tensor, ...]:
        more = tree.flatten(run(rows[start : start + size]))
        return start + size, *(ops.concatenate(pair) for pair in zip(done, more, strict=True))

    _, *done = ops.while_loop(lambda start, *_: start < ops.shape(rows)[0], one_more, (0, *nothing))
    return tree.pack_sequence_as(example, done)
