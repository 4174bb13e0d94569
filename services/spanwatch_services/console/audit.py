"""A bridge's history as people read it: what was undone, and which alerts were meant."""

from collections.abc import Collection, Sequence
from datetime import datetime

from pydantic import Field

from spanwatch.alerts import Alert
from spanwatch.commands import Undo
from spanwatch.reports.phrases import kind_of
from spanwatch.site.schema import Site
from spanwatch.site.wording import listed, when
from spanwatch_services.runtime.outputs import Event
from spanwatch_services.store import Store, commands
from spanwatch_services.store.events import undos_of_edits

ON_CHANNELS = ("maintenance", "rebaseline", "exclude")
MOST_NAMED = 5  # alerts in one line
MOST_LISTED = 20  # commands on a channel


class Line(Event):
    undone_by: str | None = None
    undone_at: datetime | None = None
    titles: dict[str, str] = Field(default_factory=dict)  # of its first alerts, by id


def lines(store: Store, site: Site, events: Sequence[Event]) -> list[Line]:
    bridge = site.bridge.id
    undos = {
        decision.command.command: decision.id
        for decision, _ in commands.given(store.database, bridge, "undo")
        if isinstance(decision.command, Undo)
    } | undos_of_edits(store.database, bridge)

    def line(event: Event) -> Line:
        alerts = filter(None, map(store.alert, event.alerts[:MOST_NAMED]))
        found = Line(**dict(event), titles={alert.id: _title(alert, site) for alert in alerts})
        if event.command in undos and (undo := store.outcome(bridge, undos[event.command])):
            found.undone_by, found.undone_at = undo.by, undo.time
        return found

    return [line(event) for event in events]


def on_channels(
    store: Store,
    site: Site,
    channels: Collection[str],
    since: datetime | None = None,
    until: datetime | None = None,
) -> list[Event]:
    """The latest commands that took in any of these channels, given between those data times."""
    given = commands.given(store.database, site.bridge.id, *ON_CHANNELS)
    own = [
        decision.id
        for decision in (each.renamed(site.renamed) for each, _ in reversed(given))
        if (since or decision.time) <= decision.time <= (until or decision.time)
        and set(getattr(decision.command, "channels", ()) or channels) & set(channels)
    ]
    return [event for name in own[:MOST_LISTED] if (event := store.outcome(site.bridge.id, name))]


def about(store: Store, site: Site, alert: Alert) -> list[Line]:
    """Responses to it, and what was done to its channels while it lasted. Newest first."""
    others = on_channels(store, site, alert.channels, alert.onset, alert.cleared)
    events = {(each.time, each.command): each for each in [*store.events_about(alert), *others]}
    return lines(store, site, sorted(events.values(), key=lambda each: each.time, reverse=True))


def _title(alert: Alert, site: Site) -> str:
    channels = listed([site.label(name) for name in alert.channels])
    return f"{kind_of(alert)} at {channels}, raised {when(alert.raised)}"
