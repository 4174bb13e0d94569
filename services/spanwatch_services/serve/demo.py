"""Two simulated bridges whose history ends now, and which go on sending as time passes."""

from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import pandas as pd

from spanwatch.simulate import Simulation, demo_bridge, vibrating_bridge
from spanwatch.site.schema import Site
from spanwatch_services.gateway.gateway import Gateway
from spanwatch_services.gateway.parsed import Parsed
from spanwatch_services.runtime.files import write_durably
from spanwatch_services.serve.demo_views import with_levels

STILL_TO_COME = timedelta(days=21)  # at most, and at least a week less
VIBRATING_DAYS = 56  # in all, of the bridge that has derived channels


@dataclass
class LiveBridge:
    site: Site
    readings: pd.DataFrame  # those not sent yet
    progress: Path  # holds its first and last sent times, so that a restart goes on from there
    start: pd.Timestamp

    def feed(self, gateway: Gateway) -> None:
        due = self.readings.index <= pd.Timestamp.now("UTC")
        if due.any():
            gateway.accept(self.site.bridge.id, Parsed(self.readings[due]), "simulation")
            write_durably(self.progress, f"{self.start},{self.readings.index[due][-1]}".encode())
            self.readings = self.readings[~due]


def demo_fleet(folder: Path) -> list[LiveBridge]:
    """The bridge of `spanwatch demo`, with its frozen gauge and seized bearing, and a sound one."""
    faulty = with_levels(demo_bridge())
    end = faulty.readings.index[-1]
    sound = vibrating_bridge(VIBRATING_DAYS, start=end.ceil("D") - timedelta(days=VIBRATING_DAYS))
    # By whole weeks, so that the traffic still fits the day.
    shift = timedelta(weeks=(pd.Timestamp.now("UTC") - end + STILL_TO_COME) // timedelta(weeks=1))
    return [_live(faulty, folder / "viaduct", shift), _live(sound, folder / "overpass", shift)]


def _live(made: Simulation, progress: Path, shift: timedelta) -> LiveBridge:
    name, first = progress.name, made.readings.index[0]
    bridge = made.site.bridge.model_copy(update={"id": name, "name": f"Simulated {name}"})
    site = made.site.model_copy(update={"bridge": bridge})
    start, sent = first + shift, first + shift - site.bridge.interval
    if progress.exists():
        start, sent = map(pd.Timestamp, progress.read_text().split(","))
    readings = made.readings.shift(freq=start - first)
    return LiveBridge(site, readings[readings.index > sent], progress, start)
