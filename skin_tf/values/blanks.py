"""Which blank documents are silent about a field. The others may well state it, and teach nothing."""

import numpy as np

from skin_tf.values.candidates import Candidates
from skin_tf.values.clues import SLOTS, Slot

_WEAKEST_SHARE, _MARGIN = 0.05, 1.5
_FEWEST_VALUES = 10  # With fewer, any word may be beside all of them by chance.
_BESIDE_SHARE, _PRESENT_SHARE = 0.9, 0.97
_BLANK_SHARE = 0.25


def too_weak(found: Candidates, scores: np.ndarray, has_value: np.ndarray) -> np.ndarray:
    """The documents whose best candidate is well below that of nearly every document with a value."""
    if not has_value.any():
        return has_value
    best = np.full(len(has_value), -np.inf)
    np.maximum.at(best, found.rows, scores)
    return best < np.quantile(best[has_value], _WEAKEST_SHARE) - _MARGIN


def without_key_word(
    found: Candidates, scores: np.ndarray, has_value: np.ndarray, blanks: np.ndarray
) -> np.ndarray:
    """Those of `blanks` that lack a word which stands beside nearly every value, such as a scale's name.

    Most of them must lack it. Where few do, they are like the others, and only spell it another way.
    """
    if has_value.sum() < _FEWEST_VALUES or not blanks.any():
        return np.zeros(len(has_value), bool)
    is_word = np.isin(found.keys % SLOTS, [Slot.LEFT, Slot.RIGHT, Slot.BEYOND_LEFT, Slot.BEYOND_RIGHT])
    words = np.unique(found.keys // SLOTS * is_word, return_inverse=True)[1]  # Word 0 is all that is none.
    order = np.lexsort((-scores, found.rows))
    best = order[np.searchsorted(found.rows, np.flatnonzero(has_value))]
    beside = np.bincount(np.concatenate([np.unique(words[each]) for each in found.clues[best]]))
    lacks = np.zeros(len(has_value), bool)
    for word in np.flatnonzero(beside[1:] >= _BESIDE_SHARE * len(best)) + 1:
        holders = found.rows[(words == word)[found.clues].any(axis=1)]
        present = np.bincount(holders, minlength=len(has_value)) > 0
        if present[has_value].mean() >= _PRESENT_SHARE and present[blanks].mean() < _BLANK_SHARE:
            lacks |= ~present
    return lacks & blanks
