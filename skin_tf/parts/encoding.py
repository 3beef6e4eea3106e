"""Running a pretrained encoder on training's sentences, each of them once."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from skin_tf.encoders import Checkpoint
from skin_tf.parts.cache import FeatureCache
from skin_tf.text.batching import TEXTS, as_tensor, chunks, traced
from skin_tf.text.features import sentence_tokens


class Encoding:
    """With no `path`, the cache is the one that lasts as long as the process."""

    def __init__(self, checkpoint: Checkpoint, dtype: str = "fp32", path: Path | None = None) -> None:
        self.tokenize = sentence_tokens(checkpoint.vocabulary, checkpoint.prefix)
        self._key, self._path = repr((checkpoint.fingerprint(), checkpoint.prefix, dtype)), path
        self._graph_of = functools.cache(self._trace)

    def embed(self, sentences: Sequence[str], function: Callable[..., Any], title: str) -> np.ndarray:
        """`function(token_ids, lengths)` for each sentence."""

        def run(some: list[str]) -> Any:
            return self._graph_of(function)(as_tensor(some))

        return self.cached(sentences, run, title, function.__qualname__)

    def cached(
        self, keys: Sequence[str], run: Callable[[list[str]], Any], title: str, kind: str = ""
    ) -> np.ndarray:
        """A row of `run`'s result for each key. It gets only those that the cache lacks, of this `kind`."""

        def compute(missing: Iterable[str]) -> Iterator[dict[str, np.ndarray]]:
            return ({"value": row} for some in chunks(missing, str) for row in run(some).numpy())

        with closing(FeatureCache(compute, self._key + kind, self._path, lasting=True)) as cache:
            cache.fill(list(dict.fromkeys(keys)), title)
            return cache.batch(keys)["value"] if keys else np.zeros(0, "float32")

    def _trace(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return traced(lambda texts: function(*self.tokenize(texts)), TEXTS)
