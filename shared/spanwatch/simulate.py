"""A simulated bridge with known faults, for the demo, tests and benchmarks.

The magnitudes are plausible for a concrete bridge in a temperate climate. None is a measurement.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd

from spanwatch.common.smoothing import smoothed
from spanwatch.derive.simulate import lorries, vibration
from spanwatch.site.derive import Derive
from spanwatch.site.schema import Bridge, Channel, Kind, Site

CHANNELS_PER_SPAN = 4  # neighbours, which share a logger and an unmeasured slow effect


@dataclass(frozen=True)
class Seizure:
    """A bearing seizes: only the share `remaining` of its thermal movement is left."""

    channel: str
    start: str | datetime
    remaining: float = 0.5


@dataclass(frozen=True)
class Step:
    """A sudden, lasting offset of `size`, in the channel's unit."""

    channel: str
    start: str | datetime
    size: float


@dataclass(frozen=True)
class Drift:
    """An offset that grows evenly to `size` over `duration`, and then stays."""

    channel: str
    start: str | datetime
    duration: str | timedelta
    size: float


@dataclass(frozen=True)
class Stuck:
    """The sensor repeats one value from `start` until `end`, or for ever."""

    channel: str
    start: str | datetime
    end: str | datetime | None = None


Fault = Seizure | Step | Drift | Stuck


@dataclass(frozen=True)
class Simulation:
    site: Site
    readings: pd.DataFrame  # a UTC DatetimeIndex and a column per channel
    faults: tuple[Fault, ...] = ()


class _Gauge(NamedTuple):
    name: str
    kind: Kind
    unit: str
    per_degree: float  # typical thermal coefficient


_GAUGES = (
    _Gauge("joint", "displacement", "mm", 0.7),
    _Gauge("strain", "strain", "µε", 9.0),
    _Gauge("tilt", "tilt", "mrad", 0.02),
    _Gauge("crack", "crack", "mm", -0.004),
)


def simulate(
    responses: int = 8,
    thermometers: int = 4,
    days: float = 365,
    interval: str = "10min",
    seed: int = 0,
    start: str | datetime = "2024-01-01",
    faults: Iterable[Fault] = (),
) -> Simulation:
    """Simulate a bridge. Times without an offset are UTC, and faults change nothing else.

    >>> list(simulate(responses=5, thermometers=1, days=1).readings)
    ['temperature_1', 'traffic', 'joint_1', 'strain_1', 'tilt_1', 'crack_1', 'joint_2']
    """
    bridge = Bridge.model_validate(
        {"id": "simulated", "name": "Simulated bridge", "interval": interval}
    )
    steps = int(timedelta(days=days) / bridge.interval)
    times = pd.date_range(_utc(start), periods=steps, freq=bridge.interval, name="time")
    world = _World(times, bridge.interval, np.random.default_rng(seed))
    channels: dict[str, Channel] = {}
    values: dict[str, np.ndarray] = {}

    for number in range(1, thermometers + 1):
        name = f"temperature_{number}"
        channels[name] = Channel(kind="temperature", unit="°C", location="deck", source="weather")
        values[name] = world.thermometer(depth=(number - 1) / max(thermometers - 1, 1))
    channels["traffic"] = Channel(kind="traffic", unit="veh/h", location="deck", source="counter")
    values["traffic"] = world.traffic.round()

    faults = tuple(faults)
    for number in range(responses):
        span, place = number // CHANNELS_PER_SPAN + 1, number % CHANNELS_PER_SPAN
        if place == 0:
            unmeasured = 0.15 * world.noise(hours=20 * 24)  # such as moisture in the concrete
        gauge = _GAUGES[place]
        name = f"{gauge.name}_{span}"
        channels[name] = Channel(
            kind=gauge.kind, unit=gauge.unit, location=f"span {span}", source=f"span_{span}"
        )
        thermal, rest = world.response(gauge.per_degree, unmeasured)
        for fault in faults:
            if isinstance(fault, Seizure) and fault.channel == name:
                thermal = _seize(thermal, times, fault)
        values[name] = thermal + rest

    for fault in faults:
        if fault.channel not in values:
            raise ValueError(f'there is no simulated channel "{fault.channel}"')
        if not isinstance(fault, Seizure):
            values[fault.channel] = _distort(values[fault.channel], times, fault)
        elif not channels[fault.channel].is_response:
            raise ValueError(f'"{fault.channel}" is not a response, so it cannot seize')
    return Simulation(Site(bridge=bridge, channels=channels), pd.DataFrame(values, times), faults)


def demo_bridge() -> Simulation:
    """Five simulated months in which a strain gauge fails and, later, a bearing seizes."""
    faults = (Stuck("strain_2", "2024-05-06 09:00"), Seizure("joint_1", "2024-06-03 06:00", 0.4))
    return simulate(days=150, start="2024-02-01", faults=faults)


def vibrating_bridge(
    days: float, start: str | datetime = "2024-01-01", softens: str | None = None, seed: int = 1
) -> Simulation:
    """One with derived channels, and three gauges that send 80 s at 10 Hz in each hour.

    Its frequency is 2.4 Hz at 10 °C, falls by 0.1% a degree, and loses 2% when it `softens`.
    """
    slow = simulate(responses=2, thermometers=2, days=days, seed=seed, start=start)
    hourly = slow.readings["temperature_2"].iloc[::6]
    naturals = 2.4 * (1 - 0.001 * (hourly - 10))
    naturals *= np.where(hourly.index >= _utc(softens), 0.98, 1) if softens else 1
    bursts = [
        vibration([natural], 80, 10, sensors=2, damping=0.008, seed=10_000 * seed + hour)
        for hour, natural in enumerate(naturals)
    ]
    times = hourly.index.to_numpy("M8[ms]")[:, None] + np.arange(1, 801) * np.timedelta64(100, "ms")
    index = pd.DatetimeIndex(times.ravel(), tz="UTC", name="time")
    fast = pd.DataFrame(np.vstack(bursts).round(3), index, ["a1", "a2"])
    strains = [lorries(80, 10, seed=20_000 * seed + hour) for hour in range(len(hourly))]
    fast["weld"] = np.concatenate(strains).round(1)

    gauge = Channel(kind="acceleration", unit="mm/s²", location="span 1", source="span_1")
    frequency = Derive(method="frequency", of=("a1", "a2"), between=(2.1, 2.7))
    travel = Derive(method="travel", of=("joint_1",), rated=200_000)
    fatigue = Derive(method="fatigue", of=("weld",), modulus=210, detail=71)
    channels = slow.site.channels | {
        **dict.fromkeys(("a1", "a2"), gauge),
        "weld": Channel(kind="strain", unit="µε", location="span 1", source="span_1"),
        "frequency_1": Channel(kind="frequency", unit="Hz", location="span 1", derive=frequency),
        "travel_1": Channel(kind="other", unit="mm", location="span 1", derive=travel),
        "fatigue_1": Channel(kind="other", unit="µε³", location="span 1", derive=fatigue),
    }
    bridge = slow.site.bridge.model_copy(update={"interval": timedelta(hours=1)})
    return Simulation(Site(bridge=bridge, channels=channels), slow.readings.join(fast, how="outer"))


class _World:
    """The weather and traffic, and the sensors that feel them."""

    def __init__(self, times: pd.DatetimeIndex, step: timedelta, rng: np.random.Generator) -> None:
        self.rng = rng
        self.step_hours = step / timedelta(hours=1)
        self.days = np.arange(len(times)) * self.step_hours / 24
        hour = (times.hour + times.minute / 60).to_numpy()
        summer = -np.cos(2 * np.pi * (times.day_of_year.to_numpy() + hour / 24 - 20) / 365.25)
        clear_sky = np.clip(0.6 + 0.3 * self.noise(hours=24), 0.1, 1)
        fronts = self.lagged(3.5 * self.noise(hours=72), hours=4)
        afternoon = np.cos(2 * np.pi * (hour - 15) / 24)
        self.air = 11 + 9 * summer + fronts + (5 + 1.5 * summer) * clear_sky * afternoon
        self.sun = clear_sky * np.maximum(0.35 * summer - 0.65 * np.cos(2 * np.pi * hour / 24), 0)
        self.gradient = 7 * self.lagged(self.sun, hours=2.5)  # top of the deck less soffit, °C

        daytime = np.exp(-(((hour - 13.5) / 6) ** 4))
        rush = np.exp(-(((hour - 8) / 1.3) ** 2)) + np.exp(-(((hour - 17) / 1.8) ** 2))
        usual = 150 + np.where(times.day_of_week < 5, 1300 * daytime + 1100 * rush, 1000 * daytime)
        self.traffic = usual * np.exp(0.05 * self.noise(hours=6) + 0.05 * self.noise(hours=0.1))

    def thermometer(self, depth: float) -> np.ndarray:
        """From 0, in the surfacing, to 1, deep in the concrete."""
        felt = self.air + 10 * (1 - depth) * self.sun
        lag = (0.5 + 9 * depth) * self.rng.uniform(0.8, 1.2)
        return self.lagged(felt, lag) + self.rng.normal(0, 0.3) + 0.05 * self.noise(hours=0.2)

    def response(self, per_degree: float, unmeasured: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A gauge's thermal movement, and all the rest. Terms are in °C until scaled."""
        uniform = self.rng.uniform
        thermal = self.lagged(self.air, uniform(2, 12)) + uniform(0.1, 0.6) * self.gradient
        load = uniform(0, 0.3) * self.traffic / 2000
        creep = uniform(-1, 1) * np.log1p(self.days / 700)
        noise = 0.06 * self.noise(hours=3) + 0.03 * self.rng.standard_t(4, len(self.days))
        rest = uniform(-30, 10) + load + creep + uniform(0.5, 1.5) * unmeasured + noise
        scale = per_degree * uniform(0.6, 1.4)
        return scale * thermal, scale * rest

    def lagged(self, signal: np.ndarray, hours: float) -> np.ndarray:
        """The signal through a first-order lag with this time constant."""
        kept = np.exp(-self.step_hours / hours)
        return smoothed(signal, 1 - kept, kept, *signal[:1])

    def noise(self, hours: float) -> np.ndarray:
        """Stationary Gaussian noise of unit variance that is correlated over `hours`."""
        kept = np.exp(-self.step_hours / hours)
        shocks = self.rng.standard_normal(len(self.days) + 1)
        return smoothed(shocks[1:], np.sqrt(1 - kept**2), kept, shocks[0])


def _seize(thermal: np.ndarray, times: pd.DatetimeIndex, fault: Seizure) -> np.ndarray:
    before, after = np.split(thermal, [times.searchsorted(_utc(fault.start))])
    return np.concatenate([before, after[:1] + fault.remaining * (after - after[:1])])


def _distort(
    values: np.ndarray, times: pd.DatetimeIndex, fault: Step | Drift | Stuck
) -> np.ndarray:
    elapsed = times - _utc(fault.start)
    active = times >= _utc(fault.start)
    match fault:
        case Step(size=size):
            return values + size * active
        case Drift(duration=duration, size=size):
            return values + size * np.clip((elapsed / pd.Timedelta(duration)).to_numpy(), 0, 1)
        case Stuck(end=end):
            if end is not None:
                active &= times < _utc(end)
            return np.where(active, values[active.argmax()], values)


def _utc(moment: str | datetime) -> pd.Timestamp:
    return pd.to_datetime(moment, utc=True)
