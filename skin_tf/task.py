"""What differs between single- and multi-label classification, so that no model has to know."""

from typing import Any

import numpy as np
from keras import ops
from scipy import ndimage, special

from skin_tf.evaluation.counts import f1, mark_outcomes
from skin_tf.layers.masking import Tensor

_POSITIVES_FOR_HALF_TRUST = 50


class Task:
    """Owns the activation, the loss and the decision rule.

    Targets are `[batch, classes]`: 1 for yes, 0 for no, and -1 where a multi-label answer is unknown.
    """

    multi_label: bool
    main_metric: str

    def __init__(self, num_classes: int) -> None:
        self.num_classes = num_classes
        # A document gets an answer to each question, and each may have its evidence somewhere else.
        self.num_questions = num_classes if self.multi_label else 1
        self.num_choices = 2 if self.multi_label else num_classes

    def probabilities(self, logits: Tensor) -> Tensor:
        raise NotImplementedError

    def loss(self, targets: Tensor, logits: Tensor, smoothing: float = 0.0, weights: Any = None) -> Tensor:
        """Each document's cross-entropy, `[batch]`. `weights` is from `balanced_weights`."""
        raise NotImplementedError

    def balanced_weights(self, targets: np.ndarray) -> np.ndarray:
        """Loss weights under which rare answers count as much as common ones."""
        raise NotImplementedError

    def decide(self, probabilities: Tensor, thresholds: Tensor) -> Tensor:
        """Booleans, `[batch, classes]`."""
        raise NotImplementedError

    def confidence(self, probabilities: Tensor, thresholds: Tensor) -> Tensor:
        """The probability of the answer that `decide` gives to the least sure question, `[batch]`."""
        raise NotImplementedError

    def fit_thresholds(self, probabilities: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The thresholds for `decide`, `[classes]`."""
        return np.full(self.num_classes, 0.5, "float32")

    def prior_logits(self, targets: np.ndarray) -> np.ndarray:
        """Logits that give each class its share of `targets`, `[classes]`."""
        raise NotImplementedError


class SingleLabelTask(Task):
    multi_label = False
    main_metric = "accuracy"

    def probabilities(self, logits: Tensor) -> Tensor:
        return ops.softmax(ops.cast(logits, "float32"))

    def loss(self, targets: Tensor, logits: Tensor, smoothing: float = 0.0, weights: Any = None) -> Tensor:
        targets = ops.cast(targets, "float32")
        smoothed = targets * (1 - smoothing) + smoothing / self.num_classes
        loss = -ops.sum(smoothed * ops.log_softmax(ops.cast(logits, "float32")), axis=1)
        return loss if weights is None else loss * ops.sum(targets * weights, axis=1)

    def balanced_weights(self, targets: np.ndarray) -> np.ndarray:
        return (len(targets) / self.num_classes / np.maximum(targets.sum(axis=0), 1)).astype("float32")

    def decide(self, probabilities: Tensor, thresholds: Tensor) -> Tensor:
        best = ops.cast(ops.argmax(probabilities, axis=1), "int32")
        return ops.equal(best[:, None], ops.arange(self.num_classes, dtype="int32")[None, :])

    def confidence(self, probabilities: Tensor, thresholds: Tensor) -> Tensor:
        return ops.max(probabilities, axis=1)

    def prior_logits(self, targets: np.ndarray) -> np.ndarray:
        logits = np.log(targets.sum(axis=0) + 1.0)
        return logits - logits.mean()


class MultiLabelTask(Task):
    multi_label = True
    main_metric = "micro_f1"

    def probabilities(self, logits: Tensor) -> Tensor:
        return ops.sigmoid(ops.cast(logits, "float32"))

    def loss(self, targets: Tensor, logits: Tensor, smoothing: float = 0.0, weights: Any = None) -> Tensor:
        targets, logits = ops.cast(targets, "float32"), ops.cast(logits, "float32")
        smoothed = targets * (1 - smoothing) + smoothing / 2
        loss = ops.softplus(logits) - smoothed * logits
        if weights is not None:
            loss *= ops.where(targets > 0, weights[1], weights[0])
        return ops.mean(ops.where(targets >= 0, loss, 0.0), axis=1)

    def balanced_weights(self, targets: np.ndarray) -> np.ndarray:
        counts = np.stack([(targets == 0).sum(axis=0), (targets == 1).sum(axis=0)])
        return (counts.sum(axis=0) / 2 / np.maximum(counts, 1)).astype("float32")

    def decide(self, probabilities: Tensor, thresholds: Tensor) -> Tensor:
        return ops.greater_equal(probabilities, thresholds)

    def confidence(self, probabilities: Tensor, thresholds: Tensor) -> Tensor:
        said_yes = self.decide(probabilities, thresholds)
        return ops.min(ops.where(said_yes, probabilities, 1 - probabilities), axis=1)

    def fit_thresholds(self, probabilities: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Each label's best for F1, drawn towards the best for micro-F1 if it has few positives."""
        grid = np.linspace(-3, 3, 49)  # In logits.
        counts = np.stack(
            [mark_outcomes(targets, probabilities >= special.expit(cut)).sum(axis=1) for cut in grid], axis=1
        )

        def best(counts: np.ndarray, centre: float) -> np.ndarray:
            # The top of a smoothed curve carries over to new data better than a spike does.
            smooth = ndimage.gaussian_filter1d(np.nan_to_num(f1(counts)), 1.5, axis=0, mode="nearest")
            return grid[np.argmax(smooth - 1e-6 * np.abs(grid - centre)[:, None], axis=0)]

        shared, positives = best(counts.sum(axis=2, keepdims=True), 0.0)[0], (targets == 1).sum(axis=0)
        cuts = shared + (best(counts, shared) - shared) * positives / (positives + _POSITIVES_FOR_HALF_TRUST)
        return special.expit(cuts).astype("float32")

    def prior_logits(self, targets: np.ndarray) -> np.ndarray:
        return np.log(((targets == 1).sum(axis=0) + 1.0) / ((targets == 0).sum(axis=0) + 1.0))


def make_task(num_classes: int, multi_label: bool) -> Task:
    return MultiLabelTask(num_classes) if multi_label else SingleLabelTask(num_classes)
