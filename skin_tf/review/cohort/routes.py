"""The routes behind the Find cases screen."""

import functools
import threading
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body
from fastapi.responses import Response
from pydantic import Field

from skin_tf.errors import UserError
from skin_tf.review.cohort.download import write_answers
from skin_tf.review.cohort.population import Population
from skin_tf.review.cohort.preparation import forget_other_inputs, stored_indexes
from skin_tf.review.cohort.records import Order, Read, Verdict
from skin_tf.review.cohort.searches import Searches
from skin_tf.review.cohort.statement import statement
from skin_tf.review.cohort.views import read_view, row_view, standing_view
from skin_tf.review.requests import HISTORY_PAGE, Asker, Name, Number, Prose, attachment
from skin_tf.review.store import Store
from skin_tf.review.views import name_of


class _SearchForm(Asker):
    number: int | None = None
    name: Name
    description: Prose = ""
    known: Annotated[list[Name], Field(max_length=10_000)] = []
    label: int | None = None


class _AnswerForm(Asker):
    verdict: Verdict
    comment: Prose = ""
    replacing: int | None = None


class _Undoing(Asker):
    answer: int


def cohort_routes(store: Store, cues: str) -> APIRouter:
    router, lock = APIRouter(prefix="/api/searches"), threading.Lock()
    made = functools.cache(lambda: Searches(store, cues))
    if stored_indexes(store.folder):
        forget_other_inputs(store.folder, Population(store))

    def searches() -> Searches:
        """A review that never searches pays nothing for it."""
        with lock:
            return made()

    def find_read(search: int, number: int) -> Read:
        for read in searches().log.reads(search):
            if read.number == number:
                return read
        raise UserError("This search has no such case.")

    @router.post("/opening")
    def opening() -> dict[str, Any]:
        searches().preparation(again=True)
        labels = [
            {
                "id": label.id,
                "name": name_of(label.name),
                "field": field.name,
                "descriptions": label.descriptions,
            }
            for field in store.codebook().fields
            for label in field.labels
        ]
        return {"searches": [each._asdict() for each in searches().log.searches()], "labels": labels}

    @router.put("")
    def put(form: _SearchForm) -> int:
        return searches().put(form.number, form.name, form.description, form.known, form.label, form.reviewer)

    @router.get("/{search}/standing")
    def standing(search: Number) -> dict[str, Any]:
        return standing_view(searches(), searches().log.search(search))

    @router.put("/{search}/order")
    def set_order(search: Number, order: Annotated[Order, Body(embed=True)]) -> None:
        searches().log.set_order(search, order)

    @router.post("/{search}/next")
    def next_case(search: Number, asker: Asker) -> dict[str, Any] | None:
        found = searches().log.search(search)
        picked = searches().next_read(found, asker.reviewer)
        return picked and read_view(searches(), found, *picked)

    @router.get("/{search}/reads/{read}")
    def one_case(search: Number, read: Number) -> dict[str, Any]:
        return read_view(searches(), searches().log.search(search), find_read(search, read), None)

    @router.post("/{search}/reads/{read}/answers")
    def answer(search: Number, read: Number, form: _AnswerForm) -> int:
        find_read(search, read)
        return searches().log.answer(read, form.verdict, form.comment, form.reviewer, form.replacing)

    @router.post("/{search}/reads/{read}/undo")
    def undo(search: Number, read: Number, form: _Undoing) -> None:
        find_read(search, read)
        searches().undo(read, form.answer, form.reviewer)

    @router.post("/{search}/answers")
    def answers(
        search: Number, verdict: Annotated[Verdict, Body()], start: Annotated[int, Body(ge=0)] = 0
    ) -> dict[str, Any]:
        reads = [each for each in reversed(searches().log.reads(search)) if each.verdict == verdict]
        rows = [row_view(searches(), each) for each in reads[start : start + HISTORY_PAGE]]
        return {"total": len(reads), "page_size": HISTORY_PAGE, "rows": rows}

    @router.get("/{search}/statement")
    def for_a_protocol(search: Number) -> dict[str, Any]:
        log = searches().log
        reads, patients = log.reads(search), store.setting("patients")
        text = statement(log.search(search), reads, searches().tally(reads), patients=patients)
        return {"text": text, "left_out": log.count_left_out(search)}

    @router.get("/{search}/cohort.{extension}")
    def download(
        search: Number, extension: Literal["csv", "xlsx", "jsonl"], part: Literal["found", "all"] = "found"
    ) -> Response:
        reads = [each for each in searches().log.reads(search) if each.answer]
        reads = [each for each in reads if part == "all" or each.verdict == "yes"]
        write = functools.partial(write_answers, searches().population, reads, extension)
        return attachment(store.folder, f"cohort.{extension}", write)

    return router
