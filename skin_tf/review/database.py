"""`review.sqlite`: the file, its version and its transactions."""

import datetime
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from skin_tf.errors import UserError
from skin_tf.review import format_1
from skin_tf.review.sides import assign_sides

FILE_NAME = "review.sqlite"
FORMAT_VERSION = 2


class Database:
    """Each use has a connection of its own, so any thread or process may hold this."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / FILE_NAME

    def prepare(self) -> None:
        """Makes the file or brings it up to date, all or nothing. Refuses one that it cannot read."""
        self.path.touch(0o600)  # SQLite gives its journal the same permissions.
        with suppress(OSError):  # Some disks, such as Windows shares, have no modes.
            self.path.chmod(0o600)
        with self.writing() as connection:
            if (version := self.version(connection)) == FORMAT_VERSION:
                return
            if version:
                format_1.set_tables_aside(connection)
            for statement in Path(__file__).with_name("schema.sql").read_text().split(";\n"):
                connection.execute(statement)  # `executescript` would commit.
            if version:
                format_1.carry_over(connection)
                assign_sides(connection)
            connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def version(self, connection: sqlite3.Connection) -> int:
        """Is 0 for an empty file."""
        version = connection.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT_VERSION:
            raise UserError(
                f"{self.path} has format version {version}, and this skin-tf reads up to "
                f"{FORMAT_VERSION}. Upgrade skin-tf."
            )
        if not version and connection.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise UserError(f"{self.path} is another program's database. Move it away.")
        return version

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
        """One transaction, which is on the disk when the block ends. What it deletes is overwritten."""
        with self.reading() as connection:
            connection.execute("PRAGMA synchronous = EXTRA")
            connection.execute("PRAGMA secure_delete = ON")
            connection.execute("BEGIN IMMEDIATE")
            yield connection
            connection.execute("COMMIT")


def get_setting(connection: sqlite3.Connection, name: str) -> Any:
    row = connection.execute("SELECT value FROM settings WHERE name = ?", [name]).fetchone()
    return json.loads(row[0]) if row else None


def put_setting(connection: sqlite3.Connection, name: str, value: Any) -> None:
    connection.execute("REPLACE INTO settings VALUES (?, ?)", [name, json.dumps(value)])


def now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds")
