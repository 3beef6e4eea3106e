"""The files of a checkpoint, in a folder or in a zip."""

import json
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

from skin_tf.errors import UserError

CONFIG_FILES = ("bert_config.json", "config.json")


class Source:
    """The files beside a checkpoint's config, which may lie inside an enclosing folder."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        with self._reading():
            self._is_zip = not path.is_dir()
            members = [PurePosixPath(member) for member in self._list_members()]
        folders = {member.parent for member in members if member.name in CONFIG_FILES}
        if not folders:
            raise UserError(
                f"{self} has no bert_config.json or config.json. "
                "Give the folder or zip that holds a BERT's config, vocabulary and weights."
            )
        if len(folders) > 1 and PurePosixPath() not in folders:
            found = ", ".join(sorted(map(str, folders)))
            raise UserError(f"{self} holds several checkpoints: {found}. Give the folder of one of them.")
        self._inner = min(folders, key=lambda folder: len(folder.parts))
        self.names = frozenset(member.name for member in members if member.parent == self._inner)

    def __str__(self) -> str:
        return str(self.path)

    def read_text(self, name: str) -> str:
        with self._reading(), self._open(name) as file:
            return file.read().decode("utf-8-sig", errors="ignore")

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

    def copy(self, names: Iterable[str], folder: Path) -> None:
        for name in names:
            with self._reading(), self._open(name) as file, (folder / name).open("wb") as copy:
                shutil.copyfileobj(file, copy)

    @contextmanager
    def on_disk(self, names: Iterable[str]) -> Iterator[Path]:
        """Yields a folder that holds these files, unpacked for the moment if need be."""
        if self._is_zip:
            with tempfile.TemporaryDirectory(prefix="skin-tf-") as folder:
                self.copy(names, Path(folder))
                yield Path(folder)
        else:
            yield self.path / self._inner

    def _list_members(self) -> list[str]:
        if self._is_zip:
            with zipfile.ZipFile(self.path) as archive:
                return archive.namelist()
        files = list(self.path.iterdir())
        if not any(file.name in CONFIG_FILES for file in files):
            files = list(self.path.glob("*/*"))
        return [file.relative_to(self.path).as_posix() for file in files if file.is_file()]

    @contextmanager
    def _open(self, name: str) -> Iterator[IO[bytes]]:
        if self._is_zip:
            with zipfile.ZipFile(self.path) as archive, archive.open(str(self._inner / name)) as member:
                yield member
        else:
            with (self.path / self._inner / name).open("rb") as file:
                yield file

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (zipfile.BadZipFile, zlib.error):
            raise UserError(
                f"{self} is not a folder or a whole zip. Give the checkpoint's folder, or download it again."
            ) from None
        except OSError as error:
            raise UserError(f"Cannot use {self}: {error}. Check permissions and free space.") from None
