"""A minute of the fast readings at each alert's onset and raising, kept for good."""

import re
import time
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple, Self
from urllib.parse import quote

import numpy as np
import pyarrow as pa

from spanwatch.alerts import Alert
from spanwatch.common.grid import Grid, nanoseconds, to_instant
from spanwatch.monitor.align.table import Table
from spanwatch.site.schema import Site
from spanwatch_services.record.record import Record
from spanwatch_services.record.tables import from_parquet, to_parquet
from spanwatch_services.record.thinning import fast_columns
from spanwatch_services.runtime.place import Place

REACH = 30 * 10**9  # nanoseconds to either side
_SEARCHED = 16  # pieces of a step, for its largest swing
_FILE = re.compile(r"window-.+\.parquet")


class Window(NamedTuple):
    alert: Alert
    moment: str  # "onset" or "raised"
    instant: int
    is_of_step: bool  # the instant only says in which step to look

    @classmethod
    def of(cls, alert: Alert, site: Site) -> list[Self]:
        """One for the onset, and one for the raising if that was later."""
        onset, raised = to_instant(alert.onset), to_instant(alert.raised)
        is_of_step = alert.category != "limit" or alert.channels[0] not in site.measured
        windows = [cls(alert, "onset", onset, is_of_step)]
        if raised - onset > (nanoseconds(site.bridge.interval) if is_of_step else REACH):
            # Other alerts are raised as their step ends.
            last = raised - (alert.category != "limit")
            windows.append(cls(alert, "raised", last, is_of_step))
        return windows

    @property
    def file(self) -> str:
        return f"window-{quote(self.alert.id, safe='')}-{self.moment}.parquet"

    def span(self, site: Site) -> tuple[int, int]:
        """The instants between which it lies."""
        reach = REACH + nanoseconds(site.bridge.interval) * self.is_of_step
        return self.instant - reach, self.instant + reach

    def kept(self, place: str) -> Table | None:
        try:
            return from_parquet(Place(place).read(self.file))
        except (FileNotFoundError, pa.ArrowInvalid):
            return None

    def read(self, record: Record, site: Site) -> Table | None:
        """Of every fast channel, as the others show what happened to the one."""
        centre: int | None = self.instant
        if self.is_of_step:
            inputs = site.rests_on.get(self.alert.channels[0], set())
            centre = _largest_swing(record, record.grid(site), self.instant, inputs)
        if centre is None:
            return None
        table = _fast(record.read(centre - REACH, centre + REACH))
        return table if table.names else None


def keep_windows(place: str, record: Record, site: Site, alerts: Iterable[Alert]) -> None:
    """Each that is whole, and each whose readings will soon be gone."""
    files, head = Place(place), record.head
    kept, fast = set(files.names(_FILE)), [page for page in head.pages if page.is_fast]
    ageing = time.time() - site.bridge.fast_retention.total_seconds() / 2
    for window in (each for alert in alerts for each in Window.of(alert, site)):
        start, end = window.span(site)
        if window.file in kept or not (pages := [p for p in fast if p.overlaps(start, end)]):
            continue
        if (table := window.read(record, site)) is not None:
            is_whole = all(head.newest[name] >= end for name in table.names)
            if is_whole or any(page.received < ageing for page in pages):
                files.write(window.file, to_parquet(table))


def _largest_swing(record: Record, grid: Grid, instant: int, wanted: set[str]) -> int | None:
    """When it was in the step of this instant; in the wanted channels, if any is fast."""
    found, start = [], grid.floor(instant)
    for piece in islice(record.pieces(start, start + grid.interval), _SEARCHED):
        table = _fast(piece)
        table = table if wanted.isdisjoint(table.names) else table.columns(sorted(wanted))
        if table.names:
            swings = np.nanmax(abs(table.values - np.nanmean(table.values, axis=0)), 1, initial=0)
            found.append((swings.max(), int(table.instants[swings.argmax()])))
    return max(found)[1] if found else None


def _fast(table: Table) -> Table:
    table = table.columns(fast_columns(table))
    is_raw = True if table.weights is None else table.weights == 1
    values = np.where(is_raw, table.values, np.nan)
    rows = np.flatnonzero(~np.isnan(values).all(axis=1))
    return Table(table.instants, table.names, values).rows(rows)
