"""Two simulated bridges whose history ends now, and which go on sending as time passes."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from pathlib import Path

import pandas as pd

from spanwatch.simulate import demo_bridge, vibrating_bridge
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
    simulate: Callable[[], pd.DataFrame]  # its readings; not called until they are first sent
    progress: Path  # holds its first and last sent times, so that a restart goes on from there
    shift: timedelta  # of the simulated times, at the first start

    def feed(self, gateway: Gateway) -> None:
        """Send what has become due. The first call sends the history."""
        times = self._readings.index
        sent = self._times()[1] if self.progress.exists() else times[0] - self.site.bridge.interval
        now = pd.Timestamp.now("UTC").floor("s")
        first, stop = (int(times.searchsorted(moment, "right")) for moment in (sent, now))
        if first < stop:
            gateway.accept(self.site.bridge.id, Parsed(self._readings[first:stop]), "simulation")
            write_durably(self.progress, f"{times[0]},{times[stop - 1]}".encode())

    @cached_property
    def _readings(self) -> pd.DataFrame:
        readings = self.simulate()
        shift = self._times()[0] - readings.index[0] if self.progress.exists() else self.shift
        return readings.shift(freq=shift)

    def _times(self) -> list[pd.Timestamp]:
        return [pd.Timestamp(each) for each in self.progress.read_text().split(",")]


def demo_fleet(folder: Path) -> list[LiveBridge]:
    """The bridge of `spanwatch demo`, with its frozen gauge and seized bearing, and a sound one."""
    faulty = with_levels(demo_bridge())
    end = faulty.readings.index[-1]
    start = end.ceil("D") - timedelta(days=VIBRATING_DAYS)
    # By whole weeks, so that the traffic still fits the day.
    shift = timedelta(weeks=(pd.Timestamp.now("UTC") - end + STILL_TO_COME) // timedelta(weeks=1))

    def live(name: str, site: Site, simulate: Callable[[], pd.DataFrame]) -> LiveBridge:
        bridge = site.bridge.model_copy(update={"id": name, "name": f"Simulated {name}"})
        return LiveBridge(
            site.model_copy(update={"bridge": bridge}), simulate, folder / name, shift
        )

    sound = vibrating_bridge(days=1).site
    return [
        live("viaduct", faulty.site, lambda: faulty.readings),
        live("overpass", sound, lambda: vibrating_bridge(VIBRATING_DAYS, start).readings),
    ]
