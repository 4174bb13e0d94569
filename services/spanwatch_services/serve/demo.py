"""Two simulated bridges whose history ends now, and which go on sending as time passes."""

from dataclasses import replace
from datetime import timedelta

import pandas as pd

from spanwatch.simulate import Fault, Seizure, Simulation, Stuck, simulate
from spanwatch_services.gateway.gateway import Gateway
from spanwatch_services.gateway.payloads import Parsed

HISTORY = timedelta(days=120)
FUTURE = timedelta(days=30)


def demo_fleet() -> list[Simulation]:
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


class Feeder:
    def __init__(self, bridge: Simulation, gateway: Gateway) -> None:
        self._bridge, self._gateway, self._sent = bridge, gateway, 0

    def feed(self) -> None:
        readings = self._bridge.readings
        due = int(readings.index.searchsorted(pd.Timestamp.now("UTC"), side="right"))
        if due > self._sent:
            rows = Parsed(readings.iloc[self._sent : due])
            self._gateway.accept(self._bridge.site.bridge.id, rows, "simulation")
            self._sent = due


def _bridge(
    key: str, name: str, now: pd.Timestamp, responses: int, seed: int, faults: list[Fault]
) -> Simulation:
    days = (HISTORY + FUTURE).days
    made = simulate(responses, days=days, seed=seed, start=now - HISTORY, faults=faults)
    bridge = made.site.bridge.model_copy(update={"id": key, "name": name})
    return replace(made, site=made.site.model_copy(update={"bridge": bridge}))
