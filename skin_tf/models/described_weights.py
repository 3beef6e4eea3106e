"""The few weights that turn what was read into logits. All classes share them, but for a bias each."""

import numpy as np
import tensorflow as tf
from scipy import optimize, sparse, special
from sklearn.linear_model import Ridge

from skin_tf.layers.masking import VERY_LOW, Tensor

# For each cue of `Described.cues`: its weight before any label is seen, and how far labels may move that.
CUES = {
    "overlap": (4.5, 2.0),
    "cosine": (1.5, 2.0),
    "verdict": (0.3, 0.2),
    "usual verdict": (0.5, 0.2),
    "commas": (-1.5, 0.7),
    "age": (0.0, 0.5),
}
_BIAS, _SHARED_BIAS_SPREAD, _CLASS_BIAS_SPREAD, _UNDESCRIBED_BIAS_SPREAD = -6.5, 1.0, 1.5, 3.0
_COSINE_AMONG_CLASSES = 6.0  # A choice among classes is more often one of topics, which have many spellings.
_USUAL_PEAK, _PEAK_PULL, _DOCUMENTS_FOR_PEAKS = 1.5, 0.6, 100
_PAIRS_FOR_HALF_TRUST = 100


def fit_word_verdicts(words: np.ndarray, verdicts: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Learns, with no label, which words go with denial and which with assent, whatever is described.

    An entailment model that misses a denial in one sentence catches it in most that are worded alike.

    Args:
        words: `[pairs, words]`, numbered below `size` and padded with 0.

    Returns:
        Each word's weight; then a constant, and how much of a sentence's own verdict to add.
    """
    pairs, (rows, places) = len(verdicts), np.nonzero(words)
    if not len(rows):
        return np.zeros(size), np.array([0.0, 1.0])
    counts = sparse.csr_matrix((np.ones(len(rows)), (rows, words[rows, places])), (pairs, size))
    fitted = Ridge(max(30, pairs / 20), solver="sparse_cg").fit(counts, verdicts)
    trust = pairs / (pairs + _PAIRS_FOR_HALF_TRUST)
    return trust * fitted.coef_, np.array([trust * fitted.intercept_, 1 - trust])


def pool(scores: Tensor, owners: Tensor, classes: int) -> Tensor:
    """`Described`'s logits without the bias, `[documents, classes]`.

    Args:
        scores: `[documents, descriptions, sentences]`.
        owners: Each description's class.
    """
    each = tf.reduce_logsumexp(tf.math.top_k(scores, 2).values, axis=2)
    best = tf.transpose(tf.math.unsorted_segment_max(tf.transpose(each), owners, classes))
    return tf.where(best > VERY_LOW, best, tf.zeros_like(best))


def prior(
    cues: np.ndarray, owners: list[int], classes: int, multi_label: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The kernel and the bias before any label is seen, given the cues of the documents at hand.

    Even a true case scores low against a description that is not worded as the documents are. So a class
    whose best hundredth of the documents scores low gets a lower cut, and the other way round.
    """
    kernel = np.array([weight for weight, _ in CUES.values()])
    bias = np.full(classes, _BIAS)
    if not multi_label:
        kernel[list(CUES).index("cosine")] = _COSINE_AMONG_CLASSES
    if len(cues) >= _DOCUMENTS_FOR_PEAKS:
        pooled = pool(cues @ kernel, owners, classes).numpy()
        peaks = np.sort(pooled, axis=0)[-max(3, len(cues) // 100) :].mean(axis=0)
        usual = _USUAL_PEAK - _BIAS if multi_label else np.median(peaks[owners])
        bias += np.clip(_PEAK_PULL * (usual - peaks), -1, 1)
    return kernel, np.where(np.isin(np.arange(classes), owners), bias, 0.0)


def fit(
    cues: np.ndarray,
    owners: list[int],
    start: tuple[np.ndarray, np.ndarray],
    targets: np.ndarray,
    weights: np.ndarray,
    multi_label: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """The likeliest kernel and bias, under normal priors around `start`."""
    if not len(targets):
        return start
    size, classes = len(CUES), targets.shape[1]
    described, importance = np.isin(np.arange(classes), owners), weights[:, None] * (targets >= 0)
    centre = np.r_[*start, 0.0]
    spreads = np.r_[
        [spread for _, spread in CUES.values()],
        np.where(described, _CLASS_BIAS_SPREAD, _UNDESCRIBED_BIAS_SPREAD),
        _SHARED_BIAS_SPREAD,
    ]

    def objective(steps: np.ndarray) -> tuple[float, np.ndarray]:
        values = centre + steps * spreads
        scores = tf.constant(cues @ values[:size])
        with tf.GradientTape() as tape:
            tape.watch(scores)
            pooled = pool(scores, owners, classes)
        logits = pooled.numpy() + values[size:-1] + described * values[-1]
        if multi_label:
            losses, probabilities = np.logaddexp(0, logits) - (targets == 1) * logits, special.expit(logits)
        else:
            logs = special.log_softmax(logits, axis=1)
            losses, probabilities = -targets * logs, np.exp(logs)
        errors = importance * (probabilities - (targets == 1))
        slopes = tape.gradient(pooled, scores, tf.constant(errors, tf.float64)).numpy()
        gradient = np.r_[np.tensordot(slopes, cues, 3), errors.sum(axis=0), errors[:, described].sum()]
        return (importance * losses).sum() + steps @ steps / 2, gradient * spreads + steps

    found = optimize.minimize(objective, 0 * centre, jac=True, method="L-BFGS-B", options={"maxiter": 60})
    values = centre + found.x * spreads
    return values[:size], values[size:-1] + described * values[-1]
