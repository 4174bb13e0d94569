"""Each channel's availability and range over a period."""

import math
from datetime import UTC, date, datetime

from pydantic import BaseModel

from spanwatch_services.console.status import finite
from spanwatch_services.runtime.bridge_state import PATIENCE_STEPS, BridgeState
from spanwatch_services.runtime.days import Days
from spanwatch_services.store import Store


class ChannelTotals(BaseModel):
    name: str
    available: float | None  # the share of the period's steps that have a sound reading
    within_band: float | None  # the share of those that lay in the 95% band
    minimum: float | None
    maximum: float | None


def period(state: BridgeState, first: date | None, last: date | None) -> tuple[datetime, datetime]:
    """Whole days of the site, both included. An end that is not given stays within the record."""
    start, end = Days.chosen(state, first, last).span(state.site)
    if latest := state.last_step:
        interval = state.site.bridge.interval
        began = datetime.fromtimestamp(state.status.earliest or 0, UTC)
        start = start if first else max(start, began - (began - latest) % interval)
        end = end if last else min(end, latest + interval)
    return start, end


def totals(store: Store, state: BridgeState, start: datetime, end: datetime) -> list[ChannelTotals]:
    """Steps count as missing unless they are still to come, or their channel had been retired."""
    site, latest = state.site, state.last_step or start
    table, interval = store.summary(site, start, end), site.bridge.interval
    due = datetime.now(UTC) - PATIENCE_STEPS * interval
    due = min(end, max(due, latest + interval) if state.last_step else due)

    def share(name: str, good: float) -> float | None:
        until = min(due, site.channels[name].retired or due)
        steps = math.ceil((until - latest) / interval) - math.ceil((start - latest) / interval)
        return min(good / steps, 1) if steps > 0 else None

    columns = table["good"], table["inside"] / table["judged"], table["minimum"], table["maximum"]
    return [
        ChannelTotals(
            name=name,
            available=share(name, good),
            within_band=finite(inside),
            minimum=finite(lowest),
            maximum=finite(highest),
        )
        for name, good, inside, lowest, highest in zip(table.index, *columns, strict=True)
    ]
