"""The JSON API. `docs/api.md` describes it, and `/openapi.json` defines it."""

import io
from datetime import UTC, date, datetime
from typing import Annotated, Literal

import numpy as np
from fastapi import APIRouter, Body, Query, Response
from pydantic import BaseModel

from spanwatch.alerts import Alert, Category
from spanwatch.commands import Command
from spanwatch.common.settings import Moment, Settings
from spanwatch.formats.table_csv import write_table
from spanwatch_services.console import audit, commands, figure_api, works
from spanwatch_services.console.briefing import Briefing, brief
from spanwatch_services.console.context import Context, check_channel, signature
from spanwatch_services.console.status import BridgeStatus, bridge_status, fleet
from spanwatch_services.console.totals import ChannelTotals, period, totals
from spanwatch_services.notify.destinations import send_test
from spanwatch_services.runtime.messages import Rebuild
from spanwatch_services.runtime.outputs import Event, Revising
from spanwatch_services.web.access import Role
from spanwatch_services.web.guard import Anyone, Operator, Reader

router = APIRouter(prefix="/api/v1")
router.include_router(figure_api.router)
Instant = Annotated[Moment | None, Query(description="ISO 8601; UTC unless it has an offset")]


class Identity(BaseModel):
    name: str | None
    role: Role
    bridges: list[str]


class Progress(BaseModel):
    offset: int  # of the last entry of the log that has been judged
    taken: int  # and of the last that either has taken in
    backlog: int
    counts: dict[str, int]
    revising: Revising | None


class Reason(Settings):
    by: str = ""
    note: str = ""


class Preview(BaseModel):
    alerts: list[Alert]
    others: list[Alert]  # that it would close too, if its `alerts` named them


class Reject(BaseModel):
    time: datetime
    source: str
    reason: str
    content: str


class Notification(BaseModel):
    route: str
    kind: str
    queued: datetime
    sent: datetime | None
    attempts: int  # that failed


@router.get("/caller", tags=["service"])
def caller(console: Context, caller: Anyone) -> Identity:
    """Who you are, and the bridges that you can reach."""
    bridges = list(filter(caller.covers, console.gateway.sites))
    return Identity(name=caller.name, role=caller.role, bridges=bridges)


@router.get("/bridges", tags=["bridges"], response_model_exclude={"__all__": {"channels"}})
def bridges(console: Context, _: Reader) -> list[BridgeStatus]:
    """The fleet, worst first, without the channels."""
    return fleet(console)


@router.get("/bridges/{bridge}", tags=["bridges"])
def bridge(bridge: str, console: Context, _: Reader) -> BridgeStatus:
    return bridge_status(console, console.state(bridge))


@router.get("/bridges/{bridge}/progress", tags=["bridges"])
def progress(bridge: str, console: Context, caller: Anyone) -> Progress:
    """How far the detector and the limits have both come, to compare with a receipt's offset."""
    caller.check_bridge(bridge)
    state = console.state(bridge)
    offset = state.judged_offset
    taken = max(state.offset, state.limits.offset)
    backlog = max(console.backlog(bridge), int(offset < state.offset))
    return Progress(
        offset=offset,
        taken=taken,
        backlog=backlog,
        counts=state.status.counts,
        revising=state.status.revising,
    )


@router.get("/bridges/{bridge}/results", tags=["bridges"])
def results(
    bridge: str,
    channel: str,
    console: Context,
    _: Reader,
    start: Instant = None,
    end: Instant = None,
    form: Annotated[Literal["json", "csv"], Query(alias="format")] = "json",
) -> Response:
    """A row for each closed step of one channel."""
    check_channel(console.state(bridge), channel)
    table = console.store.results(bridge, channel, start, end)
    if form == "csv":
        saved = {"Content-Disposition": 'attachment; filename="results.csv"'}
        write_table([table], file := io.BytesIO())
        return Response(file.getvalue(), media_type="text/csv", headers=saved)
    # Left to pandas, the times would take twice as long as all the rest.
    table["time"] = np.datetime_as_string(table["time"].to_numpy("M8[ms]"), timezone="UTC")
    text = table.to_json(orient="records", double_precision=15)
    return Response(text, media_type="application/json")


@router.get("/bridges/{bridge}/summary", tags=["bridges"])
def summary(
    bridge: str, console: Context, _: Reader, first: date | None = None, last: date | None = None
) -> list[ChannelTotals]:
    """Each channel's availability and range over the site's whole days; by default the last 30."""
    state = console.state(bridge)
    return totals(console.store, state, *period(state, first, last))


@router.get("/bridges/{bridge}/rejects", tags=["bridges"])
def rejects(
    bridge: str, console: Context, _: Reader, limit: Annotated[int, Query(ge=1, le=1000)] = 100
) -> list[Reject]:
    """What intake set aside, newest first."""
    found = console.store.rejects(console.state(bridge).id, limit)
    return [Reject(time=time, **each.model_dump()) for time, each in found]


@router.get("/bridges/{bridge}/history", tags=["bridges"])
def history(
    bridge: str,
    console: Context,
    _: Reader,
    offset: Annotated[int | None, Query(ge=1, lt=2**60)] = None,
) -> list[audit.Line]:
    """Commands, site edits and rebuilds, newest first; with `offset`, what one entry caused."""
    store, site = console.store, console.state(bridge).site
    events = store.events_caused_by(bridge, offset) if offset else store.events(bridge)
    return audit.lines(store, site, events)


@router.get("/bridges/{bridge}/works", tags=["bridges"])
def list_works(bridge: str, console: Context, _: Reader) -> list[works.Works]:
    """Maintenance and logged events, past and planned, the earliest first."""
    return works.of_site(console.store, console.state(bridge).site)


@router.post("/bridges/{bridge}/commands", tags=["commands"])
def command(
    bridge: str,
    command: Annotated[Command, Body()],
    console: Context,
    caller: Operator,
    response: Response,
) -> Event | None:
    """200 once done, 409 if it cannot be, 202 if it is stored but has yet to take effect."""
    outcome = commands.carry_out(console, bridge, command, caller)
    response.status_code = 200 if outcome else 202
    return outcome


@router.post("/bridges/{bridge}/commands/preview", tags=["commands"])
def preview(
    bridge: str, command: Annotated[Command, Body()], console: Context, _: Reader
) -> Preview:
    """Which alerts the command would touch now. Nothing is changed."""
    alerts = commands.touched(console, bridge, command)
    others = [each for each in commands.offered(console, bridge, command) if each not in alerts]
    return Preview(alerts=alerts, others=others)


@router.post("/bridges/{bridge}/rebuild", tags=["commands"], status_code=202)
def rebuild(bridge: str, reason: Reason, console: Context, caller: Operator) -> dict[str, int]:
    """Learn again from the stored readings. It is done when `progress` reaches the offset."""
    site, by = console.site(bridge), signature(caller, reason.by, reason.note)
    message = Rebuild(site=site, by=by, note=reason.note)
    return {"offset": console.gateway.append(bridge, [message])}


@router.get("/alerts", tags=["alerts"])
def alerts(
    console: Context,
    _: Reader,
    bridge: str | None = None,
    state: Literal["all", "open", "cleared"] = "all",
    category: Category | None = None,
    start: Instant = None,
    end: Instant = None,
) -> list[Alert]:
    """Alerts in their latest state that were open at some time in the period, oldest first."""
    if bridge is not None:
        console.state(bridge)
    found = console.store.alerts(bridge, state == "open", start, end, category)
    return [alert for alert in found if alert.cleared or state != "cleared"]


@router.get("/alerts/{alert}", tags=["alerts"])
def alert(alert: str, console: Context, _: Reader) -> Alert:
    return console.alert(alert)


@router.get("/alerts/{alert}/briefing", tags=["alerts"])
def briefing(alert: str, console: Context, _: Reader) -> Briefing:
    """What else happened then, like episodes, and each response with what it would close."""
    found = console.alert(alert)
    return brief(console.store, console.state(found.bridge), found)[0]


@router.get("/alerts/{alert}/notifications", tags=["alerts"])
def notifications(alert: str, console: Context, _: Reader) -> list[Notification]:
    """Who was told of it, and when."""
    return [
        Notification(
            route=notification.route,
            kind=notification.kind,
            queued=datetime.fromtimestamp(notification.queued, UTC),
            sent=datetime.fromtimestamp(notification.sent, UTC) if notification.sent else None,
            attempts=notification.attempts,
        )
        for notification in console.store.outbox.about(console.alert(alert).id)
    ]


@router.post("/test-message", tags=["service"])
def send_test_message(console: Context, _: Operator) -> dict[str, bool]:
    """Whether a test message reached each address in the routes."""
    return {each.label: send_test(each, console.url) for each in console.destinations}
