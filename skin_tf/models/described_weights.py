"""The few weights that turn what was read into logits. All classes share them, but for a bias each."""

import numpy as np
import tensorflow as tf
from scipy import optimize, special

from skin_tf.data.cues import SCOPES
from skin_tf.layers.masking import VERY_LOW, Tensor

# For each of `Described.signs`: its weight before any label is seen, and how far labels may move that.
# Before the bias, a plain statement scores 10.25, and a passage with none of the words 0.
SIGNS = {
    "overlap": (8.0, 2.0),
    "cosine": (0.0, 2.0),
    "verdict": (0.75, 0.3),
    "contradicted": (-3.5, 1.5),
    "age": (0.0, 0.5),
    # A scope that rules a mention out takes back its overlap. The others leave a less certain yes.
    **dict.fromkeys(SCOPES, (-8.0, 2.0)),
    **{"uncertain": (-3.25, 2.0), "past": (-1.5, 2.5), "background": (-2.5, 2.0)},
}
_BIAS, _SHARED_BIAS_SPREAD, _CLASS_BIAS_SPREAD, _UNDESCRIBED_BIAS_SPREAD = -7.0, 1.0, 1.5, 3.0
_COSINE_AMONG_CLASSES = 6.0  # A choice among classes is more often one of topics, which have many spellings.


def pool(scores: Tensor, owners: Tensor, classes: int) -> Tensor:
    """`Described`'s logits without the bias, `[documents, classes]`.

    Args:
        scores: `[documents, descriptions, sentences]`.
        owners: Each description's class.
    """
    each = tf.reduce_logsumexp(tf.math.top_k(scores, 2).values, axis=2)
    best = tf.transpose(tf.math.unsorted_segment_max(tf.transpose(each), owners, classes))
    return tf.where(best > VERY_LOW, best, tf.zeros_like(best))


def prior(owners: list[int], classes: int, multi_label: bool) -> tuple[np.ndarray, np.ndarray]:
    """The kernel and the bias before any label is seen."""
    kernel = np.array([weight for weight, _ in SIGNS.values()])
    if not multi_label:
        kernel[list(SIGNS).index("cosine")] = _COSINE_AMONG_CLASSES
    return kernel, np.where(np.isin(np.arange(classes), owners), _BIAS, 0.0)


def fit(
    signs: np.ndarray,
    owners: list[int],
    targets: np.ndarray,
    weights: np.ndarray,
    multi_label: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """The likeliest kernel and bias, under normal priors around `prior`."""
    start = prior(owners, targets.shape[1], multi_label)
    if not len(targets):
        return start
    size, classes = len(SIGNS), targets.shape[1]
    described, importance = np.isin(np.arange(classes), owners), weights[:, None] * (targets >= 0)
    centre = np.r_[*start, 0.0]
    spreads = np.r_[
        [spread for _, spread in SIGNS.values()],
        np.where(described, _CLASS_BIAS_SPREAD, _UNDESCRIBED_BIAS_SPREAD),
        _SHARED_BIAS_SPREAD,
    ]

    def objective(steps: np.ndarray) -> tuple[float, np.ndarray]:
        values = centre + steps * spreads
        scores = tf.constant(signs @ values[:size])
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
        gradient = np.r_[np.tensordot(slopes, signs, 3), errors.sum(axis=0), errors[:, described].sum()]
        return (importance * losses).sum() + steps @ steps / 2, gradient * spreads + steps

    found = optimize.minimize(objective, 0 * centre, jac=True, method="L-BFGS-B", options={"maxiter": 60})
    values = centre + found.x * spreads
    return values[:size], values[size:-1] + described * values[-1]
