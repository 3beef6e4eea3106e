"""Adding up what n-grams say in the sentences where they occur."""

import keras
from keras import ops

from skin_tf.layers.masking import Tensor
from skin_tf.text.inputs import Features


def sum_occurrences(terms: Tensor, kind: str, features: Features) -> Tensor:
    """From `[n-grams, classes]`, a row for each of `<kind>_ids`, to `[batch, sentences, classes]`."""
    entries = features[f"{kind}_entries"]
    if f"{kind}_words" in features:  # See `counting.count_within_words`.
        words = ops.shape(features[f"{kind}_repeats"])[0]
        terms = _sum_rows(terms, entries, features[f"{kind}_holders"], words)
        entries = features[f"{kind}_words"]
    batch, width = ops.shape(features["sentence_ends"])
    sums = _sum_rows(terms, entries, features[f"{kind}_slots"], batch * width)
    return ops.reshape(sums, (batch, width, terms.shape[-1]))


def _sum_rows(table: Tensor, rows: Tensor, segments: Tensor, count: Tensor) -> Tensor:
    """Adds row `rows[i]` of the table to row `segments[i]` of the result."""
    if keras.backend.backend() != "tensorflow":
        return ops.segment_sum(ops.take(table, rows, axis=0), segments, num_segments=count)
    import tensorflow as tf

    # The same as a sparse product, which does not hold a value for each occurrence and class.
    sums = tf.raw_ops.SparseTensorDenseMatMul(
        a_indices=tf.stack([tf.cast(segments, tf.int32), tf.cast(rows, tf.int32)], axis=1),
        a_values=tf.ones(tf.shape(rows), table.dtype),
        a_shape=tf.cast(tf.stack([count, tf.shape(table)[0]]), tf.int64),
        b=table,
    )
    return tf.ensure_shape(sums, [None, table.shape[-1]])
