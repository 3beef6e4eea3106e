"""Running a trained encoder's Transformer layers on LiteRT, with 8-bit matrix products."""

import os
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from skin_tf.encoders.encoder import Encoder
from skin_tf.encoders.transformer import transformer_layer
from skin_tf.startup import quietly


class Int8Layers:
    """Maps states `[rows, tokens, width]` and their mask as `layers` do, nearly.

    Weights are rounded once, and each token's activations by their own range as they come. So no sample of
    text is needed, and a row's result does not depend on the other rows.
    """

    def __init__(
        self, layers: Sequence[Any], width: int, run_layer: Callable[..., Any] = transformer_layer
    ) -> None:
        @tf.function(input_signature=[tf.TensorSpec([1, None, width])], autograph=False)
        def one_row(states: tf.Tensor) -> tf.Tensor:
            mask = tf.ones(tf.shape(states)[:2], tf.bool)
            for layer in layers:
                states = run_layer(layer, states, mask, training=False)
            return states

        with quietly():
            frozen = convert_variables_to_constants_v2(one_row.get_concrete_function())
            converter = tf.lite.TFLiteConverter.from_concrete_functions([frozen])
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
            self._interpreter = Interpreter(model_content=converter.convert(), num_threads=_cores())
            self._interpreter.allocate_tensors()
        self._one_caller = threading.Lock()

    def __call__(self, states: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
        return tf.ensure_shape(tf.numpy_function(self._run, [states, mask], tf.float32), states.shape)

    def _run(self, states: np.ndarray, mask: np.ndarray) -> np.ndarray:
        results, interpreter = np.zeros_like(states), self._interpreter
        with self._one_caller:
            source = interpreter.get_input_details()[0]["index"]
            target = interpreter.get_output_details()[0]["index"]
            for row, length in enumerate(mask.sum(axis=1)):
                tokens = states[row : row + 1, :length]
                interpreter.resize_tensor_input(source, tokens.shape)
                interpreter.allocate_tensors()
                interpreter.set_tensor(source, tokens)
                interpreter.invoke()
                results[row, :length] = interpreter.get_tensor(target)[0]
        return results


def quantize(encoder: Encoder) -> None:
    """Moves the encoder to int8. It can then only predict."""
    layers, cut = encoder.backbone.transformer_layers, encoder.frozen_layers
    # An encoder runs its frozen layers, the others, or both.
    parts = {
        start: Int8Layers(layers[start:stop], encoder.width, encoder.family.run_layer)
        for start, stop in ((0, cut), (cut, len(layers)))
        if start < stop
    }

    def run(states: tf.Tensor, mask: tf.Tensor, first: int, last: int) -> tf.Tensor:
        for start, part in parts.items():
            if first <= start < last:
                states = part(states, mask)
        return states

    encoder.int8_layers = run


def _cores() -> int:
    """As many as TensorFlow uses. A job scheduler may have given this process fewer than the machine has."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    asked = tf.config.threading.get_intra_op_parallelism_threads()
    return asked or int(os.environ.get("TF_NUM_INTRAOP_THREADS") or 0) or allowed
