"""95% intervals that never have zero width.

Resampling can only redraw what was seen: two right documents give two right documents every time. So each
interval also reaches as far as a kind of document that the sample happened to miss could move the score.
"""

import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import stats

from skin_tf.evaluation import bootstrap
from skin_tf.evaluation.counts import ratio
from skin_tf.evaluation.outcomes import Outcomes
from skin_tf.evaluation.tables import METRIC_TITLES

CLASS_METRICS = ("precision", "recall", "specificity", "f1")
_Z = float(stats.norm.ppf(0.975))
_DRAWS_AT_ONCE = 1_000_000

Interval = list[float] | None


def score_intervals(
    outcomes: Outcomes, scores: Mapping[str, Any], seed: int
) -> tuple[dict[str, Interval], list[dict[str, Interval]]]:
    """The intervals of the overall scores, and those of each class. Every document must be labelled."""
    samples, units = bootstrap.resample(outcomes, seed), units_behind(outcomes)
    # Log loss has no upper limit. A missed document is taken to add the loss of a blind guess.
    highest = {"log_loss": scores["log_loss"] + math.log(2 if outcomes.multi_label else len(outcomes.names))}
    overall = {
        name: widen(bootstrap.interval(samples[name]), scores[name], units[name], highest.get(name, 1.0))
        for name in METRIC_TITLES
        if name in samples
    }
    by_class = [
        {
            name: widen(bootstrap.interval(samples[name][column]), each[name], units[name][column])
            for name in CLASS_METRICS
        }
        for column, each in enumerate(scores["per_class"].values())
    ]
    return overall, by_class


def ratio_interval(
    outcomes: Outcomes, numerators: np.ndarray, denominators: np.ndarray, seed: int
) -> Interval:
    """The interval of `sum(numerators) / sum(denominators)`, to which each document gives one pair."""
    pairs = outcomes.by_unit(np.column_stack([numerators, denominators]).astype(float))
    above, below = pairs[pairs[:, 1] > 0].T
    if not len(below):
        return None
    value = float(above.sum() / below.sum())
    if (below == below[0]).all() and np.isin(above, [0, below[0]]).all():  # A plain count of successes.
        wilson = stats.binomtest(int((above > 0).sum()), len(below)).proportion_ci(method="wilson")
        return [float(wilson.low), float(wilson.high)]
    if len(below) == 1:
        return widen([value, value], value, 1)
    with warnings.catch_warnings(action="ignore", category=stats.DegenerateDataWarning):
        result = stats.bootstrap(
            (above, below),
            lambda above, below, axis: ratio(above.sum(axis), below.sum(axis)),
            paired=True,
            n_resamples=bootstrap.RESAMPLES,
            batch=max(1, _DRAWS_AT_ONCE // len(below)),
            method="percentile",
            rng=seed,
        )
    return widen(list(result.confidence_interval), value, len(below))


def widen(bounds: Interval, value: float | None, units: int, highest: float = 1.0) -> Interval:
    """Stretches `bounds` to the score that missed documents would give, were they all wrong or all right.

    Their share is the upper end of Wilson's interval for something that was never seen in `units` draws.
    """
    if bounds is None or value is None:
        return None
    missed = _Z**2 / (int(units) + _Z**2)
    return [
        float(min(bounds[0], value - missed * value)),
        float(max(bounds[1], value + missed * (highest - value))),
    ]


def units_behind(outcomes: Outcomes) -> dict[str, Any]:
    """How many independent units each score rests on. A score of each class has a count for each."""

    def count(marks: Any) -> Any:
        return (outcomes.by_unit(marks) > 0).sum(axis=0)

    positive, negative = outcomes.positive, outcomes.targets == 0
    given = outcomes.predicted & outcomes.known
    rarer_side = np.where(positive.sum(axis=0) <= negative.sum(axis=0), positive, negative)
    return {
        **dict.fromkeys(["accuracy", "ece", "log_loss"], count(outcomes.known.any(axis=1))),
        **dict.fromkeys(["micro_f1", "macro_f1"], count((positive | given).any(axis=1))),
        "auroc": count(rarer_side.any(axis=1)),
        "precision": count(given),
        "recall": count(positive),
        "specificity": count(negative),
        "f1": count(positive | given),
    }
