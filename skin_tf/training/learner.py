"""The training step: one result for a batch, however it is split over devices and accumulation."""

from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from skin_tf.config import StageConfig
from skin_tf.models.base import Features, Stage
from skin_tf.task import Task


class Learner(keras.Model):
    """Gives a stage `fit`. A batch is `(features, targets, weights)`, with weights that sum to 1 overall.

    Keras's own step cannot accumulate under a strategy, weighs an uneven last batch wrongly, clips each
    replica's gradient before they are summed, and gives all replicas one dropout mask.
    """

    def __init__(
        self,
        stage: Stage,
        task: Task,
        settings: StageConfig,
        *,
        smoothing: float,
        class_weights: np.ndarray | None,
        pretrained: list[keras.Variable],
        total_steps: int,
        seed: int,
        scale_loss: bool,
    ) -> None:
        super().__init__(name="learner")
        self.parts = list(stage.layers)
        self._logits = stage.logits
        self._document_loss = lambda targets, logits: task.loss(targets, logits, smoothing, class_weights)
        self._settings, self._seed = settings, seed
        # Steps taken. The optimizer's count will not do: loss scaling skips some.
        self.step = self.add_weight(
            name="step", shape=(), dtype="int64", initializer="zeros", trainable=False, aggregation="none"
        )
        self.built = True

        old = {id(variable) for variable in pretrained}
        new = [variable for variable in self.trainable_weights if id(variable) not in old]
        optimizer = _Adam(
            _Schedule(settings, total_steps), settings.adam_beta_2, new, settings.new_layer_rate_factor
        )
        optimizer = keras.optimizers.LossScaleOptimizer(optimizer) if scale_loss else optimizer
        self.compile(optimizer=optimizer, jit_compile=False, auto_scale_loss=False)
        self.optimizer.build(self.trainable_weights)

    def train_step(self, data: tuple[Features, tf.Tensor, tf.Tensor]) -> dict[str, tf.Tensor]:
        replica = tf.distribute.get_replica_context()
        self._reseed(replica.replica_id_in_sync_group)
        loss, gradients = self._accumulate(*data)
        if replica.num_replicas_in_sync > 1:
            loss, *gradients = replica.all_reduce(tf.distribute.ReduceOp.SUM, [loss, *gradients])

        scale = self.optimizer.scale_loss(tf.constant(1.0))
        if self._settings.l2:
            for index, variable in enumerate(self.trainable_weights):
                if variable.name not in ("bias", "beta", "gamma"):
                    loss += self._settings.l2 * tf.reduce_sum(tf.square(variable))
                    gradients[index] += 2 * self._settings.l2 * scale * variable
        if self._settings.clip_norm:
            gradients, _ = tf.clip_by_global_norm(gradients, self._settings.clip_norm * scale)
        self.optimizer.apply(gradients, self.trainable_weights)
        self.step.assign(self.step + 1)
        return {"loss": loss}

    def make_train_function(self, force: bool = False) -> None:
        # Keras's version reduces the logs again, and fails at that across workers.
        def one_step(batches: Iterator[Any]) -> dict[str, tf.Tensor]:
            logs = self.distribute_strategy.run(self.train_step, args=(next(batches),))
            return self.distribute_strategy.experimental_local_results(logs)[0]

        if self.train_function is None or force:  # type: ignore[has-type]
            self.train_function = tf.function(one_step, autograph=False)

    def _maybe_symbolic_build(self, *args: Any, **kwargs: Any) -> None:
        """All is built already, and Keras would try to average the replicas' batches of unlike shapes."""

    def _reseed(self, replica_id: tf.Tensor) -> None:
        """Makes dropout a function of the seed, the step and the replica, so a resumed run repeats it."""
        states = [
            variable for variable in self.non_trainable_variables if variable.name == "seed_generator_state"
        ]
        draw = tf.stack([self.step + 0, tf.cast(replica_id, tf.int64) * 2**31 + self._seed])
        seeds = tf.random.stateless_uniform([len(states), 2], draw, maxval=2**30, dtype=tf.int64)
        for index, state in enumerate(states):
            state.assign(tf.cast(seeds[index], state.dtype))

    def _accumulate(
        self, features: Features, targets: tf.Tensor, weights: tf.Tensor
    ) -> tuple[tf.Tensor, list[Any]]:
        variables = [variable.value for variable in self.trainable_weights]

        def on(rows: slice) -> list[tf.Tensor]:
            with tf.GradientTape() as tape:
                part = {name: value[rows] for name, value in features.items()}
                loss = tf.reduce_sum(
                    weights[rows] * self._document_loss(targets[rows], self._logits(part, True))
                )
                scaled = self.optimizer.scale_loss(loss)
            gradients = tape.gradient(scaled, variables, unconnected_gradients=tf.UnconnectedGradients.ZERO)
            # An embedding's gradient lists repeated rows apart, which would make its norm wrong.
            dense = [
                tf.reshape(tf.convert_to_tensor(each), v.shape)
                for each, v in zip(gradients, variables, strict=True)
            ]
            return [loss, *dense]

        parts = self._settings.gradient_accumulation_steps
        if parts == 1:
            loss, *gradients = on(slice(None))
            return loss, gradients
        size = (tf.size(weights) + parts - 1) // parts
        _, (loss, *gradients) = tf.while_loop(
            lambda start, _: start < tf.size(weights),
            lambda start, sums: (start + size, list(map(tf.add, sums, on(slice(start, start + size))))),
            (0, [tf.constant(0.0), *(tf.zeros(variable.shape) for variable in variables)]),
            parallel_iterations=1,
        )
        return loss, gradients


class _Schedule(keras.optimizers.schedules.LearningRateSchedule):
    def __init__(self, settings: StageConfig, total_steps: int) -> None:
        self._settings, self._total = settings, total_steps

    def __call__(self, step: tf.Tensor) -> tf.Tensor:
        step = tf.cast(step, tf.float32)
        warmup = self._settings.warmup_proportion * self._total
        decayed = (
            (self._total - step) / (self._total - warmup)
            if self._settings.learning_rate_decay == "linear"
            else 1.0
        )
        return self._settings.learning_rate * tf.minimum(
            tf.minimum((step + 1) / max(warmup, 1), 1.0), decayed
        )


class _Adam(keras.optimizers.Adam):
    """Adam with a faster rate for `new` variables, on gradients that are summed over replicas already."""

    def __init__(self, schedule: _Schedule, beta_2: float, new: list[keras.Variable], factor: float) -> None:
        super().__init__(schedule, beta_2=beta_2, epsilon=1e-8, name="adam")
        self._factors = {self._var_key(variable): factor for variable in new}

    def update_step(self, gradient: tf.Tensor, variable: Any, learning_rate: tf.Tensor) -> None:
        # One fused op: Keras's dozen passes over an embedding table cost a sixth of a skimmer's step.
        index, step = self._get_variable_index(variable), tf.cast(self.iterations + 1, tf.float32)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self._momentums[index].value.handle,
            v=self._velocities[index].value.handle,
            beta1_power=self.beta_1**step,
            beta2_power=self.beta_2**step,
            lr=learning_rate * self._factors.get(self._var_key(variable), 1.0),
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=gradient,
        )

    def _all_reduce_sum_gradients(self, grads_and_vars: Any) -> Any:
        return grads_and_vars
