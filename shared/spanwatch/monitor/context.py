"""What every stage of a monitor shares."""

from dataclasses import dataclass
from typing import Self

from spanwatch.common.grid import FOREVER, Grid, nanoseconds, to_instant
from spanwatch.monitor.ledger import Ledger
from spanwatch.monitor.ledger.exclusions import Exclusion, Exclusions
from spanwatch.site.schema import Site


@dataclass
class Context:
    site: Site
    grid: Grid
    ledger: Ledger

    @classmethod
    def new(cls, site: Site) -> Self:
        context = cls(site, Grid(nanoseconds(site.bridge.interval)), Ledger(site.bridge.id))
        context.exclude_events()
        return context

    @property
    def exclusions(self) -> Exclusions:
        return self.ledger.in_force

    def exclude_events(self) -> None:
        """Those of the site file as it now stands, and its retired channels."""
        self.ledger.alter_exclusions("event", lambda _: None)
        for event in self.site.events:
            period = to_instant(event.start), to_instant(event.end)
            self.ledger.exclude(Exclusion("event", "excluded", event.channels, *period))
        for name, channel in self.site.channels.items():
            if channel.retired:
                since = to_instant(channel.retired)
                self.ledger.exclude(Exclusion("event", "retired", (name,), since, FOREVER))
