"""Works on a bridge: the maintenance that people have marked, and the site file's events."""

from datetime import UTC, datetime

from pydantic import BaseModel

from spanwatch.commands import Maintenance
from spanwatch.site.schema import Site
from spanwatch_services.runtime.bridge_state import BridgeState
from spanwatch_services.store import Store, commands


class Works(BaseModel):
    start: datetime
    end: datetime
    channels: tuple[str, ...]  # empty for all
    note: str
    by: str = ""
    command: str | None = None  # its id, which `undo` takes
    is_maintenance: bool = True  # else an event, during which alerts are still raised

    def covers(self, channel: str) -> bool:
        return not self.channels or channel in self.channels


def of_site(store: Store, site: Site) -> list[Works]:
    """Past and planned ones, the earliest first. Those that were undone are left out."""
    given = commands.given(store.database, site.bridge.id, "maintenance")
    marked = [(decision.renamed(site.renamed).command, stands) for decision, stands in given]
    found = [_works(each) for each, stands in marked if stands and isinstance(each, Maintenance)]
    # The site file's own reach the store only once their time has come.
    known = {_extent(each) for each, _ in marked if isinstance(each, Maintenance)}
    filed = [each for each in site.commands if isinstance(each, Maintenance)]
    found += [_works(each) for each in filed if _extent(each) not in known]
    found += [
        Works(start=e.start, end=e.end, channels=e.channels, note=e.what, is_maintenance=False)
        for e in site.events
    ]
    return sorted(found, key=lambda each: each.start)


def was_ever_marked(store: Store, site: Site) -> bool:
    """Of maintenance that release 0.1.0 stored, only the detector knows the period."""
    return bool(commands.given(store.database, site.bridge.id, "maintenance"))


def data_time(state: BridgeState | None) -> datetime:
    """The clock does not count until a bridge has sent a current reading."""
    if state and state.status.last_seen and not (state.status.live or state.limits.status.live):
        return datetime.fromtimestamp(max(state.status.last_seen.values()), UTC)
    return datetime.now(UTC)


def _works(command: Maintenance) -> Works:
    kept = command.model_dump(include={"start", "end", "channels", "note", "by"})
    return Works(**kept, command=command.id)


def _extent(command: Maintenance) -> tuple[object, ...]:
    return command.start, command.end, command.channels
