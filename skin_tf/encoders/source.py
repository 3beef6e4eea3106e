"""The files of a checkpoint, in a folder, a zip or a tar."""

import gzip
import hashlib
import io
import json
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

from skin_tf.errors import UserError

GOOGLE_CONFIG = "bert_config.json"
CONFIG_FILES = (GOOGLE_CONFIG, "config.json")
ARCHIVE_ENDINGS = (".zip", ".tar.gz", ".tgz", ".tar")
_SMALL_FILE_BYTES = 2**25


class Source:
    """The files beside a checkpoint's config, which may lie inside an enclosing folder.

    Args:
        title: What messages call it, if not its path.
    """

    def __init__(self, path: Path, title: str = "") -> None:
        self.path = path.absolute()
        self._title = title or str(self.path)
        self._small_files: dict[PurePosixPath, bytes] = {}
        with self._reading():
            self._kind = "folder" if path.is_dir() else "tar" if tarfile.is_tarfile(path) else "zip"
            members = [PurePosixPath(member) for member in self._list_members()]
        members = [member for member in members if not member.name.startswith("._")]  # Added by macOS.
        folders = {member.parent for member in members if member.name in CONFIG_FILES}
        if not folders:
            raise UserError(
                f"{self} has no bert_config.json or config.json. "
                "Give the folder or archive that holds an encoder's config, vocabulary and weights."
            )
        if len(folders) > 1 and PurePosixPath() not in folders:
            found = ", ".join(sorted(map(str, folders)))
            raise UserError(f"{self} holds several checkpoints: {found}. Give the folder of one of them.")
        self._inner = min(folders, key=lambda folder: len(folder.parts))
        self.names = frozenset(member.name for member in members if member.parent == self._inner)
        self.config_file = next(name for name in CONFIG_FILES if name in self.names)

    def __str__(self) -> str:
        return self._title

    def read_bytes(self, name: str) -> bytes:
        with self._reading(), self._open(name) as file:
            return file.read()

    def read_text(self, name: str) -> str:
        return self.read_bytes(name).decode("utf-8-sig", errors="ignore")

    def read_json(self, name: str) -> dict[str, Any]:
        try:
            value = json.loads(self.read_text(name))
        except json.JSONDecodeError as error:
            raise UserError(
                f"{name} in {self} is not valid JSON ({error}). Fix it or copy it again."
            ) from None
        if not isinstance(value, dict):
            raise UserError(f"{name} in {self} is not a JSON object. Copy it again.")
        return value

    def digests(self, names: Iterable[str]) -> Iterator[str]:
        for name in names:
            with self._reading(), self._open(name) as file:
                yield hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]

    def copy(self, names: Iterable[str], folder: Path) -> None:
        for name in names:
            with self._reading(), self._open(name) as file, (folder / name).open("wb") as copy:
                shutil.copyfileobj(file, copy)

    @contextmanager
    def on_disk(self, names: Iterable[str]) -> Iterator[Path]:
        """Yields a folder that holds these files, unpacked for the moment if need be."""
        if self._kind == "folder":
            yield self.path / self._inner
        else:
            with tempfile.TemporaryDirectory(prefix="skin-tf-") as folder:
                self.copy(names, Path(folder))
                yield Path(folder)

    def _list_members(self) -> list[str]:
        if self._kind == "zip":
            with zipfile.ZipFile(self.path) as archive:
                return archive.namelist()
        if self._kind == "tar":
            names = []
            for member, file in self._tar_files():
                names.append(member.name)
                # To reach a file in a tar, all that come before it must be decompressed. So keep these.
                if member.size <= _SMALL_FILE_BYTES and member.name.endswith((".json", ".txt", ".index")):
                    self._small_files[PurePosixPath(member.name)] = file.read()
            return names
        files = list(self.path.iterdir())
        if not any(file.name in CONFIG_FILES for file in files):
            files = list(self.path.glob("*/*"))
        return [file.relative_to(self.path).as_posix() for file in files if file.is_file()]

    def _tar_files(self) -> Iterator[tuple[tarfile.TarInfo, IO[bytes]]]:
        with tarfile.open(self.path) as archive:
            for member in archive:
                if member.isfile() and (file := archive.extractfile(member)):
                    yield member, file

    @contextmanager
    def _open(self, name: str) -> Iterator[IO[bytes]]:
        wanted = self._inner / name
        if wanted in self._small_files:
            yield io.BytesIO(self._small_files[wanted])
        elif self._kind == "tar":
            files = self._tar_files()
            yield next(file for member, file in files if PurePosixPath(member.name) == wanted)
        elif self._kind == "zip":
            with zipfile.ZipFile(self.path) as archive, archive.open(str(wanted)) as member:
                yield member
        else:
            with (self.path / wanted).open("rb") as file:
                yield file

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError):
            raise UserError(
                f"{self} is not a folder or a whole zip or tar. "
                "Give the checkpoint's folder, or download it again."
            ) from None
        except OSError as error:
            raise UserError(f"Cannot use {self}: {error}. Check permissions and free space.") from None
