"""Each channel's availability and range over a period."""

from datetime import UTC, date, datetime, timedelta

from pydantic import BaseModel

from spanwatch.common.errors import InputError
from spanwatch.site.schema import Site
from spanwatch_services.console.context import YEARS, Console
from spanwatch_services.console.standing import finite
from spanwatch_services.runtime.bridge_state import BridgeState


class ChannelTotals(BaseModel):
    name: str
    available: float | None  # the share of steps with a sound reading
    within_band: float | None  # the share of those that lay in the 95% band
    minimum: float | None
    maximum: float | None


def period(state: BridgeState, first: date | None, last: date | None) -> tuple[datetime, datetime]:
    """Whole UTC days, both included; by default the 30 that end with the latest results."""
    if any(day and day.year not in YEARS for day in (first, last)):
        raise InputError(f"the years must be from {YEARS[0]} to {YEARS[-1]}")
    last = last or (state.last_step or datetime.now(UTC)).date()
    first = first or last - timedelta(days=29)
    if first > last:
        raise InputError("the period ends before it starts")
    start, end = (datetime.combine(day, datetime.min.time(), UTC) for day in (first, last))
    return start, end + timedelta(days=1)


def totals(console: Console, site: Site, start: datetime, end: datetime) -> list[ChannelTotals]:
    table = console.store.summary(site, start, end)
    shares = table["good"] / table["steps"], table["inside"] / table["judged"]
    rows = zip(table.index, *shares, table["minimum"], table["maximum"], strict=True)
    keys = ("available", "within_band", "minimum", "maximum")
    return [
        ChannelTotals(name=name, **dict(zip(keys, map(finite, figures), strict=True)))
        for name, *figures in rows
    ]
