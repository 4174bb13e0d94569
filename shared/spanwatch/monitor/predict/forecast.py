"""One live step of every response's model."""

import numpy as np

from spanwatch.common.compiled import Array, Record, inner, kernel, record
from spanwatch.common.grid import NEVER
from spanwatch.monitor.constants import NEW_WEATHER
from spanwatch.monitor.predict import kalman, trees
from spanwatch.monitor.predict.features import (
    EACH,
    FEATURE_COUNT,
    NEAR,
    TEMPERATURE,
    fill_features,
    has_inputs,
)
from spanwatch.monitor.predict.kalman import COEFFICIENTS, GAIN, QUICK_TERMS, TREES
from spanwatch.monitor.predict.training import BY_DRIVERS, VIEWS

COVERAGE = 0.95
WIDTH = 2.3  # of the band far ahead, in standard deviations: Student's t with 8 degrees of freedom
MOVE_HALF_LIFE = 8  # steps, of the average that a neighbour's recent change is measured from
OUTAGE = 6  # times the gap before: the average has missed too much, and must recover
LEARNING_YEARS = 1 / 365  # in new weather, until it is no longer new
REVISION_YEARS = 0.1  # over which `movement` takes on what a refit has changed

STATE = record(
    origin=float,  # its first value; the models work from here, to keep their precision
    average=float,
    read_at=int,
    gap=int,  # steps between its last two readings
    recovered_at=int,  # the step from which its average is of use again, after an outage
    watched_from=int,
    judged_until=int,  # what began before this step has been dealt with, and is not raised again
    stale_at=int,
    blocked=(np.int64, len(VIEWS)),  # readings in a row for which a view lacked an input
    # What known changes add: a constant, and multiples of the step and the thermal movement.
    known=(float, 3),
    alerted=(float, 3),  # the part that is under an open alert
    novelty=float,  # degrees beyond the weather that the model was trained on
    commissioned=float,  # its first residuals, from which movement is counted
    revision=float,
    width=float,  # of the band one step ahead, in standard deviations
    variance=float,  # at the last reading
    error=float,  # as a share of the band that the model was fitted with
)


@kernel
def follow(states: Array, step: int, readings: np.ndarray, values: Array, moves: Array) -> bool:
    """Give each reading from its origin, and from its recent average. True if there is any."""
    is_read = False
    for response in range(len(states)):
        state, reading = states[response], readings[response]
        if np.isnan(state.origin):
            state.origin, state.read_at = reading, step
        values[response] = moves[response] = reading - state.origin
        if not np.isnan(reading):
            gap = step - state.read_at
            kept = 0.5 ** (gap / MOVE_HALF_LIFE)
            moves[response] = kept * (values[response] - state.average)
            state.average, state.read_at = values[response] - moves[response], step
            if gap > OUTAGE * state.gap > 0:
                state.recovered_at = step + min(gap // OUTAGE, 2 * MOVE_HALF_LIFE)
            if step < state.recovered_at:
                moves[response] = np.nan
            state.gap, is_read = gap, True
    return is_read


def follow_history(rows: np.ndarray) -> Array:
    """Work out the rows' moves from their values. Returns the states that this leaves."""
    states = np.zeros(rows["values"].shape[1], STATE)
    states["read_at"] = states["recovered_at"] = NEVER
    for step, values, moves in zip(rows["step"], rows["values"], rows["moves"], strict=True):
        follow(states, step, values.astype(float), values, moves)
    return states


@kernel
def advance(
    states: Array,
    all_inputs: Array,
    models: Array,
    forests: Array,
    filters: Array,
    innovations: Array,
    step: int,
    drivers: Array,
    calendar: Array,
    memory: Array,
    unsettled: Array,
    known: Array,
    values: Array,
    moves: Array,
    results: np.ndarray,
) -> None:
    features, mixed = np.zeros(FEATURE_COUNT, np.float32), np.zeros(FEATURE_COUNT, np.float32)
    for response in range(len(states)):
        state, inputs, model = states[response], all_inputs[response], models[response]
        result, value = results[response], values[response]
        innovations[response, 0].weight = innovations[response, 1].weight = 0.0
        state.error = np.nan
        if not model.views[BY_DRIVERS].fitted:
            continue
        count = fill_features(features, inputs, calendar, memory, values, moves)
        features[count:] = 0
        forest, temperature = forests[response], features[TEMPERATURE]
        by_trees = trees.predict_row(forest[0], features) + trees.predict_row(forest[1], features)
        has_neighbours, is_measured = _centre(features, model), has_inputs(inputs, known)
        thermal = _dot(features, model.coefficients)
        result.novelty = max(inputs.coldest - temperature, temperature - inputs.warmest, 0)
        state.novelty = result.novelty
        untried = NEW_WEATHER * inputs.per_degree * result.novelty
        doubt = (_doubt(inputs, drivers, unsettled) ** 2 + untried**2) / model.scale**2
        added = _added(state.known, step, model.scale * thermal)
        healthy = (value - model.mean - added) / model.scale
        # Under an alert, expect the healthy bridge; but fill a gap with the one there is.
        if step - state.read_at < model.views[BY_DRIVERS].cadence:
            added -= _added(state.alerted, step, model.scale * thermal)
        base = state.origin + model.mean + added

        weights = expected = quick = variance = 0.0
        for number in range(len(VIEWS)):
            view, own, seen = (
                model.views[number],
                filters[response, number],
                innovations[response, number],
            )
            if not view.fitted:
                continue
            is_complete = number == BY_DRIVERS or has_neighbours
            if is_complete:
                _mix(features[:count], view.loadings, mixed)
                fixed = float(mixed[0])
                own.inputs[GAIN], own.inputs[TREES] = thermal, by_trees / 2 / model.scale
                for place in range(COEFFICIENTS, len(own.mean)):
                    own.inputs[place] = mixed[place - COEFFICIENTS + 1]
                felt = 0.0 if np.isnan(value) else doubt
                kalman.predict(own, seen, step, np.float64(thermal), felt)  # the types of a refit
                weight, lately = (seen.variance + own.floor) ** -2, 0.0
                for term in range(QUICK_TERMS):
                    lately += own.mean[term]
                weights += weight
                expected += weight * (fixed + seen.predicted)
                quick += weight * lately
                variance += weight * (seen.variance + own.floor)
                if number == BY_DRIVERS:
                    linear = fixed + seen.predicted - lately - own.inputs[TREES] * own.mean[TREES]
                    result.thermal = base + model.scale * linear
                if not np.isnan(value):
                    kalman.update(own, seen, healthy - fixed)
            if not np.isnan(value):
                is_whole = is_measured and is_complete
                state.blocked[number] = 0 if is_whole else state.blocked[number] + 1

        alone, seen = filters[response, BY_DRIVERS], innovations[response, BY_DRIVERS]
        result.expected = base + model.scale * expected / weights
        result.arima = model.scale * quick / weights
        result.ensemble = result.expected - model.scale * quick / weights
        variance = model.scale**2 * (variance / weights + doubt * np.isnan(value))
        result.half_width = half_width(state, variance)
        if inputs.thermometer_count:
            result.thermal_coefficient = inputs.per_degree * (1 + state.known[2] + alone.mean[GAIN])
        if seen.weight:
            keep_band_honest(state, model.scale * (healthy - expected / weights), variance)
            state.error = abs(seen.error) * np.sqrt(alone.volatility / seen.variance) / 1.96
            state.revision *= 1 - min(seen.gap * alone.years / REVISION_YEARS, 1.0)
            # The filter learns new weather by degrees.
            if result.novelty > 0:
                learnt = result.novelty * min(seen.gap * alone.years / LEARNING_YEARS, 1.0)
                inputs.coldest -= learnt * (temperature < inputs.coldest)
                inputs.warmest += learnt * (temperature > inputs.warmest)
            unexplained = value - model.mean - model.scale * thermal
            result.movement = unexplained - state.commissioned + state.revision


@kernel
def half_width(band: Record, variance: float) -> float:
    """Of the 95% band. The further ahead, the less the recent misses say."""
    recent = min(band.variance / variance, 1.0)
    return (WIDTH + (band.width - WIDTH) * recent) * np.sqrt(variance)


@kernel
def keep_band_honest(band: Record, error: float, variance: float) -> None:
    """Adaptive conformal inference (Gibbs and Candès, 2021): a miss widens, a hit narrows."""
    inside = abs(error) <= half_width(band, variance)
    band.width = min(max(band.width * np.exp(0.05 * (COVERAGE - inside)), 0.5), 10.0)
    band.variance = variance


@inner
def _centre(features: np.ndarray, model: Record) -> bool:
    """Also says whether all the neighbours are there. A missing one becomes 0."""
    is_whole = True
    for feature in range(FEATURE_COUNT):
        features[feature] -= model.centre[feature]
    for feature in range(NEAR, EACH):
        if np.isnan(features[feature]):
            features[feature], is_whole = 0, False
    return is_whole


@inner
def _dot(features: np.ndarray, weights: np.ndarray) -> float:
    total = np.float32(0)
    for feature in range(FEATURE_COUNT):
        total += features[feature] * weights[feature]
    return float(total)


@inner
def _mix(features: np.ndarray, loadings: np.ndarray, out: np.ndarray) -> None:
    """`_dot` with each row. Four at a time, as each addition must wait for the one before."""
    last = len(loadings) - 1
    for first in range(0, len(loadings), 4):
        second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
        a = b = c = d = np.float32(0)
        for feature in range(len(features)):
            a += features[feature] * loadings[first, feature]
            b += features[feature] * loadings[second, feature]
            c += features[feature] * loadings[third, feature]
            d += features[feature] * loadings[fourth, feature]
        out[first], out[second], out[third], out[fourth] = a, b, c, d


@inner
def _added(formula: np.ndarray, step: int, thermal: float) -> float:
    return formula[0] + formula[1] * step + formula[2] * thermal


@inner
def _doubt(inputs: Record, drivers: Array, unsettled: Array) -> float:
    """The likely error from lags that a gap has left wrong, or from drivers that are guesses."""
    lagging = guessed = 0.0
    for slot in range(len(unsettled)):
        lagging += inputs.per_lag[slot] * unsettled[slot]
    for place in range(inputs.driver_count):
        guessed += inputs.gains[place] * drivers[inputs.drivers[place]].doubt
    return max(lagging, guessed)
