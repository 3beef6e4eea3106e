"""Which cases are spot checks."""

import hashlib
import sqlite3
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from skin_tf.data.copies import copy_groups

HELD_OUT_ONE_IN = 5


def assign_sides(connection: sqlite3.Connection) -> None:
    """Gives each new case the side of its family: its copies, its near-copies and its group.

    No case changes sides. So a new text can join two families of different sides, and scores leave out a
    spot check whose family has been taught.
    """
    rows = connection.execute(
        "SELECT versions.number, case_number, group_name, coalesce(group_name, name), digest, held_out "
        "FROM versions JOIN cases ON cases.number = case_number ORDER BY versions.number"
    ).fetchall()
    if not rows:
        return
    versions, cases, groups, names, digests, sides = zip(*rows, strict=True)
    families = _joined(cases, groups, copy_groups(_Texts(connection, versions)).tolist())

    held: dict[int, bool] = {}
    for family, side in zip(families, sides, strict=True):
        if side is not None:
            held[family] = held.get(family, True) and bool(side)
    # Chance comes from a hash, so that a case that left the input undecided returns to the same side.
    seeds = [name.encode() if name else digest for name, digest in zip(names, digests, strict=True)]
    for seed, family in sorted(zip(seeds, families, strict=True)):
        held.setdefault(family, int.from_bytes(hashlib.sha256(seed).digest()[:8]) % HELD_OUT_ONE_IN == 0)
    connection.executemany(
        "UPDATE cases SET family = ?, held_out = coalesce(held_out, ?) WHERE number = ?",
        [(family, held[family], case) for family, case in zip(families, cases, strict=True)],
    )


def _joined(*keys: Sequence[Any]) -> list[int]:
    """Numbers the rows, so that two that share any key, other than None, have the same number."""
    links = []
    for column in keys:
        first: dict[Any, int] = {}
        links += [(row, first.setdefault(key, row)) for row, key in enumerate(column) if key is not None]
    graph = sparse.coo_matrix((np.ones(len(links)), np.transpose(links)), shape=(len(keys[0]),) * 2)
    return sparse.csgraph.connected_components(graph, directed=False)[1].tolist()


class _Texts(Sequence[str]):
    """Read one at a time, since the input may be larger than memory."""

    def __init__(self, connection: sqlite3.Connection, versions: Sequence[int]) -> None:
        self._connection, self._versions = connection, versions

    def __len__(self) -> int:
        return len(self._versions)

    def __getitem__(self, row: Any) -> Any:
        query = "SELECT text FROM versions WHERE number = ?"
        (text,) = self._connection.execute(query, [self._versions[row]]).fetchone()
        return text.decode("utf-8", "surrogatepass")
