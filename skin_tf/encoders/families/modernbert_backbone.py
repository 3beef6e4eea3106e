"""ModernBERT in Keras ops, laid out like KerasHub's backbones."""

import inspect
from collections.abc import Sequence
from typing import Any

import keras
from keras import ops
from keras_hub.models import Backbone

from skin_tf.encoders.arithmetic import KerasArithmetic
from skin_tf.layers.masking import Shape, Tensor


class ModernBertLayer(keras.layers.Layer):
    """`x += attention(norm(x))`, then `x += W_o(gelu(a) * b)` where `a, b = W_i norm(x)`. Nothing has a bias.

    Args:
        reach: How many tokens to each side a token attends to; `None` for all.
        wavelength: The base of the rotary positions.
        first: The embeddings are normalized already, so the first layer does not do it again.
        last: The last layer holds the model's final normalization, and so freezes and trains with it.
    """

    def __init__(
        self,
        num_heads: int,
        intermediate_dim: int,
        reach: int | None,
        wavelength: float,
        first: bool,
        last: bool,
        dropout: float,
        exact_gelu: bool,
        epsilon: float,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.num_heads, self.intermediate_dim = num_heads, intermediate_dim
        self.reach, self.wavelength, self.exact_gelu = reach, wavelength, exact_gelu
        self.attention_norm = None if first else _norm(epsilon, self.dtype_policy, "attention_norm")
        self.feedforward_norm = _norm(epsilon, self.dtype_policy, "feedforward_norm")
        self.final_norm = _norm(epsilon, self.dtype_policy, "final_norm") if last else None
        self.weights_dropout = keras.layers.Dropout(dropout, dtype=self.dtype_policy, name="weights_dropout")
        self.attention_dropout = keras.layers.Dropout(dropout, dtype=self.dtype_policy, name="dropout")

    def build(self, states_shape: Shape) -> None:
        width: Any = states_shape[-1]
        self.query_key_value = self._dense(width, 3 * width, "query_key_value")
        self.attention_output = self._dense(width, width, "attention_output")
        self.feedforward_input = self._dense(width, 2 * self.intermediate_dim, "feedforward_input")
        self.feedforward_output = self._dense(self.intermediate_dim, width, "feedforward_output")
        for norm in (self.attention_norm, self.feedforward_norm, self.final_norm):
            if norm is not None:
                norm.build(states_shape)

    def call(self, states: Tensor, padding_mask: Tensor, training: bool = False) -> Tensor:
        flat = ops.reshape(states, (-1, states.shape[-1]))
        return ops.reshape(self.run(KerasArithmetic(padding_mask, training), flat), ops.shape(states))

    def run(self, arithmetic: Any, states: Tensor) -> Tensor:
        """`arithmetic` is a `KerasArithmetic` or a `LiteGraph`."""
        inputs = states if self.attention_norm is None else arithmetic.normalize(self.attention_norm, states)
        query, key, value = (
            arithmetic.split_heads(part, self.num_heads)
            for part in arithmetic.dense_parts(self.query_key_value, inputs, 3)
        )
        query, key = arithmetic.rotate(query, self.wavelength), arithmetic.rotate(key, self.wavelength)
        attended = arithmetic.attend(query, key, value, self.weights_dropout, self.reach)
        update = arithmetic.dense(self.attention_output, attended)
        states = arithmetic.add(states, arithmetic.dropout(self.attention_dropout, update))

        inputs = arithmetic.normalize(self.feedforward_norm, states)
        inner, gate = arithmetic.dense_parts(self.feedforward_input, inputs, 2)
        gated = arithmetic.multiply(arithmetic.gelu(inner, self.exact_gelu), gate)
        states = arithmetic.add(states, arithmetic.dense(self.feedforward_output, gated))
        return states if self.final_norm is None else arithmetic.normalize(self.final_norm, states)

    def compute_output_shape(self, states_shape: Shape) -> Shape:
        return states_shape

    def _dense(self, inputs: int, outputs: int, name: str) -> Any:
        layer = keras.layers.Dense(outputs, use_bias=False, dtype=self.dtype_policy, name=name)
        layer.build((None, inputs))
        return layer


@keras.saving.register_keras_serializable(package="skin_tf")
class ModernBertBackbone(Backbone):
    """Maps `token_ids` and `padding_mask`, each `[batch, tokens]`, to states `[batch, tokens, hidden_dim]`.

    Args:
        global_layers: The layers that attend to every token. The others see `local_reach` to each side.
        dropout: Applies to the attention's weights and its output.
    """

    def __init__(
        self,
        vocabulary_size: int,
        num_layers: int,
        num_heads: int,
        hidden_dim: int,
        intermediate_dim: int,
        global_layers: Sequence[int],
        max_sequence_length: int = 8192,
        local_reach: int = 64,
        global_wavelength: float = 160_000.0,
        local_wavelength: float = 10_000.0,
        dropout: float = 0.1,
        exact_gelu: bool = True,
        epsilon: float = 1e-5,
        dtype: Any = None,
        **kwargs: Any,
    ) -> None:
        self.token_embedding = keras.layers.Embedding(
            vocabulary_size, hidden_dim, dtype=dtype, name="token_embedding"
        )
        self.embeddings_layer_norm = _norm(epsilon, dtype, "embeddings_layer_norm")
        self.transformer_layers = [
            ModernBertLayer(
                num_heads,
                intermediate_dim,
                reach=None if index in global_layers else local_reach,
                wavelength=global_wavelength if index in global_layers else local_wavelength,
                first=index == 0,
                last=index == num_layers - 1,
                dropout=dropout,
                exact_gelu=exact_gelu,
                epsilon=epsilon,
                dtype=dtype,
                name=f"transformer_layer_{index}",
            )
            for index in range(num_layers)
        ]

        inputs = {
            name: keras.Input((None,), dtype="int32", name=name) for name in ("token_ids", "padding_mask")
        }
        states = self.embeddings_layer_norm(self.token_embedding(inputs["token_ids"]))
        for layer in self.transformer_layers:
            states = layer(states, inputs["padding_mask"])
        super().__init__(inputs=inputs, outputs=states, dtype=dtype, **kwargs)

        self.vocabulary_size, self.max_sequence_length = vocabulary_size, max_sequence_length
        self.num_layers, self.num_heads = num_layers, num_heads
        self.hidden_dim, self.intermediate_dim = hidden_dim, intermediate_dim
        self.global_layers, self.local_reach = tuple(global_layers), local_reach
        self.global_wavelength, self.local_wavelength = global_wavelength, local_wavelength
        self.dropout, self.exact_gelu, self.epsilon = dropout, exact_gelu, epsilon

    def get_config(self) -> dict[str, Any]:
        names = inspect.signature(ModernBertBackbone.__init__).parameters.keys() - {"self", "dtype", "kwargs"}
        return super().get_config() | {name: getattr(self, name) for name in sorted(names)}


def _norm(epsilon: float, dtype: Any, name: str) -> Any:
    return keras.layers.LayerNormalization(epsilon=epsilon, center=False, dtype=dtype, name=name)
