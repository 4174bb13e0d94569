"""Time the revisions of a simulated bridge of 180 channels, a sixth of them on a late logger.

The limits and the detector run in this thread, so each figure is their CPU time with the store's.
"""

import argparse
import shutil
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from spanwatch.simulate import simulate
from spanwatch_services.gateway.parsed import Parsed

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from services.harness import Rig

DAY = 144  # steps


def send(rig: Rig, *frames: pd.DataFrame) -> float:
    """Seconds of CPU until they have been judged."""
    began = time.process_time()
    for frame in frames:
        rig.gateway.accept("simulated", Parsed(frame), "benchmark")
    rig.drain()
    return time.process_time() - began


def step_by_step(rig: Rig, readings: pd.DataFrame, first: int, late: list[str], lag: int) -> float:
    """Both loggers send every step, as fast as they are taken."""
    punctual, behind, began = readings.drop(columns=late), readings[late], time.process_time()
    workers = rig.service.limits["simulated"], rig.service.workers["simulated"]
    for row in range(first, len(readings)):
        for frame in (punctual[row : row + 1], behind[row - lag : row - lag + 1]):
            rig.gateway.accept("simulated", Parsed(frame), "benchmark")
            for worker in workers:
                worker.work(wait=0)
        workers[1].work(wait=0)
    rig.drain()
    return time.process_time() - began


def megabytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=730, help="of history")
    parser.add_argument("--live-days", type=int, default=365, help="sent step by step")
    given = parser.parse_args()
    bridge = simulate(150, 29, given.days + max(given.live_days, 23))
    readings, end, late = bridge.readings, given.days * DAY, bridge.site.names[-30:]
    with tempfile.TemporaryDirectory() as scratch:
        learnt = Path(scratch, "learnt")
        rig = Rig(learnt, [bridge.site])
        for start in range(0, end - DAY, 91 * DAY):
            stop = min(start + 91 * DAY, end - DAY)
            seconds = send(rig, readings[start:stop])
            rig.service.workers["simulated"].save()
            checkpoints = learnt / "snapshots/simulated/checkpoints"
            count = len(list(checkpoints.iterdir()))
            print(
                f"Day {stop // DAY}: {seconds:.0f} s; {count} checkpoints, "
                f"{megabytes(checkpoints):.0f} MB; record {megabytes(learnt / 'records'):.0f} MB",
                flush=True,
            )
        send(rig, readings[end - DAY : end].drop(columns=late))
        rig.service.workers["simulated"].save()
        rig.service.close()

        def copy(name: str) -> Rig:
            shutil.rmtree(Path(scratch, "trial"), ignore_errors=True)
            print(name, end=": ", flush=True)
            return Rig(Path(shutil.copytree(learnt, Path(scratch, "trial"))), [bridge.site])

        rig = copy("A day-late batch")
        print(f"{send(rig, readings[end - DAY : end][late]):.1f} s")
        for start in range(end, end + 21 * DAY, DAY):
            send(rig, readings[start : start + DAY].drop(columns=late))
        print(f"A three-week backlog: {send(rig, readings[end : end + 21 * DAY][late]):.1f} s")

        live = readings[: end + given.live_days * DAY]
        rig = copy(f"{given.live_days} punctual days")
        send(rig, readings[end - DAY : end][late])
        print(f"{(punctual := step_by_step(rig, live, end, late, 0)):.0f} s")
        seconds = step_by_step(copy("With one logger a day late"), live, end, late, DAY)
        print(f"{seconds:.0f} s, or {seconds / punctual:.2f} times as much")


if __name__ == "__main__":
    main()
