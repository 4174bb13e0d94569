"""Whole days on a site's calendar: what a report is about."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal, Self

from spanwatch.common.errors import InputError
from spanwatch.common.grid import YEARS
from spanwatch.site.schema import Site
from spanwatch_services.runtime.bridge_state import BridgeState

Every = Literal["day", "week", "month", "quarter", "year"]
DEFAULT_DAYS = 30
ONE_DAY = timedelta(days=1)
_MONTHS = {"month": 1, "quarter": 3, "year": 12}


@dataclass(frozen=True)
class Days:
    first: date
    last: date  # included

    @classmethod
    def chosen(cls, state: BridgeState, first: date | None, last: date | None) -> Self:
        """By default the 30 that end with the latest results, but none before the record began."""
        if any(day and day.year not in YEARS for day in (first, last)):
            raise InputError(f"the years must be from {YEARS[0]} to {YEARS[-1]}")
        zone = state.site.bridge.zone
        last = last or (state.last_step or datetime.now(UTC)).astimezone(zone).date()
        if first is None:
            began = datetime.fromtimestamp(state.status.earliest or 0, zone).date()
            first = last - (DEFAULT_DAYS - 1) * ONE_DAY
            first = began if first < began <= last else first
        if first > last:
            raise InputError("the period ends before it starts")
        return cls(first, last)

    @classmethod
    def around(cls, day: date, every: Every) -> Self:
        """The calendar's period that holds the day. A week starts on Monday.

        >>> [str(Days.around(date(2024, 2, 14), each)) for each in ("week", "month", "quarter")]
        ['2024-02-12 to 2024-02-18', 'February 2024', '2024-01-01 to 2024-03-31']
        """
        if every == "day":
            return cls(day, day)
        if every == "week":
            monday = day - day.weekday() * ONE_DAY
            return cls(monday, monday + 6 * ONE_DAY)
        months = _MONTHS[every]
        before = (day.month - 1) // months * months
        years, month = divmod(before + months, 12)
        return cls(date(day.year, before + 1, 1), date(day.year + years, month + 1, 1) - ONE_DAY)

    def span(self, site: Site) -> tuple[datetime, datetime]:
        """From the site's midnight before the first day up to that after the last, in UTC."""
        start, end = (
            datetime.combine(day, time.min, site.bridge.zone).astimezone(UTC)
            for day in (self.first, self.last + ONE_DAY)
        )
        return start, end

    def __str__(self) -> str:
        if self == self.around(self.first, "month"):
            return f"{self.first:%B %Y}"
        return str(self.first) if self.first == self.last else f"{self.first} to {self.last}"
