"""The inputs of one thermal model, built alike for training and for each live step."""

import numpy as np

from spanwatch.common.compiled import Array, Record, inner, kernel, record
from spanwatch.common.grid import Grid
from spanwatch.monitor.constants import ANNUAL_PRIOR
from spanwatch.monitor.predict.drivers import (
    ANNUAL,
    CALENDAR_SIZE,
    DAILY,
    FROST,
    NOW,
    QUICK,
    SMOOTHED,
    STICKY,
    TREND,
    WEEKEND,
    half_lives,
)
from spanwatch.monitor.predict.history import one_in

MAX_DRIVERS, MAX_THERMOMETERS, MAX_NEIGHBOURS = 12, 8, 6
KNEES = (5.0, 10.0, 15.0, 20.0, 25.0, 30.0)  # °C at which the thermal slope may change
SEEN_BEYOND = 4.0  # °C past a knee before it is used
DAILY_CYCLE_HOURS = 12  # steps of this length are too long to show it

# After the calendar: the thermometers' mean, now and at the three slowest paces; frost; the mean
# above each knee; friction; warming, at two paces; each neighbour and its recent change;
# then five for each driver: three lags, its level, and its value now (of a thermometer, only
# the frost).
TEMPERATURE = CALENDAR_SIZE
SLOW = TEMPERATURE + 1
FROZEN = SLOW + 3
WARM = FROZEN + 4
FRICTION = WARM + len(KNEES)
WARMING = FRICTION + 2
NEAR = WARMING + 2
EACH = NEAR + 2 * MAX_NEIGHBOURS
NEIGHBOURS = slice(NEAR, EACH)
LAGS, LEVEL, PER_DRIVER = 3, 3, 5
FEATURE_COUNT = EACH + PER_DRIVER * MAX_DRIVERS

INPUTS = record(
    driver_count=int,
    thermometer_count=int,  # the first of the drivers
    neighbour_count=int,
    drivers=(np.int64, MAX_DRIVERS),
    neighbours=(np.int64, MAX_NEIGHBOURS),
    gains=(np.float64, MAX_DRIVERS),  # how far the prediction moves with a unit of each driver
    per_degree=float,  # the thermal coefficient
    per_lag=(np.float64, QUICK),  # the size of its parts that come through each quick average
    coldest=float,  # the weather that it has been trained on
    warmest=float,
)


@inner
def fill_features(
    out: np.ndarray, model: Record, calendar: Array, memory: Array, values: Array, moves: Array
) -> int:
    """Write one step's features; return how many this model has."""
    for slot in range(CALENDAR_SIZE):
        out[slot] = calendar[slot]
    thermometers = model.drivers[: model.thermometer_count]
    out[TEMPERATURE] = now = _mean(memory, thermometers, NOW)
    for pace in range(3):
        out[SLOW + pace] = _mean(memory, thermometers, SMOOTHED - 2 + pace)
        lately = _mean(memory, thermometers, 2 + pace)
        out[FROZEN + pace] = min(lately, 0.0)
        if pace < 2:  # the sun warms a deck unevenly, while the night cools it evenly
            out[WARMING + pace] = max(now - lately, 0.0)
    out[FROZEN + 3] = _mean(memory, thermometers, FROST)
    for knee in range(len(KNEES)):
        out[WARM + knee] = max(now - KNEES[knee], 0.0)
    for slot in range(2):
        out[FRICTION + slot] = now - _mean(memory, thermometers, STICKY + slot)
    for place in range(MAX_NEIGHBOURS):
        used = place < model.neighbour_count
        out[NEAR + 2 * place] = values[model.neighbours[place]] if used else 0.0
        out[NEAR + 2 * place + 1] = moves[model.neighbours[place]] if used else 0.0
    for place, driver in enumerate(model.drivers[: model.driver_count]):
        own, past = out[EACH + PER_DRIVER * place :], memory[driver]
        for lag in range(LAGS):
            own[lag] = past[lag] - past[lag + 1]
        own[LEVEL] = past[LAGS]
        own[LEVEL + 1] = min(past[NOW], 0.0) if place < len(thermometers) else past[NOW]
    return EACH + PER_DRIVER * model.driver_count


@inner
def _mean(memory: Array, drivers: Array, slot: int) -> float:
    total = 0.0
    for driver in drivers:
        total += memory[driver, slot]
    return total / max(len(drivers), 1)


@inner
def has_inputs(model: Record, known: Array) -> bool:
    """Whether every driver that the model uses was really measured."""
    for place in range(model.driver_count):  # noqa: SIM110 (numba has no generators)
        if not known[model.drivers[place]]:
            return False
    return True


@kernel
def _fill_table(
    models: Array, chosen: np.ndarray, calendar: Array, memory: Array, values: Array, moves: Array
) -> np.ndarray:
    table = np.empty((len(chosen), EACH + PER_DRIVER * models[0].driver_count), np.float32)
    for place, row in enumerate(chosen):
        fill_features(table[place], models[0], calendar[row], memory[row], values[row], moves[row])
    return table


def new_inputs(drivers: list[int], thermometers: int, neighbours: list[int]) -> Record:
    """Drivers below `thermometers` are thermometers."""
    inputs = np.zeros(1, INPUTS)[0]
    inputs["drivers"][: len(drivers)], inputs["driver_count"] = drivers, len(drivers)
    inputs["neighbours"][: len(neighbours)], inputs["neighbour_count"] = neighbours, len(neighbours)
    inputs["thermometer_count"] = sum(driver < thermometers for driver in drivers)
    return inputs


def complete(model: Record, rows: np.ndarray, response: int) -> np.ndarray:
    """Which rows of the history have the response's value and all of the model's drivers."""
    known = rows["known"][:, model["drivers"][: model["driver_count"]]].all(axis=1)
    return known & np.isfinite(rows["values"][:, response])


def feature_table(model: Record, rows: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Rows × features for the `chosen` rows of the history. A missing neighbour is NaN."""
    fields = (rows[name] for name in ("calendar", "memory", "values", "moves"))
    return _fill_table(np.asarray(model)[None], chosen, *fields)


def tree_columns(scales: np.ndarray) -> np.ndarray:
    """Features for the trees: none so slow that a tree could use it to memorise the date."""
    firsts = range(EACH, len(scales), PER_DRIVER)
    drivers = [first + slot for first in firsts for slot in (1, LEVEL, LEVEL + 1)]
    usable = [column for column in (DAILY, DAILY + 1, *drivers) if scales[column] < np.inf]
    return np.array([TEMPERATURE, *usable])


def prior_scales(
    model: Record, table: np.ndarray, warmest: float, hours: float, grid: Grid
) -> np.ndarray:
    """A typical size of each feature, or inf for one that `hours` of history cannot support."""
    scales = table[one_in(len(table) // 1000 + 1, len(table))].std(axis=0).astype(float)
    varies = scales > 1e-9
    paces = np.where(8 * half_lives(grid) <= hours, 0.0, np.inf)
    spread = scales[TEMPERATURE]
    scales[TEMPERATURE:NEAR] = spread
    scales[FRICTION:NEAR] /= 2
    scales[TEMPERATURE] = np.inf  # the sum of other features; it is there for the trees
    scales[SLOW:FROZEN] += paces[3:]
    scales[FROZEN:WARM] += paces[[1, 2, 3, 2]]
    scales[NEAR + 1 : EACH : 2] = scales[NEAR:EACH:2]
    for place in range(model["driver_count"]):
        own = scales[EACH + PER_DRIVER * place :][:PER_DRIVER]
        own[:] = spread if place < model["thermometer_count"] else own.max()
        own[:LAGS] /= 2
    # A slope seen over only a degree or two would be extrapolated over many.
    scales[WARM:FRICTION][np.array(KNEES) > warmest - SEEN_BEYOND] = np.inf
    scales[TREND] = np.inf  # creep is one of the filter's own states
    scales[ANNUAL : ANNUAL + 8] = np.repeat([1, 4, 9, 16], 2) / ANNUAL_PRIOR
    if grid.hours >= DAILY_CYCLE_HOURS:
        scales[:WEEKEND] = np.inf
    if grid.hours > 24 or hours < 14 * 24:
        scales[WEEKEND:TREND] = np.inf
    return np.where(varies & (scales > 0), scales, np.inf)


def describe(model: Record, coefficients: np.ndarray, rows: np.ndarray) -> None:
    """Note how the prediction follows each driver, over some typical `rows` of the history."""
    each = coefficients[EACH:].reshape(-1, PER_DRIVER)
    model["gains"] = abs(each[:, [0, LEVEL, LEVEL + 1]]).max(axis=1)
    thermometers, everything = model["drivers"][: model["thermometer_count"]], np.arange(len(rows))

    def mean_prediction() -> float:
        table = feature_table(model, rows, everything)
        return np.nan_to_num(table.mean(axis=0, dtype=float)) @ coefficients[: table.shape[1]]

    # Warm the thermometers by a degree: their quick averages one by one, and then all the rest.
    warmed = [mean_prediction()]
    for slots in (*range(1, QUICK + 1), [NOW, *range(QUICK + 1, FROST)]):
        rows["memory"][:, thermometers[:, None], slots] += 1
        warmed.append(mean_prediction())
    model["per_lag"], model["per_degree"] = abs(np.diff(warmed))[:QUICK], warmed[-1] - warmed[0]
