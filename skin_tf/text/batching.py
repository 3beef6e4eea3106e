"""Running a function over a stream of texts, in batches of like length."""

import functools
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any, TypeVar

import joblib
import numpy as np
import tensorflow as tf

from skin_tf.text.inputs import Features

Item = TypeVar("Item")

CHUNK_DOCUMENTS = 512
CHUNK_CHARACTERS = 8_000_000
# A batch holds about this much text, so a huge document travels alone and pads no other.
BATCH_CHARACTERS = 2**19
_LARGEST_BATCH = 256
TEXTS = tf.TensorSpec([None], tf.string)
_SKIPS_TRACING = ContextVar("skips_tracing", default=False)
_MOST_BATCHES_AT_ONCE = 8
_Batch = tuple[list[int], Future[Features]]  # Its places in a chunk, and its answer.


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


def of_like_length(sizes: Sequence[int], largest_batch: int = _LARGEST_BATCH) -> Iterator[list[int]]:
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

    Most ops on text use one core, so each core takes a batch of its own. They go on with the next chunk
    while the caller handles the results of one.

    Args:
        featurize: Maps `string[batch]` to features.
        function: Maps features to a dictionary of batch-first tensors. It is traced once.
        largest_batch: The most documents in a batch.
        may_skip_tracing: Whether the first call runs op by op if its texts fit in one batch. That is
            seconds sooner than tracing a graph that may never run again.
    """

    def __init__(
        self,
        featurize: Callable[[tf.Tensor], Features],
        function: Callable[[Features], Features],
        largest_batch: int = _LARGEST_BATCH,
        may_skip_tracing: bool = False,
    ) -> None:
        self._featurize, self._function, self._largest_batch = featurize, function, largest_batch
        self._graph: Callable[[Features], Features] | None = None
        self._may_skip_tracing = may_skip_tracing
        self._one_huge_text = threading.Lock()  # Several at once would take several times the memory.

    def __call__(self, texts: Iterable[str], **extras: Any) -> Iterator[Features]:
        """Yields one dictionary for each text, in order. `extras` join the features, and are always named."""
        constants = {name: tf.constant(value, tf.float32) for name, value in extras.items()}
        pool, begun = ThreadPoolExecutor(min(usable_cores(), _MOST_BATCHES_AT_ONCE)), list[_Batch]()
        try:
            for chunk in _with_its_error(chunks(texts, str)):
                if isinstance(chunk, Exception):  # What was read before it is still answered.
                    yield from _in_order(begun)
                    raise chunk
                before, begun = begun, self._begin(pool, chunk, constants)
                yield from _in_order(before)
            yield from _in_order(begun)
        finally:
            pool.shutdown(cancel_futures=True)

    def _begin(self, pool: ThreadPoolExecutor, texts: Sequence[str], extras: Features) -> list[_Batch]:
        batches = list(of_like_length([len(text) for text in texts], self._largest_batch))
        is_slight, self._may_skip_tracing = self._may_skip_tracing and len(batches) == 1, False
        begun: list[_Batch] = []
        for places in reversed(batches):  # The longest first, so that the cores finish together.
            work = functools.partial(self._answer, [texts[place] for place in places], extras)
            if self._graph is None:  # Tracing needs the caller's own thread, for its devices and strategy.
                with op_by_op() if is_slight else nullcontext():
                    begun.append((places, done := Future[Features]()))
                    done.set_result(work())
            else:
                begun.append((places, pool.submit(work)))
        return begun

    def _answer(self, texts: list[str], extras: Features) -> Features:
        with self._one_huge_text if len(texts[-1]) > BATCH_CHARACTERS else nullcontext():
            features = self._featurize(as_tensor(texts)) | extras
            if self._graph is None and not _SKIPS_TRACING.get():
                specs = {
                    name: tf.TensorSpec([None] * value.shape.rank, value.dtype)
                    for name, value in features.items()
                }
                answer = (graph := traced(self._function, specs))(features)
                self._graph = graph  # Only now may other threads use it.
            else:
                answer = (self._graph or self._function)(features)
            return {name: np.asarray(value) for name, value in answer.items()}


def _in_order(batches: list[_Batch]) -> list[Features]:
    results: dict[int, Features] = {}
    for places, coming in batches:
        answer = coming.result()
        results |= {
            place: {name: each[row] for name, each in answer.items()} for row, place in enumerate(places)
        }
    return [results[place] for place in range(len(results))]


def _with_its_error(items: Iterator[Item]) -> Iterator[Item | Exception]:
    try:
        yield from items
    except Exception as error:
        yield error


def usable_cores() -> int:
    """As many as were asked for, or as a job scheduler or a container's CPU quota allows."""
    asked = tf.config.threading.get_intra_op_parallelism_threads()
    return asked or int(os.environ.get("TF_NUM_INTRAOP_THREADS") or 0) or joblib.cpu_count()
