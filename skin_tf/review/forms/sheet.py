"""A form's rows. They are held in memory, since a page asks for thousands of cells' state each second."""

import dataclasses
import json
import sqlite3
import threading
from collections import defaultdict
from collections.abc import Mapping

from skin_tf.errors import UserError
from skin_tf.review.codebook import Codebook
from skin_tf.review.database import get_setting
from skin_tf.review.forms.records import Entry, Row, Saving, fits
from skin_tf.review.records import Conflict, Mark
from skin_tf.review.store import Store, add_decision, check_marks, expect_last


class Sheet:
    """Make it once the input has been taken in."""

    def __init__(self, store: Store) -> None:
        self.store, self._lock = store, threading.Lock()
        self._rows: dict[int, Row] = {}
        self._last, self._undone = 0, set[int]()

    def rows(self) -> Mapping[int, Row]:
        """By case, in an order that is random but fixed. It is the same object until something is saved."""
        with self._lock, self.store.reading() as connection:
            connection.execute("BEGIN")
            rows = self._rows or _cases(connection)
            query = "SELECT number, case_number FROM decisions WHERE undone NOT NULL"
            undone = dict(connection.execute(query))
            query = "SELECT number, case_number FROM decisions WHERE number > ?"
            touched = dict(connection.execute(query, [self._last]))
            touched |= {number: undone[number] for number in undone.keys() - self._undone}
            if touched:
                histories = _histories(connection, set(touched.values()))
                rows = rows | {
                    case: dataclasses.replace(rows[case], history=tuple(history))
                    for case, history in histories.items()
                }
            self._rows, self._last, self._undone = rows, max([self._last, *touched]), set(undone)
            return rows

    def save(self, saving: Saving, *, replacing: int | None, revision: int) -> int:
        """As `Store.decide`."""
        case = self.store.case(saving.case)
        with self.store.writing() as connection:
            codebook = Codebook.from_json(get_setting(connection, "codebook"))
            if codebook.revision != revision:
                raise Conflict("The fields have just been changed, so this is not saved yet. Check it again.")
            if not codebook.form.keys() >= {*saving.entries, *saving.skipped}:
                raise UserError("There is no such field.")
            for number, entry in saving.entries.items():
                if not fits(entry.value, field := codebook.form[number]):
                    raise UserError(f"That is no answer for {field.name}.")
                check_marks(entry.marks, case)
            expect_last(connection, case.number, replacing, "so yours is not saved yet")
            number = insert(connection, dataclasses.replace(saving, version=case.version), codebook)
            connection.execute(
                "DELETE FROM drafts WHERE case_number = ? AND (reviewer = ? AND ? OR draft IS NULL)",
                [case.number, saving.reviewer, bool(saving.entries) or not saving.skipped],
            )
        return number


def insert(connection: sqlite3.Connection, saving: Saving, codebook: Codebook) -> int:
    number = add_decision(
        connection, saving.case, saving.version, saving.reviewer, saving.comment, saving.chosen_by
    )
    cells = [(field, None, "[]", None, "[]", False) for field in saving.skipped]
    for field, entry in saving.entries.items():
        suggested = None if entry.suggested is None else json.dumps([entry.suggested, entry.evidence])
        offered = json.dumps(sorted(codebook.form[field].names))
        cells.append(
            (field, json.dumps(entry.value), json.dumps(entry.marks), suggested, offered, entry.rechecked)  # type: ignore[arg-type]
        )
    connection.executemany(f"INSERT INTO cells VALUES ({number}, ?, ?, ?, ?, ?, ?)", cells)
    return number


def _cases(connection: sqlite3.Connection) -> dict[int, Row]:
    query = "SELECT number, id, version, family, held_out, in_input FROM cases ORDER BY lot"
    return {
        number: Row(number, json.loads(name), version, family, bool(held_out), bool(in_input))
        for number, name, version, family, held_out, in_input in connection.execute(query)
    }


def _histories(connection: sqlite3.Connection, cases: set[int]) -> dict[int, list[Saving]]:
    histories = defaultdict(list)
    for case in cases:
        decisions = connection.execute(
            "SELECT reviewer, comment, chosen_by, version, time, undone, number FROM decisions "
            "WHERE case_number = ? ORDER BY number",
            [case],
        ).fetchall()
        for reviewer, *details in decisions:
            query = "SELECT field, value, marks, suggested, rechecked FROM cells WHERE decision = ?"
            cells = connection.execute(query, [details[-1]]).fetchall()
            entries = {field: _entry(*cell) for field, *cell in cells if cell[0] is not None}
            skipped = tuple(field for field, value, *_ in cells if value is None)
            histories[case].append(Saving(case, reviewer, entries, skipped, *details))
    return histories


def _entry(value: str, marks: str, suggestion: str | None, rechecked: int) -> Entry:
    suggested, evidence = json.loads(suggestion) if suggestion else (None, ())
    reasons = [Mark(*mark) for mark in json.loads(marks)]
    shown = tuple(Mark(*mark) for mark in evidence)
    return Entry(json.loads(value), reasons, suggested, shown, bool(rechecked))
