"""The console's web application."""

from functools import partial
from http import HTTPStatus

from fastapi import FastAPI, Request, Response

from spanwatch_services.console import (
    api,
    budget_api,
    budget_pages,
    condition_api,
    condition_pages,
    editing,
    forms,
    monitoring,
    pages,
    rendering,
    reporting,
    views,
)
from spanwatch_services.console.context import Console
from spanwatch_services.console.held_form import ask_to_log_in
from spanwatch_services.web.errors import FORESEEN, error_response, explain
from spanwatch_services.web.guard import Guard
from spanwatch_services.web.health import bare_app


def create_app(console: Console, guard: Guard) -> FastAPI:
    app = bare_app(console.process, guard, partial(monitoring.samples, console))
    app.state.console = console
    for kind in FORESEEN:
        app.add_exception_handler(kind, _answer_error)
    apis = api, condition_api, budget_api
    for part in (
        *apis,
        editing,
        views,
        reporting,
        pages,
        condition_pages,
        budget_pages,
        forms,
        rendering,
    ):
        app.include_router(part.router)
    return app


def _answer_error(request: Request, error: Exception) -> Response:
    """JSON for programs, and a page for people."""
    status, message = explain(error)
    path = request.scope["path"]
    if path.startswith(("/api/", "/metrics", "/healthz")):
        return error_response(status, message)
    if status == 401:
        return ask_to_log_in(request)
    caller = request.app.state.guard.identify(request)
    title = "That could not be done" if status in (409, 422) else HTTPStatus(status).phrase
    words = {"title": title, "message": f"{message[:1].upper()}{message[1:]}.", "back": "/"}
    return rendering.render(request, "message.html", caller, status, **words)
