"""Files and folders that appear whole or not at all."""

import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from skin_tf.errors import UserError

PARTIAL_SUFFIX = ".partial"


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """Yields a path to write a file or a folder to, and renames it to `target` if all went well.

    A file replaces an older one. A folder needs `target` not to exist.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{target.name[:100]}.{uuid.uuid4().hex[:8]}{PARTIAL_SUFFIX}")
    try:
        yield partial
        for path in [*partial.rglob("*"), partial]:
            _flush(path)
        partial.replace(target)
        _flush(target.parent)
    finally:
        remove(partial)


def write_text(target: Path, text: str) -> None:
    with atomic_path(target) as partial:
        partial.write_text(text, encoding="utf-8")


def as_json(value: Any) -> str:
    return json.dumps(value, indent=2) + "\n"


def write_json(target: Path, value: Any) -> None:
    write_text(target, as_json(value))


def remove(path: Path) -> None:
    """Removes a file or a folder, if there is one."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def check_writable(target: Path, flag: str, *, folder: bool = False) -> None:
    """Raises now if `target` could not be written after the long work. Creates nothing."""
    try:
        if target.exists() and target.is_dir() != folder:
            found, wanted = ("file", "folder") if folder else ("folder", "file")
            raise UserError(f"{flag}={target} is a {found}. Give the name of a {wanted}.")
        if target.exists() and not (folder or target.is_file()):
            raise UserError(f"{flag}={target} is a device or a pipe. Give the name of a file.")
        parent = (target if folder else target.parent).absolute()
        tempfile.TemporaryFile(dir=next(path for path in [parent, *parent.parents] if path.exists())).close()
    except OSError as error:
        raise UserError(f"Cannot write {flag}={target}: {error.strerror}. Choose another place.") from None


def _flush(path: Path) -> None:
    """A rename may reach the disk before the data does, and a power cut would then leave an empty file."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
