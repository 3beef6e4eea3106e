"""Counting right and wrong answers, and F1 from the counts."""

import numpy as np


def mark_outcomes(targets: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Marks true positives, false positives and false negatives: `[3, documents, classes]`."""
    positive, negative = targets == 1, targets == 0
    return np.stack([positive & predicted, negative & predicted, positive & ~predicted])


def micro_f1(targets: np.ndarray, predicted: np.ndarray) -> float:
    """With one label a document, this is accuracy. It is 0 if nothing is either true or predicted."""
    return float(np.nan_to_num(f1(mark_outcomes(targets, predicted).sum(axis=(1, 2)))))


def f1(counts: np.ndarray) -> np.ndarray:
    """F1 from counts of true positives, false positives and false negatives, on the first axis."""
    hits, false_alarms, misses = counts
    return ratio(2 * hits, 2 * hits + false_alarms + misses)


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Division that gives NaN for 0 / 0, with no warning."""
    with np.errstate(invalid="ignore"):
        return np.divide(numerator, denominator)
