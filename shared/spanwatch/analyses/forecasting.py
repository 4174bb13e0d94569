"""`forecast`: traffic ahead, and responses in given weather, with the chance of passing a limit."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from spanwatch.analyses import futures, scenarios
from spanwatch.analyses.learner import Learner
from spanwatch.analyses.record import ScreenedRecord, check_names
from spanwatch.analyses.screening import screen
from spanwatch.common.errors import InputError
from spanwatch.formats import Stream
from spanwatch.monitor.predict.drivers import NOW
from spanwatch.monitor.predict.forecast import COVERAGE
from spanwatch.replay import Progress
from spanwatch.site.schema import RESPONSES, Site

_TAILS = [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2]


@dataclass
class Forecast:
    record: ScreenedRecord
    temperature: float | None = None
    thermometers: list[str] = field(default_factory=list)  # that the weather was given for
    paths: dict[str, pd.DataFrame] = field(default_factory=dict)  # expected, lower and upper
    summary: pd.DataFrame = field(default_factory=pd.DataFrame)  # a row a channel: its extremes
    chances: pd.DataFrame = field(default_factory=pd.DataFrame)  # a row a channel and limit
    notes: list[str] = field(default_factory=list)


def forecast(
    site: Site,
    readings: pd.DataFrame | Stream,
    channels: Sequence[str] = (),
    temperature: float | None = None,
    weather: pd.DataFrame | None = None,
    thermometer: str | None = None,
    days: float = 7,
    above: float | None = None,
    below: float | None = None,
    progress: Progress = lambda share: None,
) -> Forecast:
    """Traffic for `days`, and responses at a day's peak `temperature` or through a `weather` table.

    Temperatures are in °C. A lone temperature, or a table of one column, is what `thermometer`
    reads. Chances are of the site's limits, and of going `above` or `below` in the `channels`.
    """
    given = temperature is not None or weather is not None
    kinds = (*RESPONSES, "traffic") if given else ("traffic",)
    _check(site, channels, temperature, weather, thermometer, days, above, below)
    record = screen(site, readings, lambda share: progress(0.4 * share))
    names, result = record.choose(channels, kinds, None), Forecast(record, temperature)
    scenario = _scenario(result, weather, thermometer) if given else None
    if not given and record.usable(*RESPONSES):
        result.notes.append("Responses are forecast only for a temperature or a weather forecast.")

    learner, summary, chances = Learner(record), [], []
    for done, name in enumerate(names):
        progress(0.4 + 0.6 * done / len(names))
        found = _futures(learner, name, scenario, days)
        if found is None:
            result.notes.append(
                f"{name} has too short a record to forecast: a response needs days of readings "
                "beside its thermometer, and traffic two weeks."
            )
            continue
        (expected, paths), index, facts = found
        lower, upper = np.quantile(paths, _TAILS, axis=0)
        table = pd.DataFrame({"expected": expected, "lower": lower, "upper": upper}, index)
        result.paths[name], row = table, {"channel": name, "unit": site.channels[name].unit}
        extremes = {"highest": paths.max(axis=1), "lowest": paths.min(axis=1)}
        for label, side, limit in _limits(site, name, above, below):
            passed = extremes["highest"] > limit if side == "above" else extremes["lowest"] < limit
            chance = (passed.sum() + 0.5) / (len(passed) + 1)  # nothing is certain
            chances.append([*row.values(), label, side, limit, chance])
        for extreme, values in extremes.items():
            quantiles = np.quantile(values, [0.5, *_TAILS])
            row |= zip([extreme, f"{extreme}_lower", f"{extreme}_upper"], quantiles, strict=True)
        summary.append(row | facts)
    if not summary:
        raise InputError(result.notes[-1])
    result.summary = pd.DataFrame(summary)
    columns = ["channel", "unit", "limit", "side", "value", "chance"]
    result.chances = pd.DataFrame(chances, columns=columns)
    return result


def _check(
    site: Site,
    channels: Sequence[str],
    temperature: float | None,
    weather: pd.DataFrame | None,
    thermometer: str | None,
    days: float,
    above: float | None,
    below: float | None,
) -> None:
    check_names(site, channels, (*RESPONSES, "traffic"))
    check_names(site, [thermometer] if thermometer else [], ["temperature"])
    asked = channels or [name for name, channel in site.channels.items() if channel.is_modelled]
    responses = [name for name in asked if site.channels[name].is_response]
    if temperature is not None and weather is not None:
        raise InputError("give a temperature or a weather forecast, not both")
    if temperature is not None:
        scenarios.check_celsius(temperature, "the temperature")
    elif weather is None and responses and (channels or responses == asked):
        raise InputError(f'to forecast "{responses[0]}", give a temperature or a weather forecast')
    limits = [limit for limit in (above, below) if limit is not None]
    if limits and not channels and len(asked) > 1:
        raise InputError("name the channel that the limit is for")
    if not all(map(math.isfinite, limits)):
        raise InputError("a limit must be a number")
    longest = scenarios.MAX_STEPS * site.bridge.interval.total_seconds() / 86_400
    if len(responses) < len(asked) and not 0 < days <= longest:
        raise InputError(f"traffic can be forecast for more than 0 and at most {longest:.4g} days")


def _scenario(
    result: Forecast, weather: pd.DataFrame | None, thermometer: str | None
) -> scenarios.Scenario:
    record = result.record
    if thermometer:
        record.choose([thermometer], ["temperature"], None)
    thermometer = thermometer or scenarios.main_thermometer(record)
    if result.temperature is not None:
        scenario = scenarios.peak(record, thermometer, result.temperature)
    else:
        assert weather is not None
        if weather.shape[1] == 1 and weather.columns[0] not in record.site.channels:
            weather = weather.set_axis([thermometer], axis="columns")
        scenario = scenarios.from_forecast(record, weather)
    used = [record.site.names[index] for index in record.drivers.channels[scenario.drivers]]
    result.thermometers = [name for name in used if name in record.usable("temperature")]
    if weather is not None and (unused := [str(n) for n in weather.columns if n not in used]):
        result.notes.append(f"Not used from the weather forecast: {', '.join(unused)}.")
    return scenario


def _futures(
    learner: Learner, name: str, scenario: scenarios.Scenario | None, days: float
) -> tuple[futures.Futures, pd.Index, dict[str, object]] | None:
    """The channel's futures, their steps, and how far its scenario is from what it has seen."""
    record = learner.record
    if scenario is None or not record.site.channels[name].is_response:
        steps, interval = record.context.grid.steps(24 * days), record.site.bridge.interval
        times = pd.date_range(
            record.times[-1] + interval, periods=steps, freq=interval, name="time"
        )
        found = futures.of_traffic(record, name, steps)
        last = record.times[record.read_at(name)[-1]]
        return (found, times, {"last_reading": last}) if found else None
    model = learner.fit_for_slope(name, learner.drivers(name, False, among=scenario.drivers))
    if not model or not model.fit.inputs["thermometer_count"]:
        return None
    coldest, warmest = futures.seen_range(model)
    facts: dict[str, object] = {
        "last_reading": record.times[model.measured][-1],
        "coldest_seen": float(coldest[NOW]),
        "warmest_seen": float(warmest[NOW]),
        "degrees_beyond": float(
            futures.degrees_beyond(model, scenario)[..., NOW].max(axis=1).min()
        ),
    }
    return futures.of_response(model, scenario), scenario.index, facts


def _limits(
    site: Site, name: str, above: float | None, below: float | None
) -> Iterator[tuple[str, str, float]]:
    channel = site.channels[name]
    for label, high, low in (
        ("asked", above, below),
        ("red", channel.red.high, channel.red.low),
        ("amber", channel.amber.high, channel.amber.low),
    ):
        for side, limit in (("above", high), ("below", low)):
            if limit is not None:
                yield label, side, limit
