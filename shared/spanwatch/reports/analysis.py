"""What the analyses' reports share: an answer, then sections of cards, and tables as CSV."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spanwatch.analyses.record import ScreenedRecord
from spanwatch.formats.table_csv import write_table
from spanwatch.reports.page import Figure, label, render
from spanwatch.reports.phrases import duration
from spanwatch.reports.thinning import Thinned, Thinner
from spanwatch.site.wording import amount, counted, listed

PLOTTED = 8  # channels, at most; the tables have them all


@dataclass
class Card:
    title: str = ""
    figure: Figure | None = None
    table: pd.DataFrame | None = None  # of text
    words: int = 1  # the table's first columns, which are not numbers
    height: int = 320
    narrow: bool = False  # may share a row
    key: dict[str, str] = field(default_factory=dict)  # colours by name


@dataclass
class Section:
    title: str
    lead: str
    cards: list[Card]

    @property
    def rows(self) -> list[tuple[bool, list[Card]]]:
        return [(narrow, list(cards)) for narrow, cards in groupby(self.cards, lambda c: c.narrow)]


@dataclass
class Report:
    page: str  # its file's name
    kind: str
    record: ScreenedRecord
    headline: str
    details: list[str]
    warnings: list[str]
    sections: list[Section]
    tables: dict[str, pd.DataFrame]  # by file name

    def write(self, folder: Path, sources: Sequence[str] = (), notes: Sequence[str] = ()) -> None:
        """Write the page and its tables into a folder that exists."""
        bridge, times = self.record.site.bridge, self.record.times
        channels = counted(len(self.record.site.channels), "channel")
        page = render(
            "analysis.html",
            bridge.name or bridge.id,
            report=self,
            sections=[section for section in self.sections if section.cards],
            period=f"{times[0]:%Y-%m-%d} to {times[-1]:%Y-%m-%d} · {channels} · "
            f"steps of {duration(bridge.interval)}",
            notes=[*notes, *self.record.notes],
            sources=listed(sources, 5) if sources else "the readings given",
        )
        (folder / self.page).write_text(page, "utf-8")
        for name, table in self.tables.items():
            with (folder / name).open("wb") as file:
                write_table([table], file)


def thinned(table: pd.DataFrame, record: ScreenedRecord) -> Thinned:
    """A table with a DatetimeIndex, in few enough bins to plot."""
    thinner = Thinner(list(table.columns), record.site.bridge.interval, 2000)
    thinner.add(table.assign(time=table.index, channel=""))
    return thinner.channel("")


def axes(x: str, y: str, **layout: Any) -> dict[str, Any]:
    """A layout with these titles. Its `xaxis` and `yaxis` may say more of each."""
    for axis, title in (("xaxis", x), ("yaxis", y)):
        titled = {"title": {"text": label(title)}, "exponentformat": "none"}
        layout[axis] = titled | layout.get(axis, {})
    return {"margin": {"t": 28}} | layout


def hours(count: float) -> str:
    """
    >>> hours(36), hours(-0.5), hours(0), hours(np.nan)
    ('1.5 days', '-30 minutes', 'none', '–')
    """
    if not np.isfinite(count):
        return "–"
    return "-" * bool(count < 0) + duration(timedelta(hours=abs(count))) if count else "none"


def resolved(value: float, doubt: float, unit: str = "") -> str:
    """The value with as many digits as its uncertainty needs.

    >>> resolved(28121.337, 12, "µε"), resolved(3.98702, 0.05)
    ('28121 µε', '3.987')
    """
    needed = np.log10(max(abs(value), 1e-300)) // 1 - np.log10(max(doubt, 1e-300)) // 1 + 2
    return amount(value, unit, int(np.clip(needed, 2, 9)))
