"""The training step: one result for a batch, however it is split over devices and accumulation."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from skin_tf.config import StageConfig
from skin_tf.keras_internals import FusedAdam
from skin_tf.parts.base import Objective
from skin_tf.text.batching import traced
from skin_tf.text.inputs import Features


class Learner:
    """Takes steps on an objective. Make it in the scope of the strategy that it should use.

    Keras's own step cannot accumulate under a strategy, weighs an uneven last batch wrongly, clips each
    replica's gradient before they are summed, and gives all replicas one dropout mask.

    Args:
        document_loss: Maps targets and logits to `[batch]`.
        signature: Of the prepared features. It also learns from any `marks` among them.
    """

    def __init__(
        self,
        objective: Objective,
        document_loss: Callable[[tf.Tensor, tf.Tensor], tf.Tensor],
        settings: StageConfig,
        signature: dict[str, tf.TensorSpec],
        *,
        pretrained: list[keras.Variable],
        total_steps: int,
        seed: int,
        scale_loss: bool,
    ) -> None:
        self._objective, self._document_loss = objective, document_loss
        self._settings, self._seed, self._strategy = settings, seed, tf.distribute.get_strategy()
        self._signature = (signature, tf.TensorSpec([None, None]), tf.TensorSpec([None]))
        self._graph: Callable[..., tf.Tensor] | None = None
        self.trainable_weights = [weight for part in objective.parts for weight in part.trainable_weights]
        self._random_states = [
            each for part in objective.parts for each in part.variables if each.name == "seed_generator_state"
        ]
        # Steps taken. The optimizer's count will not do: loss scaling skips some.
        self.step = keras.Variable(0, dtype="int64", trainable=False, aggregation="none", name="step")

        old = {id(variable) for variable in pretrained}
        new = [variable for variable in self.trainable_weights if id(variable) not in old]
        schedule = _Schedule(settings, total_steps)
        self.adam = FusedAdam(schedule, settings.adam_beta_2, new, settings.new_layer_rate_factor)
        self.optimizer = keras.optimizers.LossScaleOptimizer(self.adam) if scale_loss else self.adam
        self.optimizer.build(self.trainable_weights)

    def step_on(
        self, rows: np.ndarray, load: Callable[[np.ndarray], tuple[Features, np.ndarray, np.ndarray]]
    ) -> float:
        """Shares out the rows, and returns the loss. `load` gives features, targets and weights."""
        strategy, shares = self._strategy, np.array_split(rows, self._strategy.num_replicas_in_sync)
        if self._graph is None:
            ids = strategy.experimental_distribute_values_from_function(
                lambda at: at.replica_id_in_sync_group
            )
            self._replicas = [int(each) for each in strategy.experimental_local_results(ids)]
            self._graph = traced(self._distributed_step, dict.fromkeys(self._replicas, self._signature))
        batches = {}
        for replica in self._replicas:  # One with no document still takes part in the step, with weight 0.
            share = shares[replica]
            features, targets, weights = load(share if len(share) else rows[:1])
            weights = (weights * bool(len(share)) / len(rows)).astype("float32")
            batches[replica] = (features, targets.astype("float32"), weights)
        return float(self._graph(tf.nest.map_structure(tf.constant, batches)))

    def _distributed_step(self, batches: dict[int, Any]) -> tf.Tensor:
        strategy = self._strategy
        data = strategy.experimental_distribute_values_from_function(
            lambda at: batches[at.replica_id_in_sync_group]
        )
        return strategy.experimental_local_results(strategy.run(self.train_step, args=(data,)))[0]

    def train_step(self, data: tuple[Features, tf.Tensor, tf.Tensor]) -> tf.Tensor:
        replica = tf.distribute.get_replica_context()
        self._reseed(replica.replica_id_in_sync_group)
        loss, gradients = self._accumulate(*data)
        if replica.num_replicas_in_sync > 1:
            loss, *gradients = replica.all_reduce(tf.distribute.ReduceOp.SUM, [loss, *gradients])

        scale = self.optimizer.scale_loss(tf.constant(1.0))
        if self._settings.l2:  # The paper's Eq. 17.
            for index, variable in enumerate(self.trainable_weights):
                if variable.name not in ("bias", "beta", "gamma"):
                    loss += self._settings.l2 * tf.reduce_sum(tf.square(variable))
                    gradients[index] += 2 * self._settings.l2 * scale * variable
        if self._settings.clip_norm:
            gradients, _ = tf.clip_by_global_norm(gradients, self._settings.clip_norm * scale)
        self.optimizer.apply(gradients, self.trainable_weights)
        self.step.assign(self.step + 1)
        return loss

    def _reseed(self, replica_id: tf.Tensor) -> None:
        """Makes dropout a function of the seed, the step and the replica, so a resumed run repeats it."""
        states = self._random_states
        draw = tf.stack([self.step + 0, tf.cast(replica_id, tf.int64) * 2**31 + self._seed])
        seeds = tf.random.stateless_uniform([len(states), 2], draw, maxval=2**30, dtype=tf.int64)
        for index, state in enumerate(states):
            state.assign(tf.cast(seeds[index], state.dtype))

    def _losses(self, features: Features, targets: tf.Tensor) -> tf.Tensor:
        if self._objective.with_highlights and "marks" in features:
            logits, strayed = self._objective.with_highlights(features)
            return self._document_loss(targets, logits) + strayed
        return self._document_loss(targets, self._objective.logits(features, True))

    def _accumulate(
        self, features: Features, targets: tf.Tensor, weights: tf.Tensor
    ) -> tuple[tf.Tensor, list[Any]]:
        variables = [variable.value for variable in self.trainable_weights]

        def on(rows: slice) -> list[tf.Tensor]:
            with tf.GradientTape() as tape:
                part = {name: value[rows] for name, value in features.items()}
                loss = tf.reduce_sum(weights[rows] * self._losses(part, targets[rows]))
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
