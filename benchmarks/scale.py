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
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from endurance import cpu_seconds
from serve import as_csv, backfill

from spanwatch.simulate import simulate
from spanwatch.site.schema import Limit, Site
from spanwatch_services.condition.review import Suggestion, TextModel
from spanwatch_services.condition.service import Conditions
from spanwatch_services.console import condition_pages, forms, pages, rendering
from spanwatch_services.runtime.messages import Readings

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from services.condition_support import AT_ONCE, as_file, catch_up, small_inventory
from services.harness import SPANWATCH, Rig, Server, site_toml
from services.past import add_past

API, PAGE, RED, REPEATS = "/api/v1/bridges/{bridge}", "/bridges/{bridge}", 500_000, 3


class Case(NamedTuple):
    channels: int
    days: int
    alerts: int  # in the past, each with an event
    bridges: int = 1  # the others have only their latest readings, and share the alerts
    inspected: int = 1000  # bridges in the inventory


CASES = {
    "small": Case(18, 30, 10, inspected=40),
    "usual": Case(180, 365, 1000),
    "1,800 channels": Case(1800, 365, 10_000),
    "ten years": Case(180, 3650, 10_000),
    "200 bridges": Case(180, 30, 50_000, bridges=200, inspected=10_000),
}
READS = [
    *("/", "/alerts", "/alerts/{name}", PAGE, "/login", "/static/{file}", "/metrics", "/healthz"),
    *(f"{PAGE}/{part}" for part in ("sensors", "history", "report", "report?first={first}")),
    *(f"{PAGE}/channel?name=joint_1{span}" for span in ("", "&span=all")),
    *(f"/api/v1/{part}" for part in ("caller", "bridges", "alerts", "alerts?state=open")),
    *("/api/v1/alerts?start={week}", "/api/v1/alerts/{alert}", API),
    *(f"/api/v1/alerts/{{alert}}/{part}" for part in ("notifications", "briefing", "figure")),
    f"{API}/works",
    *(f"{API}/{part}" for part in ("site", "progress", "rejects", "history", "summary")),
    f"{API}/summary?first={{first}}",
    *(f"{API}/{part}?channel=joint_1" for part in ("figure", "results")),
    *(f"{API}/{part}?channel=joint_1&start={{week}}" for part in ("figure", "results")),
    f"{API}/results?channel=joint_1&format=csv",
    *(f"/condition{part}" for part in ("", "/review", "/models", "/uploads", "/site?id=simulated")),
    *(f"{prefix}/condition/bridge?id={{structure}}" for prefix in ("", "/api/v1")),
    *(f"/api/v1/condition{part}" for part in ("", "/bridges", "/bridges.csv", "/deliveries")),
    *(f"/api/v1/condition/{part}" for part in ("suggestions", "models", "models/{number}")),
    *("/health", "/ping", "/api/v1/mail", "/condition/deliveries/{number}"),
    *(f"{API}/{part}" for part in ("report", "report.html", "report/comments", "settings")),
    *(f"{API}/views/{part}" for part in ("lines", "drawings", "saved")),
]


def writes(
    row: pd.DataFrame, waiting: list[Suggestion], turn: int
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each POST. All are new, as a repeated one would be answered from memory."""
    by, (moment, values) = {"by": "Benchmark"}, next(row.iterrows())
    fields = ",".join(f"{name}={value}" for name, value in values.items())
    works = by | {"action": "maintenance", "start": "2001-01-01", "end": "2001-01-02"}
    structure = waiting[0].bridge
    inspection = {"bridge": structure, "date": f"2020-01-{turn + 1:02}"}
    graded = [by | {"bridge": s.bridge, "date": str(s.date), "grade": 6} for s in waiting]
    table = f"bridge,date,rating\n{structure},2021-01-{turn + 1:02},5"
    yield f"{API}/readings", {"content": as_csv(row)}
    yield "/api/v2/write?bucket=simulated", {"content": f"all {fields} {moment.value + 1}"}
    yield f"{API}/doubted?cause=repeat", {"content": as_csv(row)}
    yield f"{API}/commands/preview", {"json": works}
    yield f"{API}/commands", {"json": works}
    yield f"{PAGE}/commands", {"data": works}
    yield "/api/v1/test-message", {}
    yield "/api/v1/inspections", {"json": inspection | {"rating": 5}}
    yield "/api/v1/condition/confirmations", {"json": graded[0]}
    yield "/api/v1/condition/deliveries/{number}/undo", {"json": by}
    yield "/condition/confirmations", {"data": graded[1]}
    yield "/condition/uploads", {"data": by, "files": {"files": (f"{turn}.csv", table)}}
    yield "/condition/deliveries/{number}/undo", {"data": by}
    yield "/login", {"data": {"name": "Benchmark", "password": "long enough"}}
    yield "/logout", {}


def bridge_of(channels: int, days: float, interval: str) -> tuple[Site, pd.DataFrame]:
    """Its readings end at the coming midnight, when the store has the most unsealed steps."""
    start = pd.Timestamp.now("UTC").ceil("D") - pd.Timedelta(days=days)
    responses = min(channels * 5 // 6, channels - 2)
    bridge = simulate(responses, channels - responses - 1, days, interval, start=start)
    red = {
        n: c.model_copy(update={"red": Limit(high=RED)}) for n, c in bridge.site.channels.items()
    }
    return bridge.site.model_copy(update={"channels": red}), bridge.readings


def prepare(data: Path, case: Case, site: Site, readings: pd.DataFrame) -> Rig:
    data.mkdir()
    today = readings.index.searchsorted(readings.index[-1].floor("D"))
    backfill(data, readings.iloc[:today])
    for step in range(today, len(readings) - REPEATS - 3):
        backfill(data, readings.iloc[[step]])
    ids = ["simulated", *(f"other_{number}" for number in range(1, case.bridges))]
    bridges = [site.bridge.model_copy(update={"id": name}) for name in ids]
    rig = Rig(
        data,
        [site.model_copy(update={"bridge": bridge}) for bridge in bridges],
        condition=AT_ONCE,
        max_ahead="2d",
    )
    latest = as_csv(readings.iloc[-REPEATS - 3 : -REPEATS].assign(strain_1=RED + 1.0))
    for name in ids:
        rig.http.post(f"/api/v1/bridges/{name}/readings", content=latest).raise_for_status()
        period = readings.index[0], readings.index[-1]
        add_past(rig.store, name, site.names, *period, case.alerts // case.bridges)
    rig.drain()
    add_inspections(rig.service.conditions, case.inspected)
    rig.access.set_operator("Benchmark", "long enough")
    rig.http.headers["Authorization"] = f"Bearer {rig.access.add_token('script', 'operate')}"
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


def time_routes(rig: Rig, readings: pd.DataFrame) -> dict[str, float]:
    """The least CPU time of each request, in this process and with no background jobs."""
    alert = next(a for a in rig.store.alerts("simulated")[::-1] if a.category == "structural").id
    structure = rig.http.get("/api/v1/condition/bridges").json()["bridges"][0]["bridge"]
    names = {"bridge": "simulated", "name": alert, "alert": alert, "structure": structure}
    names |= {"first": readings.index[0].date(), "week": readings.index[-150].date()}
    costs: dict[str, float] = {}

    def call(method: str, route: str, number: int, **options: Any) -> None:
        path, began = route.format(**names, file="plotly.js", number=number), time.process_time()
        if route.endswith("/commands"):
            response = rig.request_with_detector(path, **options)
        else:
            response = rig.http.request(method, path, **options)
        spent, key = time.process_time() - began, f"{method} {route}"
        assert response.status_code < 400, f"{key}: {response.text}"
        costs[key] = min(spent, costs.get(key, np.inf))

    for turn in range(REPEATS):
        for route in READS:
            call("GET", route, 1)
        waiting = rig.service.conditions.review.waiting("disagrees", 0, 2)
        for route, options in writes(readings.iloc[[turn - REPEATS]], waiting, turn):
            call("POST", route, rig.service.conditions.ledger.deliveries(0, 1)[0].id, **options)
            rig.drain()
    call("POST", f"{API}/rebuild", 0, json={})
    return costs


def not_timed(rig: Rig, costs: dict[str, float]) -> set[str]:
    described = rig.http.get("/openapi.json").json()["paths"]
    routes = {f"{method.upper()} {path}" for path in described for method in described[path]}
    for module in (pages, condition_pages, forms, rendering):
        routes |= {f"{m} {route.path}" for route in module.router.routes for m in route.methods}
    timed = {key.partition("?")[0].replace("{file}", "{name}") for key in costs}
    return routes - timed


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
    costs["access operator"] = command("access", "operator", "A", *data, input="long enough")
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
    for name in options.cases:
        case = CASES[name]
        site, readings = bridge_of(case.channels, case.days, options.interval)
        with tempfile.TemporaryDirectory() as folder:
            rig = prepare(Path(folder) / "data", case, site, readings)
            costs[name] = time_routes(rig, readings)
            left_out |= not_timed(rig, costs[name])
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
