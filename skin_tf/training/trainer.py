"""One stage of gradient descent, which can stop at any step and go on as if it had not."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from skin_tf.config import Runtime, StageConfig
from skin_tf.data import Splits
from skin_tf.ensemble.calibration import Judge
from skin_tf.errors import UserError
from skin_tf.models.base import Features, Stage
from skin_tf.pipeline import Pipeline
from skin_tf.progress import progress_bar
from skin_tf.storage.job import Job
from skin_tf.text.batching import Batcher
from skin_tf.training.cache import FeatureCache
from skin_tf.training.checkpoint import Checkpointer, Position, not_finite
from skin_tf.training.devices import Devices
from skin_tf.training.history import write_history
from skin_tf.training.learner import Learner
from skin_tf.training.signals import StopRequest, deferred_stop

logger = logging.getLogger(__name__)

SECONDS_BETWEEN_CHECKPOINTS = 120
BERT_DROPOUT = 0.1


class Trainer:
    """Trains a stage, and leaves the model with the weights of its best epoch on dev."""

    def __init__(
        self,
        name: str,
        stage: Stage,
        pipeline: Pipeline,
        splits: Splits,
        job: Job,
        scratch: Path,
        devices: Devices,
        runtime: Runtime,
    ) -> None:
        self._clock = self._saved_at = time.monotonic()
        self.name, self.stage, self.pipeline, self.splits = name, stage, pipeline, splits
        self.job, self.devices, self.runtime = job, devices, runtime
        model = pipeline.model
        self.config, self.settings = model.spec.config, model.spec.config.stages[name]
        self.steps_per_epoch = math.ceil(len(splits.train) / self.settings.train_batch_size)
        self.total_steps = self.steps_per_epoch * self.settings.num_train_epochs
        self.judge = Judge.for_dev(model.task, splits, self.config)

        prepare = Batcher(
            pipeline.featurizer.tokens, lambda features: _in_float32(stage.prepare(features)), 16
        )
        self.train = FeatureCache(scratch / "train", splits.train.texts, prepare, f"{name}: preparing train")
        self.signature = {
            key: tf.TensorSpec((None,) * min(value.ndim, 2) + value.shape[2:], value.dtype)
            for key, value in self.train.batch([0]).items()
        }
        self._dev_logits = self._dev_scorer(scratch, prepare)

        _set_dropout(stage, self.settings)
        stage.output.bias.assign(model.task.prior_logits(splits.train.targets))
        with devices.strategy.scope():
            self.learner = Learner(
                stage,
                model.task,
                self.settings,
                smoothing=self._smoothing(),
                class_weights=self.judge.class_weights,
                pretrained=[weight for layer in model.pretrained.values() for weight in layer.weights],
                total_steps=self.total_steps,
                seed=self.config.seed,
                scale_loss=runtime.dtype == "fp16",
            )
        self.checkpointer = Checkpointer(job.folder.work / name, self.learner, writes=devices.is_chief)
        self.position = self.checkpointer.restore() or Position()
        if self.position.step:
            logger.info(
                "%s: resuming from the checkpoint at step %d of %d.",
                name,
                self.position.step,
                self.total_steps,
            )
        devices.from_chief()  # No worker may still be reading the checkpoint when the chief moves on.

    def run(self) -> Position:
        position = self.position
        with progress_bar(self.name, self.total_steps, "step", position.step) as bar, deferred_stop() as stop:
            after_step = keras.callbacks.LambdaCallback(
                on_train_batch_end=lambda _, logs: self._after_step(float(logs["loss"]), bar, stop)
            )
            while not self._finished():
                epoch = len(position.history)
                if steps := (epoch + 1) * self.steps_per_epoch - position.step:
                    batches = self._dataset(epoch, self.steps_per_epoch - steps)
                    self.learner.fit(
                        batches, steps_per_epoch=steps, shuffle=False, verbose=0, callbacks=[after_step]
                    )
                bar.clear()
                self._after_epoch(stop)
        self.checkpointer.return_to_best()
        return position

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
        loss = self.devices.from_chief(self.judge.loss(logits))
        if not math.isfinite(loss):
            raise not_finite(position.step)
        metric = self.pipeline.model.task.main_metric
        row = {
            "stage": self.name,
            "epoch": len(position.history) + 1,
            "loss": position.loss_sum / self.steps_per_epoch,
            "dev_loss": loss,
            f"dev_{metric}": self.judge.score(logits),
        }
        if all(loss < earlier["dev_loss"] for earlier in position.history):
            position.best_epoch = len(position.history) + 1
            self.checkpointer.keep_as_best()
        position.history.append(row)
        position.loss_sum = 0.0
        logger.info(
            "%s: epoch %d, loss %.3f, dev loss %.3f, dev %s %.3f",
            *list(row.values())[:4],
            metric,
            row[f"dev_{metric}"],
        )
        self._save_if_due(stop, epoch_ended=True)
        if self.devices.is_chief:
            folder = self.job.folder  # A model that is being replaced keeps its own history meanwhile.
            write_history(
                folder.work if self.job.replacing else folder.path,
                self.pipeline.training["history"] + position.history,
            )

    def _save_if_due(self, stop: StopRequest, epoch_ended: bool = False) -> None:
        now, every = time.monotonic(), self.runtime.save_checkpoints_steps
        self.position.seconds += now - self._clock
        self._clock = now
        due = (
            self.position.step % every == 0 if every else now - self._saved_at >= SECONDS_BETWEEN_CHECKPOINTS
        )
        stopping = self.devices.total(stop.signal is not None) > 0
        if due or epoch_ended or stopping:
            self.checkpointer.save(self.position)
            self._saved_at = time.monotonic()
        if stopping:
            logger.info(
                "Saved a checkpoint at step %d. The same command resumes from it.", self.position.step
            )
            if not stop.obey():
                raise UserError("Another worker was told to stop. Start all workers again to resume.")

    def _dataset(self, epoch: int, skipped: int) -> Any:
        """The rest of an epoch. Its order depends on the seed and the epoch alone."""
        order = np.random.default_rng([self.config.seed, epoch]).permutation(len(self.train))
        size, targets = self.settings.train_batch_size, self.splits.train.targets
        signature = (
            self.signature,
            tf.TensorSpec([None, targets.shape[1]], tf.float32),
            tf.TensorSpec([None], tf.float32),
        )

        def for_worker(context: tf.distribute.InputContext) -> tf.data.Dataset:
            local = context.num_replicas_in_sync // context.num_input_pipelines

            def batches() -> Iterator[tuple[Any, ...]]:
                for start in range(skipped * size, len(order), size):
                    batch = order[start : start + size]
                    for share in np.array_split(batch, context.num_replicas_in_sync)[
                        context.input_pipeline_id * local :
                    ][:local]:
                        # A replica with no document still takes part in the step, with weight 0.
                        rows = share if len(share) else batch[:1]
                        yield (
                            self.train.batch(rows),
                            targets[rows],
                            np.full(len(rows), bool(len(share)) / len(batch)),
                        )

            return tf.data.Dataset.from_generator(batches, output_signature=signature).prefetch(2)

        return self.devices.strategy.distribute_datasets_from_function(for_worker)

    def _dev_scorer(self, scratch: Path, prepare: Batcher) -> Callable[[], np.ndarray]:
        texts, stage = self.splits.dev.texts, self.stage
        if stage.changes_prepare:
            afresh = Batcher(
                self.pipeline.featurizer.tokens,
                lambda features: {"logits": stage.logits(stage.prepare(features), False)},
            )
            return lambda: np.stack([each["logits"] for each in afresh(texts)])
        cache = FeatureCache(scratch / "dev", texts, prepare, f"{self.name}: preparing dev")
        logits = tf.function(
            lambda batch: stage.logits(batch, False), input_signature=[self.signature], autograph=False
        )
        batches = np.array_split(np.arange(len(cache)), math.ceil(len(cache) / 16))
        return lambda: np.concatenate([logits(cache.batch(rows)) for rows in batches])

    def _smoothing(self) -> float:
        amount, choices = self.settings.label_smoothing, self.pipeline.model.task.num_choices
        return paper_smoothing(amount, choices) if self.config.smoothing_form == "paper" else amount


def paper_smoothing(gamma: float, choices: int) -> float:
    """The usual smoothing that equals the paper's targets, `1 − γ` and `γ`, once they sum to 1."""
    return choices * gamma / (1 + (choices - 2) * gamma)


def _in_float32(features: Features) -> Features:
    return {
        name: tf.cast(value, tf.float32) if value.dtype.is_floating else value
        for name, value in features.items()
    }


def _set_dropout(stage: Stage, settings: StageConfig) -> None:
    layers = [layer for part in stage.layers for layer in part._flatten_layers()]
    for layer in layers:
        if isinstance(layer, keras.layers.Dropout):
            layer.rate = min(settings.dropout, BERT_DROPOUT)
    for layer in layers:
        if isinstance(layer, keras.layers.MultiHeadAttention):
            layer._dropout_layer.rate = min(settings.dropout, settings.attention_dropout)
    stage.output.dropout.rate = settings.dropout
