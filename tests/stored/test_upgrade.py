"""A data folder of the first release, whose open alerts are older than its raw readings."""

import json
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from services.harness import Rig
from spanwatch import Monitor
from spanwatch.commands import Undo
from spanwatch.common.errors import InputError
from spanwatch_services.gateway.parsed import Parsed
from spanwatch_services.notify.planner import Planner
from spanwatch_services.runtime.database import Database
from spanwatch_services.runtime.snapshots import Snapshots
from spanwatch_services.store import Store
from stored.support import cut_to

COMMANDS = "/api/v1/bridges/simulated/commands"


@pytest.fixture
def facts(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).with_name("aged.zip"), tmp_path)
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("facts.json").read_text())


def start(facts):
    return Rig(Path("data"), [Path("site.toml").read_text("utf-8")], routes=facts["routes"])


def later_readings(facts):
    readings = pd.read_csv("readings.csv", index_col=0, parse_dates=True)
    return readings.iloc[24 * facts["stored_days"] :]


def send(rig, readings):
    rig.gateway.accept("simulated", Parsed(readings), "logger")
    rig.drain()


def messages_due(rig):
    """Nothing is sent: the address in the sample has no receiver."""
    [duty] = places = rig.service.front.notifier.destinations
    Planner(rig.store, places, rig.config, rig.log.backlog).plan(time.time() + 3600)
    waiting = rig.store.outbox.waiting(duty.key)
    return [(rig.store.alert(n.alert).channels[0], n.kind) for n in waiting if n.kind != "reminder"]


def named(facts, channel, category):
    return [
        a["id"] for a in facts["alerts"] if (a["channels"], a["category"]) == ([channel], category)
    ][-1]


def assert_as_stored(rig, facts):
    assert cut_to(rig.store.alerts(), facts["alerts"]) == facts["alerts"]
    assert messages_due(rig) == []


@pytest.mark.parametrize("snapshots", ["kept", "lost"])
def test_it_opens_whole_and_tells_no_one(facts, snapshots):
    if snapshots == "lost":
        shutil.rmtree("data/snapshots")
    rig = start(facts)
    joint = rig.store.alert(named(facts, "joint_1", "structural"))
    assert (joint.cleared, joint.acknowledged_by) == (None, "Operator")
    assert joint.onset < rig.raw("simulated").index[0]
    assert_as_stored(rig, facts)
    assert cut_to(rig.store.events("simulated"), facts["events"]) == facts["events"]
    stored, found = pd.read_csv("results.csv"), rig.store.results("simulated", "joint_1")
    np.testing.assert_allclose(found[["value", "expected"]], stored[["value", "expected"]])

    send(rig, later_readings(facts))
    assert [a.id for a in rig.store.open_alerts()] == [
        a["id"] for a in facts["alerts"] if not a["cleared"]
    ]
    assert messages_due(rig) == []
    assert set(rig.store.results("simulated", "strain_1")["status"].iloc[-48:]) == {"ok"}


def test_neither_a_rebuild_nor_a_restart_ends_an_alert_whose_readings_are_gone(facts):
    rig = start(facts)
    rig.http.post("/api/v1/bridges/simulated/rebuild", json={"by": "Ops"})
    rig.drain()
    assert_as_stored(rig, facts)
    assert_as_stored(rig := start(facts), facts)
    joint = named(facts, "joint_1", "structural")
    assert "cannot clear by itself" in rig.http.get(f"/alerts/{joint}").text
    dismissal = {"action": "dismiss", "alert": joint, "by": "Ops"}
    rig.request_with_detector(COMMANDS, json=dismissal)
    assert messages_due(rig) == [("joint_1", "cleared")]


def test_its_alerts_are_still_followed(facts):
    rig, readings = start(facts), later_readings(facts)
    send(rig, readings.assign(joint_1=readings["joint_1"] + 30, battery=12.5))
    assert rig.store.alert(named(facts, "battery", "limit")).resolution == "back within its limits"
    assert ("battery", "cleared") in messages_due(rig)
    assert {"raised", "worsened"} & {kind for name, kind in messages_due(rig) if name == "joint_1"}


def test_its_commands_can_be_undone(facts):
    rig = start(facts)
    for name in ("strain dismissed", "battery seen"):
        undo = {"action": "undo", "command": name, "by": "Ops"}
        assert rig.request_with_detector(COMMANDS, json=undo).status_code == 200
    send(rig, later_readings(facts))
    strain = rig.store.alert(named(facts, "strain_1", "structural"))
    assert (strain.cleared, strain.reports[-1].what != "unfollowed") == (None, True)
    assert rig.store.alert(named(facts, "battery", "limit")).acknowledged_by is None
    assert rig.store.results("simulated", "strain_1")["residual"].iloc[-48:].mean() > 150


def test_its_snapshot_opens_in_the_library_with_its_limits_and_is_kept(facts):
    [file] = Path("data/snapshots/simulated").iterdir()
    monitor = Snapshots(file.parent, Monitor.restore).newest().state
    assert {a.id for a in monitor.open_alerts} == {
        a["id"] for a in facts["alerts"] if not a["cleared"]
    }
    assert (
        monitor.process(
            pd.read_csv("readings.csv", index_col=0, parse_dates=True).iloc[24 * 63 : 24 * 65]
        ).alerts
        == []
    )
    [strain] = monitor.command(Undo(command="strain dismissed")).alerts
    assert (strain.channels, strain.cleared) == (("strain_1",), None)

    rig, before = start(facts), file.read_bytes()
    for _, day in later_readings(facts).groupby(lambda time: time.day):
        send(rig, day)
        rig.service.workers["simulated"].save()
    assert (file.read_bytes() == before, len(list(file.parent.glob("*.zip")))) == (True, 4)


def version_of(path):
    with closing(sqlite3.connect(path)) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


KILLED = """
import os, pathlib, sqlite3, sys
from importlib.resources import files
from spanwatch_services.runtime import migrations

path = pathlib.Path(sys.argv[1])
scripts = migrations.scripts_in(files("spanwatch_services.store") / "migrations")
db = sqlite3.connect(path, isolation_level=None)
db.create_function("die", 0, lambda: os._exit(9))
migrations.migrate(db, path, [*scripts[:-1], scripts[-1] + "SELECT die()"])
"""


def test_a_kill_half_way_leaves_the_old_store_and_a_copy_and_the_next_start_finishes(facts):
    assert subprocess.run([sys.executable, "-c", KILLED, "data/store.db"]).returncode == 9
    assert version_of("data/store.db") == version_of("data/store.version-1.db") == 1
    assert_as_stored(start(facts), facts)
    assert version_of("data/store.db") > version_of("data/store.version-1.db") == 1
    assert len(Store(Path("data/store.version-1.db")).alerts()) == len(facts["alerts"])


def test_nothing_is_changed_if_the_copy_cannot_be_made(tmp_path):
    Database(tmp_path / "some.db", ["CREATE TABLE a (x)"]).close()
    (tmp_path / "some.version-1.db").mkdir()
    with pytest.raises(InputError, match="copied before it is upgraded, and that failed"):
        Database(tmp_path / "some.db", ["CREATE TABLE a (x)", "DROP TABLE a"])
    assert version_of(tmp_path / "some.db") == 1
