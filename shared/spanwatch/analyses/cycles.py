"""One channel by itself: its trend and cycles, its autocorrelation, and an ARIMA order."""

from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter1d

from spanwatch.analyses.record import ScreenedRecord
from spanwatch.common.grid import Grid

CYCLES = {"daily": 24, "weekly": 7 * 24, "yearly": 8766}  # hours
LAGS, HIGHEST_ORDER, ORDER_ROWS = 48, 4, 2000


def moving_mean(values: np.ndarray, window: int) -> np.ndarray:
    """Centred, over the values that are there; NaN where there are none."""
    known = np.isfinite(values)
    if not known.any():
        return values.copy()
    centre = values[known].mean()
    total, share = (
        uniform_filter1d(part, window, mode="constant")
        for part in (np.where(known, values - centre, 0), 1.0 * known)
    )
    return centre + total / np.where(share > 0.5 / window, share, np.nan)


def decompose(record: ScreenedRecord, name: str) -> pd.DataFrame:
    """The channel as trend + cycles + remainder, by the classical additive method.

    A cycle is taken out if the record spans two of it, with four readings in each.
    """
    values, grid, read = record.series(name), record.context.grid, record.read_at(name)
    spacing, span = grid.hours * record.cadence(name), grid.hours * np.ptp(read)
    # Traffic keeps to the clocks; the sun does not.
    by_clock = record.site.channels[name].kind == "traffic"
    times = record.times.tz_convert(record.site.bridge.zone if by_clock else "UTC")
    minutes = times.tz_localize(None).to_numpy("datetime64[m]").astype(np.int64)
    left, window, parts = values, len(values) // 4 + 1, {}
    for cycle, hours in CYCLES.items():
        if 4 * spacing <= hours <= span / 2:
            window = grid.steps(hours)
            slots = min(round(hours / spacing), 24 if cycle == "yearly" else hours * 6)
            phases = minutes % (60 * hours) * slots // (60 * hours)
            swings = pd.Series(left - moving_mean(left, window))
            parts[cycle] = swings.groupby(phases).transform("mean").fillna(0).to_numpy()
            parts[cycle] = parts[cycle] - parts[cycle][read].mean()
            left = left - parts[cycle]
    trend = moving_mean(left, window)
    columns = {"value": values, "trend": trend, **parts, "remainder": left - trend}
    return pd.DataFrame(columns, record.times)


def variance_shares(parts: pd.DataFrame) -> dict[str, float]:
    variances = parts.dropna().drop(columns="value").var()
    return {str(part): share for part, share in (variances / variances.sum()).items()}


class Correlogram(NamedTuple):
    table: pd.DataFrame  # lag, acf and pacf, of the differenced series
    critical: float
    order: tuple[int, int, int]
    season: str  # the cycle that was differenced first, if any


def correlogram(record: ScreenedRecord, name: str) -> Correlogram:
    """Difference out a strong cycle, and then any wander; describe what is left."""
    from statsmodels.tsa.stattools import levinson_durbin

    values, season = record.series(name), ""
    if record.cadence(name) > 1:  # a slow logger: a lag is one of its readings
        values = values[record.read_at(name)]
    elif season := _season(values, record.context.grid):
        period = record.context.grid.steps(CYCLES[season])
        values = values[period:] - values[:-period]
    lags = min(LAGS, len(values) // 4)
    acf = _acf(values, max(lags, 10))
    differences = int(acf[1] > 0.9 or acf[10] > 0.5)
    values = np.diff(values, differences)
    acf, known = _acf(values, lags), values[np.isfinite(values)]
    pacf = levinson_durbin(acf, lags, isacov=True)[2]
    table = pd.DataFrame({"lag": range(lags + 1), "acf": acf, "pacf": pacf})[1:]
    p, q = _arma_order(known[-ORDER_ROWS:])
    return Correlogram(table, 1.96 / np.sqrt(max(len(known), 1)), (p, differences, q), season)


def _season(values: np.ndarray, grid: Grid) -> str:
    """The cycle, if any, whose last round says most of the channel's changes."""
    changes, season, best = pd.Series(values).diff(), "", 0.45
    for cycle in ("daily", "weekly"):
        period = grid.steps(CYCLES[cycle])
        pairs = pd.concat([changes, changes.shift(period)], axis="columns")
        likeness = pairs.corr(min_periods=max(2 * period, 24)).to_numpy()[0, 1]
        if period >= 4 and likeness > best + 0.05:  # below a half, differencing adds variance
            season, best = cycle, likeness
    return season


def _arma_order(values: np.ndarray) -> tuple[int, int]:
    """The least BIC among Hannan and Rissanen's regressions, which all share one long AR fit."""
    from statsmodels.tsa.tsatools import lagmat

    highest = min(HIGHEST_ORDER, len(values) // 20)
    if not highest or not values.std():
        return 0, 0
    series = ((values - values.mean()) / values.std()).clip(-5, 5)
    past = lagmat(series, 5 * highest)
    shocks = lagmat(series - past @ np.linalg.lstsq(past, series)[0], highest)

    def bic(order: tuple[int, ...]) -> float:
        x = np.hstack([past[:, : order[0]], shocks[:, : order[1]]])
        left = series - x @ np.linalg.lstsq(x.T @ x, x.T @ series)[0]
        return len(left) * np.log(left @ left + 1e-300) + sum(order) * np.log(len(left))

    return min(product(range(highest + 1), range(highest + 1)), key=bic)


def _acf(values: np.ndarray, lags: int) -> np.ndarray:
    from statsmodels.tsa.stattools import acf

    known = values[np.isfinite(values)]
    if len(known) < 4 or not known.std():
        return np.eye(lags + 1)[0]
    return acf(values, nlags=lags, missing="conservative")
