"""Tell whether what a monitor has just found is an alert that is on record already."""

from collections.abc import Iterable

from spanwatch.alerts import Alert

_SHAPES = {"step", "drift", "thermal_coefficient", "rezeroed"}  # one change may be read as any


def same_event(found: Alert, known: Iterable[Alert]) -> Alert | None:
    matches = [alert for alert in known if _overlaps(found, alert)]
    return min(
        matches,
        key=lambda alert: (abs(alert.onset - found.onset), abs(alert.raised - found.raised)),
        default=None,
    )


def _overlaps(found: Alert, known: Alert) -> bool:
    if found.category != known.category or set(found.channels).isdisjoint(known.channels):
        return False
    if found.type != known.type and not {found.type, known.type} <= _SHAPES:
        return False
    # A fault or an excursion is one event for as long as it lasts. A later change is another.
    is_change = known.type in _SHAPES or known.type == "impact"
    until = max(known.raised, known.reports[0].time) if is_change else known.cleared or found.onset
    return min(known.onset, known.reports[0].onset) <= found.raised and found.onset <= until
