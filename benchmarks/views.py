"""Time the pages of views with ten years of 180 channels. `docs/views.md` has the figures.

The results are simulated: 73 days of them are written into the store again and again.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from spanwatch.common.grid import DAY
from spanwatch.monitor.screening.status import SPIKE
from spanwatch.simulate import simulate
from spanwatch.site.schema import Site
from spanwatch_services.runtime.outputs import STEP, Output, Steps
from spanwatch_services.store import series

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from services.harness import Rig
from services.views_support import PLAIN

BLOCK_DAYS, REPEATS = 73, 3
PAGE = "/bridges/simulated/views"
API = f"/api/v1{PAGE}"
TEN = "&".join(f"channel={kind}_{n}" for kind in ("joint", "strain") for n in range(1, 6))
CASES = {
    "overlay as it first opens": PAGE,
    "ten channels, a month": f"{PAGE}?{TEN}",
    "ten channels, a year": f"{PAGE}?{TEN}&span=year",
    "ten channels, all": f"{PAGE}?{TEN}&span=all",
    "the same, weather taken out": f"{PAGE}?{TEN}&span=all&values=compensated&scale=percent",
    "the same, against temperature": f"{PAGE}?{TEN}&span=all&against=temperature_1",
    "ten channels, all, in the API": f"{API}/overlay?{TEN}&span=all",
    "profile of 180": f"{PAGE}/profile?before=year&daily=true",
    "drawing with 180": f"{PAGE}/drawings",
    "bridge page with it": "/bridges/simulated",
    "200 saved views": f"{PAGE}/saved",
}


def prepare(folder: Path, years: int) -> Rig:
    start = pd.Timestamp.now("UTC").floor("D") - pd.Timedelta(days=365 * years)
    made = simulate(150, 29, BLOCK_DAYS, start=start)
    settings = made.site.model_dump()
    settings["bridge"]["timezone"] = "Europe/Zurich"
    for position, channel in enumerate(settings["channels"].values()):
        channel["position"] = position
    rig, names = Rig(folder, [Site.model_validate(settings)]), tuple(made.readings)

    values, grid = made.readings.to_numpy(), np.zeros(made.readings.shape, STEP)
    grid["time"] = made.readings.index.as_unit("ns").asi8[:, None]
    grid["value"], grid["movement"] = values, values - values.mean(axis=0)
    is_spike = np.random.default_rng(0).random(values.shape) < 0.002
    grid["status"][is_spike] = SPIKE  # so no two have the same steps
    for _ in range(365 * years // BLOCK_DAYS):
        steps = Steps(channels=names, records=grid.tobytes())
        with rig.store.database.writing() as db:
            series.replace(db, "simulated", (steps.start, steps.last + 1), steps, [])
        grid["time"] += BLOCK_DAYS * DAY
    today = Steps(channels=names, records=grid[:1].tobytes())
    offset = rig.store.offset("simulated") + 1
    rig.store.apply(Output(bridge="simulated", offset=offset, received=0, steps=today))

    drawing = rig.http.post(f"{API}/drawings?name=Plan&by=Benchmark", content=PLAIN).json()
    places = {name: {"x": n % 20 * 5, "y": n // 20 * 10} for n, name in enumerate(names)}
    rig.http.patch(f"{API}/drawings/{drawing['id']}/sensors", json=places).raise_for_status()
    for number in range(200):
        view = {"type": "overlay", "channel": names[number % 170 :][:10]}
        new = {"name": f"View {number}", "by": "Benchmark", "view": view}
        rig.http.post(f"{API}/saved", json=new).raise_for_status()
    return rig


def time_pages(rig: Rig) -> None:
    [first, *_] = rig.http.get(f"{API}/overlay?{TEN}&span=all").json()["series"]
    print(f"{first['steps']:,} sound steps in the first channel; CPU time in ms, least and most")
    for case, path in CASES.items():
        costs = []
        for _ in range(REPEATS):
            began = time.process_time()
            size = len(rig.http.get(path).raise_for_status().content)
            costs.append(1000 * (time.process_time() - began))
        print(f"{case:32}{min(costs):6.0f}{max(costs):6.0f}{size / 1000:7.0f} kB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--years", type=int, default=10, help="each needs 0.1 GB of disk")
    with tempfile.TemporaryDirectory() as folder:
        time_pages(prepare(Path(folder) / "data", parser.parse_args().years))
    print(f"{os.cpu_count()} cores; load average {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
