"""What an architecture has to say about itself. The defaults suit KerasHub's BERT-like backbones.

Keras is imported only inside methods, so that a config can be checked without it.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from skin_tf.encoders.backbone import Slot, block_slots, norm_slots, table_slot
from skin_tf.encoders.readers import Weights
from skin_tf.encoders.spec import EncoderSpec
from skin_tf.errors import UserError

Config = Mapping[str, Any]

EXACT_GELUS = ("gelu", "gelu_python")
GELUS = (*EXACT_GELUS, "gelu_new", "gelu_fast", "gelu_pytorch_tanh")
SIZES = {
    "vocab_size": "vocabulary_size",
    "num_hidden_layers": "num_layers",
    "num_attention_heads": "num_heads",
    "hidden_size": "hidden_dim",
    "intermediate_size": "intermediate_dim",
    "max_position_embeddings": "max_sequence_length",
}


class Head(NamedTuple):
    """A classifier: pool, `hidden`, `activation`, `norm`, `output`. Layers go by the file's names."""

    hidden: str
    activation: str
    output: str = "/classifier"
    norm: str | None = None
    hidden_bias: bool = True
    mean_pooling: bool = False  # Otherwise the first token's state.


class Family:
    """An architecture: how to read its config, build its backbone, name its weights and run it."""

    title: str
    backbone_class: str  # In `keras_hub.models`.
    sizes: Mapping[str, str] = SIZES  # A config's key, and the backbone's argument.
    activation_key = "hidden_act"
    epsilon_key, default_epsilon = "layer_norm_eps", 1e-12
    # The first value is what a config without the key means.
    supported: Mapping[str, tuple[Any, ...]] = {
        "position_embedding_type": ("absolute",),
        "is_decoder": (False,),
    }

    def parse(self, config: Config, origin: str) -> dict[str, Any]:
        """The backbone's arguments. Raises if it would compute something other than the model in `config`."""
        for key, supported in {**self.supported, self.activation_key: GELUS}.items():
            if config.get(key, supported[0]) not in supported:
                raise UserError(
                    f"{origin} has {key}={config[key]!r}, but only {supported[0]!r} is supported. "
                    f"Choose an encoder with the original {self.title} architecture."
                )
        for key in self.sizes:
            if type(config.get(key)) is not int or config[key] < 1:
                raise wrong_config(origin, key, "a positive integer", config.get(key))
        if not is_positive(epsilon := config.get(self.epsilon_key, self.default_epsilon)):
            raise wrong_config(origin, self.epsilon_key, "a positive number", epsilon)
        sizes = {argument: config[key] for key, argument in self.sizes.items()}
        if sizes["hidden_dim"] % sizes["num_heads"]:
            keys = {argument: key for key, argument in self.sizes.items()}
            raise UserError(
                f"In the config of {origin}, {keys['hidden_dim']} is not a multiple of {keys['num_heads']}. "
                "Use the config that came with the weights."
            )
        return sizes

    def build(self, spec: EncoderSpec, **kwargs: Any) -> Any:
        import keras_hub

        from skin_tf.encoders.transformer import follow_config

        backbone = getattr(keras_hub.models, self.backbone_class)(**spec.architecture, **kwargs)
        follow_config(backbone, spec.exact_gelu, spec.epsilon)
        return backbone

    def slots(self, backbone: Any) -> Iterator[Slot]:
        """Every weight, by the name that a run folder stores it under."""
        yield table_slot("word", backbone.token_embedding.embeddings)
        yield table_slot("position", backbone.embeddings.position_embedding.position_embeddings)
        yield from norm_slots("embeddings", backbone.embeddings_layer_norm)
        for index, layer in enumerate(backbone.transformer_layers):
            yield from block_slots(
                f"encoder/layer_{index}", layer, backbone.hidden_dim, backbone.intermediate_dim
            )

    def adapt(self, weights: Weights, config: Config) -> Weights:
        """Makes a checkpoint answer to the names of `slots`."""
        return weights

    def head(self, config: Config) -> Head:
        raise NotImplementedError

    def embed(self, backbone: Any, token_ids: Any, segment_ids: Any) -> Any:
        """The embeddings, before they are normalized."""
        return backbone.embeddings(token_ids)

    def run_layer(self, arithmetic: Any, layer: Any, states: Any) -> Any:
        """One layer, in the steps of `arithmetic`: a `KerasArithmetic` or a `LiteGraph`."""
        from skin_tf.encoders.transformer import transformer_layer

        return transformer_layer(arithmetic, layer, states)

    def set_dropout(self, backbone: Any, rate: float, attention_rate: float) -> None:
        from skin_tf.keras_internals import block_of

        backbone.embeddings_dropout.rate = rate
        for block in map(block_of, backbone.transformer_layers):
            block.attention_dropout.rate = block.output_dropout.rate = rate
            block.weights_dropout.rate = attention_rate


def renamed(weights: Weights, parts: Mapping[str, str]) -> Weights:
    """Replaces each of `parts` in a name, in order, before looking it up."""

    def look_up(name: str) -> Any:
        for ours, theirs in parts.items():
            name = name.replace(ours, theirs)
        return weights(name)

    return look_up


def is_positive(value: Any) -> bool:
    return type(value) in (int, float) and value > 0


def wrong_config(origin: str, key: str, wanted: str, value: Any) -> UserError:
    return UserError(
        f"The config of {origin} needs {wanted} for {key}, but has {value!r}. "
        "Use the config that came with the weights."
    )
