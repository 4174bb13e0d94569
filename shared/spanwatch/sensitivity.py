"""Test the stated sensitivity by adding steps and drifts to a bridge's own record.

One pass over the untouched record finds quiet moments, and the figures stated at each. A second
pass stops at those moments and lets copies of the monitor meet each change.
"""

import copy
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd

from spanwatch.alerts import Alert
from spanwatch.common.errors import InputError
from spanwatch.common.grid import Grid, nanoseconds
from spanwatch.monitor.align.calibration import Calibration, factors
from spanwatch.monitor.detect.evidence import horizon
from spanwatch.monitor.monitor import Monitor
from spanwatch.replay import Progress, feed, updates
from spanwatch.site.schema import RESPONSES, Site
from spanwatch.site.wording import listed

SHAPES = ("step", "drift")
MULTIPLES = (0.25, 0.5, 1.0, 2.0, 4.0)  # of the stated figure
TRIALS = 4
_LARGE_SITE = 30  # responses. Every trial runs them all, so by default fewer are tested
_LOOKS = 14  # a trial looks for its alert this often, so as to stop early
_DAY = timedelta(days=1)


class Moment(NamedTuple):
    """When changes are added to a channel, and its smallest step and drift as stated then."""

    start: pd.Timestamp
    channel: str
    stated: dict[str, float]
    sign: int = 1  # a channel's changes go up and down by turns


@dataclass(frozen=True)
class Verification:
    site: Site
    trials: pd.DataFrame  # a row for each change that was added
    notes: list[str]

    def summary(self) -> pd.DataFrame:
        """A row for each channel, shape and multiple. Sizes and delays are medians."""
        groups = self.trials.groupby(["channel", "shape", "multiple"], sort=False)
        return groups.agg(
            stated=("stated", "median"),
            size=("size", "median"),
            unit=("unit", "first"),
            trials=("found", "size"),
            found=("found", "sum"),
            probability=("found", "mean"),
            delay_hours=("delay_hours", "median"),
        ).reset_index()


def stated_within(site: Site) -> timedelta:
    """The time within which a change of the stated size is to be found."""
    return horizon(Grid(nanoseconds(site.bridge.interval))) * site.bridge.interval


def verify(
    site: Site,
    readings: pd.DataFrame,
    channels: Sequence[str] = (),
    trials: int = TRIALS,
    multiples: Sequence[float] = MULTIPLES,
    progress: Progress = lambda share: None,
) -> Verification:
    """Add each multiple of the stated step and drift at `trials` moments of each channel.

    With no `channels`, a few of different kinds are tested.
    """
    if trials < 1:
        raise InputError(f"trials: {trials} is too few; give at least 1")
    if not multiples or not all(0 < multiple < math.inf for multiple in multiples):
        raise InputError("sizes: give multiples of the stated figure that are above 0")
    names, readings = _choose_channels(site, readings, channels), readings.sort_index(kind="stable")
    moments = _quiet_moments(site, readings, names, trials, lambda share: progress(share / 4))
    counts = Counter(moment.channel for moment in moments)
    need = f"{stated_within(site) / _DAY:g} days of sound readings with no structural alert"
    if not moments:
        raise InputError(f"{listed(names)}: nothing to test on; after learning, it takes {need}")
    notes = [
        f"{name} was tested at {counts[name]} of {trials} moments: each takes {need}."
        for name in names
        if counts[name] < trials
    ]

    monitor, fed, rows = Monitor(site), 0, []
    multiples = sorted(set(multiples))
    for moment in moments:
        start, stop = readings.index.searchsorted(
            [moment.start, moment.start + stated_within(site)]
        )
        for _ in feed(monitor, readings.iloc[fed:start]):
            pass
        fed = int(start)
        for row in _trials(monitor, readings.iloc[start:stop], moment, multiples):
            rows.append(row)
            progress(0.25 + 0.75 * len(rows) / (len(moments) * len(SHAPES) * len(multiples)))
    rows.sort(key=lambda row: names.index(str(row["channel"])))
    return Verification(site, pd.DataFrame(rows), notes)


def with_change(
    site: Site, readings: pd.DataFrame, moment: Moment, shape: str, size: float
) -> pd.DataFrame:
    """The readings with a step, or a drift of `size` a day, added. Error codes stay as they are."""
    name = moment.channel
    days = np.asarray((pd.DatetimeIndex(readings.index) - moment.start) / _DAY)
    instants = pd.DatetimeIndex(readings.index).as_unit("ns").to_numpy("M8[ns]").view(np.int64)
    scales, _ = factors(site.channels[name], instants)
    change = size * (days >= 0) * (days if shape == "drift" else 1) / scales
    raw, column = readings[name].to_numpy(float), np.array([site.index[name]])
    _, rejected = Calibration.new(site).apply(site, instants, raw[:, None], column)
    changed = readings.copy()
    changed[name] = np.where(rejected[:, 0], raw, raw + change)
    return changed


def _choose_channels(site: Site, readings: pd.DataFrame, wanted: Sequence[str]) -> list[str]:
    # An offset in the readings is the same offset in the step's value only if that is their mean.
    testable = [
        name
        for name, channel in site.channels.items()
        if channel.is_response and channel.combined_by == "mean" and not channel.formula
        if name in readings and readings[name].notna().any()
    ]
    rule = "a response that has readings, is not calculated, and is combined by its mean"
    if not testable:
        raise InputError(f"{site.bridge.id}: no channel can be tested; that takes {rule}")
    for name in wanted:
        if name not in testable:
            cause = f"it is not {rule}" if name in site.channels else "the site has no such channel"
            raise InputError(f'channel "{name}": {cause}. Try {listed(testable, 5)}')
    kinds = pd.Series({name: site.channels[name].kind for name in testable})
    in_turn = kinds.groupby(kinds).cumcount().sort_values(kind="stable")
    count = 1 if len(site.indices(*RESPONSES)) > _LARGE_SITE else 3
    return list(dict.fromkeys(wanted)) or list(in_turn.index[:count])


def _quiet_moments(
    site: Site, readings: pd.DataFrame, names: list[str], count: int, progress: Progress
) -> list[Moment]:
    """Up to `count` moments a channel, spread over those from which a trial would be fair."""
    parts, alerts = [], dict[str, Alert]()
    columns = ["time", "channel", "status", *(f"smallest_{shape}" for shape in SHAPES)]
    for update in updates(site, readings, progress):
        parts.append(update.results.loc[update.results["channel"].isin(names), columns])
        alerts |= {alert.id: alert for alert in update.alerts if alert.category == "structural"}
    moments = []
    for name, results in pd.concat(parts).groupby("channel"):
        own = [alert for alert in alerts.values() if name in alert.channels]
        fair = results[_is_fair(site, results, own)]
        places = np.unique(((np.arange(count) + 0.5) / count * len(fair)).astype(int))
        for turn, row in enumerate(fair.iloc[places[: len(fair)]].to_dict("records")):
            stated = {shape: float(row[f"smallest_{shape}"]) for shape in SHAPES}
            start = row["time"] + site.bridge.interval
            moments.append(Moment(start, str(name), stated, (-1) ** turn))
    return sorted(moments, key=lambda moment: moment.start)


def _is_fair(site: Site, results: pd.DataFrame, alerts: list[Alert]) -> pd.Series:
    """The watched steps that are followed by enough readings and by no alert of their own."""
    window = stated_within(site)
    steps, watched = window // site.bridge.interval, results["status"] == "ok"
    ahead = watched.rolling(steps).sum().shift(-steps)
    fair = watched & (results["smallest_step"] > 0) & (ahead > 0.75 * ahead.max())
    starts = results["time"] + site.bridge.interval
    for alert in alerts:
        over = starts > alert.cleared if alert.cleared else False
        fair &= (starts + window < alert.raised) | over
    return fair


def _trials(
    monitor: Monitor, window: pd.DataFrame, moment: Moment, multiples: Sequence[float]
) -> Iterator[dict[str, object]]:
    unit = monitor.site.channels[moment.channel].unit
    for shape in SHAPES:
        for multiple in multiples:
            size = multiple * moment.stated[shape]
            changed = with_change(monitor.site, window, moment, shape, moment.sign * size)
            delay = _delay(copy.deepcopy(monitor), changed, moment)
            yield {
                "channel": moment.channel,
                "shape": shape,
                "start": moment.start,
                "direction": "up" if moment.sign > 0 else "down",
                "multiple": multiple,
                "stated": moment.stated[shape],
                "size": size,
                "unit": unit if shape == "step" else f"{unit}/day",
                "found": delay is not None,
                "delay_hours": math.nan if delay is None else delay / timedelta(hours=1),
            }


def _delay(monitor: Monitor, readings: pd.DataFrame, moment: Moment) -> timedelta | None:
    """How long it takes until a structural alert names the channel; None if none does."""
    rows = len(readings) // _LOOKS + 1
    for first in range(0, len(readings) + rows, rows):
        piece = readings.iloc[first : first + rows]
        for alert in (monitor.process(piece) if len(piece) else monitor.finish()).alerts:
            if alert.category == "structural" and moment.channel in alert.channels:
                # The channel may have joined an older alert, which does not say when.
                seen = readings.index[: first + rows][-1]
                return (alert.raised if alert.raised > moment.start else seen) - moment.start
    return None
