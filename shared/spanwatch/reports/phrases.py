"""Counts, durations and figures as reports and the terminal write them."""

import math
from datetime import timedelta

from spanwatch.alerts import Alert
from spanwatch.site.wording import amount

_DONE = {
    "acknowledge": "Acknowledged",
    "dismiss": "Dismissed",
    "rebaseline": "Re-baselined",
    "maintenance": "Maintenance marked",
    "exclude": "Struck out",
    "replace": "Corrected",
    "undo": "Undone",
    "rebuild": "Rebuilt",
    "site": "Site file edited",
    "added": "Bridge added",
    "survey": "Survey entered",
}


def past_tense(action: str) -> str:
    """What a line of a bridge's history is headed."""
    return _DONE.get(action, action.capitalize())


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


def sizes(alert: Alert) -> dict[str, str]:
    """Its size and its present offset, by their labels, as far as it has them."""
    if alert.category == "limit" and alert.size is not None:
        worst = "Fastest change" if alert.type == "rate" else "Worst reading"
        return {worst: amount(alert.size, alert.unit, 5)}
    figures = {
        "Size at onset" if alert.type in ("step", "rezeroed") else "Size": alert.size,
        "Last offset" if alert.cleared else "Offset now": alert.offset,
    }
    return {what: figure_in(x, alert.unit) for what, x in figures.items() if x is not None}


def kind_of(alert: Alert) -> str:
    """Such as "Structural: step", or "Traffic notice: low"."""
    category = alert.category.capitalize() + " notice" * alert.is_notice
    return f"{category}: {alert.type.replace('_', ' ')}"
