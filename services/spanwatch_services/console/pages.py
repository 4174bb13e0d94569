"""The pages that show things."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from spanwatch_services.console import api, audit, circumstances, plots
from spanwatch_services.console.briefing import View, brief, period_of
from spanwatch_services.console.context import Console, Context, check_channel
from spanwatch_services.console.derived_channel import channel_view
from spanwatch_services.console.derived_windows import window_figures
from spanwatch_services.console.local import Local
from spanwatch_services.console.rendering import render
from spanwatch_services.console.status import bridge_status, fleet
from spanwatch_services.console.totals import period, totals
from spanwatch_services.console.views.markers import on_bridge
from spanwatch_services.web.guard import Reader

router = APIRouter(include_in_schema=False)
PAGE_ROWS = 100
CHANNEL_ALERTS = 20
SPANS = {"day": 1, "week": 7, "month": 30, "year": 365, "all": None}
Span = Literal["day", "week", "month", "year", "all"]
PageNumber = Annotated[int, Query(ge=1, le=1_000_000)]


@router.get("/")
def fleet_page(request: Request, console: Context, caller: Reader) -> Response:
    bridges, sites = fleet(console), _locals(console)
    return render(request, "fleet.html", caller, title="Fleet", bridges=bridges, locals=sites)


@router.get("/alerts")
def alerts_page(
    request: Request, console: Context, caller: Reader, page: PageNumber = 1
) -> Response:
    alerts = console.store.urgent_alerts(*_window(page))
    return render(
        request,
        "alerts.html",
        caller,
        title="Alerts",
        locals=_locals(console),
        alerts=alerts,
        page=page,
        rows=PAGE_ROWS,
    )


@router.get("/alerts/{name}")
def alert_page(
    name: str, request: Request, console: Context, caller: Reader, view: View = "whole"
) -> Response:
    alert, store = console.alert(name), console.store
    state, noun = console.state(alert.bridge), "notice" if alert.is_notice else "alert"
    briefing, scatter = brief(store, state, alert)
    shown = period_of(state, alert, view)
    channels = {each.name: each for each in bridge_status(console, state).channels}
    return render(
        request,
        "alert.html",
        caller,
        title=f"{alert.category.capitalize()} {noun}: {alert.type.replace('_', ' ')}",
        bridge=state,
        alert=alert,
        briefing=briefing,
        channel=channels.get(alert.channels[0]),
        figure=plots.alert_figure(store, state.site, alert, shown, briefing.beside),
        scatter=scatter if alert.category != "sensor" else None,
        windows=window_figures(console, state, alert),
        then=circumstances.window(alert, state.site),
        view=view,
        views={"whole": "Until it ended" if alert.cleared else "Until now", "onset": "The onset"},
        undoable=store.undoable(alert.bridge),
        notifications=api.notifications(name, console, caller),
    )


@router.get("/bridges/{bridge}")
def bridge_page(bridge: str, request: Request, console: Context, caller: Reader) -> Response:
    state = console.state(bridge)
    now = bridge_status(console, state)
    pictured = on_bridge(console.process.folder, state.site, now.channels)
    return render(
        request,
        "bridge.html",
        caller,
        title=state.name,
        bridge=state,
        bridge_status=now,
        pictured=pictured,
    )


@router.get("/bridges/{bridge}/channel")
def channel_page(
    bridge: str,
    name: str,
    request: Request,
    console: Context,
    caller: Reader,
    span: Span = "month",
    against: str | None = None,
) -> Response:
    state, store = console.state(bridge), console.store
    for channel in (name, against or name):
        check_channel(state, channel)
    end = (state.last_step or datetime.now(UTC)) + state.site.bridge.interval
    start = end - timedelta(days=days) if (days := SPANS[span]) else None
    scatter = None
    if state.site.channels[name].is_response:
        lately = end - timedelta(days=min((days or 365) / 4, 30))
        scatter = plots.temperature_figure(store, state.site, name, (start, end), lately, against)
    now, beside = bridge_status(console, state), [scatter[1]] if scatter else []
    return render(
        request,
        "channel.html",
        caller,
        title=state.site.label(name),
        bridge=state,
        channel=next(each for each in now.channels if each.name == name),
        works=[each for each in now.works if each.covers(name)],
        actions=audit.lines(store, state.site, audit.on_channels(store, state.site, [name])),
        undoable=store.undoable(bridge),
        figure=plots.time_figure(store, state.site, name, start, end, beside),
        scatter=scatter,
        thermometers=plots.thermometers(state.site),
        alerts=store.urgent_alerts(CHANNEL_ALERTS, bridge=bridge, channel=name),
        derived=channel_view(console, state, name),
        spans=SPANS,
        span=span,
        start=start,
        against=against,
    )


@router.get("/bridges/{bridge}/sensors")
def sensors_page(bridge: str, request: Request, console: Context, caller: Reader) -> Response:
    state = console.state(bridge)
    start, end = period(state, None, None)
    return render(
        request,
        "sensors.html",
        caller,
        title="Sensor health",
        bridge=state,
        bridge_status=bridge_status(console, state),
        totals={each.name: each for each in totals(console.store, state, start, end)},
        rejects=console.store.rejects(bridge, limit=25),
    )


@router.get("/bridges/{bridge}/history")
def history_page(
    bridge: str, request: Request, console: Context, caller: Reader, page: PageNumber = 1
) -> Response:
    state = console.state(bridge)
    return render(
        request,
        "history.html",
        caller,
        title="History",
        bridge=state,
        events=audit.lines(console.store, state.site, console.store.events(bridge, *_window(page))),
        undoable=console.store.undoable(bridge),
        alerts=console.store.urgent_alerts(*_window(page), bridge),
        page=page,
        rows=PAGE_ROWS,
    )


def _locals(console: Console) -> dict[str, Local]:
    return {name: Local(site) for name, site in console.gateway.sites.items()}


def _window(page: int) -> tuple[int, int]:
    """How many rows to fetch and to skip. One more than is shown tells of a next page."""
    return PAGE_ROWS + 1, (page - 1) * PAGE_ROWS
