"""Time the monitor on one core: a long real replay, and a simulated site of 180 channels.

    python benchmarks/monitor.py [--record FOLDER] [--interval 10min] [--days 365] [--seeds 20]

FOLDER holds a readings.csv and a site.toml. `--seeds` counts false pages in healthy years.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

import numpy as np
import pandas as pd
from river.forest import ARFRegressor
from sklearn.ensemble import RandomForestRegressor
from statsmodels.tsa.arima.model import ARIMA

from spanwatch import Monitor, Site, load_site
from spanwatch.simulate import simulate

RESPONSES = 150


def replay(folder: Path) -> None:
    command = [Path(sys.executable).with_name("spanwatch"), "replay", folder / "readings.csv"]
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        options = ["--site", folder / "site.toml", "--out", out]
        subprocess.run([*command, *options], check=True, capture_output=True)
        wall, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"replay of {folder.name}: {wall:.1f} s, {used.ru_maxrss / 1024:.0f} MB")


def peer_step(readings) -> float:
    """Seconds for a forest's `predict` and an ARIMA's `extend` for every response."""
    x, y = readings.iloc[:3000, :8].to_numpy(), readings.joint_1.to_numpy()[:3000]
    forest = RandomForestRegressor(10, min_samples_leaf=5, random_state=0).fit(x, y)
    with warnings.catch_warnings(action="ignore"):  # of its starting values
        arima = ARIMA(np.diff(y), order=(2, 0, 1)).fit()
    start = time.perf_counter()
    for row in range(RESPONSES):
        forest.predict(x[row : row + 1])
        arima.extend(y[row : row + 1])
    return time.perf_counter() - start


def peer_replay(drivers, response) -> float:
    """Readings a second for river's adaptive forest: one response, from all the drivers."""
    rows, forest = drivers.to_dict("records"), ARFRegressor(seed=0)
    start = time.process_time()
    for x, y in zip(rows, response, strict=True):
        forest.predict_one(x)
        forest.learn_one(x, y)
    return len(rows) / (time.process_time() - start)


def small_site(folder: Path, interval: str) -> None:
    settings = load_site(folder / "site.toml").model_dump()
    settings["bridge"]["interval"] = interval
    site, readings = (
        Site.model_validate(settings),
        pd.read_csv(folder / "readings.csv", index_col="time"),
    )
    readings.index = pd.to_datetime(readings.index, utc=True)
    responses = [name for name, channel in site.channels.items() if channel.is_response]
    Monitor(site).process(readings[:1000])  # compiles for this size of site
    start = time.process_time()
    Monitor(site).process(readings)
    ours = readings[responses].count().sum() / (time.process_time() - start)
    whole = readings.drop(columns=responses[1:]).dropna()
    peer = peer_replay(whole.drop(columns=responses[0]), whole[responses[0]])
    print(f"{folder.name}: {ours:,.0f} readings/s; river: {peer:,.0f}/s; {ours / peer:.1f} times")


def healthy_years(seeds: int, interval: str) -> None:
    pages = notices = 0
    for seed in range(seeds):
        bridge = simulate(responses=RESPONSES, thermometers=29, interval=interval, seed=seed)
        monitor, alerts = Monitor(bridge.site), {}
        for _, month in bridge.readings.resample("MS"):
            alerts |= {alert.id: alert for alert in monitor.process(month).alerts}
        notices += sum(alert.is_notice for alert in alerts.values())
        pages += sum(not alert.is_notice for alert in alerts.values())
    print(f"a year, over {seeds} seeds: {pages / seeds:.2f} pages, {notices / seeds:.1f} notices")


def large_site(days: int) -> None:
    bridge = simulate(responses=RESPONSES, thermometers=29, days=days + 2)
    Monitor(bridge.site).process(bridge.readings[:400])  # compiles for this size of site
    monitor, past, live = Monitor(bridge.site), bridge.readings[:-288], bridge.readings[-288:]
    start = time.process_time()
    for _, week in past.resample("7D"):
        monitor.process(week)
    seconds = time.process_time() - start
    print(
        f"180 channels, {days} days at 10 min: {seconds:.0f} s of CPU, "
        f"{seconds / RESPONSES / days * 365:.2f} s a channel-year, "
        f"snapshot {len(monitor.snapshot()) / 1e6:.1f} MB"
    )
    ours, peer = (
        len(past) * RESPONSES / seconds,
        peer_replay(past.iloc[:, :-RESPONSES], past.joint_1),
    )
    print(f"replay: {ours:,.0f} readings/s; river's forest: {peer:,.0f}/s; {ours / peer:.0f} times")
    times = []
    for row in [live.iloc[number : number + 1] for number in range(len(live))]:
        start = time.perf_counter()
        assert len(monitor.process(row).results) == RESPONSES + 1
        times.append(time.perf_counter() - start)
    ours, peer = np.median(times), peer_step(past)
    print(
        f"live step with its table: {ours * 1000:.1f} ms (slowest {max(times) * 1000:.0f}); "
        f"a forest and an ARIMA per channel: {peer * 1000:.0f} ms, {peer / ours:.0f} times longer"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--record", type=Path)
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--interval", default="10min")
    parser.add_argument("--seeds", type=int, default=0)
    arguments = parser.parse_args()
    warm_up = simulate(days=20, interval="1h")  # compiles the kernels if this is the first run
    Monitor(warm_up.site).process(warm_up.readings)
    if arguments.record:
        replay(arguments.record)
        small_site(arguments.record, arguments.interval)
    if arguments.seeds:
        healthy_years(arguments.seeds, arguments.interval)
    if arguments.days:
        large_site(arguments.days)
