"""The API for adding a bridge from its files. `docs/editing.md` describes it."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import ValidationError
from starlette.datastructures import UploadFile

from spanwatch.common.errors import InputError
from spanwatch_services.console.context import Context, signature
from spanwatch_services.console.editing import onboarding
from spanwatch_services.console.editing.drafts import MAX_FILES, Draft
from spanwatch_services.console.editing.first_look import Hints
from spanwatch_services.console.site_edits import why_no_new_bridge
from spanwatch_services.web.errors import explain
from spanwatch_services.web.guard import Engineer

router = APIRouter(prefix="/api/v1/drafts", tags=["editing"])
DraftId = Annotated[str, Path(pattern="^[0-9a-f]{16}$")]
_FILES = {"files": {"type": "array", "items": {"type": "string", "format": "binary"}}}
_FORM = {"properties": _FILES | {"by": {}} | Hints.model_json_schema()["properties"]}
_UPLOAD = {"requestBody": {"content": {"multipart/form-data": {"schema": _FORM}}}}


def hints_in(fields: dict[str, str]) -> Hints:
    given = {key: text for key in Hints.model_fields if (text := fields.get(key, "").strip())}
    try:
        return Hints.model_validate(given)
    except ValidationError as error:
        raise InputError(explain(error)[1]) from None


@router.post("", status_code=201, openapi_extra=_UPLOAD)
async def upload(request: Request, console: Context, caller: Engineer) -> Draft:
    """Keep the files, and say how they were read. No bridge is added yet."""
    if cause := why_no_new_bridge(console):
        raise HTTPException(409, cause)
    async with request.form(max_files=MAX_FILES, max_fields=20) as form:
        fields = {name: value for name, value in form.items() if isinstance(value, str)}
        by, hints = signature(caller, fields.get("by", ""), ""), hints_in(fields)
        parts = [part for part in form.getlist("files") if isinstance(part, UploadFile)]
        files = sorted(((p.filename, p.file) for p in parts if p.filename), key=lambda f: f[0])
        draft = await run_in_threadpool(onboarding.drafts_of(console).begin, files, by, hints)
    return await run_in_threadpool(onboarding.read, console, draft.id, hints)


@router.get("", response_model_exclude={"__all__": {"look"}})
def drafts(console: Context, _: Engineer) -> list[Draft]:
    return onboarding.drafts_of(console).all()


@router.get("/{draft}")
def draft(draft: DraftId, console: Context, _: Engineer) -> Draft:
    """Once it is confirmed, it has the progress of loading, and the receipt."""
    return onboarding.drafts_of(console).get(draft)


@router.post("/{draft}/read")
def read_again(draft: DraftId, hints: Hints, console: Context, _: Engineer) -> Draft:
    return onboarding.read(console, draft, hints)


@router.post("/{draft}/confirm", status_code=202)
def confirm(
    draft: DraftId, given: onboarding.Confirmation, console: Context, caller: Engineer
) -> Draft:
    """Write the site file, and start to load the history."""
    return onboarding.add_bridge(console, draft, given, caller)


@router.post("/{draft}/load", status_code=202)
def load_again(draft: DraftId, console: Context, _: Engineer) -> Draft:
    """After loading has stopped. Nothing is stored twice."""
    return onboarding.load_again(console, draft)


@router.delete("/{draft}", status_code=204)
def discard(draft: DraftId, console: Context, _: Engineer) -> None:
    """Remove the files. A bridge that was added from them stays."""
    onboarding.discard(console, draft)
