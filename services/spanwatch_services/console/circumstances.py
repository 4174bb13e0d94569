"""What else happened around an alert's onset: works, edits, outages, other alerts, new weather."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Literal

import pandas as pd
from pydantic import BaseModel

from spanwatch.alerts import Alert
from spanwatch.common.grid import DAY, to_instant
from spanwatch.reports.phrases import duration
from spanwatch.site.schema import Site
from spanwatch.site.wording import amount, listed, when
from spanwatch_services.console import panels, works
from spanwatch_services.store import Store, series

MOST_OF_A_KIND = 5
LEAST_RECORD = timedelta(days=14)  # before which any weather is new
_WEATHER = ("wind", "rain", "water_level")  # besides its thermometer
_EDITS = {"site": "", "rebuild": "The record was judged again. ", "replace": ""}
Window = tuple[datetime, datetime]


class Circumstance(BaseModel):
    kind: Literal["works", "edit", "outage", "alert", "weather"]
    time: datetime
    text: str
    alert: str | None = None  # the id of another alert
    until: datetime | None = None  # when that one ended


def window(alert: Alert, site: Site) -> Window:
    """A slow change has a vague onset, and a cause may come well before its effect."""
    margin = max(timedelta(days=1), 3 * site.bridge.interval, (alert.raised - alert.onset) / 4)
    return alert.onset - 3 * margin, alert.onset + margin


def around(store: Store, site: Site, alert: Alert, thermometer: str | None) -> list[Circumstance]:
    then = window(alert, site)
    drivers = [site.names[index] for index in site.indices(*_WEATHER)][:MOST_OF_A_KIND]
    others = _alerts(store, alert, then)
    is_told = any(each.type == "silent" and alert.channels[0] in each.channels for each in others)
    kinds = (
        _works(store, site, then),
        _edits(store, site, alert, then),
        () if is_told else _gap(store, site, alert, then),
        map(_of_alert, others),
        _weather(store, site, [*filter(None, [thermometer]), *drivers], then),
    )

    def distance(each: Circumstance) -> timedelta:
        return abs(each.time - alert.onset)

    nearest = [each for kind in kinds for each in sorted(kind, key=distance)[:MOST_OF_A_KIND]]
    return sorted(nearest, key=lambda each: each.time)


def _works(store: Store, site: Site, then: Window) -> Iterator[Circumstance]:
    for each in works.of_site(store, site):
        if each.start <= then[1] and each.end >= then[0]:
            where = listed([site.label(name) for name in each.channels] or ["the whole bridge"])
            what = "Maintenance" if each.is_maintenance else "A logged event"
            text = f"{what} on {where}, until {when(each.end)}. {each.note}".strip()
            yield Circumstance(kind="works", time=each.start, text=text)


def _edits(store: Store, site: Site, alert: Alert, then: Window) -> Iterator[Circumstance]:
    for event in store.events_between(alert.bridge, *then):
        if (event.action in _EDITS or event.changes) and not event.error:
            text = f"{_EDITS.get(event.action, '')}{event.detail} {event.note}".strip()
            yield Circumstance(kind="edit", time=event.time, text=text)
    for name in (name for name in alert.channels if name in site.channels):
        for each in site.channels[name].calibrations:
            if then[0] <= each.since <= then[1]:
                text = f"{site.label(name)} got a new calibration. {each.note}".strip()
                yield Circumstance(kind="edit", time=each.since, text=text)


def _gap(store: Store, site: Site, alert: Alert, then: Window) -> Iterator[Circumstance]:
    """The channel's longest, if it is well beyond its usual wait. A gauge may have been handled."""
    results = store.results(alert.bridge, alert.channels[0], *then)
    times = results["time"][panels.sound(results)]
    waits = times.diff().dropna()
    if alert.category != "sensor" and len(waits) and waits.max() > 3 * waits.median():
        name, longest = site.label(alert.channels[0]), waits.max()
        began = times.iloc[waits.argmax()]
        text = f"{name} then gave no sound reading for {duration(longest)}."
        yield Circumstance(kind="outage", time=began, text=text)


def _alerts(store: Store, alert: Alert, then: Window) -> list[Alert]:
    """Those that began then, and the sensor faults that were open."""
    return [
        other
        for other in store.alerts(alert.bridge, start=then[0], end=max(then[1], alert.raised))
        if other.onset <= then[1] and (other.category == "sensor" or other.onset >= then[0])
        if other.id != alert.id and other.resolution != "withdrawn"
    ]


def _of_alert(other: Alert) -> Circumstance:
    kind: Literal["outage", "alert"] = "outage" if other.type == "silent" else "alert"
    return Circumstance(
        kind=kind, time=other.onset, until=other.cleared, text=other.summary, alert=other.id
    )


def _weather(store: Store, site: Site, names: list[str], then: Window) -> Iterator[Circumstance]:
    """Readings beyond all of the record before them, and frost."""
    bridge, day = site.bridge.id, to_instant(then[0]) // DAY * DAY
    with store.database.reading() as db:
        before = series.summarise(db, bridge, names, -(2**62), day) if names else None
    start = datetime.fromtimestamp(day / 1e9, UTC)
    for name, table in zip(names, store.results_of(bridge, names, start, then[1]), strict=True):
        rows = table[panels.sound(table) & table["value"].notna()]
        if before is None or rows.empty:
            continue
        is_known = before["good"][name] * site.bridge.interval >= LEAST_RECORD
        low, high = (before["minimum"][name], before["maximum"][name]) if is_known else (None, None)
        for time, text in _remarks(rows, site.channels[name].unit, low, high):
            yield Circumstance(kind="weather", time=time, text=f"{site.label(name)} {text}.")


def _remarks(
    rows: pd.DataFrame, unit: str, low: float | None, high: float | None
) -> Iterator[tuple[datetime, str]]:
    values, times = rows["value"], rows["time"]
    least, trough = values.min(), times.iloc[values.argmin()]
    most, peak = values.max(), times.iloc[values.argmax()]
    if high is not None and most > high:
        yield peak, f"reached {amount(most, unit)}; the highest before was {amount(high, unit)}"
    if low is not None and least < low:
        yield trough, f"fell to {amount(least, unit)}; the lowest before was {amount(low, unit)}"
    elif unit == "°C" and least < 0:
        yield trough, f"fell to {amount(least, unit)}, and frost can stiffen a deck or a bearing"
