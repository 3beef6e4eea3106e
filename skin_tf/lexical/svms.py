"""Class-balanced linear SVMs, each class against the rest. Each fit gives a kernel and a bias."""

import warnings
from collections.abc import Callable

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.svm import LinearSVC

Weights = tuple[np.ndarray, np.ndarray]


def tfidf(counts: sparse.csr_matrix) -> tuple[sparse.csr_matrix, np.ndarray]:
    transformer = TfidfTransformer(sublinear_tf=True)
    return transformer.fit_transform(counts), transformer.idf_


def fit_svms(
    features: sparse.csr_matrix, targets: np.ndarray, multi_label: bool, penalty: str, cost: float, seed: int
) -> Weights:
    classes = targets.argmax(axis=1)
    if multi_label or len(np.unique(classes)) < 2:
        return _each_class(features, targets, lambda rows, answers: _fit(rows, answers, penalty, cost, seed))
    kernel, bias = _always_no(features, targets)
    seen, (found_kernel, found_bias) = np.unique(classes), _fit(features, classes, penalty, cost, seed)
    signs = np.array([-1, 1]) if len(seen) == 2 else 1
    kernel[:, seen], bias[seen] = found_kernel * signs, found_bias * signs
    return kernel, bias


def fit_naive_bayes_svms(counts: sparse.csr_matrix, targets: np.ndarray, seed: int) -> Weights:
    """NB-SVM (Wang and Manning, 2012), as weights on the presence of each n-gram."""

    def fit(present: sparse.csr_matrix, answers: np.ndarray) -> Weights:
        no, yes = (np.asarray(present[answers == side].sum(axis=0)).ravel() + 1 for side in (0, 1))
        ratios = np.abs(np.log(yes / yes.sum()) - np.log(no / no.sum()))
        # Rows of length 1 on average, so that one C suits short and long documents alike.
        ratios /= np.sqrt((present @ ratios**2).mean()) or 1.0
        kernel, bias = _fit(present @ sparse.diags(ratios), answers, "l2", 1.0, seed)
        return kernel * ratios[:, None], bias

    return _each_class(counts.sign(), targets, fit)


def _each_class(
    features: sparse.csr_matrix, targets: np.ndarray, fit: Callable[[sparse.csr_matrix, np.ndarray], Weights]
) -> Weights:
    """Leaves out unknown answers. A class with only one kind of answer always gives that one."""
    kernel, bias = _always_no(features, targets)
    for column, answers in enumerate(targets.T):
        known = answers >= 0
        if len(np.unique(answers[known])) == 2:
            kernel[:, [column]], bias[[column]] = fit(
                features if known.all() else features[known], answers[known]
            )
        elif (answers == 1).any():
            bias[column] = 1.0
    return kernel, bias


def _always_no(features: sparse.csr_matrix, targets: np.ndarray) -> Weights:
    classes = targets.shape[1]
    return np.zeros((features.shape[1], classes), "float32"), np.full(classes, -1.0, "float32")


def _fit(features: sparse.csr_matrix, answers: np.ndarray, penalty: str, cost: float, seed: int) -> Weights:
    svm = LinearSVC(
        penalty=penalty, C=cost, class_weight="balanced", tol=1e-2, max_iter=300, random_state=seed
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # The folds judge the result, however far it got.
        warnings.filterwarnings("ignore", "The number of unique classes")
        svm.fit(features, answers)
    return svm.coef_.T, svm.intercept_
