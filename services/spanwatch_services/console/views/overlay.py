"""Several channels over one period: what they come to, and their plot."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
from pydantic import BaseModel

from spanwatch.common.grid import nanoseconds, to_moment
from spanwatch.reports.page import Figure
from spanwatch_services.console.views import overlay_figure
from spanwatch_services.console.views.address import LENGTHS, Overlay
from spanwatch_services.console.views.curves import Curve, bin_width, paired, read_curves
from spanwatch_services.runtime.bridge_state import BridgeState
from spanwatch_services.store import Store


class Series(BaseModel):
    """Its figures are of every step, in the channel's unit, whatever the plot's scale."""

    channel: str
    label: str
    unit: str
    compensated: bool
    steps: int
    set_aside: int
    lowest: float | None = None
    mean: float | None = None
    highest: float | None = None
    last: float | None = None
    pairs: int | None = None  # steps shared with the channel that it is plotted against
    slope: float | None = None  # by least squares, for each unit of that channel
    correlation: float | None = None


@dataclass(frozen=True)
class Overlaid:
    start: datetime
    end: datetime
    series: list[Series]
    figure: Figure | None  # in UTC; None if there is nothing to draw
    averaged_over: timedelta | None  # where a point stands for several steps


def overlay(store: Store, state: BridgeState, view: Overlay) -> Overlaid:
    """All of the view's channels must be in the site file."""
    site, interval = state.site, state.site.bridge.interval
    start, end = _period(state, view)
    names = list(dict.fromkeys([*view.channel, *filter(None, [view.against])]))
    found = read_curves(store, site, names, (start, end), view.values, view.set_aside)
    curves, across = (
        found[: len(view.channel)],
        found[names.index(view.against)] if view.against else None,
    )
    series = [_series(curve, state) for curve in curves]
    filled = [curve for curve in curves if len(curve.times)]
    first = min((int(curve.times[0]) for curve in filled), default=None)
    start = start or (end - LENGTHS["month"] if first is None else to_moment(first))
    if across:
        pairs = [paired(across, curve) for curve in curves]
        series = [
            each.model_copy(update=_relation(x, y))
            for each, (_, x, y) in zip(series, pairs, strict=True)
        ]
        figure = overlay_figure.against_channel(site, view, curves, across, pairs)
        return Overlaid(start, end, series, figure, None)
    if first is None:
        return Overlaid(start, end, series, None, None)
    width = bin_width(max(int(curve.times[-1]) for curve in filled) - first, interval)
    figure = overlay_figure.against_time(site, view, curves, (start, end), width)
    averaged = timedelta(seconds=width / 1e9) if width > nanoseconds(interval) else None
    return Overlaid(start, end, series, figure, averaged)


def _period(state: BridgeState, view: Overlay) -> tuple[datetime | None, datetime]:
    interval = state.site.bridge.interval
    last = (state.last_step or datetime.now(UTC)) + interval
    if view.has_dates:
        return view.start, view.end or max(last, (view.start or last) + interval)
    return None if view.span == "all" else last - LENGTHS[view.span or "month"], last


def _series(curve: Curve, state: BridgeState) -> Series:
    values = curve.values
    series = Series(
        channel=curve.name,
        label=state.site.label(curve.name),
        unit=state.site.channels[curve.name].unit,
        compensated=curve.is_compensated,
        steps=len(values),
        set_aside=curve.set_aside,
    )
    if len(values):
        series.lowest, series.highest = float(values.min()), float(values.max())
        series.mean, series.last = float(values.mean()), float(values[-1])
    return series


def _relation(x: np.ndarray, y: np.ndarray) -> dict[str, float]:
    if len(x) < 3 or np.ptp(x) == 0 or np.ptp(y) == 0:
        return {"pairs": len(x)}
    x, y = x - x.mean(), y - y.mean()
    product, across, along = float(x @ y), float(x @ x), float(y @ y)
    correlation = product / across**0.5 / along**0.5
    return {"pairs": len(x), "slope": product / across, "correlation": correlation}
