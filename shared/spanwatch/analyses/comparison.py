"""`compare`: the monitor beside the published models, on later readings than any was fitted to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd

from spanwatch.analyses import peers, search
from spanwatch.analyses.learner import Learner, follow_traffic, r_squared
from spanwatch.analyses.record import ScreenedRecord, check_names
from spanwatch.analyses.screening import screen
from spanwatch.common.errors import InputError
from spanwatch.formats import Stream
from spanwatch.monitor.predict.training import BY_DRIVERS, MIN_ROWS
from spanwatch.replay import Progress
from spanwatch.site.schema import RESPONSES, Site

DEFAULT, ALONE, ARIMA = "spanwatch", "tuned ensemble", "ARIMA"
ONE_STEP, BLIND = TASKS = ("one step", "blind")
TRAINING_SHARE, BY_DEFAULT, MIN_TESTED = 0.8, 3, 5
_KINDS = (*RESPONSES, "traffic")

Predictions = dict[tuple[str, str], np.ndarray]  # by task and model, for each row from the split on


@dataclass
class Comparison:
    record: ScreenedRecord
    scores: pd.DataFrame  # channel, task, model, r2, rmse, mae, unit, readings, start
    predictions: pd.DataFrame  # time, channel, task, measured, and a column a model
    notes: list[str]


def compare(
    site: Site,
    readings: pd.DataFrame | Stream,
    channels: Sequence[str] = (),
    test_from: datetime | None = None,
    trials: int = 20,
    progress: Progress = lambda share: None,
) -> Comparison:
    """Fit to the readings before `test_from` (by default the first 80%) and score on the rest.

    In the task `one step` a model has the drivers, the neighbours and the channel's own past.
    In `blind` it has only the drivers. With 0 `trials` the tuned ensemble is left out.
    """
    check_names(site, channels, _KINDS)
    record = screen(site, readings, lambda share: progress(0.1 * share))
    names, notes = record.choose(channels, _KINDS, BY_DEFAULT), []
    tick = search.ticker(progress, 0.1, len(TASKS) * len(names) * (trials + 3))
    scores, tables = [], []
    for name in names:
        split = _split(record, name, test_from)
        tested, predictions = _predict(record, name, split, trials, tick)
        actual, unit = record.series(name)[tested], site.channels[name].unit
        if (ONE_STEP, DEFAULT) not in predictions:
            notes.append(f"The monitor would still be learning {name}, so it has no score there.")
        for task in TASKS:
            own = {model: p[tested - split] for (t, model), p in predictions.items() if t == task}
            leading = {"time": record.times[tested], "channel": name, "task": task}
            tables.append(pd.DataFrame(leading | {"measured": actual} | own))
            scores += [
                {"channel": name, "task": task, "model": model}
                | _score(actual, predicted)
                | {"unit": unit, "readings": len(tested), "start": record.times[split]}
                for model, predicted in own.items()
            ]
    return Comparison(record, pd.DataFrame(scores), pd.concat(tables, ignore_index=True), notes)


def _split(record: ScreenedRecord, name: str, test_from: datetime | None) -> int:
    """The first row of the test period."""
    read = record.read_at(name)
    if test_from is None:
        return int(read[round(TRAINING_SHARE * len(read))])
    moment = test_from if test_from.tzinfo else test_from.replace(tzinfo=record.site.bridge.zone)
    return int(record.times.searchsorted(moment))


def _score(actual: np.ndarray, predicted: np.ndarray) -> dict[str, object]:
    errors = actual - predicted
    rmse = np.sqrt(np.mean(errors**2))
    return {"r2": r_squared(actual, predicted), "rmse": rmse, "mae": np.mean(abs(errors))}


def _predict(
    record: ScreenedRecord, name: str, split: int, trials: int, tick: Callable[[], object]
) -> tuple[np.ndarray, Predictions]:
    """The rows to score, which are the same for every model, and the predictions."""
    values, learner = record.series(name), Learner(record, split)
    is_response = record.site.channels[name].is_response
    drivers = learner.drivers(name) if is_response else []
    neighbours = learner.neighbours(name) if is_response else []
    rows = record.teaching(name, drivers)
    training, tested = rows[rows < split][1:], rows[rows >= split]
    if len(training) < MIN_ROWS // 2 or len(tested) < MIN_TESTED:
        raise InputError(
            f'"{name}" has {len(training):,} usable readings before the test period and '
            f"{len(tested):,} in it; it needs {MIN_ROWS // 2} and {MIN_TESTED}. The record runs "
            f"from {record.times[0]:%Y-%m-%d} to {record.times[-1]:%Y-%m-%d}"
        )

    predictions: Predictions = {}
    if not is_response:
        hidden = np.where(np.arange(len(values)) < split, values, np.nan)
        followed = [follow_traffic(record, name, v)["expected"][split:] for v in (values, hidden)]
        if np.isfinite(followed[1]).all():
            predictions[ONE_STEP, DEFAULT], predictions[BLIND, DEFAULT] = followed
    elif views := learner.fit(name, drivers, neighbours):
        predictions[ONE_STEP, DEFAULT] = learner.one_step(name)
        predictions[BLIND, DEFAULT] = views[BY_DRIVERS].ahead(record.rows[split:])

    weather = peers.weather_inputs(record, name, drivers), np.zeros(len(values))
    tasks = {ONE_STEP: peers.one_step_inputs(record, name, drivers, neighbours), BLIND: weather}
    for task, (inputs, base) in tasks.items():
        x, y, later = inputs[training], (values - base)[training], inputs[split:]
        if trials:
            best = search.search_alone(x, y, trials, tick).best
            predictions[task, ALONE] = base[split:] + search.predict_alone(best, x, y, later)
        for label, regressor in peers.regressors().items():
            predictions[task, label] = base[split:] + peers.fit_and_predict(regressor, x, y, later)
            tick()
    predictions[ONE_STEP, ARIMA], predictions[BLIND, ARIMA] = peers.arima(record, name, split)
    return tested, predictions
