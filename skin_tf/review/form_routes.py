"""The routes that only a form has, under /api/form. Those of the same name in `app` are for labels."""

import functools
from collections import Counter
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Depends
from fastapi.responses import Response
from pydantic import BaseModel, Field, StrictFloat, StrictInt, StringConstraints

from skin_tf.data.fields import NOT_STATED
from skin_tf.errors import UserError
from skin_tf.review import requests
from skin_tf.review.codebook import Kind
from skin_tf.review.drafts import Drafts
from skin_tf.review.forms import views
from skin_tf.review.forms.download import write_table
from skin_tf.review.forms.importing import with_classes
from skin_tf.review.forms.records import Entry, FormAdvice, Saving, Value
from skin_tf.review.forms.score import progress
from skin_tf.review.forms.work import TARGET, Desk
from skin_tf.review.forms.written import read_typed
from skin_tf.review.queue import Queue
from skin_tf.review.records import Conflict, Mark
from skin_tf.review.requests import Asker, Marks, Name, Number, Prose, Wanted
from skin_tf.review.views import models_view
from skin_tf.review.worker import Worker

_Value = list[int] | StrictInt | StrictFloat | Annotated[str, StringConstraints(max_length=20)]


class _FieldRow(requests.LabelRow):
    kind: Kind
    labels: list[requests.LabelRow] = []


class _FieldsForm(BaseModel):
    fields: list[_FieldRow]
    revision: int


class _FieldsDraft(Asker):
    draft: _FieldsForm | None


class _DraftCell(BaseModel):
    value: _Value | None
    marks: Marks = []


class _Cell(_DraftCell):
    value: _Value
    suggested: _Value | None = None
    evidence: Marks = []
    rechecked: bool = False


class _Cells(BaseModel):
    cells: dict[int, _DraftCell]
    comment: Annotated[str, StringConstraints(max_length=5_000)] = ""


class _RowDraft(Asker):
    draft: _Cells | None


class _RowForm(Asker):
    cells: dict[int, _Cell]
    skipped: list[int] = []
    comment: Prose = ""
    queued: bool = False  # Whether the queue gave this row, and no list.
    replacing: int | None = None
    revision: int


def advice_of(worker: Worker) -> FormAdvice:
    advice = worker.advice
    return (
        advice
        if isinstance(advice, FormAdvice)
        else FormAdvice(problem=advice.problem, busy=not advice.problem)
    )


def form_routes(desk: Desk, worker: Worker, queue: Queue) -> APIRouter:
    def is_form() -> None:
        if not desk.store.codebook().is_form:
            raise Conflict("Someone has just changed the form into labels. Reload the page.")

    routes, of_a_form = APIRouter(prefix="/api/form"), APIRouter(dependencies=[Depends(is_form)])
    _add_field_routes(routes, desk, worker)
    _add_row_routes(of_a_form, desk, worker, queue)
    _add_list_routes(of_a_form, desk, worker)
    _add_model_routes(of_a_form, desk, worker)
    routes.include_router(of_a_form)
    return routes


def _add_field_routes(routes: APIRouter, desk: Desk, worker: Worker) -> None:
    store = desk.store

    @routes.post("/codebook/editing")
    def before_editing(asker: Asker) -> dict[str, Any]:
        rows = desk.work().begun if store.codebook().is_form else []
        cells = [(field, cell.entry.value) for row in rows for field, cell in row.answers.items()]
        return {
            "draft": Drafts(store).of_codebook(asker.reviewer),
            "fields": Counter(field for field, _ in cells),
            "labels": Counter(label for _, value in cells if isinstance(value, list) for label in value),
            "fixed": store.in_use(),
            "has_decisions": store.has_decisions(),
        }

    @routes.put("/codebook/draft")
    def draft_fields(form: _FieldsDraft) -> None:
        Drafts(store).put_codebook(form.reviewer, form.draft and form.draft.model_dump())

    @routes.put("/codebook")
    def set_fields(form: _FieldsForm) -> None:
        if (old := store.codebook()).revision != form.revision:
            raise Conflict("Someone has just changed the fields. Look at them again.")
        if any("," in row.name and not old.find_field(row.name) for row in form.fields):
            raise UserError("A field's name cannot have a comma, since --fields could not name it.")
        codebook = old.with_fields((row.id, row.name.strip(), row.kind, row.sentences) for row in form.fields)
        for row, field in zip(form.fields, codebook.fields, strict=True):
            if field.has_classes:
                labels = [(label.id, label.name.strip(), label.sentences) for label in row.labels]
                codebook = codebook.including(codebook.only(field.id).with_labels(labels))
        desk.run.current()  # Its fields and classes are matched before any name changes.
        store.set_codebook(codebook)
        worker.wake()

    @routes.post("/fields/{field}/labels")
    def add_label(field: Number, name: Annotated[Name, Body(embed=True)]) -> dict[str, Any]:
        if not ((own := (old := store.codebook()).form.get(field)) and own.has_classes):
            raise UserError("There is no such field.")
        store.set_codebook(codebook := with_classes(old, own.name, [name]))
        worker.wake()
        label = codebook.form[field].find(name)
        return {"value": NOT_STATED if label is None else [label], "was": old.revision}

    @routes.post("/fields/{field}/read")
    def read(field: Number, typed: Annotated[Name, Body(embed=True)]) -> list[Any]:
        if not (own := store.codebook().form.get(field)) or own.has_classes:
            raise UserError("There is no such field.")
        return read_typed(typed, own, (store.setting("layout") or {}).get("date_order"))


def _add_row_routes(routes: APIRouter, desk: Desk, worker: Worker, queue: Queue) -> None:
    store, drafts = desk.store, Drafts(desk.store)

    @routes.post("/cases/{number}")
    def one_row(number: Number, wanted: Wanted) -> dict[str, Any]:
        view = views.row_view(desk, number, advice_of(worker), wanted.reviewer, disputed=wanted.disputed)
        if view["awaited"]:
            worker.wake(shown=number)
        return view

    @routes.post("/next")
    def next_row(wanted: Wanted) -> dict[str, Any] | None:
        work = desk.work()
        begun = [case for case in drafts.begun(wanted.reviewer, only_open=False) if case in work.open]
        if (number := queue.lease(wanted.page, work.coming, begun, wanted.resumed)) is None:
            return None
        if number not in begun:
            drafts.put_cells(wanted.reviewer, store.case(number), None)
        return one_row(number, wanted)

    @routes.put("/cases/{number}/draft")
    def draft(number: Number, form: _RowDraft) -> None:
        given = form.draft and {
            "comment": form.draft.comment,
            "cells": {
                field: {"value": cell.value, "marks": requests.marks(cell.marks)}
                for field, cell in form.draft.cells.items()
            },
        }
        drafts.put_cells(form.reviewer, store.case(number), given or None)

    @routes.post("/cases/{number}/decisions")
    def decide(number: Number, form: _RowForm) -> dict[str, int]:
        work = desk.work()
        row = work.rows[store.case(number).number]
        entries = {
            field: Entry(
                _tidy(cell.value),
                requests.marks(cell.marks),
                None if cell.suggested is None else _tidy(cell.suggested),
                tuple(Mark(*mark) for mark in cell.evidence),
                cell.rechecked,
            )
            for field, cell in form.cells.items()
        }
        skipped = tuple(dict.fromkeys(field for field in form.skipped if field not in entries))
        if skipped and row.changed:  # A row's cells are of one text, so these wait in the draft.
            entries, skipped = {}, (*skipped, *entries)
        is_random = form.queued and not work.table and not row.changed
        saving = Saving(
            number, form.reviewer, entries, skipped, form.comment, "random" if is_random else "model"
        )
        stored = desk.sheet.save(saving, replacing=form.replacing, revision=form.revision)
        worker.wake()
        return {"number": stored}

    @routes.post("/decisions/{number}/undo")
    def undo(number: Number, asker: Asker) -> dict[str, int]:
        """What was taken back becomes the reviewer's draft, but for a cell that has an earlier answer."""
        case = store.case(store.take_back(number, asker.reviewer))
        row = desk.sheet.rows()[case.number]
        undone = next(each for each in row.history if each.number == number)
        cells = {
            field: {"value": entry.value, "marks": entry.marks}
            for field, entry in undone.entries.items()
            if field not in row.settled and undone.version == case.version
        }
        draft = (
            {"comment": undone.comment, "cells": cells} if cells else drafts.get_cells(asker.reviewer, case)
        )
        drafts.put_cells(asker.reviewer, case, draft)
        worker.wake()
        return {"case": row.number}


def _tidy(value: Value) -> Value:
    return (sorted(set(value)) or NOT_STATED) if isinstance(value, list) else value


def _add_list_routes(routes: APIRouter, desk: Desk, worker: Worker) -> None:
    @routes.get("/disputes")
    def disputes() -> list[dict[str, Any]]:
        work = desk.work()
        return [views.objection_view(work, each) for each in views.standing(work, advice_of(worker))]

    @routes.post("/history")
    def history(wanted: requests.History) -> dict[str, Any]:
        """Here `label` is a field: one that was corrected, in a list of corrections, and else filled."""
        rows, unsaved = [], Drafts(desk.store).unsaved(wanted.reviewer)
        for each in sorted(desk.work().begun, key=lambda row: -row.savings[-1].number):
            row: dict[str, Any] = views.summary(each) | {"unsaved": each.number in unsaved}
            fields = row["corrected" if wanted.kind == "corrected" else "cells"]
            if wanted.matches(row, fields, [str(row["id"]), row["comment"], row["reviewer"]]):
                rows.append(row)
        return wanted.page_of(rows)

    @routes.get("/labels.{extension}")
    def download(
        extension: Literal["csv", "xlsx", "jsonl"], part: requests.Part = "all", text: bool = True
    ) -> Response:
        write = functools.partial(write_table, desk, part, extension, with_text=text)
        return requests.attachment(desk.store.folder, f"table.{extension}", write)


def _add_model_routes(routes: APIRouter, desk: Desk, worker: Worker) -> None:
    scored = functools.lru_cache(maxsize=1)(progress)

    @routes.get("/progress")
    def scores() -> dict[str, Any]:
        work, advice = desk.work(), advice_of(worker)
        figures, promises = scored(work), advice.promises.get(work.table or "", {})
        fields = [
            each
            | work.cells[each["id"]]
            | {"leader": advice.leaders.get(each["id"]), "promise": promises.get(each["id"])}
            for each in figures["fields"]
        ]
        models = models_view(desk.run, functools.partial(views.model_view, codebook=work.codebook))
        return figures | models | {"fields": fields, "usual_target": advice.usual_target}

    @routes.put("/target")
    def set_target(target: Annotated[float | None, Body(embed=True), Field(ge=0.5, lt=1)] = None) -> None:
        if target and not desk.work().run:
            raise UserError("The run folder has no model of this form. Keep this review's model first.")
        desk.store.remember(TARGET, target)
        worker.wake()
