"""Whatever happens to a simulated bridge and its service, no alert is lost and no silence lies."""

import shutil
import time
from functools import cache

import pandas as pd
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from services.harness import Rig, site_toml
from services.test_notifications import notify
from spanwatch.simulate import simulate
from spanwatch.site.file import parse_site
from spanwatch_services.gateway.parsed import Parsed

API, HOLD, LEARNT = "/api/v1/bridges/simulated", pd.Timedelta(hours=2), 24 * 24
BY_READINGS = {
    "back within its limits",
    "the channels have returned",
    "the readings are sound again",
    "values are coming again",
    "traffic is back to its weekly pattern",
    "its readings have come, late",
    "withdrawn",
}
loads = st.lists(st.sampled_from([0, 0, 0, 0, 60, 82, 90, 150, 300]), min_size=1, max_size=12)


@cache
def bridge():
    """Its history ends now, and the test's readings run on ahead of the clock."""
    start = pd.Timestamp.now("UTC").floor("1h") - pd.Timedelta(hours=LEARNT - 1)
    made = simulate(2, 1, 70, "1h", seed=2)
    readings = made.readings.drop(columns="traffic").assign(load=0.0)
    lines = [line for line in site_toml(made.site).splitlines() if not line.startswith("traffic")]
    return "\n".join(lines), readings.shift(freq=start - readings.index[0])


def site(red=80, scale=1.0, kind="displacement", joint="joint_1", interval="PT1H"):
    text = bridge()[0].replace("PT1H", interval)
    text = text.replace(
        'joint_1 = { kind = "displacement"', f'{joint} = {{ scale = {scale}, kind = "{kind}"'
    )
    return parse_site(f'{text}\nload = {{ kind = "health", amber.high = 50, red.high = {red} }}')


class Life(RuleBasedStateMachine):
    def __init__(self, learnt, folder, webhook):
        super().__init__()
        self.folder, self.webhook, self.edits = shutil.copytree(learnt, folder), webhook, {}
        self.start()
        self.row, self.damage, self.withheld = LEARNT, 0, []
        self.reds, self.newest = {}, 0  # whether each load was past red when it came; the last
        self.commands, self.count, self.alerts = {}, 0, {}
        self.sent_until, self.has_new_readings = {}, False
        self.rig.post([{"time": bridge()[1].index[LEARNT - 1].isoformat(), "load": 0}], "simulated")
        assert self.standing()["tone"] == "good"

    def start(self):
        routes = [{"name": "duty", "to": [self.webhook.url("duty")], "categories": ["limit"]}]
        self.rig = Rig(self.folder, [site(**self.edits)], routes=routes, max_ahead="100d")

    def teardown(self):
        self.rig.service.close()

    def standing(self):
        return self.rig.http.get(API).json()

    def send(self, frame, at_once=True, wait_for_detector=True):
        """Checks that any new excursion past red is paged."""
        frame = frame.rename(columns={"joint_1": self.edits.get("joint", "joint_1")})
        is_new = [self.note_load(*pair) for pair in frame["load"].items()]
        heard = len(self.webhook.received)
        for part in [frame] if at_once else [frame.iloc[[n]] for n in range(len(frame))]:
            self.rig.gateway.accept("simulated", Parsed(part), "test")
        self.rig.drain(["limits"])
        notify(self.rig)
        if any(is_new):
            told = [f"{m['title']} {m['message']}" for _, m in self.webhook.received[heard:]]
            assert any("CRITICAL limit alert on Simulated bridge: load" in each for each in told)
        self.has_new_readings = True
        for name in frame:
            self.sent_until[name] = max(frame.index[-1], self.sent_until.get(name, frame.index[0]))
        if wait_for_detector:
            self.rig.drain()

    def note_load(self, moment, load):
        """Whether it begins an excursion: red, with a calm spell between it and all others."""
        is_red, is_newest = (
            load > self.edits.get("red", 80),
            moment > max(self.reds, default=moment - HOLD),
        )

        def is_apart(other):
            first, last = sorted([moment, other])
            calm = any(first < time < last and not red for time, red in self.reds.items())
            return last - first > HOLD and calm

        is_new = is_red and all(is_apart(time) for time, red in self.reds.items() if red)
        if is_red and is_newest:  # dismissing spoke only for the readings before
            is_new |= not any(a.severity == "critical" for a in self.open_limit_alerts())
        self.reds[moment] = is_red or self.reds.get(moment, False)
        self.newest = load if is_newest else self.newest
        return is_new

    def open_limit_alerts(self):
        return [a for a in self.rig.store.open_alerts() if a.category == "limit"]

    def next_rows(self, values):
        frame = bridge()[1].iloc[self.row : self.row + len(values)]
        self.row += len(values)
        return frame.assign(load=list(map(float, values)), joint_1=frame["joint_1"] + self.damage)

    @rule(values=loads, at_once=st.booleans(), wait=st.booleans(), both_loggers=st.booleans())
    def readings_come(self, values, at_once, wait, both_loggers):
        frame = self.next_rows(values)
        self.send(frame if both_loggers else frame.drop(columns="temperature_1"), at_once, wait)

    @rule(size=st.sampled_from([12, 40, 0]))
    def the_joint_moves(self, size):
        self.damage = size
        self.send(self.next_rows([self.newest] * 10))

    @rule(values=loads)
    def a_batch_is_held_up(self, values):
        self.withheld.append(self.next_rows(values))

    @precondition(lambda self: self.withheld)
    @rule(again=st.booleans())
    def it_comes_late(self, again):
        self.send(self.withheld[0] if again else self.withheld.pop(0))

    @precondition(lambda self: self.rig.store.open_alerts())
    @rule(
        action=st.sampled_from(["acknowledge", "dismiss", "rebaseline", "maintenance"]),
        which=st.integers(0, 9),
    )
    def someone_responds(self, action, which):
        alerts = self.rig.store.open_alerts()
        alert, now = alerts[which % len(alerts)], bridge()[1].index[self.row]
        keys = {
            "rebaseline": {"since": alert.onset.isoformat(), "channels": alert.channels},
            "maintenance": {"start": alert.onset.isoformat(), "end": (now + HOLD).isoformat()},
        }
        self.command(action=action, **keys.get(action, {"alert": alert.id}))

    @rule(load=st.sampled_from([82, 150]))
    def a_red_reading_is_dismissed(self, load):
        self.send(self.next_rows([load]))
        for alert in self.open_limit_alerts():
            self.command(action="dismiss", alert=alert.id)

    @precondition(lambda self: self.commands)
    @rule(which=st.integers(0, 9))
    def someone_undoes(self, which):
        name = list(self.commands)[which % len(self.commands)]
        self.command(action="undo", command=name)
        del self.commands[name]

    def command(self, **command):
        self.rig.drain()
        self.nothing_but_readings_or_a_person_ends_an_alert()
        self.count += 1
        command |= {"by": f"Person {self.count}", "id": f"command {self.count}"}
        preview = self.rig.http.post(f"{API}/commands/preview", json=command)
        done = self.rig.request_with_detector(f"{API}/commands", json=command)
        assert done.status_code == preview.status_code
        if done.is_success:
            assert done.json()["alerts"] == [alert["id"] for alert in preview.json()["alerts"]]
        if done.is_success and command["action"] != "undo":
            self.commands[command["id"]] = done.json()

    @rule(
        edit=st.sampled_from(
            [
                {"red": 100},
                {"scale": 1.01},
                {"kind": "other"},
                {"joint": "renamed"},
                {"interval": "PT30M", "red": 85},
                {},
            ]
        )
    )
    def the_site_file_is_edited(self, edit):
        self.edits = edit
        self.rig.service.watch(site(**edit))
        if self.reds and self.newest > edit.get("red", 80):
            self.reds[max(self.reds)] = True
        self.rig.drain()

    @precondition(lambda self: "interval" not in self.edits)
    @rule(after_retention=st.booleans())
    def it_is_rebuilt(self, after_retention):
        if after_retention:
            self.save()
            self.rig.log.prune("simulated", time.time(), self.rig.store.offset("simulated") - 2)
        self.rig.http.post(f"{API}/rebuild", json={"by": "Ops"}).raise_for_status()
        self.rig.drain()

    @rule(how=st.sampled_from(["stopped", "killed", "snapshots lost"]))
    def it_restarts(self, how):
        if how == "stopped":
            self.save()
        self.rig.service.close()
        if how == "snapshots lost":
            shutil.rmtree(self.folder / "snapshots", ignore_errors=True)
        self.start()

    def save(self):
        self.rig.drain()
        for workers in (self.rig.service.workers, self.rig.service.limits):
            workers["simulated"].save()

    @invariant()
    def nothing_but_readings_or_a_person_ends_an_alert(self):
        now = {alert.id: alert for alert in self.rig.store.alerts()}
        for name, before in self.alerts.items():
            alert = now[name]
            assert alert.reports[0] == before.reports[0]
            assert alert.stage >= before.stage
            people = [each["by"] for each in self.commands.values() if name in each["alerts"]]
            assert alert.acknowledged_by in [None, *people]
            if alert.ending and not before.ending:
                assert self.has_new_readings
                assert alert.resolution in BY_READINGS or alert.closing
                assert alert.category != "limit" or not self.reds.get(alert.ending.time, True)
            if alert.cleared and not alert.ending:
                assert alert.resolution.partition(" by ")[2] in people
        self.alerts = now
        self.has_new_readings &= self.rig.log.backlog("simulated") > 0
        notify(self.rig)

    @invariant()
    def a_bridge_is_healthy_only_if_all_is_judged_and_nothing_is_wrong(self):
        standing, state = self.standing(), self.rig.store.state("simulated")
        healthy = {each["name"] for each in standing["channels"] if each["tone"] == "good"}
        alerted = {name for alert in self.rig.store.open_alerts() for name in alert.channels}
        if standing["tone"] == "good" or "as expected" in standing["headline"]:
            assert (healthy, alerted) == (set(state.site.channels), set())
        assert healthy.isdisjoint(alerted)
        assert "load" not in healthy or self.newest <= self.edits.get("red", 80)
        for name in healthy & self.sent_until.keys() & state.latest.keys():
            judged = pd.Timestamp(state.latest[name]["time"], tz="UTC")
            assert self.sent_until[name] - judged <= pd.Timedelta(hours=7)
            assert self.rig.log.backlog("simulated") == 0


def test_no_alert_is_lost(tmp_path, webhook, monkeypatch):
    monkeypatch.setattr("spanwatch_services.runtime.bridge_state.BEHIND_SECONDS", 0)
    rig = Rig(tmp_path / "learnt", [site()])
    rig.gateway.accept("simulated", Parsed(bridge()[1].iloc[:LEARNT]), "test")
    rig.drain()
    rig.service.workers["simulated"].save()
    rig.service.close()
    folders = (tmp_path / str(number) for number in range(10**6))
    run_state_machine_as_test(
        lambda: Life(tmp_path / "learnt", next(folders), webhook),
        settings=settings(
            max_examples=25,
            phases=[Phase.generate],
            stateful_step_count=25,
            suppress_health_check=list(HealthCheck),
        ),
    )
