"""How channels move with each other, and with temperature."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from spanwatch.analyses.cycles import moving_mean
from spanwatch.analyses.learner import r_squared
from spanwatch.analyses.record import ScreenedRecord
from spanwatch.monitor.predict.training import MIN_ROWS

GROUP_SIZE = 4  # the Forth Road Bridge study used three sensors and the traffic
COVERED = 0.7  # of a channel's readings, for which a predictor must have its own
WORTH_ADDING = 0.05  # of the variance that is still unexplained


def sample(count: int, most: int) -> np.ndarray:
    """Up to `most` of `count` rows in order; at random, so as not to lock on to a time of day."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, most), replace=False))


def correlations(record: ScreenedRecord, names: list[str]) -> pd.DataFrame:
    """Pearson's r for each pair of channels, over the steps that have both."""
    rows = np.flatnonzero(np.isfinite(record.values).any(axis=1))
    rows = rows[sample(len(rows), 20_000)]
    table = pd.DataFrame({name: record.series(name)[rows] for name in names})
    return table.corr(min_periods=MIN_ROWS // 2)


def best_group(table: np.ndarray, target: np.ndarray) -> list[int]:
    """The columns that together best predict `target`, added one by one while each helps."""
    known = np.isfinite(table)
    usable = np.flatnonzero(known.mean(axis=0) >= COVERED)
    columns, known = table[:, usable], known[:, usable]
    columns = np.where(known, columns - columns.mean(axis=0, where=known), 0)
    sizes = np.einsum("ij,ij->j", columns, columns)  # squared, of what the group cannot explain
    left, floor = target - target.mean(), 1e-9 * sizes + 1e-300
    enough = max(WORTH_ADDING, 2 * np.log(len(usable) + 2) / len(target))  # more than luck gives
    group: list[int] = []
    directions = np.empty((0, len(target)))  # orthonormal, spanning the group
    while len(group) < min(GROUP_SIZE, len(usable)):
        gains = (left @ columns) ** 2 / np.maximum(sizes, floor)
        best = int(gains.argmax())
        if gains[best] <= max(enough * (left @ left), 1e-12 * len(left) * target.var()):
            break
        group.append(int(usable[best]))
        direction = columns[:, best] - directions @ columns[:, best] @ directions
        direction /= np.linalg.norm(direction)
        directions = np.vstack([directions, direction])
        left, sizes = left - direction * (direction @ left), sizes - (direction @ columns) ** 2
    return group


def regress(table: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Least squares on the complete rows, and its prediction for every row; NaN if too few."""
    rows = np.flatnonzero(np.isfinite(table).all(axis=1) & np.isfinite(target))
    if len(rows) < 3 * (table.shape[1] + 1):
        return np.full(len(target), np.nan)
    rows = rows[sample(len(rows), 10_000)]
    centre, scale, mean = table[rows].mean(axis=0), table[rows].std(axis=0), target[rows].mean()
    scale[scale == 0] = 1
    slopes = np.linalg.lstsq((table[rows] - centre) / scale, target[rows] - mean, rcond=1e-4)[0]
    return (table - centre) @ (slopes / scale) + mean


def predictors(record: ScreenedRecord, name: str) -> tuple[list[str], float, float]:
    """The best group on the first 70% of a channel's readings; its R² there, and on the rest."""
    names, rows = record.others(name), record.read_at(name)
    rows = rows[sample(len(rows), 3000)]
    table = record.values[np.ix_(rows, [record.site.index[other] for other in names])]
    target, early = record.series(name)[rows], np.arange(len(rows)) < 0.7 * len(rows)
    group = best_group(table[early], target[early])
    if not group:
        return [], np.nan, np.nan
    predicted = regress(table[:, group], np.where(early, target, np.nan))
    parts = (part & np.isfinite(predicted) for part in (early, ~early))
    fitted, later = (r_squared(target[part], predicted[part]) for part in parts)
    return [names[column] for column in group], fitted, later


class Lag(NamedTuple):
    thermometer: str
    steps: int  # by which the response follows it; negative if the response leads
    correlation: float  # of their swings, at that lag


class ThermalLags:
    """Finds the thermometer that a response's swings follow most closely, and how late.

    With several readings a day the swings are those about a weekly mean; otherwise, the seasons.
    """

    def __init__(self, record: ScreenedRecord) -> None:
        self._record, self._names = record, record.usable("temperature")
        self._thermometers: dict[int, list[np.ndarray]] = {}

    def find(self, name: str) -> Lag | None:
        from scipy.signal import correlate

        record, grid = self._record, self._record.context.grid
        daily = grid.hours * record.cadence(name) <= 6
        window, longest = (7 * 24, 18) if daily else (2 * 8766, 120 * 24)
        window, longest = grid.steps(window), min(grid.steps(longest), len(record.rows) // 5)
        if window not in self._thermometers:
            self._thermometers[window] = [_swings(record.celsius(n), window) for n in self._names]
        swings, thermometers = _swings(record.series(name), window), self._thermometers[window]
        likeness = [abs(_correlation(swings, each, 0)) for each in thermometers]
        if not any(likeness):
            return None
        best = int(np.argmax(likeness))
        lags = np.arange(-(longest // 3), longest + 1)
        pairs, products = (
            correlate(a, b)[len(swings) - 1 + lags]
            for a, b in (
                (1.0 * np.isfinite(swings), 1.0 * np.isfinite(thermometers[best])),
                (np.nan_to_num(swings), np.nan_to_num(thermometers[best])),
            )
        )
        # Few pairs at some lag, as between satellite passes, could correlate by luck.
        rough = abs(products) / np.maximum(pairs, 1) * (pairs >= 0.7 * pairs[lags == 0])
        near = lags[abs(lags - lags[rough.argmax()]) <= 3].tolist()
        near = [lag for lag in near if rough[lag - lags[0]]] or [0]
        found = {lag: _correlation(swings, thermometers[best], lag) for lag in near}
        lag = max(found, key=lambda lag: abs(found[lag]))
        return Lag(self._names[best], lag, found[lag])


def _swings(values: np.ndarray, window: int) -> np.ndarray:
    return values - moving_mean(values, window)


def _correlation(later: np.ndarray, earlier: np.ndarray, lag: int) -> float:
    if lag < 0:
        return _correlation(earlier, later, -lag)
    a, b = later[lag:], earlier[: len(earlier) - lag]
    both = np.isfinite(a) & np.isfinite(b)
    if both.sum() < MIN_ROWS // 2:
        return 0.0
    a, b = a[both] - a[both].mean(), b[both] - b[both].mean()
    return float(a @ b / (np.sqrt((a @ a) * (b @ b)) + 1e-300))
