"""Counts, durations and figures as reports and the terminal write them."""

import math
from datetime import timedelta

from spanwatch.site.wording import amount


def duration(span: timedelta) -> str:
    """
    >>> [duration(timedelta(minutes=minutes)) for minutes in (10, 60, 160, 1440, 5000)]
    ['10 minutes', '1 hour', '2.7 hours', '1 day', '3.5 days']
    """
    seconds = span.total_seconds()
    units = (("day", 86_400), ("hour", 3600), ("minute", 60))
    unit, size = next((each for each in units if seconds >= each[1]), ("second", 1))
    number = amount(seconds / size, "", 2)
    return f"{number} {unit}{'s' * (number != '1')}"


def figure_in(value: float | None, unit: str) -> str:
    """
    >>> figure_in(0.12345, "mm/day"), figure_in(2, "/day"), figure_in(math.nan, "mm")
    ('0.123 mm/day', '2 /day', '–')
    """
    return amount(value, unit) if value is not None and math.isfinite(value) else "–"
