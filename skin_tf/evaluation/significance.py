"""Whether one model's lead over another, on the same documents, is more than noise."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from skin_tf.errors import UserError
from skin_tf.evaluation.counts import f1
from skin_tf.evaluation.outcomes import Outcomes

PERMUTATIONS = 9999
_SWAPS_AT_ONCE = 1_000_000


def paired_test(first: Sequence[Outcomes], second: Sequence[Outcomes], *, seed: int = 0) -> float:
    """Returns the two-sided p-value for a difference in accuracy, or in micro-F1 if multi-label.

    Each argument holds one model's outcomes, one for each training seed. If the models were equally
    good, swapping their answers on any documents would give as large a difference as the one seen.
    A document's seeds are pooled and swapped together: they are not independent evidence. Nor are the
    documents of one group.
    """
    if not all(np.array_equal(each.targets, first[0].targets) for each in [*first, *second]):
        raise UserError("The models were scored on different documents. Compare them on one test set.")
    ours, theirs = _counts(first), _counts(second)
    our_total, their_total = ours.sum(axis=1, keepdims=True), theirs.sum(axis=1, keepdims=True)
    changes = (theirs - ours)[:, (theirs != ours).any(axis=0)]  # [3, units where the models differ]
    differing = changes.shape[1]
    if differing < 2:
        return 1.0

    def gap(signs: np.ndarray, axis: int) -> np.ndarray:
        moved = changes @ np.atleast_2d(signs < 0).T
        gaps = np.abs(np.nan_to_num(f1(our_total + moved)) - np.nan_to_num(f1(their_total - moved)))
        return gaps.round(12).reshape(signs.shape[:-1])  # Rounding errors must not break a tie.

    result = stats.permutation_test(
        (np.ones(differing, np.float32),),
        gap,
        permutation_type="samples",  # With one sample, this flips signs.
        n_resamples=PERMUTATIONS,
        batch=max(1, _SWAPS_AT_ONCE // differing),
        alternative="greater",
        rng=seed,
    )
    return float(result.pvalue)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction: among many tests, some would pass by luck."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1).tolist()


def _counts(seeds: Sequence[Outcomes]) -> np.ndarray:
    """Each unit's true positives, false positives and false negatives, averaged over seeds."""
    return seeds[0].by_unit(np.mean([each.counts().sum(axis=2) for each in seeds], axis=0).T).T
