"""The raw readings round an alert: kept before their retention passes, and plotted on its page."""

from collections import Counter
from contextlib import suppress
from datetime import timedelta

import numpy as np

from spanwatch.alerts import Alert
from spanwatch.common.grid import nanoseconds, to_moment
from spanwatch.derive.spectrum import FAST_SPACING
from spanwatch.monitor.align.block import Block, calibrated
from spanwatch.monitor.align.calibration import Calibration
from spanwatch.reports.page import INK, Figure, label
from spanwatch.reports.traces import panels
from spanwatch.site.schema import Site
from spanwatch_services.console.context import Console
from spanwatch_services.gateway.gateway import Gateway
from spanwatch_services.record.record import Record
from spanwatch_services.record.shelf import Damaged
from spanwatch_services.record.windows import Window, keep_windows
from spanwatch_services.runtime.bridge_state import BridgeState
from spanwatch_services.runtime.log import Unavailable
from spanwatch_services.store import Store

PLOTTED, MOST_POINTS = 4, 6000  # channels; and of each


def keep_all_windows(store: Store, gateway: Gateway) -> None:
    for bridge, site in gateway.sites.items():
        with suppress(Damaged):  # which its detector reports
            record = Record(place := gateway.comparer.place(bridge))
            if fast := [page.first for page in record.head.pages if page.is_fast]:
                keep_windows(place, record, site, store.alerts(bridge, start=to_moment(min(fast))))


def window_figures(console: Console, state: BridgeState, alert: Alert) -> dict[str, Figure]:
    """By `Window.moment`. One that is not yet kept is read from the record."""
    site, comparer, figures = state.site, console.gateway.comparer, {}
    is_fast = min(state.status.spacing.values(), default=np.inf) <= FAST_SPACING / 1e9
    for window in Window.of(alert, site):
        with suppress(Unavailable, OSError):  # the rest of the page matters more
            table = window.kept(comparer.place(state.id))
            if table is None and is_fast:
                table = window.read(comparer.record(state.id, *window.span(site))[0], site)
            if table is not None and table.of_site(site).names:
                block = calibrated(table, site, Calibration.new(site), Counter())
                figures[window.moment] = _figure(site, block, alert)
    return figures


def _figure(site: Site, block: Block, alert: Alert) -> Figure:
    """The alert's own gauges come first. Impossible values are shown, as they may be its cause."""
    own = set[str]().union(*(site.rests_on.get(name, ()) for name in alert.channels))
    values = block.values if block.unscreened is None else block.unscreened
    columns = dict(zip((site.names[index] for index in block.columns), values.T, strict=True))
    start, end = (to_moment(at).astimezone(site.bridge.zone) for at in block.instants[[0, -1]])
    on_its_clock = (block.instants + nanoseconds(start.utcoffset() or timedelta())) / 1e6
    titles, lines = dict[str, float](), []
    for name in sorted(columns, key=lambda name: name not in own)[:PLOTTED]:
        unit, rows = site.channels[name].unit, _extremes(columns[name])
        titles[label(f"{name} ({unit})" if unit else name)] = 1.0
        lines.append(
            {"type": "scatter", "mode": "lines", "name": label(name), "showlegend": False}
            | {"x": on_its_clock[rows].tolist(), "y": columns[name][rows].tolist()}
            | {"yaxis": f"y{len(titles)}", "line": {"color": INK, "width": 0.8}}
        )
    layout = panels(titles, start, end + timedelta(seconds=1))
    layout["xaxis"]["hoverformat"] = "%H:%M:%S.%L"
    return {"data": lines, "layout": layout}


def _extremes(values: np.ndarray) -> np.ndarray:
    """The rows that have a value; of too many, the lowest and highest of each few."""
    rows = np.flatnonzero(np.isfinite(values))
    if len(rows) <= MOST_POINTS:
        return rows
    groups = np.array_split(rows, MOST_POINTS // 2)
    return np.unique([own[[values[own].argmin(), values[own].argmax()]] for own in groups])
