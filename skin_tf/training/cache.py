"""Each document's prepared features on disk, so that epochs repeat no frozen work and memory stays flat."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from skin_tf.progress import progress_bar
from skin_tf.storage.weights import read_arrays, write_arrays
from skin_tf.text.batching import Batcher

DOCUMENTS_PER_FILE = 64
Arrays = dict[str, np.ndarray]


class FeatureCache:
    """Files of a few documents each. Filling goes on from the last whole file after a kill."""

    def __init__(self, folder: Path, texts: Sequence[str], prepare: Batcher, title: str) -> None:
        self._folder = folder
        self._size = len(texts)
        if self._file_of(len(texts) - 1).exists():
            return
        with progress_bar(title, len(texts), "doc") as bar:
            for first in range(0, len(texts), DOCUMENTS_PER_FILE):
                indices = range(first, min(first + DOCUMENTS_PER_FILE, len(texts)))
                if not self._file_of(first).exists():
                    documents = zip(indices, prepare(texts[index] for index in indices), strict=True)
                    arrays = {
                        f"{i}/{name}": value
                        for i, each in documents
                        for name, value in _unpadded(each).items()
                    }
                    write_arrays(self._file_of(first), arrays)
                bar.update(len(indices))

    def __len__(self) -> int:
        return self._size

    def batch(self, indices: Sequence[int] | np.ndarray) -> Arrays:
        documents = [read_arrays(self._file_of(index), f"{index}/")[0] for index in indices]
        return {name: _stack([document[name] for document in documents]) for name in documents[0]}

    def _file_of(self, index: int) -> Path:
        return self._folder / f"{index // DOCUMENTS_PER_FILE}.safetensors"


def _unpadded(document: Arrays) -> Arrays:
    """Cuts trailing zeros off each first axis. Arrays that had one length still have one length."""
    used: dict[int, int] = {}
    for value in document.values():
        if value.ndim:
            filled = np.flatnonzero(value.reshape(len(value), -1).any(axis=1))
            used[len(value)] = max(used.get(len(value), 1), filled.max(initial=0) + 1)
    return {
        name: value[: used[len(value)]].copy() if value.ndim else value for name, value in document.items()
    }


def _stack(values: list[np.ndarray]) -> np.ndarray:
    if not values[0].ndim:
        return np.stack(values)
    stacked = np.zeros((len(values), max(map(len, values)), *values[0].shape[1:]), values[0].dtype)
    for row, value in zip(stacked, values, strict=True):
        row[: len(value)] = value
    return stacked
