"""Learns how to weigh the options, and how far to trust the winner, from held-out scores."""

import numpy as np
from scipy import sparse, special

from skin_tf.values import options
from skin_tf.values.scorer import minimum

_TRAIT_PENALTY = 2.0
_HINT_PENALTY = 1.0
_CALIBRATION_PENALTY = 1.0


def fit_weighing(
    allowed: options.Options, hints: np.ndarray, right: np.ndarray, weights: np.ndarray, start: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weights of traits and of hints. `right` marks each document's right options."""
    weights = weights * (right & allowed.valid).any(axis=1)
    rows, which = np.nonzero(allowed.valid & (weights > 0)[:, None])
    traits, right = sparse.csr_matrix(allowed.traits[rows, which], dtype="float64"), right[rows, which]
    cells = rows * options.BANDS + allowed.bands[rows, which]
    size, shape = len(weights), (hints.shape[1], options.BANDS)

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        logits = traits @ point[: len(start)] + (hints @ point[len(start) :].reshape(shape)).ravel()[cells]
        odds = np.exp(np.clip(logits, -200, 200))
        every, good = (np.bincount(rows, each, size) + (weights == 0) for each in (odds, odds * right))
        slopes = odds * ((weights / every)[rows] - right * (weights / good)[rows])
        by_hint = hints.T @ np.bincount(cells, slopes, size * options.BANDS).reshape(size, options.BANDS)
        return weights @ np.log(every / good), np.concatenate([traits.T @ slopes, by_hint.ravel()])

    penalties = np.repeat([_TRAIT_PENALTY, _HINT_PENALTY], [len(start), shape[0] * shape[1]])
    point = minimum(loss, np.concatenate([start, np.zeros(shape).ravel()]), penalties).astype("float32")
    return point[: len(start)], point[len(start) :].reshape(shape)


def fit_calibration(signs: np.ndarray, right: np.ndarray) -> np.ndarray:
    """A logistic regression on the verdicts' signs. It counts the rows whose value is not in their text."""

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        logits = signs @ point
        return np.sum(np.logaddexp(0, logits) - right * logits), signs.T @ (special.expit(logits) - right)

    return minimum(loss, options.usual_calibration().astype(float), _CALIBRATION_PENALTY).astype("float32")
