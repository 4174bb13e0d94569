"""Tell history, which is loaded quietly, from readings that people must hear of."""

from datetime import UTC, datetime, timedelta

from spanwatch.alerts import Alert
from spanwatch.monitor.align.table import Table
from spanwatch.site.schema import Site
from spanwatch_services.runtime.log import Entry
from spanwatch_services.runtime.messages import is_current
from spanwatch_services.runtime.outputs import Status

RECENT_SECONDS = 2 * 86_400


def note_arrival(status: Status, entry: Entry, rows: Table, site: Site, settle: timedelta) -> None:
    """Of an entry that has readings."""
    pause = entry.received - (status.last_received or entry.received)
    status.settled |= pause >= settle.total_seconds()
    status.first_received = status.first_received or entry.received
    status.last_received = entry.received
    first, last = (rows.instants[[0, -1]] / 1e9).tolist()
    if status.earliest is None:  # release 0.1.0 did not keep it
        status.earliest = 0 if status.live else first
    status.earliest, status.newest = min(status.earliest, first), max(status.newest or last, last)
    if is_current(last, entry.received, site):
        status.live = True
        status.watched_from = dict.fromkeys(rows.names, status.earliest) | status.watched_from


def is_news(alert: Alert, before: Status, received: float, site: Site) -> bool:
    """Whether it must be told even if it is over. `before` does not count its readings yet."""
    happened, names = alert.last_paged.time.timestamp(), site.rests_on.get(alert.channels[0], ())
    return (
        is_current(happened, received, site)
        or any(happened >= before.watched_from.get(name, float("inf")) for name in names)
        # The rest is for a logger whose uploads are always late.
        or happened >= (before.first_received or received)
        or ((before.settled or before.live) and received - happened < RECENT_SECONDS)
    )


def time_of_edit(status: Status, entry: Entry) -> datetime:
    """It is after every stored reading. The clock counts once there has been a current one."""
    after_newest = [] if status.newest is None else [status.newest + 1]
    clock = [entry.received] if status.live or not after_newest else []
    return datetime.fromtimestamp(max(after_newest + clock), UTC)
