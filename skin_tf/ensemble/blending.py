"""Fitting the parts' weights to their held-out logits."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize, special

from skin_tf.config import Config
from skin_tf.evaluation.counts import micro_f1
from skin_tf.task import Task

Logits = dict[str, np.ndarray]  # By part: `[documents, classes]`, with NaN where it was not held out.

# Standard deviations of the priors. They matter when few documents are held out, and fade as more are.
_SHARE_SPREAD = 0.5
_FAVOURED_SHARE, _FAVOURED_SPREAD = 0.6, 0.15
_LATE_SHARE_SPREAD = 0.3  # Around 0, for a part that only some of the documents can judge.
_LABEL_WEIGHT_SPREAD = 0.45  # Of one label's weights around those that all labels share.
_CLASS_BIAS_SPREAD = 0.3
_SHARED_BIAS_SPREAD = 3.0
_MOST_SHARPENING = 1.5


@dataclass(frozen=True)
class HeldOut:
    """Scores logits against the targets of documents that they were not fitted on."""

    task: Task
    targets: np.ndarray
    class_weights: np.ndarray | None = None
    weights: np.ndarray | None = None  # Of the documents.
    favoured: str | None = None  # A part that has learned more than so few documents can show.

    @classmethod
    def of(
        cls, task: Task, targets: np.ndarray, train_targets: np.ndarray, config: Config, weights: Any = None
    ) -> "HeldOut":
        balanced = config.class_weight == "balanced"
        return cls(task, targets, task.balanced_weights(train_targets) if balanced else None, weights)

    def subset(self, rows: np.ndarray) -> "HeldOut":
        weights = None if self.weights is None else self.weights[rows]
        return dataclasses.replace(self, targets=self.targets[rows], weights=weights)

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return np.asarray(self.task.probabilities(logits))

    def loss(self, logits: np.ndarray) -> float:
        losses = np.asarray(self.task.loss(self.targets, logits, weights=self.class_weights))
        return float(np.mean(losses if self.weights is None else losses * self.weights))

    def score(self, logits: np.ndarray, thresholds: np.ndarray | float = 0.5) -> float:
        """Micro-F1, which for single-label is accuracy."""
        return micro_f1(self.targets, self.decide(logits, thresholds))

    def decide(self, logits: np.ndarray, thresholds: np.ndarray | float) -> np.ndarray:
        return np.asarray(self.task.decide(self.probabilities(logits), thresholds))


@dataclass(frozen=True)
class Blended:
    """`logits` holds, for each document, the blend of all the parts that it was held out from, or NaN."""

    weights: dict[str, Any]  # A number, or one for each class.
    bias: np.ndarray
    logits: np.ndarray


def covered(logits: np.ndarray) -> np.ndarray:
    return np.flatnonzero(~np.isnan(logits[:, 0]))


def fit_weights(held_out: HeldOut, logits: Logits, per_class: bool = False) -> Blended:
    """Blends the parts that most documents can judge. Fewer decide only how far to move from that blend."""
    blended = None
    for size in sorted({len(covered(each)) for each in logits.values()}, reverse=True):
        level = {name: each for name, each in logits.items() if len(covered(each)) == size}
        rows = covered(next(iter(level.values())))
        stacked, judges = np.stack([each[rows] for each in level.values()], axis=1), held_out.subset(rows)
        if blended is None:
            scale, bias = fit_blend(judges, stacked, np.array([name == held_out.favoured for name in level]))
            if per_class:
                scale, bias = _for_each_label(judges, stacked, scale, bias)
            weights, merged = dict(zip(level, scale, strict=True)), np.full(held_out.targets.shape, np.nan)
        else:
            (kept, *added), shift = _move_from(judges, blended.logits[rows], stacked)
            weights = {name: kept * weight for name, weight in blended.weights.items()}
            weights, bias, merged = (
                weights | dict(zip(level, added, strict=True)),
                kept * blended.bias + shift,
                blended.logits,
            )
        merged[rows] = bias + sum(weight * logits[name][rows] for name, weight in weights.items())
        blended = Blended(weights, bias, merged)
    assert blended is not None
    return blended


def fit_blend(held_out: HeldOut, logits: np.ndarray, favoured: Any = False) -> tuple[np.ndarray, np.ndarray]:
    """Returns the `scale` and `bias` of a `Blend` for `logits`, `[documents, parts, classes]`.

    Each part first gets its own temperature. Their shares then start from equal, and never go below 0.
    A part that the mask `favoured` marks starts ahead.
    """
    count = logits.shape[1]
    own_scales = np.array([_scale_alone(held_out, logits[:, index]) for index in range(count)])
    if not own_scales.any():  # As with a handful of documents. The parts are then heard, but faintly.
        return _fit(held_out, logits, 0.2 / count, 1e-4)
    start, spread = 1 / count, _SHARE_SPREAD
    if np.any(favoured) and count > 1:
        start, spread = (
            np.where(favoured, _FAVOURED_SHARE, (1 - _FAVOURED_SHARE) / (count - 1)),
            _FAVOURED_SPREAD,
        )
    shares, bias = _fit(held_out, logits * own_scales[:, None], start, spread)
    return shares * own_scales, bias


def _for_each_label(
    held_out: HeldOut, logits: np.ndarray, scale: np.ndarray, bias: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """One label may rest on a sentence, and another on a topic. Returns `[parts, classes]`, and the bias."""
    scales, biases, heard = np.zeros((len(scale), len(bias))), bias.copy(), scale > 0
    for column in range(len(bias)):
        class_weights = None if held_out.class_weights is None else held_out.class_weights[:, [column]]
        label = dataclasses.replace(
            held_out, targets=held_out.targets[:, [column]], class_weights=class_weights
        )
        fitted = _fit(
            label, logits[:, heard, column, None], scale[heard], _LABEL_WEIGHT_SPREAD, bias[column], 1.0
        )
        scales[heard, column], biases[[column]] = fitted
    return scales, biases


def _move_from(held_out: HeldOut, base: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    # Documents that are easy by chance ask for sharper logits of every part, so that factor is taken out.
    sharpening = np.clip(_scale_alone(held_out, base), 1 / _MOST_SHARPENING, _MOST_SHARPENING)
    scales = np.array([sharpening, *(_scale_alone(held_out, each) for each in others.swapaxes(0, 1))])
    stacked = np.concatenate([base[:, None], others], axis=1) * scales[:, None]
    shares, shift = _fit(held_out, stacked, np.eye(len(scales))[0], _LATE_SHARE_SPREAD, class_spread=0.1)
    return shares * scales / sharpening, shift / sharpening


def _scale_alone(held_out: HeldOut, logits: np.ndarray) -> float:
    return float(_fit(held_out, logits[:, None], 1.0, 10.0)[0][0])


def _fit(
    held_out: HeldOut,
    part_logits: np.ndarray,
    start: Any,
    spread: float,
    shift: float = 0.0,
    shift_spread: float = _SHARED_BIAS_SPREAD,
    class_spread: float = _CLASS_BIAS_SPREAD,
) -> tuple[np.ndarray, np.ndarray]:
    """The likeliest weights and biases, under normal priors around `start` and `shift`."""
    documents, count, classes = part_logits.shape
    columns = part_logits.astype("float64").swapaxes(1, 2).reshape(-1, count)
    multi_label, weights, positive = held_out.task.multi_label, held_out.class_weights, held_out.targets == 1
    # As in Platt scaling, targets stop short of certainty: faultless answers prove no faultless model.
    doubt = 2 / (documents + 2)
    if multi_label:  # Most answers are a plain no, and doubting each would outweigh a rare label.
        doubt /= max(1, held_out.task.num_classes / 2)
    targets = positive * (1 - doubt) + doubt / held_out.task.num_choices
    importance = (held_out.targets >= 0) * (1.0 if held_out.weights is None else held_out.weights[:, None])
    if weights is not None:
        importance *= (
            np.where(positive, weights[1], weights[0]) if multi_label else (positive @ weights)[:, None]
        )
    centre = np.r_[np.full(count, start), np.zeros(classes), shift]
    spreads = np.r_[np.full(count, spread), np.full(classes, class_spread), shift_spread]

    def objective(values: np.ndarray) -> tuple[float, np.ndarray]:
        logits = (columns @ values[:count]).reshape(documents, classes) + values[count:-1] + values[-1]
        if multi_label:
            losses, probabilities = np.logaddexp(0, logits) - targets * logits, special.expit(logits)
        else:
            logs = special.log_softmax(logits, axis=1)
            losses, probabilities = -targets * logs, np.exp(logs)
        error = importance * (probabilities - targets)
        gradient = np.r_[error.ravel() @ columns, error.sum(axis=0), error.sum()]
        distance = (values - centre) / spreads
        return (importance * losses).sum() + distance @ distance / 2, gradient + distance / spreads

    bounds = [(0, None)] * count + [(None, None)] * (classes + 1)
    best = optimize.minimize(objective, centre, jac=True, bounds=bounds, method="L-BFGS-B", tol=1e-10).x
    return best[:count], best[count:-1] + best[-1]
