"""The task, the cases and the decisions of a review."""

import dataclasses
import datetime
import json
import sqlite3
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from skin_tf.data.patients import Note
from skin_tf.errors import UserError
from skin_tf.review.database import Database, get_setting, put_setting
from skin_tf.review.records import Case, Codebook, Conflict, Decision, Mark

_DECISION = "case_number, labels, marks, comment, reviewer, suggested, rechecked, offered, time"


class Decided(NamedTuple):
    """A decision that stands, with as much of its case as a list needs."""

    decision: Decision
    id: Any
    held_out: bool


class Store(Database):
    def setting(self, name: str) -> Any:
        with self.reading() as connection:
            return get_setting(connection, name)

    def remember(self, name: str, value: Any) -> None:
        with self.writing() as connection:
            put_setting(connection, name, value)

    def task(self) -> Codebook:
        return Codebook(**self.setting("task") or {})

    def set_task(self, task: Codebook) -> None:
        """Replaces the task of revision `task.revision`. Once there are decisions, labels can only grow."""
        task.check()
        with self.writing() as connection:
            old = Codebook(**get_setting(connection, "task") or {})
            if task == old:
                return
            if task.revision != old.revision:
                raise Conflict("Someone has just changed the labels. Look at them again.")
            if not connection.execute("SELECT 1 FROM decisions").fetchone():
                connection.execute("DELETE FROM answers")
            elif task.multi_label != old.multi_label or len(task.labels) < len(old.labels):
                raise UserError(
                    "This review has decisions, so its labels cannot be removed, and it stays "
                    f"{'multi' if old.multi_label else 'single'}-label. Start another in a new --output_dir."
                )
            put_setting(connection, "task", dataclasses.asdict(task) | {"revision": old.revision + 1})

    def has_decisions(self) -> bool:
        """Even undone ones, since they name labels by position too."""
        with self.reading() as connection:
            return connection.execute("SELECT 1 FROM decisions").fetchone() is not None

    def case(self, number: int) -> Case:
        with self.reading() as connection:
            row = connection.execute(
                "SELECT id, text, notes, columns, group_name, held_out FROM cases "
                "JOIN contents ON case_number = number WHERE number = ? AND NOT superseded",
                [number],
            ).fetchone()
        if row is None:
            raise UserError("There is no such case.")
        case_id, text, notes, columns, group, held_out = row
        notes, text = [Note(*note) for note in json.loads(notes)], text.decode("utf-8", "surrogatepass")
        return Case(number, json.loads(case_id), text, notes, json.loads(columns), group, bool(held_out))

    def open_cases(self, count: int, *, held_out: bool, after: int = 0) -> list[int]:
        """Undecided cases, in an order that is random but fixed."""
        with self.reading() as connection:
            rows = connection.execute(
                "SELECT number FROM cases WHERE in_input AND decision IS NULL AND held_out = ? "
                "ORDER BY lot LIMIT ? OFFSET ?",
                [held_out, count, after],
            )
            return [number for (number,) in rows]

    def count_open(self) -> int:
        with self.reading() as connection:
            query = "SELECT count(*) FROM cases WHERE in_input AND decision IS NULL"
            return connection.execute(query).fetchone()[0]

    def decided(self, case: int | None = None) -> list[Decided]:
        """The decisions that stand, oldest first: all, or that of one case."""
        with self.reading() as connection:
            rows = connection.execute(
                f"SELECT {_DECISION}, decision, id, held_out FROM cases JOIN decisions "
                "ON decisions.number = decision WHERE decision IS NOT NULL AND NOT superseded "
                f"{'' if case is None else 'AND cases.number = :case'} ORDER BY decision",
                {"case": case},
            ).fetchall()
        return [Decided(_decision(*row[:-2]), json.loads(row[-2]), bool(row[-1])) for row in rows]

    def decide(self, decision: Decision, *, replacing: int | None, task_revision: int) -> int:
        """Stores a decision, if the task and the case are as the reviewer saw them. Returns its number."""
        case = self.case(decision.case)
        with self.writing() as connection:
            task = Codebook(**get_setting(connection, "task") or {})
            if task.revision != task_revision:
                raise Conflict("The labels have just been changed, so this was not saved. Decide again.")
            _check(decision, case, task)
            _expect(connection, case.number, replacing, "so yours was not saved")
            values = [
                *(case.number, json.dumps(decision.labels), json.dumps(decision.marks)),
                *(decision.comment, decision.reviewer, json.dumps(decision.suggested), decision.rechecked),
                *(len(task.labels), now()),
            ]
            query = f"INSERT INTO decisions ({_DECISION}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING number"
            (number,) = connection.execute(query, values).fetchone()
            connection.execute("UPDATE cases SET decision = ? WHERE number = ?", [number, case.number])
        return number

    def undo(self, number: int) -> Decision:
        """Takes a decision back, so that the one before it stands, and returns it."""
        with self.writing() as connection:
            query = f"SELECT {_DECISION}, number FROM decisions WHERE number = ? AND undone IS NULL"
            if (row := connection.execute(query, [number]).fetchone()) is None:
                raise Conflict("That decision has been undone already.")
            decision = _decision(*row)
            _expect(connection, decision.case, number, "so yours cannot be undone")
            connection.execute("UPDATE decisions SET undone = ? WHERE number = ?", [now(), number])
            connection.execute(
                "UPDATE cases SET decision = (SELECT max(number) FROM decisions "
                "WHERE case_number = :case AND undone IS NULL) WHERE number = :case",
                {"case": decision.case},
            )
        return decision

    def answers(self) -> dict[tuple[str, int], dict[int, list[int]]]:
        """Each model's labels for held-out cases, by its source and the labels that it was trained on."""
        models: dict[tuple[str, int], dict[int, list[int]]] = {}
        with self.reading() as connection:
            rows = connection.execute("SELECT * FROM answers ORDER BY source, trained_on").fetchall()
        for source, trained_on, case, labels in rows:
            models.setdefault((source, trained_on), {})[case] = json.loads(labels)
        return models

    def put_answers(
        self,
        model: tuple[str, int],
        answers: Mapping[int, list[int]],
        task: Codebook,
        drop: Iterable[Any] = (),
    ) -> None:
        """Adds a model's answers, in place of those of the models in `drop`, if the task is still `task`."""
        with self.writing() as connection:
            if get_setting(connection, "task")["revision"] == task.revision:
                connection.executemany("DELETE FROM answers WHERE source = ? AND trained_on = ?", drop)
                rows = [(*model, case, json.dumps(labels)) for case, labels in answers.items()]
                connection.executemany("REPLACE INTO answers VALUES (?, ?, ?, ?)", rows)


def now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds")


def _decision(
    case: int,
    labels: str,
    marks: str,
    comment: str,
    reviewer: str,
    suggested: str,
    rechecked: int,
    *rest: Any,
) -> Decision:
    passages = [Mark(*mark) for mark in json.loads(marks)]
    return Decision(
        case, json.loads(labels), passages, comment, reviewer, json.loads(suggested), bool(rechecked), *rest
    )


def _expect(connection: sqlite3.Connection, case: int, decision: int | None, consequence: str) -> None:
    standing, reviewer = connection.execute(
        "SELECT decision, reviewer FROM cases LEFT JOIN decisions ON decisions.number = decision "
        "WHERE cases.number = ?",
        [case],
    ).fetchone()
    if standing != decision:
        what = f"{reviewer} has decided this case" if standing else "This case's decision has been undone"
        raise Conflict(f"{what} meanwhile, {consequence}.")


def _check(decision: Decision, case: Case, task: Codebook) -> None:
    if not task.ready:
        raise UserError("Name at least two labels first.")
    if not all(
        0 <= label < len(task.labels) for label in (decision.labels or []) + (decision.suggested or [])
    ):
        raise UserError("There is no such label.")
    if decision.labels is not None and not task.multi_label and len(decision.labels) != 1:
        raise UserError("Choose one label.")
    parts = [(note.start, note.end) for note in case.notes] or [(0, len(case.text))]
    for mark in decision.marks:
        if not any(start <= mark.start < mark.end <= end for start, end in parts):
            raise UserError("A marked passage must lie within one note.")
        if mark.label is not None and mark.label not in (decision.labels or []):
            raise UserError("A passage is marked for a label that the case does not have.")
