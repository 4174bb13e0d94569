"""The clock, restarts, failures, edits, rebuilds and retention."""

import sqlite3
import zlib
from contextlib import closing, suppress
from datetime import timedelta
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from services.harness import SITE, Rig, free_port, minutes_ago, row
from spanwatch import Monitor
from spanwatch.errors import InputError
from spanwatch.simulate import simulate
from spanwatch.site_file import parse_site
from spanwatch_services.detector.snapshots import Snapshot, Snapshots
from spanwatch_services.gateway.payloads import Parsed
from spanwatch_services.gateway.site_files import SiteFiles
from spanwatch_services.recorder.spool import Spool
from spanwatch_services.runtime import raw
from spanwatch_services.runtime.data_folder import DataFolder
from spanwatch_services.runtime.log import Entry, Unavailable, entries
from spanwatch_services.runtime.messages import Readings, Tick, decode, encode, frame_of
from spanwatch_services.runtime.outputs import Status
from spanwatch_services.store import Store

TIMES = pd.date_range("2024-01-01 20:00Z", periods=60, freq="10min")
ROWS = [row(t, joint=120 if n == 5 else n / 8, deck=n / 16) for n, t in enumerate(TIMES)]


def values(rig, bridge="b"):
    return rig.store.results(bridge, "joint")["value"].tolist()


def test_stored_results_are_the_monitors_own(tmp_path):
    bridge = simulate(responses=2, thermometers=1, days=12, interval="1h")
    rig = Rig(tmp_path, [bridge.site])
    for start in range(0, len(bridge.readings), 7):
        rig.gateway.accept("simulated", Parsed(bridge.readings.iloc[start : start + 7]), "test")
    rig.drain()
    direct = Monitor(bridge.site).process(bridge.readings).results.query("channel == 'joint_1'")
    stored = rig.store.results("simulated", "joint_1")
    assert stored["expected"].notna().sum() > 50
    assert stored["status"].tolist() == direct["status"].tolist()
    for column in ("value", "expected", "lower", "upper", "score"):
        np.testing.assert_allclose(stored[column], direct[column], rtol=1e-6)
    day = pd.Timestamp("2024-01-03", tz="UTC")
    totals = rig.store.summary(bridge.site, day, day + timedelta(days=2)).loc["joint_1"]
    assert totals["steps"] == 48
    assert totals["maximum"] == pytest.approx(bridge.readings["joint_1"].iloc[48:96].max())


def test_silence_is_noticed_by_the_clock(rig):
    rig.post([row(minutes_ago(30 - 10 * n), joint=n, deck=n) for n in range(3)])
    rig.gateway.append("b", [Tick(now=minutes_ago(-24 * 60))])
    rig.drain()
    silent = {name for a in rig.store.alerts() if a.category == "sensor" for name in a.channels}
    assert silent == {"joint", "deck"}


def test_the_clock_does_not_count_until_a_current_reading_has_come(tmp_path):
    rig = Rig(tmp_path, grace=timedelta(microseconds=1))
    rig.post(ROWS[:30])
    rig.gateway.tick()
    rig.post(ROWS[30:])
    assert [entry.message.kind for entry in entries(rig.log, "b")].count("tick") == 1
    assert len(values(rig)) == 59


def test_senders_get_time_to_deliver_their_backlog_after_a_restart(rig):
    rig.gateway.tick()
    assert [entry.message.kind for entry in entries(rig.log, "b")] == ["site"]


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


def test_an_edited_site_file_takes_effect_and_a_broken_one_does_not(tmp_path):
    file = tmp_path / "site.toml"
    file.write_text(SITE)
    rig = Rig(tmp_path / "data")
    files = SiteFiles([tmp_path], rig.folder.site_copies)
    files.load()
    files.check(rig.service.watch)
    files.check(rig.service.watch)
    rig.post(ROWS[6:30])
    file.write_text(SITE + "tilt = { kind = 'tlit' }")
    files.check(rig.service.watch)
    with pytest.raises(InputError, match=r'did you mean "tilt".*last good version'):
        files.check(rig.service.watch)
    assert SiteFiles([file], rig.folder.site_copies).load() == [parse_site(SITE)]  # at a restart
    file.write_text(SITE + "tilt = { kind = 'tilt', red = { high = 1 } }")
    files.check(rig.service.watch)
    files.check(rig.service.watch)
    rig.post([each | {"tilt": 2} for each in ROWS[30:]])
    assert [a.channels for a in rig.store.alerts() if a.category == "limit"] == [("tilt",)]
    assert len(values(rig)) == 53


def test_an_edit_keeps_what_unchanged_channels_have_learnt(tmp_path):
    bridge = simulate(responses=2, thermometers=1, days=12, interval="1h")
    rig = Rig(tmp_path, [bridge.site])
    rig.gateway.accept("simulated", Parsed(bridge.readings.iloc[:-5]), "test")
    edited = bridge.site.model_dump()
    edited["channels"]["new"] = {"kind": "tilt"}
    rig.gateway.set_site(type(bridge.site).model_validate(edited))
    rig.gateway.accept("simulated", Parsed(bridge.readings.iloc[-5:].assign(new=1.0)), "test")
    rig.drain()
    latest = rig.store.state("simulated").latest
    assert np.isfinite(latest["joint_1"]["expected"])
    assert np.isnan(latest["new"]["expected"])


def test_a_new_interval_waits_for_a_rebuild_and_says_so(rig):
    rig.post(ROWS)
    rig.gateway.set_site(parse_site(SITE.replace("[channels]", 'interval = "1h"\n[channels]')))
    rig.drain()
    assert "needs a rebuild" in rig.http.get("/bridges/b").text
    rig.http.post("/api/v1/bridges/b/rebuild", json={"by": "Ops"})
    rig.drain()
    assert len(values(rig)) == 9
    assert "needs a rebuild" not in rig.http.get("/bridges/b").text


def test_a_rebuild_learns_from_late_history_and_keeps_what_operators_did(tmp_path):
    rows = [*ROWS[:-1], row(TIMES[-1], joint=130, deck=4)]
    calm, rig = Rig(tmp_path / "calm"), Rig(tmp_path / "data")
    calm.post(rows)
    rig.post(rows[30:])
    rig.post([row("1990-01-01", joint=1, deck=1)])
    rig.command(action="acknowledge", alert=rig.store.alerts()[-1].id, by="Ops")
    rig.post(rows[:30])
    rig.http.post("/api/v1/bridges/b/rebuild", json={"by": "Ops", "note": "older files"})
    rig.drain()
    assert values(rig) == values(calm)
    assert [a.acknowledged_by for a in rig.store.alerts(only_open=True)] == ["Ops"]
    assert [event.action for event in rig.store.events("b")] == ["rebuild", "acknowledge"]


def test_retention_drops_raw_readings_but_not_results_or_what_a_restart_needs(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("spanwatch_services.detector.worker.REDONE_SECONDS", np.inf)
    rig = Rig(tmp_path, retention=timedelta(microseconds=1))
    for start in range(0, 60, 10):
        rig.service.workers["b"].save()
        rig.post(ROWS[start : start + 10])
    before = values(rig), rig.store.alerts()
    rig.service.prune()
    assert len(rig.raw()) == 40
    rig = Rig(tmp_path)
    rig.http.post("/api/v1/bridges/b/rebuild", json={"by": "Ops"})
    rig.drain()
    assert (values(rig), rig.store.alerts()) == before


def test_a_backup_made_while_running_can_be_served(rig, tmp_path):
    rig.post(ROWS[:30])
    rig.folder.back_up(tmp_path / "copy")
    copy = Rig(tmp_path / "copy")
    for each in (rig, copy):
        each.post(ROWS[30:])
    assert values(copy) == values(rig)
    with pytest.raises(InputError, match="exists already"):
        rig.folder.back_up(tmp_path / "copy")


def test_a_store_or_message_from_a_later_release_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "store.db")) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="version 2; this release reads 1"):
        Store(tmp_path / "store.db")
    with pytest.raises(InputError, match="later release"):
        decode(zlib.compress(b'{"version":2,"kind":"tick","now":"2024-01-01T00:00:00Z"}'))


def test_a_version_1_message_can_be_read():
    text = b"""{"version":1,"kind":"readings","channels":["joint"],
        "times":"AMqaOwAAAAA=","values":"AAAAAAAA-D8="}"""
    frame = decode(zlib.compress(text)).frame()
    assert frame.to_dict() == {"joint": {pd.Timestamp("1970-01-01 00:00:01Z"): 1.5}}


class ListLog:
    def __init__(self, messages):
        self.entries = [Entry(n, 0, decode(encode(each))) for n, each in enumerate(messages, 1)]

    def read(self, bridge, after, limit):
        return self.entries[after : after + limit]


blocks = st.lists(st.tuples(st.sampled_from("ab"), st.sets(st.integers(0, 20), min_size=1)))


@given(blocks, st.integers(1, 30))
def test_raw_readings_come_in_order_with_the_first_value_for_each_time(sent, window):
    messages, first = [], {}
    for number, (name, times) in enumerate(sent):
        grid = np.full((len(times), 1), float(number))
        messages.append(Readings.from_frame(frame_of(np.array(sorted(times)), [name], grid)))
        first = {(time, name): number for time in times} | first
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(raw, "WINDOW_VALUES", window)
        frames = list(raw.readings_in_order(ListLog(messages), "b"))
    times = [time.value for frame in frames for time in frame.index]
    cells = [cell for frame in frames for cell in frame.stack().dropna().items()]
    assert times == sorted(set(times))
    assert {(time.value, name): value for (time, name), value in cells} == first


def test_a_site_file_put_into_the_folder_is_served_without_a_restart(tmp_path):
    (tmp_path / "b.toml").write_text(SITE)
    rig = Rig(tmp_path / "data")
    files = SiteFiles([tmp_path], rig.folder.site_copies)
    files.load()
    (tmp_path / "c.toml").write_text(SITE.replace('id = "b"', 'id = "c"'))
    (tmp_path / "copy.toml").write_text(SITE)
    files.check(rig.service.watch)
    with pytest.raises(InputError, match=r'copy\.toml both have the id "b"'):
        files.check(rig.service.watch)
    rig.post(ROWS, bridge="c")
    assert len(values(rig, "c")) == 59


def test_the_alerts_of_a_bridge_that_is_no_longer_served_lie_still(tmp_path):
    Rig(tmp_path).post(ROWS[:7])
    assert Rig(tmp_path, [SITE.replace('id = "b"', 'id = "c"')]).store.alerts(only_open=True) == []
    assert len(Rig(tmp_path).store.alerts(only_open=True)) == 1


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


def test_a_data_folder_is_never_used_with_another_log(rig, tmp_path):
    with pytest.raises(InputError, match="it belongs to `spanwatch serve`"):
        rig.folder.claim("a-topic")
    DataFolder(tmp_path / "other").claim("a-topic")
    with pytest.raises(InputError, match="it belongs to `spanwatch run`"):
        Rig(tmp_path / "other")


@pytest.mark.parametrize("rebuilt", [False, True])
def test_a_logger_that_started_in_1990_is_followed_once_its_clock_is_right(rig, rebuilt):
    rig.post([row(time.replace(year=1990), joint=9, deck=5) for time in TIMES])
    rig.post([row(minutes_ago(30), joint=0, deck=5)])
    rig.gateway.append("b", [Tick(now=minutes_ago(29))])
    rig.post([row(minutes_ago(20), joint=1, deck=5)])
    assert "Learning started again" in rig.store.events("b")[0].error
    if rebuilt:
        rig.http.post("/api/v1/bridges/b/rebuild", json={"by": "Ops"})
    rig.post([row(minutes_ago(10), joint=2, deck=5), row(minutes_ago(0), joint=3, deck=5)])
    assert values(rig)[-3:] == [0, 1, 2]
    assert rig.rejects() == []


def test_a_backup_has_what_waits_for_influxdb(tmp_path):
    rig, outputs = (
        Rig(tmp_path / "data", influxdb={"url": f"http://127.0.0.1:{free_port()}"}),
        [],
    )  # not called
    rig.post(ROWS)
    rig.folder.back_up(tmp_path / "copy")
    Spool(DataFolder(tmp_path / "copy").spool, SimpleNamespace(record=outputs.extend)).drain()
    recorded = np.concatenate([each.steps.grid["value"][:, 0] for each in outputs if each.steps])
    assert recorded.tolist() == values(rig)
    assert [alert for each in outputs for alert in each.alerts] == rig.store.alerts() != []
