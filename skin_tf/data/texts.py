"""A list of texts that may be larger than memory."""

import tempfile
import threading
import weakref
from array import array
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from skin_tf.errors import UserError

SPOOL_BYTES = 2**26


class TextStore(Sequence[str]):
    """Moves to a temporary file once large. The file has no name, so even a kill leaves no notes behind."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._file = tempfile.SpooledTemporaryFile(SPOOL_BYTES)  # noqa: SIM115 (closed with the store)
        weakref.finalize(self, self._file.close)
        self._offsets = array("q", [0])
        self._lock = threading.Lock()  # tf.data reads from several threads.
        for text in texts:
            self.append(text)

    def append(self, text: str) -> None:
        try:
            with self._lock:
                self._file.seek(self._offsets[-1])
                size = self._file.write(encode(text))
                self._file.flush()
                self._offsets.append(self._offsets[-1] + size)
        except OSError as error:
            raise UserError(
                f"Cannot keep the texts in {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a folder with room for them."
            ) from None

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[position] for position in range(len(self))[index]]
        position = range(len(self))[index]
        with self._lock:
            self._file.seek(self._offsets[position])
            data = self._file.read(self._offsets[position + 1] - self._offsets[position])
        return data.decode("utf-8", "surrogatepass")


class TextSelection(Sequence[str]):
    """Some of another sequence's texts, not copied."""

    def __init__(self, texts: Sequence[str], indices: np.ndarray) -> None:
        self._texts, self._indices = texts, indices

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self._texts[position] for position in self._indices[index].tolist()]
        return self._texts[int(self._indices[index])]


def encode(text: str) -> bytes:
    """JSON can hold half of a surrogate pair, which strict UTF-8 refuses."""
    return text.encode("utf-8", "surrogatepass")
