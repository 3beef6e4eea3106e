"""Gradient descent for one part, which can stop at any step and go on as if it had not."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from skin_tf.config import Runtime, StageConfig
from skin_tf.data import Examples
from skin_tf.encoders.encoder import Encoder
from skin_tf.ensemble.blending import HeldOut
from skin_tf.errors import UserError
from skin_tf.models.highlight_loss import token_marks
from skin_tf.parts.base import GradientPart, Objective
from skin_tf.parts.cache import FeatureCache
from skin_tf.progress import progress_bar
from skin_tf.text.batching import Batcher, as_tensor, traced
from skin_tf.text.inputs import Features
from skin_tf.training.checkpoint import Checkpointer, Position, not_finite
from skin_tf.training.devices import Devices
from skin_tf.training.learner import Learner
from skin_tf.training.signals import StopRequest, deferred_stop

logger = logging.getLogger(__name__)

SECONDS_BETWEEN_CHECKPOINTS = 120
BERT_DROPOUT = 0.1


@dataclass(frozen=True)
class Workspace:
    """Where training computes, and what it keeps. By default it keeps nothing."""

    runtime: Runtime = field(default_factory=Runtime)
    devices: Devices = field(default_factory=lambda: Devices(tf.distribute.get_strategy()))
    folder: Path | None = None  # For the checkpoint and the feature cache.
    encoders: str = ""  # A fingerprint of the pretrained encoders.
    on_epoch: Callable[[list[dict[str, Any]]], None] = lambda history: None


@dataclass
class Trainer:
    """Trains a part with the settings of `stage`, and leaves it with the weights of its best epoch on dev."""

    part: GradientPart
    train: Examples
    dev: Examples
    stage: str
    tokenize: Callable[[tf.Tensor], Features]
    skimmer: Any = None
    workspace: Workspace = field(default_factory=Workspace)

    def run(self) -> Position:
        self._clock = self._saved_at = time.monotonic()
        self.settings, space = self.part.config.stages[self.stage], self.workspace
        self.steps_per_epoch = math.ceil(len(self.train) / self.settings.train_batch_size)
        self.held_out = HeldOut.of(
            self.part.task, self.dev.targets, self.train.targets, self.part.config, self.dev.weights
        )
        objective = self.part.objective(self.skimmer)
        prepare = Batcher(self.tokenize, lambda features: _in_float32(objective.prepare(features)), 16)
        path = space.folder / "features.sqlite" if space.folder and space.devices.is_chief else None
        with closing(FeatureCache(prepare, space.encoders, path)) as self.cache:
            # Before any weight moves, or is restored. For the paper's SkIn, this is stage 2.
            self.cache.fill(self.train.texts, f"{self.stage}: preparing train")
            signature = {
                key: tf.TensorSpec((None,) * min(value.ndim, 2) + value.shape[2:], value.dtype)
                for key, value in self.cache.batch(self.train.texts[:1]).items()
            }
            self._dev_logits = self._dev_scorer(objective, prepare, signature)
            self._highlighted = objective.with_highlights and any(self.train.highlights or ())
            if self._highlighted:
                questions = self.part.task.num_questions
                signature = signature | {"marks": tf.TensorSpec([None, None, questions], tf.bool)}
            self._descend(self._learner(objective, signature))
        return self.position

    def _learner(self, objective: Objective, signature: dict[str, tf.TensorSpec]) -> Learner:
        part, settings = self.part, self.settings
        encoders = [each.encoder for each in objective.parts if hasattr(each, "encoder")]
        _set_dropout(objective, encoders, settings)
        part.output_layer.bias.assign(part.task.prior_logits(self.train.targets))
        smoothing = settings.label_smoothing
        if part.config.smoothing_form == "paper":
            smoothing = paper_smoothing(smoothing, part.task.num_choices)
        weights = self.held_out.class_weights
        with self.workspace.devices.strategy.scope():
            return Learner(
                objective,
                lambda targets, logits: part.task.loss(targets, logits, smoothing, weights),
                settings,
                signature,
                pretrained=[weight for encoder in encoders for weight in encoder.weights],
                total_steps=self.steps_per_epoch * settings.num_train_epochs,
                seed=part.config.seed,
                scale_loss=self.workspace.runtime.dtype == "fp16",
            )

    def _descend(self, learner: Learner) -> None:
        devices, size = self.workspace.devices, self.settings.train_batch_size
        self.checkpointer = Checkpointer(self.workspace.folder, learner, writes=devices.is_chief)
        self.position = position = self.checkpointer.restore() or Position()
        total = self.steps_per_epoch * self.settings.num_train_epochs
        if position.step:
            logger.info(
                "%s: resuming from the checkpoint at step %d of %d.", self.stage, position.step, total
            )
        devices.from_chief()  # No worker may still be reading the checkpoint when the chief moves on.

        with progress_bar(self.stage, total, "step", position.step) as bar, deferred_stop() as stop:
            while not self._finished():
                epoch = len(position.history)  # The order depends on the seed and the epoch alone.
                order = np.random.default_rng([self.part.config.seed, epoch]).permutation(len(self.train))
                for start in range((position.step - epoch * self.steps_per_epoch) * size, len(order), size):
                    self._after_step(learner.step_on(order[start : start + size], self._batch), bar, stop)
                bar.clear()
                self._after_epoch(stop)
        self.checkpointer.return_to_best()

    def _batch(self, rows: np.ndarray) -> tuple[Features, np.ndarray, np.ndarray]:
        weights = np.ones(len(rows)) if self.train.weights is None else self.train.weights[rows]
        texts, targets = [self.train.texts[row] for row in rows], self.train.targets[rows]
        features = self.cache.batch(texts)
        if self._highlighted and self.train.highlights:  # Not cached: one text may be marked in two ways.
            asked = targets == 1 if self.part.task.multi_label else np.ones((len(rows), 1), bool)
            highlights = [self.train.highlights[row] for row in rows]
            features["marks"] = token_marks(self.tokenize(as_tensor(texts)), highlights, asked)
        return features, targets, weights

    def _finished(self) -> bool:
        epochs = len(self.position.history)
        stalled = 0 < self.settings.patience <= epochs - self.position.best_epoch
        return epochs == self.settings.num_train_epochs or stalled

    def _after_step(self, loss: float, bar: Any, stop: StopRequest) -> None:
        position = self.position
        position.step += 1
        if not math.isfinite(loss):
            raise not_finite(position.step)
        position.loss_sum += loss
        bar.set_postfix(epoch=len(position.history) + 1, loss=f"{loss:.3f}", refresh=False)
        bar.update()
        self._save_if_due(stop)

    def _after_epoch(self, stop: StopRequest) -> None:
        position, logits = self.position, self._dev_logits()
        loss = self.workspace.devices.from_chief(self.held_out.loss(logits))
        if not math.isfinite(loss):
            raise not_finite(position.step)
        metric, score = self.part.task.main_metric, self.held_out.score(logits)
        epoch, train_loss = len(position.history) + 1, position.loss_sum / self.steps_per_epoch
        self._keep_the_best(epoch, loss)
        position.history.append(
            {
                "stage": self.stage,
                "epoch": epoch,
                "loss": train_loss,
                "dev_loss": loss,
                f"dev_{metric}": score,
            }
        )
        position.loss_sum = 0.0
        message = "%s: epoch %d, loss %.3f, dev loss %.3f, dev %s %.3f"
        logger.info(message, self.stage, epoch, train_loss, loss, metric, score)
        self._save_if_due(stop, epoch_ended=True)
        self.workspace.on_epoch(position.history)

    def _keep_the_best(self, epoch: int, loss: float) -> None:
        """The best of what was kept, this epoch's weights, and their mean, which is steadier."""
        position = self.position
        best = position.best_loss or min((row["dev_loss"] for row in position.history), default=math.inf)
        if self.settings.average_weights and position.history:
            with self.checkpointer.averaged_with_best(1 / (position.averaged + 1)):
                mean_loss = self.workspace.devices.from_chief(self.held_out.loss(self._dev_logits()))
                if mean_loss < min(best, loss):
                    self.checkpointer.keep_as_best()
                    position.best_epoch, position.best_loss, position.averaged = (
                        epoch,
                        mean_loss,
                        position.averaged + 1,
                    )
                    return
        if loss < best:
            self.checkpointer.keep_as_best()
            position.best_epoch, position.best_loss, position.averaged = epoch, loss, 1

    def _save_if_due(self, stop: StopRequest, epoch_ended: bool = False) -> None:
        now, every, step = time.monotonic(), self.workspace.runtime.save_checkpoints_steps, self.position.step
        self.position.seconds += now - self._clock
        self._clock = now
        due = step % every == 0 if every else now - self._saved_at >= SECONDS_BETWEEN_CHECKPOINTS
        stopping = self.workspace.devices.total(stop.signal is not None) > 0
        if due or epoch_ended or stopping:
            self.checkpointer.save(self.position)
            self._saved_at = time.monotonic()
        if stopping:
            if self.workspace.folder:
                logger.info("Saved a checkpoint at step %d. The same command resumes from it.", step)
            if not stop.obey():
                raise UserError("Another worker was told to stop. Start all workers again to resume.")

    def _dev_scorer(self, objective: Objective, prepare: Batcher, signature: Any) -> Callable[[], np.ndarray]:
        texts = self.dev.texts
        cache = FeatureCache(prepare, "") if len(objective.parts) > 1 else self.cache  # That one stays empty.
        if cache is self.cache:
            cache.fill(texts, f"{self.stage}: preparing dev")
        logits = traced(lambda batch: objective.logits(batch, False), signature)

        def batches() -> Iterator[Features]:
            return (cache.batch(texts[start : start + 16]) for start in range(0, len(texts), 16))

        return lambda: np.concatenate(
            [logits(tf.nest.map_structure(tf.constant, each)) for each in batches()]
        )


def paper_smoothing(gamma: float, choices: int) -> float:
    """The usual smoothing that equals the paper's targets, `1 − γ` and `γ`, once they sum to 1."""
    return choices * gamma / (1 + (choices - 2) * gamma)


def _in_float32(features: Features) -> Features:
    return {
        name: tf.cast(value, tf.float32) if value.dtype.is_floating else value
        for name, value in features.items()
    }


def _set_dropout(objective: Objective, encoders: list[Encoder], settings: StageConfig) -> None:
    for encoder in encoders:
        encoder.set_dropout(
            min(settings.dropout, BERT_DROPOUT), min(settings.dropout, settings.attention_dropout)
        )
    for part in objective.parts:
        part.output_layer.dropout.rate = settings.dropout
