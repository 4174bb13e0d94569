"""The inputs of one thermal model, built alike for training and for each live step."""

import numpy as np

from spanwatch.common.compiled import Array, Record, kernel, record
from spanwatch.common.grid import Grid
from spanwatch.monitor.predict.drivers import (
    ANNUAL,
    CALENDAR_SIZE,
    DAILY,
    FROST,
    HOURS_A_YEAR,
    NOW,
    QUICK,
    SMOOTHED,
    STICKY,
    TREND,
    WEEKEND,
    half_lives,
)
from spanwatch.monitor.predict.history import one_in

MAX_DRIVERS, MAX_NEIGHBOURS = 16, 6
KNEES = (5.0, 10.0, 15.0, 20.0, 25.0, 30.0)  # °C at which the thermal slope may change
SEEN_BEYOND = 4.0  # °C past a knee before it is used

# After the calendar: the thermometers' mean, now and at the three slowest paces; frost; the mean
# above each knee; friction; warming, at two paces; the neighbours; then five for each driver:
# three lags, its level, and its value now (of a thermometer, only the frost).
TEMPERATURE = CALENDAR_SIZE
SLOW = TEMPERATURE + 1
FROZEN = SLOW + 3
WARM = FROZEN + 4
FRICTION = WARM + len(KNEES)
WARMING = FRICTION + 2
NEIGHBOURS = WARMING + 2
EACH = NEIGHBOURS + MAX_NEIGHBOURS
LAGS, LEVEL, PER_DRIVER = 3, 3, 5
FEATURE_COUNT = EACH + PER_DRIVER * MAX_DRIVERS

LINEAR = record(
    fitted=bool,
    driver_count=int,
    thermometer_count=int,  # the first of the drivers
    neighbour_count=int,
    drivers=(np.int64, MAX_DRIVERS),
    neighbours=(np.int64, MAX_NEIGHBOURS),
    coefficients=(np.float64, FEATURE_COUNT),
    gains=(np.float64, MAX_DRIVERS),  # how far the prediction moves with a unit of each driver
    per_degree=float,  # the thermal coefficient
    per_lag=(np.float64, QUICK),  # the size of its parts that come through each quick average
    coldest=float,  # the weather that it has been trained on
    warmest=float,
    temperature_spread=float,
)


@kernel
def fill_features(
    out: np.ndarray, model: Record, calendar: Array, memory: Array, values: np.ndarray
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
        out[NEIGHBOURS + place] = values[model.neighbours[place]] if used else 0.0
    for place, driver in enumerate(model.drivers[: model.driver_count]):
        own, past = out[EACH + PER_DRIVER * place :], memory[driver]
        for lag in range(LAGS):
            own[lag] = past[lag] - past[lag + 1]
        own[LEVEL] = past[LAGS]
        own[LEVEL + 1] = min(past[NOW], 0.0) if place < len(thermometers) else past[NOW]
    return EACH + PER_DRIVER * model.driver_count


@kernel
def _mean(memory: Array, drivers: Array, slot: int) -> float:
    total = 0.0
    for driver in drivers:
        total += memory[driver, slot]
    return total / max(len(drivers), 1)


@kernel
def has_inputs(model: Record, known: Array) -> bool:
    """Whether every driver that the model uses was really measured."""
    for place in range(model.driver_count):  # noqa: SIM110 (numba has no generators)
        if not known[model.drivers[place]]:
            return False
    return True


@kernel
def _fill_table(
    models: Array, chosen: np.ndarray, calendar: Array, memory: Array, values: Array
) -> np.ndarray:
    table = np.empty((len(chosen), EACH + PER_DRIVER * models[0].driver_count))
    for place, row in enumerate(chosen):
        fill_features(table[place], models[0], calendar[row], memory[row], values[row])
    return table


def complete(model: Record, rows: np.ndarray, channel: int) -> np.ndarray:
    """Which rows of the history have the channel's value and all of the model's inputs."""
    responses = [channel, *model["neighbours"][: model["neighbour_count"]]]
    known = rows["known"][:, model["drivers"][: model["driver_count"]]].all(axis=1)
    return known & np.isfinite(rows["values"][:, responses]).all(axis=1)


def feature_table(model: Record, rows: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Rows × features for the `chosen` rows of the history."""
    return _fill_table(np.array([model]), chosen, rows["calendar"], rows["memory"], rows["values"])


def tree_columns(scales: np.ndarray) -> np.ndarray:
    """Features for the trees: none so slow that a tree could use it to memorise the date."""
    firsts = range(EACH, len(scales), PER_DRIVER)
    drivers = [first + slot for first in firsts for slot in (1, LEVEL, LEVEL + 1)]
    columns = [DAILY, DAILY + 1, ANNUAL, ANNUAL + 1, *range(NEIGHBOURS, EACH), *drivers]
    usable = [column for column in columns if scales[column] < np.inf]
    return np.array([TEMPERATURE, *usable])


def prior_scales(model: Record, table: np.ndarray, hours: float, grid: Grid) -> np.ndarray:
    """A typical size of each feature, or inf for one that `hours` of history cannot support."""
    scales = table[one_in(len(table) // 1000 + 1, len(table))].std(axis=0)
    varies = scales > 1e-9
    paces = np.where(8 * half_lives(grid) <= hours, 0.0, np.inf)
    spread = scales[TEMPERATURE]
    scales[TEMPERATURE:NEIGHBOURS] = spread
    scales[FRICTION:NEIGHBOURS] /= 2
    scales[TEMPERATURE] = np.inf  # the sum of other features; it is there for the trees
    scales[SLOW:FROZEN] += paces[3:]
    scales[FROZEN:WARM] += paces[[1, 2, 3, 2]]
    for place in range(model["driver_count"]):
        own = scales[EACH + PER_DRIVER * place :][:PER_DRIVER]
        own[:] = spread if place < model["thermometer_count"] else own.max()
        own[:LAGS] /= 2
    # A slope seen over only a degree or two would be extrapolated over many.
    scales[WARM:FRICTION][np.array(KNEES) > table[:, TEMPERATURE].max() - SEEN_BEYOND] = np.inf
    scales[TREND] = 0.1
    if grid.hours >= 12:
        scales[:WEEKEND] = np.inf
    if grid.hours > 24 or hours < 14 * 24:
        scales[WEEKEND:TREND] = np.inf
    if hours < 1.5 * HOURS_A_YEAR:  # until then a trend cannot be told from the seasons
        scales[TREND : ANNUAL + 8] = np.inf
    return np.where(varies & (scales > 0), scales, np.inf)
