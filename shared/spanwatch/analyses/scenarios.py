"""Weather that has not happened, as rows that the monitor's models can predict from."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from spanwatch.analyses.record import ScreenedRecord
from spanwatch.common.errors import InputError
from spanwatch.monitor.align.calibration import POSSIBLE_CELSIUS
from spanwatch.monitor.predict.drivers import (
    FROST,
    HOURS_A_YEAR,
    NOW,
    SMOOTHED,
    STICKY,
    TREND,
    Drivers,
    half_lives,
)
from spanwatch.monitor.screening.screen import Screen
from spanwatch.monitor.screening.status import MISSING, OK
from spanwatch.site.schema import DRIVERS

MAX_STEPS = 20_000  # ahead
ANALOGUES = 6  # real days on which a scenario is modelled
HOURS_BEFORE, HOURS_AFTER = 8, 16  # the peak; the structure's own comes later than the air's
_IN_AIR = re.compile(r"(?<![a-z])t?_?(air|amb|outside|outdoor|luft|aussen)|Air|Amb", re.IGNORECASE)


@dataclass
class Scenario:
    drivers: list[int]
    members: np.ndarray  # rows, by member and step: equally likely ways for it to come about
    index: pd.Index  # of the steps: times, or hours from the peak
    similar: np.ndarray | None = None  # for a peak: the rows of the real peaks most like it
    offsets: np.ndarray | None = None  # and its steps, counted from there


def main_thermometer(record: ScreenedRecord) -> str:
    """Of those with a full record: one named as in the air, or else the quickest to change."""
    names = record.usable("temperature")
    if not names:
        raise InputError(
            f"{record.site.bridge.id}: no thermometer has sound readings; "
            "give one the kind temperature in the site file"
        )
    fullest = max(len(record.read_at(name)) for name in names)
    names = [name for name in names if len(record.read_at(name)) >= 0.5 * fullest]
    names = [name for name in names if _IN_AIR.search(name)] or names
    return max(names, key=lambda name: pd.Series(record.celsius(name)).dropna().diff().abs().mean())


def check_celsius(values: np.ndarray | float, what: str) -> None:
    lowest, highest = POSSIBLE_CELSIUS
    if not np.all((lowest <= values) & (values <= highest)):
        raise InputError(f"{what} must be in °C, from {lowest:.0f} to {highest:.0f}")


def peak(record: ScreenedRecord, thermometer: str, celsius: float) -> Scenario:
    """A day on which the thermometer peaks at `celsius`, or falls to it if that is below usual.

    The most similar real days are warmed or cooled to match. How long the spell has lasted is
    unknown, and matters to a massive structure, so each day is tried with several lengths.
    """
    grid, driver = record.context.grid, record.driver(thermometer)
    felt, offsets = record.celsius(thermometer), np.zeros(1, int)
    if grid.hours * record.cadence(thermometer) <= 6:
        offsets = np.arange(-grid.steps(HOURS_BEFORE), grid.steps(HOURS_AFTER))
    signed = pd.Series(felt if celsius >= np.nanmedian(felt) else -felt).dropna()
    highest = signed.reindex(range(len(felt))).rolling(len(offsets), 1, center=True).max()
    tops = signed[signed == highest[signed.index]]
    peaks = tops.groupby(tops.index // len(offsets)).idxmax().to_numpy()
    peaks = peaks[(peaks + offsets[0] >= 0) & (peaks + offsets[-1] < len(felt))]
    if len(peaks) < 3:
        raise InputError(f'"{thermometer}" has too short a record: a scenario needs a few days')
    peaks = peaks[abs(felt[peaks] - celsius).argsort(kind="stable")]

    every_season = grid.hours * np.ptp(record.read_at(thermometer)) > 0.9 * HOURS_A_YEAR
    members = []
    for days in (2, 7, 21) if every_season else (2, 14, 90):
        rows = record.rows[peaks[:ANALOGUES, None] + offsets]
        memory, shift = rows["memory"][:, :, driver], celsius - felt[peaks[:ANALOGUES], None, None]
        memory[..., [NOW, STICKY, STICKY + 1]] += shift
        memory[..., 1 : SMOOTHED + 1] += shift * (1 - 0.5 ** (24 * days / half_lives(grid)))
        memory[..., FROST] = np.minimum(memory[..., 3], 0)
        rows["calendar"][..., TREND] = record.rows["calendar"][-1, TREND]
        members.append(rows)
    index = pd.Index(offsets * grid.hours, name="hours_from_peak")
    similar = peaks[: max(len(peaks) // 4, ANALOGUES)]
    return Scenario([driver], np.concatenate(members), index, similar, offsets)


def from_forecast(record: ScreenedRecord, weather: pd.DataFrame) -> Scenario:
    """The steps of a weather forecast, whose columns are named as drivers of the site."""
    grid, end = record.context.grid, int(record.rows["step"][-1])
    table = _on_steps(record, weather)
    drivers = [record.driver(name) for name in table.columns]
    known = np.flatnonzero(record.rows["known"][:, drivers].all(axis=1))
    if not len(known):
        raise InputError(f"the record has no step with all of {', '.join(table.columns)}")
    first, last = table.index[0], known[-1]
    if first - record.rows["step"][last] <= grid.steps(48, at_least=2):
        starts = [last]
        table.loc[record.rows["step"][last]] = record.rows["memory"][last, drivers, NOW]
        table = table.reindex(range(table.index.min(), table.index.max() + 1)).interpolate()[1:]
    else:  # the weather before it is unknown: start from real days like its first
        day = table.iloc[: grid.steps(24), 0].mean()
        alike = known[abs(record.rows["memory"][known, drivers[0], 3] - day).argsort(kind="stable")]
        starts = list(pd.Series(alike).groupby(alike // grid.steps(48), sort=False).first())
    members = np.stack([_follow(record, table, drivers, start) for start in starts[:ANALOGUES]])
    members = members[:, table.index >= first]
    times = record.times[-1] + record.site.bridge.interval * pd.Index(members["step"][0] - end)
    return Scenario(sorted(drivers), members, pd.DatetimeIndex(times, name="time"))


def _on_steps(record: ScreenedRecord, weather: pd.DataFrame) -> pd.DataFrame:
    """The forecast averaged or interpolated on to the steps that follow the record."""
    site, grid = record.site, record.context.grid
    names = [name for name in record.usable(*DRIVERS) if name in weather.columns]
    heat = [name for name in names if site.channels[name].kind == "temperature"]
    if not heat or not isinstance(weather.index, pd.DatetimeIndex):
        raise InputError(
            "the weather forecast needs times, and one column of temperatures or columns "
            "named as the site's thermometers"
        )
    table = weather[heat + [name for name in names if name not in heat]].astype(float).sort_index()
    times = table.index if weather.index.tz else weather.index.tz_localize(site.bridge.zone)
    for name in heat:
        check_celsius(table[name].dropna().to_numpy(), f'"{name}" in the weather forecast')
    steps = (pd.DatetimeIndex(times) - record.times[-1]) // site.bridge.interval
    table = table.groupby(np.asarray(steps) + record.rows["step"][-1]).mean().dropna(how="all")
    if table.empty or table.index[-1] <= record.rows["step"][-1]:
        raise InputError(
            f"the weather forecast has nothing after the record's end, {record.times[-1]:%Y-%m-%d}"
        )
    if table.index[-1] - table.index[0] > MAX_STEPS:
        raise InputError(f"a weather forecast may span at most {MAX_STEPS:,} steps")
    follows_days = grid.hours * record.cadence(heat[0]) <= 6
    if follows_days and (len(table) < 2 or grid.hours * np.median(np.diff(table.index)) > 6):
        raise InputError(
            "the weather forecast needs a value at least every 6 hours to show each day's peak; "
            "for one peak, give a temperature instead"
        )
    table = table.reindex(range(table.index[0], table.index[-1] + 1))
    table = table.interpolate(limit_direction="both").dropna(axis="columns")
    return table[table.index > record.rows["step"][-1]].copy()


def _follow(
    record: ScreenedRecord, table: pd.DataFrame, given: list[int], start: int
) -> np.ndarray:
    """Take the drivers' memory on from the record's row `start`, through the table."""
    site, grid = record.site, record.context.grid
    drivers, statistics = Drivers.new(site, grid), Screen.new(site, grid).statistics
    drivers.memory[:] = record.rows["memory"][start]
    drivers.state["count"], drivers.state["scale"], drivers.state["offset"] = 1, 1, 0  # all in °C
    values, statuses = np.zeros(len(site.channels)), np.full(len(site.channels), MISSING, np.int8)
    rows, columns = np.zeros(len(table), record.rows.dtype), drivers.channels[given]
    rows["step"], statuses[columns] = table.index, OK
    for row, (step, now) in enumerate(zip(table.index, table.to_numpy(), strict=True)):
        values[columns] = now
        drivers.advance(step, grid, values, statuses, statistics)
        rows["calendar"][row], rows["memory"][row] = drivers.calendar, drivers.memory
    return rows
