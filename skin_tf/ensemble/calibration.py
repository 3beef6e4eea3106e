"""What is fitted on dev after training: the blend's weights, and when to skip the reader."""

import dataclasses
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from skin_tf.config import Config
from skin_tf.data import Splits
from skin_tf.evaluation.counts import f1, mark_outcomes, micro_f1
from skin_tf.task import Task

# Standard deviations of the priors. They matter when dev is small, and fade as it grows.
_SCALE_SPREAD = 0.5  # Of a classifier's share of the blend.
_CLASS_BIAS_SPREAD = 0.3
_SHARED_BIAS_SPREAD = 3.0
_MOST_LUCK = 1.3  # Beyond this, the classifier that measures it is more likely too weak to tell.
# Skipping the reader may add this much to the loss, as a share of it.
READ_TOLERANCE = 0.03


@dataclass(frozen=True)
class Judge:
    """Scores logits against held-out targets."""

    task: Task
    targets: np.ndarray
    class_weights: np.ndarray | None = None

    @classmethod
    def for_dev(cls, task: Task, splits: Splits, config: Config) -> "Judge":
        balanced = config.class_weight == "balanced"
        return cls(
            task, splits.dev.targets, task.balanced_weights(splits.train.targets) if balanced else None
        )

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return np.asarray(self.task.probabilities(logits))

    def loss(self, logits: np.ndarray) -> float:
        return float(np.mean(self.task.loss(self.targets, logits, weights=self.class_weights)))

    def score(self, logits: np.ndarray, thresholds: np.ndarray | float = 0.5) -> float:
        """Micro-F1, which for single-label is accuracy."""
        return micro_f1(self.targets, self.decide(logits, thresholds))

    def decide(self, logits: np.ndarray, thresholds: np.ndarray | float) -> np.ndarray:
        return np.asarray(self.task.decide(self.probabilities(logits), thresholds))


def fit_blend(judge: Judge, opinions: np.ndarray, luck: float = 1.0) -> tuple[np.ndarray, np.ndarray]:
    """Returns the `scale` and `bias` of a `Blend` for `opinions`, `[documents, classifiers, classes]`.

    Each classifier first gets its own temperature. Their shares then start from equal, and never go below 0.
    `luck` is from `dev_luck`.
    """
    count = opinions.shape[1]
    own_scales = np.array([_scale_alone(judge, opinions[:, index]) for index in range(count)])
    shares, bias = _fit(judge, opinions * own_scales[:, None], 1 / count, _SCALE_SPREAD)
    scale = shares * own_scales / luck
    if luck != 1:  # The bias has to suit the new scale, which so narrow a prior holds still.
        _, bias = _fit(judge, np.einsum("e,nec->nc", scale, opinions)[:, None], 1.0, 1e-3)
    return scale, bias


def dev_luck(judge: Judge, logits: np.ndarray, other_targets: np.ndarray, other_logits: np.ndarray) -> float:
    """How many times too sharp dev makes one classifier's logits, given more of its held-out logits.

    Classifiers find the same documents hard, so a dev set that flatters one flatters all. The result is never
    below 1: cross-validation flatters too where documents resemble each other, as one patient's notes do.
    """
    pooled = dataclasses.replace(judge, targets=np.concatenate([judge.targets, other_targets]))
    usual = _scale_alone(pooled, np.concatenate([logits, other_logits]))
    return float(np.clip(_scale_alone(judge, logits) / max(usual, 1e-9), 1, _MOST_LUCK))


def fit_read_threshold(judge: Judge, skimmed: np.ndarray, read: np.ndarray, thresholds: np.ndarray) -> float:
    """The lowest threshold from which on dev scores as well as when all is read, given both sets of logits.

    A few hundred labels say little about rare changes of mind, so the probabilities must stay close too.
    """
    confidence = np.asarray(judge.task.confidence(judge.probabilities(skimmed), thresholds))
    order = np.argsort(-confidence, kind="stable")  # Skipped first.
    beliefs = judge.probabilities(read)
    divergence = np.asarray(judge.task.loss(beliefs, skimmed) - judge.task.loss(beliefs, read))
    close = np.cumsum(divergence[order]) / len(order) <= READ_TOLERANCE * judge.loss(read)

    full, quick = (
        mark_outcomes(judge.targets, judge.decide(each, thresholds)).sum(axis=2) for each in (read, skimmed)
    )
    total = full.sum(axis=1, keepdims=True)
    gated = total + np.cumsum((quick - full)[:, order], axis=1)
    allowed = np.flatnonzero(close & ~(f1(gated) < f1(total)))
    if not len(allowed):
        return 1.0
    skipped = allowed[-1] + 1
    return 0.0 if skipped == len(order) else float(confidence[order[skipped - 1 : skipped + 1]].mean())


def _scale_alone(judge: Judge, logits: np.ndarray) -> float:
    return float(_fit(judge, logits[:, None], 1.0, 10.0)[0][0])


def _fit(judge: Judge, opinions: np.ndarray, start: float, spread: float) -> tuple[np.ndarray, np.ndarray]:
    documents, count, classes = opinions.shape
    opinions, multi_label, weights = opinions.astype("float64"), judge.task.multi_label, judge.class_weights
    positive = judge.targets == 1
    # As in Platt scaling, targets stop short of certainty: a faultless dev set proves no faultless model.
    doubt = 2 / (documents + 2)
    targets = positive * (1 - doubt) + doubt / judge.task.num_choices
    if weights is None:
        importance = np.ones((documents, 1))
    else:
        importance = (
            np.where(positive, weights[1], weights[0]) if multi_label else (positive @ weights)[:, None]
        )
    importance = importance * (judge.targets >= 0)
    centre = np.r_[np.full(count, start), np.zeros(classes + 1)]
    spreads = np.r_[np.full(count, spread), np.full(classes, _CLASS_BIAS_SPREAD), _SHARED_BIAS_SPREAD]

    def objective(values: np.ndarray) -> tuple[float, np.ndarray]:
        logits = np.einsum("e,nec->nc", values[:count], opinions) + values[count:-1] + values[-1]
        if multi_label:
            losses, probabilities = np.logaddexp(0, logits) - targets * logits, special.expit(logits)
        else:
            losses, probabilities = (
                -targets * special.log_softmax(logits, axis=1),
                special.softmax(logits, axis=1),
            )
        error = importance * (probabilities - targets)
        gradient = np.r_[np.einsum("nc,nec->e", error, opinions), error.sum(axis=0), error.sum()]
        distance = (values - centre) / spreads
        return (importance * losses).sum() + distance @ distance / 2, gradient + distance / spreads

    bounds = [(0, None)] * count + [(None, None)] * (classes + 1)
    best = optimize.minimize(objective, centre, jac=True, bounds=bounds, method="L-BFGS-B", tol=1e-12).x
    return best[:count], best[count:-1] + best[-1]
