"""The routes behind the review page."""

import getpass
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import Body, FastAPI
from fastapi import Path as InPath
from fastapi.responses import FileResponse, Response, StreamingResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field, StringConstraints

from skin_tf.errors import UserError
from skin_tf.review.adviser import occupant
from skin_tf.review.download import write_labels
from skin_tf.review.queue import Queue, disputed_cases
from skin_tf.review.records import Advice, Codebook, Conflict, Decision, Mark
from skin_tf.review.score import progress
from skin_tf.review.store import Store
from skin_tf.review.worker import Worker
from skin_tf.serving import web
from skin_tf.storage.run_folder import RunFolder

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


class _CodebookForm(BaseModel):
    labels: list[_Name]
    descriptions: list[list[_Prose]]
    multi_label: bool
    revision: int


class _DecisionForm(BaseModel):
    labels: list[int] | None
    marks: Annotated[list[tuple[int, int, int | None]], Field(max_length=1_000)] = []
    comment: _Prose = ""
    reviewer: _Name
    suggested: list[int] | None = None
    rechecked: bool = False
    replacing: int | None = None
    task_revision: int


def create_app(store: Store, worker: Worker, token: str) -> FastAPI:
    app = FastAPI(openapi_url=None, telemetry=web.NO_TELEMETRY, max_body_size=MAX_BODY_BYTES)
    queue, folder, user = Queue(store), RunFolder(store.path.parent), _user_name()

    def advice_on(task: Codebook) -> Advice:
        advice = worker.advice  # Its positions of labels may be those of an older task.
        return (
            advice
            if advice.task_revision == task.revision
            else Advice(advice.busy, advice.problem, order=advice.order)
        )

    def shown(number: int, *, disputed: bool = False) -> dict[str, Any]:
        case, task = store.case(number), store.task()
        advice, decision = advice_on(task), next((each.decision for each in store.decided(number)), None)
        if case.held_out:
            suggestion = None
        elif decision and decision.labels is not None:
            suggestion = advice.disputes.get(decision.number) if disputed else None
        elif (suggestion := advice.suggestions.get(number)) is None:
            worker.wake(shown=number)
        return {
            "number": number,
            "id": _name_of(case.id),
            "text": case.text.encode(errors="replace").decode(),  # A lone surrogate becomes one `?`.
            "notes": [note._asdict() | {"id": _name_of(note.id)} for note in case.notes],
            "columns": {name: _name_of(value) for name, value in case.columns.items()},
            "held_out": case.held_out,
            "decision": decision and vars(decision),
            "suggestion": suggestion and vars(suggestion),
            "task_revision": task.revision,
        }

    @app.get("/")
    def page() -> Response:
        return FileResponse(_STATIC / "index.html")

    @app.get("/shared/{name}")
    def shared_with_the_report(name: Literal["base.css", "document.js"]) -> Response:
        return FileResponse(_SHARED / name)

    @app.get("/api/state")
    def state(page: str = "") -> dict[str, Any]:
        queue.renew(page)
        task, decided = store.task(), store.decided()
        advice = advice_on(task)
        skipped = sum(each.decision.labels is None for each in decided)
        return {
            "task": vars(task) | {"labels": list(map(str, task.labels)), "in_use": store.has_decisions()},
            "input": store.setting("input"),
            "patients": store.setting("patients"),
            "user": user,
            "counts": {
                "labelled": len(decided) - skipped,
                "taught": sum(not each.held_out and each.decision.labels is not None for each in decided),
                "skipped": skipped,
                "open": store.count_open(),
                "disputed": len(disputed_cases(decided, advice)),
            },
            "model": {name: getattr(advice, name) for name in ("busy", "problem", "source", "trained_on")},
        }

    @app.put("/api/task")
    def set_task(form: _CodebookForm) -> None:
        if len(form.labels) < 2 or len(form.descriptions) != len(form.labels):
            raise UserError("Name at least two labels. For a yes-or-no question, name both answers.")
        typed = {str(label): label for label in store.task().labels}  # A model's label 1 stays a number.
        labels = [typed.get(name, name) for name in form.labels]
        descriptions = [list(filter(None, sentences)) for sentences in form.descriptions]
        store.set_task(Codebook(labels, descriptions, form.multi_label, form.revision))
        worker.wake()

    @app.get("/api/next")
    def next_case(page: str = "", disputed: bool = False) -> dict[str, Any] | None:
        number = queue.next_case(page, advice_on(store.task()), disputed=disputed)
        return None if number is None else shown(number, disputed=disputed)

    @app.get("/api/cases/{number}")
    def one_case(number: _Number) -> dict[str, Any]:
        return shown(number)

    @app.post("/api/cases/{number}/decisions")
    def decide(number: _Number, form: _DecisionForm) -> dict[str, int]:
        labels = None if form.labels is None else sorted(set(form.labels))
        marks = sorted((Mark(*mark) for mark in set(form.marks)), key=lambda mark: mark[:2])
        decision = Decision(
            number, labels, marks, form.comment, form.reviewer, form.suggested, form.rechecked
        )
        stored = store.decide(decision, replacing=form.replacing, task_revision=form.task_revision)
        worker.wake()
        return {"number": stored}

    @app.post("/api/decisions/{number}/undo")
    def undo(number: _Number) -> dict[str, Any]:
        decision = store.undo(number)
        worker.wake()
        return vars(decision)

    @app.post("/api/history")  # Not GET: what is searched for stays out of addresses.
    def history(
        search: Annotated[str, Body()] = "",
        kind: Annotated[Literal["", "corrected", "skipped", "commented", "checks"], Body()] = "",
        label: Annotated[int | None, Body()] = None,
        start: Annotated[int, Body(ge=0)] = 0,
    ) -> dict[str, Any]:
        rows = []
        for decision, case_id, held_out in reversed(store.decided()):
            skipped, name = decision.labels is None, _name_of(case_id)
            corrected = not skipped and decision.suggested not in (None, decision.labels)
            kinds = {
                "corrected": corrected,
                "skipped": skipped,
                "commented": decision.comment,
                "checks": held_out,
            }
            if (
                kinds.get(kind, True)
                and (label is None or label in (decision.labels or ()))
                and search.casefold() in f"{name}\n{decision.comment}\n{decision.reviewer}".casefold()
            ):
                rows.append(vars(decision) | {"id": name, "held_out": held_out, "corrected": corrected})
        return {"total": len(rows), "page_size": HISTORY_PAGE, "rows": rows[start : start + HISTORY_PAGE]}

    @app.get("/api/progress")
    def scores() -> dict[str, Any]:
        task, held, kept = store.task(), occupant(folder), store.setting("kept")
        return progress(task, store.decided(), store.answers(), advice_on(task).source) | {
            "folder": str(folder.path),
            "occupant": held,
            "kept": kept if held and kept and kept["name"] == held["name"] else None,
        }

    @app.post("/api/keep")
    def keep(replacing: Annotated[str | None, Body(embed=True)] = None) -> None:
        worker.keep(replacing)

    @app.get("/api/labels.{extension}")
    def download(
        extension: Literal["csv", "xlsx", "jsonl"], part: Literal["all", "teaching", "checks"] = "all"
    ) -> Response:
        decided = [each for each in store.decided() if part == "all" or each.held_out == (part == "checks")]
        file = tempfile.TemporaryFile(dir=folder.path)  # noqa: SIM115 (closed once it is sent)

        def pieces() -> Iterator[bytes]:
            with file:
                file.seek(0)
                yield from iter(lambda: file.read(2**20), b"")

        write_labels(store, decided, extension, file)
        headers = {"Content-Disposition": f'attachment; filename="labels.{extension}"'}
        return StreamingResponse(pieces(), media_type="application/octet-stream", headers=headers)

    app.add_exception_handler(Conflict, lambda request, error: web.error_response(409, str(error)))
    app.mount("/static", StaticFiles(directory=_STATIC))
    public = ("/static/*", "/shared/*")
    web.guard(app, web.Access(token, local_only=True, public=public, policy=_POLICY, token_in_address=True))
    return app


def _name_of(value: Any) -> str | None:
    """As text, since JavaScript would round a long number."""
    return None if value is None else str(value).encode(errors="replace").decode()


def _user_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "reviewer"
