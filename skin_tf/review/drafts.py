"""Each reviewer's work that is not saved yet."""

import json
from typing import Any, NamedTuple

from skin_tf.review.changes import moved_marks
from skin_tf.review.codebook import Field
from skin_tf.review.database import now
from skin_tf.review.records import Case, Decision, Mark
from skin_tf.review.store import IS_OPEN, Store, check_marks


class Draft(NamedTuple):
    labels: list[int]
    marks: list[Mark]  # Those of a label that is not ticked wait for it to be ticked again.
    comment: str


class Drafts:
    def __init__(self, store: Store) -> None:
        self._store = store

    def get(self, reviewer: str, case: Case) -> Draft | None:
        draft, codebook = self.get_cells(reviewer, case), self._store.codebook()
        if draft is None or (cell := draft["cells"].get(codebook.field.id)) is None:
            return None
        marks = [mark for mark in cell["marks"] if mark.label in (None, *codebook.names)]
        labels = [label for label in cell["value"] if label in codebook.names]
        return Draft(labels if codebook.multi_label or len(labels) == 1 else [], marks, draft["comment"])

    def get_cells(self, reviewer: str, case: Case) -> dict[str, Any] | None:
        """The `comment`, and `cells`: by field, a `value`, and `marks` where they lie in the case's text."""
        with self._store.reading() as connection:
            query = "SELECT version, draft FROM drafts WHERE reviewer = ? AND case_number = ?"
            version, stored = connection.execute(query, [reviewer, case.number]).fetchone() or (None, None)
        if stored is None:
            return None
        draft, old = json.loads(stored), self._store.case(case.number, version)
        for cell in draft["cells"].values():
            cell["marks"] = moved_marks((Mark(*mark) for mark in cell["marks"]), old, case)
        return draft | {"cells": {int(field): cell for field, cell in draft["cells"].items()}}

    def put(self, reviewer: str, case: Case, draft: Draft | None) -> None:
        """With no draft, it records only that the reviewer is at this case."""
        cells = draft and {Field().id: {"value": draft.labels, "marks": draft.marks}}
        self.put_cells(reviewer, case, {"comment": draft.comment, "cells": cells} if draft else None)

    def put_cells(self, reviewer: str, case: Case, draft: dict[str, Any] | None) -> None:
        for cell in draft["cells"].values() if draft else ():
            check_marks(cell["marks"], case)
        with self._store.writing() as connection:
            row = [reviewer, case.number, case.version, draft and json.dumps(draft), now()]
            connection.execute("REPLACE INTO drafts VALUES (?, ?, ?, ?, ?)", row)

    def restore(self, undone: Decision) -> None:
        """Makes an undone decision its reviewer's draft, unless it only changed one that now stands again."""
        if any(each.labelled and not each.changed for each in self._store.decided(undone.case)):
            return
        case = self._store.case_of(undone)
        if undone.labels is None:
            draft = self.get(undone.reviewer, case)
        else:  # With one label for each case, the key was the slip.
            labels = undone.labels if self._store.codebook().multi_label else []
            draft = Draft(labels, undone.marks, undone.comment)
        self.put(undone.reviewer, case, draft)

    def begun(self, reviewer: str, *, only_open: bool = True) -> list[int]:
        """The cases that the reviewer was at, the latest first."""
        with self._store.reading() as connection:
            rows = connection.execute(
                "SELECT number FROM drafts JOIN cases ON number = case_number WHERE reviewer = ? "
                f"AND {IS_OPEN if only_open else 1} ORDER BY time DESC",
                [reviewer],
            )
            return [number for (number,) in rows]

    def unsaved(self, reviewer: str) -> set[int]:
        """The cases on which the reviewer has changed something."""
        with self._store.reading() as connection:
            query = "SELECT case_number FROM drafts WHERE reviewer = ? AND draft IS NOT NULL"
            return {number for (number,) in connection.execute(query, [reviewer])}

    def of_codebook(self, reviewer: str) -> Any:
        with self._store.reading() as connection:
            query = "SELECT draft FROM codebook_drafts WHERE reviewer = ?"
            row = connection.execute(query, [reviewer]).fetchone()
        return row and json.loads(row[0])

    def put_codebook(self, reviewer: str, draft: Any) -> None:
        with self._store.writing() as connection:
            connection.execute("REPLACE INTO codebook_drafts VALUES (?, ?)", [reviewer, json.dumps(draft)])
