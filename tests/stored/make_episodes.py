"""How `episodes.zip` was made, from simulated bridges. It runs only with commit c4115ee.

Each folder has a monitor's snapshot, and the readings that follow: with the damage, and without.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import pandas as pd

from spanwatch import Monitor
from spanwatch.commands import Rebaseline
from spanwatch.simulate import Drift, Seizure, Step, simulate

ONSET, STORED, DAYS = pd.Timestamp("2024-03-01", tz="UTC"), 24 * 80, 110
FAULTS = {
    "step": Step("joint_1", ONSET, 0.8),
    "drift": Drift("joint_1", ONSET, "15D", 2.5),
    "seizure": Seizure("joint_1", ONSET),
    "rebaselined": Step("joint_1", ONSET, 5),
}


def write(folder: Path) -> None:
    bridge, healthy = (
        simulate(1, 1, DAYS, "1h", seed=2, faults=faults) for faults in ([FAULTS[folder.name]], [])
    )
    monitor = Monitor(bridge.site)
    monitor.process(bridge.readings[:STORED])
    if folder.name == "rebaselined":
        monitor.command(Rebaseline(since=ONSET, id="accepted", by="Operator"))
    folder.mkdir()
    monitor.save(folder / "monitor.npz")
    later = bridge.readings.assign(healthy=healthy.readings["joint_1"])[STORED:]
    later.round(3).to_csv(folder / "later.csv")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        for name in FAULTS:
            write(Path(temporary, name))
        shutil.make_archive(str(Path(sys.argv[1], "episodes")), "zip", temporary)
