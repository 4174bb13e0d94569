"""A report's plots: one for every channel, and close-ups of its most pressing alerts."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from spanwatch.alerts import Alert
from spanwatch.common.grid import DAY
from spanwatch.reports.verdict import group_of
from spanwatch.site.schema import Channel, Site
from spanwatch.site.wording import amount
from spanwatch_services.console.reporting.report import Report
from spanwatch_services.console.reporting.sketches import (
    Layer,
    Sketch,
    Span,
    TimeAxis,
    joined,
    sketch,
)
from spanwatch_services.store import Store, periods, series

CLOSE_UPS = 6
MOST_RECORDS = 2_500_000  # steps times channels; beyond that, plots show each day's extremes
_DRAWN = ("time", "status", "value", "expected", "half_width", "minimum", "maximum")
BINS_IN_ALL, FEWEST_BINS, MOST_BINS = 50_000, 60, 500


@dataclass(frozen=True)
class Plates:
    channels: dict[str, Sketch]
    close_ups: dict[str, dict[str, Sketch]]  # by alert and caption
    is_by_day: bool


def draw(store: Store, site: Site, report: Report) -> Plates:
    names = [each.name for each in report.channels]
    bins = min(max(BINS_IN_ALL // max(len(names), 1), FEWEST_BINS), MOST_BINS)
    axis = TimeAxis(report.start, report.end, site.bridge.zone, bins)
    spans, (start, end) = _spans(report, axis), axis.instants
    steps = (report.end - report.start) / site.bridge.interval
    is_by_day = steps * len(names) > MOST_RECORDS and end - start > 14 * DAY
    with store.database.reading() as db:
        found: Iterator[np.ndarray] = series.read(db, report.bridge, names, start, end, _DRAWN)
        if is_by_day:
            width = max((end - start) // bins, DAY)
            found = periods.daily_extremes(db, report.bridge, names, start, end, width)
        plot = _extremes if is_by_day else _measured
        channels = {
            name: plot(axis, site.channels[name], records, spans[name])
            for name, records in zip(names, found, strict=True)
        }
    pressing = [
        alert
        for alert in report.alerts
        if group_of(alert) in ("structural", "limit") and alert.channels[0] in channels
    ]
    close_ups = {each.id: _close_up(store, site, report, each) for each in pressing[:CLOSE_UPS]}
    return Plates(channels, close_ups, is_by_day)


def _spans(report: Report, axis: TimeAxis) -> dict[str, list[Span]]:
    found, everywhere = defaultdict[str, list[Span]](list), list[Span]()
    for works in report.works:
        span = axis.span(works.start, works.end, "works")
        for own in [found[name] for name in works.channels] or [everywhere]:
            own.append(span)
    for alert in report.alerts:
        is_pressing = group_of(alert) in ("structural", "limit")
        span = axis.span(alert.onset, alert.cleared, "pressing" if is_pressing else "lesser")
        for name in alert.channels if alert.resolution != "withdrawn" else ():
            found[name].append(span)
    everywhere = joined(everywhere)
    return {each.name: joined([*everywhere, *found[each.name]]) for each in report.channels}


def _close_up(store: Store, site: Site, report: Report, alert: Alert) -> dict[str, Sketch]:
    """From before its onset, which may be before the period, but never past the period's end."""
    name, channel = alert.channels[0], site.channels[alert.channels[0]]
    margin = max(
        timedelta(days=7 if alert.category == "structural" else 1), 30 * site.bridge.interval
    )
    end = min((alert.cleared or report.end) + margin, report.end)
    axis = TimeAxis(min(alert.onset, end) - margin, end, site.bridge.zone, MOST_BINS)
    with store.database.reading() as db:
        [records] = series.read(db, report.bridge, [name], *axis.instants)
    spans = [axis.span(alert.onset, alert.cleared, "pressing")]
    named = [alert.size] if alert.category == "limit" and alert.type in ("high", "low") else []
    found = {"measured": _measured(axis, channel, records, spans, np.array(named, float))}
    movement = np.where(series.is_sound(records), records["movement"], np.nan)
    if alert.category == "structural" and np.isfinite(movement).any():
        line = Layer("line", records["time"], movement, movement)
        found["with the weather taken out"] = sketch(axis, [line], [movement], spans)
    return found


def _measured(
    axis: TimeAxis, channel: Channel, records: np.ndarray, spans: list[Span], *more: np.ndarray
) -> Sketch:
    """The scale is that of the sound readings, so a spike or a wide band cannot flatten them."""
    is_sound, limits = series.is_sound(records), _limits(channel)
    times, value, expected, half_width, lowest, highest = (
        records[name][is_sound]
        for name in ("time", "value", "expected", "half_width", "minimum", "maximum")
    )
    aside = records["value"][~is_sound]
    layers = [
        Layer("band", times, expected - half_width, expected + half_width),
        Layer("line", times, value, value),
        Layer("aside", records["time"][~is_sound], aside, aside),
    ]
    shown = [value, expected, *more] if len(value) else [aside, *more]
    is_comparable = channel.combined_by == "mean" or bool(limits)
    if is_comparable and (highest > lowest).any():
        layers.insert(1, Layer("extremes", times, lowest, highest))
        shown += [lowest, highest]
    return sketch(axis, layers, shown, spans, limits)


def _extremes(axis: TimeAxis, channel: Channel, records: np.ndarray, spans: list[Span]) -> Sketch:
    sound = records[series.is_sound(records)]
    layer = Layer("range", sound["time"], sound["minimum"], sound["maximum"])
    return sketch(axis, [layer], [layer.low, layer.high], spans, _limits(channel))


def _limits(channel: Channel) -> list[tuple[float, str, str]]:
    return [
        (value, f"{colour.capitalize()} limit {amount(value, '', 5)}", colour)
        for colour, limit in (("amber", channel.amber), ("red", channel.red))
        for value in (limit.high, limit.low)
        if value is not None
    ]
