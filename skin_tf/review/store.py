"""The codebook, the cases and the decisions of a review."""

import dataclasses
import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from skin_tf.data.patients import Note
from skin_tf.errors import UserError
from skin_tf.review.codebook import Codebook, Field
from skin_tf.review.database import Database, get_setting, now, put_setting
from skin_tf.review.records import BLANK, Case, Conflict, Decided, Decision, Mark

_DECISIONS = (
    "SELECT case_number, value, marks, comment, reviewer, suggested, rechecked, offered, version, chosen_by, "
    "time, undone, number FROM decisions JOIN cells ON decision = number WHERE field = :field"
)
# A case of the input whose latest text nobody has decided or skipped.
IS_OPEN = (
    "in_input AND NOT EXISTS (SELECT 1 FROM decisions WHERE decisions.version = cases.version "
    "AND undone IS NULL)"
)
ModelKey = tuple[str, int]  # "run" or "review", and the number of cases that it learnt from.


class Store(Database):
    def setting(self, name: str) -> Any:
        with self.reading() as connection:
            return get_setting(connection, name)

    def remember(self, name: str, value: Any) -> None:
        with self.writing() as connection:
            put_setting(connection, name, value)

    def codebook(self) -> Codebook:
        with self.reading() as connection:
            return _codebook(connection)

    def check_codebook(self, codebook: Codebook) -> None:
        """Refuses what `set_codebook` would, without storing it."""
        codebook.check()
        if self.has_decisions():
            _check_change(self.codebook(), codebook, self.in_use())

    def set_codebook(self, codebook: Codebook, **settings: Any) -> None:
        """Replaces that of revision `codebook.revision`, and stores `settings` in the same step."""
        codebook.check()
        with self.writing() as connection:
            for name, value in settings.items():
                put_setting(connection, name, value)
            if codebook == (old := _codebook(connection)):
                return
            if codebook.revision != old.revision:
                raise Conflict("Someone has just changed the labels. Look at them again.")
            if connection.execute("SELECT 1 FROM decisions").fetchone():
                _check_change(old, codebook, _in_use(connection))
            else:
                connection.execute("DELETE FROM answers")
            if codebook.is_form != old.is_form:
                connection.execute("DELETE FROM drafts")
            put_setting(connection, "codebook", dataclasses.asdict(codebook) | {"revision": old.revision + 1})

    def case(self, number: int, version: int | None = None) -> Case:
        """By default, with its latest text."""
        with self.reading() as connection:
            row = connection.execute(
                "SELECT versions.number, id, text, notes, columns, family, held_out FROM cases JOIN versions "
                "ON versions.number = coalesce(?, version) WHERE cases.number = ? AND case_number = ?",
                [version, number, number],
            ).fetchone()
        if row is None:
            raise UserError("There is no such case.")
        case_id, text, notes, columns, family, held_out = row[1:]
        notes, text = [Note(*note) for note in json.loads(notes)], text.decode("utf-8", "surrogatepass")
        return Case(
            number, row[0], json.loads(case_id), text, notes, json.loads(columns), family, bool(held_out)
        )

    def versions(self) -> list[int]:
        with self.reading() as connection:
            return [number for (number,) in connection.execute("SELECT number FROM versions")]

    def case_of(self, decision: Decision) -> Case:
        """With the text that was decided."""
        return self.case(decision.case, decision.version)

    def open_cases(self, count: int, *, held_out: bool, after: int = 0) -> list[int]:
        """In an order that is random but fixed."""
        with self.reading() as connection:
            query = f"SELECT number FROM cases WHERE {IS_OPEN} AND held_out = ? ORDER BY lot LIMIT ? OFFSET ?"
            return [number for (number,) in connection.execute(query, [held_out, count, after])]

    def changed_cases(self) -> list[int]:
        """The open cases that were decided with another text."""
        with self.reading() as connection:
            rows = connection.execute(
                "SELECT number FROM cases WHERE number IN (SELECT case_number FROM decisions "
                f"WHERE undone IS NULL) AND {IS_OPEN} ORDER BY lot"
            )
            return [number for (number,) in rows]

    def count_open(self) -> int:
        with self.reading() as connection:
            return connection.execute(f"SELECT count(*) FROM cases WHERE {IS_OPEN}").fetchone()[0]

    def history(self, case: int | None = None) -> list[Decision]:
        """Every decision, undone ones too, oldest first: all, or those of one case."""
        with self.reading() as connection:
            return _decisions(connection, case)

    def has_decisions(self) -> bool:
        with self.reading() as connection:
            return bool(connection.execute("SELECT 1 FROM decisions").fetchone())

    def labels_in_use(self) -> set[int]:
        return set().union(*self.in_use().values())

    def in_use(self) -> dict[int, set[int]]:
        """The fields that any case was given an answer in, each with the labels that were given."""
        with self.reading() as connection:
            return _in_use(connection)

    def decided(self, case: int | None = None) -> list[Decided]:
        """The cases that have a decision, the one that was decided last at the end: all, or just `case`."""
        by_case = defaultdict(list)
        with self.reading() as connection:
            connection.execute("BEGIN")
            for decision in _decisions(connection, case):
                if not decision.undone:
                    by_case[decision.case].append(decision)
            cases = connection.execute(
                "SELECT number, id, version, family, held_out FROM cases WHERE number "
                + ("IN (SELECT case_number FROM decisions)" if case is None else "= :case"),
                {"case": case},
            ).fetchall()
        decided = [
            Decided(by_case[number], json.loads(case_id), version, family, bool(held_out))
            for number, case_id, version, family, held_out in cases
            if number in by_case
        ]
        return sorted(decided, key=lambda each: each.decisions[-1].number)

    def decide(self, decision: Decision, *, replacing: int | None, revision: int) -> int:
        """Stores a decision, if the codebook and the case are as the reviewer saw them. Returns its number.

        `replacing` is the case's last decision that was not undone.
        """
        case = self.case(decision.case)
        with self.writing() as connection:
            codebook = _codebook(connection)
            if codebook.revision != revision:
                raise Conflict("The labels have just been changed, so this is not saved yet. Check it again.")
            _check(decision, case, codebook)
            expect_last(connection, case.number, replacing, "so yours is not saved yet")
            chosen_by = "random" if case.held_out else "model"
            number = add_decision(
                connection, case.number, case.version, decision.reviewer, decision.comment, chosen_by
            )
            values = decision.labels, decision.marks, decision.suggested, sorted(codebook.names)
            cell = [None if value is None else json.dumps(value) for value in values]
            connection.execute(
                "INSERT INTO cells VALUES (?, ?, ?, ?, ?, ?, ?)",
                [number, codebook.field.id, *cell, decision.rechecked],
            )
            connection.execute(  # A skip stores no ticks, so they stay in the draft.
                "DELETE FROM drafts WHERE case_number = ? AND (reviewer = ? AND ? OR draft IS NULL)",
                [case.number, decision.reviewer, decision.labels is not None],
            )
        return number

    def undo(self, number: int, reviewer: str) -> Decision:
        """Takes back a reviewer's own decision, so that the one before it stands, and returns it."""
        return next(each for each in self.history(self.take_back(number, reviewer)) if each.number == number)

    def take_back(self, number: int, reviewer: str) -> int:
        """As `undo`, for a form too. Returns the case."""
        with self.writing() as connection:
            query = "SELECT case_number, reviewer FROM decisions WHERE number = ? AND undone IS NULL"
            if (row := connection.execute(query, [number]).fetchone()) is None:
                raise Conflict("That decision has been undone already.")
            case, author = row
            if author != reviewer:
                raise Conflict(f"That decision is {author}'s, so you cannot undo it.")
            expect_last(connection, case, number, "so yours cannot be undone")
            connection.execute("UPDATE decisions SET undone = ? WHERE number = ?", [now(), number])
        return case

    def answers(self) -> dict[ModelKey, dict[int, list[int]]]:
        """Each model's labels for held-out cases, by version."""
        models: dict[ModelKey, dict[int, list[int]]] = {}
        with self.reading() as connection:
            rows = connection.execute(
                "SELECT source, trained_on, version, value FROM answers WHERE field = ? ORDER BY 1, 2",
                [_codebook(connection).field.id],
            ).fetchall()
        for source, trained_on, version, labels in rows:
            models.setdefault((source, trained_on), {})[version] = json.loads(labels)
        return models

    def put_answers(
        self, model: ModelKey, answers: Mapping[int, list[int]], codebook: Codebook, drop: Iterable[ModelKey]
    ) -> None:
        """Adds a model's answers, in place of those of the models in `drop`, if `codebook` still holds."""
        with self.writing() as connection:
            if _codebook(connection).revision == codebook.revision:
                connection.executemany("DELETE FROM answers WHERE source = ? AND trained_on = ?", drop)
                connection.executemany(
                    "REPLACE INTO answers VALUES (?, ?, ?, ?, ?)",
                    [
                        (*model, version, codebook.field.id, json.dumps(each))
                        for version, each in answers.items()
                    ],
                )


def _codebook(connection: sqlite3.Connection) -> Codebook:
    stored = get_setting(connection, "codebook")
    return Codebook.from_json(stored) if stored else Codebook()


def _decisions(connection: sqlite3.Connection, case: int | None = None) -> list[Decision]:
    """A form has none of these: no field of one has the id 0. See `forms.sheet`."""
    query = f"{_DECISIONS} {'' if case is None else 'AND case_number = :case'} ORDER BY number"
    rows = connection.execute(query, {"field": Field().id, "case": case})
    return [_decision(*row) for row in rows]


def _decision(
    case: int,
    labels: str | None,
    marks: str,
    comment: str,
    reviewer: str,
    suggested: str | None,
    rechecked: int,
    offered: str,
    *rest: Any,
) -> Decision:
    passages = [Mark(*mark) for mark in json.loads(marks)]
    chosen, shown = (json.loads(each) if each else None for each in (labels, suggested))
    return Decision(
        case, chosen, passages, comment, reviewer, shown, bool(rechecked), json.loads(offered), *rest
    )


def _in_use(connection: sqlite3.Connection) -> dict[int, set[int]]:
    used: dict[int, set[int]] = defaultdict(set)
    for field, stored in connection.execute("SELECT DISTINCT field, value FROM cells WHERE value NOT NULL"):
        if (value := json.loads(stored)) != BLANK:
            used[field].update(value if isinstance(value, list) else ())
    return dict(used)


def _check_change(old: Codebook, new: Codebook, in_use: dict[int, set[int]]) -> None:
    """Every decision must keep its meaning."""

    def kind_of(codebook: Codebook) -> str:
        return "a form" if codebook.is_form else "multi-label" if codebook.multi_label else "single-label"

    if kind_of(new) != kind_of(old):
        raise UserError(
            f"This review has decisions, so it stays {kind_of(old)}. Start another in a new --output_dir."
        )
    fields = {field.id: field for field in new.fields}
    for field in (each for each in old.fields if each.id in in_use):
        if field.id not in fields or fields[field.id].kind != field.kind:
            raise UserError(f"{field.name} has filled cells, so it cannot be removed or change its kind.")
        for label in in_use[field.id] - fields[field.id].names.keys():
            raise UserError(f"{field.names[label]} has been given to a case, so it cannot be removed.")


def add_decision(
    connection: sqlite3.Connection, case: int, version: int, reviewer: str, comment: str, chosen_by: str
) -> int:
    number = connection.execute(
        "INSERT INTO decisions VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL)",
        [case, version, reviewer, comment, chosen_by, now()],
    ).lastrowid
    assert number is not None
    return number


def expect_last(connection: sqlite3.Connection, case: int, decision: int | None, consequence: str) -> None:
    last, reviewer = connection.execute(
        "SELECT max(number), reviewer FROM decisions WHERE case_number = ? AND undone IS NULL", [case]
    ).fetchone()
    if last != decision:
        was_undone = (last or 0) < (decision or 0)
        what = "This case's decision has been undone" if was_undone else f"{reviewer} has decided this case"
        raise Conflict(f"{what} meanwhile, {consequence}.")


def _check(decision: Decision, case: Case, codebook: Codebook) -> None:
    if codebook.is_form or not codebook.ready:
        raise UserError("Name the labels first.")
    if not codebook.names.keys() >= {*(decision.labels or ()), *(decision.suggested or ())}:
        raise UserError("There is no such label.")
    if decision.labels is not None and not codebook.multi_label and len(decision.labels) != 1:
        raise UserError("Choose one label.")
    check_marks(decision.marks, case)
    if any(mark.label not in (None, *(decision.labels or ())) for mark in decision.marks):
        raise UserError("A passage is marked for a label that the case does not have.")


def check_marks(marks: Iterable[Mark], case: Case) -> None:
    parts = [(note.start, note.end) for note in case.notes] or [(0, len(case.text))]
    for mark in marks:
        if not any(start <= mark.start < mark.end <= end for start, end in parts):
            raise UserError("A marked passage must lie within one note.")
