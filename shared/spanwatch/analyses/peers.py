"""The published models that the monitor is set beside, and the inputs that they are given."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from spanwatch.analyses.record import ScreenedRecord
from spanwatch.analyses.relations import sample
from spanwatch.monitor.predict.drivers import NOW, TREND

MAX_ROWS = 5000  # that a regressor is fitted to
ARIMA_ORDER, ARIMA_ROWS = (2, 1, 4), 2000  # the Forth Road Bridge study's order
_PACES = (NOW, 2, 3)  # of a driver's memory: now, and averaged over hours and over a day


def weather_inputs(record: ScreenedRecord, name: str, drivers: list[int]) -> np.ndarray:
    """Step × input: the drivers, and the time of day and week if readings come that often."""
    hours = record.context.grid.hours * record.cadence(name)
    paces = _PACES if record.cadence(name) < 2 or hours <= 24 else (NOW,)
    felt = [record.rows["memory"][:, driver, pace] for driver in drivers for pace in paces]
    calendar = record.rows["calendar"][:, : TREND if hours <= 24 or not felt else 0]
    return np.column_stack([*felt, calendar])


def one_step_inputs(
    record: ScreenedRecord, name: str, drivers: list[int], neighbours: list[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Inputs for the change since the channel's last reading, and that reading, for each step."""
    grid, values = record.context.grid, pd.Series(record.series(name))
    read_before = pd.Series(np.arange(len(values))).where(values.notna()).ffill().shift()
    before, held = read_before.fillna(0).to_numpy(int), values.ffill()
    last, change = held.shift(), held.diff().where(values.notna())
    own = [change.ffill().shift(), last.fillna(values.dropna().iloc[0])]
    for period in (grid.steps(24, at_least=2), grid.steps(7 * 24, at_least=3)):
        own += [held.diff().shift(period), held.shift(period) - last]
    others = pd.DataFrame(record.rows["values"][:, neighbours]).ffill().to_numpy()
    moving = np.hstack([record.rows["memory"][:, drivers, NOW], others])
    columns = [weather_inputs(record, name, drivers), moving - moving[before], *own]
    return np.nan_to_num(np.column_stack(columns)).astype(np.float32), last.to_numpy()


def regressors() -> dict[str, Any]:
    """As the Forth study set them: ten trees, and two hidden layers of 100 neurons."""
    from sklearn.ensemble import RandomForestRegressor
    from sklearn.linear_model import LinearRegression
    from sklearn.neural_network import MLPRegressor

    return {
        "random forest": RandomForestRegressor(10, random_state=0),
        "neural network": MLPRegressor(hidden_layer_sizes=(100, 100), random_state=0),
        "linear regression": LinearRegression(),
    }


def fit_and_predict(regressor: Any, x: np.ndarray, y: np.ndarray, later: np.ndarray) -> np.ndarray:
    """Fit to standardised inputs and target, and predict for the `later` inputs."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.preprocessing import StandardScaler

    rows = sample(len(y), MAX_ROWS)
    scaler, mean, spread = StandardScaler().fit(x[rows].astype(float)), y.mean(), y.std() or 1.0
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        regressor.fit(scaler.transform(x[rows].astype(float)), (y[rows] - mean) / spread)
    return regressor.predict(scaler.transform(later.astype(float))) * spread + mean


def arima(record: ScreenedRecord, name: str, split: int) -> tuple[np.ndarray, np.ndarray]:
    """From the row `split` on: forecasts one step ahead, and forecasts all made at the split.

    Traffic is first differenced by a week, as in the Forth study.
    """
    from statsmodels.tsa.arima.model import ARIMA

    values, week = record.series(name), record.context.grid.steps(7 * 24)
    bases = np.zeros((2, len(values)))
    if record.site.channels[name].kind == "traffic" and split > 2 * week:
        slots = np.arange(len(values)) % week
        for base, seen in zip(bases, (len(values), split), strict=True):
            known = pd.Series(values[:seen]).reindex(range(len(values)))
            usual = known.groupby(slots).ffill().shift(week)
            base[:] = usual.fillna(np.nanmean(values[:split]))
    series = values - bases[0]
    rows = np.flatnonzero(np.isfinite(series))
    early, late = rows[rows < split][-ARIMA_ROWS:], rows[rows >= split]
    mean, spread = series[early].mean(), np.diff(series[early]).std() or 1.0
    with warnings.catch_warnings(action="ignore"):  # it warns of its own starting values
        fit = ARIMA((series[early] - mean) / spread, order=ARIMA_ORDER).fit(cov_type="none")
        ahead = fit.extend((series[late] - mean) / spread).fittedvalues, fit.forecast(len(late))
    forecasts = np.full(bases.shape, np.nan)
    forecasts[:, late] = np.array(ahead) * spread + mean + bases[:, late]
    return forecasts[0, split:], forecasts[1, split:]
