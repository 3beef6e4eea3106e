"""Running a function over a stream of texts, in batches of like length."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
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


def as_tensor(texts: Iterable[str]) -> tf.Tensor:
    """A lone surrogate becomes one `?`, so that offsets still count the string's own code points."""
    return tf.constant(
        np.array([text.encode("utf-8", errors="replace") for text in texts], object), tf.string
    )


class Batcher:
    """Runs `function(featurize(batch))` over texts, and gives each document its own part of the result.

    Args:
        featurize: Maps `string[batch]` to features. It works a batch ahead, on another thread.
        function: Maps features to a dictionary of batch-first tensors. It is traced once.
        largest_batch: The most documents in a batch.
    """

    def __init__(
        self,
        featurize: Callable[[tf.Tensor], Features],
        function: Callable[[Features], Features],
        largest_batch: int = 64,
    ) -> None:
        self._featurize, self._largest_batch = featurize, largest_batch
        example = featurize(as_tensor([""]))
        signature = {
            name: tf.TensorSpec([None] * value.shape.rank, value.dtype) for name, value in example.items()
        }
        self._function = tf.function(function, input_signature=[signature], autograph=False)

    def __call__(self, texts: Iterable[str]) -> Iterator[dict[str, np.ndarray]]:
        """Yields one dictionary for each text, in order."""
        return itertools.chain.from_iterable(map(self._run, chunks(texts, str)))

    def _run(self, texts: Sequence[str]) -> list[dict[str, np.ndarray]]:
        encoded = as_tensor(texts)
        places, batches = zip(
            *([([0], encoded)] if len(texts) == 1 else _bucketed(encoded, self._largest_batch)), strict=True
        )
        results: list[Any] = [None] * len(texts)
        # Not `Dataset.map`, which would compile the tokenizer again for every chunk.
        with ThreadPoolExecutor(1) as ahead:
            coming = ahead.submit(self._featurize, batches[0])
            for index, rows in enumerate(places):
                features = coming.result()
                if index + 1 < len(batches):
                    coming = ahead.submit(self._featurize, batches[index + 1])
                outputs = {name: value.numpy() for name, value in self._function(features).items()}
                for row, place in enumerate(np.asarray(rows)):
                    results[place] = {name: value[row] for name, value in outputs.items()}
        return results


@tf.function(reduce_retracing=True, autograph=False)
def _bucketed(texts: tf.Tensor, largest_batch: int) -> tf.data.Dataset:
    """Batches of texts of like length, each with the texts' places."""
    sizes = [max(1, min(largest_batch, BATCH_BYTES // bound)) for bound in _BUCKETS] + [1]
    return tf.data.Dataset.from_tensor_slices((tf.range(tf.size(texts)), texts)).bucket_by_sequence_length(
        lambda _, text: tf.strings.length(text), _BUCKETS, sizes, no_padding=True
    )
