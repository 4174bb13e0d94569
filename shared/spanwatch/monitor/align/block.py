"""A block of readings: a caller's frame, checked, calibrated and with its calculated channels."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from spanwatch.common.compiled import Array
from spanwatch.common.errors import InputError
from spanwatch.common.grid import Grid
from spanwatch.monitor.align.calibration import Calibration
from spanwatch.monitor.align.table import Table
from spanwatch.monitor.screening.status import SENTINEL
from spanwatch.site.derive import is_kept_column
from spanwatch.site.schema import Site


@dataclass
class Block:
    instants: Array
    columns: Array  # the site's index of each column
    values: Array  # row × column
    rejected: Array  # row × column: a status, or 0
    unscreened: Array | None = None  # the values with impossible ones left in, if there are any
    weights: Array | None = None  # how many readings each value stands for, if not one
    kept: dict[str, Array] = field(default_factory=dict)  # a thinned record's derived columns

    def __len__(self) -> int:
        return len(self.instants)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        unscreened, weights = (
            None if each is None else each[rows] for each in (self.unscreened, self.weights)
        )
        values, rejected = self.values[rows], self.rejected[rows]
        kept = {name: column[rows] for name, column in self.kept.items()}
        return type(self)(
            self.instants[rows], self.columns, values, rejected, unscreened, weights, kept
        )

    def by_step(self, grid: Grid) -> Iterator[tuple[int, Self]]:
        """Each run of rows in one step."""
        steps = (self.instants - grid.phase) // grid.interval
        starts = np.flatnonzero(np.diff(steps, prepend=steps[:1] - 1))
        for start, stop in pairwise([*starts, len(steps)]):
            yield int(steps[start]), self[start:stop]

    def kept_runs(self, name: str) -> list[np.ndarray]:
        """The values of a kept column, in runs whose rows are a nanosecond apart."""
        if name not in self.kept or not (given := ~np.isnan(self.kept[name])).any():
            return []
        cuts = np.flatnonzero(np.diff(self.instants[given]) > 1) + 1
        return np.split(self.kept[name][given], cuts)


def read_frame(
    frame: pd.DataFrame, site: Site, calibration: Calibration, counts: Counter[str]
) -> Block:
    """Raises InputError, before anything has changed, if the frame is not readings."""
    labels = frame.columns.tolist()
    names = [name for name in labels if site.renamed.get(name, name) in site.measured]
    if len(set(names)) < len(names):
        raise InputError(f'the column "{Counter(names).most_common(1)[0][0]}" appears twice')
    instants = _instants(frame.index, site)
    raw = _numbers(frame if len(names) == len(labels) else frame[names])
    counts["unknown_columns"] += len(labels) - len(names)
    return calibrated(Table(instants, tuple(names), raw), site, calibration, counts)


def calibrated(table: Table, site: Site, calibration: Calibration, counts: Counter[str]) -> Block:
    thinned = zip(table.names, table.values.T, strict=True) if table.weights is not None else ()
    kept = {name: column for name, column in thinned if is_kept_column(name)}
    table = table.of_site(site)
    columns = _indices(site, list(table.names))
    values, rejected = calibration.apply(site, table.instants, table.values, columns)
    screened = np.where(rejected, np.nan, values) if rejected.any() else values
    block = Block(table.instants, columns, screened, rejected, weights=table.weights)
    block = with_formulas(block, site, calibration)
    block.kept = kept
    if count := int(np.count_nonzero(block.rejected)):
        counts["rejected"] += count
        block.unscreened = block.values.copy()
        block.unscreened[:, : len(columns)] = np.where(rejected == SENTINEL, np.nan, values)
    return block


def with_formulas(block: Block, site: Site, calibration: Calibration) -> Block:
    """With each calculated channel whose inputs it has. Weighted values make no real rows."""
    if not site.formulas:
        return block
    names, values, rejected = [site.names[i] for i in block.columns], block.values, block.rejected
    weights = block.weights
    for name, formula in site.formulas.items():
        if set(names).issuperset(formula.inputs):
            result = formula({used: values[:, names.index(used)] for used in formula.inputs})
            if weights is not None:
                is_real = (weights[:, [names.index(used) for used in formula.inputs]] == 1).all(1)
                result = np.where(is_real, result, np.nan)
                weights = np.column_stack([weights, np.ones(len(weights))])
            own = _indices(site, [name])
            column, why = calibration.apply(site, block.instants, result[:, None], own)
            column[why > 0] = np.nan
            values, rejected = np.hstack([values, column]), np.hstack([rejected, why])
            names.append(name)
    return Block(block.instants, _indices(site, names), values, rejected, weights=weights)


def derived_block(
    instant: int, values: dict[str, float], site: Site, calibration: Calibration
) -> Block:
    """A step's derived values as a row, for the limits."""
    row = np.array([list(values.values())], float)
    block = Block(
        np.array([instant]), _indices(site, list(values)), row, np.zeros(row.shape, np.int8)
    )
    return with_formulas(block, site, calibration)


def _indices(site: Site, names: list[str]) -> np.ndarray:
    return np.array([site.index[name] for name in names], np.int64)


def _instants(index: pd.Index, site: Site) -> np.ndarray:
    if not len(index):
        return np.empty(0, np.int64)
    if not isinstance(index, pd.DatetimeIndex):
        raise InputError(f"readings need a DatetimeIndex, not a {type(index).__name__}")
    if index.hasnans:
        raise InputError(f"row {index.isna().argmax() + 1} of the readings has no time")
    try:
        aware = index if index.tz else index.tz_localize(site.bridge.zone)
        return aware.as_unit("ns").to_numpy("datetime64[ns]").astype(np.int64)
    except ValueError as error:
        raise InputError(f"cannot place the readings' times; give them in UTC: {error}") from None


def _numbers(frame: pd.DataFrame) -> np.ndarray:
    try:
        return frame.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError):
        unread = frame.apply(pd.to_numeric, errors="coerce").isna() & frame.notna()
        row, column = np.argwhere(unread.to_numpy())[0]
        raise InputError(
            f'column "{frame.columns[column]}" at {frame.index[row]}: '
            f"{frame.iloc[row, column]!r} is not a number"
        ) from None
