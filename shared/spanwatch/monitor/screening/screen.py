"""Judge each reading by its own channel's statistics, before any model sees it."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np

from spanwatch.common.compiled import Array, Record, inner, kernel, record, stored_as
from spanwatch.common.grid import NEVER, Grid
from spanwatch.monitor.screening.status import MISSING, NOISY, OK, SILENT, SPIKE, STUCK, SUSPECT
from spanwatch.site.schema import Site

JUMP = 12.0  # a spike is this many usual changes from the last good reading
ZIGZAG = 4.0  # noise reverses by this many usual changes, again and again
SETTLED = 24  # readings before a channel's statistics are trusted
RECOVERED = 6  # good readings in a row that end a fault
NEW_SENSOR_REPEATS = 200  # that make it stuck, before it is known how coarse it is
MEMORY = 2000  # readings over which statistics are averaged

_SMOOTH = ("temperature", "displacement", "strain", "tilt", "crack", "frequency", "force", "other")
_MAY_REST = {"traffic": 0.0, "solar": 0.0, "rain": 0.0, "wind": 0.0, "humidity": 100.0}

_STATISTICS = record(
    smooth=bool,  # jumps and noise are faults, not weather or traffic
    may_stick=bool,
    rests_at=float,  # a value that it may hold for any length of time
    count=int,
    last=float,
    last_step=int,
    last_change=float,
    good=float,  # the last reading that was accepted
    usual_change=float,
    resolution=float,
    largest_swing=float,
    cadence=float,  # usual steps between readings
    long_gap=float,
    usual_long_gap=float,  # a gap that recurs, such as a logger that sleeps at night
    repeats=int,
    repeats_since=int,
    longest_repeat=float,
    repeat_share=float,
    zigzag_share=float,
    zigzag_since=int,
    held=int,  # spikes in a row that agree with each other
    rejected=int,
    rejections=int,
    good_run=int,
    fault=int,  # the status that confirmed a fault, until the channel has recovered
    fault_since=int,
    jolt=float,  # this step's swing, if it is far beyond any seen before; otherwise 0
)


@dataclass
class Screen:
    statistics: Annotated[Array, stored_as("habits")]
    day: int  # in steps
    patience: int  # the shortest silence that is reported, in steps

    @classmethod
    def new(cls, site: Site, grid: Grid) -> Self:
        screen = cls(np.zeros(len(site.channels), _STATISTICS), grid.steps(24), grid.steps(0.25, 5))
        for statistics, channel in zip(screen.statistics, site.channels.values(), strict=True):
            statistics["smooth"] = channel.kind in _SMOOTH and channel.combined_by == "mean"
            statistics["may_stick"] = channel.kind not in ("health", "rain") and not channel.derive
            statistics["rests_at"] = _MAY_REST.get(channel.kind, np.nan)
        screen.statistics["last_step"] = NEVER
        screen.forget(list(range(len(site.channels))))
        return screen

    def forget(self, channels: list[int]) -> None:
        """Learn these channels' statistics afresh, as for new sensors."""
        for name in ("count", "usual_change", "zigzag_share", "repeats", "longest_repeat"):
            self.statistics[name][channels] = 0
        self.statistics["resolution"][channels] = np.inf
        self.statistics["repeat_share"][channels] = self.statistics["cadence"][channels] = 1

    def presume_faulty(self, channels: list[int], status: int) -> None:
        """Until their readings show otherwise."""
        for statistics in (self.statistics[index] for index in channels):
            statistics["fault"], statistics["good_run"] = status, 0
            if status == STUCK:
                statistics["repeats"] = max(NEW_SENSOR_REPEATS, 4 * statistics["longest_repeat"])

    def judge(self, step: int, readings: np.ndarray, statuses: np.ndarray) -> None:
        """Give a status to each channel that has none yet. The others are not missed."""
        _judge(self.statistics, readings, statuses, step, self.day, self.patience)


@kernel
def _judge(
    statistics: Array, readings: Array, statuses: np.ndarray, step: int, day: int, patience: int
) -> None:
    for index in range(len(readings)):
        own, reading = statistics[index], readings[index]
        own.jolt = 0.0
        if statuses[index]:
            own.last_step = step
            continue
        if own.last_step == NEVER:
            own.last_step = step - 1
        if np.isnan(reading.value):
            status, since = _absence(own, reading, step, day, patience), own.last_step + 1
        else:
            status = _presence(own, reading, step, day)
            since = own.repeats_since if status == STUCK else own.zigzag_since
        statuses[index] = status
        if status >= SILENT:
            own.good_run = 0
            if not own.fault or (own.fault == SILENT and status in (STUCK, NOISY)):
                own.fault, own.fault_since = status, since
        elif status == OK:
            own.good_run += 1
            is_rare = own.fault == SILENT and own.cadence > 2 * day  # as surveys are
            if own.good_run >= RECOVERED or is_rare:
                own.fault = OK


@inner
def _absence(own: Record, reading: Record, step: int, day: int, patience: int) -> int:
    if reading.rejected in (MISSING, SILENT):  # of a derived channel, which knows why
        return reading.rejected
    if reading.rejected:
        own.rejected = reading.rejected
        own.rejections += 1
    allowed = max(patience, 4 * own.cadence, 1.5 * own.usual_long_gap)
    if own.count < 3:
        allowed = max(allowed, day)
    if own.rejections >= 3 or step - own.last_step > allowed:
        return own.rejected if own.rejections else SILENT
    return SUSPECT if reading.rejected else MISSING


@inner
def _presence(own: Record, reading: Record, step: int, day: int) -> int:
    value, gap = reading.value, step - own.last_step
    change = value - own.last if own.count else 0.0
    status = OK
    if own.count:
        _learn_cadence(own, gap, day)
        frozen = change == 0 and reading.minimum == reading.maximum
        status = _repetition(own, frozen and value != own.rests_at, change, step)
    if status == OK and own.count >= SETTLED:
        scale = max(own.usual_change, own.resolution)
        _notice_jolt(own, reading, scale, gap)
        if own.smooth:
            status = _roughness(own, value, change, scale * np.sqrt(gap / own.cadence), step)
    if status == OK:
        if own.count and gap <= 2 * own.cadence + 1 and not own.held:
            own.usual_change += (abs(change) - own.usual_change) / min(own.count, MEMORY)
        own.good, own.held = value, 0
        own.count += 1
    own.last, own.last_step, own.last_change, own.rejections = value, step, change, 0
    return status


@inner
def _learn_cadence(own: Record, gap: int, day: int) -> None:
    usual = gap if own.count < 4 else min(gap, 3 * own.cadence)
    own.cadence += (usual - own.cadence) / min(own.count, 20)
    fading = 0.5 ** (gap / (14 * day))
    recurring = min(gap, own.long_gap, day)
    own.usual_long_gap = max(own.usual_long_gap * fading, recurring)
    own.long_gap = max(own.long_gap * fading**4, min(gap, day))


@inner
def _repetition(own: Record, repeated: bool, change: float, step: int) -> int:
    """A coarse sensor repeats itself in calm weather; a stuck one does so for far longer."""
    if repeated and own.may_stick:
        if not own.repeats:
            own.repeats_since = step
        own.repeats += 1
        if own.repeats >= max(5, 4 * own.longest_repeat, NEW_SENSOR_REPEATS * own.repeat_share):
            return STUCK
        unusual = own.repeats > max(1.5 * own.longest_repeat, 50 * own.repeat_share)
        return SUSPECT if unusual else OK
    if change:
        own.resolution = min(own.resolution, abs(change))
    # A run that ends in a jump, or in a sensor that has never been coarse, was no calm spell.
    coarse = own.resolution > own.usual_change / 20
    if own.repeats < 5 or (coarse and abs(change) <= 4 * own.resolution):
        own.longest_repeat = max(own.longest_repeat, own.repeats)
        share = own.repeats / (own.repeats + 1)
        own.repeat_share += (share - own.repeat_share) / min(own.count + 1, MEMORY)
    own.repeats = 0
    return OK


@inner
def _roughness(own: Record, value: float, change: float, scale: float, step: int) -> int:
    """Noise zigzags; a spike leaves and comes back; a true jump stays, and is then accepted."""
    reversal = change * own.last_change < 0
    zigzag = reversal and min(abs(change), abs(own.last_change)) > ZIGZAG * scale
    if zigzag and own.zigzag_share < 0.02:
        own.zigzag_since = step - 1
    own.zigzag_share += (zigzag - own.zigzag_share) / 16
    if own.zigzag_share > (0.05 if own.fault == NOISY else 0.25):
        return NOISY
    if abs(value - own.good) > JUMP * scale:
        steady = abs(change) < max(JUMP * scale, abs(value - own.good) / 2)
        own.held = own.held + 1 if steady else 1
        if own.held < 3:
            return SPIKE
    return SUSPECT if own.zigzag_share > 0.1 else OK


@inner
def _notice_jolt(own: Record, reading: Record, scale: float, gap: int) -> None:
    """An impact may last a second and vanish from the step's mean, so look at its extremes."""
    swing = max(abs(reading.value - own.last), reading.maximum - reading.minimum)
    if gap <= own.cadence + 1 and not own.fault:
        unheard_of = swing > max(2 * own.largest_swing, JUMP * scale)
        if unheard_of and own.count >= 10 * SETTLED:
            own.jolt = swing
        else:
            own.largest_swing = max(own.largest_swing * (1 - 0.1 / MEMORY), swing)
