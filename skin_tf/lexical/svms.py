"""Class-balanced linear SVMs, each class against the rest. Each fit gives a kernel and a bias.

`targets` are `[documents, classes]`, with -1 for unknown, and `weights` say how much each document counts.
"""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

Weights = tuple[np.ndarray, np.ndarray]

_CANDIDATES = 2000  # An L1 penalty keeps far fewer, and choosing among only these is several times as fast.
# The L1 solver would take more passes the more documents there are, and they rank held-out ones no better.
_PASSES = {"l1": 60, "l2": 300}


def scale_columns(features: sparse.csr_matrix, scales: np.ndarray) -> sparse.csr_matrix:
    return sparse.csr_matrix(
        (features.data * scales[features.indices], features.indices, features.indptr), features.shape
    )


def fit_dense(features: Any, targets: np.ndarray, weights: np.ndarray, seed: int) -> Weights:
    """With an L2 penalty."""
    return _each_class(features, targets, weights, functools.partial(_fit, penalty="l2", cost=1.0, seed=seed))


def fit_sparse(
    features: sparse.csr_matrix, targets: np.ndarray, weights: np.ndarray, seed: int, cost: float
) -> Weights:
    """With an L1 penalty, on the features whose means differ most between a class and the rest."""

    def fit(features: sparse.csr_matrix, answers: np.ndarray, weights: np.ndarray) -> Weights:
        contrast = weights * np.where(answers, 1 / weights[answers].sum(), -1 / weights[~answers].sum())
        gaps = np.abs(features.T @ contrast.astype("float32"))
        kept, kernel = np.sort(np.argsort(-gaps, kind="stable")[:_CANDIDATES]), np.zeros(len(gaps))
        kernel[kept], bias = _fit(features[:, kept], answers, weights, "l1", cost, seed)
        return kernel, bias

    return _each_class(features, targets, weights, fit)


def fit_naive_bayes(
    present: sparse.csr_matrix, targets: np.ndarray, weights: np.ndarray, seed: int
) -> Weights:
    """NB-SVM (Wang and Manning, 2012), as weights on the presence of each n-gram."""

    def fit(present: sparse.csr_matrix, answers: np.ndarray, weights: np.ndarray) -> Weights:
        no, yes = (present.T @ (weights * (answers == side)) + 1 for side in (False, True))
        ratios = np.abs(np.log(yes / yes.sum()) - np.log(no / no.sum()))
        # Rows of length 1 on average, so that one C suits short and long documents alike.
        ratios /= np.sqrt((present.power(2) @ ratios**2).mean()) or 1.0
        kernel, bias = _fit(scale_columns(present, ratios), answers, weights, "l2", 1.0, seed)
        return kernel * ratios, bias

    return _each_class(present, targets, weights, fit)


def _each_class(
    features: Any, targets: np.ndarray, weights: np.ndarray, fit: Callable[..., Weights]
) -> Weights:
    """Leaves out unknown answers. A class with only one kind of answer always gives that one."""
    classes = targets.shape[1]
    kernel, bias = np.zeros((features.shape[1], classes), "float32"), np.full(classes, -1.0, "float32")
    for column, answers in enumerate(targets.T):
        known = (answers >= 0) & (weights > 0)
        if column == 1 and classes == 2 and (targets.sum(axis=1) == 1).all():  # The first, turned round.
            kernel[:, 1], bias[1] = -kernel[:, 0], -bias[0]
        elif len(np.unique(answers[known])) == 2:
            lesson = (features if known.all() else features[known]), answers[known] == 1, weights[known]
            kernel[:, column], bias[column] = fit(*lesson)
        elif (answers[known] == 1).any():
            bias[column] = 1.0
    return kernel, bias


def _fit(
    features: Any, answers: np.ndarray, weights: np.ndarray, penalty: str, cost: float, seed: int
) -> Weights:
    balanced = (
        weights * weights.sum() / 2 / np.where(answers, weights[answers].sum(), weights[~answers].sum())
    )
    solver = {"dual": penalty == "l2", "tol": 1e-2, "max_iter": _PASSES[penalty], "random_state": seed}
    svm = LinearSVC(penalty=penalty, C=cost, **solver)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # The folds judge the result, however far it got.
        svm.fit(features, answers, balanced)
    return svm.coef_[0], svm.intercept_[0]
