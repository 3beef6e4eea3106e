"""Importing TensorFlow with the settings that this package needs."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from skin_tf.errors import UserError


def import_tensorflow() -> None:
    """Call this before importing a module that needs TensorFlow. The user's own environment wins."""
    os.environ.setdefault(
        "TF_ENABLE_ONEDNN_OPTS", "1"
    )  # Off by default on many CPUs, and up to twice as fast.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "1")  # Else the end of every tf.data pipeline is logged.
    os.environ.setdefault("KERAS_BACKEND", "tensorflow")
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
    sys.stderr.flush()
    stderr = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


def _wants_quiet() -> bool:
    return os.environ.get("TF_CPP_MIN_LOG_LEVEL") == "3"
