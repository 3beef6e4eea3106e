"""A file that is written in chunks, survives a kill, and appears whole or not at all."""

import fcntl
import hashlib
import os
from contextlib import suppress
from pathlib import Path

from skin_tf.errors import UserError
from skin_tf.files import PARTIAL_SUFFIX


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
        target.parent.mkdir(parents=True, exist_ok=True)
        self._data = self._data_path.open("ab")
        try:
            self._lock()
            self.rows, self.size = self._recover(hashlib.sha256(ascii(job).encode()).hexdigest().encode())
        except BaseException:
            self._data.close()
            raise

    def append(self, data: bytes, rows: int) -> None:
        self._data.write(data)
        self._data.flush()
        os.fsync(self._data.fileno())
        self.rows, self.size = self.rows + rows, self.size + len(data)
        with self._journal_path.open("ab") as journal:
            journal.write(b"%d %d\n" % (self.rows, self.size))

    def finish(self) -> None:
        with self._data:
            self._data_path.replace(self._target)
            self._journal_path.unlink(missing_ok=True)

    def suspend(self) -> None:
        """Keeps the work for a later run, if there is any."""
        with suppress(OSError), self._data:  # Closing fails again on a full disk.
            if not self.rows:
                self._journal_path.unlink(missing_ok=True)
                self._data_path.unlink(missing_ok=True)

    def _lock(self) -> None:
        """Locks the data file itself: a kill releases it, and no lock file is left beside the results."""
        try:
            fcntl.flock(self._data, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # Its last holder may have renamed it since it was opened here.
            ours = os.path.samestat(os.fstat(self._data.fileno()), self._data_path.stat())
        except (BlockingIOError, FileNotFoundError):
            ours = False
        if not ours:
            raise UserError(
                f"Another process is writing {self._target}. Wait for it, or choose another file."
            )

    def _recover(self, job: bytes) -> tuple[int, int]:
        rows = size = 0
        on_disk = self._data_path.stat().st_size
        with self._journal_path.open("a+b") as journal:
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
