"""Copies the input's cases into the review, and finds again those that it holds already."""

import hashlib
import json
import logging
import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from skin_tf.data.documents import Document
from skin_tf.data.labels import identity
from skin_tf.data.texts import encode
from skin_tf.data.values import is_missing, plain
from skin_tf.errors import UserError
from skin_tf.review.database import get_setting, put_setting
from skin_tf.review.sides import assign_sides
from skin_tf.review.store import Store

logger = logging.getLogger(__name__)


class _Arrival(NamedTuple):
    """A text that no case of its name has had."""

    id: str
    name: str | None
    version: int
    digest: bytes


def take_in(store: Store, documents: Iterable[Document], name: str, *, patients: bool) -> list[int]:
    """Makes `documents` the cases to review, all or nothing, and returns the version of each.

    Cases that were worked on stay in any event.
    """
    with store.writing() as connection:
        decided = connection.execute("SELECT 1 FROM decisions").fetchone()
        if decided and get_setting(connection, "patients") != patients:
            raise UserError(
                f"The review in {store.folder} is of {'documents' if patients else 'patients'}. "
                f"{'Leave out' if patients else 'Give'} --patient_column, or use another --output_dir."
            )
        connection.execute("UPDATE cases SET in_input = 0")
        versions, arrivals = _add_texts(connection, documents, patients)
        _place(connection, arrivals)
        if not connection.execute("SELECT 1 FROM cases WHERE in_input").fetchone():
            raise UserError(f"{name} holds no documents.")
        _forget_what_is_not_needed(connection)
        assign_sides(connection)
        put_setting(connection, "input", name)
        put_setting(connection, "patients", patients)
    if changed := len(store.changed_cases()):
        logger.info("%d decided case(s) have new text. Their decisions stand, and they come first.", changed)
    return versions


def _add_texts(
    connection: sqlite3.Connection, documents: Iterable[Document], patients: bool
) -> tuple[list[int], list[_Arrival]]:
    """A text that is known under its name goes back to its case. The others are the arrivals."""
    known, found, versions, arrivals = defaultdict(list), set(), [], []
    for name, digest, case, version in connection.execute(
        "SELECT name, digest, case_number, versions.number FROM versions "
        "JOIN cases ON cases.number = case_number ORDER BY case_number DESC"
    ):
        known[name, digest].append((case, version))
    for document in documents:
        # A row number changes when the file is sorted, so then the text alone identifies a case.
        name = ascii(identity(document.id)) if patients or document.own_id else None
        text, case_id = encode(document.text), _as_json(document.id)
        digest = hashlib.sha256(text).digest()
        group = None if is_missing(document.group) else ascii(identity(document.group))
        details = [_as_json(document.notes or []), _as_json(document.kept), group]
        matches = known.get((name, digest), [])
        while matches and matches[-1][0] in found:
            matches.pop()
        if matches:
            case, version = matches.pop()
            found.add(case)
            query = "UPDATE versions SET notes = ?, columns = ?, group_name = ? WHERE number = ?"
            connection.execute(query, [*details, version])
            _renew(connection, case, case_id, version)
        else:
            query = "INSERT INTO versions VALUES (NULL, NULL, ?, ?, ?, ?, ?)"
            version = connection.execute(query, [digest, *details, text]).lastrowid or 0
            arrivals.append(_Arrival(case_id, name, version, digest))
        versions.append(version)
    return versions, arrivals


def _place(connection: sqlite3.Connection, arrivals: list[_Arrival]) -> None:
    """A new text under a known id is that case's, unless several cases or several texts could be meant."""
    missing, namesakes = defaultdict(list), defaultdict(list)
    for number, name, case_id in connection.execute("SELECT number, name, id FROM cases WHERE NOT in_input"):
        missing[name].append((case_id, number))
    for arrival in arrivals:
        namesakes[arrival.name].append(arrival.id)
    for arrival in arrivals:
        cases, rivals = (missing[arrival.name], namesakes[arrival.name]) if arrival.name else ([], [])
        if cases and len(cases) + len(rivals) > 2:  # Only the very same spelling can tell them apart.
            cases = [each for each in cases if each[0] == arrival.id and rivals.count(arrival.id) == 1]
        if len(cases) == 1:
            case = cases[0][1]
            _renew(connection, case, arrival.id, arrival.version)
        else:
            lot = int.from_bytes(hashlib.sha256(arrival.digest + arrival.version.to_bytes(8)).digest()[:7])
            query = "INSERT INTO cases (id, name, version, lot, family) VALUES (?, ?, ?, ?, 0)"
            case = connection.execute(query, [arrival.id, arrival.name, arrival.version, lot]).lastrowid
        connection.execute("UPDATE versions SET case_number = ? WHERE number = ?", [case, arrival.version])


def _renew(connection: sqlite3.Connection, case: int, case_id: str, version: int) -> None:
    query = "UPDATE cases SET id = ?, version = ?, in_input = 1 WHERE number = ?"
    connection.execute(query, [case_id, version, case])


def _forget_what_is_not_needed(connection: sqlite3.Connection) -> None:
    """No text is kept that has left the input, unless someone worked on it."""
    for statement in (
        "DELETE FROM drafts WHERE draft IS NULL "
        "AND case_number IN (SELECT number FROM cases WHERE NOT in_input)",
        "DELETE FROM cases WHERE NOT in_input AND number NOT IN "
        "(SELECT case_number FROM decisions UNION SELECT case_number FROM drafts)",
        "DELETE FROM versions WHERE number NOT IN "
        "(SELECT version FROM cases UNION SELECT version FROM decisions UNION SELECT version FROM drafts)",
        "DELETE FROM answers WHERE version NOT IN (SELECT number FROM versions)",
    ):
        connection.execute(statement)


def _as_json(value: Any) -> str:
    return json.dumps(plain(value), default=str)
