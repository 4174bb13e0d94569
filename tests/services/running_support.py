"""Ten hours of a small bridge, with one red reading."""

import pandas as pd

from services.harness import row

TIMES = pd.date_range("2024-01-01 20:00Z", periods=60, freq="10min")
ROWS = [row(t, joint=120 if n == 5 else n / 8, deck=n / 16) for n, t in enumerate(TIMES)]


def values(rig, bridge="b"):
    return rig.store.results(bridge, "joint")["value"].tolist()
