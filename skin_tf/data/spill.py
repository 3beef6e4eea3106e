"""Brings together rows that share a key, however far apart they are, in bounded memory."""

import itertools
import pickle
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from skin_tf.data.texts import encode
from skin_tf.errors import UserError

_TABLES = """
    PRAGMA journal_mode = OFF;
    PRAGMA cache_size = -65536;
    CREATE TABLE keys (position INTEGER PRIMARY KEY, key BLOB UNIQUE, rows INTEGER, characters INTEGER);
    CREATE TABLE rows (key BLOB, row BLOB);
    CREATE INDEX rows_by_key ON rows (key);
"""


class Spill:
    """Rows by key. Use `spill()`."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def add(self, key: str, row: Any, characters: int) -> tuple[int, int]:
        """Returns how many rows and characters the key has so far."""
        self.attach(key, row)
        self._database.execute(
            "INSERT INTO keys VALUES (NULL, ?, 1, ?) "
            "ON CONFLICT (key) DO UPDATE SET rows = rows + 1, characters = characters + excluded.characters",
            (encode(key), characters),
        )
        return self._database.execute(
            "SELECT rows, characters FROM keys WHERE key = ?", (encode(key),)
        ).fetchone()

    def attach(self, key: str, row: Any) -> None:
        """Adds a row that is given back only if `add` is called with its key too."""
        self._database.execute("INSERT INTO rows VALUES (?, ?)", (encode(key), pickle.dumps(row)))

    def count_unmatched(self) -> int:
        """The number of keys that were only attached to."""
        query = "SELECT COUNT(DISTINCT key) FROM rows WHERE key NOT IN (SELECT key FROM keys)"
        return self._database.execute(query).fetchone()[0]

    def look_alikes(self, likeness: Callable[[str], str]) -> list[Any]:
        """A row each of two keys that differ but have one `likeness`, if there are such keys."""
        self._database.create_function(
            "likeness", 1, lambda key: encode(likeness(key.decode("utf-8", "surrogatepass")))
        )
        query = (
            "SELECT MIN(key), MAX(key) FROM rows GROUP BY likeness(key) HAVING MIN(key) < MAX(key) LIMIT 1"
        )
        keys = self._database.execute(query).fetchone() or ()
        rows = (self._database.execute("SELECT row FROM rows WHERE key = ?", (key,)) for key in keys)
        return [pickle.loads(each.fetchone()[0]) for each in rows]

    def __iter__(self) -> Iterator[list[Any]]:
        """Each key's rows. Keys and rows come in the order in which they were added."""
        for (key,) in self._database.execute("SELECT key FROM keys ORDER BY position"):
            rows = self._database.execute("SELECT row FROM rows WHERE key = ? ORDER BY rowid", (key,))
            yield [pickle.loads(row) for row in itertools.chain.from_iterable(rows)]


@contextmanager
def spill() -> Iterator[Spill]:
    """SQLite unlinks a database with no name as it opens it, so even a kill leaves no notes behind."""
    database = sqlite3.connect("", check_same_thread=False)
    try:
        database.executescript(_TABLES)
        yield Spill(database)
    except sqlite3.OperationalError as error:
        raise UserError(
            f"Cannot sort the notes in a temporary file: {error}. Set TMPDIR to a folder with room for them."
        ) from None
    finally:
        database.close()
