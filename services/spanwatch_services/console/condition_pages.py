"""The condition service's pages and forms."""

from typing import Annotated, Any

import pandas as pd
from fastapi import APIRouter, Form, HTTPException, Path, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from starlette.datastructures import UploadFile

from spanwatch.common.errors import InputError
from spanwatch.condition.inventory import OVERALL
from spanwatch.formats import File
from spanwatch.reports import condition_plots as plots
from spanwatch_services.condition.folders import refusals
from spanwatch_services.condition.ledger import revision
from spanwatch_services.condition.ranking import Order, Show, today
from spanwatch_services.condition.uploads import KEEP_DAYS, Answer
from spanwatch_services.console import condition_api as api
from spanwatch_services.console import inventory_bridge
from spanwatch_services.console.context import Console, Context, signature
from spanwatch_services.console.forms import local_path
from spanwatch_services.console.pages import PageNumber
from spanwatch_services.console.rendering import render, structure_url
from spanwatch_services.web.guard import Caller, Operator, Reader

router = APIRouter(prefix="/condition", include_in_schema=False)
ROWS = 50
MAX_FILES = 100  # in one upload
UploadId = Annotated[str, Path(pattern="^[0-9a-f]{16}$")]


class UploadAnswer(api.Signed):
    part: int
    answer: Answer
    agreed: str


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
        values["retired"] = ranking.count("likely-retired")
    query = {"q": q, "show": show, "order": order}
    return _render(request, "list", caller, "Inspection list", query=query, page=page, **values)


@router.get("/site")
def site_page(id: str, console: Context, _: Reader) -> Response:
    """From a monitored bridge to its place in the inventory."""
    with console.conditions.ranking() as ranking:
        return RedirectResponse(structure_url(ranking.inventory_id(id)), 303)


@router.get("/bridge")
def bridge_page(
    id: str, request: Request, console: Context, caller: Reader, component: str = OVERALL
) -> Response:
    edition = _edition(console)
    with console.conditions.ranking() as ranking:
        found = inventory_bridge.describe(console, ranking, id)
        figures = inventory_bridge.figures(console, ranking, found, component)
    title = f"{id} · {found.plan.name}" if found.plan and found.plan.name else id
    sites = {site: console.gateway.sites[site].bridge.name or site for site in found.sites}
    values = {"structure": found, "sites": sites, "edition": edition} | figures | _choices(console)
    return _render(request, "bridge", caller, title, **values)


def _edition(console: Console) -> str:
    """It changes with anything that a page's figures rest on, so take it before reading those."""
    conditions = console.conditions
    refresh, texts = conditions.versions.last(), conditions.review.model()
    with conditions.ledger.reading() as db:
        return f"{revision(db)} {refresh and refresh.id} {texts and texts.time} {today()}"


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
    edition, versions = _edition(console), console.conditions.versions
    kept, calibration = versions.all(), None
    if kept and kept[0].calibration:
        calibration = plots.calibration(pd.DataFrame(kept[0].calibration))
    values = {"versions": kept, "calibration": calibration, "refreshes": versions.refreshes(10)}
    return _render(request, "models", caller, "Models", edition=edition, **values)


@router.get("/uploads")
def uploads_page(
    request: Request, console: Context, caller: Reader, page: PageNumber = 1
) -> Response:
    ledger = console.conditions.ledger
    values = {"deliveries": ledger.deliveries((page - 1) * ROWS, ROWS + 1), "page": page}
    values |= {"waiting": console.conditions.uploads.waiting(), "refusals": refusals(ledger)}
    return _render(request, "uploads", caller, "Inspections received", **values)


@router.post("/uploads")
async def upload(request: Request, console: Context, caller: Operator) -> Response:
    async with api.upload_slot(console), request.form(max_files=MAX_FILES, max_fields=5) as form:
        by = signature(caller, str(form.get("by", "")), "")
        parts = [part for part in form.getlist("files") if isinstance(part, UploadFile)]
        if not (parts := [part for part in parts if part.filename]):
            raise InputError("choose a file")
        parts.sort(key=lambda part: str(part.filename))  # yearly files, in order
        files = (File(str(part.filename)[:200], part.file.read()) for part in parts)
        begun = await run_in_threadpool(console.conditions.uploads.begin, files, by)
    return RedirectResponse(f"/condition/uploads/{begun.id}", 303)


@router.get("/uploads/{id}")
def upload_page(id: UploadId, request: Request, console: Context, caller: Reader) -> Response:
    if not (found := console.conditions.uploads.get(id)):
        raise HTTPException(404, f"there is no such upload; each is shown for {KEEP_DAYS} days")
    title = "Check before it is stored" if found.waits else "Receipt"
    return _render(request, "upload", caller, title, upload=found)


@router.post("/uploads/{id}")
def answer(
    id: UploadId, console: Context, caller: Operator, given: Annotated[UploadAnswer, Form()]
) -> Response:
    by = signature(caller, given.by, "")
    with console.conditions.upload():
        console.conditions.uploads.answer(id, given.part, given.answer, given.agreed, by)
    return RedirectResponse(f"/condition/uploads/{id}", 303)


@router.get("/deliveries/{number}")
def delivery_page(
    number: api.Number, request: Request, console: Context, caller: Reader
) -> Response:
    found = console.conditions.ledger.deliveries(0, 1, newest=number)
    if not found or found[0].id != number:
        raise HTTPException(404, f"there is no delivery {number}")
    return _render(request, "delivery", caller, f"Delivery {number}", delivery=found[0])


@router.post("/deliveries/{number}/undo")
def undo(
    number: api.Number, console: Context, caller: Operator, by: Annotated[str, Form()] = ""
) -> Response:
    api.undo(number, api.Signed(by=by), console, caller)
    return RedirectResponse("/condition/uploads", 303)


def _render(request: Request, name: str, caller: Caller, title: str, /, **values: Any) -> Response:
    console: Console = request.app.state.console
    values |= {"standing": api.status(console, caller), "settings": console.conditions.settings}
    return render(request, f"condition/{name}.html", caller, title=title, rows=ROWS, **values)
