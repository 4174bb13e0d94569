"""A simulated bridge that has been learnt, and ways to feed it."""

from functools import cache

import pandas as pd

from services.test_notifications import notify
from spanwatch import Site
from spanwatch.simulate import simulate
from spanwatch_services.gateway.parsed import Parsed

LEARNT = 24 * 40
NORTH = ["joint_1", "strain_1", "temperature_1"]


@cache
def simulated():
    """Its history ends now. joint_1 and strain_1 are on the north logger, the rest on the south."""
    made = simulate(4, 2, 70, "1h", seed=2)
    settings = made.site.model_dump()
    del settings["channels"]["traffic"]
    for name, channel in settings["channels"].items():
        channel["source"] = "north" if name in ("joint_1", "strain_1", "temperature_1") else "south"
    readings = made.readings.drop(columns="traffic")
    lead = pd.Timestamp.now("UTC").floor("1h") - readings.index[LEARNT - 1]
    return Site.model_validate(settings), readings.shift(freq=lead)


def hours(first, stop, **offsets):
    frame = simulated()[1].iloc[LEARNT + first : LEARNT + stop]
    return frame.assign(**{name: frame[name] + offset for name, offset in offsets.items()})


def send(rig, frame, rows=6):
    for start in range(0, len(frame), rows):
        rig.gateway.accept("simulated", Parsed(frame.iloc[start : start + rows]), "test")
        rig.drain()
        notify(rig)


def order(rig, **command):
    response = rig.request_with_detector(
        "/api/v1/bridges/simulated/commands", json={"by": "Ops"} | command
    )
    notify(rig)
    return response.raise_for_status()


def edited(change):
    settings = simulated()[0].model_dump()
    change(settings["channels"])
    return Site.model_validate(settings)
