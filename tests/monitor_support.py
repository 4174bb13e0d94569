"""Small sites and records for the monitor's tests."""

import copy
from functools import cache

import pandas as pd

from spanwatch import Monitor, Site
from spanwatch.commands import Dismiss
from spanwatch.simulate import simulate

START = pd.Timestamp("2024-01-01", tz="UTC")
LEARNT_DAYS = 120
NOW = START + pd.Timedelta(days=LEARNT_DAYS)


def day(number):
    """A moment, counted from when the trained monitor has finished learning."""
    return NOW + pd.Timedelta(days=number)


def make_site(channels, interval="1h", **more):
    bridge = {"id": "test", "interval": interval} | more.pop("bridge", {})
    return Site.model_validate({"bridge": bridge, "channels": channels} | more)


def readings(every="1h", start=START, **columns):
    length = len(next(iter(columns.values())))
    return pd.DataFrame(columns, pd.date_range(start, periods=length, freq=every), dtype=float)


def bridge(*faults):
    return simulate(responses=8, days=LEARNT_DAYS + 60, interval="1h", seed=2, faults=faults)


def future(*faults, days=60):
    """The simulated bridge's readings from `NOW` on."""
    return bridge(*faults).readings[NOW : day(days)].copy()


@cache
def _trained():
    simulation = bridge()
    monitor = Monitor(simulation.site)
    monitor.process(simulation.readings[simulation.readings.index < NOW])
    for alert in monitor.open_alerts:
        assert alert.is_notice
        monitor.command(Dismiss(alert=alert.id, id=alert.id))
    return monitor


def trained():
    """A monitor that has learnt the simulated bridge up to `NOW`, with no notice left open."""
    return copy.deepcopy(_trained())


def of(update, category):
    return [alert for alert in update.alerts if alert.category == category]


def paging(update):
    return [alert for alert in update.alerts if not alert.is_notice]


def rows(update, channel):
    return update.results[update.results.channel == channel].set_index("time")
