"""The budget's pages."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from starlette.datastructures import UploadFile

from spanwatch.common.errors import InputError
from spanwatch.condition.budget.reading import EXAMPLE, example_file
from spanwatch.formats import File, ReadOptions
from spanwatch.reports.budget import describe
from spanwatch_services.console import budget_api as api
from spanwatch_services.console import condition_api
from spanwatch_services.console.budget_form import fields_of, request_from
from spanwatch_services.console.context import Console, Context, signature
from spanwatch_services.console.pages import PageNumber
from spanwatch_services.console.rendering import render
from spanwatch_services.web.guard import Caller, Operator, Reader

router = APIRouter(prefix="/condition/budget", include_in_schema=False)
ROWS = 50
RELOAD_SECONDS = 3


@router.get("")
def budget_page(
    request: Request,
    console: Context,
    caller: Reader,
    year: Annotated[int, Query(ge=0, le=9999)] = 0,
    q: condition_api.Words = "",
    page: PageNumber = 1,
) -> Response:
    found = api.status(console, caller)
    listed = api.programme(console, caller, year or None, q, (page - 1) * ROWS, ROWS)
    values = describe(found.summary) if found.summary else {"summary": None}
    values |= {"budget": found, "listed": listed, "query": {"year": year, "q": q}, "page": page}
    response = _render(request, "plan", caller, "What the budget buys", **values)
    shown = found.planned and found.planned.basis.request
    if found.state == "planning" and found.asked and found.asked.id != shown:
        response.headers["Refresh"] = str(RELOAD_SECONDS)  # someone is waiting for it
    return response


@router.get("/edit")
def edit_page(request: Request, console: Context, caller: Reader) -> Response:
    return _form(request, console, caller, None, None)


@router.post("/edit")
async def edit(request: Request, console: Context, caller: Operator) -> Response:
    async with request.form(max_files=2, max_fields=20) as form:
        fields = {name: value for name, value in form.items() if isinstance(value, str)}
        files = {
            name: File(part.filename[:200], await part.read())
            for name, part in form.items()
            if isinstance(part, UploadFile) and part.filename
        }
    try:
        await run_in_threadpool(_ask, console, caller, fields, files)
    except InputError as error:
        message = str(error).replace(
            "give --decimal comma or --decimal point", "write them without marks for thousands"
        )
        return await run_in_threadpool(_form, request, console, caller, fields, message)
    return RedirectResponse("/condition/budget", 303)


@router.get("/example")
def example(_: Reader) -> Response:
    return Response(example_file().data, 200, api.attachment(EXAMPLE), "text/csv")


def _ask(console: Console, caller: Caller, fields: dict[str, str], files: dict[str, File]) -> None:
    budgets, settings = console.conditions.budgets, console.conditions.settings
    by = signature(caller, fields.get("by", ""), "")
    earlier = budgets.store.asked(budgets.store.last_request())
    options = ReadOptions(decimal=settings.decimal, encoding=settings.encoding)
    budgets.ask(request_from(fields, files, earlier.request if earlier else None, options), by)


def _form(
    request: Request,
    console: Console,
    caller: Caller,
    fields: dict[str, str] | None,
    error: str | None,
) -> Response:
    store = console.conditions.budgets.store
    asked = store.asked(store.last_request())
    fields = fields or (fields_of(asked.request) if asked else {})
    values = {"asked": asked, "fields": fields, "error": error}
    return _render(request, "edit", caller, "Set the budget", 422 if error else 200, **values)


def _render(
    request: Request, name: str, caller: Caller, title: str, status: int = 200, /, **values: Any
) -> Response:
    console: Console = request.app.state.console
    values["standing"] = condition_api.status(console, caller)
    values |= {"settings": console.conditions.settings, "title": title, "rows": ROWS}
    return render(request, f"budget/{name}.html", caller, status, **values)
