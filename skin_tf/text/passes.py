"""Working through many texts a part at a time, inside a graph, so that a long history fits in memory.

Tokens and n-grams take up to 100 bytes for each character while they are made, and far less once they are.
"""

from collections.abc import Callable, Mapping

import tensorflow as tf

PASS_BYTES = 2**20  # More than an ordinary batch has, so only a huge one takes a second pass.

Results = dict[str, tf.Tensor]


def fit_one_pass(sizes: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.cast(sizes, tf.int64)) < PASS_BYTES


def in_passes(
    function: Callable[[tf.Tensor, tf.Tensor], Results], texts: tf.Tensor, results: Mapping[str, tf.DType]
) -> Results:
    """`in_runs` for a `function(some_texts, their_places)`."""
    return in_runs(
        lambda first, stop: function(texts[first:stop], tf.range(first, stop)),
        tf.strings.length(texts),
        results,
    )


def in_runs(
    function: Callable[[tf.Tensor, tf.Tensor], Results],
    sizes: tf.Tensor,
    results: Mapping[str, tf.DType],
    pointers: Mapping[str, str] | None = None,
) -> Results:
    """Calls `function(first, stop)` for runs of texts of these sizes, and joins its results end to end.

    Args:
        results: The type of each result. They are vectors, of any length.
        pointers: For a result that holds places in another, that other's name. They are moved along with it.
    """
    passes = tf.cumsum(tf.cast(sizes, tf.int64), exclusive=True) // PASS_BYTES
    later_starts = tf.cast(tf.where(passes[1:] != passes[:-1])[:, 0], tf.int32) + 1
    bounds = tf.concat([[0], later_starts, [tf.size(sizes)]], 0)
    count = tf.size(bounds) - 1

    def one_more(turn: tf.Tensor, parts: dict[str, tf.TensorArray], done: Results) -> tuple:
        made = function(bounds[turn], bounds[turn + 1])
        made = made | {name: made[name] + done[target] for name, target in (pointers or {}).items()}
        parts = {name: part.write(turn, made[name]) for name, part in parts.items()}
        return turn + 1, parts, {name: size + tf.size(made[name]) for name, size in done.items()}

    parts = {
        name: tf.TensorArray(dtype, count, infer_shape=False, element_shape=[None])
        for name, dtype in results.items()
    }
    start = (tf.constant(0), parts, {target: tf.constant(0) for target in (pointers or {}).values()})
    _, parts, _ = tf.while_loop(lambda turn, *_: turn < count, one_more, start, parallel_iterations=1)
    return {name: part.concat() for name, part in parts.items()}
