"""The raw readings round an alert: kept before their retention passes, and plotted on its page."""

from collections import Counter
from contextlib import suppress
from itertools import pairwise

import numpy as np

from spanwatch.alerts import Alert
from spanwatch.common.grid import to_instant, to_moment
from spanwatch.monitor.align.block import Block, calibrated
from spanwatch.monitor.align.calibration import Calibration
from spanwatch.reports.page import INK, Figure, label
from spanwatch.reports.traces import panels
from spanwatch.site.schema import Site
from spanwatch_services.console.context import Console
from spanwatch_services.gateway.gateway import Gateway
from spanwatch_services.record.record import Record
from spanwatch_services.record.shelf import Damaged
from spanwatch_services.record.windows import REACH, keep_windows, kept_window, window_in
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


def window_figures(console: Console, state: BridgeState, alert: Alert) -> list[Figure]:
    """One for the onset, and one for the raising if that was later."""
    site, comparer = state.site, console.gateway.comparer
    try:
        table = kept_window(comparer.place(state.id), alert)
        if table is None and min(state.status.spacing.values(), default=1) < 1:
            start, end = alert.onset - site.bridge.interval, alert.raised + site.bridge.interval
            record, _ = comparer.record(
                state.id, to_instant(start) - REACH, to_instant(end) + REACH
            )
            table = window_in(record, site, alert)
    except (Unavailable, OSError):  # the rest of the page matters more
        return []
    if table is None or not table.of_site(site).names:
        return []
    block = calibrated(table, site, Calibration.new(site), Counter())
    own = set[str]().union(*(site.rests_on.get(name, ()) for name in alert.channels))
    places = sorted(
        range(len(block.columns)), key=lambda p: site.names[block.columns[p]] not in own
    )
    cuts = np.flatnonzero(np.diff(block.instants) > 2 * REACH) + 1
    spans = pairwise([0, *cuts, len(block)])
    return [_figure(site, block[start:stop], places[:PLOTTED]) for start, stop in spans]


def _figure(site: Site, block: Block, places: list[int]) -> Figure:
    """Impossible values are shown too, as they may be what raised the alert."""
    values = block.values if block.unscreened is None else block.unscreened
    titles, lines = {}, []
    for number, place in enumerate(places, 1):
        name = site.names[block.columns[place]]
        unit, rows = site.channels[name].unit, _extremes(values[:, place])
        titles[label(f"{name} ({unit})" if unit else name)] = 1.0
        lines.append(
            {"type": "scatter", "mode": "lines", "name": label(name), "showlegend": False}
            | {"x": (block.instants[rows] / 1e6).tolist(), "y": values[rows, place].tolist()}
            | {"yaxis": f"y{number}", "line": {"color": INK, "width": 0.8}}
        )
    layout = panels(titles, *map(to_moment, block.instants[[0, -1]]))
    layout["xaxis"]["hoverformat"] = "%H:%M:%S.%L UTC"
    return {"data": lines, "layout": layout}


def _extremes(values: np.ndarray) -> np.ndarray:
    """The rows that have a value; of too many, the lowest and highest of each few."""
    rows = np.flatnonzero(np.isfinite(values))
    if len(rows) <= MOST_POINTS:
        return rows
    groups = np.array_split(rows, MOST_POINTS // 2)
    return np.unique([own[[values[own].argmin(), values[own].argmax()]] for own in groups])
