"""Measure the store of a simulated bridge of 180 channels, whose results the detector computes."""

import argparse
import tempfile
from pathlib import Path

from revisions import DAY, Rig, send

from spanwatch.simulate import simulate

REPORTS = 5


def megabytes(rig: Rig) -> float:
    """Of the whole file, with its indices and free pages."""
    [(size,)] = rig.store.database.rows(
        "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    )
    return size / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=365, help="sent one at a time")
    days = parser.parse_args().days
    bridge = simulate(150, 29, days)
    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(Path(folder, "data"), [bridge.site])
        for day in range(1, days + 1):
            send(rig, bridge.readings[(day - 1) * DAY : day * DAY])
            if day % (days // REPORTS) == 0:
                print(f"Day {day}: {megabytes(rig):.1f} MB", flush=True)


if __name__ == "__main__":
    main()
