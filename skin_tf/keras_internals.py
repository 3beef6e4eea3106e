"""Every use of a private Keras or KerasHub name. `tests/test_keras_internals.py` fails if one changes."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import keras


class Block(NamedTuple):
    """The sublayers of a KerasHub `TransformerEncoder`, which has no public names for them."""

    query: Any
    key: Any
    value: Any
    weights_dropout: Any
    attention_output: Any
    attention_dropout: Any
    attention_norm: Any
    intermediate: Any
    output: Any
    output_dropout: Any
    output_norm: Any


def block_of(layer: Any) -> Block:
    attention = layer._self_attention_layer
    return Block(
        *(attention.query_dense, attention.key_dense, attention.value_dense, attention._dropout_layer),
        *(attention.output_dense, layer._self_attention_dropout, layer._self_attention_layer_norm),
        *(layer._feedforward_intermediate_dense, layer._feedforward_output_dense),
        *(layer._feedforward_dropout, layer._feedforward_layer_norm),
    )


def sublayers(layer: Any, recursive: bool = True) -> list[Any]:
    return layer._flatten_layers(include_self=False, recursive=recursive)


def load_layer(layer: Any, store: Any, path: str) -> None:
    """Loads a layer and its sublayers from `path` in the `.keras` file that `store` has open."""
    from keras.src.saving.saving_lib import _load_state

    _load_state(layer, store, None, path, visited_saveables=set())


@contextmanager
def without_random_weights() -> Iterator[None]:
    """Layers made in the block start from zeros. Drawing weights takes longer than loading them."""
    from keras.src.backend.common.global_state import get_global_attribute
    from keras.src.initializers.random_initializers import RandomInitializer

    with keras.StatelessScope():  # Its variables get their values when it ends.
        yield
        for variable in get_global_attribute("uninitialized_variables", []):
            if isinstance(variable._initializer, RandomInitializer):
                variable._initializer = keras.initializers.Zeros()


class FusedAdam(keras.optimizers.Adam):
    """Adam for TensorFlow, with a faster rate for `new` variables, on gradients summed over replicas."""

    def __init__(self, schedule: Any, beta_2: float, new: list[keras.Variable], factor: float) -> None:
        super().__init__(schedule, beta_2=beta_2, epsilon=1e-8, name="adam")
        self._factors = {self._var_key(variable): factor for variable in new}

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        import tensorflow as tf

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
