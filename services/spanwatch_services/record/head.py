"""The list of what a record holds. It is written last, so a record is whole as of its offset."""

from typing import Literal

from pydantic import BaseModel, Field

from spanwatch.commands import Exclude
from spanwatch.common.grid import Grid
from spanwatch.monitor.ledger.ledger import site_command_id
from spanwatch.site.edits import DatedSite
from spanwatch.site.schema import Site
from spanwatch_services.runtime.messages import CommandMessage


class Page(BaseModel):
    """One file of readings. Apart from corrections, no two overlap in time."""

    file: str
    first: int  # the instants of its first and last rows
    last: int
    cells: int
    received: float  # when its newest readings came, by the clock
    correction: str | None = None  # the id of the one that it belongs to
    thinned: Grid | None = None  # to these steps, once its retention had passed
    is_fast: bool = False  # it has raw readings with the short retention
    is_spent: bool = False  # it has none with either

    def overlaps(self, start: int, end: int) -> bool:
        return self.first < end and start <= self.last


class PlacedCommand(BaseModel):
    position: int  # the instant up to which the bridge had been judged when it came
    order: CommandMessage


class Head(BaseModel):
    version: Literal[1] = 1
    offset: int = 0  # of the last entry of the log that it holds
    pages: list[Page] = Field(default_factory=list)
    runs: list[tuple[int, int]] = Field(default_factory=list)  # of rows, with no long gap
    newest: dict[str, int] = Field(default_factory=dict)  # value of each column
    site: DatedSite | None = None
    orders: list[PlacedCommand] = Field(default_factory=list)  # that bear on what is learnt
    struck: list[Exclude] = Field(default_factory=list)
    corrected: dict[str, int] = Field(default_factory=dict)  # values, by the correction's id
    undone: set[str] = Field(default_factory=set)  # corrections and exclusions
    lost: list[tuple[int, int]] = Field(default_factory=list)  # judged, from readings now gone
    inherited: set[str] = Field(default_factory=set)  # alerts from before there was a record

    def site_in_force(self) -> Site:
        """With dated calibrations, and each exclusion that stands as one of its commands."""
        assert self.site
        site = self.site.in_force()
        struck = (each.renamed(site.renamed, site.channels) for each in self.struck)
        commands = [
            each
            for each in (*site.commands, *filter(None, struck))
            if (each.id or site_command_id(each)) not in self.undone
        ]
        return site.changed(commands=tuple(commands))
