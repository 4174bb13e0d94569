"""`fill`: the record with its gaps filled, each filled value flagged and given a band."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from spanwatch.analyses import relations
from spanwatch.analyses.bridging import Estimate, blend, bridge
from spanwatch.analyses.learner import Learner, follow_traffic
from spanwatch.analyses.model import Model
from spanwatch.analyses.record import ScreenedRecord
from spanwatch.analyses.screening import screen
from spanwatch.common.smoothing import smoothed
from spanwatch.formats import Stream
from spanwatch.monitor.predict.drivers import ANNUAL, HOURS_A_YEAR, NOW, TREND, WEEKEND
from spanwatch.monitor.predict.training import MIN_ROWS
from spanwatch.monitor.screening.status import MAINTENANCE, STATUSES
from spanwatch.replay import Progress
from spanwatch.site.schema import Site

WORTH_A_MODEL = 3  # readings missed in a row; shorter gaps need no fit of the monitor's models
_POSSIBLE = {"traffic": (0, np.inf), "rain": (0, np.inf), "wind": (0, np.inf), "humidity": (0, 100)}


@dataclass
class Filled:
    record: ScreenedRecord
    values: pd.DataFrame  # step × channel, measured or filled
    flags: pd.DataFrame  # likewise: True where filled
    fills: pd.DataFrame  # time, channel, value, lower, upper, reason, measured
    summary: pd.DataFrame  # a row a channel


class _Guide(NamedTuple):
    """A prediction of a channel from something other than its own readings nearby."""

    predicted: np.ndarray
    residuals: np.ndarray
    doubt: np.ndarray | float = 0.0  # widens the band while a driver is itself a guess


def fill(
    site: Site, readings: pd.DataFrame | Stream, progress: Progress = lambda share: None
) -> Filled:
    """Fill every step that has no reading, or a faulty one, in every channel that has enough."""
    record = screen(site, readings, lambda share: progress(0.3 * share))
    learner, fills, summary = Learner(record), [], []
    values = np.where(record.statuses == MAINTENANCE, record.measured, record.values)
    flags = np.zeros(values.shape, bool)
    for index, (name, channel) in enumerate(site.channels.items()):
        progress(0.3 + 0.7 * index / len(site.channels))
        missing = gaps = np.flatnonzero(np.isnan(values[:, index]))
        if len(record.read_at(name)) < MIN_ROWS:
            gaps = gaps[:0]
        value, width = _estimate(learner, name, gaps)
        least, most = channel.range or _POSSIBLE.get(channel.kind, (-np.inf, np.inf))
        value, lower, upper = np.clip([value, value - width, value + width], least, most)
        values[gaps, index], flags[gaps, index] = value, True
        columns = {"time": record.times[gaps], "channel": name, "value": value}
        reasons = pd.Categorical.from_codes(record.statuses[gaps, index], pd.Index(STATUSES))
        why = {"reason": reasons, "measured": record.measured[gaps, index]}
        fills.append(pd.DataFrame(columns | {"lower": lower, "upper": upper} | why))
        summary.append(
            {
                "channel": name,
                "unit": channel.unit,
                "filled": len(gaps),
                "replaced": int(np.isfinite(record.measured[gaps, index]).sum()),
                "left_empty": len(missing) - len(gaps),
                "longest_gap_hours": _longest_run(missing) * record.context.grid.hours,
                "median_half_width": pd.Series(width).median(),
            }
        )
    return Filled(
        record,
        pd.DataFrame(values, record.times, site.names, copy=False),
        pd.DataFrame(flags, record.times, site.names, copy=False),
        pd.concat(fills, ignore_index=True),
        pd.DataFrame(summary),
    )


def _longest_run(rows: np.ndarray) -> int:
    return int(np.unique(rows - np.arange(len(rows)), return_counts=True)[1].max(initial=0))


def _estimate(learner: Learner, name: str, gaps: np.ndarray) -> Estimate:
    if not len(gaps):
        return Estimate(np.empty(0), np.empty(0))
    record, estimates = learner.record, []
    half_life = max(record.context.grid.steps(6) / record.cadence(name), 12)  # readings
    rate = 1 - 0.5 ** (1 / half_life)
    for guide in _guides(learner, name, gaps):
        residual, width = bridge(guide.residuals, gaps, rate)
        estimates.append(Estimate(guide.predicted[gaps] + residual, np.hypot(width, guide.doubt)))
    return blend(estimates)


def _guides(learner: Learner, name: str, gaps: np.ndarray) -> Iterator[_Guide]:
    """Whatever can predict the channel. At each step, those that predict it best count most."""
    record, channel = learner.record, learner.record.site.channels[name]
    values, calendar = record.series(name), _calendar(record, name)
    predictions = [np.zeros(len(values)), relations.regress(calendar, values)]
    if channel.kind == "traffic":
        predictions.append(follow_traffic(record, name, values)["ensemble"])
    if np.nanmin(values) < np.nanmax(values):
        predictions += _from_other_channels(record, name, gaps, calendar)
    yield from (_Guide(predicted, values - predicted) for predicted in predictions)

    if channel.is_response and _longest_run(gaps) >= WORTH_A_MODEL * record.cadence(name):
        drivers = learner.drivers(name, working_at_end=False)
        present = np.isfinite(record.rows["values"][gaps]).mean(axis=0) > 0.3
        neighbours = learner.neighbours(name, among=present)
        yield from (_from_model(model, gaps) for model in learner.fit(name, drivers, neighbours))


def _calendar(record: ScreenedRecord, name: str) -> np.ndarray:
    """The monitor's daily and annual harmonics, where the readings can support them."""
    hours, calendar = record.context.grid.hours, record.rows["calendar"].astype(float)
    daily = list(range(WEEKEND)) if hours * record.cadence(name) <= 3 else []
    seasonal = hours * record.cadence(name) * len(record.read_at(name)) > 1.5 * HOURS_A_YEAR
    return calendar[:, daily + ([TREND, *range(ANNUAL, ANNUAL + 4)] if seasonal else [])]


def _from_other_channels(
    record: ScreenedRecord, name: str, gaps: np.ndarray, calendar: np.ndarray
) -> Iterator[np.ndarray]:
    """Regressions on the best groups of channels that were working during the gaps."""
    columns = np.array([record.site.index[other] for other in record.others(name)], int)
    values, read = record.series(name), record.read_at(name)
    read, gaps = read[relations.sample(len(read), 2000)], gaps[relations.sample(len(gaps), 2000)]
    for _ in range(3):
        present = np.isfinite(record.values[np.ix_(gaps, columns)])
        if not present.any():
            return
        working = columns[present.sum(axis=0) >= 0.8 * present.sum(axis=0).max()]
        group = relations.best_group(record.values[np.ix_(read, working)], values[read])
        if not group:
            return
        predicted = relations.regress(
            np.hstack([record.values[:, working[group]], calendar]), values
        )
        yield predicted
        gaps = gaps[np.isnan(predicted[gaps])]


def _from_model(model: Model, gaps: np.ndarray) -> _Guide:
    record, inputs = model.record, model.fit.inputs
    predicted, drivers = model.predict(record.rows), inputs["drivers"][: inputs["driver_count"]]
    # Before a driver's first reading nothing is known of it.
    begun = np.maximum.accumulate(record.rows["known"][:, drivers], axis=0)
    unknown = record.rows["memory"][:, drivers, NOW].std(axis=0)
    doubt = (
        2
        * np.where(begun, record.rows["doubts"][:, drivers], unknown)
        @ inputs["gains"][: len(drivers)]
    )
    # A guess lingers in the driver's memory after it has come back.
    rate = record.drivers.rates[2]
    doubt = np.maximum(doubt, smoothed(doubt, rate, 1 - rate))
    doubt = np.where(begun.all(axis=1), doubt, np.inf)
    residuals = record.series(model.name) - predicted
    settled = model.measured & (doubt <= 2 * residuals[model.trained_on].std())
    return _Guide(predicted, np.where(settled, residuals, np.nan), doubt[gaps])
