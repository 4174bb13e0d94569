"""Time reports and downloads with ten years of 180 channels at 10-minute steps.

All data is simulated, as in `console_pages.py`. `docs/reports.md` has the figures.
"""

import argparse
import os
import shutil
import tempfile
import time
import tracemalloc
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
from console_pages import CHROMIUM_FLAGS, REPEATS, Rig, in_service, prepare, serving
from playwright.sync_api import sync_playwright

from spanwatch_services.console.reporting.selection import Selection
from spanwatch_services.console.reporting.spreadsheets import csv_pieces, workbook
from spanwatch_services.runtime.days import Days

PAGE, API = "/bridges/simulated/report", "/api/v1/bridges/simulated/report"


def paths(years: int) -> dict[str, str]:
    def query(days: Days) -> str:
        return f"?first={days.first}&last={days.last}"

    today = date.today()
    month = Days.around(today.replace(day=1) - timedelta(days=1), "month")
    return {
        "a month": PAGE + query(month),
        "a month, as a file": f"{API}.html{query(month)}",
        "a month, as JSON": API + query(month),
        "a quarter": PAGE + query(Days(today - timedelta(days=91), today)),
        "a year": PAGE + query(Days(today - timedelta(days=364), today)),
        "everything": PAGE + query(Days(today - timedelta(days=365 * years), today)),
    }


def in_browser(rig: Rig, path: str) -> float:
    """The CPU time of the page's own thread, until it has been painted."""
    with serving(rig) as url, sync_playwright() as playwright:
        chromium = shutil.which("chromium")
        page = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS).new_page()
        page.goto(f"{url}/healthz")
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})
        page.goto(url + path)
        page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
        metrics = tools.send("Performance.getMetrics")["metrics"]
    return next(each["value"] for each in metrics if each["name"] == "TaskDuration")


def time_downloads(rig: Rig) -> None:
    store, site = rig.store, rig.store.state("simulated").site

    def selection(channels: int, days: int) -> Selection:
        start = pd.Timestamp.now("UTC") - pd.Timedelta(days=days)
        return Selection.of(store, site, site.names[:channels], [], start, None)

    def as_csv(chosen: Selection) -> int:
        return sum(map(len, csv_pieces(store, chosen)))

    def as_workbook(chosen: Selection) -> int:
        return len(workbook(store, chosen))

    for write, channels, days in ((as_workbook, 10, 365), (as_csv, 180, 31), (as_csv, 180, 365)):
        chosen, began = selection(channels, days), time.process_time()
        size, spent = write(chosen), time.process_time() - began
        line = (
            f"{write.__name__}, {channels} channels, {days} d: {spent:.1f} s, {size / 1e6:.0f} MB"
        )
        if write is as_csv:
            tracemalloc.start()
            write(chosen)
            line += (
                f"; Python and NumPy held at most {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB"
            )
            tracemalloc.stop()
        print(line)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--years", type=int, default=10)
    parser.add_argument("--keep", type=Path, help="a folder for the data, to be used again")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rig = prepare(options.keep or Path(folder) / "data", options.years)
        for name, path in paths(options.years).items():
            size = len(rig.http.get(path).content)
            spent = np.median([in_service(rig, path) for _ in range(REPEATS)])
            print(f"{name}: {spent:.2f} s of CPU, {size / 1e6:.1f} MB", flush=True)
        time_downloads(rig)
        print(f"a month, in Chromium: {in_browser(rig, paths(options.years)['a month']):.2f} s")
    print(f"{os.cpu_count()} cores; load average {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
