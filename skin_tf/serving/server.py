"""The routes of `--stage=serve`: TF Serving's REST API, a health check, metrics and docs."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.requests import ClientDisconnect

from skin_tf.errors import UserError
from skin_tf.serving import admission, openapi, protocol, web
from skin_tf.serving.batches import Batches
from skin_tf.serving.monitoring import Metrics
from skin_tf.serving.versions import Version, Versions

_PUBLIC = ("/health", "/docs", "/openapi.json", "/static/*")
_POLICY = "default-src 'self' 'unsafe-inline'; img-src 'self' data:; frame-ancestors 'none'"  # Swagger UI's.
_CLIENT_LEFT = 499


def create_app(versions: Versions, model_name: str, token: str | None) -> FastAPI:
    """With no token, it answers only requests that are addressed to this machine."""
    metrics, door = Metrics(), admission.Admission()
    batches = Batches(metrics.batch_size.observe)
    metrics.follow("skin_waiting_documents", "Documents in no batch yet.", lambda: batches.waiting)
    metrics.follow("skin_open_requests", "Predict requests not answered yet.", lambda: door.requests)
    metrics.follow("skin_model_version", "The version being served.", lambda: versions.current.number)
    metrics.follow("skin_model_load_failures", "New models that did not load.", lambda: versions.failures)

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        background = asyncio.gather(batches.work(), versions.watch())
        yield
        background.cancel()
        await asyncio.gather(background, return_exceptions=True)

    def chosen(request: Request) -> Version:
        name, number = request.path_params.get("name", model_name), request.path_params.get("version")
        version = versions.current
        if name != model_name or number not in (None, version.number):
            wanted = f"Latest({name})" if number is None else f"Specific({name}, {number})"
            raise HTTPException(404, f"Servable not found for request: {wanted}")
        return version

    async def status(request: Request) -> dict[str, Any]:
        """The version that is being served."""
        return protocol.status_response(chosen(request).number)

    async def metadata(request: Request) -> dict[str, Any]:
        """The signatures, with the type and shape of each input and output."""
        version = chosen(request)
        return protocol.metadata_response(model_name, version.number, version.signatures)

    async def predict(request: Request) -> Response:
        """Classifies documents, given in rows (`instances`) or in columns (`inputs`)."""
        started, outcome = time.perf_counter(), 500
        try:
            response, outcome = await answer(request), 200
            metrics.seconds.observe(time.perf_counter() - started)
            return response
        except (HTTPException, UserError, ClientDisconnect) as error:
            outcome = (
                _CLIENT_LEFT if isinstance(error, ClientDisconnect) else getattr(error, "status_code", 400)
            )
            raise
        finally:
            metrics.requests.labels(outcome).inc()

    async def answer(request: Request) -> Response:
        version = chosen(request)
        async with door.body_of(request) as body:
            asked = protocol.parse_request(body, version.signatures)
            if batches.waiting + len(asked.instances) > admission.MAX_WAITING_INSTANCES:
                raise admission.overloaded()
            answers = await _unless_abandoned(request, batches.submit(asked.signature, asked.instances))
        metrics.count(answers)
        return Response(protocol.predict_response(asked, answers), media_type="application/json")

    async def unsupported() -> None:
        raise UserError("This model has only :predict, and its versions have no labels.")

    app = FastAPIOffline(
        title="skin-tf",
        version="v1",
        description="Classifies long documents. Speaks TF Serving's REST protocol.",
        lifespan=lifespan,
        telemetry=web.NO_TELEMETRY,
        redoc_url=None,
        static_url="/static",
        swagger_ui_parameters={"validatorUrl": None},  # Else the page sends its address to swagger.io.
    )
    # The guard checks the token. This only gives the docs page a place to type it.
    api = APIRouter(dependencies=[Depends(HTTPBearer(auto_error=False))] if token else [])
    # The first is for the docs page, where it can be tried as it stands. The others match every request.
    for model in (model_name, "{name}/versions/{version:int}", "{name}"):
        path, shown = f"/v1/models/{model}", model == model_name
        api.post(f"{path}:predict", include_in_schema=shown, openapi_extra=openapi.PREDICT)(predict)
        api.get(f"{path}/metadata", include_in_schema=shown)(metadata)
        api.get(path, include_in_schema=shown)(status)
    for path in ("{name:path}:classify", "{name:path}:regress", "{name}/labels/{label:path}"):
        api.api_route(f"/v1/models/{path}", methods=["GET", "POST"], include_in_schema=False)(unsupported)

    @api.get("/metrics", response_class=Response)
    @api.get("/monitoring/prometheus/metrics", include_in_schema=False)  # TF Serving's usual path.
    async def prometheus_metrics() -> Response:
        """Counts of requests, labels, decisions and unfamiliar documents, and timings."""
        return Response(metrics.page(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers once a model is loaded. Needs no token."""
        return {"status": "ok", "version": str(versions.current.number), "model": versions.current.snapshot}

    app.include_router(api)
    web.guard(app, web.Access(token, local_only=token is None, public=_PUBLIC, policy=_POLICY))
    return app


async def _unless_abandoned(request: Request, answers: asyncio.Future[Any]) -> Any:
    """A client that timed out and tried again must not leave its first request in the queue."""
    left = asyncio.ensure_future(request.receive())  # After the body, the only message is a disconnection.
    try:
        await asyncio.wait([answers, left], return_when=asyncio.FIRST_COMPLETED)
        if not answers.done():
            raise ClientDisconnect
        return answers.result()
    finally:
        left.cancel()
        answers.cancel()
