"""What is fitted on held-out logits: the blends' weights, the thresholds, and when to skip the reader."""

import dataclasses
import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize, special

from skin_tf.config import Config
from skin_tf.evaluation.counts import f1, mark_outcomes, micro_f1
from skin_tf.task import Task

logger = logging.getLogger(__name__)

Logits = dict[str, np.ndarray]  # By part.

# Standard deviations of the priors. They matter when few documents are held out, and fade as more are.
_SHARE_SPREAD = 0.5
_DEV_SHARE_SPREAD = 0.3  # Around 0, for a part that only dev can held_out.
_CLASS_BIAS_SPREAD = 0.3
_SHARED_BIAS_SPREAD = 3.0
_MOST_DEV_SHARPENING = 1.5
# Skipping the reader may add this much to the loss, as a share of it.
READ_TOLERANCE = 0.03


@dataclass(frozen=True)
class HeldOut:
    """Scores logits against the targets of documents that they were not fitted on."""

    task: Task
    targets: np.ndarray
    class_weights: np.ndarray | None = None

    @classmethod
    def of(cls, task: Task, targets: np.ndarray, train_targets: np.ndarray, config: Config) -> "HeldOut":
        balanced = config.class_weight == "balanced"
        return cls(task, targets, task.balanced_weights(train_targets) if balanced else None)

    def subset(self, rows: np.ndarray) -> "HeldOut":
        return dataclasses.replace(self, targets=self.targets[rows])

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return np.asarray(self.task.probabilities(logits))

    def loss(self, logits: np.ndarray) -> float:
        return float(np.mean(self.task.loss(self.targets, logits, weights=self.class_weights)))

    def score(self, logits: np.ndarray, thresholds: np.ndarray | float = 0.5) -> float:
        """Micro-F1, which for single-label is accuracy."""
        return micro_f1(self.targets, self.decide(logits, thresholds))

    def decide(self, logits: np.ndarray, thresholds: np.ndarray | float) -> np.ndarray:
        return np.asarray(self.task.decide(self.probabilities(logits), thresholds))


def calibrate(model: Any, held_out: HeldOut, folded: Logits, on_dev: Logits, dev_rows: np.ndarray) -> None:
    """Sets an ensemble's blends and thresholds.

    Args:
        folded: Out-of-fold logits for every row, from the parts that were cross-validated.
        on_dev: The other parts' logits for `dev_rows`.
    """
    config, dev = model.spec.config, held_out.subset(dev_rows)

    def blend(layer: Any, names: tuple[str, ...]) -> np.ndarray:
        """Returns the logits of all rows if every part has them, and else those of dev."""
        ours, others = ({name: each[name] for name in names if name in each} for each in (folded, on_dev))
        if config.calibrate:
            weights, bias = fit_weights(held_out, ours, others, dev_rows)
        else:  # Under Eq. 14, the reader has heard the skimmer already.
            heard = [
                name
                for name in names
                if not (config.fusion == "concat" and "skimmer" in name and names != model.ungated)
            ]
            weights, bias = {name: (name in heard) / len(heard) for name in names}, np.zeros(layer.bias.shape)
        layer.set_weights([np.array([weights[name] for name in names]), bias])
        rows = dev_rows if on_dev else slice(None)
        return bias + sum(
            weights[name] * (ours[name][rows] if name in ours else others[name]) for name in names
        )

    judged, logits = dev if on_dev else held_out, blend(model.blend, model.spec.parts)
    thresholds = model.task.fit_thresholds(judged.probabilities(logits), judged.targets)
    model.thresholds.assign(thresholds)
    scores = (model.task.main_metric, judged.score(logits, thresholds), judged.loss(logits))
    logger.info("%s: %s %.3f, loss %.3f.", "Dev" if on_dev else "Out of fold", *scores)
    if model.read_threshold is not None:
        skimmed, threshold = blend(model.skim_blend, model.ungated), config.read_threshold
        if threshold is None:
            threshold = fit_read_threshold(judged, skimmed, logits, thresholds)
        model.read_threshold.assign(threshold)
        confidence = model.task.confidence(judged.probabilities(skimmed), thresholds)
        share = np.mean(np.asarray(confidence) <= threshold)
        logger.info("--read_threshold is %.3f, which reads %.0f%% of those.", threshold, 100 * share)


def fit_weights(
    held_out: HeldOut, folded: Logits, on_dev: Logits, dev_rows: np.ndarray
) -> tuple[dict[str, float], np.ndarray]:
    """Each part's weight, and the bias. Dev decides only how far to move from the blend of `folded`."""
    dev = held_out.subset(dev_rows)
    if not (folded and on_dev):
        logits = folded or on_dev
        scale, bias = fit_blend(held_out if folded else dev, np.stack(list(logits.values()), axis=1))
        return dict(zip(logits, scale, strict=True)), bias
    weights, bias = fit_weights(held_out, folded, {}, dev_rows)
    base = (bias + sum(weight * folded[name] for name, weight in weights.items()))[dev_rows]
    # A dev set that is easy by chance asks for sharper logits of every part, so that factor is taken out.
    sharpening = np.clip(_scale_alone(dev, base), 1 / _MOST_DEV_SHARPENING, _MOST_DEV_SHARPENING)
    scales = np.array([sharpening, *(_scale_alone(dev, each) for each in on_dev.values())])
    stacked = np.stack([base, *on_dev.values()], axis=1) * scales[:, None]
    shares, shift = _fit(dev, stacked, np.eye(len(scales))[0], _DEV_SHARE_SPREAD)
    kept, *added = shares * scales / sharpening
    weights = {name: kept * weight for name, weight in weights.items()}
    return weights | dict(zip(on_dev, added, strict=True)), kept * bias + shift / sharpening


def fit_blend(held_out: HeldOut, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the `scale` and `bias` of a `Blend` for `logits`, `[documents, parts, classes]`.

    Each part first gets its own temperature. Their shares then start from equal, and never go below 0.
    """
    count = logits.shape[1]
    own_scales = np.array([_scale_alone(held_out, logits[:, index]) for index in range(count)])
    shares, bias = _fit(held_out, logits * own_scales[:, None], 1 / count, _SHARE_SPREAD)
    return shares * own_scales, bias


def fit_read_threshold(
    held_out: HeldOut, skimmed: np.ndarray, read: np.ndarray, thresholds: np.ndarray
) -> float:
    """The lowest threshold from which on the score is as good as when all is read, given both sets of logits.

    A few hundred labels say little about rare changes of mind, so the probabilities must stay close too.
    """
    confidence = np.asarray(held_out.task.confidence(held_out.probabilities(skimmed), thresholds))
    order = np.argsort(-confidence, kind="stable")  # Skipped first.
    beliefs = held_out.probabilities(read)
    divergence = np.asarray(held_out.task.loss(beliefs, skimmed) - held_out.task.loss(beliefs, read))
    close = np.cumsum(divergence[order]) / len(order) <= READ_TOLERANCE * held_out.loss(read)

    full, quick = (
        mark_outcomes(held_out.targets, held_out.decide(each, thresholds)).sum(axis=2)
        for each in (read, skimmed)
    )
    total = full.sum(axis=1, keepdims=True)
    gated = total + np.cumsum((quick - full)[:, order], axis=1)
    allowed = np.flatnonzero(close & ~(f1(gated) < f1(total)))
    if not len(allowed):
        return 1.0
    skipped = allowed[-1] + 1
    return 0.0 if skipped == len(order) else float(confidence[order[skipped - 1 : skipped + 1]].mean())


def _scale_alone(held_out: HeldOut, logits: np.ndarray) -> float:
    return float(_fit(held_out, logits[:, None], 1.0, 10.0)[0][0])


def _fit(
    held_out: HeldOut, part_logits: np.ndarray, start: Any, spread: float
) -> tuple[np.ndarray, np.ndarray]:
    documents, count, classes = part_logits.shape
    part_logits, multi_label, weights = (
        part_logits.astype("float64"),
        held_out.task.multi_label,
        held_out.class_weights,
    )
    positive = held_out.targets == 1
    # As in Platt scaling, targets stop short of certainty: a faultless dev set proves no faultless model.
    doubt = 2 / (documents + 2)
    targets = positive * (1 - doubt) + doubt / held_out.task.num_choices
    if weights is None:
        importance = np.ones((documents, 1))
    else:
        importance = (
            np.where(positive, weights[1], weights[0]) if multi_label else (positive @ weights)[:, None]
        )
    importance = importance * (held_out.targets >= 0)
    centre = np.r_[np.full(count, start), np.zeros(classes + 1)]
    spreads = np.r_[np.full(count, spread), np.full(classes, _CLASS_BIAS_SPREAD), _SHARED_BIAS_SPREAD]

    def objective(values: np.ndarray) -> tuple[float, np.ndarray]:
        logits = np.einsum("e,nec->nc", values[:count], part_logits) + values[count:-1] + values[-1]
        if multi_label:
            losses, probabilities = np.logaddexp(0, logits) - targets * logits, special.expit(logits)
        else:
            losses, probabilities = (
                -targets * special.log_softmax(logits, axis=1),
                special.softmax(logits, axis=1),
            )
        error = importance * (probabilities - targets)
        gradient = np.r_[np.einsum("nc,nec->e", error, part_logits), error.sum(axis=0), error.sum()]
        distance = (values - centre) / spreads
        return (importance * losses).sum() + distance @ distance / 2, gradient + distance / spreads

    bounds = [(0, None)] * count + [(None, None)] * (classes + 1)
    best = optimize.minimize(objective, centre, jac=True, bounds=bounds, method="L-BFGS-B", tol=1e-12).x
    return best[:count], best[count:-1] + best[-1]
