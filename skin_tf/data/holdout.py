"""Chooses rows to hold out, and folds: seeded, stratified, and with each group kept whole.

scikit-learn's splitters refuse rare classes, and none takes groups together with multi-label targets.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from skin_tf.data.labels import identity


def choose_held_out(
    targets: np.ndarray, groups: Sequence[Any] | None, fraction: float, seed: int
) -> np.ndarray:
    """Returns a mask of about `fraction` of the rows. Every class keeps an example outside it.

    The mask is empty only if no row or group can be spared.
    """
    positive = targets == 1
    strata = _strata(positive)
    sizes = np.bincount(strata)
    lacking = _quotas(sizes, fraction).tolist()
    remaining = positive.sum(axis=0)
    held = np.zeros(len(targets), bool)

    def hold(rows: list[int]) -> bool:
        taken = positive[rows].sum(axis=0)
        if len(rows) + held_count == len(held) or ((taken > 0) & (taken == remaining)).any():
            return False
        remaining[:] -= taken
        held[rows] = True
        return True

    units = _units(groups, len(targets))
    random.Random(seed).shuffle(units)
    held_count = 0
    for rows in units:
        counts = Counter(strata[rows].tolist())
        # The change in the chi-squared distance from the quotas.
        change = sum(
            count * (count - 2 * lacking[stratum]) / sizes[stratum] for stratum, count in counts.items()
        )
        if change < 0 and hold(rows):
            held_count += len(rows)
            for stratum, count in counts.items():
                lacking[stratum] -= count
    if not held_count:
        for rows in sorted(units, key=len):
            if hold(rows):
                break
    return held


def assign_folds(targets: np.ndarray, groups: Sequence[Any] | None, folds: int, seed: int) -> np.ndarray:
    """Returns each row's fold, from 0. No fold is empty, so with few rows or groups there are fewer folds.

    Each group goes to the fold that has least of its classes so far, and rare classes choose first.
    """
    positive = targets == 1
    # Rows with no label, and all rows, are spread as if they were two more classes.
    marks = np.column_stack([positive, ~positive.any(axis=1), np.ones(len(targets), bool)])
    totals = np.maximum(marks.sum(axis=0), 1)
    units = _units(groups, len(targets))
    random.Random(int(seed)).shuffle(units)
    units.sort(key=lambda rows: -(marks[rows].sum(axis=0) / totals).max())
    filled = np.zeros((max(1, folds), len(totals)))  # Each fold's share of each class.
    assigned = np.zeros(len(targets), int)
    for rows in units:
        share = marks[rows].sum(axis=0) / totals
        fold = (filled @ share).round(15).argmin()  # Rounded, so that ties fall alike on every machine.
        filled[fold] += share
        assigned[rows] = fold
    return assigned


def _strata(positive: np.ndarray) -> np.ndarray:
    """Numbers each row by its rarest class, in a way that does not depend on the classes' order."""
    count = positive.shape[1]
    rarest_first = sorted(
        range(count), key=lambda c: (positive[:, c].sum(), np.packbits(positive[:, c]).tobytes())
    )
    return np.where(positive.any(axis=1), positive[:, rarest_first].argmax(axis=1), count)


def _quotas(sizes: np.ndarray, fraction: float) -> np.ndarray:
    """Shares the rows to hold out among the strata by largest remainder, sparing one row of each."""
    exact = sizes * fraction
    quotas = np.floor(exact).astype(int)
    candidates = [
        stratum
        for stratum in np.argsort(quotas - exact, kind="stable")
        if quotas[stratum] + 1 < sizes[stratum]
    ]
    quotas[candidates[: max(1, round(sizes.sum() * fraction)) - quotas.sum()]] += 1
    return quotas


def _units(groups: Sequence[Any] | None, count: int) -> list[list[int]]:
    rows_of: dict[Hashable, list[int]] = defaultdict(list)
    for row in range(count):
        rows_of[row if groups is None else identity(groups[row])].append(row)
    return list(rows_of.values())
