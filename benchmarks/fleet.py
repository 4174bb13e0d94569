"""`spanwatch serve` for 200 simulated bridges of 180 channels, at one-minute steps in real time.

One bridge is learnt until its history is at its full size. The fleet is copies of it, taken a few
steps apart through a round of refits, so that as many refit at once as on a real fleet's busy days.
"""

import argparse
import copy
import os
import re
import resource
import sys
import tempfile
import time
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import httpx
import numpy as np

from spanwatch import Monitor
from spanwatch.formats.plain_csv import csv_chunks
from spanwatch.simulate import simulate
from spanwatch.site.file import parse_site
from spanwatch_services.runtime.outputs import Status
from spanwatch_services.runtime.snapshots import Snapshot, Snapshots

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from services.harness import Rig, Server, site_toml

DAY, APART, LEARNT_DAYS = 1440, 7, 12


def learn(monitor: Monitor, readings) -> int:
    """Returns the row at which the next round of refits is under way."""
    costs = []
    for day in range(LEARNT_DAYS):
        began = time.process_time()
        monitor.process(readings.iloc[day * DAY : (day + 1) * DAY])
        costs.append(time.process_time() - began)
    print(f"CPU seconds for one bridge, day by day: {np.round(costs).astype(int).tolist()}")
    schedule, row = monitor._state.pipeline.structure.responses.schedule.entries, LEARNT_DAYS * DAY
    wait = max(int(np.percentile(schedule["due_at"] - schedule["seen"], 25)), 0)
    monitor.process(readings.iloc[row : row + wait])
    return row + wait


def make_fleet(folder: Path, count: int):
    """Site files and a data folder. Returns the readings, and each bridge's next row."""
    bridge = simulate(responses=150, thermometers=29, days=LEARNT_DAYS + 7, interval="1min")
    text = site_toml(bridge.site)
    monitor = Monitor(parse_site(text))
    row = learn(monitor, bridge.readings)
    rows = {f"bridge-{number}": row + number * APART for number in range(count)}
    texts = {name: text.replace('"simulated"', f'"{name}"') for name in rows}
    Rig(folder / "data", texts.values()).service.close()
    (folder / "sites").mkdir()
    for name, row in rows.items():
        (folder / "sites" / f"{name}.toml").write_text(texts[name])
        twin = copy.deepcopy(monitor)
        twin._state.context.site, twin.ledger.bridge = parse_site(texts[name]), name
        Snapshots(folder / "data" / "snapshots" / name, Monitor.restore).save(
            Snapshot(1, Status(), twin)
        )
        monitor.process(bridge.readings.iloc[row : row + APART])
    return bridge.readings, rows


def used(server: Server) -> tuple[float, float]:
    """The process's CPU seconds, and its peak memory in GB."""
    process = Path("/proc", str(server.process.pid))
    ticks = sum(map(int, (process / "stat").read_text().split()[13:15]))
    peak = re.search(r"VmHWM:\s*(\d+)", (process / "status").read_text())[1]
    return ticks / os.sysconf("SC_CLK_TCK"), int(peak) * 1024 / 1e9


def catch_up(server: Server, offsets: dict[str, int]) -> None:
    with httpx.Client(base_url=server.url, timeout=600) as http:
        for name, offset in offsets.items():
            while http.get(f"/api/v1/bridges/{name}/progress").json()["offset"] < offset:
                time.sleep(0.2)


def one_minute(server: Server, readings, rows: dict[str, int]) -> float:
    """Every bridge sends at once. Returns the seconds until all have been judged."""
    began, offsets = time.perf_counter(), {}
    with httpx.Client(base_url=server.url, timeout=600) as http:
        for name, row in rows.items():
            body = b"".join(chunk for _, chunk in csv_chunks(readings.iloc[[row]]))
            answer = http.post(f"/api/v1/bridges/{name}/readings", content=body)
            offsets[name], rows[name] = answer.raise_for_status().json()["offset"], row + 1
    catch_up(server, offsets)
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bridges", type=int, default=200)
    parser.add_argument("--minutes", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        readings, rows = make_fleet(folder, options.bridges)
        began = time.perf_counter()
        with Server(folder, "--site", folder / "sites", "--data", folder / "data") as server:
            catch_up(server, dict.fromkeys(rows, 2))
            print(f"All {len(rows)} are loaded after {time.perf_counter() - began:.0f} s")
            for minute in range(1, options.minutes + 1):
                before = used(server)[0]
                seconds = one_minute(server, readings, rows)
                time.sleep(max(60 - seconds, 0))
                cpu, peak = used(server)
                print(
                    f"Minute {minute}: judged in {seconds:.1f} s, {cpu - before:.1f} s of CPU, "
                    f"peak memory {peak:.1f} GB, load average {os.getloadavg()[0]:.1f}",
                    flush=True,
                )
            print(f"Health: {server.get('/healthz').json()}")
            server.process.terminate()
            server.process.wait()
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
    print(f"Peak memory, stopping included: {peak:.1f} GB")


if __name__ == "__main__":
    main()
