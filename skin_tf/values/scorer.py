"""Learns the clues' weights from values alone: the candidates that equal the value should win together."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse

from skin_tf.values.candidates import SETTINGS, Candidates
from skin_tf.values.units import rounded

_PENALTY = 2.0
_STEPS = 40
_WITHOUT_SUPPORT = 0.5  # The weight of a document's copy from which its value's sentences are gone.
_SUM_START = -2.0


class Choices(NamedTuple):
    """The candidates, and after them a sum for each group that shares a setting."""

    rows: np.ndarray
    means: sparse.csr_matrix  # `[choices, candidates]`: a choice's score is the mean of its terms'.
    settings: np.ndarray  # 0 for a candidate, and from 1 for a sum.
    right: np.ndarray
    unrelated: np.ndarray  # Whether it has nothing to do with the document's value.


def choices_of(found: Candidates, truths: np.ndarray, marked: np.ndarray) -> Choices:
    """`truths` has each document's value, and `marked` says which candidates are highlighted."""
    size = len(found.rows)
    members, settings = [sparse.identity(size, "float64", "csr")], [np.zeros(size, int)]
    for setting in range(SETTINGS):
        terms = np.flatnonzero(found.settings[:, setting] >= 0)
        names = np.unique(found.settings[terms, setting], return_inverse=True)[1]
        groups = np.unique(names * len(truths) + found.rows[terms], return_inverse=True)[1]
        table = sparse.csr_matrix((np.ones(len(terms)), (groups, terms)), (groups.max(initial=-1) + 1, size))
        members.append(table[table.getnnz(axis=1) > 1])
        settings.append(np.full(members[-1].shape[0], setting + 1))
    terms = sparse.vstack(members, "csr")
    rows = found.rows[terms.indices[terms.indptr[:-1]]]
    means = (sparse.diags(1 / terms.getnnz(axis=1)) @ terms).astype("float32").tocsr()
    equal = np.asarray(rounded(terms @ found.values)) == truths[rows]

    is_marked = means @ marked > 0.5
    right = equal & (is_marked | (np.bincount(rows, equal & is_marked, len(truths)) == 0)[rows])
    sentences = np.unique(found.rows.astype("int64") * 2**31 + found.places[:, 0], return_inverse=True)[1]
    related = (np.bincount(sentences, terms.T @ equal) > 0)[sentences]
    return Choices(rows, means, np.concatenate(settings), right, terms @ related == 0)


def fit_scorer(
    clues: sparse.csr_matrix, start: np.ndarray, owners: np.ndarray, choices: Choices, weights: np.ndarray
) -> np.ndarray:
    """What to add to the clues' weights. "Not stated" scores 0, and is right where no choice is.

    Args:
        clues: `[candidates, clues]`.
        start: Each candidate's score before training.
        owners: Each candidate's document.
        weights: How much each document counts. 0 leaves it out.
    """
    used, kept = np.flatnonzero(weights[owners] > 0), weights[choices.rows] > 0
    clues, start, means = clues[used], start[used], choices.means[kept][:, used]
    columns = np.flatnonzero(np.bincount(clues.indices, minlength=clues.shape[1]))
    whole, clues = np.zeros(clues.shape[1], "float32"), clues[:, columns]
    rows, settings, right, unrelated = (
        each[kept] for each in (choices.rows, choices.settings, choices.right, choices.unrelated)
    )
    size = len(weights)
    is_stated = np.bincount(rows, right, size) > 0
    is_sum = settings > 0

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        biases = (point[: SETTINGS + 1] + _SUM_START)[settings] * is_sum
        scores = means @ (clues @ point[SETTINGS + 1 :].astype("float32") + start) + biases
        odds = np.exp(np.clip(scores, -60, 60))
        value, slopes = 0.0, np.zeros(len(odds))
        for among, none, factor in (
            (True, 1, weights),
            (right, ~is_stated, -weights),
            (unrelated, 1, weights * is_stated * _WITHOUT_SUPPORT),
        ):
            totals = np.bincount(rows, odds * among, size) + none
            value += factor @ np.log(totals)
            slopes += odds * among * (factor / totals)[rows]
        by_clue = clues.T @ (means.T @ slopes.astype("float32"))
        return value, np.concatenate([np.bincount(settings, slopes * is_sum, SETTINGS + 1), by_clue])

    whole[columns] = minimum(loss, np.zeros(SETTINGS + 1 + len(columns)), _PENALTY, _STEPS)[SETTINGS + 1 :]
    return whole


def minimum(
    loss: Callable[[np.ndarray], tuple[float, np.ndarray]],
    start: np.ndarray,
    penalty: float | np.ndarray,
    steps: int = 100,
) -> np.ndarray:
    """Where a loss, which gives its gradient too, is least, with a squared penalty for leaving `start`."""

    def penalized(point: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = loss(point)
        pull = penalty * (point - start)
        return value + pull @ (point - start) / 2, gradient + pull

    limits = {"maxiter": steps, "ftol": 1e-5, "maxcor": 6}
    return optimize.minimize(penalized, start, jac=True, method="L-BFGS-B", options=limits).x
