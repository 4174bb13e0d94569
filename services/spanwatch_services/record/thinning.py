"""Once its retention has passed, keep of a step only what its results rest on.

Three weighted values stand for any number of readings: the lowest, the mean and the highest. Their
weights give the same count, sum and sum of squares, under any later scale and offset.
"""

from itertools import pairwise

import numpy as np

from spanwatch.common.grid import Grid
from spanwatch.derive.spectrum import FAST_SPACING, is_fast
from spanwatch.monitor.align.calibration import Calibration
from spanwatch.monitor.align.table import Table
from spanwatch.site.derive import is_kept_column
from spanwatch.site.schema import Site

KEPT = 3  # readings of a step and channel, up to which they stay as they are
_TINY = 1e-12  # a weight that only keeps an extreme


def fast_columns(table: Table) -> list[str]:
    """Those with raw readings that come at 2 Hz or more."""
    if len(table.instants) < 2 or np.diff(table.instants).min() > FAST_SPACING:
        return []
    is_raw = ~np.isnan(table.values) & (True if table.weights is None else table.weights == 1)
    columns = zip(table.names, is_raw.T, strict=True)
    return [name for name, rows in columns if is_fast(table.instants[rows])]


def summarised_columns(table: Table) -> list[str]:
    if table.weights is None:
        return []
    is_summary = (table.weights != 1) & ~np.isnan(table.values)
    return [name for name, rows in zip(table.names, is_summary.T, strict=True) if rows.any()]


def thinned(table: Table, site: Site, grid: Grid, only_fast: bool = False) -> Table:
    values = table.values.copy()
    weights = np.ones(values.shape) if table.weights is None else table.weights.copy()
    present = [site.renamed.get(name, name) for name in table.names]
    known = [place for place, name in enumerate(present) if name in site.measured]
    indices = np.array([site.index[present[place]] for place in known], np.int64)
    fast = fast_columns(table)
    chosen = {*fast, *summarised_columns(table)} if only_fast else set(table.names)
    # Directions stay, as they have no mean of that kind.
    chosen -= {table.names[p] for p in known if _is_direction(site, present[p])}
    is_chosen = [name in chosen and not is_kept_column(name) for name in table.names]
    sound = _sound(table, known, indices, site) & is_chosen
    unsound = ~np.isnan(values) & ~sound & is_chosen & [name in fast for name in table.names]
    steps = (table.instants - grid.phase) // grid.interval
    # A step in which a gauge is replaced has readings of two kinds.
    mixed = [grid.step_of(f[0]) for c in site.channels.values() for f in c.dated_factors]
    for start, stop in pairwise([0, *(np.flatnonzero(np.diff(steps)) + 1), len(steps)]):
        if stop - start > KEPT and steps[start] not in mixed:
            if (codes := unsound[start:stop]).any():  # a dead gauge may send nothing else
                values[start:stop][codes & (codes.cumsum(axis=0) > KEPT)] = np.nan
            _thin_step(values[start:stop], weights[start:stop], sound[start:stop])
    if (weights == 1).all() and not unsound.any():
        return table
    is_kept = ~np.isnan(values).all(axis=1) | (np.diff(steps, prepend=steps[0] - 1) > 0)
    return Table(table.instants, table.names, values, weights).rows(is_kept)


def is_summed(table: Table, stored: Table, grid: Grid) -> np.ndarray:
    """Which of the table's cells lie in a step of which only the summary is stored."""
    summed = np.zeros(table.values.shape, bool)
    if stored.weights is not None:
        steps, own = ((each.instants - grid.phase) // grid.interval for each in (stored, table))
        for place, name in enumerate(table.names):
            if name in stored.names:
                weights = stored.weights[:, stored.names.index(name)]
                summed[:, place] = np.isin(own, steps[(weights != 1) & (weights != 0)])
    return summed


def voiding(table: Table, stored: Table, grid: Grid) -> Table:
    """What takes away the summaries of the steps for which the table has values."""
    stored = stored.columns(table.names)
    given = table.columns(stored.names)
    marks = given._replace(weights=np.where(np.isnan(given.values), 1, _TINY))
    void = is_summed(stored, marks, grid) & is_summed(stored, stored, grid)
    return stored._replace(values=np.where(void, 0, np.nan), weights=np.where(void, 0.0, 1))


def _is_direction(site: Site, name: str) -> bool:
    return site.channels[name].combined_by == "direction"


def _sound(table: Table, known: list[int], indices: np.ndarray, site: Site) -> np.ndarray:
    """The values that are neither error codes nor impossible."""
    sound = np.isfinite(table.values)
    raw = table.values[:, known]
    values, rejected = Calibration.new(site).apply(site, table.instants, raw, indices)
    channels = [site.channels[site.names[index]] for index in indices]
    low, high = np.array([c.range or (-np.inf, np.inf) for c in channels]).reshape(-1, 2).T
    sound[:, known] &= (rejected == 0) & ~(values < low) & ~(values > high)
    return sound


def _thin_step(values: np.ndarray, weights: np.ndarray, sound: np.ndarray) -> None:
    many = np.flatnonzero(sound.sum(axis=0) > KEPT)
    own, shares = np.where(sound, values, np.nan)[:, many], (weights * sound)[:, many]
    count, low, high = shares.sum(axis=0), np.nanmin(own, axis=0), np.nanmax(own, axis=0)
    mean = np.clip(np.nansum(own * shares, axis=0) / count, low, high)
    squares = np.nansum((own - mean) ** 2 * shares, axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        ends = np.nan_to_num(squares / (high - low) / [mean - low, high - mean], posinf=0)
    values[:, many], weights[:, many] = np.nan, 1
    values[:KEPT, many] = low, mean, high
    weights[:KEPT, many] = np.maximum([ends[0], count - ends.sum(axis=0), ends[1]], _TINY)
