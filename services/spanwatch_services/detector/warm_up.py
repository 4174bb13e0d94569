"""Load the compiled code that checks limits, so that the first red reading does not wait for it."""

import pandas as pd

from spanwatch.monitor import Monitor
from spanwatch.site import Bridge, Channel, Limit, Site


def warm_up() -> None:
    channels = {"gauge": Channel(kind="strain", red=Limit(high=1))}
    times = pd.date_range("2024-01-01", periods=3, freq="10min", tz="UTC")
    monitor = Monitor(Site(bridge=Bridge(id="warm-up"), channels=channels))
    monitor.process(pd.DataFrame({"gauge": [0.0, 2.0, 0.0]}, times))
