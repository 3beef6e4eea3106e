"""Opens plain and packed files within the limits, and words what can go wrong."""

import codecs
import gzip
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from skin_tf.data import limits
from skin_tf.data.sources import InputFile, is_gzipped, read_errors
from skin_tf.errors import UserError


class _Unpacked(io.RawIOBase):
    """A packed file's content, counted against the limit."""

    def __init__(self, packed: IO[bytes], file: InputFile) -> None:
        self._path, self._packed = file.path, packed
        self._content = gzip.GzipFile(fileobj=packed) if is_gzipped(file.path) else packed
        self._size_in_archive = file.packed_size if file.archive else None
        self._unpacked = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._content.read(len(buffer))
        self._unpacked += len(block) + limits.BYTES_PER_ROW * block.count(b"\n")
        limits.check_unpacked_size(self._unpacked, self._size_in_archive or self._packed.tell(), self._path)
        buffer[: len(block)] = block
        return len(block)


def _is_packed_text(file: InputFile) -> bool:
    return is_gzipped(file.path) or (file.archive is not None and file.format not in ("parquet", "xlsx"))


@contextmanager
def open_bytes(file: InputFile) -> Iterator[IO[bytes]]:
    with read_errors(file.path), file.open_packed() as packed:
        yield io.BufferedReader(_Unpacked(packed, file), 2**16) if _is_packed_text(file) else packed


@contextmanager
def open_text(file: InputFile, encoding: str) -> Iterator[IO[str]]:
    """Line ends are kept, so that evidence offsets count the user's own characters."""
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    try:
        with open_bytes(file) as stream, io.TextIOWrapper(stream, encoding=codec, newline="") as text:
            yield text
    except UnicodeError:
        raise UserError(
            f"{file.path} is not {encoding.upper()} text. Save it as UTF-8, or name its encoding with "
            "--encoding (Excel on Windows writes cp1252, and utf-16 for 'Unicode Text')."
        ) from None


def read_lines(file: InputFile, encoding: str) -> Iterator[str]:
    with open_text(file, encoding) as text:
        number = 0
        while line := text.readline(limits.MAX_ROW_CHARACTERS + 1):
            number += 1
            if len(line) > limits.MAX_ROW_COMMAS:
                limits.check_row_size(len(line), line.count(","), f"{file.path}, line {number}")
            yield line


def refuse_bomb(file: InputFile) -> None:
    """Unpacks the file's start and discards it, which meets the limit far sooner than parsing would."""
    enough = limits.STREAMED_ALLOWANCE // limits.MAX_PACKING_RATIO
    if not _is_packed_text(file) or (file.archive and file.packed_size > enough):
        return
    with read_errors(file.path), file.open_packed() as packed:
        content = _Unpacked(packed, file)
        while (file.archive or packed.tell() < enough) and content.read(2**20):
            pass
