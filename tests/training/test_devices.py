"""What is asked of TensorFlow on a machine with GPUs. The cards are made up, and no work is put on them."""

import pytest
import tensorflow as tf
from tensorflow.python.eager import context

from skin_tf.training.devices import limit_gpus

CARDS = [tf.config.PhysicalDevice(f"/physical_device:GPU:{number}", "GPU") for number in range(2)]


@pytest.fixture
def two_cards(monkeypatch):
    """TensorFlow's own bookkeeping, as it is before any device has been used."""
    fresh = context.Context()
    fresh._physical_devices, fresh._visible_device_list, fresh._pluggable_devices = CARDS, CARDS, []
    fresh._memory_growth_map = dict.fromkeys(CARDS)
    before = tf.config.experimental.tensor_float_32_execution_enabled()
    with monkeypatch.context() as patch:
        patch.setattr(context, "context", lambda: fresh)
        yield
    tf.config.experimental.enable_tensor_float_32_execution(before)


def test_a_card_with_a_memory_limit_keeps_it_and_the_other_grows(two_cards):
    limit = [tf.config.LogicalDeviceConfiguration(memory_limit=1024)]
    tf.config.set_logical_device_configuration(CARDS[0], limit)
    limit_gpus(None)
    assert tf.config.get_logical_device_configuration(CARDS[0]) == limit
    assert tf.config.experimental.get_memory_growth(CARDS[1])


def test_float32_on_a_gpu_is_not_tf32(two_cards):
    tf.config.experimental.enable_tensor_float_32_execution(True)
    limit_gpus(1)
    assert tf.config.get_visible_devices("GPU") == CARDS[:1]
    assert not tf.config.experimental.tensor_float_32_execution_enabled()
