"""The devices that training runs on, and agreement between workers."""

import functools
from contextlib import suppress
from dataclasses import dataclass

import tensorflow as tf

from skin_tf.config import Runtime
from skin_tf.errors import UserError


@dataclass(frozen=True)
class Devices:
    strategy: tf.distribute.Strategy
    is_chief: bool = True
    many_workers: bool = False

    def total(self, value: float) -> float:
        """Waits for all workers, and returns the sum of their values."""
        if not self.many_workers:
            return float(value)
        local = self.strategy.run(tf.identity, args=(tf.constant([float(value)], tf.float64),))
        summed = self.strategy.reduce(tf.distribute.ReduceOp.SUM, local, axis=None)
        return float(summed[0]) / len(self.strategy.extended.worker_devices)

    def from_chief(self, value: float = 0.0) -> float:
        """Waits for all workers, and gives each the chief's value, so that rounding cannot part them."""
        return self.total(value if self.is_chief else 0.0)


def limit_gpus(num_gpus: int | None) -> None:
    """Sets the GPUs up, and hides all but the first `num_gpus`, which works only before any is used."""
    present = tf.config.list_physical_devices("GPU")
    for card in present:
        # Else the first process takes all of a card, and a second shard finds none. TensorFlow refuses this
        # once it has started, and for a card that the program has given a memory limit.
        with suppress(RuntimeError, ValueError):
            tf.config.experimental.set_memory_growth(card, True)
    if present:  # Recent cards would keep 10 of float32's 23 bits in matrix products.
        tf.config.experimental.enable_tensor_float_32_execution(False)
    if num_gpus is None or num_gpus == len(tf.config.get_visible_devices("GPU")):
        return
    if num_gpus > len(present):
        raise UserError(
            f"--num_gpus={num_gpus}, but TensorFlow sees {len(present)}. BUILD.md covers GPU set-up."
        )
    try:
        tf.config.set_visible_devices(present[:num_gpus], "GPU")
    except RuntimeError:
        raise UserError("num_gpus cannot change once TensorFlow has started. Use a new process.") from None


def open_devices(runtime: Runtime, is_chief: bool) -> Devices:
    limit_gpus(runtime.num_gpus)
    if runtime.distribution_strategy == "multi_worker_mirrored":
        return Devices(_cluster(), is_chief, many_workers=True)
    if runtime.distribution_strategy == "mirrored":
        found = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
        return Devices(tf.distribute.MirroredStrategy([device.name for device in found]))
    if (runtime.num_gpus or 0) > 1:
        raise UserError(f"--num_gpus={runtime.num_gpus} needs --distribution_strategy=mirrored.")
    return Devices(tf.distribute.get_strategy())  # TensorFlow puts work on the first GPU, if there is one.


@functools.cache
def _cluster() -> tf.distribute.Strategy:
    """A process can join a cluster only once, before any other use of TensorFlow."""
    return tf.distribute.MultiWorkerMirroredStrategy()
