"""Importing TensorFlow with the settings that this package needs."""

import os
import sys

from skin_tf.errors import UserError


def import_tensorflow() -> None:
    """Call this before importing a module that needs TensorFlow. The user's own environment wins."""
    os.environ.setdefault(
        "TF_ENABLE_ONEDNN_OPTS", "1"
    )  # Off by default on many CPUs, and up to twice as fast.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "1")  # Else the end of every tf.data pipeline is logged.
    os.environ.setdefault("KERAS_BACKEND", "tensorflow")
    if "tensorflow" not in sys.modules and os.environ.get("TF_CPP_MIN_LOG_LEVEL") == "3":
        _import_silently()

    import keras

    if keras.backend.backend() != "tensorflow":
        raise UserError(
            f"Training and prediction need KERAS_BACKEND=tensorflow, not {keras.backend.backend()}."
        )


def _import_silently() -> None:
    """TensorFlow's libraries write to stderr while they load, before any log level applies."""
    sys.stderr.flush()
    stderr = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            import tensorflow as tf

            tf.config.list_physical_devices()
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
    tf.get_logger().setLevel("ERROR")
