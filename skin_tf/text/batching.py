"""Running a function over a stream of texts, in batches of like length."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf

from skin_tf.text.inputs import Features

Item = TypeVar("Item")

CHUNK_DOCUMENTS = 512
CHUNK_CHARACTERS = 8_000_000
# A batch holds about this much text, so a huge document travels alone and pads no other.
BATCH_CHARACTERS = 2**19
TEXTS = tf.TensorSpec([None], tf.string)
_SKIPS_TRACING = ContextVar("skips_tracing", default=False)


def chunks(
    items: Iterable[Item], text_of: Callable[[Item], str], most_characters: int = 0
) -> Iterator[list[Item]]:
    """Cuts a stream into lists that are small enough to hold in memory."""
    chunk: list[Item] = []
    characters = 0
    for item in items:
        chunk.append(item)
        characters += len(text_of(item))
        if len(chunk) == CHUNK_DOCUMENTS or characters >= (most_characters or CHUNK_CHARACTERS):
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk


def of_like_length(sizes: Sequence[int], largest_batch: int = 64) -> Iterator[list[int]]:
    """Batches of places in `sizes`, which count characters."""
    batch: list[int] = []
    for place in sorted(range(len(sizes)), key=sizes.__getitem__):
        if batch and (len(batch) == largest_batch or (len(batch) + 1) * sizes[place] > BATCH_CHARACTERS):
            yield batch
            batch = []
        batch.append(place)
    if batch:
        yield batch


def as_tensor(texts: Iterable[str]) -> tf.Tensor:
    """A lone surrogate becomes one `?`, so that offsets still count the string's own code points."""
    return tf.constant(
        np.array([text.encode("utf-8", errors="replace") for text in texts], object), tf.string
    )


def traced(function: Callable[..., Any], *signature: Any) -> Callable[..., Any]:
    """`function` as a graph, made on first use. It never warns of retracing, which prints arguments."""
    graph = functools.cache(lambda: tf.function(function, autograph=False).get_concrete_function(*signature))
    return lambda *arguments: (function if _SKIPS_TRACING.get() else graph())(*arguments)


@contextmanager
def op_by_op() -> Iterator[None]:
    """In the block, what `traced` gave runs as plain Python, and so each op on the caller's own thread."""
    token = _SKIPS_TRACING.set(True)
    try:
        yield
    finally:
        _SKIPS_TRACING.reset(token)


class Batcher:
    """Runs `function(featurize(batch))` over texts, and gives each document its own part of the result.

    Args:
        featurize: Maps `string[batch]` to features. It works a batch ahead, on another thread.
        function: Maps features to a dictionary of batch-first tensors. It is traced once.
        largest_batch: The most documents in a batch.
        may_skip_tracing: Whether the first call runs op by op if its texts fit in one batch. That is
            seconds sooner than tracing a graph that may never run again.
    """

    def __init__(
        self,
        featurize: Callable[[tf.Tensor], Features],
        function: Callable[[Features], Features],
        largest_batch: int = 64,
        may_skip_tracing: bool = False,
    ) -> None:
        self._featurize, self._function, self._largest_batch = featurize, function, largest_batch
        self._graph: Callable[[Features], Features] | None = None
        self._may_skip_tracing = may_skip_tracing

    def __call__(self, texts: Iterable[str], **extras: Any) -> Iterator[dict[str, np.ndarray]]:
        """Yields one dictionary for each text, in order. `extras` join the features, and are always named."""
        constants = {name: tf.constant(value, tf.float32) for name, value in extras.items()}
        return (result for chunk in chunks(texts, str) for result in self._run(chunk, constants))

    def _run(self, texts: Sequence[str], extras: Features) -> list[dict[str, np.ndarray]]:
        batches = list(of_like_length([len(text) for text in texts], self._largest_batch))
        is_slight = self._may_skip_tracing and len(batches) == 1
        self._may_skip_tracing = False
        run = self._op_by_op if is_slight else self._as_graphs
        results: list[Any] = [None] * len(texts)
        tensors = (as_tensor(texts[place] for place in places) for places in batches)
        for places, answer in zip(batches, run(tensors, extras), strict=True):
            outputs = {name: np.asarray(value) for name, value in answer.items()}
            for row, place in enumerate(places):
                results[place] = {name: value[row] for name, value in outputs.items()}
        return results

    def _op_by_op(self, batches: Iterator[tf.Tensor], extras: Features) -> Iterable[Features]:
        with op_by_op():
            return [self._function(self._featurize(batch) | extras) for batch in batches]

    def _as_graphs(self, batches: Iterator[tf.Tensor], extras: Features) -> Iterable[Features]:
        with ThreadPoolExecutor(1) as ahead:
            coming = ahead.submit(self._featurize, next(batches))
            for following in itertools.chain(batches, [None]):
                features = coming.result() | extras
                if following is not None:
                    coming = ahead.submit(self._featurize, following)
                if self._graph is None:
                    specs = {
                        name: tf.TensorSpec([None] * value.shape.rank, value.dtype)
                        for name, value in features.items()
                    }
                    self._graph = traced(self._function, specs)
                yield self._graph(features)
