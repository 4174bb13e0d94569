"""Two simulated bridges whose history ends now, and which go on sending as time passes."""

from dataclasses import dataclass
from datetime import timedelta

import pandas as pd

from spanwatch.simulate import Fault, Seizure, Stuck, simulate
from spanwatch.site import Site
from spanwatch_services.gateway.gateway import Gateway
from spanwatch_services.gateway.payloads import Parsed

HISTORY = timedelta(days=120)
FUTURE = timedelta(days=30)


@dataclass
class LiveBridge:
    site: Site
    readings: pd.DataFrame  # those not sent yet

    def feed(self, gateway: Gateway) -> None:
        due = self.readings.index <= pd.Timestamp.now("UTC")
        if due.any():
            gateway.accept(self.site.bridge.id, Parsed(self.readings[due]), "simulation")
            self.readings = self.readings[~due]


def demo_fleet() -> list[LiveBridge]:
    """On one, a gauge froze three weeks ago and a bearing seized last week. The other is sound."""
    now = pd.Timestamp.now("UTC").floor("D")
    faults: list[Fault] = [
        Stuck("strain_2", now - timedelta(days=21)),
        Seizure("joint_1", now - timedelta(days=8), remaining=0.3),
    ]
    return [
        _bridge("viaduct", "Simulated viaduct", now, responses=8, seed=0, faults=faults),
        _bridge("overpass", "Simulated overpass", now, responses=4, seed=1, faults=[]),
    ]


def _bridge(
    key: str, name: str, now: pd.Timestamp, responses: int, seed: int, faults: list[Fault]
) -> LiveBridge:
    days = (HISTORY + FUTURE).days
    made = simulate(responses, days=days, seed=seed, start=now - HISTORY, faults=faults)
    bridge = made.site.bridge.model_copy(update={"id": key, "name": name})
    return LiveBridge(made.site.model_copy(update={"bridge": bridge}), made.readings)
