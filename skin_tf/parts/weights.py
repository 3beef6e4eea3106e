"""A layer's weights by stable names."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from skin_tf.keras_internals import sublayers


def named_weights(layer: Any, prefix: str = "") -> dict[str, Any]:
    """A Keras layer's variables by the names of the layers above them. These names are the stored format.

    A layer that holds a library's layers names their weights itself, in `stored_weights`.
    """
    if hasattr(layer, "stored_weights"):
        return {prefix + name: variable for name, variable in layer.stored_weights().items()}
    named: dict[str, Any] = {}
    for child in sublayers(layer, recursive=False):
        named |= named_weights(child, f"{prefix}{child.name}/")
    taken = {id(variable) for variable in named.values()}
    return named | {
        prefix + variable.name: variable for variable in layer.weights if id(variable) not in taken
    }


def values_of(variables: Mapping[str, Any]) -> dict[str, np.ndarray]:
    return {name: np.asarray(variable.numpy()) for name, variable in variables.items()}


def assign(variables: Mapping[str, Any], values: Mapping[str, np.ndarray]) -> None:
    """Assigns every one of `variables`."""
    for name, variable in variables.items():
        variable.assign(values[name])
