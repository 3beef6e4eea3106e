"""Arrays in safetensors files, which hold numbers and no code."""

import errno
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from skin_tf.files import atomic_path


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
