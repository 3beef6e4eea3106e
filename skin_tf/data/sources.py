"""Where an input's bytes are: in a file, in a zip archive, or on standard input."""

import codecs
import functools
import gzip
import hashlib
import io
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from skin_tf.data import limits
from skin_tf.data.texts import SPOOL_BYTES
from skin_tf.errors import UserError

STANDARD_INPUT = ("-", "/dev/stdin")
_TEXT_FORMATS = {
    ".csv": "csv",
    ".psv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".xml": "xml",
    ".txt": "txt",
    ".rtf": "rtf",
    ".html": "html",
    ".htm": "html",
}
_BINARY_FORMATS = {
    ".parquet": "parquet",
    ".pq": "parquet",
    ".xlsx": "excel",
    ".xlsm": "excel",
    ".xls": "excel",
    ".sas7bdat": "sas7bdat",
    ".xpt": "xpt",
    ".dta": "dta",
    ".sav": "sav",
    ".zsav": "sav",
    ".docx": "docx",
    ".pdf": "pdf",
    ".zip": "zip",
}
ONE_DOCUMENT_FORMATS = ("txt", "rtf", "html", "docx", "pdf")
_ENDING_BY_START = {
    b"{\\rtf": ".rtf",
    b"{": ".jsonl",
    b"[": ".json",
    b"<stata_dta>": ".dta",
    b"<": ".xml",
    b"PAR1": ".parquet",
    b"PK\x03\x04": ".zip",
    b"%PDF-": ".pdf",
    b"\xd0\xcf\x11\xe0": ".xls",
    b"$FL": ".sav",
    b"HEADER RECORD*": ".xpt",
    bytes(12) + b"\xc2\xea": ".sas7bdat",
}
_ENDING_BY_PART = {"xl/workbook.xml": ".xlsx", "word/document.xml": ".docx"}
_ENCODING_BY_MARK = {
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


@dataclass(frozen=True)
class InputFile:
    path: Path  # For a member of an archive, the archive's path and then the member's.
    root: Path  # The folder that was given, or a pattern's fixed start. Names a document and its class.
    archive: "InputFile | None" = None
    member: str = ""  # Its name in the archive.
    spool: IO[bytes] | None = None  # The bytes of standard input.

    @property
    def format(self) -> str | None:
        return format_of(self.path)

    @property
    def name(self) -> Path:
        return self.path.relative_to(self.root)

    @property
    def packed_size(self) -> int:
        if self.archive:
            return _open_archive(self.archive, self.archive.stamp()).getinfo(self.member).compress_size
        return self.spool.seek(0, io.SEEK_END) if self.spool else self.path.stat().st_size

    def stamp(self) -> tuple[Any, ...]:
        """Changes when the content does."""
        if self.archive:
            return (*self.archive.stamp(), self.member)
        if self.spool:
            return (_digest(self.spool),)
        status = self.path.stat()
        return str(self.path.resolve()), status.st_size, status.st_mtime_ns

    def open_packed(self) -> IO[bytes]:
        if self.archive:
            return _open_archive(self.archive, self.archive.stamp()).open(self.member)
        return io.BufferedReader(_View(self.spool)) if self.spool else self.path.open("rb")


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def is_text(path: Path) -> bool:
    return format_of(path) in _TEXT_FORMATS.values()


def encoding_by_mark(start: bytes) -> str | None:
    return next((name for mark, name in _ENCODING_BY_MARK.items() if start.startswith(mark)), None)


def format_of(path: Path) -> str | None:
    if is_gzipped(path):
        return _TEXT_FORMATS.get(Path(path.stem).suffix.lower())
    return (_TEXT_FORMATS | _BINARY_FORMATS).get(path.suffix.lower())


def members_of(archive: InputFile) -> list[InputFile]:
    """The files in a zip archive, which is read as a folder."""
    with read_errors(archive.path):
        parts = [part for part in _open_archive(archive, archive.stamp()).infolist() if not part.is_dir()]
    limits.check_unpacked_size(sum(part.file_size for part in parts), archive.packed_size, archive.path)
    if any(part.flag_bits & 1 for part in parts):
        raise UserError(f"{archive.path} has a password. Unpack it, and give its files.")
    names = {Path(part.filename.lstrip("/")): part.filename for part in parts}
    names = {name: member for name, member in names.items() if name.parts[:1] not in ((), ("__MACOSX",))}
    # Packing a folder puts its name before all that it holds.
    tops = {name.parts[0] if len(name.parts) > 1 else "" for name in names}
    root = archive.path / tops.pop() if len(tops) == 1 else archive.path
    return [InputFile(archive.path / name, root, archive, names[name]) for name in sorted(names)]


def standard_input() -> InputFile:
    if sys.stdin is None or sys.stdin.isatty():
        raise UserError("Nothing is piped to standard input. Pipe the documents in, or give a file.")
    return _spooled(sys.stdin.buffer)


@contextmanager
def read_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, EOFError):
        kind = "gzip" if is_gzipped(path) else "zip"
        raise UserError(f"{path} is not a whole {kind} file. Copy or pack it again.") from None
    except NotImplementedError:
        raise UserError(f"{path} is packed in a way that cannot be read. Unpack it, and give that.") from None
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Check the file and its rights.") from None


@functools.lru_cache(maxsize=1)
def _open_archive(archive: InputFile, stamp: object) -> zipfile.ZipFile:
    """Kept open, as listing a large archive again for each of its files would take quadratic time."""
    return zipfile.ZipFile(archive.open_packed() if archive.spool else archive.path)


@functools.lru_cache(maxsize=1)
def _spooled(stream: IO[bytes]) -> InputFile:
    """An input is read more than once, so a pipe is kept: in memory, and if large in a file with no name."""
    spool = tempfile.SpooledTemporaryFile(SPOOL_BYTES)  # noqa: SIM115 (lasts as long as the process)
    shutil.copyfileobj(stream, spool)
    spool.seek(0)
    start, packing = spool.read(4096), ""
    if start.startswith(b"\x1f\x8b"):
        with read_errors(Path("stdin.gz")):
            start, packing = zlib.decompressobj(wbits=31).decompress(start, 4096), ".gz"
    if encoding := encoding_by_mark(start):
        start = start.decode(encoding, "ignore").encode()
    start = start.lstrip()
    ending = next((ending for mark, ending in _ENDING_BY_START.items() if start.startswith(mark)), ".csv")
    with suppress(zipfile.BadZipFile):
        parts = zipfile.ZipFile(_View(spool)).namelist() if ending == ".zip" else []
        ending = next((_ENDING_BY_PART[part] for part in parts if part in _ENDING_BY_PART), ending)
    if format_of(name := Path(f"stdin{ending}{packing}")) is None:
        raise UserError(f"Standard input is a gzipped {ending} file. Unpack it first.")
    return InputFile(name, Path(), spool=spool)


@functools.lru_cache(maxsize=1)
def _digest(spool: IO[bytes]) -> str:
    return hashlib.file_digest(_View(spool), "sha256").hexdigest()


class _View(io.RawIOBase):
    """Reads a shared file from a position of its own, and leaves it open."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._position = file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._file.seek(self._position)
        self._position = self._file.seek(offset, whence)
        return self._position

    def readinto(self, buffer: Any) -> int:
        self._file.seek(self._position)
        block = self._file.read(len(buffer))
        buffer[: len(block)] = block
        self._position += len(block)
        return len(block)
