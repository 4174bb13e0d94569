"""The forms: logging in and out, and operators' commands."""

import re
from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from pydantic import TypeAdapter, ValidationError
from starlette.datastructures import URL, FormData

from spanwatch.commands import Command
from spanwatch.common.errors import InputError
from spanwatch_services.console import commands
from spanwatch_services.console.context import Console, Context
from spanwatch_services.console.held_form import HeldForm
from spanwatch_services.console.rendering import render
from spanwatch_services.web.access import SESSION_SECONDS
from spanwatch_services.web.errors import explain
from spanwatch_services.web.guard import COOKIE, Caller, Guard, Operator

router = APIRouter(include_in_schema=False)
_COMMAND: TypeAdapter[Command] = TypeAdapter(Command)
_STAGES = TypeAdapter(dict[str, int])
_FOR_THE_CONSOLE = ("back", "shown", "confirmed")
Field = Annotated[str, Form()]


@router.get("/login")
def login_page(request: Request, back: str = "/") -> Response:
    if request.app.state.guard.is_open:
        return RedirectResponse("/", 303)
    return render(request, "login.html", None, title="Log in", back=back, held="")


@router.post("/login")
def log_in(
    request: Request, name: Field = "", password: Field = "", back: Field = "/", held: Field = ""
) -> Response:
    guard: Guard = request.app.state.guard
    address = request.client.host if request.client else ""
    if guard.access.is_locked_out(address):
        status, error = 429, "Too many attempts. Wait a minute."
    elif session := guard.access.log_in(name.strip(), password, address):
        response = _resume(request, held) if held else RedirectResponse(local_path(back), 303)
        origin = request.headers.get("origin", "")
        secure = request.url.scheme == "https" or origin.startswith("https:")
        response.set_cookie(COOKIE, session, SESSION_SECONDS, secure=secure, httponly=True)
        return response
    else:
        status, error = 401, "The name or the password is wrong."
    kept = {"back": back, "held": held}
    return render(request, "login.html", None, status, title="Log in", error=error, **kept)


def _resume(request: Request, held: str) -> Response:
    """The form is shown first, as someone else may have logged in at this screen."""
    form = HeldForm.read(held)
    places = {"path": local_path(form.path), "back": local_path(dict(form.fields).get("back", "/"))}
    return render(
        request, "resume.html", None, 200, title="Logged in", fields=form.fields, **places
    )


@router.post("/logout")
def log_out(request: Request) -> Response:
    request.app.state.guard.access.log_out(request.cookies.get(COOKIE, ""))
    response = RedirectResponse("/login", 303)
    response.delete_cookie(COOKIE)
    return response


@router.post("/bridges/{bridge}/commands")
async def command(bridge: str, request: Request, console: Context, caller: Operator) -> Response:
    form = await request.form(max_files=0, max_fields=12_000)
    try:
        return await run_in_threadpool(_command, bridge, form, request, console, caller)
    except (HTTPException, InputError) as error:
        status, cause = explain(error)
        message = f"{cause[:1].upper()}{cause[1:]}."
        words = {"title": "That could not be done", "note": form.get("note"), "message": message}
        back = local_path(str(form.get("back", "/")))
        state = await run_in_threadpool(console.store.state, bridge)
        return await run_in_threadpool(
            render, request, "message.html", caller, status, back=back, bridge=state, **words
        )


def _command(
    bridge: str, form: FormData, request: Request, console: Console, caller: Caller
) -> Response:
    """One that could close other alerts than the form named is first shown with them."""
    fields: dict[str, object] = {key: form[key] for key in form if key not in _FOR_THE_CONSOLE}
    fields |= {key: form.getlist(key) for key in ("channels", "alerts") if key in form}
    if is_choice := fields.get("action") in ("rebaseline", "maintenance"):
        fields.setdefault("alerts", [])
    try:
        order = _COMMAND.validate_python(fields, context={"zone": console.site(bridge).bridge.zone})
        shown = _STAGES.validate_python(
            dict(str(s).partition(" ")[::2] for s in form.getlist("shown"))
        )
    except ValidationError as error:
        raise InputError(explain(error)[1]) from None
    back = local_path(str(form.get("back", "/")))
    if is_choice and "confirmed" not in form and not console.store.outcome(bridge, order.id or ""):
        offered, named = commands.offered(console, bridge, order), form.getlist("alerts")
        if {alert.id for alert in offered} != set(named):
            kept = [pair for pair in form.multi_items() if pair[0] not in ("alerts", "shown")]
            words = {"title": "Which alerts should this close?", "back": back, "command": order}
            choices = {"offered": offered, "named": named, "fields": kept}
            return render(
                request,
                "confirm.html",
                caller,
                200,
                bridge=console.state(bridge),
                **words,
                **choices,
            )
    if outcome := commands.carry_out(console, bridge, order, caller, shown):
        return RedirectResponse(str(URL(back).include_query_params(done=outcome.command)), 303)
    message = "The service is busy. Your command is stored, and will be carried out next."
    return render(request, "message.html", caller, 202, title="Stored", message=message, back=back)


def local_path(path: str) -> str:
    """Never another website."""
    return path if re.fullmatch(r"/(?![/\\])[^\x00-\x20\x7f]*", path) else "/"
