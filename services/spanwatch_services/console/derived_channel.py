"""What a channel's page shows of fast data: a spectrum, travel or fatigue."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pandas as pd

from spanwatch.common.errors import InputError
from spanwatch.common.grid import HOUR
from spanwatch.derive.fatigue import TRAFFIC_RATE, Cycles
from spanwatch.derive.spectrum import FAST_SPACING
from spanwatch.monitor.align.block import calibrated
from spanwatch.monitor.align.calibration import Calibration
from spanwatch.reports.modes import Survey
from spanwatch.reports.page import Figure
from spanwatch.reports.wear import Wear, describe_curve, histogram_figure
from spanwatch.site.derive import MAX_SENSORS
from spanwatch_services.console.context import Console
from spanwatch_services.runtime.bridge_state import BridgeState
from spanwatch_services.runtime.log import Unavailable

SURVEYED = HOUR // 3  # of the newest readings


@dataclass
class View:
    survey: Survey | None = None
    wear: Wear | None = None
    histogram: Figure | None = None
    curve: str = ""  # how the histogram becomes damage
    slow_spacing: timedelta | None = None  # between readings, if that misses the traffic
    lack: str = ""  # why there is no spectrum


def channel_view(console: Console, state: BridgeState, name: str) -> View:
    site, derive = state.site, state.site.derived.get(name)
    if derive and derive.method != "frequency":
        return _wear(console, state, name)
    if derive:
        return _spectrum(console, state, derive.of)
    if site.channels[name].kind != "acceleration" or _spacing(state, name) > FAST_SPACING / 1e9:
        return View()
    alike = [site.names[index] for index in site.indices("acceleration")]
    fellows = [each for each in alike if site.channels[each].source == site.channels[name].source]
    return _spectrum(console, state, fellows if len(fellows) <= MAX_SENSORS else [name])


def _spectrum(console: Console, state: BridgeState, sensors: Sequence[str]) -> View:
    site, seen = state.site, state.status.last_seen
    times = [seen[each] for name in sensors for each in site.rests_on[name] if each in seen]
    if not times:
        return View(lack="its sensors have sent nothing yet")
    end = int((max(times) + 1) * 1e9)
    start = end - SURVEYED
    try:
        record, _ = console.gateway.comparer.record(state.id, start, end)
        tables = (each for each in record.pieces(start, end) if len(each.instants))
        blocks = (calibrated(each, site, Calibration.new(site), Counter()) for each in tables)
        return View(survey=Survey.of(site, blocks, among=sensors))
    except InputError:
        return View(lack="its newest raw readings are too slow or too few, or are no longer kept")
    except (Unavailable, OSError):
        return View(lack="the record cannot be read just now")


def _wear(console: Console, state: BridgeState, name: str) -> View:
    site, results = state.site, console.store.results(state.id, name)
    derive, counted = site.derived[name], state.status.cycles.get(name)
    results = results[results["value"].notna() & (results["status"] != "excluded")]
    values = pd.Series(results["value"].to_numpy(), pd.DatetimeIndex(results["time"]))
    spacing = _spacing(state, derive.of[0])
    is_slow = 1.05 / TRAFFIC_RATE < spacing < np.inf
    view = View(slow_spacing=timedelta(seconds=spacing) if is_slow else None)
    if len(values) and counted and derive.method == "travel":
        view.wear = Wear.of_travel(site, name, values, counted.seconds)
    elif len(values) and counted and counted.ranges:
        cycles = Cycles(np.array(counted.ranges), np.array(counted.counts))
        view.wear = Wear.of_fatigue(site, name, values, counted.seconds, cycles)
        view.histogram = histogram_figure(site, name, cycles)
        view.curve = describe_curve(site, name) if view.wear else ""
    return view


def _spacing(state: BridgeState, name: str) -> float:
    """Seconds between its readings lately."""
    inputs = state.site.rests_on[name] & state.site.measured
    return max((state.status.spacing.get(each, np.inf) for each in inputs), default=np.inf)
