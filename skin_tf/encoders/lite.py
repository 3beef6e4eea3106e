"""Running a trained encoder on LiteRT, which is faster on a CPU and has 8-bit matrix products."""

import functools
import queue
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np
import tensorflow as tf

from skin_tf.encoders.families.base import Family
from skin_tf.startup import quietly
from skin_tf.text.batching import usable_cores

LEAST_INT8_WIDTH = 256  # Unless asked to, a narrower encoder is not rounded: it would gain little.
_MOST_INTERPRETERS = 4  # Each holds a copy of the weights.
_SHORT_ROW, _REMEMBERED_ROWS = 48, 512  # Sentences recur in notes that come from templates.


class LiteEncoder:
    """Maps embeddings `[rows, tokens, width]` and their mask to the encoder's last states.

    Each row runs alone, so its result does not depend on the others. The model is written when the first
    row comes, and again if the encoder has learned since.
    """

    def __init__(self, family: Family, backbone: Any, int8: bool) -> None:
        self._family, self.backbone, self._int8 = family, backbone, int8
        self._lock, self._cores = threading.Lock(), usable_cores()
        self._interpreters = min(self._cores, _MOST_INTERPRETERS)
        self._version: bytes | None = None

    def __call__(self, embeddings: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
        version = self.backbone.transformer_layers[-1].weights[-1]
        inputs = [tf.cast(embeddings, tf.float32), mask, tf.convert_to_tensor(version.value)]
        states = tf.numpy_function(self._run, inputs, tf.float32)
        return tf.cast(tf.ensure_shape(states, embeddings.shape), embeddings.dtype)

    def _run(self, embeddings: np.ndarray, mask: np.ndarray, version: np.ndarray) -> np.ndarray:
        results, lengths = np.zeros_like(embeddings), mask.sum(axis=1)

        def fill(row: int) -> None:
            tokens = embeddings[row, : lengths[row]]
            short = len(tokens) <= _SHORT_ROW
            results[row, : len(tokens)] = (
                self._remembered(tokens.tobytes()) if short else self._states(tokens)
            )

        if lengths.any():
            with self._lock:
                if version.tobytes() != self._version:
                    self._start()
                    self._version = version.tobytes()
            with ThreadPoolExecutor(self._interpreters) as pool:
                list(pool.map(fill, np.flatnonzero(lengths)))
        return results

    def _start(self) -> None:
        from ai_edge_litert.interpreter import Interpreter

        from skin_tf.encoders.lite_graph import LiteGraph

        width = self.backbone.hidden_dim
        graph = LiteGraph(width, self._int8)
        states = graph.normalize(self.backbone.embeddings_layer_norm, graph.states)
        for layer in self.backbone.transformer_layers:
            states = self._family.run_layer(graph, layer, states)
        model = graph.finish(states)
        self._tables, self._idle = graph.tables, queue.LifoQueue[Any]()
        with quietly():
            for _ in range(self._interpreters):
                interpreter = Interpreter(model_content=model, num_threads=self._cores // self._interpreters)
                interpreter.allocate_tensors()
                self._idle.put(interpreter)
        self._inputs = [details["index"] for details in interpreter.get_input_details()]
        self._output = interpreter.get_output_details()[0]["index"]
        self._remembered = functools.lru_cache(_REMEMBERED_ROWS)(
            lambda tokens: self._states(np.frombuffer(tokens, "float32").reshape(-1, width))
        )

    def _states(self, tokens: np.ndarray) -> np.ndarray:
        with self._borrowed() as interpreter:
            values = [tokens, *(table(len(tokens)) for table in self._tables)]
            inputs = list(zip(self._inputs, values, strict=True))
            for index, value in inputs:
                interpreter.resize_tensor_input(index, value.shape)
            interpreter.allocate_tensors()
            for index, value in inputs:
                interpreter.set_tensor(index, value)
            interpreter.invoke()
            return interpreter.get_tensor(self._output)

    @contextmanager
    def _borrowed(self) -> Iterator[Any]:
        interpreter = self._idle.get()
        try:
            yield interpreter
        finally:
            self._idle.put(interpreter)
