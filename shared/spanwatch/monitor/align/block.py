"""A block of readings: a caller's frame, checked, calibrated and with its calculated channels."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from spanwatch.common.compiled import Array
from spanwatch.common.errors import InputError
from spanwatch.monitor.align.calibration import Calibration
from spanwatch.monitor.align.table import Table
from spanwatch.monitor.screening.status import SENTINEL
from spanwatch.site.schema import Site


@dataclass
class Block:
    instants: Array
    columns: Array  # the site's index of each column
    values: Array  # row × column
    rejected: Array  # row × column: a status, or 0
    unscreened: Array | None = None  # the values with impossible ones left in, if there are any
    weights: Array | None = None  # how many readings each value stands for, if not one

    def __len__(self) -> int:
        return len(self.instants)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        extras = (None if each is None else each[rows] for each in (self.unscreened, self.weights))
        values, rejected = self.values[rows], self.rejected[rows]
        return type(self)(self.instants[rows], self.columns, values, rejected, *extras)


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
    """A formula is not worked out row by row from weighted values, which are no real rows."""
    table = table.of_site(site)
    columns = _indices(site, list(table.names))
    values, rejected = calibration.apply(site, table.instants, table.values, columns)
    screened = np.where(rejected, np.nan, values) if rejected.any() else values
    block = Block(table.instants, columns, screened, rejected, weights=table.weights)
    block = with_formulas(block, site, calibration) if table.weights is None else block
    if count := int(np.count_nonzero(block.rejected)):
        counts["rejected"] += count
        block.unscreened = block.values.copy()
        block.unscreened[:, : len(columns)] = np.where(rejected == SENTINEL, np.nan, values)
    return block


def with_formulas(block: Block, site: Site, calibration: Calibration) -> Block:
    """With each calculated channel whose inputs it has."""
    if not site.formulas:
        return block
    names, values, rejected = [site.names[i] for i in block.columns], block.values, block.rejected
    for name, formula in site.formulas.items():
        if set(names).issuperset(formula.inputs):
            result = formula({used: values[:, names.index(used)] for used in formula.inputs})
            own = _indices(site, [name])
            column, why = calibration.apply(site, block.instants, result[:, None], own)
            column[why > 0] = np.nan
            values, rejected = np.hstack([values, column]), np.hstack([rejected, why])
            names.append(name)
    return Block(block.instants, _indices(site, names), values, rejected)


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
