"""A file that is written in chunks, survives a kill, and appears whole or not at all."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import filelock

from skin_tf.errors import UserError
from skin_tf.files import PARTIAL_SUFFIX, atomic_path, make_folder


class ResumableFile:
    """Data goes to a hidden file beside `target`. A journal holds the job, then "rows bytes" for each chunk.

    A chunk enters the journal only once it is on the disk, so whatever lies past the last entry is cut off.
    """

    def __init__(self, target: Path, job: str) -> None:
        self._target = target
        name = target.name
        if len(os.fsencode(name)) > 200:  # Leaves room for the endings within a file name's 255 bytes.
            name = hashlib.sha256(os.fsencode(name)).hexdigest()
        self._data_path = target.with_name(f".{name}{PARTIAL_SUFFIX}")
        self._journal_path = target.with_name(f".{name}.journal{PARTIAL_SUFFIX}")
        make_folder(target.parent)
        self._lock = filelock.FileLock(target.with_name(f".{name}.lock{PARTIAL_SUFFIX}"), blocking=False)
        with suppress(filelock.Timeout):
            self._lock.acquire()
        # Its last holder may have removed the lock's file since it was opened here.
        if not (self._lock.is_locked and os.path.exists(self._lock.lock_file)):
            raise UserError(f"Another process is writing {target}. Wait for it, or choose another file.")
        try:
            self._data = _open_privately(self._data_path, "ab")
            self.rows, self.size = self._recover(hashlib.sha256(ascii(job).encode()).hexdigest().encode())
        except BaseException:
            self._unlock()
            raise

    def append(self, data: bytes, rows: int) -> None:
        self._data.write(data)
        self._data.flush()
        os.fsync(self._data.fileno())
        self.rows, self.size = self.rows + rows, self.size + len(data)
        with self._journal_path.open("ab") as journal:
            journal.write(b"%d %d\n" % (self.rows, self.size))

    def finish(self, convert: Callable[[Path, Path], None] | None = None) -> None:
        """Puts the data in place: as it is, or as `convert(data, new file)` writes it."""
        self._data.close()
        if convert is None:
            self._data_path.replace(self._target)
        else:
            with atomic_path(self._target) as partial:
                convert(self._data_path, partial)
        self._discard()
        self._unlock()

    def suspend(self) -> None:
        """Keeps the work for a later run, if there is any."""
        with suppress(OSError), self._data:  # Closing fails again on a full disk.
            if not self.rows:
                self._discard()
        self._unlock()

    def _discard(self) -> None:
        self._journal_path.unlink(missing_ok=True)
        self._data_path.unlink(missing_ok=True)

    def _unlock(self) -> None:
        with suppress(OSError):
            os.unlink(self._lock.lock_file)  # While it is held, so that it is never another's that goes.
        self._lock.release()

    def _recover(self, job: bytes) -> tuple[int, int]:
        rows = size = 0
        on_disk = self._data_path.stat().st_size
        with _open_privately(self._journal_path, "a+b") as journal:
            journal.seek(0)
            valid = len(job) + 1 if journal.readline() == job + b"\n" else 0
            for line in journal if valid else ():
                entry = line.split()
                whole = line.endswith(b"\n") and len(entry) == 2 and all(map(bytes.isdigit, entry))
                if not whole or int(entry[1]) > on_disk:
                    break
                rows, size = map(int, entry)
                valid += len(line)
            journal.truncate(valid)
            if not valid:
                journal.write(job + b"\n")
            journal.flush()
            os.fsync(journal.fileno())  # Another job's entries must not outlive its data.
        self._data.truncate(size)
        return rows, size


def _open_privately(path: Path, mode: str) -> IO[Any]:
    return open(path, mode, opener=lambda name, flags: os.open(name, flags, 0o600))
