"""A BERT config file, as the arguments of KerasHub's `BertBackbone`."""

import logging
from collections.abc import Mapping
from typing import Any

from skin_tf.errors import UserError

logger = logging.getLogger(__name__)

_ARGUMENTS = {
    "vocab_size": "vocabulary_size",
    "num_hidden_layers": "num_layers",
    "num_attention_heads": "num_heads",
    "hidden_size": "hidden_dim",
    "intermediate_size": "intermediate_dim",
    "max_position_embeddings": "max_sequence_length",
    "type_vocab_size": "num_segments",
}
# The first value is what a config without the key means.
_SUPPORTED: dict[str, tuple[Any, ...]] = {
    "model_type": ("bert",),
    "hidden_act": ("gelu", "gelu_new", "gelu_fast", "gelu_python", "gelu_pytorch_tanh"),
    "position_embedding_type": ("absolute",),
    "is_decoder": (False,),
}
_LAYER_NORM_EPSILON = 1e-12


def parse_architecture(config: Mapping[str, Any], origin: str) -> dict[str, int]:
    """Raises if the backbone would compute something other than the model in `config`."""
    for key, supported in _SUPPORTED.items():
        if config.get(key, supported[0]) not in supported:
            raise UserError(
                f"{origin} has {key}={config[key]!r}, but only {supported[0]!r} is supported. "
                "Choose an encoder with the original BERT architecture, such as `base`."
            )
    for key in _ARGUMENTS:
        if type(config.get(key)) is not int or config[key] < 1:
            raise UserError(
                f"The config of {origin} needs a positive integer for {key}, but has {config.get(key)!r}. "
                "Use the config that came with the weights."
            )
    if config["hidden_size"] % config["num_attention_heads"]:
        raise UserError(
            f"In the config of {origin}, hidden_size is not a multiple of num_attention_heads. "
            "Use the config that came with the weights."
        )
    if (epsilon := config.get("layer_norm_eps", _LAYER_NORM_EPSILON)) != _LAYER_NORM_EPSILON:
        logger.warning("%s has layer_norm_eps=%s; BERT's %s is used.", origin, epsilon, _LAYER_NORM_EPSILON)
    return {argument: config[key] for key, argument in _ARGUMENTS.items()}
