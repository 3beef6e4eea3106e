"""Opens plain and gzipped files within the limits, and words what can go wrong."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from skin_tf.data import limits
from skin_tf.data.paths import is_gzipped
from skin_tf.errors import UserError


class _LimitedGzip(io.RawIOBase):
    def __init__(self, packed: IO[bytes], path: Path) -> None:
        self._packed, self._path = packed, path
        self._gzip = gzip.GzipFile(fileobj=packed)
        self._unpacked = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._gzip.read(len(buffer))
        self._unpacked += len(block) + limits.BYTES_PER_ROW * block.count(b"\n")
        limits.check_unpacked_size(self._unpacked, self._packed.tell(), self._path)
        buffer[: len(block)] = block
        return len(block)


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    with _read_errors(path), path.open("rb") as file:
        yield io.BufferedReader(_LimitedGzip(file, path), 2**16) if is_gzipped(path) else file


@contextmanager
def _read_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, zlib.error, EOFError):
        raise UserError(f"{path} is not a whole gzip file. Copy or pack it again.") from None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the file and its rights.") from None


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    """Line ends are kept, so that evidence offsets count the user's own characters."""
    try:
        with open_bytes(path) as file, io.TextIOWrapper(file, encoding=encoding, newline="") as text:
            yield text
    except UnicodeError:
        raise wrong_encoding(path, encoding) from None


def wrong_encoding(path: Path, encoding: str) -> UserError:
    return UserError(
        f"{path} is not {encoding.upper()} text. Save it as UTF-8, or name its encoding with --encoding "
        "(Excel on Windows writes cp1252, and utf-16 for 'Unicode Text')."
    )


def read_lines(path: Path, encoding: str) -> Iterator[str]:
    with open_text(path, encoding) as file:
        number = 0
        while line := file.readline(limits.MAX_ROW_CHARACTERS + 1):
            number += 1
            if len(line) > limits.MAX_ROW_COMMAS:
                limits.check_row_size(len(line), line.count(","), f"{path}, line {number}")
            if number == 1 and "\0" in line[:4]:  # UTF-16 with no byte-order mark can be valid UTF-8.
                raise wrong_encoding(path, encoding)
            yield line.removeprefix("\ufeff") if number == 1 else line


def refuse_gzip_bomb(path: Path) -> None:
    """Unpacks the file's start and discards it, which meets the limit far sooner than parsing would."""
    if not is_gzipped(path):
        return
    with _read_errors(path), path.open("rb") as packed:
        file = _LimitedGzip(packed, path)
        while packed.tell() < limits.STREAMED_ALLOWANCE // limits.MAX_PACKING_RATIO and file.read(2**20):
            pass
