"""The routes behind the review page."""

import functools
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import Body, FastAPI
from fastapi.responses import FileResponse, Response
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, StringConstraints

from skin_tf.errors import UserError
from skin_tf.review.codebook import Codebook
from skin_tf.review.cohort.routes import cohort_routes
from skin_tf.review.download import write_labels
from skin_tf.review.drafts import Draft, Drafts
from skin_tf.review.form_routes import advice_of, form_routes
from skin_tf.review.forms.views import state_view
from skin_tf.review.forms.work import Desk
from skin_tf.review.queue import Queue
from skin_tf.review.records import Advice, Conflict, Decision
from skin_tf.review.requests import (
    Asker,
    History,
    LabelRow,
    Marks,
    Number,
    Part,
    Prose,
    Wanted,
    attachment,
    marks,
)
from skin_tf.review.run_models import RunModels
from skin_tf.review.score import progress
from skin_tf.review.store import Store
from skin_tf.review.views import case_view, dispute_list, label_view, model_view, models_view, summary
from skin_tf.review.worker import Worker
from skin_tf.serving import web
from skin_tf.storage.title import default_title, stored_title

_STATIC = Path(__file__).with_name("static")
_SHARED = Path(__file__).parents[1] / "report" / "templates"
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
MAX_BODY_BYTES = 2**21


class _CodebookForm(BaseModel):
    labels: list[LabelRow]
    multi_label: bool
    revision: int


class _CodebookDraft(Asker):
    draft: _CodebookForm | None


class _DraftForm(Asker):
    draft: tuple[list[int], Marks, Annotated[str, StringConstraints(max_length=5_000)]] | None


class _DecisionForm(Asker):
    labels: list[int] | None
    marks: Marks = []
    comment: Prose = ""
    suggested: list[int] | None = None
    rechecked: bool = False
    replacing: int | None = None
    revision: int


def create_app(run: RunModels, worker: Worker, token: str, cues: str = "english") -> FastAPI:
    app = FastAPI(openapi_url=None, telemetry=web.NO_TELEMETRY, max_body_size=MAX_BODY_BYTES)
    queue, desk = Queue(run.store), Desk(run)

    @app.get("/")
    def page() -> Response:
        return FileResponse(_STATIC / "index.html")

    @app.get("/shared/{name}")
    def shared_with_the_report(name: Literal["base.css", "document.js"]) -> Response:
        return FileResponse(_SHARED / name)

    _add_codebook_routes(app, desk, worker, queue)
    _add_case_routes(app, run.store, worker, queue)
    _add_list_routes(app, run.store, worker)
    _add_model_routes(app, run, worker)
    app.include_router(form_routes(desk, worker, queue))
    app.include_router(cohort_routes(run.store, cues))
    app.add_exception_handler(Conflict, lambda request, error: web.error_response(409, str(error)))
    app.mount("/static", StaticFiles(directory=_STATIC))
    public = ("/static/*", "/shared/*")
    web.guard(app, web.Access(token, local_only=True, public=public, policy=_POLICY, token_in_address=True))
    return app


def _advice(store: Store, worker: Worker) -> Advice:
    """What the worker said before the review became single- or multi-label no longer holds."""
    advice = worker.advice
    if advice.multi_label == store.codebook().multi_label:
        return advice
    return Advice(advice.busy, advice.problem, order=advice.order)


def _title(run: RunModels, codebook: Codebook) -> str | None:
    """A review of labels has none until it is given one, or has a model."""
    names = [field.name for field in codebook.form.values()]
    return stored_title(run.folder) or (
        default_title(names, run.folder) if names else run.store.setting("title")
    )


def _add_codebook_routes(app: FastAPI, desk: Desk, worker: Worker, queue: Queue) -> None:
    run, store, drafts = desk.run, desk.store, Drafts(desk.store)

    @app.get("/api/state")
    def state(page: str = "") -> dict[str, Any]:
        queue.renew(page)
        codebook, decided, advice = store.codebook(), store.decided(), _advice(store, worker)
        view = {
            "labels": [label_view(label) for label in codebook.without_form().labels],
            "multi_label": codebook.multi_label,
            "revision": codebook.revision,
            "ready": codebook.ready,
            "input": store.setting("input"),
            "patients": store.setting("patients"),
            "counts": {
                "done": sum(not each.is_open for each in decided),
                "labelled": sum(each.labelled for each in decided),
                "taught": sum(each.labelled and not each.held_out for each in decided),
                "skipped": sum(not each.labelled for each in decided),
                "open": store.count_open(),
                "changed": len(store.changed_cases()),
                "disputed": len(dispute_list(decided, advice, codebook)),
                "judged": advice.judged,
            },
            "title": _title(run, codebook),
            "form": None,
        }
        if codebook.is_form:
            advice = advice_of(worker)
            view |= state_view(desk.work(), advice)
        status = {name: getattr(advice, name) for name in ("busy", "problem", "source", "trained_on")}
        return view | {"model": status}

    @app.post("/api/codebook/editing")
    def before_editing(asker: Asker) -> dict[str, Any]:
        return {
            "draft": drafts.of_codebook(asker.reviewer),
            "cases": Counter(label for each in store.decided() for label in each.decision.labels or ()),
            "fixed": sorted(store.labels_in_use()),
            "has_decisions": store.has_decisions(),
        }

    @app.put("/api/codebook/draft")
    def draft_codebook(form: _CodebookDraft) -> None:
        drafts.put_codebook(form.reviewer, form.draft and form.draft.model_dump())

    @app.put("/api/codebook")
    def set_codebook(form: _CodebookForm) -> None:
        if (old := store.codebook()).revision != form.revision:
            raise Conflict("Someone has just changed the labels. Look at them again.")
        rows = [(row.id, row.name.strip(), row.sentences) for row in form.labels]
        is_one_finding = len(rows) == 1 and not store.history()
        codebook = old.without_form().with_labels(rows)
        codebook = codebook.with_kind(multi_label=form.multi_label or is_one_finding)
        if not codebook.ready:
            raise UserError("Name at least two labels." if rows else "Name at least one label.")
        run.current()  # Its classes are matched with the labels before any name changes.
        store.set_codebook(codebook)
        worker.wake()


def _add_case_routes(app: FastAPI, store: Store, worker: Worker, queue: Queue) -> None:
    drafts = Drafts(store)

    def shown(number: int, wanted: Wanted) -> dict[str, Any]:
        view = case_view(store, number, _advice(store, worker), wanted.reviewer, disputed=wanted.disputed)
        if view["awaited"]:
            worker.wake(shown=number)
        return view

    @app.post("/api/next")
    def next_case(wanted: Wanted) -> dict[str, Any] | None:
        begun = drafts.begun(wanted.reviewer)
        if (number := queue.next_case(wanted.page, _advice(store, worker), begun, wanted.resumed)) is None:
            return None
        if number not in begun:
            drafts.put(wanted.reviewer, store.case(number), None)
        return shown(number, wanted)

    @app.post("/api/leave")
    def leave(page: Annotated[str, Body(embed=True)]) -> None:
        queue.release(page)

    @app.post("/api/cases/{number}")
    def one_case(number: Number, wanted: Wanted) -> dict[str, Any]:
        return shown(number, wanted)

    @app.put("/api/cases/{number}/draft")
    def draft(number: Number, form: _DraftForm) -> None:
        given = form.draft and Draft(form.draft[0], marks(form.draft[1]), form.draft[2])
        drafts.put(form.reviewer, store.case(number), given)

    @app.post("/api/cases/{number}/decisions")
    def decide(number: Number, form: _DecisionForm) -> dict[str, int]:
        labels = None if form.labels is None else sorted(set(form.labels))
        decision = Decision(
            number, labels, marks(form.marks), form.comment, form.reviewer, form.suggested, form.rechecked
        )
        stored = store.decide(decision, replacing=form.replacing, revision=form.revision)
        worker.wake()
        return {"number": stored}

    @app.post("/api/decisions/{number}/undo")
    def undo(number: Number, asker: Asker) -> dict[str, int]:
        undone = store.undo(number, asker.reviewer)
        drafts.restore(undone)
        worker.wake()
        return {"case": undone.case}


def _add_list_routes(app: FastAPI, store: Store, worker: Worker) -> None:
    @app.get("/api/disputes")
    def disputes() -> list[dict[str, Any]]:
        return dispute_list(store.decided(), _advice(store, worker), store.codebook())

    @app.post("/api/history")
    def history(wanted: History) -> dict[str, Any]:
        rows, unsaved = [], Drafts(store).unsaved(wanted.reviewer)
        for decided in reversed(store.decided()):
            row: dict[str, Any] = summary(decided) | {"skipped": not decided.labelled}
            row["unsaved"] = decided.labelled and decided.decision.case in unsaved
            words = [str(row["id"]), row["comment"], *(each.reviewer for each in decided.decisions)]
            if wanted.matches(row, row["labels"] or (), words):
                rows.append(row)
        return wanted.page_of(rows)

    @app.get("/api/labels.{extension}")
    def download(extension: Literal["csv", "xlsx", "jsonl"], part: Part = "all") -> Response:
        decided = store.decided()
        labelled = [each for each in decided if each.labelled]
        parts = {
            "all": labelled,
            "teaching": [each for each in labelled if not each.held_out],
            "checks": [each for each in labelled if each.held_out],
            "skipped": [each for each in decided if not each.labelled],
        }
        write = functools.partial(write_labels, store, parts[part], extension)
        return attachment(store.folder, f"labels.{extension}", write)


def _add_model_routes(app: FastAPI, run: RunModels, worker: Worker) -> None:
    store = run.store

    @app.get("/api/progress")
    def scores() -> dict[str, Any]:
        codebook = store.codebook()
        models = models_view(run, functools.partial(model_view, codebook=codebook))
        return progress(codebook, store.decided(), store.answers()) | models

    @app.post("/api/keep/proposal")
    def propose() -> dict[str, Any]:
        return worker.ask("propose")

    @app.post("/api/keep")
    def keep(token: Annotated[str, Body(embed=True)]) -> None:
        worker.ask("keep", token)
        worker.wake()

    @app.post("/api/bring-back")
    def bring_back(replacing: Annotated[str | None, Body(embed=True)] = None) -> None:
        run.bring_back(replacing)
        worker.wake()
