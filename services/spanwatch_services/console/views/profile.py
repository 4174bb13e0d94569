"""The values along a line of channels at one time, beside those at an earlier one."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta

from fastapi import HTTPException
from pydantic import BaseModel

from spanwatch.common.errors import InputError
from spanwatch.common.grid import DAY, to_instant, to_moment
from spanwatch.formats.table import quote
from spanwatch.site.schema import Line, Site
from spanwatch_services.console.views.address import LENGTHS, Profile
from spanwatch_services.console.views.curves import Curve, read_curves
from spanwatch_services.runtime.bridge_state import BridgeState
from spanwatch_services.store import Store

DEFAULT_LINE = "Deck"  # of channels that have a position and no line
OLDEST_WAITS = 3  # a value may be this many of its channel's usual waits old


class Reading(BaseModel):
    value: float
    time: datetime  # of the last step that went into it


class Point(BaseModel):
    channel: str
    label: str
    position: float
    at: Reading | None
    earlier: Reading | None
    change: float | None


class Quantity(BaseModel):
    kind: str
    unit: str
    compensated: bool
    points: list[Point]  # in order of position


class Profiled(BaseModel):
    line: str
    vertical: bool
    marks: dict[str, float]
    at: datetime
    earlier: datetime
    quantities: list[Quantity]


def lines_of(site: Site) -> dict[str, dict[str, float]]:
    """Each line's channels with their positions."""
    lines: dict[str, dict[str, float]] = {name: {} for name in site.lines}
    for name, channel in site.channels.items():
        if channel.position is not None:
            lines.setdefault(channel.line or DEFAULT_LINE, {})[name] = channel.position
    return {name: positions for name, positions in lines.items() if positions}


def profile(store: Store, state: BridgeState, view: Profile) -> Profiled:
    site, lines = state.site, lines_of(state.site)
    name = view.line or next(iter(lines), DEFAULT_LINE)
    if name not in lines:
        raise HTTPException(404, f"no channel has a position on the line {quote(name)}")
    at = view.at or state.last_step or datetime.now(UTC)
    earlier = view.earlier or at - LENGTHS[view.before or "week"]
    if earlier >= at:
        raise InputError("earlier must be before the last step")
    positions, quantities = lines[name], dict[tuple[str, str], Quantity]()
    names = sorted(positions, key=positions.__getitem__)
    readings = (_readings(store, state, names, moment, view) for moment in (at, earlier))
    for each, now, then in zip(names, *readings, strict=True):
        channel = site.channels[each]
        if channel.retired and not (now or then):
            continue
        is_compensated = view.values == "compensated" and channel.is_response
        new = Quantity(kind=channel.kind, unit=channel.unit, compensated=is_compensated, points=[])
        point = Point(
            channel=each,
            label=site.label(each),
            position=positions[each],
            at=now,
            earlier=then,
            change=now.value - then.value if now and then else None,
        )
        quantities.setdefault((channel.kind, channel.unit), new).points.append(point)
    return Profiled(
        line=name,
        at=at,
        earlier=earlier,
        quantities=sorted(quantities.values(), key=lambda each: -len(each.points)),
        **site.lines.get(name, Line()).model_dump(),
    )


def _readings(
    store: Store, state: BridgeState, names: list[str], moment: datetime, view: Profile
) -> list[Reading | None]:
    """A gauge that had stopped leaves a gap: its old value would bend the profile."""
    site, alike, found = state.site, defaultdict[timedelta, list[str]](list), {}
    for name in names:
        spacing = max(state.status.spacing.get(each, 0) for each in site.rests_on[name])
        alike[OLDEST_WAITS * max(site.bridge.interval, timedelta(seconds=spacing))].append(name)
    for oldest, group in alike.items():
        period = moment - max(oldest, LENGTHS["day"]), moment + timedelta(microseconds=1)
        for curve in read_curves(store, site, group, period, view.values):
            if len(curve.times) and to_moment(curve.times[-1]) >= moment - oldest:
                found[curve.name] = _reading(curve, moment, view.daily)
    return [found.get(name) for name in names]


def _reading(curve: Curve, moment: datetime, is_daily: bool) -> Reading:
    of_the_day = curve.values[curve.times > to_instant(moment) - DAY]
    value = of_the_day.mean() if is_daily and len(of_the_day) else curve.values[-1]
    return Reading(value=float(value), time=to_moment(curve.times[-1]))
