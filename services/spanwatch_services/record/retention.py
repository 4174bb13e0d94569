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
from spanwatch.site.schema import Site
from spanwatch_services.record.head import Page
from spanwatch_services.record.tables import overlaid
from spanwatch_services.record.thinning import summarised_columns

_DERIVED = 0.5  # the weight of a kept value: any but 1 says that it is no reading


class Expiry(NamedTuple):
    """The times of arrival before which raw readings are no longer kept."""

    slow: float
    fast: float

    def is_due(self, page: Page) -> bool:
        return not page.is_spent and page.received < (self.fast if page.is_fast else self.slow)


class Keeper:
    """Derives the steps of pages that are being thinned, in order, as the monitor did."""

    def __init__(self, site: Site, grid: Grid, read: Callable[[int, int], Iterator[Table]]) -> None:
        self._site, self._grid, self._read, self._until = site, grid, read, NEVER
        self._deriver, self._calibration = Deriver.new(site, site.derived), Calibration.new(site)
        self._values: dict[int, dict[str, float]] = {}  # by step; those not yet kept

    def skip_to(self, last: int) -> None:
        """The last instant of a page that was thinned before, whose last step has the states."""
        self._until = max(self._until, self._grid.floor(last))

    def with_derived(self, table: Table) -> Table:
        """A thinned page, with what the readings that it has lost came to.

        Its last step also bears what each channel carries over, a number to a nanosecond.
        """
        site, grid, deriver = self._site, self._grid, self._deriver
        if not site.derived:
            return table
        lost = {site.renamed.get(name, name) for name in summarised_columns(table)}
        steps, rows = np.unique((table.instants - grid.phase) // grid.interval, return_index=True)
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
        grid, deriver, step = self._grid, self._deriver, None
        self._values = {each: own for each, own in self._values.items() if each >= first}
        for table in self._read(self._until, end := grid.instant(last + 1)):
            block = calibrated(table, self._site, self._calibration, Counter())
            for following, rows in block.by_step(grid):
                if step is not None and step < following:
                    self._values[step] = deriver.measures(step, grid)
                deriver.add(rows, grid)
                step = following
        if step is not None:
            self._values[step] = deriver.measures(step, grid)
        self._until = end


def without_states(table: Table) -> Table:
    """A page needs only those of its last step."""
    if not (states := [name for name in table.names if name.endswith("#state")]):
        return table
    rest = table.columns([name for name in table.names if name not in states])
    is_state = ~np.isnan(table.columns(states).values).all(axis=1)
    is_state[1:] &= np.diff(table.instants) == 1  # the first is a row of the step's own
    is_state[0] = False
    return rest.rows(~is_state | ~np.isnan(rest.values).all(axis=1))


def _column(name: str, instants: np.ndarray, values: np.ndarray) -> Table:
    column = Table(instants, (name,), values[:, None], np.full((len(values), 1), _DERIVED))
    return column.rows(~np.isnan(values))
