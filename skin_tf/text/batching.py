"""tf.data pipelines that put documents of like length together and featurize them in parallel."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf

from skin_tf.models.base import Features

Item = TypeVar("Item")

CHUNK_DOCUMENTS = 512
CHUNK_CHARACTERS = 8_000_000
# A batch holds about this much text, so a huge document travels alone and pads no other.
BATCH_BYTES = 2**19
_BUCKETS = [2**power for power in range(13, 20)]


def chunks(items: Iterable[Item], text_of: Callable[[Item], str]) -> Iterator[list[Item]]:
    """Cuts a stream into lists that are small enough to hold in memory."""
    chunk: list[Item] = []
    characters = 0
    for item in items:
        chunk.append(item)
        characters += len(text_of(item))
        if len(chunk) == CHUNK_DOCUMENTS or characters >= CHUNK_CHARACTERS:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk


def to_bytes(text: str) -> bytes:
    """A lone surrogate becomes one `?`, so that offsets still count the string's own code points."""
    return text.encode("utf-8", errors="replace")


class Batcher:
    """Runs `function(featurize(batch))` over texts, and gives each document its own part of the result.

    Args:
        featurize: Maps `string[batch]` to features. It runs ahead on other threads.
        function: Maps features to a dictionary of batch-first tensors.
        largest_batch: The most documents in a batch.
    """

    def __init__(
        self,
        featurize: Callable[[tf.Tensor], Features],
        function: Callable[[Features], Features],
        largest_batch: int = 64,
    ) -> None:
        self._featurize = tf.function(
            featurize, input_signature=[tf.TensorSpec([None], tf.string)], autograph=False
        )
        outputs = self._featurize.get_concrete_function().structured_outputs
        signature = tf.nest.map_structure(lambda value: tf.TensorSpec(value.shape, value.dtype), outputs)
        self._function = tf.function(function, input_signature=[signature], autograph=False)
        self._sizes = [max(1, min(largest_batch, BATCH_BYTES // bound)) for bound in _BUCKETS] + [1]
        # Built inside a function, the pipeline is traced once and not again for every chunk.
        self._pipeline = tf.function(self._make_pipeline, input_signature=[tf.TensorSpec([None], tf.string)])

    def __call__(self, texts: Iterable[str]) -> Iterator[dict[str, np.ndarray]]:
        """Yields one dictionary for each text, in order."""
        return itertools.chain.from_iterable(map(self._run, chunks(texts, str)))

    def _make_pipeline(self, texts: tf.Tensor) -> tf.data.Dataset:
        return (
            tf.data.Dataset.from_tensor_slices((tf.range(tf.size(texts)), texts))
            .bucket_by_sequence_length(
                lambda _, text: tf.strings.length(text), _BUCKETS, self._sizes, no_padding=True
            )
            .map(lambda places, batch: (places, self._featurize(batch)), num_parallel_calls=2)
            .prefetch(1)
        )

    def _run(self, texts: Sequence[str]) -> list[dict[str, np.ndarray]]:
        encoded = tf.constant(np.array([to_bytes(text) for text in texts], dtype=object), tf.string)
        batches = (
            [(tf.constant([0]), self._featurize(encoded))] if len(texts) == 1 else self._pipeline(encoded)
        )
        results: list[Any] = [None] * len(texts)
        for places, features in batches:
            outputs = {name: value.numpy() for name, value in self._function(features).items()}
            for row, place in enumerate(places.numpy()):
                results[place] = {name: value[row] for name, value in outputs.items()}
        return results
