"""Time the console's monitoring pages with ten years of 180 channels at 10-minute steps.

All data is simulated: one year's results, repeated, are written straight into the store (2 GB),
with made-up alerts and works. `docs/console.md` has the figures.
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import Browser, sync_playwright
from scale import RED, bridge_of
from serve import as_csv, backfill

from spanwatch.commands import Maintenance
from spanwatch.monitor.ledger.decisions import Decision
from spanwatch_services.runtime.outputs import Output

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from services.browsing import serving
from services.harness import CHROMIUM_FLAGS, Rig
from services.made_up import made_up, put
from services.past import add_past

CHANNELS, ALERTS, WORKS, REPEATS = 180, 10_000, 500, 3
YEAR, BRIDGE = pd.Timedelta(days=365), "/bridges/simulated"
PAGES = {
    "fleet": "/",
    "all alerts": "/alerts",
    "bridge": BRIDGE,
    "sensors": f"{BRIDGE}/sensors",
    "history": f"{BRIDGE}/history",
    **{
        f"channel, {s}": f"{BRIDGE}/channel?name=joint_1&span={s}" for s in ("month", "year", "all")
    },
    "alert, a week old": "/alerts/recent",
    "alert, five years old": "/alerts/old",
}


def prepare(data: Path, years: int) -> Rig:
    """A folder that is there already is used as it is."""
    site, year = bridge_of(CHANNELS, YEAR.days, "10min")
    site = site.changed(bridge=site.bridge.model_copy(update={"timezone": "Europe/Zurich"}))
    if data.exists():
        return Rig(data, [site], max_ahead="2d")
    data.mkdir()
    for back in reversed(range(years)):
        backfill(data, year.shift(freq=-back * YEAR).iloc[: None if back else -3])
    rig = Rig(data, [site], max_ahead="2d")
    rig.post(as_csv(year.iloc[-3:].assign(strain_1=RED + 1.0)), "simulated").raise_for_status()
    first, last = year.index[0] - (years - 1) * YEAR, year.index[-1]
    add_past(rig.store, "simulated", site.names, first, last, ALERTS)
    add_works(rig, pd.date_range(first, last, WORKS).floor("h"))
    for name, age in (("recent", pd.Timedelta(days=7)), ("old", years * YEAR / 2)):
        change = {"category": "structural", "type": "drift", "channels": ["joint_1"]}
        times = {"onset": last - age, "raised": last - 0.9 * age}
        cited = ["+1 mm against joint_2, joint_3, strain_2 and tilt_1."]
        put(rig, made_up(name, bridge="simulated", evidence=cited, **change, **times), news=False)
    return rig


def add_works(rig: Rig, starts: pd.DatetimeIndex) -> None:
    hours = pd.Timedelta(hours=4)
    works = [Maintenance(id=f"works {each}", start=each, end=each + hours) for each in starts]
    decisions = [Decision(command=each, time=each.start) for each in works]
    offset = rig.store.offset("simulated") + 1
    rig.store.apply(Output(bridge="simulated", offset=offset, received=0, decisions=decisions))


def in_service(rig: Rig, path: str) -> float:
    began = time.process_time()
    rig.http.get(path).raise_for_status()
    return time.process_time() - began


def in_browser(browser: Browser, url: str) -> dict[str, float]:
    """The CPU time of a page's own thread until its first plot is drawn, with scripts cached."""
    page, costs = browser.new_page(viewport={"width": 1280, "height": 900}), {}
    tools = page.context.new_cdp_session(page)
    page.goto(url + PAGES["channel, month"])
    for name, path in PAGES.items():
        page.goto(f"{url}/healthz")
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})
        page.goto(url + path)
        if page.locator(".plot").count():
            page.locator(".plot").first.scroll_into_view_if_needed()
            page.locator(".plot .main-svg").first.wait_for()
        metrics = tools.send("Performance.getMetrics")["metrics"]
        costs[name] = next(each["value"] for each in metrics if each["name"] == "TaskDuration")
        tools.send("Performance.disable")
    return costs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--years", type=int, default=10)
    parser.add_argument("--keep", type=Path, help="a folder for the data, to be used again")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        rig = prepare(options.keep or Path(folder) / "data", options.years)
        served = {
            name: np.median([in_service(rig, path) for _ in range(REPEATS)])
            for name, path in PAGES.items()
        }
        with serving(rig) as url, sync_playwright() as playwright:
            chromium = shutil.which("chromium")
            browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
            drawn = in_browser(browser, url)
    table = 1000 * pd.DataFrame({"service": served, "Chromium": drawn})
    print(f"CPU time in ms\n{table.assign(both=table.sum(axis=1)).to_string(float_format='%.0f')}")
    print(f"{os.cpu_count()} cores; load average {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
