"""Importing TensorFlow with the settings that this package needs."""

import gc
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from skin_tf.errors import UserError

_unwanted: list[str] = []
_swapping_stderr = threading.RLock()  # Two threads at once could leave it on the null device.


def start_lean() -> None:
    """Shortens start-up, in ways that suit only a process that runs nothing but this package."""
    gc.set_threshold(50_000, 20, 100)  # Importing makes millions of objects, and none is garbage.
    _unwanted[:] = ["jax", "matplotlib", "googleapiclient"]  # TensorFlow and Keras import them if they can.


def import_tensorflow() -> None:
    """Call this before importing a module that needs TensorFlow. The user's own environment wins."""
    os.environ.setdefault(
        "TF_ENABLE_ONEDNN_OPTS", "1"
    )  # Off by default on many CPUs, and up to twice as fast.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "1")  # Else the end of every tf.data pipeline is logged.
    os.environ.setdefault("KERAS_BACKEND", "tensorflow")
    with _hidden(_unwanted):
        if "tensorflow" not in sys.modules and _wants_quiet():
            with quietly():
                import tensorflow as tf

                tf.config.list_physical_devices()
            tf.get_logger().setLevel("ERROR")
        import keras

    if keras.backend.backend() != "tensorflow":
        raise UserError(
            f"Training and prediction need KERAS_BACKEND=tensorflow, not {keras.backend.backend()}."
        )


@contextmanager
def quietly() -> Iterator[None]:
    """Makes `TF_CPP_MIN_LOG_LEVEL=3` hold for the libraries that write to stderr regardless."""
    if not _wants_quiet():
        yield
        return
    with _swapping_stderr:
        sys.stderr.flush()
        stderr = os.dup(2)
        try:
            with open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), 2)
                yield
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)


@contextmanager
def _hidden(packages: list[str]) -> Iterator[None]:
    hidden = [name for name in packages if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        yield
    finally:
        for name in hidden:
            del sys.modules[name]


def _wants_quiet() -> bool:
    return os.environ.get("TF_CPP_MIN_LOG_LEVEL") == "3"
