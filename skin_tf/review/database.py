"""`review.sqlite`: the file, its version and its transactions."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from skin_tf.errors import UserError

FILE_NAME = "review.sqlite"
FORMAT_VERSION = 1


class Database:
    """Each use has a connection of its own, so any thread or process may hold this."""

    def __init__(self, run_folder: Path) -> None:
        self.path = run_folder / FILE_NAME

    def prepare(self) -> None:
        """Makes the file if there is none, and refuses one that this version cannot read."""
        self.path.touch(0o600)  # SQLite gives its journal the same permissions.
        self.path.chmod(0o600)
        with self.reading() as connection:
            version = connection.execute("PRAGMA user_version").fetchone()[0]
            if version > FORMAT_VERSION:
                raise UserError(
                    f"{self.path} has format version {version}, and this skin-tf reads up to "
                    f"{FORMAT_VERSION}. Upgrade skin-tf."
                )
            if not version:
                if connection.execute("SELECT 1 FROM sqlite_master").fetchone():
                    raise UserError(f"{self.path} is another program's database. Move it away.")
                connection.executescript(Path(__file__).with_name("schema.sql").read_text())

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        try:
            address = f"{self.path.absolute().as_uri()}?mode=rw"
            with closing(sqlite3.connect(address, timeout=30, isolation_level=None, uri=True)) as connection:
                yield connection
        except sqlite3.OperationalError as error:
            raise UserError(f"Cannot use {self.path}: {error}. Check the disk, and try again.") from None
        except sqlite3.DatabaseError as error:
            if type(error) is not sqlite3.DatabaseError:  # Its subclasses are faults of the program.
                raise
            raise UserError(f"{self.path} is damaged: {error}. Restore it from a copy.") from None

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction, which is on the disk when the block ends."""
        with self.reading() as connection:
            connection.execute("PRAGMA synchronous = EXTRA")
            connection.execute("BEGIN IMMEDIATE")
            yield connection
            connection.execute("COMMIT")


def get_setting(connection: sqlite3.Connection, name: str) -> Any:
    row = connection.execute("SELECT value FROM settings WHERE name = ?", [name]).fetchone()
    return json.loads(row[0]) if row else None


def put_setting(connection: sqlite3.Connection, name: str, value: Any) -> None:
    connection.execute("REPLACE INTO settings VALUES (?, ?)", [name, json.dumps(value)])
