"""`/metrics` and `/healthz`, and the application of a service that has no pages."""

from importlib.metadata import version
from itertools import chain

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import JSONResponse

from spanwatch_services.web.errors import FORESEEN, error_response, explain
from spanwatch_services.web.exposition import Exposition, Samples
from spanwatch_services.web.guard import Guard, Reader
from spanwatch_services.web.process import Process


def bare_app(process: Process, guard: Guard, more_samples: Samples = tuple) -> FastAPI:
    # FastAPI's own documentation pages load from the internet, so only their source is served.
    app = FastAPI(title="spanwatch", version=version("spanwatch"), docs_url=None, redoc_url=None)
    app.state.guard = guard
    app.middleware("http")(guard.screen)
    for kind in FORESEEN:
        app.add_exception_handler(kind, lambda _, error: error_response(*explain(error)))
    app.include_router(
        _routes(process, Exposition(lambda: chain(more_samples(), process.samples())))
    )
    return app


def _routes(process: Process, exposition: Exposition) -> APIRouter:
    router = APIRouter(tags=["service"])

    @router.get("/metrics")
    def prometheus_metrics(_: Reader) -> Response:
        return Response(exposition.text(), media_type="text/plain; version=0.0.4; charset=utf-8")

    @router.get("/healthz")
    def health(request: Request) -> Response:
        """503 if alerts cannot be raised, or reach no one. Anyone may ask; readers learn why."""
        problems, healthy = process.problems(), process.is_healthy()
        answer: dict[str, object] = {
            "status": "failing" if not healthy else "degraded" if problems else "ok"
        }
        if (caller := request.app.state.guard.identify(request)) and caller.role != "send":
            answer["problems"] = problems
        return JSONResponse(answer, 200 if healthy else 503)

    return router
