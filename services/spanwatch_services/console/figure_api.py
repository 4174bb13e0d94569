"""The console's plots in the API, as plotly's JSON: thinned, but with their extremes."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Query, Response

from spanwatch.common.errors import InputError
from spanwatch.reports.page import Figure, script_json
from spanwatch_services.console import plots
from spanwatch_services.console.briefing import View, brief, period_of
from spanwatch_services.console.context import Context, check_channel
from spanwatch_services.console.local import Local
from spanwatch_services.web.guard import Reader

router = APIRouter()
Time = Annotated[datetime | None, Query(description="ISO 8601; with no offset, as `local` says")]
IsLocal = Annotated[bool, Query(description="Times are on the site's clock, rather than UTC")]


@router.get("/bridges/{bridge}/figure", tags=["bridges"])
def figure(
    bridge: str,
    channel: str,
    console: Context,
    _: Reader,
    start: Time = None,
    end: Time = None,
    beside: Annotated[list[str] | None, Query(max_length=5)] = None,
    local: IsLocal = False,
) -> Response:
    """The channel's plot, above those `beside` it; null if it is empty."""
    state, others = console.state(bridge), beside or []
    for name in (channel, *others):
        check_channel(state, name)
    clock = Local(state.site if local else None)
    period = _in_utc(start, clock), _in_utc(end, clock)
    return _answer(plots.time_figure(console.store, state.site, channel, *period, others), clock)


@router.get("/alerts/{alert}/figure", tags=["alerts"])
def alert_figure(
    alert: str,
    console: Context,
    _: Reader,
    view: View = "whole",
    start: Time = None,
    end: Time = None,
    local: IsLocal = False,
) -> Response:
    """Its channel with its limits, thermometer and neighbours; null if there are no results."""
    found, store = console.alert(alert), console.store
    state = console.state(found.bridge)
    clock, (first, last) = Local(state.site if local else None), period_of(state, found, view)
    period = _in_utc(start, clock) or first, _in_utc(end, clock) or last
    beside = brief(store, state, found)[0].beside
    return _answer(plots.alert_figure(store, state.site, found, period, beside), clock)


def _in_utc(moment: datetime | None, clock: Local) -> datetime | None:
    try:
        return moment and moment.replace(tzinfo=moment.tzinfo or clock.zone).astimezone(UTC)
    except OverflowError:
        raise InputError(f"{moment} is outside the calendar") from None


def _answer(drawn: Figure | None, clock: Local) -> Response:
    return Response(str(script_json(drawn and clock.figure(drawn))), media_type="application/json")
