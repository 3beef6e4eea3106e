"""Which cells are left to a person, and in what order their rows come."""

import hashlib
import json
import threading
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from skin_tf.review.codebook import Codebook
from skin_tf.review.forms.guesses import Answers, Guesses
from skin_tf.review.forms.records import Row, Value
from skin_tf.review.forms.sheet import Sheet
from skin_tf.review.run_models import RunModels, StoredModel
from skin_tf.review.sides import HELD_OUT_ONE_IN

TARGET, TABLE = "target", "table "  # The setting, and how the source of the model's cells starts.


@dataclass(frozen=True, eq=False)
class Work:
    """The review at one moment.

    Attributes:
        run: The run folder's model, if it has any of the form's fields.
        table: With a target, the source of that model's cells. It is another for any other model or cut.
    """

    codebook: Codebook
    rows: Mapping[int, Row]
    answers: Mapping[str, Answers]
    run: StoredModel | None
    target: float | None
    table: str | None

    @cached_property
    def _fields(self) -> frozenset[int]:
        return frozenset(self.codebook.form)

    def by_model(self, row: Row) -> Mapping[int, Value] | None:
        """The cells that the target lets the model fill. `None` until it has read the row."""
        if self.table is None:
            return {}
        if (alone := self.answers.get(self.table, {}).get(row.version)) is None:
            return None
        return (
            {field: value for field, value in alone.items() if field not in row.cells} if row.cells else alone
        )

    def asked(self, row: Row) -> frozenset[int]:
        return self._fields.difference(row.settled, self.by_model(row) or ())

    def is_blind(self, row: Row) -> bool:
        return row.held_out and self.table is None

    @cached_property
    def unfinished(self) -> list[Row]:
        return [row for row in self.rows.values() if row.in_input and not self._fields <= row.settled]

    @cached_property
    def unread(self) -> list[Row]:
        """The rows that the model has still to fill."""
        return [row for row in self.unfinished if self.by_model(row) is None]

    @cached_property
    def open(self) -> dict[int, Row]:
        """In the order of the queue, but for the place of the spot checks."""
        rows = self.unfinished
        if self.table:
            rows = [row for row in rows if self.by_model(row) is not None and self.asked(row)]
        rows = sorted((row for row in rows if not row.skipped), key=lambda row: not row.changed)
        return {row.number: row for row in rows}

    @cached_property
    def begun(self) -> list[Row]:
        """The rows that anything was saved of."""
        return [row for row in self.rows.values() if row.savings]

    @cached_property
    def taught(self) -> list[Row]:
        return [row for row in self.begun if row.answers and not row.held_out]

    @cached_property
    def checks(self) -> list[Row]:
        """The spot checks that can be scored: those of `random`, with no copy that was taught."""
        taught = {row.family for row in self.taught}
        rows = (row for row in self.begun if row.held_out and row.answers and row.number in self.random)
        return [row for row in rows if row.family not in taught]

    @cached_property
    def random(self) -> set[int]:
        """The cases that are a random sample, which a promise can rest on.

        The queue would have reached any row before the last that it gave, had a target not sent it sooner.
        """
        cases, reached = set(), set()
        for row in reversed(self.begun):
            kinds = {each.chosen_by for each in row.savings}
            if "random" in kinds:
                reached.add(row.held_out)
            if kinds != {"model"} or row.held_out in reached:
                cases.add(row.number)
        return cases

    def coming(self, count: int) -> list[int]:
        """At least the next `count` cases. With no target, every fifth is a spot check."""
        sides: dict[bool | None, list[int]] = {None: [], False: [], True: []}
        for row in self.open.values():
            side = sides[None if row.changed else self.is_blind(row)]
            side += [row.number] * (len(side) < count)
            if len(sides[False]) == count and (self.table or len(sides[True]) == count):
                break
        done = [row.held_out for row in self.begun if any(each.chosen_by == "random" for each in row.savings)]
        check_is_due = sum(done) < (len(done) + 1) // HELD_OUT_ONE_IN
        return sides[None] + sides[check_is_due] + sides[not check_is_due]

    @cached_property
    def cells(self) -> dict[int, dict[str, int]]:
        """For each field, how many cells of the input are filled by a `person` or the `model`, or `left`."""
        rows = [row for row in self.rows.values() if row.in_input]
        person = Counter(field for row in rows for field in row.settled)
        model = Counter(field for row in self.unfinished for field in self.by_model(row) or ())
        return {
            field: {
                "person": person[field],
                "model": model[field],
                "left": len(rows) - person[field] - model[field],
            }
            for field in self.codebook.form
        }


class Desk:
    """Gives the `Work`, which is worked out again only when something has changed."""

    def __init__(self, run: RunModels) -> None:
        self.run, self.store = run, run.store
        self.sheet, self.guesses = Sheet(run.store), Guesses(run.store.folder)
        self._work: Work | None = None
        self._lock = threading.Lock()

    def work(self) -> Work:
        with self._lock:
            codebook, rows, answers = self.store.codebook(), self.sheet.rows(), self.guesses.answers()
            run, target = self.run.current(), self.store.setting(TARGET)
            run = run if run and suits_form(run) else None
            table = TABLE + digest(self.run.folder.state(), run.fields, target) if run and target else None
            work = self._work
            if not (
                work
                and work.rows is rows
                and work.answers is answers
                and (work.codebook, work.run, work.table) == (codebook, run, table)
            ):
                work = self._work = Work(codebook, rows, answers, run, target if table else None, table)
            return work


def suits_form(model: StoredModel) -> bool:
    return any(field["id"] is not None for field in model.fields.values())


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]
