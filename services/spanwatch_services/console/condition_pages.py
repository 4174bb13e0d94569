"""The condition service's pages and forms."""

from typing import Annotated, Any

import pandas as pd
from fastapi import APIRouter, Form, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from starlette.datastructures import UploadFile

from spanwatch.common.errors import InputError
from spanwatch.formats import File
from spanwatch.reports import condition_plots as plots
from spanwatch_services.condition.folders import refusals
from spanwatch_services.condition.ledger import Receipt
from spanwatch_services.condition.ranking import Order, Show
from spanwatch_services.console import condition_api as api
from spanwatch_services.console import inventory_bridge
from spanwatch_services.console.context import Console, Context, signature
from spanwatch_services.console.forms import local_path
from spanwatch_services.console.pages import PageNumber
from spanwatch_services.console.rendering import render, structure_url
from spanwatch_services.runtime.log import Unavailable
from spanwatch_services.web.errors import explain
from spanwatch_services.web.guard import Caller, Operator, Reader

router = APIRouter(prefix="/condition", include_in_schema=False)
ROWS = 50
MAX_FILES = 100  # in one upload


@router.get("")
def list_page(
    request: Request,
    console: Context,
    caller: Reader,
    q: api.Words = "",
    show: Show = "all",
    order: Order = "risk",
    page: PageNumber = 1,
) -> Response:
    with console.conditions.ranking() as ranking:
        total, items = ranking.search(q, show, order, (page - 1) * ROWS, ROWS)
        values = {"total": total, "items": list(items), "plan": ranking.plan}
        values |= {"overdue": ranking.count("overdue"), "due": ranking.count("due")}
    query = {"q": q, "show": show, "order": order}
    return _render(request, "list", caller, "Inspection list", query=query, page=page, **values)


@router.get("/site")
def site_page(id: str, console: Context, _: Reader) -> Response:
    """From a monitored bridge to its place in the inventory."""
    with console.conditions.ranking() as ranking:
        return RedirectResponse(structure_url(ranking.inventory_id(id)), 303)


@router.get("/bridge")
def bridge_page(id: str, request: Request, console: Context, caller: Reader) -> Response:
    found = inventory_bridge.describe(console, id)
    title = f"{id} · {found.plan.name}" if found.plan and found.plan.name else id
    return _render(
        request,
        "bridge",
        caller,
        title,
        structure=found,
        sites={site: console.gateway.sites[site].bridge.name or site for site in found.sites},
        **inventory_bridge.figures(console, found),
        **_choices(console),
    )


@router.get("/review")
def review_page(
    request: Request,
    console: Context,
    caller: Reader,
    kind: api.Waiting = "disagrees",
    page: PageNumber = 1,
) -> Response:
    review = console.conditions.review
    values = _choices(console) | {"query": {"kind": kind}, "page": page, "model": review.model()}
    values["waiting"] = review.waiting(kind, (page - 1) * ROWS, ROWS)
    return _render(request, "review", caller, "Suggested grades", **values)


def _choices(console: Console) -> dict[str, Any]:
    states = console.conditions.settings.rating_scale().states[::-1]
    return {"states": states, "components": console.conditions.review.components()}


@router.post("/confirmations")
def confirm(
    console: Context, caller: Operator, given: Annotated[api.Confirmation, Form()], back: str = "/"
) -> Response:
    api.confirm(given, console, caller)
    return RedirectResponse(local_path(back), 303)


@router.get("/models")
def models_page(request: Request, console: Context, caller: Reader) -> Response:
    versions = console.conditions.versions
    kept, calibration = versions.all(), None
    if kept and kept[0].calibration:
        calibration = plots.calibration(pd.DataFrame(kept[0].calibration))
    values = {"versions": kept, "calibration": calibration, "refreshes": versions.refreshes(10)}
    return _render(request, "models", caller, "Models", **values)


@router.get("/uploads")
def uploads_page(
    request: Request, console: Context, caller: Reader, page: PageNumber = 1
) -> Response:
    return _uploads(request, console, caller, [], 200, page)


@router.post("/uploads")
async def upload(request: Request, console: Context, caller: Operator) -> Response:
    """Each file stands alone, so one that is refused costs the others nothing."""
    outcomes: list[tuple[str, Receipt | str]] = []
    status = 200
    async with api.upload_slot(console), request.form(max_files=MAX_FILES, max_fields=5) as form:
        by = signature(caller, str(form.get("by", "")), "")
        parts = [part for part in form.getlist("files") if isinstance(part, UploadFile)]
        if not (parts := [part for part in parts if part.filename]):
            raise InputError("choose a file")
        for part in sorted(parts, key=lambda part: str(part.filename)):  # yearly files, in order
            file = File(str(part.filename)[:200], await part.read())
            try:
                receipt = await run_in_threadpool(console.conditions.accept, file, by)
            except (InputError, Unavailable) as error:
                status, message = explain(error)
                outcomes.append((file.name, message))
            else:
                outcomes.append((file.name, receipt))
    return await run_in_threadpool(_uploads, request, console, caller, outcomes, status, 1)


def _uploads(
    request: Request, console: Console, caller: Caller, outcomes: list[Any], status: int, page: int
) -> Response:
    ledger = console.conditions.ledger
    values = {"deliveries": ledger.deliveries((page - 1) * ROWS, ROWS + 1), "page": page}
    values |= {"outcomes": outcomes, "refusals": refusals(ledger), "query": {}}
    return _render(request, "uploads", caller, "Inspections received", status, **values)


@router.post("/deliveries/{number}/undo")
def undo(
    number: api.Number, console: Context, caller: Operator, by: Annotated[str, Form()] = ""
) -> Response:
    api.undo(number, api.Signed(by=by), console, caller)
    return RedirectResponse("/condition/uploads", 303)


def _render(
    request: Request, name: str, caller: Caller, title: str, status: int = 200, /, **values: Any
) -> Response:
    console: Console = request.app.state.console
    values |= {"standing": api.status(console, caller), "settings": console.conditions.settings}
    return render(
        request, f"condition/{name}.html", caller, status, title=title, rows=ROWS, **values
    )
