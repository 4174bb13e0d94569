"""Time every route and page of `spanwatch serve`, and the commands round it, as the input grows.

All data is simulated. Past results, alerts and events are written straight into the store, and past
readings into the log; only `send` and `rebuild` learn. `docs/endurance.md` has the figures.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from endurance import cpu_seconds
from scale_routes import BY, PASSWORD, REPEATS, SCHEDULE, visit_all
from serve import as_csv, backfill

from spanwatch.simulate import simulate
from spanwatch.site.schema import Limit, Site
from spanwatch.site.writing import site_text
from spanwatch_services.cli import app
from spanwatch_services.condition.review import Suggestion, TextModel
from spanwatch_services.condition.service import Conditions
from spanwatch_services.runtime.data_folder import DataFolder
from spanwatch_services.runtime.messages import Readings
from spanwatch_services.serve.fleet import Fleet

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from services.condition_support import AT_ONCE, as_file, catch_up, small_inventory
from services.harness import SPANWATCH, Rig, Server, site_toml
from services.past import add_past

RED = 500_000
MAILBOX = "mailto://127.0.0.1?from=bridge@example.org&to=owner@example.org"  # never sent to


class Case(NamedTuple):
    channels: int
    days: int
    alerts: int  # in the past, each with an event
    bridges: int = 1  # the others have only their latest readings, and share the alerts
    inspected: int = 1000  # bridges in the inventory


CASES = {
    "three channels": Case(3, 30, 10, inspected=40),
    "small": Case(18, 30, 10, inspected=40),
    "usual": Case(180, 365, 1000),
    "1,800 channels": Case(1800, 365, 10_000),
    "ten years": Case(180, 3650, 10_000),
    "200 bridges": Case(180, 30, 50_000, bridges=200, inspected=10_000),
}


def bridge_of(channels: int, days: float, interval: str) -> tuple[Site, pd.DataFrame]:
    """Its readings end at the coming midnight, when the store has the most unsealed steps."""
    start = pd.Timestamp.now("UTC").ceil("D") - pd.Timedelta(days=days)
    responses = min(channels * 5 // 6, channels - 2)
    bridge = simulate(responses, channels - responses - 1, days, interval, start=start)
    changed = {
        name: channel.model_copy(update={"red": Limit(high=RED), "position": float(number)})
        for number, (name, channel) in enumerate(bridge.site.channels.items())
    }
    return bridge.site.model_copy(update={"channels": changed}), bridge.readings


def prepare(data: Path, case: Case, site: Site, readings: pd.DataFrame) -> Rig:
    data.mkdir()
    today = readings.index.searchsorted(readings.index[-1].floor("D"))
    backfill(data, readings.iloc[:today])
    for step in range(today, len(readings) - REPEATS - 3):
        backfill(data, readings.iloc[[step]])
    ids = ["simulated", *(f"other_{number}" for number in range(1, case.bridges))]
    (sites := data.with_name("sites")).mkdir()
    for name in ids:
        own = site.model_copy(update={"bridge": site.bridge.model_copy(update={"id": name})})
        (sites / f"{name}.toml").write_text(site_text(own), "utf-8")
    fleet = Fleet([sites], DataFolder(data), demo=False)
    reports = [{"name": SCHEDULE, "to": [MAILBOX]}]
    rig = Rig(
        data, fleet.sites, files=fleet.files, condition=AT_ONCE, max_ahead="2d", reports=reports
    )
    latest = as_csv(readings.iloc[-REPEATS - 3 : -REPEATS].assign(joint_1=RED + 1.0))
    for name in ids:
        rig.http.post(f"/api/v1/bridges/{name}/readings", content=latest).raise_for_status()
        period = readings.index[0], readings.index[-1]
        add_past(rig.store, name, site.names, *period, case.alerts // case.bridges)
    rig.drain()
    add_inspections(rig.service.conditions, case.inspected)
    rig.access.set_operator(BY["by"], PASSWORD)
    rig.http.headers["Authorization"] = f"Bearer {rig.access.add_token('script', 'engineer')}"
    return rig


def add_inspections(conditions: Conditions, bridges: int) -> None:
    """Each has a made-up suggested grade that waits for review."""
    table = small_inventory(bridges)
    revision = conditions.accept(as_file(table), "Benchmark").delivery
    catch_up(conditions)
    said = {"text": "Cracked.", "grade": "7", "component": None, "suggested": "6", "doubt": ""}
    suggestions = [
        Suggestion(bridge=bridge, date=date, probability=0.9, phrases=[], **said)
        for bridge, date in zip(table["bridge"], table["date"].dt.date, strict=True)
    ]
    conditions.review.replace(TextModel(revision=revision, name="made up"), suggestions)


def command(*arguments: object, **options: Any) -> float:
    """Its CPU seconds."""
    began, words = os.times(), [SPANWATCH, *map(str, arguments)]
    done = subprocess.run(words, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return sum(os.times()[2:4]) - sum(began[2:4])


def time_folder_commands(rig: Rig, readings: pd.DataFrame) -> dict[str, float]:
    """The log gets three years at most, as by the default retention, in messages of 24 rows."""
    kept = readings[readings.index[-1] - rig.config.retention :]
    for start in range(0, len(kept), 2400):
        rows = range(start, min(start + 2400, len(kept)), 24)
        rig.log.append("simulated", [Readings.from_frame(kept.iloc[n : n + 24]) for n in rows])
    data, costs = ("--data", rig.folder.path), {}
    for name in ("backup", "export"):
        with tempfile.TemporaryDirectory() as folder:
            costs[name] = command(name, *data, "--out", Path(folder) / name)
    costs["access operator"] = command("access", "operator", "A", *data, input=PASSWORD)
    for words in (("token", "B"), ("list",), ("remove", "B")):
        costs[f"access {words[0]}"] = command("access", *words, *data)
    return costs


def time_learning(folder: Path, channels: int, days: int) -> None:
    site, readings = bridge_of(channels, days, "1h")
    readings.index -= pd.Timedelta(days=1)
    (folder / "site.toml").write_text(site_toml(site))
    (folder / "readings.csv").write_bytes(as_csv(readings))
    with Server(folder, "--site", folder / "site.toml", "--data", folder / "data") as server:
        server.progress("simulated")
        for words in (("send", folder / "readings.csv"), ("rebuild",)):
            began, before = time.perf_counter(), cpu_seconds(server)
            own = command(*words, "--url", server.url)
            print(
                f"{words[0]}, {channels} channels, {days} days, hourly: CPU {own:.1f} s and "
                f"{cpu_seconds(server) - before:.1f} s in the service; "
                f"wall {time.perf_counter() - began:.1f} s",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--interval", default="10min", help="1h needs a sixth of the 14 GB of disk")
    parser.add_argument("--cases", nargs="*", choices=CASES, default=list(CASES))
    parser.add_argument("--skip", nargs="*", choices=("folder", "learning"), default=[])
    options, costs, left_out = parser.parse_args(), {}, set()
    app.main()  # which paces the garbage collector as in the service
    for name in options.cases:
        case = CASES[name]
        site, readings = bridge_of(case.channels, case.days, options.interval)
        with tempfile.TemporaryDirectory() as folder:
            rig = prepare(Path(folder) / "data", case, site, readings)
            visitor = visit_all(rig, readings)
            costs[name] = visitor.costs
            left_out |= visitor.not_timed()
            if "folder" not in options.skip:
                costs[name] |= time_folder_commands(rig, readings)
            rig.service.close()
    table = (1000 * pd.DataFrame(costs)).to_string(float_format="%.0f")
    print(f"CPU time in ms\n{table}", flush=True)
    if "learning" not in options.skip:
        for size in ((180, 4), (1800, 4), (4, 365), (4, 3650)):
            with tempfile.TemporaryDirectory() as folder:
                time_learning(Path(folder), *size)
    print(f"{os.cpu_count()} cores; load average {os.getloadavg()[0]:.1f}")
    if left_out:
        sys.exit("\n".join(["Not timed:", *sorted(left_out)]))


if __name__ == "__main__":
    main()
