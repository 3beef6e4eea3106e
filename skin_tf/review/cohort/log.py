"""The searches, the cases that each picked, and every answer: three tables in the review's database."""

import sqlite3
from collections.abc import Mapping

from skin_tf.errors import UserError
from skin_tf.review.cohort.population import Population
from skin_tf.review.cohort.records import Answer, Order, Picked, Read, Search, Verdict
from skin_tf.review.database import Database, now
from skin_tf.review.records import Conflict

_TABLES = (
    """searches (
  number INTEGER PRIMARY KEY,
  name TEXT NOT NULL,
  description TEXT NOT NULL,
  reading_order TEXT NOT NULL  -- 'automatic', 'likeliest' or 'random'.
)""",
    """search_reads (  -- In the order of picking. A row never changes, so no random draw can be passed over.
  number INTEGER PRIMARY KEY,
  search INTEGER NOT NULL REFERENCES searches,
  case_key BLOB NOT NULL,
  input TEXT NOT NULL,   -- The digest of the cases that it was picked from.
  picked TEXT NOT NULL,  -- 'known', 'likeliest' or 'random'.
  UNIQUE (search, case_key)
)""",
    """search_answers (  -- A row is never removed, and only `undone` ever changes.
  number INTEGER PRIMARY KEY,
  read INTEGER NOT NULL REFERENCES search_reads,
  verdict TEXT NOT NULL,  -- 'yes', 'no' or 'unsure'.
  comment TEXT NOT NULL,
  reviewer TEXT NOT NULL,
  time TEXT NOT NULL,
  undone TEXT
)""",
)
Known = Mapping[int, tuple[bool, str]]  # By row: whether it is a true case, and who says so.


class Log:
    def __init__(self, database: Database, population: Population) -> None:
        self._database, self._population = database, population
        with database.writing() as connection:
            for table in _TABLES:
                connection.execute(f"CREATE TABLE IF NOT EXISTS {table}")

    def searches(self) -> list[Search]:
        with self._database.reading() as connection:
            return [Search(*row) for row in connection.execute("SELECT * FROM searches ORDER BY number")]

    def search(self, number: int) -> Search:
        for search in self.searches():
            if search.number == number:
                return search
        raise UserError("There is no such search.")

    def put_search(self, number: int | None, name: str, description: str, known: Known) -> int:
        """Starts a search, or changes one. The `known` cases must be new to it."""
        with self._database.writing() as connection:
            if number is None:
                query = "INSERT INTO searches VALUES (NULL, '', '', 'automatic')"
                number = connection.execute(query).lastrowid or 0
            query = "UPDATE searches SET name = ?, description = ? WHERE number = ?"
            connection.execute(query, [name, description, number])
            for row, (is_true, reviewer) in known.items():
                read = self._add_read(connection, number, row, "known")
                _add_answer(connection, read, "yes" if is_true else "no", "", reviewer)
        return number

    def set_order(self, search: int, order: Order) -> None:
        with self._database.writing() as connection:
            connection.execute("UPDATE searches SET reading_order = ? WHERE number = ?", [order, search])

    def reads(self, search: int) -> list[Read]:
        """Those of today's input, in the order of picking."""
        with self._database.reading() as connection:
            connection.execute("BEGIN")
            picks = connection.execute(
                "SELECT number, case_key, input, picked FROM search_reads WHERE search = ? ORDER BY number",
                [search],
            ).fetchall()
            answers = {
                read: Answer(*answer)
                for read, *answer in connection.execute(
                    "SELECT read, number, verdict, comment, reviewer, time FROM search_answers "
                    "WHERE undone IS NULL AND read IN (SELECT number FROM search_reads WHERE search = ?) "
                    "ORDER BY number",
                    [search],
                )
            }
        rows, today = self._population.rows, self._population.digest
        return [
            Read(
                number,
                rows[key],
                "earlier random" if picked == "random" and source != today else picked,
                answers.get(number),
                source != today,
            )
            for number, key, source, picked in picks
            if key in rows
        ]

    def count_left_out(self, search: int) -> int:
        """The answered cases that today's input lacks, or has with another text."""
        with self._database.reading() as connection:
            keys = connection.execute(
                "SELECT case_key FROM search_reads WHERE search = ? "
                "AND number IN (SELECT read FROM search_answers WHERE undone IS NULL)",
                [search],
            )
            return sum(key not in self._population.rows for (key,) in keys)

    def pick(self, search: int, row: int, picked: Picked) -> Read:
        with self._database.writing() as connection:
            return Read(self._add_read(connection, search, row, picked), row, picked, None)

    def answer(self, read: int, verdict: Verdict, comment: str, reviewer: str, replacing: int | None) -> int:
        """`replacing` is the answer that stood when the reviewer opened the case."""
        with self._database.writing() as connection:
            last, author = _last_answer(connection, read)
            if last != replacing:
                what = f"{author} has answered this case" if last else "This case’s answer has been undone"
                raise Conflict(f"{what} meanwhile, so yours is not saved yet.")
            return _add_answer(connection, read, verdict, comment, reviewer)

    def undo(self, read: int, answer: int, reviewer: str) -> None:
        with self._database.writing() as connection:
            if _last_answer(connection, read) != (answer, reviewer):
                raise Conflict("That answer is not yours, or has been changed since, so it cannot be undone.")
            connection.execute("UPDATE search_answers SET undone = ? WHERE number = ?", [now(), answer])

    def _add_read(self, connection: sqlite3.Connection, search: int, row: int, picked: Picked) -> int:
        values = [search, self._population.keys[row], self._population.digest, picked]
        return connection.execute("INSERT INTO search_reads VALUES (NULL, ?, ?, ?, ?)", values).lastrowid or 0


def _add_answer(
    connection: sqlite3.Connection, read: int, verdict: Verdict, comment: str, reviewer: str
) -> int:
    query = "INSERT INTO search_answers VALUES (NULL, ?, ?, ?, ?, ?, NULL)"
    return connection.execute(query, [read, verdict, comment, reviewer, now()]).lastrowid or 0


def _last_answer(connection: sqlite3.Connection, read: int) -> tuple[int | None, str | None]:
    query = "SELECT max(number), reviewer FROM search_answers WHERE read = ? AND undone IS NULL"
    return connection.execute(query, [read]).fetchone()
