"""Running a function over a stream of texts, in batches of like length."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf

from skin_tf.ensemble.part import Features

Item = TypeVar("Item")

CHUNK_DOCUMENTS = 512
CHUNK_CHARACTERS = 8_000_000
# A batch holds about this much text, so a huge document travels alone and pads no other.
BATCH_CHARACTERS = 2**19
TEXTS = tf.TensorSpec([None], tf.string)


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


def as_tensor(texts: Iterable[str]) -> tf.Tensor:
    """A lone surrogate becomes one `?`, so that offsets still count the string's own code points."""
    return tf.constant(
        np.array([text.encode("utf-8", errors="replace") for text in texts], object), tf.string
    )


def traced(function: Callable[..., Any], *signature: Any) -> Callable[..., Any]:
    """`function` as a graph. Unlike `tf.function`, it never warns of retracing, which prints arguments."""
    return tf.function(function, autograph=False).get_concrete_function(*signature)


class Batcher:
    """Runs `function(featurize(batch))` over texts, and gives each document its own part of the result.

    Args:
        featurize: Maps `string[batch]` to features. It works a batch ahead, on another thread.
        function: Maps features to a dictionary of batch-first tensors. It is traced once.
        largest_batch: The most documents in a batch.
        extras: Names of float scalars that each call adds to the features.
    """

    def __init__(
        self,
        featurize: Callable[[tf.Tensor], Features],
        function: Callable[[Features], Features],
        largest_batch: int = 64,
        extras: Sequence[str] = (),
    ) -> None:
        self._featurize, self._largest_batch = featurize, largest_batch
        example = featurize(as_tensor([""])) | dict.fromkeys(extras, tf.constant(0.0))
        self._function = traced(
            function,
            {name: tf.TensorSpec([None] * value.shape.rank, value.dtype) for name, value in example.items()},
        )

    def __call__(self, texts: Iterable[str], **extras: float) -> Iterator[dict[str, np.ndarray]]:
        """Yields one dictionary for each text, in order."""
        constants = {name: tf.constant(value, tf.float32) for name, value in extras.items()}
        return (result for chunk in chunks(texts, str) for result in self._run(chunk, constants))

    def _run(self, texts: Sequence[str], extras: Features) -> list[dict[str, np.ndarray]]:
        batches = list(self._of_like_length(texts))
        results: list[Any] = [None] * len(texts)
        with ThreadPoolExecutor(1) as ahead:

            def start(places: list[int]) -> Future:
                return ahead.submit(self._featurize, as_tensor(texts[place] for place in places))

            coming = start(batches[0])
            for places, following in itertools.zip_longest(batches, batches[1:]):
                features = coming.result()
                if following:
                    coming = start(following)
                outputs = {name: value.numpy() for name, value in self._function(features | extras).items()}
                for row, place in enumerate(places):
                    results[place] = {name: value[row] for name, value in outputs.items()}
        return results

    def _of_like_length(self, texts: Sequence[str]) -> Iterator[list[int]]:
        batch: list[int] = []
        for place in sorted(range(len(texts)), key=lambda place: len(texts[place])):
            if batch and (
                len(batch) == self._largest_batch or (len(batch) + 1) * len(texts[place]) > BATCH_CHARACTERS
            ):
                yield batch
                batch = []
            batch.append(place)
        yield batch
