"""Tell a new bridge's history, which is loaded quietly, from readings that people must hear of."""

from datetime import timedelta

from spanwatch.alerts import Alert
from spanwatch.site.schema import Site
from spanwatch_services.runtime.log import Entry
from spanwatch_services.runtime.messages import is_current
from spanwatch_services.runtime.outputs import Status

RECENT_SECONDS = 2 * 86_400


def note_arrival(status: Status, entry: Entry, settle: timedelta) -> None:
    """Of an entry that has readings."""
    pause = entry.received - (status.last_received or entry.received)
    status.settled |= pause >= settle.total_seconds()
    status.first_received = status.first_received or entry.received
    status.last_received = entry.received


def is_news(alert: Alert, status: Status, entry: Entry, site: Site) -> bool:
    """Whether it must be told even if it is over. `status.live` must not count this entry yet."""
    happened = alert.last_paged.time.timestamp()
    return (
        status.live
        or is_current(happened, entry.received, site)
        # The rest is for a logger whose uploads are always late.
        or happened >= (status.first_received or entry.received)
        or (status.settled and entry.received - happened < RECENT_SECONDS)
    )
