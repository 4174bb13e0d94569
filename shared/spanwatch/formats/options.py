"""What a user can say about files that do not say it themselves."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

from spanwatch.site.layout import DateOrder, DecimalMark, Layout
from spanwatch.site.schema import Bridge

__all__ = ["MAX_CELLS", "DateOrder", "DecimalMark", "ReadOptions"]

MAX_CELLS = 250_000_000  # rows × columns held in memory at once; 2 GB as numbers


@dataclass(frozen=True)
class ReadOptions:
    """`timezone` and `date_order` override the site file's."""

    timezone: str | None = None  # of times that carry none
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    encoding: str | None = None
    # For a look at the limits of a file that is refused: go on past garbled numbers, ragged rows,
    # contradicted units and the hour that spring skips.
    lenient: bool = False
    most_cells: int = MAX_CELLS  # of text or JSON
    layout: Layout | None = None  # of every file, in place of those of the site's sources
    arrival: datetime | None = None  # of a live message, which places it in the hour that repeats

    def with_defaults_of(self, bridge: Bridge) -> Self:
        return replace(
            self,
            timezone=self.timezone or bridge.timezone,
            date_order=self.date_order or bridge.date_order,
        )
