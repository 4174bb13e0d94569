"""Restarts and failures: what is kept, and what goes on."""

import io
import zipfile
from unittest.mock import Mock

import numpy as np
import pytest

from services.harness import SITE, Rig, minutes_ago, row
from services.running_support import ROWS, TIMES, values
from spanwatch import InputError, Monitor
from spanwatch.site.file import parse_site
from spanwatch_services.runtime.log import Unavailable
from spanwatch_services.runtime.outputs import Status
from spanwatch_services.runtime.snapshots import Snapshot, Snapshots


@pytest.mark.parametrize("damaged", [0, 1, 3])
def test_a_restart_carries_on_whichever_snapshots_are_damaged(tmp_path, damaged):
    calm, rig = Rig(tmp_path / "calm"), Rig(tmp_path / "data")
    calm.post(ROWS)
    for start in range(0, 40, 10):
        rig.service.workers["b"].save()
        rig.post(ROWS[start : start + 10])
    for file in sorted((rig.folder.snapshots / "b").glob("*.zip"), reverse=True)[:damaged]:
        data = bytearray(file.read_bytes())
        data[len(data) // 2] ^= 1
        file.write_bytes(data)
    rig = Rig(tmp_path / "data")
    rig.post(ROWS[40:])
    assert values(rig) == values(calm)
    assert rig.store.alerts() == calm.store.alerts() != []
    assert rig.counts() == {"readings": 120}


def test_a_crash_just_after_a_long_rebuild_does_not_undo_it(rig, monkeypatch):
    rig.post(ROWS)
    monkeypatch.setattr("spanwatch_services.detector.track.MAX_RECORDS", 20)
    monkeypatch.setattr("spanwatch_services.runtime.worker.REDONE_SECONDS", 0)
    monkeypatch.setattr("spanwatch_services.runtime.worker.WORK_TO_SAVING", 1e9)
    offset = rig.http.post("/api/v1/bridges/b/rebuild", json={"by": "A"}).json()["offset"]
    rig.service.workers["b"].work(wait=0)
    rig.service.workers["b"].save()
    assert rig.service.workers["b"].snapshots.newest().state.change
    rig.drain()
    saved = rig.service.workers["b"].snapshots.newest()
    assert (saved.offset, saved.state.change) == (offset, None)


@pytest.mark.parametrize("trouble", [MemoryError, SystemError])
def test_a_sound_snapshot_is_not_given_up_over_a_passing_trouble(tmp_path, trouble):
    snapshots = Snapshots(tmp_path, Mock(side_effect=[trouble, "restored"]))
    snapshots.save(Snapshot(7, Status(), Monitor(parse_site(SITE))))
    with pytest.raises(trouble):
        snapshots.newest()
    assert snapshots.newest().offset == 7


def test_monitoring_goes_on_when_snapshots_cannot_be_written(tmp_path, monkeypatch):
    monkeypatch.setattr("spanwatch_services.runtime.worker.UNSAVED_SECONDS", 0)
    (tmp_path / "snapshots").write_text("a file is in the way")
    rig = Rig(tmp_path)
    rig.post(ROWS)
    assert len(values(rig)) == 59
    assert list(rig.http.get("/healthz").json()["problems"]) == ["snapshots of b"]


def test_a_message_that_breaks_one_monitor_stops_nothing_else(tmp_path, monkeypatch):
    rig, judge = Rig(tmp_path, [SITE, SITE.replace('id = "b"', 'id = "c"')]), Monitor.judge

    def fragile(self, table, until):
        if (table.values == 13).any():
            raise ZeroDivisionError("unlucky")
        return judge(self, table, until)

    monkeypatch.setattr(Monitor, "judge", fragile)
    rig.post(ROWS[:3])
    rig.post([row(TIMES[3], joint=13, deck=0)])
    rig.post(ROWS[4:5])
    rig.post(ROWS[5:], bridge="b")
    rig.post(ROWS, bridge="c")
    assert len(values(rig, "b")) == len(values(rig, "c")) == 59
    assert rig.store.events("b")[0].error == "ZeroDivisionError: unlucky"
    health = rig.http.get("/healthz")
    assert (health.status_code, list(health.json()["problems"])) == (503, ["detector of b"])


def test_a_red_reading_that_the_detector_fails_on_keeps_its_alert(rig, monkeypatch):
    monkeypatch.setattr("spanwatch_services.detector.intake.Intake._read", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        rig.post([row(minutes_ago(0), joint=120)])
    with pytest.raises(ZeroDivisionError):
        rig.drain()
    rig.drain()
    assert rig.counts()["failed"] == 1
    assert [(alert.size, alert.cleared) for alert in rig.store.alerts()] == [(120, None)]


def test_steps_that_went_out_in_parts_before_a_failure_are_stored_once(rig, monkeypatch):
    monkeypatch.setattr("spanwatch_services.detector.track.MAX_RECORDS", 20)
    apply, failures = rig.store.apply, [Unavailable("the disk is full")]

    def failing_once(output):
        if output.steps and output.steps.last > TIMES[40].value and failures:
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
    fresh, stale = Snapshots(place, Monitor.restore), Snapshots(place, Monitor.restore)
    for offset in (10, 20, 30, 40):
        fresh.save(Snapshot(offset, Status(), monitor))
    stale.save(Snapshot(25, Status(), monitor))
    assert Snapshots(place, Monitor.restore).offsets() == [25, 30, 40]
    assert Snapshots(place, Monitor.restore).newest().state.snapshot() == monitor.snapshot()


def test_a_damaged_log_says_how_to_recover_and_judging_goes_on_without_it(tmp_path):
    rig = Rig(tmp_path)
    for number in range(30):
        rig.post([ROWS[number]])
        if number == 20:
            rig.service.workers["b"].save()
    before = values(rig)
    rig.service.close()
    rig.folder.log.write_bytes(b"damaged" * 1000)
    with pytest.raises(InputError, match=r"log\.db is damaged .* move log\.db .* aside"):
        Rig(tmp_path)
    rig.folder.log.rename(tmp_path / "damaged.db")
    rig = Rig(tmp_path)
    rig.post([*ROWS[30:-1], row(TIMES[-1], joint=130, deck=1)])
    assert (values(rig)[: len(before)], len(values(rig))) == (before, 59)
    assert [a.size for a in rig.store.alerts(category="limit")] == [120, 130]


@pytest.mark.parametrize("mark", ["99", "2"])
def test_a_snapshot_of_another_version_is_kept(tmp_path, mark):
    rig = Rig(tmp_path)
    rig.post(ROWS[:10])
    rig.service.workers["b"].save()
    [file] = (rig.folder.snapshots / "b").iterdir()
    np.savez(later := io.BytesIO(), version=99)
    with zipfile.ZipFile(file, "w") as members:
        members.writestr("version", mark)
        members.writestr("status.json", "{}")
        members.writestr("monitor.npz", later.getvalue())
    data, rig = file.read_bytes(), Rig(tmp_path)
    for start in range(10, 60, 10):
        rig.post(ROWS[start : start + 10])
        rig.service.workers["b"].save()
    assert (file.read_bytes(), len(list(file.parent.iterdir())), len(values(rig))) == (data, 4, 59)


def test_readings_are_tried_again_for_as_long_as_memory_is_short(rig, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Monitor, "judge", Mock(side_effect=MemoryError))
        for _ in range(4):
            with pytest.raises(Unavailable):
                rig.post(ROWS)
        health = rig.http.get("/healthz")
        assert (health.status_code, "out of memory" in health.text) == (503, True)
    rig.drain()
    assert (len(values(rig)), rig.http.get("/healthz").status_code) == (59, 200)
