"""Opens plain and packed files within the limits, and words what can go wrong."""

import codecs
import gzip
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO, Any

from skin_tf.data import limits
from skin_tf.data.sources import InputFile, encoding_by_mark, is_gzipped, is_text, read_errors
from skin_tf.data.values import some_of
from skin_tf.errors import UserError

_LOOKED_AT = 2**22  # Bytes, for a sign that a file is UTF-8.


class NotInEncodingError(UserError):
    pass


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
    return is_gzipped(file.path) or (file.archive is not None and is_text(file.path))


@contextmanager
def open_bytes(file: InputFile) -> Iterator[IO[bytes]]:
    with read_errors(file.path), file.open_packed() as packed:
        yield io.BufferedReader(_Unpacked(packed, file), 2**16) if _is_packed_text(file) else packed


@contextmanager
def open_text(file: InputFile, encoding: str) -> Iterator[IO[str]]:
    """Line ends are kept, so that evidence offsets count the user's own characters."""
    with open_bytes(file) as stream:
        marked = encoding_by_mark(stream.peek(4))  # type: ignore[attr-defined]
        if not (marked or codecs.lookup(encoding).name.startswith("utf")) and _is_surely_utf_8(file):
            raise UserError(
                f"{file.path} is UTF-8, which --encoding={encoding} would garble. Leave that flag out, and "
                "save any file that needs it as UTF-8."
            )
        try:
            with io.TextIOWrapper(stream, encoding=marked or encoding, newline="") as text:
                yield text
        except UnicodeError:
            raise NotInEncodingError(
                f"{file.path} is not {(marked or encoding).upper().removesuffix('-SIG')} text. Save it as "
                "UTF-8, or name its encoding with --encoding (Excel on Windows writes cp1252)."
            ) from None


@contextmanager
def naming_mixed_encodings(files: Sequence[InputFile], encoding: str) -> Iterator[None]:
    """One --encoding is for all files, so it is the wrong advice where some of them are UTF-8."""

    def fails(file: InputFile) -> bool:
        with suppress(NotInEncodingError), open_text(file, encoding) as text:
            while text.read(2**20):
                pass
            return False
        return True

    try:
        yield
    except NotInEncodingError:
        texts = [file for file in files if is_text(file.path) and file.format != "xml"]
        others = [str(file.path) for file in texts if fails(file)]
        if not (utf_8 := [str(file.path) for file in texts if _is_surely_utf_8(file)]) or len(texts) == 1:
            raise
        raise UserError(
            f"The files are in several encodings. These are UTF-8: {some_of(utf_8)}. These {len(others)} are "
            f"not, so save them as UTF-8: {some_of(others, most=20)}."
        ) from None


@contextmanager
def damaged_if_it_fails(source: object, kind: str) -> Iterator[None]:
    """For libraries that pass on whatever a damaged file happens to raise, which may quote it."""
    try:
        yield
    except (UserError, MemoryError):
        raise
    except Exception:
        raise UserError(f"{source} is damaged, has a password, or is not {kind}. Save it again.") from None


def _is_surely_utf_8(file: InputFile) -> bool:
    """Whether a file starts as UTF-8 with more than ASCII in it, which no other encoding does by chance."""
    with open_bytes(file) as stream, suppress(UnicodeError):
        start = stream.read(_LOOKED_AT)
        return not codecs.getincrementaldecoder("utf-8")().decode(start).isascii()
    return False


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
