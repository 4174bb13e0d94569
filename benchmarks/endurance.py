"""Run ten simulated years through a `spanwatch serve` process, with the troubles of real ones.

`docs/endurance.md` has the method. The readings are dated in the future, so that the service takes
each as current and pages for it. Linux only: memory and CPU time come from /proc.
"""

import argparse
import os
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import httpx
import numpy as np
import pandas as pd

from spanwatch.alerts import Alert
from spanwatch.formats.plain_csv import csv_chunks
from spanwatch.simulate import Drift, Fault, Seizure, Step, Stuck, simulate
from spanwatch.site.schema import Limit

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from services.harness import Server, Webhook, eventually, site_toml

START, DAY, YEAR = pd.Timestamp("2100-01-01", tz="UTC"), pd.Timedelta(days=1), 364
API = "/api/v1/bridges/simulated"
PER_DEGREE = {"joint": 0.7, "strain": 9.0, "tilt": 0.02, "crack": 0.004}
DRIVERS = 4  # three thermometers and a traffic counter
GAUGES = ["joint_1", "strain_1", "tilt_1", "crack_1", "joint_2", "strain_2"]
# Days of each year
STUCK, LOGGER_OUT, SWAP, CHANGE, POWER_CUT, BACKLOG, EDIT = 60, 95, 123, 170, 280, 308, 343
ACCEPTED = 217  # the change has been inspected by then, and is re-baselined
KILLED_YEARS = 4  # then one process runs on, or restarts would hide a leak
# The usual command, but its hourly pruning comes round about once a simulated month.
LAUNCHER = """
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

    def site(self, edits: int) -> tuple[str, list[str]]:
        """Each edit moves the red limits. The second adds a gauge, and the seventh removes one."""
        absent = ["crack_2"] * (edits < 2) + ["tilt_2"] * (edits >= 7)
        red = {"red": Limit(high=100_000 + edits)}
        channels = {n: c.model_copy(update=red) for n, c in self._site.channels.items()}
        channels = {name: each for name, each in channels.items() if name not in absent}
        return site_toml(self._site.model_copy(update={"channels": channels})), list(channels)

    def cause(self, alert: Alert) -> str:
        """The planted event that the alert rightly reports, or else "false"."""
        year, day = divmod((alert.raised - START).days, YEAR)
        if alert.category == "structural":
            if self.changes[year].channel in alert.channels and CHANGE <= day < ACCEPTED:
                return "change"
        elif alert.type == "stuck":
            if self.stuck[year].channel in alert.channels and 0 <= day - STUCK <= 5:
                return "stuck"
        elif alert.type == "silent":
            if "joint_2" in alert.channels and 0 <= day - LOGGER_OUT <= 4:
                return "logger out"
            if 0 <= day - POWER_CUT <= 3:
                return "power cut"
        swapped = self.swaps[year].channel in alert.channels and -2 <= day - SWAP <= 3
        return "swap" if swapped else "false"

    def circumstance(self, false: Alert) -> str:
        if (false.raised - START).days % YEAR == POWER_CUT + 3:
            return "on the day that power came back"
        seized = [
            c.channel for c in self.changes if isinstance(c, Seizure) and c.start < false.raised
        ]
        return "on a gauge whose seizure was accepted" if false.channels[0] in seized else "other"


class Run:
    def __init__(self, story: Story, folder: Path, hook: Webhook) -> None:
        self.story, self.data, self.site = story, folder / "data", folder / "site.toml"
        self.edits, self.kills, self.spent = 0, 0, 0.0
        text, self.channels = story.site(0)
        self.site.write_text(text)
        settings = folder / "serve.toml"
        route = f'name = "all"\nto = ["{hook.url("all")}"]'
        settings.write_text(f'max_ahead = "36500d"\n[[routes]]\n{route}')
        self.server = Server(folder, "--site", self.site, "--data", self.data, "--config", settings)
        self.server.command[:1] = [sys.executable, "-c", LAUNCHER]
        self.http = httpx.Client(timeout=600)

    def call(self, method: str, path: str, **options: object) -> httpx.Response:
        return self.http.request(method, self.server.url + path, **options).raise_for_status()

    def week(self, year: int, first: int) -> None:
        """A request a day, but none for three weeks of backlog. Then the operator looks in."""
        if BACKLOG <= first < BACKLOG + 21:
            return
        if first == BACKLOG + 21:  # its first week has been sent before
            self.send(on(year, BACKLOG - 7), on(year, first))
        for day in range(first, first + 7):
            self.send(on(year, day), on(year, day + 1))
        if year < KILLED_YEARS and first in (CHANGE // 7 * 7, 252, BACKLOG + 21):
            self.spent, self.kills = self.spent + cpu_seconds(self.server), self.kills + 1
            self.server.kill()  # with the week's messages still being judged
            self.server.start()
        eventually(lambda: self.call("GET", f"{API}/progress").json()["backlog"] == 0)
        self.operate(year, first + 7)
        if first == EDIT:
            self.edit_site()

    def send(self, start: pd.Timestamp, end: pd.Timestamp) -> None:
        rows = self.story.readings.loc[start : end - pd.Timedelta(seconds=1), self.channels]
        if len(rows):
            self.call("POST", f"{API}/readings", content=b"".join(c for _, c in csv_chunks(rows)))

    def operate(self, year: int, day: int) -> None:
        def command(action: str, **keys: object) -> None:
            self.call("POST", f"{API}/commands", json={"action": action, "by": "Operator", **keys})

        if 0 < day - SWAP <= 7:
            channel = self.story.swaps[year].channel
            command("rebaseline", since=on(year, SWAP).isoformat(), channels=[channel])
        for alert in self.alerts(state="open"):
            cause = self.story.cause(alert)
            if cause == "false" and alert.category == "structural":
                command("dismiss", alert=alert.id)
            elif cause == "change" and day >= ACCEPTED:
                command("rebaseline", since=alert.onset.isoformat(), channels=alert.channels)
            elif not alert.acknowledged_by:
                command("acknowledge", alert=alert.id)
        for page in ("/metrics", "/", "/bridges/simulated/channel?name=joint_1"):
            self.call("GET", page)

    def edit_site(self) -> None:
        before, self.edits = self.call("GET", f"{API}/site").text, self.edits + 1
        text, self.channels = self.story.site(self.edits)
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
    false = [alert for alert in alerts if story.cause(alert) == "false"]
    watched = sum(len(story.site(year)[1]) - DRIVERS for year in range(years))
    print(f"{len(alerts)} alerts; {len(false)} false in {watched} channel-years of responses:")
    for kind, count in Counter((a.category, story.circumstance(a)) for a in false).items():
        print(f"  {count} {', '.join(kind)}")
    stale = [a for a in alerts if not a.cleared and a.raised < on(years, -14)]
    for alert in stale:
        print(f"NEVER CLEARED: {alert.summary}", *alert.evidence)
    print(f"{len(hook.received)} notifications")
    steps = pd.DataFrame(run.call("GET", f"{API}/results?channel=joint_1").json())
    sent = story.readings["joint_1"].dropna().iloc[:-1]  # the last step is still open
    stored = steps["value"].dropna().to_numpy()[: len(sent)]
    whole = len(stored) == len(sent) and np.allclose(stored, sent, rtol=0, atol=1e-9)
    print(f"Each of joint_1's {len(sent):,} readings is in its results once: {whole}")
    return whole and not stale and all(counts[cause] == years for cause in planted)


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
