"""One cache of a frozen BERT's `[CLS]` states, for every unrolled model that `papers.py` trains.

The models differ only in what they do with those states, and encoding them is nearly all of their cost.
"""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import tensorflow as tf

from skin_tf.config import Config
from skin_tf.encoders import locate
from skin_tf.encoders.encoder import Encoder
from skin_tf.parts.cache import FeatureCache
from skin_tf.text.batching import as_tensor, traced
from skin_tf.text.features import tokenizer


def key_of(token_ids: Iterable[int]) -> str:
    return " ".join(map(str, token_ids))


class SharedChunks:
    """Holds the state of each chunk of the texts that were added, by its token ids."""

    def __init__(self, config: Config, path: Path) -> None:
        self._config, self._path, self._checkpoint = config, path, locate(config.read_encoder)
        self._states: dict[str, np.ndarray] = {}

    def add(self, texts: Sequence[str]) -> float:
        """Encodes what the file lacks. Returns the seconds that these chunks took, whenever that was."""
        size, most = self._config.segment_length, self._config.max_segments
        documents = tokenizer(self._checkpoint.vocabulary)(as_tensor(texts)).ids.to_list()
        keys = [key_of(ids[at : at + size]) for ids in documents for at in range(0, len(ids), size)[:most]]
        with closing(FeatureCache(self._encoding(), self._checkpoint.fingerprint(), self._path)) as cache:
            cache.fill(keys, "encoding chunks")
            found = cache.batch(keys)
        self._states |= zip(keys, found["state"], strict=True)
        return float(found["seconds"].sum())

    @contextmanager
    def in_place_of_bert(self) -> Iterator[None]:
        """A model that is traced in the block looks its chunks up. One that was not added is an error."""

        def encode(encoder: Encoder, token_ids: Any, mask: Any, pool: Any) -> tf.Tensor:
            rows = [tf.reshape(each, (-1, tf.shape(mask)[2])) for each in (token_ids, mask)]
            states = tf.numpy_function(lambda *rows: self._look_up(*rows, encoder.width), rows, tf.float32)
            pooled = pool(tf.reshape(states, (-1, 1, encoder.width)), rows[1][:, :1])
            pooled = tf.reshape(pooled, (tf.shape(mask)[0], tf.shape(mask)[1], encoder.width))
            return pooled * tf.cast(mask[:, :, :1], tf.float32)

        with mock.patch.object(Encoder, "encode", encode):
            yield

    def _look_up(self, token_ids: np.ndarray, mask: np.ndarray, width: int) -> np.ndarray:
        states = np.zeros((len(mask), width), "float32")
        for row in np.flatnonzero(mask[:, 0]):
            states[row] = self._states[key_of(token_ids[row, mask[row]][1:-1])]
        return states

    def _encoding(self) -> Any:
        encoder = Encoder(self._checkpoint.spec, trainable_layers=0)
        self._checkpoint.load_into(encoder.backbone)

        def first_state(token_ids: tf.Tensor) -> tf.Tensor:
            framed = encoder.frame(token_ids, tf.ones_like(token_ids, tf.bool))
            return encoder.encode(*framed, lambda states, _: states[:, 0])[0, 0]

        graph = traced(first_state, tf.TensorSpec([1, 1, None], tf.int32))

        def compute(keys: Iterable[str]) -> Iterator[dict[str, np.ndarray]]:
            for key in keys:
                started = time.monotonic()
                state = graph(tf.constant([[list(map(int, key.split()))]])).numpy()
                yield {"state": state, "seconds": np.array(time.monotonic() - started)}

        return compute
