"""`guesses.sqlite`: what models said of each text. It can all be made again, and is a file of its own so
that saving a decision never waits for a model to write."""

import json
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from skin_tf.review.forms.records import Guess, Value
from skin_tf.review.records import Mark

FILE_NAME = "guesses.sqlite"
SUGGESTED = "suggested"  # The source of what the page suggests. `Work` and `score` name the others.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS guesses (
  number INTEGER PRIMARY KEY AUTOINCREMENT, source TEXT NOT NULL, version INTEGER NOT NULL,
  answers TEXT NOT NULL, details TEXT, UNIQUE (source, version)
)"""

Answers = Mapping[int, Mapping[int, Value]]  # By version, and by field.


class Guesses:
    def __init__(self, folder: Path) -> None:
        self._path, self._lock = folder / FILE_NAME, threading.Lock()
        self._answers: dict[str, Answers] = {}
        self._stamps: dict[str, tuple[int, int]] = {}

    def answers(self) -> Mapping[str, Answers]:
        """By source. It is the same object until something is written."""
        with self._lock, self._opened() as connection:
            connection.execute("BEGIN")
            query = "SELECT source, count(*), max(number) FROM guesses GROUP BY source"
            stamps = {source: (count, last) for source, count, last in connection.execute(query)}
            if stamps != self._stamps:
                self._answers = {
                    source: self._renewed(connection, source, stamps[source]) for source in stamps
                }
                self._stamps = stamps
            return self._answers

    def details(self, source: str, version: int) -> dict[int, Guess] | None:
        with self._opened() as connection:
            query = "SELECT details FROM guesses WHERE source = ? AND version = ?"
            (stored,) = connection.execute(query, [source, version]).fetchone() or [None]
        return (
            None
            if stored is None
            else {int(field): _guess(*each) for field, each in json.loads(stored).items()}
        )

    def put(
        self,
        source: str,
        answers: Answers,
        details: Mapping[int, Mapping[int, Guess]] | None = None,
        drop: Iterable[str] = (),
    ) -> None:
        """Adds to a source, in the same step in which the sources in `drop` are emptied."""
        rows = [
            (source, version, json.dumps(each), json.dumps(details[version]) if details else None)
            for version, each in answers.items()
        ]
        with self._opened() as connection:
            connection.execute("BEGIN IMMEDIATE")
            connection.executemany("DELETE FROM guesses WHERE source = ?", [[each] for each in drop])
            connection.executemany("REPLACE INTO guesses VALUES (NULL, ?, ?, ?, ?)", rows)
            connection.execute("COMMIT")

    def keep_only(self, versions: Iterable[int]) -> None:
        """Forgets the values of texts that the review no longer holds. A damaged file is begun again."""
        try:
            gone = {version for each in self.answers().values() for version in each} - set(versions)
        except (sqlite3.DatabaseError, ValueError):
            return self._path.unlink()
        with self._opened() as connection:
            connection.execute("BEGIN IMMEDIATE")
            connection.executemany("DELETE FROM guesses WHERE version = ?", [[each] for each in gone])
            connection.execute("COMMIT")

    def _renewed(self, connection: sqlite3.Connection, source: str, stamp: tuple[int, int]) -> Answers:
        def after(number: int) -> dict[int, Mapping[int, Value]]:
            query = "SELECT version, answers FROM guesses WHERE source = ? AND number > ?"
            rows = connection.execute(query, [source, number])
            return {
                version: {int(key): value for key, value in json.loads(each).items()}
                for version, each in rows
            }

        if (known := self._stamps.get(source)) == stamp:
            return self._answers[source]
        answers = {**self._answers[source], **after(known[1])} if known else {}
        return answers if len(answers) == stamp[0] else after(0)

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        if not self._path.exists():
            with suppress(FileExistsError):
                self._path.touch(0o600, exist_ok=False)
        with closing(sqlite3.connect(self._path, timeout=30, isolation_level=None)) as connection:
            connection.execute("PRAGMA secure_delete = ON")
            connection.execute(_SCHEMA)
            yield connection


def _guess(
    value: Value, confidence: float, evidence: list, places: list, rivals: list, *rest: object
) -> Guess:
    marks = (tuple(Mark(*mark) for mark in each) for each in (evidence, places))
    return Guess(value, confidence, *marks, tuple(map(tuple, rivals)), *rest)  # type: ignore[arg-type,call-arg]
