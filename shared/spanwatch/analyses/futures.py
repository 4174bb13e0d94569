"""Many equally likely futures of one channel, from which come its band and its chances.

Their errors are stretches of the channel's own past errors, so they last and swing as real ones do.
"""

from typing import NamedTuple

import numpy as np

from spanwatch.analyses.bridging import slow_level
from spanwatch.analyses.learner import follow_traffic
from spanwatch.analyses.model import Model
from spanwatch.analyses.record import ScreenedRecord
from spanwatch.analyses.scenarios import Scenario
from spanwatch.monitor.predict.drivers import HOURS_A_YEAR, NOW, SMOOTHED
from spanwatch.monitor.predict.features import TEMPERATURE

FUTURES = 1000
SLOPE_DOUBT = 0.2  # of the thermal coefficient, beyond the temperatures in the record


class Futures(NamedTuple):
    expected: np.ndarray
    paths: np.ndarray  # future × step


def seen_range(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """The coldest and warmest that the model was fitted to: now, and at each slower pace."""
    seen = _temperatures(model, model.record.rows[model.trained_on])
    return seen.min(axis=0), seen.max(axis=0)


def degrees_beyond(model: Model, scenario: Scenario) -> np.ndarray:
    """Member × step × pace: how far the scenario lies outside the range seen."""
    (coldest, warmest), felt = seen_range(model), _temperatures(model, scenario.members)
    return np.maximum(np.maximum(coldest - felt, felt - warmest), 0)


def _temperatures(model: Model, rows: np.ndarray) -> np.ndarray:
    inputs = model.fit.inputs
    thermometers = inputs["drivers"][: inputs["thermometer_count"]]
    return rows["memory"][..., thermometers, NOW:SMOOTHED].mean(axis=-2)


def _usual_degrees(model: Model) -> float:
    """The standard deviation of the temperatures that it was fitted to, or 1 °C if that is more."""
    return max(float(model.fit.data.table[:, TEMPERATURE].std()), 1.0)


def of_response(model: Model, scenario: Scenario) -> Futures:
    """Each future adds to one of the scenario's members a past error, and errors of slope."""
    record, inputs, rng = model.record, model.fit.inputs, np.random.default_rng(0)
    grid, members = record.context.grid, scenario.members
    rows = np.flatnonzero(model.measured)
    known, span = (record.series(model.name) - model.predict(record.rows))[rows], rows[-1] - rows[0]

    ahead = members["step"][0] - record.rows["step"][rows[-1]]
    furthest = ahead[-1] if scenario.similar is None else grid.steps(HOURS_A_YEAR)
    memory = grid.steps(np.clip(grid.hours * furthest / 2, 6, 7 * 24)) / record.cadence(model.name)
    memory = max(memory, 6)
    levels = slow_level(known, 1 - 0.5 ** (1 / memory))
    if scenario.similar is None:
        stretch = max(2 * furthest / span, 1)  # past half the record, errors grow as a random walk
        early = rows[: rows.searchsorted(rows[-1] - furthest / stretch, "right")]
        chances = _likeness(model, early, members)
        origins = rng.choice(len(early), FUTURES, p=chances)
        span /= len(early) * (chances @ chances)  # as much of it as is really drawn on
        targets = rows[origins, None] + (ahead / stretch).astype(int)
    else:  # the day may come at any time in the next year
        stretch, days = 1, rng.choice(scenario.similar, FUTURES)
        first, stop = rows.searchsorted([days - furthest, days + furthest])
        origins = np.minimum(rng.integers(first, np.maximum(stop, first + 1)), len(rows) - 1)
        targets = days[:, None] + scenario.offsets
    errors = known[np.minimum(rows.searchsorted(targets), len(rows) - 1)] - levels[origins, None]
    errors *= (
        np.sqrt(stretch) * rng.choice([-1, 1], (FUTURES, 1)) * _allowance(rng, span / furthest)
    )

    beyond = degrees_beyond(model, scenario).max(axis=-1)
    doubt = np.hypot(SLOPE_DOUBT * inputs["per_degree"], known.std() / _usual_degrees(model))
    slopes, member = doubt * rng.standard_t(4, (FUTURES, 1)), np.arange(FUTURES) % len(members)
    lately = record.rows[rows[-round(3 * memory) :]]
    for number, own in enumerate(members):  # the past errors were made with fitted coefficients
        unsure, chosen = model.coefficient_errors(own, lately), member == number
        errors[chosen] += rng.standard_normal((chosen.sum(), unsure.shape[1])) @ unsure.T
    predicted = model.predict(members.ravel()).reshape(members.shape) + levels[-1]
    return Futures(predicted.mean(axis=0), predicted[member] + errors + slopes * beyond[member])


def _likeness(model: Model, rows: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Chances that favour the rows in a season like the scenario's, as errors vary with it."""
    season = _temperatures(model, model.record.rows)[rows, -1]
    apart = season - _temperatures(model, members)[..., -1].mean()
    weights = 1 / (1 + (2 * apart / _usual_degrees(model)) ** 4)
    return weights.astype(float) / weights.sum(dtype=float)


def of_traffic(record: ScreenedRecord, name: str, steps: int) -> Futures | None:
    """The traffic model's forecast, plus the errors that its profile has made as far ahead.

    They keep their sign and their time of day: a holiday empties a rush hour, and never doubles it.
    """
    values, grid, rng = record.series(name), record.context.grid, np.random.default_rng(0)
    results = follow_traffic(record, name, np.append(values, np.full(steps, np.nan)))
    usual, expected = results["ensemble"], results["expected"][len(values) :]
    week, ahead = grid.steps(7 * 24), np.arange(steps)
    learnt = record.read_at(name)[0] + week  # until then some days have not been seen
    reach = min(steps, (len(values) - learnt) // 2)
    if reach < min(steps, week // 2) or reach < 1 or np.isnan(expected).any():
        return None
    stride = week if len(values) - learnt > 26 * week else grid.steps(24)
    oldest = max(learnt, len(values) - grid.steps(2 * HOURS_A_YEAR))
    starts = np.arange(len(values), oldest - 1, -stride)
    starts, ahead = starts[starts + reach <= len(values), None], ahead % reach
    errors = values[starts + ahead] - usual[starts + ahead % week]
    known = np.isfinite(errors).mean(axis=1)
    errors = np.nan_to_num(errors[known > known.max(initial=0) / 2])
    if len(errors) < 3:
        return None
    errors = rng.choice(errors, FUTURES) * _allowance(rng, len(errors))
    return Futures(expected, np.maximum(expected + errors, 0))


def _allowance(rng: np.random.Generator, independent: float) -> np.ndarray:
    """Student's factor for each future, for having only so many independent past errors."""
    independent = np.clip(independent, 4, 30)
    return np.sqrt(independent / rng.chisquare(independent, (FUTURES, 1)))
