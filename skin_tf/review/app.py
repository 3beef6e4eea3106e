"""The routes behind the review page."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import Body, FastAPI
from fastapi import Path as InPath
from fastapi.responses import FileResponse, Response, StreamingResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field, StringConstraints

from skin_tf.errors import UserError
from skin_tf.review.download import write_labels
from skin_tf.review.drafts import Draft, Drafts
from skin_tf.review.queue import Queue
from skin_tf.review.records import Advice, Conflict, Decision, Mark
from skin_tf.review.run_models import RunModels
from skin_tf.review.score import progress
from skin_tf.review.store import Store
from skin_tf.review.views import case_view, dispute_list, model_view, summary
from skin_tf.review.worker import Worker
from skin_tf.serving import web

_STATIC = Path(__file__).with_name("static")
_SHARED = Path(__file__).parents[1] / "report" / "templates"
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
MAX_BODY_BYTES = 2**21
HISTORY_PAGE = 50

_Number = Annotated[int, InPath(ge=0, lt=2**63)]
_Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300)]
_Prose = Annotated[str, StringConstraints(strip_whitespace=True, max_length=5_000)]
_Kind = Literal["", "corrected", "skipped", "comment", "held_out", "changed", "unsaved"]
_Marks = Annotated[list[tuple[int, int, int | None]], Field(max_length=1_000)]


class _Asker(BaseModel):
    """Names and what is searched for travel in bodies, so that they stay out of addresses."""

    reviewer: _Name


class _Wanted(_Asker):
    page: str = ""
    resumed: int | None = None
    disputed: bool = False


class _LabelRow(BaseModel):
    id: int | None = None
    name: Annotated[str, StringConstraints(max_length=300)]
    descriptions: list[Annotated[str, StringConstraints(max_length=5_000)]] = []
    edited: bool = False  # In a draft. The other rows follow what anyone saves meanwhile.


class _CodebookForm(BaseModel):
    labels: list[_LabelRow]
    multi_label: bool
    revision: int


class _CodebookDraft(_Asker):
    draft: _CodebookForm | None


class _DraftForm(_Asker):
    draft: tuple[list[int], _Marks, Annotated[str, StringConstraints(max_length=5_000)]] | None


class _DecisionForm(_Asker):
    labels: list[int] | None
    marks: _Marks = []
    comment: _Prose = ""
    suggested: list[int] | None = None
    rechecked: bool = False
    replacing: int | None = None
    revision: int


def create_app(run: RunModels, worker: Worker, token: str) -> FastAPI:
    app = FastAPI(openapi_url=None, telemetry=web.NO_TELEMETRY, max_body_size=MAX_BODY_BYTES)
    queue = Queue(run.store)

    @app.get("/")
    def page() -> Response:
        return FileResponse(_STATIC / "index.html")

    @app.get("/shared/{name}")
    def shared_with_the_report(name: Literal["base.css", "document.js"]) -> Response:
        return FileResponse(_SHARED / name)

    _add_codebook_routes(app, run, worker, queue)
    _add_case_routes(app, run.store, worker, queue)
    _add_list_routes(app, run.store, worker)
    _add_model_routes(app, run, worker)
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


def _add_codebook_routes(app: FastAPI, run: RunModels, worker: Worker, queue: Queue) -> None:
    store, drafts = run.store, Drafts(run.store)

    @app.get("/api/state")
    def state(page: str = "") -> dict[str, Any]:
        queue.renew(page)
        codebook, decided, advice = store.codebook(), store.decided(), _advice(store, worker)
        return {
            "labels": [
                {"id": label.id, "name": str(label.name), "descriptions": label.descriptions}
                for label in codebook.labels
            ],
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
            "model": {name: getattr(advice, name) for name in ("busy", "problem", "source", "trained_on")},
        }

    @app.post("/api/codebook/editing")
    def before_editing(asker: _Asker) -> dict[str, Any]:
        return {
            "draft": drafts.of_codebook(asker.reviewer),
            "cases": Counter(label for each in store.decided() for label in each.decision.labels or ()),
            "fixed": sorted(store.labels_in_use()),
            "has_decisions": bool(store.history()),
        }

    @app.put("/api/codebook/draft")
    def draft_codebook(form: _CodebookDraft) -> None:
        drafts.put_codebook(form.reviewer, form.draft and form.draft.model_dump())

    @app.put("/api/codebook")
    def set_codebook(form: _CodebookForm) -> None:
        if (old := store.codebook()).revision != form.revision:
            raise Conflict("Someone has just changed the labels. Look at them again.")
        rows = [
            (row.id, row.name.strip(), [each.strip() for each in row.descriptions if each.strip()])
            for row in form.labels
        ]
        is_one_finding = len(rows) == 1 and not store.history()
        codebook = old.with_labels(rows).with_kind(multi_label=form.multi_label or is_one_finding)
        if not codebook.ready:
            raise UserError("Name at least two labels." if rows else "Name at least one label.")
        run.current()  # Its classes are matched with the labels before any name changes.
        store.set_codebook(codebook)
        worker.wake()


def _add_case_routes(app: FastAPI, store: Store, worker: Worker, queue: Queue) -> None:
    drafts = Drafts(store)

    def shown(number: int, wanted: _Wanted) -> dict[str, Any]:
        view = case_view(store, number, _advice(store, worker), wanted.reviewer, disputed=wanted.disputed)
        if view["awaited"]:
            worker.wake(shown=number)
        return view

    @app.post("/api/next")
    def next_case(wanted: _Wanted) -> dict[str, Any] | None:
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
    def one_case(number: _Number, wanted: _Wanted) -> dict[str, Any]:
        return shown(number, wanted)

    @app.put("/api/cases/{number}/draft")
    def draft(number: _Number, form: _DraftForm) -> None:
        given = form.draft and Draft(form.draft[0], _marks(form.draft[1]), form.draft[2])
        drafts.put(form.reviewer, store.case(number), given)

    @app.post("/api/cases/{number}/decisions")
    def decide(number: _Number, form: _DecisionForm) -> dict[str, int]:
        labels = None if form.labels is None else sorted(set(form.labels))
        decision = Decision(
            number, labels, _marks(form.marks), form.comment, form.reviewer, form.suggested, form.rechecked
        )
        stored = store.decide(decision, replacing=form.replacing, revision=form.revision)
        worker.wake()
        return {"number": stored}

    @app.post("/api/decisions/{number}/undo")
    def undo(number: _Number, asker: _Asker) -> dict[str, int]:
        undone = store.undo(number, asker.reviewer)
        drafts.restore(undone)
        worker.wake()
        return {"case": undone.case}


def _marks(given: list[tuple[int, int, int | None]]) -> list[Mark]:
    return sorted((Mark(*mark) for mark in dict.fromkeys(given)), key=lambda mark: mark[:2])


def _add_list_routes(app: FastAPI, store: Store, worker: Worker) -> None:
    @app.get("/api/disputes")
    def disputes() -> list[dict[str, Any]]:
        return dispute_list(store.decided(), _advice(store, worker), store.codebook())

    @app.post("/api/history")
    def history(
        reviewer: Annotated[_Name, Body()],
        search: Annotated[str, Body()] = "",
        kind: Annotated[_Kind, Body()] = "",
        label: Annotated[int | None, Body()] = None,
        start: Annotated[int, Body(ge=0)] = 0,
    ) -> dict[str, Any]:
        rows, unsaved = [], Drafts(store).unsaved(reviewer)
        for decided in reversed(store.decided()):
            row: dict[str, Any] = summary(decided) | {"skipped": not decided.labelled}
            row["unsaved"] = decided.labelled and decided.decision.case in unsaved
            words = [str(row["id"]), row["comment"], *(each.reviewer for each in decided.decisions)]
            if (
                row.get(kind, True)
                and (label is None or label in (row["labels"] or ()))
                and search.casefold() in "\n".join(words).casefold()
            ):
                rows.append(row)
        return {"total": len(rows), "page_size": HISTORY_PAGE, "rows": rows[start : start + HISTORY_PAGE]}

    @app.get("/api/labels.{extension}")
    def download(
        extension: Literal["csv", "xlsx", "jsonl"],
        part: Literal["all", "teaching", "checks", "skipped"] = "all",
    ) -> Response:
        decided = store.decided()
        labelled = [each for each in decided if each.labelled]
        parts = {
            "all": labelled,
            "teaching": [each for each in labelled if not each.held_out],
            "checks": [each for each in labelled if each.held_out],
            "skipped": [each for each in decided if not each.labelled],
        }
        file = tempfile.TemporaryFile(dir=store.folder)  # noqa: SIM115 (closed once it is sent)

        def pieces() -> Iterator[bytes]:
            with file:
                file.seek(0)
                yield from iter(lambda: file.read(2**20), b"")

        write_labels(store, parts[part], extension, file)
        headers = {"Content-Disposition": f'attachment; filename="labels.{extension}"'}
        return StreamingResponse(pieces(), media_type="application/octet-stream", headers=headers)


def _add_model_routes(app: FastAPI, run: RunModels, worker: Worker) -> None:
    store = run.store

    @app.get("/api/progress")
    def scores() -> dict[str, Any]:
        codebook = store.codebook()
        return progress(codebook, store.decided(), store.answers()) | {
            "folder": str(run.folder.path),
            "occupant": run.occupant(),
            "unfinished": run.folder.work.exists(),
            "run": model_view(run.current(), codebook),
            "earlier": model_view(run.earlier(), codebook),
        }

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
