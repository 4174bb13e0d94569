"""Time the reader on simulated files: one large CSV, thousands that overlap, and single messages.

The large file is averaged to its step by the monitor itself, and pyarrow only reads it. Each of
the two runs in a process of its own, so that its memory can be measured.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.csv

from spanwatch.formats import File, read_readings, stream_readings
from spanwatch.formats.plain_csv import csv_chunks
from spanwatch.replay import updates
from spanwatch.site.schema import Site
from spanwatch_services.gateway.line_protocol import parse_lines
from spanwatch_services.gateway.payloads import parse_json, parse_text


def site_of(channels: int) -> Site:
    gauges = {f"gauge_{n}": {"kind": "strain", "red": {"high": 5000}} for n in range(channels)}
    return Site.model_validate({"bridge": {"id": "b", "interval": "10min"}, "channels": gauges})


def simulated(channels: int, rows: int, step: str) -> pd.DataFrame:
    values = np.random.default_rng(0).normal(100, 30, (rows, channels)).round(4)
    times = pd.date_range("2024-01-01", periods=rows, freq=step, tz="UTC")
    return pd.DataFrame(values, times, site_of(channels).names)


def as_csv(frame: pd.DataFrame) -> bytes:
    return b"".join(chunk for _, chunk in csv_chunks(frame))


def write_large(path: Path, size: float, channels: int) -> None:
    """The same hour of readings at 50 Hz, dated anew until the file is large enough."""
    heading, _, hour = as_csv(simulated(channels, 180_000, "20ms")).partition(b"\n")
    with path.open("wb") as file:
        file.write(heading + b"\n")
        for start in pd.date_range("2024-01-01", periods=round(size / len(hour)), freq="h"):
            file.write(hour.replace(b"2024-01-01T00", f"{start:%Y-%m-%dT%H}".encode()))
        os.fsync(file.fileno())


def read_only(path: Path, channels: int) -> str:
    return f"{pyarrow.csv.read_csv(path).num_rows:,} rows"


def read_and_average(path: Path, channels: int) -> str:
    site = site_of(channels)
    with stream_readings(path, site) as readings:
        results = pd.concat(update.results for update in updates(site, readings))
    return f"{results['time'].nunique():,} steps"


def measure(job: Callable[[Path, int], str], path: Path, channels: int) -> str:
    list(updates(site_of(1), simulated(1, 3, "10min")))  # loads the compiled kernels
    wall, cpu = time.perf_counter(), time.process_time()
    outcome = job(path, channels)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    return f"{wall:5.1f} s, {cpu:5.1f} s of CPU, {peak:5,.0f} MB, {outcome}"


def time_large_file(folder: Path, size: float, channels: int, repeats: int) -> None:
    write_large(path := folder / "large.csv", size, channels)
    print(f"{path.stat().st_size / 1e9:.2f} GB, {channels} channels:")
    for name, job in [("pyarrow", read_only), ("spanwatch", read_and_average)] * repeats:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            print(f"  {name:10} {process.submit(measure, job, path, channels).result()}")


def time_overlapping_files() -> None:
    record = simulated(20, 72 * 4001, "10min")
    files = [File(f"{n}.csv", as_csv(record.iloc[72 * n : 72 * n + 144])) for n in range(4000)]
    for number in (1000, 4000):
        began = time.process_time()
        read_readings(files[:number])
        print(f"{number:,} daily files that overlap: {time.process_time() - began:.1f} s of CPU")


def time_commands(folder: Path) -> None:
    program, path = Path(sys.executable).with_name("spanwatch"), folder / "readings.csv"
    for channels, days in [(18, 10), (1800, 10), (5, 3650)]:
        path.write_bytes(as_csv(simulated(channels, 24 * days, "1h")))
        for command in ("init", "convert"):
            before = os.times()
            subprocess.run([program, command, path], check=True, capture_output=True)
            used = sum(os.times()[2:4]) - sum(before[2:4])
            print(f"{command}, {channels:,} channels, {days:,} hourly days: {used:.1f} s of CPU")


def time_messages(channels: int, rows: int) -> None:
    site, frame = site_of(channels), simulated(channels, rows, "10min")
    records = frame.to_dict("index").items()
    objects = [{"time": moment.isoformat(), **row} for moment, row in records]
    points = [
        f"logger {','.join(f'{name}={value}' for name, value in row.items())} {moment.value}"
        for moment, row in records
    ]
    bodies = as_csv(frame), json.dumps(objects).encode(), "\n".join(points).encode()
    csv, listed, lines = (File("request", body) for body in bodies)
    parsers = {
        "CSV": lambda: parse_text(csv, site),
        "JSON": lambda: parse_json(listed, site, None),
        "line protocol": lambda: parse_lines(lines, {"b": site}, "b", None),
    }
    costs = {
        name: np.median(timeit.repeat(parse, timer=time.process_time, number=1, repeat=9))
        for name, parse in parsers.items()
    }
    shown = ", ".join(f"{name} {1000 * cost:.1f}" for name, cost in costs.items())
    print(f"A message of {rows:,} × {channels} values, in ms of CPU: {shown}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=2)
    parser.add_argument("--channels", type=int, default=20)
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        time_large_file(Path(folder), options.gigabytes * 1e9, options.channels, options.repeats)
        time_commands(Path(folder))
    time_overlapping_files()
    for channels, rows in [(10, 1), (180, 1), (180, 1000)]:
        time_messages(channels, rows)
    print(f"{os.cpu_count()} cores; load average {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
