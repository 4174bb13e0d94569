"""Run ten simulated years through a `spanwatch serve` process, with the troubles of real ones.

`docs/endurance.md` has the method. The readings are dated in the future, so that the service takes
each as current and pages for it. It needs Linux, for /proc, and a clone that has release 0.1.0.
"""

import argparse
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import tomlkit

from spanwatch.alerts import Alert
from spanwatch.formats.plain_csv import csv_chunks
from spanwatch.simulate import Drift, Fault, Seizure, Step, Stuck, simulate

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from services.harness import Server, Webhook, eventually, site_toml

ROOT = Path(__file__).parents[1]
START, DAY, YEAR = pd.Timestamp("2100-01-01", tz="UTC"), pd.Timedelta(days=1), 364
API = "/api/v1/bridges/simulated"
PER_DEGREE = {"joint": 0.7, "strain": 9.0, "tilt": 0.02, "crack": 0.004}
DRIVERS = 4  # three thermometers and a traffic counter
GAUGES = ["joint_1", "strain_1", "tilt_1", "crack_1", "joint_2", "strain_2"]
# Days of each year
STUCK, LOGGER_OUT, SWAP, CHANGE, POWER_CUT, BACKLOG, EDIT = 60, 95, 123, 170, 280, 308, 343
ACCEPTED = 217  # the change has been inspected by then, and is re-baselined
WRONG = 30  # a day of one gauge is sent wrongly, and corrected a few days later
RELEASE = "c4115ee"  # which serves the first year
CHECKED, RENAMED, RENAMED_BY = "joint_1", "joint_north", 4  # a gauge, its later name, and the edit
KILLED_YEARS = 4  # then one process runs on, or restarts would hide a leak
# The usual command, but its hourly pruning comes round about once a simulated month.
LAUNCHER = """
import sys
sys.path[:0] = {packages}
from spanwatch_services.cli.app import app
from spanwatch_services.runtime.threads import Jobs
repeat = Jobs.repeat
def sooner(self, name, job, pause=0, **more):
    repeat(self, name, job, 2 if name == "retention" else pause, **more)
Jobs.repeat = sooner
app()
"""


def on(year: int, day: int) -> pd.Timestamp:
    return START + (year * YEAR + day) * DAY


def degrees(gauge: str, count: float) -> float:
    """As much as this many °C move a typical gauge of the kind."""
    return count * PER_DEGREE[gauge.partition("_")[0]]


def name_of(gauge: str, edits: int) -> str:
    return RENAMED if gauge == CHECKED and edits >= RENAMED_BY else gauge


def launcher(source: Path) -> list[str]:
    packages = [str(source / "shared"), str(source / "services")]
    return [sys.executable, "-c", LAUNCHER.format(packages=packages)]


def cpu_seconds(server: Server) -> float:
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


class Story:
    """What befalls the bridge each year, and the readings that come of it."""

    def __init__(self, years: int, seed: int) -> None:
        self.swaps: list[Step] = []
        self.changes: list[Fault] = []
        self.stuck: list[Stuck] = []
        for year in range(years):
            stuck, swapped, changed = (GAUGES[(year + n) % len(GAUGES)] for n in (2, 4, 0))
            self.stuck.append(Stuck(stuck, on(year, STUCK), on(year, STUCK + 5)))
            self.swaps.append(Step(swapped, on(year, SWAP), degrees(swapped, 30 * (-1) ** year)))
            start = on(year, CHANGE)
            step = Step(changed, start, degrees(changed, 3))
            drift = Drift(changed, start, 30 * DAY, degrees(changed, 5))
            self.changes.append([step, drift, step, Seizure(changed, start)][year % 4])
        faults = [*self.swaps, *self.changes, *self.stuck]
        bridge = simulate(8, DRIVERS - 1, years * YEAR, "1h", seed, START, faults)
        self._site, readings = bridge.site, bridge.readings
        lost = pd.Series(False, readings.index)
        for year, swap in enumerate(self.swaps):
            readings.loc[on(year, SWAP - 2) : on(year, SWAP), swap.channel] = np.nan
            readings.loc[on(year, LOGGER_OUT) : on(year, LOGGER_OUT + 4), "joint_2":] = np.nan
            lost[on(year, POWER_CUT) : on(year, POWER_CUT + 3)] = True
        self.readings = readings[~lost]

    def site(self, edits: int, swaps: int) -> tuple[str, list[str]]:
        """The site file, and the columns that its loggers send.

        Each edit moves the red limits. The second adds a gauge, and the seventh removes one.
        Every other swap is entered as a calibration.
        """
        absent = ["crack_2"] * (edits < 2) + ["tilt_2"] * (edits >= 7)
        document = tomlkit.parse(site_toml(self._site)).unwrap()
        red = {"red": {"high": 100_000 + edits}}
        channels = {n: keys | red for n, keys in document["channels"].items() if n not in absent}
        for swap in self.swaps[1:swaps:2]:
            channels[swap.channel].setdefault("calibrations", []).append(
                {"from": swap.start.to_pydatetime()}
            )
        named = {name_of(name, edits): keys for name, keys in channels.items()}
        if RENAMED in named:
            named[RENAMED]["formerly"] = [CHECKED]
        return tomlkit.dumps(document | {"channels": named}), list(channels)

    def cause(self, alert: Alert) -> str:
        """The planted event that the alert rightly reports, or else "false"."""
        year, day = divmod((alert.raised - START).days, YEAR)
        channels = [CHECKED if name == RENAMED else name for name in alert.channels]
        if year and CHECKED in channels and 0 <= day - WRONG <= 1:
            return "wrong day"
        if alert.category == "structural":
            if self.changes[year].channel in channels and CHANGE <= day < ACCEPTED:
                return "change"
        elif alert.type == "stuck":
            if self.stuck[year].channel in channels and 0 <= day - STUCK <= 5:
                return "stuck"
        elif alert.type == "silent":
            if "joint_2" in channels and 0 <= day - LOGGER_OUT <= 4:
                return "logger out"
            if 0 <= day - POWER_CUT <= 3:
                return "power cut"
        swapped = self.swaps[year].channel in channels and -2 <= day - SWAP <= 3
        return "swap" if swapped else "false"


class Run:
    def __init__(self, story: Story, folder: Path, hook: Webhook) -> None:
        self.story, self.data, self.site = story, folder / "data", folder / "site.toml"
        self.edits, self.kills, self.spent = 0, 0, 0.0
        text, self.channels = story.site(0, 0)
        self.site.write_text(text)
        settings = folder / "serve.toml"
        route = f'name = "all"\nto = ["{hook.url("all")}"]'
        settings.write_text(f'max_ahead = "36500d"\n[[routes]]\n{route}')
        self.server = Server(folder, "--site", self.site, "--data", self.data, "--config", settings)
        (release := folder / "release").mkdir()
        archive = subprocess.check_output(["git", "-C", ROOT, "archive", RELEASE])
        subprocess.run(["tar", "-xC", release], input=archive, check=True)
        self.server.command[:1] = launcher(release)
        self.http = httpx.Client(timeout=600)

    def call(self, method: str, path: str, **options: object) -> httpx.Response:
        return self.http.request(method, self.server.url + path, **options).raise_for_status()

    def upgrade(self) -> bool:
        """Whether every alert is as it was."""
        before = {(a.id, a.cleared, a.acknowledged_by) for a in self.alerts()}
        self.server.command[:3] = launcher(ROOT)
        self.restart()
        self.server.progress("simulated")
        return before == {(a.id, a.cleared, a.acknowledged_by) for a in self.alerts()}

    def restart(self) -> None:
        self.spent, self.kills = self.spent + cpu_seconds(self.server), self.kills + 1
        self.server.kill()
        self.server.start()

    def week(self, year: int, first: int) -> None:
        """Each logger sends daily, but not for three weeks. Then the operator looks in."""
        if BACKLOG <= first < BACKLOG + 21:
            return
        if first == BACKLOG + 21:  # its first week has been sent before
            self.send_days(year, BACKLOG - 7, first)
        for day in range(first, first + 7):
            self.send_days(year, day, day + 1)
        if year < KILLED_YEARS and first in (CHANGE // 7 * 7, 252, BACKLOG + 21):
            self.restart()  # with the week's messages still being judged
        self.wait()
        self.operate(year, first + 7)
        if year and first == WRONG // 7 * 7:
            right = self.rows(on(year, WRONG), on(year, WRONG + 1))[[CHECKED]]
            self.send(right, replace=True, by="Operator")
        if first in (EDIT, SWAP // 7 * 7):
            self.edit_site(self.edits + (first == EDIT), year + 1)

    def wait(self) -> None:
        eventually(lambda: self.call("GET", f"{API}/progress").json()["backlog"] == 0)

    def rows(self, start: pd.Timestamp, end: pd.Timestamp) -> pd.DataFrame:
        return self.story.readings.loc[start : end - pd.Timedelta(seconds=1), self.channels]

    def send_days(self, year: int, first: int, end: int) -> None:
        """From the second year on, the second logger is always a day behind."""
        rows, behind = (self.rows(on(year, first - n), on(year, end - n)) for n in (0, 1))
        if not year:
            self.send(rows)
            return
        punctual = rows.iloc[:, : rows.columns.get_loc("joint_2")].copy()
        punctual[CHECKED] += degrees(CHECKED, 30) * (first == WRONG)
        self.send(punctual)
        self.send(behind.loc[:, "joint_2":])

    def send(self, rows: pd.DataFrame, **query: object) -> None:
        if rows.count().any():
            body = b"".join(chunk for _, chunk in csv_chunks(rows))
            self.call("POST", f"{API}/readings", content=body, params=query)

    def operate(self, year: int, day: int) -> None:
        def command(action: str, **keys: object) -> None:
            self.call("POST", f"{API}/commands", json={"action": action, "by": "Operator", **keys})

        if 0 < day - SWAP <= 7 and year % 2 == 0:
            channel = name_of(self.story.swaps[year].channel, self.edits)
            command("rebaseline", since=on(year, SWAP).isoformat(), channels=[channel])
        for alert in self.alerts(state="open"):
            cause = self.story.cause(alert)
            if cause == "false" and alert.category == "structural":
                command("dismiss", alert=alert.id)
            elif cause == "change" and day >= ACCEPTED:
                command("rebaseline", since=alert.onset.isoformat(), channels=alert.channels)
            elif not alert.acknowledged_by:
                command("acknowledge", alert=alert.id)
        for page in ("/metrics", "/", "/bridges/simulated/channel?name=strain_1"):
            self.call("GET", page)

    def edit_site(self, edits: int, swaps: int) -> None:
        self.edits, before = edits, self.call("GET", f"{API}/site").text
        text, self.channels = self.story.site(edits, swaps)
        if text != self.site.read_text():
            self.site.write_text(text)
            eventually(lambda: self.call("GET", f"{API}/site").text != before)

    def age_log(self, days: int) -> None:
        """Retention goes by arrival, so arrivals are moved back as simulated time passes."""
        with closing(sqlite3.connect(self.data / "log.db", timeout=60)) as log, log:
            log.execute("UPDATE entries SET received = received - ?", [days * 86_400])

    def alerts(self, **query: str) -> list[Alert]:
        found = self.call("GET", "/api/v1/alerts", params=query).json()
        return [Alert.model_validate(each) for each in found]

    def sizes(self) -> dict[str, float]:
        """In MB. A database counts with its free pages, which SQLite reuses but never returns."""

        def database(name: str) -> int:
            query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            with closing(sqlite3.connect(self.data / name)) as db:
                return db.execute(query).fetchone()[0]

        pages = int(Path(f"/proc/{self.server.process.pid}/statm").read_text().split()[1])
        sizes = {
            "memory": pages * os.sysconf("SC_PAGE_SIZE"),
            "snapshot": max(self.data.glob("snapshots/*/*.zip")).stat().st_size,
            "checkpoints": sum(f.stat().st_size for f in self.data.glob("snapshots/*/*/*point")),
            "record": sum(file.stat().st_size for file in self.data.glob("records/*/*")),
            "log": database("log.db"),
            "store": database("store.db"),
            "journals": sum(file.stat().st_size for file in self.data.glob("*-wal")),
        }
        return {name: round(size / 1e6, 3) for name, size in sizes.items()}


def judge(run: Run, years: int, hook: Webhook) -> bool:
    """Print what was found. False for a missed event, a stale alert, or a lost or doubled step."""
    story, alerts = run.story, run.alerts()
    found = {((a.raised - START).days // YEAR, story.cause(a)): a for a in reversed(alerts)}
    counts = Counter(cause for _, cause in found)
    planted = ("change", "stuck", "logger out", "power cut", "swap")
    print(f"Found, of {years} each:", {cause: counts[cause] for cause in planted})
    for year, change in enumerate(story.changes):
        alert = found.get((year, "change"))
        outcome = f"{alert.type} after {alert.raised - change.start}" if alert else "MISSED"
        print(f"  Year {year + 1}: {type(change).__name__} of {change.channel}: {outcome}")
    told = " ".join(message["message"] for _, message in hook.received)
    unpaged = [a for (_, cause), a in found.items() if cause == "change" and a.id not in told]
    wrong = [alert for alert in alerts if story.cause(alert) == "wrong day"]
    standing = [alert for alert in wrong if alert.resolution != "withdrawn"]
    print(f"Changes that paged no one: {len(unpaged)}")
    print(f"Alerts on wrong days: {len(wrong)}, of which {len(standing)} were not withdrawn")
    for alert in standing:
        print(f"  {alert.summary} Raised {alert.raised}; {alert.resolution}")
    false = [alert for alert in alerts if story.cause(alert) == "false"]
    watched = sum(len(story.site(year, 0)[1]) - DRIVERS for year in range(years))
    print(f"{len(alerts)} alerts; {len(false)} false in {watched} channel-years of responses:")
    for alert in false:
        how = "paged" if alert.id in told else "did not page"
        year, day = divmod((alert.raised - START).days, YEAR)
        print(f"  Year {year + 1}, day {day}: {alert.type} of {alert.channels}, {how}")
    stale = [a for a in alerts if not a.cleared and a.raised < on(years, -14)]
    for alert in stale:
        print(f"NEVER CLEARED: {alert.summary}", *alert.evidence)
    print(f"{len(hook.received)} notifications")
    query = {"channel": name_of(CHECKED, run.edits)}
    steps = pd.DataFrame(run.call("GET", f"{API}/results", params=query).json())
    sent = story.readings[CHECKED].dropna().iloc[:-1]  # the last step is still open
    stored = steps["value"].dropna().to_numpy()[: len(sent)]
    whole = len(stored) == len(sent) and np.allclose(stored, sent, rtol=0, atol=1e-9)
    print(f"Each of {CHECKED}'s {len(sent):,} readings is in its results once: {whole}")
    is_complete = all(counts[cause] == years for cause in planted)
    return whole and is_complete and not (stale or unpaged or standing)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--years", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="A folder in which to leave the service's files")
    options, began = parser.parse_args(), time.monotonic()
    with tempfile.TemporaryDirectory() as temporary, Webhook() as hook:
        folder = options.keep or Path(temporary)
        folder.mkdir(exist_ok=True)
        run = Run(Story(options.years, options.seed), folder, hook)
        with run.server:
            for year in range(options.years):
                if year == 1:
                    print("The upgrade left every alert as it was:", is_kept := run.upgrade())
                    assert is_kept
                for first in range(0, YEAR, 7):
                    run.week(year, first)
                    if first % 28 == 21:
                        run.age_log(28)
                cpu, wall = run.spent + cpu_seconds(run.server), time.monotonic() - began
                spent = f"CPU {cpu:.0f} s, wall {wall:.0f} s"
                print(f"Year {year + 1}: MB {run.sizes()}; {run.kills} kills; {spent}", flush=True)
            right = judge(run, options.years, hook)
            print("Health:", run.call("GET", "/healthz").text, f"Load {os.getloadavg()[0]:.1f}")
    sys.exit(not right)


if __name__ == "__main__":
    main()
