"""Weights by stable names, in safetensors files, which hold numbers and no code."""

import errno
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from skin_tf.files import atomic_path


def named_weights(layer: Any, prefix: str = "") -> dict[str, Any]:
    """A Keras layer's variables by the names of the layers above them. These names are the stored format.

    A layer that holds a library's layers names their weights itself, in `stored_weights`.
    """
    if hasattr(layer, "stored_weights"):
        return {prefix + name: variable for name, variable in layer.stored_weights().items()}
    from skin_tf.keras_internals import sublayers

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


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray], note: Any = None) -> None:
    """Writes the arrays and a JSON value as one file, whole or not at all."""
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    with atomic_path(path) as partial:
        try:
            safetensors.numpy.save_file(contiguous, partial, metadata={"note": json.dumps(note)})
        except safetensors.SafetensorError as error:
            raise OSError(errno.EIO, str(error), str(path)) from None


def read_arrays(path: Path, prefix: str = "") -> tuple[dict[str, np.ndarray], Any]:
    """Returns the arrays whose names start with `prefix`, without it, and the JSON value."""
    with safetensors.safe_open(path, "numpy") as file:
        names = [name for name in file.offset_keys() if name.startswith(prefix)]
        return {name.removeprefix(prefix): file.get_tensor(name) for name in names}, json.loads(
            file.metadata()["note"]
        )
