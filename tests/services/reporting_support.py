"""A bridge in Zurich whose results are made up, and put straight into its store."""

import numpy as np
import pandas as pd

from services.harness import Rig
from spanwatch.monitor.screening.status import MISSING, OK
from spanwatch_services.runtime.outputs import STEP, Output, Steps

API = "/api/v1/bridges/b"
ZURICH = """
[bridge]
id = "b"
name = "Test bridge"
timezone = "Europe/Zurich"
interval = "1h"

[channels]
J_01 = { kind = "displacement", unit = "mm", label = "North joint", red = { high = 80 } }
deck = { kind = "temperature", unit = "°C" }
"""


def zurich(path, site=ZURICH, **settings):
    return Rig(path / "data", [site], **settings)


def local(text):
    return pd.Timestamp(text, tz="Europe/Zurich").tz_convert("UTC")


def hourly(first, end, **columns):
    """Between two times of the site's clock."""
    return pd.DataFrame(
        columns, pd.date_range(local(first), local(end), freq="h")[:-1], dtype=float
    )


def put_results(rig, values, statuses=(), bridge="b"):
    """Each value is as expected. `statuses` has a time, a channel and a status for those not ok."""
    grid = np.zeros(values.shape, STEP)
    grid["time"] = values.index.as_unit("ns").asi8[:, None]
    for name in ("value", "minimum", "maximum", "expected"):
        grid[name] = values
    grid["lower"], grid["upper"] = values - 1, values + 1
    grid["status"] = np.where(values.isna(), MISSING, OK)
    for moment, channel, status in statuses:
        grid["status"][values.index.get_loc(moment), values.columns.get_loc(channel)] = status
    steps = Steps(channels=tuple(values.columns), records=grid.tobytes())
    span = steps.start, steps.last + 1
    rig.store.apply(Output(bridge=bridge, offset=0, received=0, steps=steps, span=span))
