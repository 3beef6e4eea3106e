"""Files and folders that appear whole or not at all, and that only their owner can read."""

import glob
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock

from skin_tf.errors import UserError

PARTIAL_SUFFIX = ".partial"
_LOCK = ".writing"


@contextmanager
def atomic_path(target: Path, *, shared: bool = False, mode: int = 0o700) -> Iterator[Path]:
    """Yields a path to write a file or a folder to, and renames it to `target` if all went well.

    A file replaces an older one. A folder needs `target` not to exist. What is written may quote patients,
    so it is owner-only, unless it is given another folder's `mode`, or is `shared`: then the umask decides.
    """
    make_folder(target.parent, shared=shared)
    prefix = f".{os.fsdecode(os.fsencode(target.name)[:200])}."
    _clear_leftovers(target.parent, prefix)
    staging = Path(tempfile.mkdtemp(PARTIAL_SUFFIX, prefix, target.parent))
    try:
        with filelock.FileLock(staging / _LOCK):
            folder = staging / "new"
            folder.mkdir()
            mode = folder.stat().st_mode & 0o777 if shared else mode
            partial = folder / target.name
            yield partial
            for path in [*partial.rglob("*"), partial]:
                with suppress(PermissionError):  # Some disks, such as Windows shares, have no modes.
                    path.chmod(mode if path.is_dir() else mode & 0o666)
                _flush(path)
            partial.replace(target)
            _flush(target.parent)
    finally:
        remove(staging)


def make_folder(path: Path, *, shared: bool = False) -> None:
    """Creates the folder and those above it, owner-only unless `shared`. One that exists is left as it is."""
    if not path.parent.exists():
        make_folder(path.parent, shared=shared)
    path.mkdir(0o777 if shared else 0o700, exist_ok=True)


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


def _clear_leftovers(folder: Path, prefix: str) -> None:
    """Removes what killed writes left. A living writer holds its lock, or has not put anything there yet."""
    for leftover in folder.glob(f"{glob.escape(prefix)}{'?' * 8}{PARTIAL_SUFFIX}"):
        with suppress(OSError):  # Such as the lock's timeout, or another user's file.
            if leftover.is_dir():
                if not any(leftover.iterdir()):
                    continue
                filelock.FileLock(leftover / _LOCK).acquire(blocking=False).lock.release()
            remove(leftover)


def _flush(path: Path) -> None:
    """A rename may reach the disk before the data does, and a power cut would then leave an empty file."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
