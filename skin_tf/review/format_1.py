"""Turns version 1 of review.sqlite into today's.

It named labels by position, which become their ids. Each text of a patient was a case of its own, whose
decisions were set aside when another text came. Those cases become the versions of one.
"""

import dataclasses
import hashlib
import json
import sqlite3
from collections import defaultdict

from skin_tf.review.codebook import Codebook

_TABLES = ("settings", "cases", "contents", "decisions", "answers")


def set_tables_aside(connection: sqlite3.Connection) -> None:
    for index in ("open_cases", "decided_cases", "decisions_by_case"):
        connection.execute(f"DROP INDEX {index}")
    for table in _TABLES:
        connection.execute(f"ALTER TABLE {table} RENAME TO old_{table}")


def carry_over(connection: sqlite3.Connection) -> None:
    _settings(connection)
    _cases(connection)
    _decisions(connection)
    connection.execute(
        "INSERT INTO answers SELECT source, trained_on, case_number, 0, labels FROM old_answers"
    )
    for table in _TABLES:
        connection.execute(f"DROP TABLE old_{table}")


def _settings(connection: sqlite3.Connection) -> None:
    settings = {name: json.loads(value) for name, value in connection.execute("SELECT * FROM old_settings")}
    if task := settings.pop("task", None):
        rows = [(None, *row) for row in zip(task["labels"], task["descriptions"], strict=True)]
        codebook = Codebook(revision=task["revision"]).with_kind(multi_label=task["multi_label"])
        settings["codebook"] = dataclasses.asdict(codebook.with_labels(rows))
    if kept := settings.pop("kept", None):
        settings[f"model {kept['name']}"] = {
            "taught_until": kept["time"],
            "checks_until": "",
            "trained_on": kept["trained_on"],
        }
    for name, value in settings.items():
        connection.execute("INSERT INTO settings VALUES (?, ?)", [name, json.dumps(value)])


def _cases(connection: sqlite3.Connection) -> None:
    query = "SELECT number, name, superseded, in_input FROM old_cases ORDER BY number"
    rows = connection.execute(query).fetchall()
    latest, versions = defaultdict(list), {}
    for number, name, superseded, in_input in rows:
        if not superseded:
            latest[name].append((in_input, number))
            versions[number] = [number]
    for number, name, superseded, _ in rows:
        if superseded:  # The text that took its place may have left the input since.
            heir = max(latest[name])[1] if latest[name] else _last_of(rows, name)
            versions.setdefault(heir, []).append(number)

    decided = {number for (number,) in connection.execute("SELECT case_number FROM old_decisions")}
    sides = dict(connection.execute("SELECT number, held_out FROM old_cases"))
    for heir, numbers in versions.items():
        # A patient could change sides. One that a model has learnt from can be no spot check.
        held_out = min((sides[number] for number in numbers if number in decided), default=sides[heir])
        connection.execute(
            "INSERT INTO cases SELECT number, id, name, number, lot, number, ?, in_input FROM old_cases "
            "WHERE number = ?",
            [held_out, heir],
        )
        for number in numbers:
            notes, columns, group, text = connection.execute(
                "SELECT notes, columns, group_name, text FROM old_contents WHERE case_number = ?", [number]
            ).fetchone()
            connection.execute(
                "INSERT INTO versions VALUES (?, ?, ?, ?, ?, ?, ?)",
                [number, heir, hashlib.sha256(text).digest(), notes, columns, group, text],
            )


def _last_of(rows: list[tuple[int, str, int, int]], name: str) -> int:
    return max(number for number, other, *_ in rows if other == name)


def _decisions(connection: sqlite3.Connection) -> None:
    connection.execute(
        "INSERT INTO decisions SELECT old.number, cases.number, versions.number, reviewer, comment, "
        "CASE WHEN held_out THEN 'random' ELSE 'model' END, time, undone FROM old_decisions AS old "
        "JOIN versions ON versions.number = old.case_number JOIN cases ON cases.number = versions.case_number"
    )
    rows = connection.execute(
        "SELECT number, labels, marks, suggested, offered, rechecked FROM old_decisions"
    )
    connection.executemany(
        "INSERT INTO cells VALUES (?, 0, nullif(?, 'null'), ?, nullif(?, 'null'), ?, ?)",
        [(*row, json.dumps(list(range(offered))), rechecked) for *row, offered, rechecked in rows],
    )
