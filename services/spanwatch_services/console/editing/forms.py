"""What the editing pages' forms share."""

import math
from typing import Annotated

from fastapi import Depends, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import ValidationError
from starlette.datastructures import URL

from spanwatch.common.errors import InputError
from spanwatch.formats.table import quote
from spanwatch_services.console import commands
from spanwatch_services.console.context import Console
from spanwatch_services.console.rendering import render
from spanwatch_services.console.site_edits import Signed
from spanwatch_services.runtime.log import Unavailable
from spanwatch_services.web.errors import explain
from spanwatch_services.web.guard import Caller

MAX_FIELDS = 12_000
# After one of these, the form is shown again as it was filled in.
REFUSALS = (HTTPException, InputError, Unavailable, ValidationError)


async def _fields(request: Request) -> dict[str, str]:
    form = await request.form(max_files=0, max_fields=MAX_FIELDS)
    return {name: str(value) for name, value in form.items()}


Fields = Annotated[dict[str, str], Depends(_fields)]


def signed_in(form: dict[str, str]) -> Signed:
    return Signed.model_validate({key: form[key] for key in Signed.model_fields if key in form})


def number(text: str, place: str) -> float:
    """A comma is refused, as 1,250 could mean two things."""
    try:
        if math.isfinite(value := float(text.replace("−", "-"))):
            return value
    except ValueError:
        pass
    raise InputError(f"{place}: {quote(text)} is not a number; write it like 1250.5")


def refusal(error: Exception | None) -> tuple[int, str]:
    return explain(error) if error else (200, "")


def confirmed(
    request: Request, console: Console, caller: Caller, bridge: str, signed: Signed, back: str
) -> Response:
    """The page at `back`, which says what was done."""
    if commands.outcome_of(console, bridge, signed.id):
        return RedirectResponse(str(URL(back).include_query_params(done=signed.id)), 303)
    message = "The service is busy. Your change is stored, and takes effect next."
    return render(request, "message.html", caller, 202, title="Stored", message=message, back=back)
