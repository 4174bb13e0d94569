"""The routes that download a selection, and the form for them."""

import re
import threading
from datetime import date, datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse

from spanwatch_services.console.api import Instant
from spanwatch_services.console.budget_api import XLSX, attachment
from spanwatch_services.console.context import Console, Context, check_channel
from spanwatch_services.console.rendering import render
from spanwatch_services.console.reporting.selection import COLUMNS, Column, Selection
from spanwatch_services.console.reporting.spreadsheets import (
    MOST_IN_CSV,
    MOST_IN_WORKBOOK,
    csv_pieces,
    workbook,
)
from spanwatch_services.runtime.days import Days
from spanwatch_services.runtime.log import Overloaded
from spanwatch_services.web.guard import Reader

router = APIRouter(tags=["reports"])
Channels = Annotated[tuple[str, ...], Query(description="Repeat it; by default, all")]
Columns = Annotated[tuple[Column, ...], Query(description="Of each channel; by default, value")]
_WRITING = threading.Semaphore(2)  # workbooks take the processor from the limits and detectors


@router.get("/api/v1/bridges/{bridge}/export.{form}", response_class=Response)
def export(
    bridge: str,
    form: Literal["xlsx", "csv"],
    console: Context,
    _: Reader,
    channel: Channels = (),
    start: Instant = None,
    end: Instant = None,
    column: Columns = (),
) -> Response:
    """A row for each step from `start` up to `end`, with the channels side by side."""
    return _download(console, bridge, form, channel, column, (start, end))


@router.get("/bridges/{bridge}/export", include_in_schema=False)
def export_page(
    bridge: str,
    request: Request,
    console: Context,
    caller: Reader,
    first: date | None = None,
    last: date | None = None,
    channel: Channels = (),
    column: Columns = (),
    form: Annotated[Literal["xlsx", "csv"] | None, Query(alias="format")] = None,
) -> Response:
    """The form, or with a `format` what it asks for."""
    state = console.state(bridge)
    days = Days.chosen(state, first, last)
    if form:
        return _download(console, bridge, form, channel, column, days.span(state.site))
    return render(
        request,
        "reporting/export.html",
        caller,
        title="Download readings",
        bridge=state,
        days=days,
        chosen=channel,
        columns=COLUMNS,
        most={"xlsx": MOST_IN_WORKBOOK, "csv": MOST_IN_CSV},
    )


def file_name(*parts: object, ending: str) -> str:
    """Of letters that any header and any file system can hold."""
    return re.sub(r"[^A-Za-z0-9.-]", "_", "_".join(map(str, parts))) + f".{ending}"


def _download(
    console: Console,
    bridge: str,
    form: str,
    channels: tuple[str, ...],
    columns: tuple[Column, ...],
    span: tuple[datetime | None, datetime | None],
) -> Response:
    state, store = console.state(bridge), console.store
    for name in channels:
        check_channel(state, name)
    selection = Selection.of(store, state.site, channels, columns, *span)
    headers = attachment(file_name(bridge, "readings", ending=form))
    if form == "csv":
        selection.check_size(MOST_IN_CSV, "choose fewer channels or a shorter period")
        return StreamingResponse(csv_pieces(store, selection), 200, headers, "text/csv")
    selection.check_size(MOST_IN_WORKBOOK, "choose fewer channels, a shorter period, or CSV")
    if not _WRITING.acquire(blocking=False):
        raise Overloaded("two other workbooks are being made")
    try:
        return Response(workbook(store, selection), 200, headers, XLSX)
    finally:
        _WRITING.release()
