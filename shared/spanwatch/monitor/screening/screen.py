"""Judge each reading by its own channel's habits, before any model sees it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spanwatch.common.compiled import Array, Record, inner, kernel, record
from spanwatch.common.grid import NEVER, Grid
from spanwatch.monitor.screening.status import MISSING, NOISY, OK, SILENT, SPIKE, STUCK, SUSPECT
from spanwatch.site.schema import Site

JUMP = 12.0  # a spike is this many usual changes from the last good reading
ZIGZAG = 4.0  # noise reverses by this many usual changes, again and again
SETTLED = 24  # readings before a channel's habits are trusted
RECOVERED = 6  # good readings in a row that end a fault
NEW_SENSOR_REPEATS = 200  # that make it stuck, before it is known how coarse it is
MEMORY = 2000  # readings over which habits are averaged

_SMOOTH = ("temperature", "displacement", "strain", "tilt", "crack", "frequency", "force", "other")
_MAY_REST = {"traffic": 0.0, "solar": 0.0, "rain": 0.0, "wind": 0.0, "humidity": 100.0}

_HABITS = record(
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
    habits: Array
    day: int  # in steps
    patience: int  # the shortest silence that is reported, in steps

    @classmethod
    def new(cls, site: Site, grid: Grid) -> Self:
        screen = cls(np.zeros(len(site.channels), _HABITS), grid.steps(24), grid.steps(0.25, 5))
        for habits, channel in zip(screen.habits, site.channels.values(), strict=True):
            habits["smooth"] = channel.kind in _SMOOTH and channel.combined_by == "mean"
            habits["may_stick"] = channel.kind not in ("health", "rain") and not channel.derive
            habits["rests_at"] = _MAY_REST.get(channel.kind, np.nan)
        screen.habits["last_step"] = NEVER
        screen.forget(list(range(len(site.channels))))
        return screen

    def forget(self, channels: list[int]) -> None:
        """Learn these channels' habits afresh, as for new sensors."""
        for name in ("count", "usual_change", "zigzag_share", "repeats", "longest_repeat"):
            self.habits[name][channels] = 0
        self.habits["resolution"][channels] = np.inf
        self.habits["repeat_share"][channels] = self.habits["cadence"][channels] = 1

    def presume_faulty(self, channels: list[int], status: int) -> None:
        """Until their readings show otherwise."""
        for habits in (self.habits[index] for index in channels):
            habits["fault"], habits["good_run"] = status, 0
            if status == STUCK:
                habits["repeats"] = max(NEW_SENSOR_REPEATS, 4 * habits["longest_repeat"])

    def judge(self, step: int, readings: np.ndarray, statuses: np.ndarray) -> None:
        """Give a status to each channel that has none yet. The others are not missed."""
        _judge(self.habits, readings, statuses, step, self.day, self.patience)


@kernel
def _judge(
    all_habits: Array, readings: Array, statuses: np.ndarray, step: int, day: int, patience: int
) -> None:
    for index in range(len(readings)):
        habits, reading = all_habits[index], readings[index]
        habits.jolt = 0.0
        if statuses[index]:
            habits.last_step = step
            continue
        if habits.last_step == NEVER:
            habits.last_step = step - 1
        if np.isnan(reading.value):
            status, since = _absence(habits, reading, step, day, patience), habits.last_step + 1
        else:
            status = _presence(habits, reading, step, day)
            since = habits.repeats_since if status == STUCK else habits.zigzag_since
        statuses[index] = status
        if status >= SILENT:
            habits.good_run = 0
            if not habits.fault or (habits.fault == SILENT and status in (STUCK, NOISY)):
                habits.fault, habits.fault_since = status, since
        elif status == OK:
            habits.good_run += 1
            is_rare = habits.fault == SILENT and habits.cadence > 2 * day  # as surveys are
            if habits.good_run >= RECOVERED or is_rare:
                habits.fault = OK


@inner
def _absence(habits: Record, reading: Record, step: int, day: int, patience: int) -> int:
    if reading.rejected in (MISSING, SILENT):  # of a derived channel, which knows why
        return reading.rejected
    if reading.rejected:
        habits.rejected = reading.rejected
        habits.rejections += 1
    allowed = max(patience, 4 * habits.cadence, 1.5 * habits.usual_long_gap)
    if habits.count < 3:
        allowed = max(allowed, day)
    if habits.rejections >= 3 or step - habits.last_step > allowed:
        return habits.rejected if habits.rejections else SILENT
    return SUSPECT if reading.rejected else MISSING


@inner
def _presence(habits: Record, reading: Record, step: int, day: int) -> int:
    value, gap = reading.value, step - habits.last_step
    change = value - habits.last if habits.count else 0.0
    status = OK
    if habits.count:
        _learn_cadence(habits, gap, day)
        frozen = change == 0 and reading.minimum == reading.maximum
        status = _repetition(habits, frozen and value != habits.rests_at, change, step)
    if status == OK and habits.count >= SETTLED:
        scale = max(habits.usual_change, habits.resolution)
        _notice_jolt(habits, reading, scale, gap)
        if habits.smooth:
            status = _roughness(habits, value, change, scale * np.sqrt(gap / habits.cadence), step)
    if status == OK:
        if habits.count and gap <= 2 * habits.cadence + 1 and not habits.held:
            habits.usual_change += (abs(change) - habits.usual_change) / min(habits.count, MEMORY)
        habits.good, habits.held = value, 0
        habits.count += 1
    habits.last, habits.last_step, habits.last_change, habits.rejections = value, step, change, 0
    return status


@inner
def _learn_cadence(habits: Record, gap: int, day: int) -> None:
    usual = gap if habits.count < 4 else min(gap, 3 * habits.cadence)
    habits.cadence += (usual - habits.cadence) / min(habits.count, 20)
    fading = 0.5 ** (gap / (14 * day))
    recurring = min(gap, habits.long_gap, day)
    habits.usual_long_gap = max(habits.usual_long_gap * fading, recurring)
    habits.long_gap = max(habits.long_gap * fading**4, min(gap, day))


@inner
def _repetition(habits: Record, repeated: bool, change: float, step: int) -> int:
    """A coarse sensor repeats itself in calm weather; a stuck one does so for far longer."""
    if repeated and habits.may_stick:
        if not habits.repeats:
            habits.repeats_since = step
        habits.repeats += 1
        if habits.repeats >= max(
            5, 4 * habits.longest_repeat, NEW_SENSOR_REPEATS * habits.repeat_share
        ):
            return STUCK
        unusual = habits.repeats > max(1.5 * habits.longest_repeat, 50 * habits.repeat_share)
        return SUSPECT if unusual else OK
    if change:
        habits.resolution = min(habits.resolution, abs(change))
    # A run that ends in a jump, or in a sensor that has never been coarse, was no calm spell.
    coarse = habits.resolution > habits.usual_change / 20
    if habits.repeats < 5 or (coarse and abs(change) <= 4 * habits.resolution):
        habits.longest_repeat = max(habits.longest_repeat, habits.repeats)
        share = habits.repeats / (habits.repeats + 1)
        habits.repeat_share += (share - habits.repeat_share) / min(habits.count + 1, MEMORY)
    habits.repeats = 0
    return OK


@inner
def _roughness(habits: Record, value: float, change: float, scale: float, step: int) -> int:
    """Noise zigzags; a spike leaves and comes back; a true jump stays, and is then accepted."""
    reversal = change * habits.last_change < 0
    zigzag = reversal and min(abs(change), abs(habits.last_change)) > ZIGZAG * scale
    if zigzag and habits.zigzag_share < 0.02:
        habits.zigzag_since = step - 1
    habits.zigzag_share += (zigzag - habits.zigzag_share) / 16
    if habits.zigzag_share > (0.05 if habits.fault == NOISY else 0.25):
        return NOISY
    if abs(value - habits.good) > JUMP * scale:
        steady = abs(change) < max(JUMP * scale, abs(value - habits.good) / 2)
        habits.held = habits.held + 1 if steady else 1
        if habits.held < 3:
            return SPIKE
    return SUSPECT if habits.zigzag_share > 0.1 else OK


@inner
def _notice_jolt(habits: Record, reading: Record, scale: float, gap: int) -> None:
    """An impact may last a second and vanish from the step's mean, so look at its extremes."""
    swing = max(abs(reading.value - habits.last), reading.maximum - reading.minimum)
    if gap <= habits.cadence + 1 and not habits.fault:
        unheard_of = swing > max(2 * habits.largest_swing, JUMP * scale)
        if unheard_of and habits.count >= 10 * SETTLED:
            habits.jolt = swing
        else:
            habits.largest_swing = max(habits.largest_swing * (1 - 0.1 / MEMORY), swing)
