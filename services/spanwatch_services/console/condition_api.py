"""The JSON API of the condition service. `docs/condition-service.md` describes it."""

import asyncio
import csv
import io
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from itertools import islice
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Path, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, StreamingResponse
from pydantic import BaseModel, Field

from spanwatch.common.settings import Settings
from spanwatch.formats import File
from spanwatch.formats.plain_csv import spreadsheet_safe
from spanwatch_services.condition.ledger import Delivery
from spanwatch_services.condition.ranking import Item, Order, Show
from spanwatch_services.condition.receipts import Receipt, Terms
from spanwatch_services.condition.review import Suggestion
from spanwatch_services.condition.schema import Day, Inspection
from spanwatch_services.condition.versions import Refresh, Summary, Version
from spanwatch_services.console import inventory_bridge
from spanwatch_services.console.context import Console, Context, new_id, signature
from spanwatch_services.web.guard import Operator, Reader, Sender

router = APIRouter(prefix="/api/v1", tags=["condition"])
UPLOAD_SECONDS = 3600
Offset = Annotated[int, Query(ge=0, le=10**9)]
Limit = Annotated[int, Query(ge=1, le=1000)]
Words = Annotated[str, Query(max_length=200)]
Number = Annotated[int, Path(ge=1, le=10**12)]
Waiting = Literal["disagrees", "unrated"]
_ITEM = Inspection.model_json_schema()
_BODIES = {
    "application/json": {"schema": {"oneOf": [_ITEM, {"type": "array", "items": _ITEM}]}},
    "application/octet-stream": {"schema": {"type": "string", "format": "binary"}},
}


class Status(BaseModel):
    last_refresh: Refresh | None
    last_good_refresh: Refresh | None
    waiting_seconds: float  # 0 once the forecasts include everything that was sent
    summary: Summary | None
    to_review: dict[str, int]


class Listing(BaseModel):
    total: int
    bridges: list[Item]


class Signed(Settings):
    by: str = ""


class Confirmation(Signed):
    bridge: str
    date: Day
    grade: str = Field(coerce_numbers_to_str=True)
    component: str | None = None


@router.post("/inspections", openapi_extra={"requestBody": {"content": _BODIES}})
async def inspections(
    request: Request,
    console: Context,
    caller: Sender,
    name: Words = "",
    by: str = "",
    overrule: bool = False,
) -> Receipt:
    """A table or JSON. A 200 means that it is durable. `overrule` applies what would be `kept`."""
    if caller.bridges:
        raise HTTPException(403, "this token is only for the readings of some bridges")
    sender = signature(caller, by or "API", "")
    async with upload_slot(console):
        file = File(name or f"request {new_id()}", await request.body())
        terms = Terms(overrules=overrule)
        return await run_in_threadpool(console.conditions.accept, file, sender, terms)


@asynccontextmanager
async def upload_slot(console: Console) -> AsyncIterator[None]:
    """The time limit frees the slot of a sender that has stalled."""
    try:
        with console.conditions.upload():
            async with asyncio.timeout(UPLOAD_SECONDS):
                yield
    except TimeoutError:
        raise HTTPException(408, f"an upload may take at most {UPLOAD_SECONDS} s") from None


@router.get("/condition")
def status(console: Context, _: Reader) -> Status:
    conditions = console.conditions
    good = conditions.versions.last(only_good=True)
    return Status(
        last_refresh=conditions.versions.last(),
        last_good_refresh=good,
        waiting_seconds=conditions.waiting_seconds(),
        summary=conditions.versions.summary(good) if good else None,
        to_review=conditions.review.counts(),
    )


@router.get("/condition/bridges")
def bridges(
    console: Context,
    _: Reader,
    q: Words = "",
    show: Show = "all",
    order: Order = "risk",
    offset: Offset = 0,
    limit: Limit = 100,
) -> Listing:
    """The inspection list. Bridges with an open structural alert come first."""
    with console.conditions.ranking() as ranking:
        total, items = ranking.search(q, show, order, offset, limit)
        return Listing(total=total, bridges=list(items))


@router.get("/condition/bridges.csv")
def bridges_csv(
    console: Context, _: Reader, q: Words = "", show: Show = "all", order: Order = "risk"
) -> StreamingResponse:
    """The same list, whole."""

    def chunks() -> Iterator[str]:
        yield ",".join(Item.model_fields) + "\r\n"
        with console.conditions.ranking() as ranking:
            items = ranking.search(q, show, order)[1]
            while part := list(islice(items, 2000)):
                text = io.StringIO()
                csv.writer(text).writerows(map(_cell, vars(item).values()) for item in part)
                yield text.getvalue()

    saved = {"Content-Disposition": 'attachment; filename="inspection-list.csv"'}
    return StreamingResponse(chunks(), media_type="text/csv", headers=saved)


def _cell(value: object) -> object:
    if isinstance(value, dict):
        value = "; ".join(f"{name} {state}" for name, state in value.items())
    value = " ".join(value) if isinstance(value, list) else value
    return spreadsheet_safe(value) if isinstance(value, str) else value


@router.get("/condition/bridge")
def bridge(id: str, console: Context, _: Reader) -> inventory_bridge.Bridge:
    """One bridge of the inventory. Its id is in the query, since it may hold slashes."""
    with console.conditions.ranking() as ranking:
        return inventory_bridge.describe(console, ranking, id)


@router.get("/condition/models")
def models(console: Context, _: Reader) -> list[Version]:
    """The versions that are kept, newest first, each with its backtest."""
    return console.conditions.versions.all()


@router.get("/condition/models/{number}")
def model_file(number: Number, console: Context, _: Reader) -> FileResponse:
    """The file that `spanwatch.condition.load` opens."""
    path = console.conditions.versions.model_file(number)
    if number not in (each.number for each in models(console, _)) or not path.exists():
        raise HTTPException(404, f"there is no model version {number}")
    return FileResponse(path, filename=path.name)


@router.get("/condition/deliveries")
def deliveries(
    console: Context, _: Reader, offset: Offset = 0, limit: Limit = 100
) -> list[Delivery]:
    """Files, messages, confirmations and undoings, newest first."""
    return console.conditions.ledger.deliveries(offset, limit)


@router.post("/condition/deliveries/{number}/undo", status_code=204)
def undo(number: Number, signed: Signed, console: Context, caller: Operator) -> None:
    console.conditions.ledger.undo(number, signature(caller, signed.by, ""))


@router.get("/condition/suggestions")
def suggestions(
    console: Context, _: Reader, kind: Waiting = "disagrees", offset: Offset = 0, limit: Limit = 100
) -> list[Suggestion]:
    """Suggested grades that wait for a person."""
    return console.conditions.review.waiting(kind, offset, limit)


@router.post("/condition/confirmations")
def confirm(given: Confirmation, console: Context, caller: Operator) -> Receipt:
    """Settle an inspection's grade: the suggested one, the inspector's, or another."""
    by, review = signature(caller, given.by, ""), console.conditions.review
    return review.confirm(given.bridge, given.date, given.grade, given.component, by)
