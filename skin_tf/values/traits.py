"""What speaks for each option beside its score: how it stands to the other candidates and options."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

NEVER = -1e4  # The score of padding.
# The order is part of the stored format.
MEASURES = (
    *("score", "zero", "zero against", "sums agree", "left out"),
    *("pooled", "pooled zero", "rivals before", "rivals above", "is a term", "is a total"),
    *("is a sum", "sum's score", "weakest term", "terms", "is written"),
    *("repeated terms", "spread", "mixed", "one term counts"),
)


class Best(NamedTuple):
    """Each document's best candidates, best first: `[batch, best, ...]`."""

    values: tf.Tensor
    scores: tf.Tensor
    places: tf.Tensor
    settings: tf.Tensor


def measures_of(best: Best, answers: tf.Tensor, terms: tf.Tensor, is_sum: np.ndarray) -> tf.Tensor:
    """`[batch, options, MEASURES]`. Option 0 is "not stated", and the candidates themselves follow it.

    Args:
        answers: Each option's value.
        terms: `[batch, options, best]`: the candidates that each is made of, or chosen among.
    """
    values, scores = best.values, best.scores
    flags, size = _real(terms), values.shape[1]
    count = tf.reduce_sum(flags, 2)
    mean = tf.reduce_sum(tf.where(terms, scores[:, None], 0), 2) / tf.maximum(count, 1)
    strongest = tf.reduce_max(tf.where(terms, scores[:, None], NEVER), 2)
    equal = (answers[:, :, None] == values[:, None]) & (scores > NEVER)[:, None]
    shares = tf.where(equal, tf.nn.softmax(scores)[:, None], 0)
    strength = tf.where((count > 1) & is_sum, tf.exp(tf.minimum(mean - scores[:, :1], 0)), 0)

    is_zero, counts = _real(answers == 0), values != 0
    best_other = tf.clip_by_value(tf.reduce_max(tf.where(counts, scores, NEVER), 1, keepdims=True), -6, 4)
    agreeing = tf.where(answers[:, :, None] == answers[:, None], strength[:, None], 0)
    elsewhere = (flags @ _alike(best.places[..., 0]) == 0) & ~equal & counts[:, None]
    of_all = {
        "score": tf.where(is_sum, mean, strongest),
        "zero": is_zero,
        "zero against": is_zero * best_other / 2,
        "sums agree": tf.math.log1p(tf.reduce_sum(agreeing, 2)),
        "left out": tf.math.log1p(tf.reduce_sum(tf.where(elsewhere, tf.sigmoid(scores)[:, None], 0), 2)),
    }
    of_sums = _of_sums(best, terms, mean) | {"is written": tf.sqrt(tf.reduce_sum(shares, 2))}
    of_candidates = _of_candidates(best, answers, terms, strength, shares[:, 1 : 1 + size])
    measures = {name: each * (np.arange(len(is_sum)) > 0) for name, each in of_all.items()}
    measures |= {name: each * is_sum for name, each in of_sums.items()}
    others = [[0, 0], [1, len(is_sum) - size - 1]]
    measures |= {name: tf.pad(each, others) for name, each in of_candidates.items()}
    return tf.stack([measures[name] for name in MEASURES], 2)


def _of_candidates(
    best: Best, answers: tf.Tensor, terms: tf.Tensor, strength: tf.Tensor, shares: tf.Tensor
) -> dict[str, tf.Tensor]:
    """`strength` is each sum's, and `shares` has the softmax of the candidates that equal each."""
    values, scores = best.values, best.scores
    rivalry = tf.exp(tf.minimum(scores[:, None] - scores[:, :, None], 0) / 2)
    rivalry *= tf.nn.relu(1 + (scores - scores[:, :1]) / 6)[:, None]

    def rivals(order: tf.Tensor) -> tf.Tensor:
        return tf.math.log1p(tf.reduce_sum(tf.where(order[:, None] > order[:, :, None], rivalry, 0), 2))

    def in_sum(flags: tf.Tensor) -> tf.Tensor:
        return tf.reduce_max(tf.where(terms & flags, strength[:, :, None], 0), 1)

    pooled = tf.math.log((tf.reduce_sum(shares, 2) + 1e-9) / (tf.reduce_max(shares, 2) + 1e-9))
    # In "5", "7" and "12 in all", the total is half of the sum.
    is_half = (answers[:, :, None] == 2 * values[:, None]) & (values != 0)[:, None]
    return {
        "pooled": pooled,
        "pooled zero": pooled * _real(values == 0),
        "rivals before": rivals(-best.places[..., 2]),
        "rivals above": rivals(values),
        "is a term": in_sum(answers[:, :, None] != values[:, None]),
        "is a total": in_sum(is_half & (tf.reduce_sum(_real(terms), 2, keepdims=True) > 2)),
    }


def _of_sums(best: Best, terms: tf.Tensor, mean: tf.Tensor) -> dict[str, tf.Tensor]:
    flags, starts = _real(terms), best.places[:, None, :, 2]
    count = tf.maximum(tf.reduce_sum(flags, 2), 2)
    weakest = tf.reduce_min(tf.where(terms, best.scores[:, None], -NEVER), 2)
    repeated = flags * _real(flags @ _alike(best.values) > 1.5) * _real(best.values > 1)[:, None]
    last = tf.reduce_max(tf.where(terms, starts, 0), 2)
    first = tf.reduce_min(tf.where(terms, starts, last[..., None]), 2)
    return {
        "is a sum": tf.ones_like(mean),
        "sum's score": (mean - best.scores[:, :1]) / 2,
        "weakest term": (weakest - mean) / 2,
        "terms": tf.math.log(count / 2),
        "repeated terms": tf.reduce_sum(repeated, 2) / count,
        "spread": tf.math.log1p(_real(last - first) / (count - 1) / 100),
        "mixed": 1 - tf.reduce_sum(flags * (flags @ _alike(best.settings[..., 0])), 2) / count**2,
        "one term counts": _real(tf.reduce_sum(flags * _real(best.values != 0)[:, None], 2) < 2),
    }


def _alike(of: tf.Tensor) -> tf.Tensor:
    return _real(of[:, :, None] == of[:, None])


def _real(tensor: tf.Tensor) -> tf.Tensor:
    return tf.cast(tensor, tf.float32)
