"""What every stage of a monitor shares."""

from dataclasses import dataclass
from typing import Self

from spanwatch.alert_book import AlertBook
from spanwatch.grid import Grid, nanoseconds, to_instant
from spanwatch.site import Site
from spanwatch.stretches import Stretch, Stretches


@dataclass
class Context:
    site: Site
    grid: Grid
    stretches: Stretches
    book: AlertBook

    @classmethod
    def new(cls, site: Site) -> Self:
        events = [
            Stretch(
                "event",
                "unlearnt",
                [site.index[name] for name in event.channels],
                to_instant(event.start),
                to_instant(event.end),
            )
            for event in site.events
        ]
        grid = Grid(nanoseconds(site.bridge.interval))
        return cls(site, grid, Stretches(events), AlertBook(site.bridge.id))
