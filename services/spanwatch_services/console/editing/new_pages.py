"""The pages on which a bridge is added."""

from functools import cache
from typing import get_args
from zoneinfo import available_timezones

from fastapi import APIRouter, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse

from spanwatch.common.errors import InputError
from spanwatch.site.file import parse_site
from spanwatch.site.schema import Kind
from spanwatch_services.console.context import Console, Context
from spanwatch_services.console.editing import forms, new_api, onboarding
from spanwatch_services.console.editing.drafts import MAX_FILES, Draft
from spanwatch_services.console.editing.first_look import Hints
from spanwatch_services.console.editing.new_api import DraftId
from spanwatch_services.console.local import Local
from spanwatch_services.console.rendering import render
from spanwatch_services.console.site_edits import why_no_new_bridge
from spanwatch_services.web.guard import MAX_DRAFT, Caller, Engineer

router = APIRouter(prefix="/new", include_in_schema=False)


@router.get("")
def upload_page(request: Request, console: Context, caller: Engineer) -> Response:
    return _upload_page(request, console, caller)


@router.post("")
async def upload(request: Request, console: Context, caller: Engineer) -> Response:
    try:
        draft = await new_api.upload(request, console, caller)
    except forms.REFUSALS as error:
        return await run_in_threadpool(_upload_page, request, console, caller, error)
    return RedirectResponse(f"/new/{draft.id}", 303)


@router.get("/{draft}")
def draft_page(draft: DraftId, request: Request, console: Context, caller: Engineer) -> Response:
    return _draft_page(request, console, caller, draft, {})


@router.post("/{draft}")
def act(
    draft: DraftId, request: Request, console: Context, caller: Engineer, form: forms.Fields
) -> Response:
    try:
        match form.get("action"):
            case "read":
                onboarding.read(console, draft, new_api.hints_in(form))
            case "confirm":
                given = _confirmation(onboarding.drafts_of(console).get(draft), form)
                onboarding.add_bridge(console, draft, given, caller)
            case "load":
                onboarding.load_again(console, draft)
            case "discard":
                onboarding.discard(console, draft)
                return RedirectResponse("/new", 303)
    except forms.REFUSALS as error:
        return _draft_page(request, console, caller, draft, form, error)
    return RedirectResponse(f"/new/{draft}", 303)


def _confirmation(draft: Draft, form: dict[str, str]) -> onboarding.Confirmation:
    """A row's fields start with its number."""
    if form.get("edition") != draft.hints.model_dump_json():
        form.clear()  # its rows may be those of other channels now
        raise InputError("the files have been read again meanwhile; check them once more")
    channels: dict[str, object] = {}
    for row, column in enumerate(draft.look.columns if draft.look else ()):
        own = {key: form.get(f"{row}.{key}", "").strip() for key in ("kind", "unit", "label")}
        channels[column.name] = {"keep": False} if own["kind"] == "leave out" else own
    fields = {key: form.get(key, "").strip() for key in ("id", "name", "interval", "by", "note")}
    return onboarding.Confirmation.model_validate(fields | {"channels": channels})


def _upload_page(
    request: Request, console: Console, caller: Caller, error: Exception | None = None
) -> Response:
    status, message = forms.refusal(error)
    return render(
        request,
        "editing/upload.html",
        caller,
        status,
        title="Add a bridge",
        fixed=why_no_new_bridge(console),
        error=message,
        form={},
        hints=Hints(),
        zones=_zones(),
        drafts=onboarding.drafts_of(console).all(),
        most_bytes=MAX_DRAFT,
        most_files=MAX_FILES,
    )


def _draft_page(
    request: Request,
    console: Console,
    caller: Caller,
    name: str,
    form: dict[str, str],
    error: Exception | None = None,
) -> Response:
    draft = onboarding.drafts_of(console).get(name)
    state = console.store.state(draft.bridge) if draft.bridge else None
    status, message = forms.refusal(error)
    return render(
        request,
        "editing/receipt.html" if draft.bridge else "editing/draft.html",
        caller,
        status,
        title="Add a bridge",
        draft=draft,
        edition=draft.hints.model_dump_json(),
        state=state,
        clock=Local(parse_site(draft.look.site_file) if draft.look else None),
        kinds=get_args(Kind),
        hints=draft.hints,
        zones=_zones(),
        error=message,
        form=form,
    )


@cache
def _zones() -> list[str]:
    return ["UTC", *sorted(name for name in available_timezones() if "/" in name)]
