"""Copies the input's cases into the review, and finds again those that it holds already."""

import hashlib
import json
import logging
import sqlite3
from collections import Counter
from collections.abc import Iterable
from typing import Any

from skin_tf.data.documents import Document
from skin_tf.data.labels import identity
from skin_tf.data.texts import encode
from skin_tf.data.values import is_missing, plain
from skin_tf.errors import UserError
from skin_tf.review.database import Database, get_setting, put_setting

logger = logging.getLogger(__name__)

HELD_OUT_ONE_IN = 5


def take_in(database: Database, documents: Iterable[Document], name: str, *, patients: bool) -> None:
    """Makes `documents` the cases to review, all or nothing. Cases that were decided stay in any event."""
    with database.writing() as connection:
        decided = connection.execute("SELECT 1 FROM decisions").fetchone()
        if decided and get_setting(connection, "patients") != patients:
            raise UserError(
                f"The review in {database.path.parent} is of {'documents' if patients else 'patients'}. "
                f"{'Leave out' if patients else 'Give'} --patient_column, or use another --output_dir."
            )
        connection.execute("UPDATE cases SET in_input = 0")
        copies: Counter[bytes] = Counter()
        for document in documents:
            # A row number changes when the file is sorted, so then the text alone identifies a case.
            named = patients or document.own_id
            _add(connection, document, ascii(identity(document.id)) if named else None, copies)
        if not copies:
            raise UserError(f"{name} holds no documents.")
        _retire_absent_cases(connection)
        put_setting(connection, "input", name)
        put_setting(connection, "patients", patients)


def _add(
    connection: sqlite3.Connection, document: Document, name: str | None, copies: Counter[bytes]
) -> None:
    text = encode(document.text)
    digest = hashlib.sha256(text).digest()
    key = hashlib.sha256(digest + (name or "").encode()).digest()
    copies[key] += 1
    group = None if is_missing(document.group) else ascii(identity(document.group))
    # Chance comes from hashes, so copies of a text, and the rows of a group, fall on one side.
    side = hashlib.sha256(group.encode()).digest() if group else digest
    (number,) = connection.execute(
        "INSERT INTO cases (fingerprint, id, name, lot, held_out) VALUES (?, ?, ?, ?, ?) "
        "ON CONFLICT (fingerprint) DO UPDATE SET id = excluded.id, in_input = 1 RETURNING number",
        [
            key + copies[key].to_bytes(4),
            _as_json(document.id),
            name,
            int.from_bytes(hashlib.sha256(key + copies[key].to_bytes(4)).digest()[:7]),
            int.from_bytes(side[:8]) % HELD_OUT_ONE_IN == 0,
        ],
    ).fetchone()
    connection.execute(
        "REPLACE INTO contents VALUES (?, ?, ?, ?, ?)",
        [number, _as_json(document.notes or []), _as_json(document.kept), group, text],
    )


def _retire_absent_cases(connection: sqlite3.Connection) -> None:
    connection.execute("PRAGMA secure_delete = ON")
    unwanted = "SELECT number FROM cases WHERE NOT in_input EXCEPT SELECT case_number FROM decisions"
    for table, column in (("answers", "case_number"), ("contents", "case_number"), ("cases", "number")):
        connection.execute(f"DELETE FROM {table} WHERE {column} IN ({unwanted})")
    connection.execute("UPDATE cases SET superseded = 0 WHERE in_input")
    changed = connection.execute(
        "UPDATE cases SET superseded = 1 WHERE NOT in_input AND NOT superseded "
        "AND name IN (SELECT name FROM cases WHERE in_input) RETURNING decision"
    ).fetchall()
    if count := sum(decision is not None for (decision,) in changed):
        logger.warning(
            "The text of %d decided case(s) has changed, so they will be shown again. Their old decisions "
            "are set aside, and return if the old text does.",
            count,
        )


def _as_json(value: Any) -> str:
    return json.dumps(plain(value), default=str)
