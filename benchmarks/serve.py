"""Time `spanwatch serve` on a simulated bridge of 180 channels: pages, red limits and a restart.

The service learns the last --learn-days itself. Earlier results, back to two years, are written
straight into its store from the simulated values, unless --learn-days is 730.
"""

import argparse
import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

from spanwatch.formats.plain_csv import csv_chunks
from spanwatch.simulate import Seizure, simulate
from spanwatch.site.schema import Limit
from spanwatch_services.runtime.messages import instants_of
from spanwatch_services.runtime.outputs import STEP, Steps
from spanwatch_services.store import Store, series

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from services.harness import CHROMIUM_FLAGS, Server, Webhook, site_toml

DAYS, RED, ROWS = 730, 500_000, 1000
AHEAD_OF_THE_CLOCK = 'max_ahead = "365d"\ngrace = "1d"'  # as the trials' rows are
API = "/api/v1/bridges/simulated"
Trials = Iterable[tuple[pd.DataFrame, str]]  # a row, and the gauge to put beyond its limit
Post = Callable[[pd.DataFrame], Callable[[], object]]  # encodes a row, and gives what sends it


def backfill(data: Path, readings: pd.DataFrame) -> None:
    store, rng = Store(data / "store.db"), np.random.default_rng(0)
    for start in range(0, len(readings), ROWS):
        part = readings.iloc[start : start + ROWS]
        grid, values = np.zeros(part.shape, STEP), part.to_numpy()
        noise = 0.05 * values.std(axis=0)
        grid["time"] = instants_of(part)[:, None]
        grid["value"] = grid["minimum"] = grid["maximum"] = values
        grid["expected"] = values + noise * rng.standard_normal(part.shape)
        grid["lower"], grid["upper"] = grid["expected"] - 2 * noise, grid["expected"] + 2 * noise
        grid["movement"] = values - grid["expected"]
        with np.errstate(invalid="ignore"):  # a single step has no noise
            grid["score"] = np.abs(grid["movement"]) / (10 * noise)
        with store.database.writing() as db:
            series.add(db, "simulated", Steps(channels=tuple(part), records=grid.tobytes()))
    store.database.close()


def as_csv(rows: pd.DataFrame) -> bytes:
    return b"".join(chunk for _, chunk in csv_chunks(rows))


def send_history(http: httpx.Client, history: pd.DataFrame) -> int:
    """Returns the offset of its end."""
    bodies = [as_csv(history.iloc[n : n + ROWS]) for n in range(0, len(history), ROWS)]
    receipts = [http.post(f"{API}/readings", content=body).raise_for_status() for body in bodies]
    return receipts[-1].json()["offset"]


def time_pages(server: Server, first_day: str) -> None:
    alerts = server.get("/api/v1/alerts").json()
    alert = max(alerts, key=lambda a: (a["category"] == "structural", not a["cleared"]))
    bridge = "/bridges/simulated"
    pages = {
        "fleet": "/",
        "alerts": "/alerts",
        "bridge": bridge,
        "channel, a month": f"{bridge}/channel?name=joint_1",
        "channel, two years": f"{bridge}/channel?name=joint_1&span=all",
        "alert": f"/alerts/{alert['id']}",
        "sensors": f"{bridge}/sensors",
        "history": f"{bridge}/history",
        "report, two years": f"{bridge}/report?first={first_day}",
        "metrics": "/metrics",
    }
    drawn = "!document.querySelector('.plot') || document.querySelector('.plot .main-svg')"
    print(f"{len(alerts)} alerts. Median of 5, in ms: the response; loaded and plotted in Chromium")
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        for name, path in pages.items():
            served, loaded = [], []
            for _ in range(5):
                served.append(server.get(path).raise_for_status().elapsed.total_seconds())
                page.goto(server.url + path)
                while not page.evaluate(f"Boolean({drawn})"):
                    time.sleep(0.005)
                loaded.append(page.evaluate("performance.now()"))
            print(f"  {name:20} {1000 * np.median(served):6.0f} {np.median(loaded):6.0f}")


def red_delay(post: Post, hook: Webhook, row: pd.DataFrame, gauge: str) -> float:
    """Milliseconds from sending the row, with the gauge beyond its red limit, to the webhook."""
    send, told = post(row.assign(**{gauge: RED + 1.0})), ""
    began = time.perf_counter()
    send()
    while not re.search(f"^CRITICAL .*: {gauge}$", told, re.MULTILINE):
        arrived, message = hook.arrivals.get(timeout=600)
        told = f"{message['title']}\n{message['message']}"  # which may be a summary
    return 1000 * (arrived - began)


def by_http(http: httpx.Client) -> Post:
    return lambda row: partial(http.post, f"{API}/readings", content=as_csv(row))


def report(when: str, delays: list[float]) -> None:
    median, p99, worst = np.percentile(delays, [50, 99, 100])
    figures = f"median {median:.0f}, p99 {p99:.0f}, worst {worst:.0f} ms"
    print(f"Red limit to webhook, {when}, {len(delays)} times: {figures}")


def time_red_limits(http: httpx.Client, hook: Webhook, trials: Trials, at_once: bool) -> None:
    """Each row closes a step, so the models run and refit as they do in service."""
    delays = []
    for row, gauge in trials:
        delays.append(red_delay(by_http(http), hook, row, gauge))
        while not at_once and http.get(f"{API}/progress").json()["backlog"]:
            time.sleep(0.02)
    report("without a pause" if at_once else "after the step before is judged", delays)


def time_while_behind(
    http: httpx.Client,
    hook: Webhook,
    trials: Trials,
    offset: int,
    when: str,
    post: Post | None = None,
) -> None:
    """Only the trials that end before the detector has reached `offset` count."""
    delays = []
    for row, gauge in trials:
        delay = red_delay(post or by_http(http), hook, row, gauge)
        if http.get(f"{API}/progress").json()["offset"] >= offset:
            break
        delays.append(delay)
        time.sleep(0.1)
    report(when, delays)
    print(f"  The first of them: {delays[0]:.0f} ms")
    while http.get(f"{API}/progress").json()["backlog"]:
        time.sleep(1)


def limited_bridge(now: pd.Timestamp, days: int, count: int) -> tuple[str, pd.DataFrame, Trials]:
    """A site file with a red limit on every channel, its readings, and trials from `now` on."""
    start, faults = now - pd.Timedelta(days=days), [Seizure("joint_1", now - pd.Timedelta(days=5))]
    bridge = simulate(150, 29, days + 1 + count / 144, start=start, faults=faults)
    red = {"red": Limit(high=RED)}
    channels = {name: c.model_copy(update=red) for name, c in bridge.site.channels.items()}
    future = bridge.readings[bridge.readings.index > now]
    rows = (future.iloc[[number]] for number in range(len(future)))
    text = site_toml(bridge.site.model_copy(update={"channels": channels}))
    return text, bridge.readings, zip(rows, cycle(future.columns[-150:]))


def route_to(hook: Webhook) -> str:
    return f'[[routes]]\nname = "red"\nto = ["{hook.url("red")}"]\ncategories = ["limit"]'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--learn-days", type=int, default=60)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--no-pages", action="store_true")
    options = parser.parse_args()

    now = pd.Timestamp.now("UTC").floor("10min")
    text, readings, trials = limited_bridge(now, DAYS, 5 * options.trials)
    start, learnt_from = readings.index[0], now - pd.Timedelta(days=options.learn_days)

    with tempfile.TemporaryDirectory() as temporary, Webhook() as hook:
        folder = Path(temporary)
        site, settings, data = folder / "site.toml", folder / "serve.toml", folder / "data"
        site.write_text(text)
        settings.write_text(f"{AHEAD_OF_THE_CLOCK}\n{route_to(hook)}")
        data.mkdir()
        backfill(data, readings[readings.index < learnt_from])
        with (
            Server(folder, "--site", site, "--data", data, "--config", settings) as server,
            httpx.Client(base_url=server.url, timeout=600) as http,
        ):
            server.progress("simulated")
            print(f"{os.cpu_count()} cores; load average {os.getloadavg()[0]:.1f}")
            end = send_history(http, readings[learnt_from:now])
            time_while_behind(http, hook, islice(trials, options.trials), end, "behind history")
            if not options.no_pages:
                time_pages(server, f"{start:%Y-%m-%d}")
            time_red_limits(http, hook, islice(trials, options.trials), at_once=False)
            time_red_limits(http, hook, islice(trials, options.trials), at_once=True)
            end = http.post(f"{API}/rebuild", json={"by": "Benchmark"}).json()["offset"]
            time_while_behind(http, hook, islice(trials, options.trials), end, "during a rebuild")
            server.progress("simulated")
            server.kill()
            began = time.perf_counter()
            server.start().progress("simulated")
            print(f"From kill -9 to caught up: {time.perf_counter() - began:.1f} s")
            print(f"Store: {(data / 'store.db').stat().st_size / 1e6:,.0f} MB")
            print(f"Load average {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
