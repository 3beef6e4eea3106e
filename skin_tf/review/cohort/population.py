"""The cases that are searched: all of the review's input, spot checks too."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from skin_tf.data.labels import identity
from skin_tf.errors import UserError
from skin_tf.review.records import Case
from skin_tf.review.store import Store


class Population:
    """A case's key comes from its id and its text. So an answer holds in any input that has both."""

    def __init__(self, store: Store) -> None:
        self._store = store
        with store.reading() as connection:
            rows = connection.execute(
                "SELECT cases.number, id, name, digest FROM cases JOIN versions ON versions.number = version "
                "WHERE in_input ORDER BY cases.number"
            ).fetchall()
        seen: Counter[bytes] = Counter()
        keyed = []
        for number, case_id, name, digest in rows:
            seen[content := digest + ascii(name).encode()] += 1
            keyed.append((hashlib.sha256(content + seen[content].to_bytes(8)).digest(), number, case_id))
        keyed.sort()
        self.keys = [key for key, _, _ in keyed]
        self.numbers = [number for _, number, _ in keyed]
        self.ids = [json.loads(case_id) for _, _, case_id in keyed]
        self.rows = {key: row for row, key in enumerate(self.keys)}
        self.digest = hashlib.sha256(b"".join(self.keys)).hexdigest()[:32]

    def __len__(self) -> int:
        return len(self.keys)

    def case(self, row: int) -> Case:
        return self._store.case(self.numbers[row])

    def texts(self) -> Iterator[str]:
        return (self.case(row).text for row in range(len(self)))

    def find(self, ids: Iterable[str]) -> list[int]:
        by_id, found = defaultdict(list), []
        for row, case_id in enumerate(self.ids):
            by_id[identity(str(case_id))].append(row)
        for case_id in ids:
            rows = by_id[identity(case_id)]
            if len(rows) != 1:
                raise UserError(f"{len(rows) or 'No'} cases in this input have the id {case_id}.")
            found += rows
        return found

    def labelled(self, label: int) -> dict[int, tuple[bool, str]]:
        """By row, whether the review's latest decision on today's text gave the label, and whose it was."""
        with self._store.reading() as connection:
            cells = connection.execute(
                "SELECT case_number, value, offered, reviewer FROM decisions JOIN cells ON decision = number "
                "WHERE undone IS NULL AND value IS NOT NULL "
                "AND version IN (SELECT version FROM cases WHERE in_input) ORDER BY number"
            ).fetchall()
        latest = {
            case: (json.loads(value), reviewer)
            for case, value, offered, reviewer in cells
            if label in json.loads(offered)
        }
        rows = {number: row for row, number in enumerate(self.numbers)}
        return {
            rows[case]: (label in value, reviewer)
            for case, (value, reviewer) in latest.items()
            if isinstance(value, list)
        }
