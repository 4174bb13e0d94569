"""`spanwatch serve` for 200 simulated bridges of 180 channels, at one-minute steps in real time.

A tenth of every bridge's loggers send a day at a time, and all of those send at the same moment.
One bridge is learnt until its history is at its full size, and the fleet is copies of it.
"""

import argparse
import os
import re
import resource
import shutil
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import httpx
import numpy as np
import pandas as pd
from revisions import send

from spanwatch.formats.plain_csv import csv_chunks
from spanwatch.simulate import simulate
from spanwatch.site.edits import DatedSite
from spanwatch.site.file import parse_site
from spanwatch_services.detector.checkpoints import Checkpoints
from spanwatch_services.detector.saved import Saved
from spanwatch_services.detector.track import Track
from spanwatch_services.record.record import Record
from spanwatch_services.runtime.outputs import Status
from spanwatch_services.runtime.snapshots import Snapshot, Snapshots

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from services.harness import Rig, Server, site_toml

DAY, LEARNT_DAYS, LATE_LOGGERS = 1440, 8, 4  # of 40
NOW = LEARNT_DAYS * DAY  # the first row that the fleet is sent
AHEAD = "1d"  # rows may be ahead of the clock, so that it does not matter how long learning takes


def learn(folder: Path, text: str, readings: pd.DataFrame, late: list[str]) -> None:
    """The late loggers have yet to send the last day."""
    rig, costs = Rig(folder, [text], max_ahead=AHEAD), []
    for start in range(0, NOW, DAY):
        day = readings[start : start + DAY]
        costs.append(send(rig, day.drop(columns=late)))
        if start + DAY < NOW:
            costs[-1] += send(rig, day[late])
    print(f"CPU seconds for one bridge, day by day: {np.round(costs, 1).tolist()}", flush=True)
    rig.service.workers["simulated"].save()
    rig.service.close()


def copy_bridge(learnt: Path, data: Path, texts: dict[str, str], since: int) -> None:
    """Each gets its record, its snapshot, and its last checkpoint before the late readings."""
    saved = Snapshots(learnt / "snapshots/simulated", Saved.restore).newest().state
    head = Record(str(learnt / "records/simulated")).head
    checkpoints = Checkpoints(str(learnt / "snapshots/simulated/checkpoints"), saved.checkpoints)
    checkpoints.void_after(since)
    earlier: Track = checkpoints.latest(saved.site_file, saved.live.start)
    Rig(data, texts.values()).service.close()
    for name, text in texts.items():
        site, snapshots = parse_site(text), data / "snapshots" / name
        for track in (saved.live, earlier):
            track.state.context.site, track.monitor.ledger.bridge = site, name
        own = replace(saved, site_file=site, checkpoints=[])
        Checkpoints(str(snapshots / "checkpoints"), own.checkpoints).save(earlier, 1, since)
        Snapshots(snapshots, Saved.restore).save(Snapshot(1, Status(), own))
        shutil.rmtree(record := data / "records" / name)
        record.mkdir()
        for page in head.pages:
            (record / page.file).hardlink_to(learnt / "records/simulated" / page.file)
        own_head = head.model_copy(update={"offset": 1, "site": DatedSite(site)})
        (record / f"{1:015}.json").write_text(own_head.model_dump_json())


def used(server: Server) -> tuple[float, float, float]:
    """The process's CPU seconds, and its memory in GB: now, and at its peak."""
    process = Path("/proc", str(server.process.pid))
    ticks = sum(map(int, (process / "stat").read_text().split()[13:15]))
    status = (process / "status").read_text()
    now, peak = (int(re.search(rf"{key}:\s*(\d+)", status)[1]) for key in ("VmRSS", "VmHWM"))
    return ticks / os.sysconf("SC_CLK_TCK"), now * 1024 / 1e9, peak * 1024 / 1e9


def send_to_all(http: httpx.Client, sent: dict[str, int], rows: pd.DataFrame) -> None:
    """`sent` counts each bridge's values."""
    body = b"".join(chunk for _, chunk in csv_chunks(rows))
    for name in sent:
        receipt = http.post(f"/{name}/readings", content=body).raise_for_status()
        sent[name] += receipt.json()["accepted"]


def catch_up(http: httpx.Client, sent: dict[str, int]) -> int:
    """Until the detectors have had all. Returns how many have a revision to come or under way."""
    revising = 0
    for name, count in sent.items():
        while (now := http.get(f"/{name}/progress").json())["counts"].get("readings", 0) < count:
            time.sleep(0.2)
        revising += now["revising"] is not None
    return revising


def run(server: Server, names: list[str], readings: pd.DataFrame, late: list[str], most: int):
    """The late day comes in the second minute. It ends with a whole minute free of revisions."""
    with httpx.Client(base_url=f"{server.url}/api/v1/bridges", timeout=600) as http:
        sent, quiet_minutes = dict.fromkeys(names, 0), 0
        for name in names:
            while http.get(f"/{name}/progress").json()["offset"] < 2:
                time.sleep(0.2)
        while catch_up(http, sent):
            time.sleep(1)
        print("Loaded: {:.0f} s of CPU, memory {:.1f} GB".format(*used(server)), flush=True)
        for minute in range(1, most + 1):
            began, before = time.perf_counter(), used(server)[0]
            send_to_all(http, sent, readings.iloc[[NOW + minute - 1]].drop(columns=late))
            revising = catch_up(http, sent)
            seconds = time.perf_counter() - began
            if minute == 2:
                send_to_all(http, sent, readings[NOW - DAY : NOW][late])
            time.sleep(max(began + 60 - time.perf_counter(), 0))
            cpu, memory, peak = used(server)
            print(
                f"Minute {minute}: judged in {seconds:.1f} s, with {revising} revisions left; "
                f"{cpu - before:.1f} s of CPU; memory {memory:.1f} GB, peak {peak:.1f} GB; "
                f"load average {os.getloadavg()[0]:.1f}",
                flush=True,
            )
            quiet_minutes = quiet_minutes + 1 if minute > 2 and not revising else 0
            if quiet_minutes == 2:
                break


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bridges", type=int, default=200, help="each needs 50 MB of disk")
    parser.add_argument("--minutes", type=int, default=30, help="at most")
    options = parser.parse_args()
    start = pd.Timestamp.now("UTC").floor("h") + pd.Timedelta(hours=1, days=-LEARNT_DAYS)
    bridge = simulate(150, 29, LEARNT_DAYS + 1, interval="1min", start=start)
    text, readings = site_toml(bridge.site), bridge.readings
    loggers = {f"span_{number + 1}" for number in range(LATE_LOGGERS)}
    late = [name for name, channel in bridge.site.channels.items() if channel.source in loggers]
    names = [f"bridge-{number}" for number in range(options.bridges)]
    texts = {name: text.replace('"simulated"', f'"{name}"') for name in names}
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        sites, data, settings = folder / "sites", folder / "data", folder / "serve.toml"
        learn(folder / "learnt", text, readings, late)
        copy_bridge(folder / "learnt", data, texts, readings.index[NOW - DAY].value)
        shutil.rmtree(folder / "learnt")
        sites.mkdir()
        for name in names:
            (sites / f"{name}.toml").write_text(texts[name])
        settings.write_text(f'max_ahead = "{AHEAD}"')
        with Server(folder, "--site", sites, "--data", data, "--config", settings) as server:
            run(server, names, readings, late, options.minutes)
            print(f"Health: {server.get('/healthz').json()}")
            server.process.terminate()
            server.process.wait()
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
    print(f"Peak memory, stopping included: {peak:.1f} GB")


if __name__ == "__main__":
    main()
