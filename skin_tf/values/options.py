"""The answers that a document's best candidates allow: each alone, their sums, the largest, or none.

All is dense, `[batch, options]`, and of a fixed size. Training calls the same functions as prediction.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from skin_tf.values.candidates import SETTINGS
from skin_tf.values.traits import MEASURES, NEVER, Best, measures_of
from skin_tf.values.units import rounded

BEST = 32  # Candidates that are kept of each document, and so the most terms in a sum.
ALTERNATIVES = 5
_LEAST_SCORE = -3.0  # If the scorer gives no candidate even one chance in 20, nothing is stated.
_GROUPS = 3  # Sums for each setting and margin.
_SUM_MARGINS = (2.0, 5.0)  # How far a term's score may lie below the best one's.
_MARGINS = (1.0, 2.5, 4.0)  # The same, for the rivals that `RULES` choose among.
RULES = ("sum", "largest", "smallest", "first", "latest")

# Each option's type. Option 0 is "not stated".
_NAMES = ["none", *["candidate"] * BEST]
_NAMES += [
    f"sum {each} {margin}" for each in range(SETTINGS) for margin in _SUM_MARGINS for _ in range(_GROUPS)
]
_NAMES += [f"{rule} {margin}" for margin in _MARGINS for rule in RULES]
_TYPES = list(dict.fromkeys(_NAMES))
TRAITS = (*_TYPES, *MEASURES, *RULES)
SIZES = (0, 0.5, 1.5, 3.5, 9.5)  # The bands of size that hints can favour. One more is for "not stated".
BANDS = len(SIZES) + 2


class Options(NamedTuple):
    values: tf.Tensor  # NaN for "not stated".
    valid: tf.Tensor
    traits: tf.Tensor  # `[batch, options, TRAITS]`.
    bands: tf.Tensor
    terms: tf.Tensor  # `[batch, options, BEST]`: which of the best candidates each rests on.
    scores: tf.Tensor  # `[batch, BEST]`, best first.
    places: tf.Tensor  # `[batch, BEST, 4]`.


def usual_weights() -> np.ndarray:
    """Where training starts: a candidate counts by its score, and a sum or a rule must earn its place."""
    weights = dict.fromkeys(TRAITS, 0.0) | dict.fromkeys(RULES, -3.0) | {"score": 1.0, "is a sum": -2.0}
    return np.array(list(weights.values()), "float32")


def options_of(
    rows: tf.Tensor,
    values: tf.Tensor,
    scores: tf.Tensor,
    places: tf.Tensor,
    settings: tf.Tensor,
    batch: tf.Tensor,
) -> Options:
    """Takes the fields of `Candidates`, with values in the column's unit."""
    best = _best(rows, scores, batch)
    values, scores, places, settings = (
        tf.gather(tf.concat([each, tf.fill([1, *each.shape[1:]], tf.constant(blank, each.dtype))], 0), best)
        for each, blank in ((values, 0), (scores, NEVER), (places, -1), (settings, -1))
    )
    real, can_add = scores > NEVER, settings[..., 0] >= 0
    alone = tf.eye(BEST, batch_shape=[batch], dtype=tf.bool) & real[:, None]
    sums = _same_setting(scores, settings)
    ruled, rule_values, rivals = _ruled(values, scores, places, can_add)

    terms = tf.concat([tf.zeros_like(alone[:, :1]), alone, sums, ruled], 1)
    answers = tf.concat([values[:, :1] * np.nan, values, _total(values, sums), rule_values], 1)
    counted = tf.concat([terms[:, : -ruled.shape[1]], rivals], 1)
    count = tf.reduce_sum(tf.cast(counted, tf.float32), 2)
    is_sum, is_single = (np.char.startswith(_NAMES, each) for each in ("sum", "candidate"))
    is_none = np.array(_NAMES) == "none"
    has_terms = count >= np.where(is_single, 1, 2).astype("float32")
    valid = is_none | (has_terms & (scores[:, :1] >= _LEAST_SCORE))

    measures = measures_of(Best(values, scores, places, settings), answers, counted, is_sum)
    kinds = [[float(name == each) for each in _TYPES] for name in _NAMES]
    rules = [[float(name.rpartition(" ")[0] == each) for each in RULES] for name in _NAMES]
    kinds, rules = (tf.tile(tf.constant(each, tf.float32)[None], [batch, 1, 1]) for each in (kinds, rules))
    traits = tf.concat([kinds, measures, rules], 2)
    bands = tf.reduce_sum(tf.cast(answers[..., None] > np.array(SIZES), tf.int32), 2)
    traits = tf.where(valid[..., None], traits, 0)
    return Options(answers, valid, traits, tf.where(is_none, BANDS - 1, bands), terms, scores, places)


def _best(rows: tf.Tensor, scores: tf.Tensor, batch: tf.Tensor) -> tf.Tensor:
    """`[batch, BEST]`: each document's best candidates, and then the place after the last of all."""
    order = tf.argsort(scores, direction="DESCENDING", stable=True)
    order = tf.gather(order, tf.argsort(tf.gather(rows, order), stable=True))
    bounds, size = tf.searchsorted(rows, tf.range(batch + 1)), tf.size(rows)
    ranks = bounds[:-1, None] + tf.range(BEST)
    return tf.gather(tf.concat([order, [size]], 0), tf.where(ranks < bounds[1:, None], ranks, size))


def _same_setting(scores: tf.Tensor, settings: tf.Tensor) -> tf.Tensor:
    """The terms of the best few groups that share a setting, such as every number after "0/"."""
    sums = []
    for setting in tf.unstack(settings, SETTINGS, axis=2):
        same = (setting[:, :, None] == setting[:, None]) & (setting >= 0)[:, None]
        leads = ~tf.reduce_any(same & np.tri(BEST, k=-1, dtype=bool), 2)
        leads &= tf.reduce_sum(tf.cast(same, tf.int32), 2) > 1
        top, leaders = tf.math.top_k(tf.where(leads, scores, NEVER), _GROUPS)
        members = tf.gather(same, leaders, batch_dims=1) & (top > NEVER)[..., None]
        sums += [members & (scores[:, None] >= top[..., None] - margin) for margin in _SUM_MARGINS]
    return tf.concat(sums, 1)


def _ruled(
    values: tf.Tensor, scores: tf.Tensor, places: tf.Tensor, can_add: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """For each margin and each of `RULES`: the terms to show, the value, and the rivals that were weighed."""
    rivals = scores[:, None] >= scores[:, :1, None] - np.array(_MARGINS, "float32")[:, None]
    rivals &= (scores > NEVER)[:, None]
    # "Eight nodes (0/8)" says 8 once.
    repeats = (values[:, :, None] == values[:, None]) & (places[:, :, None, 0] == places[:, None, :, 0])
    added = rivals & (can_add & ~tf.reduce_any(repeats & np.tri(BEST, k=-1, dtype=bool), 2))[:, None]
    starts = tf.cast(places[..., 2], tf.float64)
    orders = tf.stack([values, -values, -starts, starts], 1)
    chosen = tf.argmax(tf.where(rivals[:, :, None], orders[:, None], -np.inf), 3, tf.int32)
    only = tf.range(BEST) == chosen[..., None]
    terms = tf.stack([added, rivals, rivals, only[:, :, 2], only[:, :, 3]], 2)
    answers = tf.concat([_total(values, added)[..., None], tf.gather(values, chosen, batch_dims=1)], 2)
    weighed, size = tf.stack([added, *[rivals] * 4], 2), len(_MARGINS) * len(RULES)
    return (
        tf.reshape(terms, [-1, size, BEST]),
        tf.reshape(answers, [-1, size]),
        tf.reshape(weighed, [-1, size, BEST]),
    )


def _total(values: tf.Tensor, terms: tf.Tensor) -> tf.Tensor:
    return rounded(tf.reduce_sum(tf.where(terms, values[:, None], 0), 2))


def chances_of(options: Options, hints: tf.Tensor, weights: tf.Tensor, hint_weights: tf.Tensor) -> tf.Tensor:
    """Each option's probability."""
    favour = tf.reduce_sum(hints[:, :, None] * hint_weights, 1)
    logits = tf.reduce_sum(options.traits * weights, 2) + tf.gather(favour, options.bands, batch_dims=1)
    return tf.nn.softmax(tf.where(options.valid, logits, NEVER))


class Verdict(NamedTuple):
    """The likeliest values, best first, and the option that does most for the first."""

    values: tf.Tensor
    chances: tf.Tensor
    option: tf.Tensor
    signs: tf.Tensor  # `[batch, SIGNS]`, which calibration weighs.


SIGNS = 6


def verdict_of(options: Options, chances: tf.Tensor) -> Verdict:
    """Options that give the same value add up."""
    size = len(_NAMES)
    same = (options.values[:, :, None] == options.values[:, None]) | np.eye(size, dtype=bool)
    pooled = tf.where(same & options.valid[:, None], chances[:, None], -1)
    speaks = (tf.argmax(pooled, 2, tf.int32) == tf.range(size)) & options.valid
    totals = tf.where(speaks, tf.reduce_sum(tf.maximum(pooled, 0), 2), -1)
    top, which = tf.math.top_k(totals, ALTERNATIVES + 2)
    values = tf.where(top >= 0, tf.gather(options.values, which, batch_dims=1), np.nan)

    chance = tf.clip_by_value(top[:, 0], 1e-4, 1 - 1e-4)
    odds, stated = tf.math.log(chance / (1 - chance)), tf.cast(which[:, 0] > 0, tf.float32)
    support = tf.clip_by_value(options.scores[:, 0], -8, 8) / 4
    is_zero = tf.cast(values[:, 0] == 0, tf.float32)
    signs = [stated, stated * odds, stated * support, is_zero, 1 - stated, (1 - stated) * odds]
    return Verdict(values, tf.maximum(top, 0), which[:, 0], tf.stack(signs, 1))


def usual_calibration() -> np.ndarray:
    """Weights of the signs that leave a chance as it is."""
    return np.array([0, 1, 0, 0, 0, 1], "float32")
