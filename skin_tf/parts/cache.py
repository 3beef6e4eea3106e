"""What an encoder made of each text, on disk, so that epochs repeat no frozen work and memory stays flat."""

import functools
import hashlib
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import safetensors.numpy

from skin_tf.data.texts import encode
from skin_tf.files import make_folder
from skin_tf.progress import progress_bar

MAX_BYTES = 4 * 2**30  # Past this, features are computed again each time that they are needed.
_TEXTS_PER_COMMIT = 64
Arrays = dict[str, np.ndarray]


class FeatureCache:
    """Features by text and encoder. Filling goes on from the last commit after a kill.

    Args:
        encoder: A fingerprint of whatever `compute` depends on.
        path: `None` keeps them in a file with no name, of which even a kill leaves nothing.
        lasting: Whether that file is the one that lasts as long as the process, for later fits to use.
    """

    def __init__(
        self,
        compute: Callable[[Iterable[str]], Iterator[Arrays]],
        encoder: str,
        path: Path | None = None,
        lasting: bool = False,
    ) -> None:
        self._compute, self._encoder = compute, encoder.encode()
        if path is not None:
            make_folder(path.parent)
            path.touch(0o600)
        self._lasting = lasting and path is None
        self._database = (
            _lasting_database(threading.get_ident()) if self._lasting else sqlite3.connect(path or "")
        )
        self._database.execute("CREATE TABLE IF NOT EXISTS features (key BLOB PRIMARY KEY, arrays BLOB)")

    def fill(self, texts: Sequence[str], title: str) -> None:
        missing = [index for index, text in enumerate(texts) if not self._find(text, "1")]
        missing.sort(key=lambda index: len(texts[index]))  # So that little is padding.
        with progress_bar(title, len(missing), "text") as bar:
            for first in range(0, len(missing), _TEXTS_PER_COMMIT):
                size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
                if self._database.execute(size).fetchone()[0] >= MAX_BYTES:
                    return
                chunk = [texts[index] for index in missing[first : first + _TEXTS_PER_COMMIT]]
                packed = (safetensors.numpy.save(_unpadded(each)) for each in self._compute(chunk))
                with self._database:
                    rows = zip(map(self._key, chunk), packed, strict=True)
                    self._database.executemany("INSERT OR REPLACE INTO features VALUES (?, ?)", rows)
                bar.update(len(chunk))

    def batch(self, texts: Sequence[str]) -> Arrays:
        stored = [self._find(text, "arrays") for text in texts]
        fresh = self._compute([text for text, found in zip(texts, stored, strict=True) if not found])
        documents = [safetensors.numpy.load(found[0]) if found else next(fresh) for found in stored]
        return {name: _stack([document[name] for document in documents]) for name in documents[0]}

    def close(self) -> None:
        if not self._lasting:
            self._database.close()

    def _find(self, text: str, column: str) -> tuple | None:
        query = f"SELECT {column} FROM features WHERE key = ?"
        return self._database.execute(query, [self._key(text)]).fetchone()

    def _key(self, text: str) -> bytes:
        return hashlib.sha256(self._encoder + b"\0" + encode(text)).digest()


@functools.lru_cache(maxsize=4)
def _lasting_database(thread: int) -> sqlite3.Connection:
    return sqlite3.connect("", check_same_thread=False)


def _unpadded(document: Arrays) -> Arrays:
    """Cuts trailing zeros off each first axis. Arrays that had one length still have one length.

    An array that comes alone is a vector, and has no padding.
    """
    used: dict[int, int] = {}
    for value in document.values():
        if value.ndim and len(document) > 1:
            filled = np.flatnonzero(value.reshape(len(value), -1).any(axis=1))
            used[len(value)] = max(used.get(len(value), 1), filled.max(initial=0) + 1)
    return {
        name: np.array(value[: used[len(value)]] if value.ndim and used else value)
        for name, value in document.items()
    }


def _stack(values: list[np.ndarray]) -> np.ndarray:
    if not values[0].ndim:
        return np.stack(values)
    stacked = np.zeros((len(values), max(map(len, values)), *values[0].shape[1:]), values[0].dtype)
    for row, value in zip(stacked, values, strict=True):
        row[: len(value)] = value
    return stacked
