"""A small site with all three measures, and simulated readings for it."""

import numpy as np
import pandas as pd

from spanwatch.derive.simulate import vibration
from spanwatch.site.file import parse_site

DERIVED = ["f1", "travel", "fatigue"]
SITE = """
[bridge]
id = "b"
interval = "2min"

[channels]
deck = { kind = "temperature" }
a1 = { kind = "acceleration" }
a2 = { kind = "acceleration" }
joint = { kind = "displacement", unit = "mm" }
strain = { kind = "strain", unit = "µε" }
f1 = { derive = { method = "frequency", of = ["a1", "a2"], between = [3.5, 4.3] } }
travel = { unit = "mm", derive = { method = "travel", of = ["joint"], rated = 1e7 } }
fatigue = { derive = { method = "fatigue", of = ["strain"], modulus = 210, detail = 71 } }
"""


def site(*edits):
    text = SITE
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    return parse_site(text)


def fast_readings(minutes=12, start="2024-05-01", natural=3.9):
    """At 20 Hz, but for a thermometer. The joint travels 48 mm a step."""
    rng, seconds = np.random.default_rng(0), np.arange(minutes * 1200) / 20
    times = pd.date_range(start, periods=len(seconds), freq="50ms", tz="UTC", name="time")
    frame = pd.DataFrame(vibration([natural], minutes * 60, 20, 2), times, ["a1", "a2"])
    return frame.assign(
        joint=np.sin(seconds / 10 * 2 * np.pi) + rng.normal(0, 0.02, len(seconds)),
        strain=100 * vibration([0.3], minutes * 60, 20, 1, 0.1, 0.01, seed=1)[:, 0] + seconds,
        deck=np.where(seconds % 10, np.nan, 12 + rng.normal(0, 0.1, len(seconds))),
    )
