"""One bridge's readings, by their own times. The first value stands until it is corrected."""

import time
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice, pairwise
from typing import NamedTuple

import numpy as np

from spanwatch.common.grid import DAY, FOREVER, NEVER, Grid, nanoseconds
from spanwatch.monitor.align.aligner import began_wrong
from spanwatch.monitor.align.table import Table
from spanwatch.site.schema import Site
from spanwatch_services.record.head import Page
from spanwatch_services.record.retention import (
    Expiry,
    Keeper,
    value_columns,
    voiding_values,
    without_states,
)
from spanwatch_services.record.shelf import Shelf
from spanwatch_services.record.tables import at_cells_of, overlaid
from spanwatch_services.record.thinning import fast_columns, is_summed, thinned, voiding

PAGE_CELLS = 500_000
UNSAVED_CELLS, UNSAVED_BLOCKS = 4_000_000, 2000  # beyond which it is time to save
_RUN_GAP = 7 * DAY
_THINNED_AT_ONCE = 128  # pages


class Added(NamedTuple):
    rows: Table  # that changed anything
    counts: Counter[str]  # of the other values: "repeated" and "conflicts"; and "replaced"


class _Unsaved(NamedTuple):
    table: Table
    first: int
    last: int
    received: float
    correction: str | None


class Record:
    def __init__(self, place: str) -> None:
        self._shelf = Shelf(place)
        self.head = self._shelf.head()
        self._unsaved: list[_Unsaved] = []
        self._unsaved_cells, self._saved_offset = 0, self.head.offset

    @property
    def is_full(self) -> bool:
        return self._unsaved_cells > UNSAVED_CELLS or len(self._unsaved) > UNSAVED_BLOCKS

    def start(self, interval: int) -> int:
        """The instant of its first row, passing over those from a clock that was not yet set."""
        runs, grid = self.head.runs, Grid(interval)
        start = runs[0][0] if runs else FOREVER
        for (_, last), (following, _) in pairwise(runs):
            steps = grid.step_of(start), grid.step_of(last), grid.step_of(following)
            if began_wrong(*steps, grid, vetted=True):
                start = following
        return start

    def grid(self, site: Site) -> Grid:
        grid = Grid(nanoseconds(site.bridge.interval))
        grid.anchor(self.start(grid.interval))
        return grid

    def next_run(self, instant: int) -> int:
        """No row lies between the instant and this."""
        return next((max(a, instant) for a, last in self.head.runs if last >= instant), FOREVER)

    def fitting(self, start: int, end: int) -> int:
        """An end, no later than this one, up to which the rows fit in memory."""
        ends = [p.last + 1 for p in self.head.pages if p.overlaps(start, end) and not p.correction]
        return min(ends[2:-1], default=end)

    def span_of(self, correction: str) -> tuple[int, int]:
        own = [each for each in self._layers() if each.correction == correction]
        return min((p.first for p in own), default=FOREVER), max((p.last for p in own), default=0)

    def read(self, start: int, end: int, is_corrected: bool = True) -> Table:
        """The rows from `start` up to `end`."""
        layers = [each for each in self._layers() if each.first < end and start <= each.last]
        return overlaid(
            [
                (self._shelf.read(each.file) if isinstance(each, Page) else each.table).between(
                    start, end
                )
                for each in sorted(layers, key=lambda each: each.correction is not None)
                if not each.correction or (is_corrected and each.correction not in self.head.undone)
            ]
        )

    def pieces(self, start: int, end: int, is_corrected: bool = True) -> Iterator[Table]:
        """The same, in order, in tables that fit in memory."""
        while start < end:
            yield self.read(start, stop := self.fitting(start, end), is_corrected)
            start = stop

    def tables(self, is_corrected: bool = True) -> Iterator[Table]:
        """All of it, in order."""
        return self.pieces(NEVER, FOREVER, is_corrected)

    def add(self, table: Table, received: float, correction: str | None = None) -> Added:
        """A row with no value counts too: its channels have reported."""
        counts, first = Counter[str](), int(table.instants[0])
        if correction or any(first <= self.head.newest.get(name, NEVER) for name in table.names):
            table = self._news(table, counts, correction is not None)
        if len(table.instants):
            first, last = table.instants[[0, -1]].tolist()
            self._unsaved.append(_Unsaved(table, first, last, received, correction))
            self._unsaved_cells += table.values.size
            self.note_newest(table)
            self._note_runs(table)
        return Added(table, counts)

    def save(self, expired_before: float | None = None) -> None:
        """Readings that came before `expired_before` are thinned, and fast ones sooner.

        A failure loses nothing.
        """
        head = self.head
        if head.offset == self._saved_offset:
            return
        pages = self._with_unsaved([page for page in head.pages if not page.correction])
        corrections = [page for page in head.pages if page.correction]
        for each in (each for each in self._unsaved if each.correction):
            corrections.append(self._page(each.table, each.received, correction=each.correction))
        if expired_before is not None:
            pages = self._thinned(pages, corrections, expired_before)
        self._shelf.commit(head.model_copy(update={"pages": pages + corrections}))
        head.pages, self._saved_offset = pages + corrections, head.offset
        self._unsaved, self._unsaved_cells = [], 0

    def _layers(self) -> list[Page | _Unsaved]:
        return [*self.head.pages, *self._unsaved]

    def _news(self, table: Table, counts: Counter[str], replaces: bool) -> Table:
        """Its rows and values that the record lacks, or with `replaces` has otherwise."""
        first, last = table.instants[[0, -1]].tolist()
        grid = next((p.thinned for p in self.head.pages if p.thinned and p.last >= first), None)
        margin = grid.interval if grid else 0
        site = self.head.site.file if grid and self.head.site else None
        names = [*table.names, *chain(*value_columns(site).values())] if site else table.names
        parts, start = [], first - margin
        while start <= last + margin:  # a sparse table may span more than fits in memory
            end = self.fitting(start, last + margin + 1)
            if len(table.between(start - margin, end + margin).instants):
                parts.append(self.read(start, end).columns(names))
            start = end
        stored = overlaid(parts)
        before, given = at_cells_of(table, stored), ~np.isnan(table.values)
        summed = given & (is_summed(table, stored, grid) if grid else False)
        differs = given & ~summed & ~np.isnan(before) & (before != table.values)
        is_new = given & ~summed & np.isnan(before)
        if replaces:
            counts["replaced"] = int((differs | summed).sum())
            is_new |= differs | summed
        else:
            counts["conflicts"] = int(differs.sum())
        counts["repeated"] = int((given & ~is_new & ~differs).sum())
        rows = is_new.any(axis=1) | ~np.isin(table.instants, stored.instants) & ~summed.any(axis=1)
        news = table._replace(values=np.where(is_new, table.values, np.nan)).rows(rows)
        if replaces and grid and summed.any():
            derived = voiding_values(table, summed, stored, site, grid) if site else ()
            return _over([voiding(table, stored, grid), *derived], news)
        return news

    def note_newest(self, table: Table) -> None:
        given, newest = ~np.isnan(table.values[::-1]), self.head.newest
        ends = np.where(given.any(axis=0), table.instants[::-1][given.argmax(axis=0)], NEVER)
        for name, end in zip(table.names, ends.tolist(), strict=True):
            if end > newest.get(name, NEVER):
                newest[name] = end

    def _note_runs(self, table: Table) -> None:
        breaks = np.flatnonzero(np.diff(table.instants) > _RUN_GAP)
        firsts, lasts = table.instants[[0, *breaks + 1]], table.instants[[*breaks, -1]]
        runs: list[tuple[int, int]] = []
        for first, last in sorted(
            [*self.head.runs, *zip(firsts.tolist(), lasts.tolist(), strict=True)]
        ):
            if runs and first - runs[-1][1] <= _RUN_GAP:
                first, before = runs.pop()
                last = max(last, before)
            runs.append((first, last))
        self.head.runs = runs

    def _with_unsaved(self, pages: list[Page]) -> list[Page]:
        """Each row goes to the page whose stretch it lies in, or follows."""
        blocks = [each for each in self._unsaved if not each.correction]
        received, kept = max((each.received for each in blocks), default=0), []
        starts = [NEVER, *(page.first for page in pages[1:]), FOREVER]
        for place, (start, end) in enumerate(pairwise(starts)):
            own = [b.table.between(start, end) for b in blocks if b.first < end and start <= b.last]
            new = overlaid(own)
            old = pages[place : place + 1]
            kept += self._joined(old, new, received) if len(new.instants) else old
        return kept

    def _joined(self, old: list[Page], new: Table, received: float) -> list[Page]:
        """A page, if there is one, with new rows. Those that only follow a full one leave it be."""
        grid = None
        for page in old:
            is_closed = page.thinned or page.cells > PAGE_CELLS // 2
            if not (is_closed and new.instants[0] > page.last):
                old, new, grid = [], overlaid([self._shelf.read(page.file), new]), page.thinned
        rows = max(PAGE_CELLS // (len(new.names) + 1), 1)
        parts = (new.rows(slice(row, row + rows)) for row in range(0, len(new.instants), rows))
        return old + [self._page(part, received, grid) for part in parts]

    def _thinned(self, pages: list[Page], corrections: list[Page], before: float) -> list[Page]:
        """A page that is thinned joins the one before it, or there would be 500 more each day."""
        assert self.head.site
        grid = self.grid(file := self.head.site.file)
        expiry = Expiry(before, time.time() - file.bridge.fast_retention.total_seconds(), grid)

        def is_held(page: Page) -> bool:
            """By a correction, which can be undone only over the readings that it replaced."""
            over = [each for each in corrections if each.overlaps(page.first, page.last + 1)]
            if not over or page.received < expiry.slow:
                return bool(over)
            corrected = {name for each in over for name in self._shelf.read(each.file).names}
            page.is_fast = corrected.isdisjoint(fast_columns(self._shelf.read(page.file)))
            return not page.is_fast

        free = (page for page in pages if expiry.is_due(page) and not is_held(page))
        due = [page.file for page in islice(free, _THINNED_AT_ONCE)]
        if not due:
            return pages
        site, kept = self.head.site_in_force(), list[Page]()
        keeper = Keeper(site, grid, self.pieces)
        for page in pages:
            if page.file in due:
                is_spent = page.received < expiry.slow
                table = thinned(self._shelf.read(page.file), site, grid, only_fast=not is_spent)
                table, received = keeper.with_derived(table), page.received
                if kept and _has_room(kept[-1], grid, is_spent):
                    earlier = kept.pop()
                    table = overlaid([without_states(self._shelf.read(earlier.file)), table])
                    received = max(received, earlier.received)
                page = self._page(table, received, grid, last=page.last)
                page.is_fast, page.is_spent = False, is_spent
            elif page.thinned and not page.is_fast:
                keeper.skip_to(page.last)
            kept.append(page)
        return kept

    def _page(
        self,
        table: Table,
        received: float,
        thinned: Grid | None = None,
        correction: str | None = None,
        last: int = NEVER,
    ) -> Page:
        return Page(
            file=self._shelf.write(table, self.head.offset),
            first=int(table.instants[0]),
            last=max(int(table.instants[-1]), last),
            cells=table.values.size,
            received=received,
            correction=correction,
            thinned=thinned,
            is_fast=bool(fast_columns(table)),
        )


def _has_room(page: Page, grid: Grid, is_spent: bool) -> bool:
    is_alike = (page.thinned, page.is_fast, page.is_spent) == (grid, False, is_spent)
    return is_alike and page.cells < PAGE_CELLS // 2


def _over(voids: list[Table], news: Table) -> Table:
    """As `overlaid`, but the weights of 0 keep their values, to take others away in their turn."""
    both = overlaid([*voids, news])
    assert both.weights is not None
    return both._replace(values=np.where(both.weights == 0, 0, both.values))
