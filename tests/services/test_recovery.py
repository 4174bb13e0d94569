"""Restarts and failures: what is kept, and what goes on."""

from contextlib import suppress
from unittest.mock import Mock

import pytest

from services.harness import SITE, Rig, minutes_ago, row
from services.running_support import ROWS, TIMES, values
from spanwatch import Monitor
from spanwatch.site_file import parse_site
from spanwatch_services.detector.snapshots import Snapshot, Snapshots
from spanwatch_services.runtime.log import Unavailable
from spanwatch_services.runtime.outputs import Status


@pytest.mark.parametrize("damaged", [0, 1, 3])
def test_a_restart_carries_on_whichever_snapshots_are_damaged(tmp_path, damaged):
    calm, rig = Rig(tmp_path / "calm"), Rig(tmp_path / "data")
    calm.post(ROWS)
    for start in range(0, 40, 10):
        rig.service.workers["b"].save()
        rig.post(ROWS[start : start + 10])
    for file in sorted((rig.folder.snapshots / "b").iterdir(), reverse=True)[:damaged]:
        data = bytearray(file.read_bytes())
        data[len(data) // 2] ^= 1
        file.write_bytes(data)
    rig = Rig(tmp_path / "data")
    rig.post(ROWS[40:])
    assert values(rig) == values(calm)
    assert rig.store.alerts() == calm.store.alerts() != []
    assert rig.counts() == {"readings": 120}


@pytest.mark.parametrize("trouble", [MemoryError, SystemError])
def test_a_sound_snapshot_is_not_given_up_over_a_passing_trouble(tmp_path, monkeypatch, trouble):
    snapshots = Snapshots(tmp_path)
    snapshots.save(Snapshot(7, Status(), Monitor(parse_site(SITE))))
    monkeypatch.setattr(Monitor, "restore", Mock(side_effect=[trouble, "restored"]))
    with pytest.raises(trouble):
        snapshots.newest()
    assert snapshots.newest().offset == 7


def test_monitoring_goes_on_when_snapshots_cannot_be_written(tmp_path, monkeypatch):
    monkeypatch.setattr("spanwatch_services.detector.worker.UNSAVED_SECONDS", 0)
    (tmp_path / "snapshots").write_text("a file is in the way")
    rig = Rig(tmp_path)
    rig.post(ROWS)
    assert len(values(rig)) == 59
    assert list(rig.http.get("/healthz").json()["problems"]) == ["snapshots of b"]


def test_a_message_that_breaks_one_monitor_stops_nothing_else(tmp_path, monkeypatch):
    rig, process = Rig(tmp_path, [SITE, SITE.replace('id = "b"', 'id = "c"')]), Monitor.process

    def fragile(self, frame, **options):
        if (frame["joint"] == 13).any():
            raise ZeroDivisionError("unlucky")
        return process(self, frame, **options)

    monkeypatch.setattr(Monitor, "process", fragile)
    rig.post(ROWS[:3])
    with pytest.raises(ZeroDivisionError):
        rig.post([row(TIMES[3], joint=13, deck=0)])
    with suppress(ZeroDivisionError):
        rig.drain()
    rig.post(ROWS[4:], bridge="b")
    rig.post(ROWS, bridge="c")
    assert len(values(rig, "b")) == len(values(rig, "c")) == 59
    assert rig.store.events("b")[0].error == "ZeroDivisionError: unlucky"
    health = rig.http.get("/healthz")
    assert (health.status_code, list(health.json()["problems"])) == (503, ["detector of b"])


def test_a_red_reading_that_the_models_fail_on_keeps_its_alert(rig, monkeypatch):
    monkeypatch.setattr(Monitor, "_join", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        rig.post([row(minutes_ago(0), joint=120)])
    with pytest.raises(ZeroDivisionError):
        rig.drain()
    rig.drain()
    assert rig.counts()["failed"] == 1
    assert [(alert.size, alert.cleared) for alert in rig.store.alerts()] == [(120, None)]


def test_steps_that_went_out_in_parts_before_a_failure_are_stored_once(rig, monkeypatch):
    monkeypatch.setattr("spanwatch_services.runtime.outputs.MAX_RECORDS", 20)
    apply, failures = rig.store.apply, [Unavailable("the disk is full")]

    def failing_once(output):
        if output.part == 4 and failures:
            raise failures.pop()
        apply(output)

    rig.post(ROWS[:5])
    monkeypatch.setattr(rig.store, "apply", failing_once)
    with pytest.raises(Unavailable):
        rig.post(ROWS[5:])
    rig.drain()
    assert values(rig) == [each["joint"] for each in ROWS[:59]]


def test_workers_share_snapshots_in_an_object_store_and_a_stale_one_deletes_no_newer(tmp_path):
    place, monitor = f"memory://{tmp_path.name}/b", Monitor(parse_site(SITE))
    fresh, stale = Snapshots(place), Snapshots(place)
    for offset in (10, 20, 30, 40):
        fresh.save(Snapshot(offset, Status(), monitor))
    stale.save(Snapshot(25, Status(), monitor))
    assert Snapshots(place).offsets() == [25, 30, 40]
    assert Snapshots(place).newest().monitor.snapshot() == monitor.snapshot()
