"""Which pages have outlived their retention, and the derived values that must outlive them."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from spanwatch.common.grid import NEVER, Grid
from spanwatch.monitor.align.block import calibrated
from spanwatch.monitor.align.calibration import Calibration
from spanwatch.monitor.align.deriver import Deriver
from spanwatch.monitor.align.table import Table
from spanwatch.site.derive import is_state_column
from spanwatch.site.schema import Site
from spanwatch_services.record.head import Page
from spanwatch_services.record.tables import overlaid
from spanwatch_services.record.thinning import summarised_columns

_DERIVED = 0.5  # the weight of a kept value: any but 1 says that it is no reading


class Expiry(NamedTuple):
    """The times of arrival before which raw readings are no longer kept."""

    slow: float
    fast: float
    grid: Grid

    def is_due(self, page: Page) -> bool:
        """Fast readings stay for as long after the end of their step, which is derived whole."""
        ended = (self.grid.floor(page.last) + self.grid.interval) / 1e9
        is_over = page.is_fast and max(page.received, ended) < self.fast
        return not page.is_spent and (is_over or page.received < self.slow)


class Keeper:
    """Derives the steps of pages that are being thinned, in order, as the monitor did."""

    def __init__(self, site: Site, grid: Grid, read: Callable[[int, int], Iterator[Table]]) -> None:
        self._site, self._grid, self._read, self._until = site, grid, read, NEVER
        self._calibration, self._deriver = Calibration.new(site), Deriver.new(site, site.derived)
        self._derivers = [self._deriver]
        if any(each.action == "exclude" for each in site.commands):  # which may yet be undone
            self._derivers.append(Deriver.new(site.changed(commands=()), site.derived))
        self._values: dict[int, dict[str, float]] = {}  # by step; those not yet kept

    def skip_to(self, last: int) -> None:
        """The last instant of a page that was thinned before, whose last step has the states."""
        if (start := self._grid.floor(last)) >= self._until:
            self._until = start
            for meter in (each for deriver in self._derivers for each in deriver.meters):
                meter.needs_state = True

    def with_derived(self, table: Table) -> Table:
        """A thinned page, with what the readings that it has lost came to.

        Its last step also bears what each channel carries over, a number to a nanosecond.
        """
        site, grid, deriver = self._site, self._grid, self._deriver
        if not site.derived:
            return table
        lost = {site.renamed.get(name, name) for name in summarised_columns(table)}
        steps, rows = np.unique(_steps(table, grid), return_index=True)
        self._derive(int(steps[0]), int(steps[-1]))
        firsts, columns = table.instants[rows], [without_states(table)]
        for meter in deriver.meters:
            values_name, state_name = meter.derive.columns(meter.name)
            if not lost.isdisjoint(site.rests_on[meter.name]):
                values = [
                    self._values.get(step, {}).pop(meter.name, np.nan)
                    / abs(deriver.factors(meter, grid.instant(step))[0]) ** meter.derive.power
                    for step in steps.tolist()
                ]
                columns.append(_column(values_name, firsts, np.array(values)))
            state = meter.state(*deriver.factors(meter, grid.instant(int(steps[-1]))))
            columns.append(_column(state_name, firsts[-1] + np.arange(len(state)), state))
        return overlaid(columns)

    def _derive(self, first: int, last: int) -> None:
        """To the end of the `last` step, which may lie in later pages."""
        grid, step = self._grid, None
        self._values = {each: own for each, own in self._values.items() if each >= first}
        for table in self._read(self._until, end := grid.instant(last + 1)):
            block = calibrated(table, self._site, self._calibration, Counter())
            for following, rows in block.by_step(grid):
                if step is not None and step < following:
                    self._close(step)
                for deriver in self._derivers:
                    deriver.add(rows, grid)
                step = following
        if step is not None:
            self._close(step)
        self._until = end

    def _close(self, step: int) -> None:
        """Note the values that no page has yet: of struck readings too, if there are no others."""
        kept = {meter.name for meter in self._deriver.meters if step in meter.kept}
        self._values[step] = {
            name: value
            for deriver in reversed(self._derivers)
            for name, value in deriver.measures(step, self._grid).items()
            if name not in kept and not np.isnan(value)
        }


def value_columns(site: Site) -> dict[str, list[str]]:
    """Those that a thinned record may have for each derived channel."""
    return {
        name: [derive.columns(each)[0] for each in (name, *site.channels[name].formerly)]
        for name, derive in site.derived.items()
    }


def voiding_values(
    table: Table, replaced: np.ndarray, stored: Table, site: Site, grid: Grid
) -> Iterator[Table]:
    """What takes away the values that were derived in the steps of the table's `replaced` cells."""
    for name, columns in value_columns(site).items():
        is_input = [site.renamed.get(each, each) in site.rests_on[name] for each in table.names]
        steps, own = _steps(table, grid)[(replaced & is_input).any(axis=1)], stored.columns(columns)
        void = np.isin(_steps(own, grid), steps)[:, None] & ~np.isnan(own.values)
        own = own._replace(values=np.where(void, 0, np.nan), weights=np.where(void, 0.0, 1))
        yield own.rows(void.any(axis=1))


def without_states(table: Table) -> Table:
    """A page needs only those of its last step."""
    if not (states := [name for name in table.names if is_state_column(name)]):
        return table
    rest = table.columns([name for name in table.names if name not in states])
    is_state = ~np.isnan(table.columns(states).values).all(axis=1)
    is_state[1:] &= np.diff(table.instants) == 1  # the first is a row of the step's own
    is_state[0] = False
    return rest.rows(~is_state | ~np.isnan(rest.values).all(axis=1))


def _steps(table: Table, grid: Grid) -> np.ndarray:
    return (table.instants - grid.phase) // grid.interval


def _column(name: str, instants: np.ndarray, values: np.ndarray) -> Table:
    column = Table(instants, (name,), values[:, None], np.full((len(values), 1), _DERIVED))
    return column.rows(~np.isnan(values))
