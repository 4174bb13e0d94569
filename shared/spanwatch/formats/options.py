"""What a user can say about files that do not say it themselves."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from spanwatch.site.schema import Bridge

DateOrder = Literal["day-first", "month-first", "year-first"]
DecimalMark = Literal["point", "comma"]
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

    def with_defaults_of(self, bridge: Bridge) -> Self:
        return replace(
            self,
            timezone=self.timezone or bridge.timezone,
            date_order=self.date_order or bridge.date_order,
        )
