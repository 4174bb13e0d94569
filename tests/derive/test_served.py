import os
import re
import time

import numpy as np
import pandas as pd
import pytest

from derive.fast_support import DERIVED, fast_readings, site
from services.harness import Rig, Webhook, minutes_ago
from services.test_notifications import notify
from spanwatch.derive.fatigue import Rainflow, damage, eurocode_curve
from spanwatch.simulate import vibrating_bridge
from spanwatch_services.console.derived_windows import keep_all_windows
from spanwatch_services.gateway.parsed import Parsed
from spanwatch_services.record import record as pages
from spanwatch_services.record.windows import Window
from spanwatch_services.runtime import sqlite_log
from spanwatch_services.runtime.log import entries
from spanwatch_services.runtime.messages import Readings, Tick

FRAME = fast_readings(20)


def send(rig, *frames, bridge="b"):
    for frame in frames:
        rig.gateway.accept(bridge, Parsed(frame), "test")
        rig.drain()


def stored(rig):
    return pd.DataFrame({name: rig.store.results("b", name)["value"] for name in DERIVED})


def page(rig, name):
    return rig.http.get("/bridges/b/channel", params={"name": name}).raise_for_status().text


def tile(text, name):
    return re.search(f"<span>{name}</span><strong[^>]*>(.*?)<", text)[1]


def save(rig, monkeypatch, days_later=0):
    now = time.time() + days_later * 86_400
    rig.log.append("b", [Tick(now=minutes_ago(0))])
    rig.drain()
    with monkeypatch.context() as patch:
        patch.setattr(pages, "time", type("Clock", (), {"time": lambda: now}))
        rig.service.workers["b"].save()


def rebuild(rig):
    rig.http.post("/api/v1/bridges/b/rebuild", json={"by": "Ops"}).raise_for_status()
    rig.drain()


def test_a_bridge_that_loses_2_percent_of_its_frequency_pages_once(tmp_path):
    start = minutes_ago(0).floor("h") - pd.Timedelta(days=24)
    softens = start + pd.Timedelta(days=22)
    made = vibrating_bridge(24, start, str(softens), seed=3)
    with Webhook() as webhook:
        routes = [{"name": "duty", "to": [webhook.url("duty")]}]
        rig = Rig(tmp_path, [made.site], routes=routes, settle="0.001s")
        for _, day in made.readings.groupby(made.readings.index.floor("2D")):
            send(rig, day, bridge="simulated")
            notify(rig)
        (title,) = webhook.titles("duty")
    (alert,) = [each for each in rig.store.alerts() if not each.is_notice]
    assert "frequency_1" in title
    assert (alert.category, alert.channels) == ("structural", ("frequency_1",))
    assert alert.size == pytest.approx(-0.02 * 2.4, rel=0.3)
    assert abs(alert.onset - softens) <= pd.Timedelta(hours=3)
    assert "Raw readings" in rig.http.get(f"/alerts/{alert.id}").text
    slow = rig.http.get("/bridges/simulated/channel?name=travel_1").text
    assert "joint_1 is read every 10 minutes, which is too slow to see traffic" in slow


def test_the_order_of_arrival_and_a_restart_change_no_value(tmp_path):
    send(whole := Rig(tmp_path / "whole", [site()]), FRAME)
    rig = Rig(tmp_path / "cut", [site()])
    send(rig, FRAME[:5000], FRAME[15_000:], FRAME[9000:15_000].drop(columns="a2"))
    rig.service.workers["b"].save()
    rig.service.close()
    rig = Rig(tmp_path / "cut", [site()])
    send(rig, FRAME[9000:15_000][["a2"]], FRAME[5000:9000])
    assert stored(whole).notna().sum().tolist() == [9, 9, 9]
    pd.testing.assert_frame_equal(stored(rig), stored(whole), check_exact=True)


def test_pages_show_the_spectrum_the_travel_and_the_life_left(tmp_path):
    send(rig := Rig(tmp_path, [site()]), FRAME)
    for name in ("a1", "f1"):
        assert re.search(r"1 mode: 3\.(89|9|91) Hz", page(rig, name))
    assert "Spectrum" not in page(rig, "joint")

    travel = page(rig, "travel")
    assert float(tile(travel, "Total travel").removesuffix(" mm")) == pytest.approx(432, rel=0.03)
    days = (pd.Timestamp(tile(travel, "Rated travel reached")) - pd.Timestamp("2024-05-01")).days
    assert days == pytest.approx(1e7 / 48 / 720, rel=0.03)

    cycles = Rainflow().count(0.21 * FRAME["strain"].to_numpy()[:21_600])
    miners, fatigue = damage(cycles, eurocode_curve(71)).sum(), page(rig, "fatigue")
    assert float(tile(fatigue, "Miner&#39;s sum")) == pytest.approx(miners, rel=0.03)
    years = float(tile(fatigue, "Life left").removesuffix(" years"))
    assert years == pytest.approx(18 / miners / 525_960, rel=0.03)
    assert "Cycles by range" in fatigue
    assert "too slow" not in fatigue + travel


def test_fast_readings_go_after_a_week_and_their_steps_and_an_alerts_window_stay(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(pages, "PAGE_CELLS", 10_000)  # so that steps span pages
    monkeypatch.setattr(pages, "_THINNED_AT_ONCE", 4)
    own, frame = site(("a1 = {", "a1 = { red = { high = 40 },")), FRAME.copy()
    frame.loc[frame.index[3000], "a1"] = 43.25
    send(whole := Rig(tmp_path / "whole", [own]), frame)
    send(rig := Rig(tmp_path / "thinned", [own]), frame[:14_400])
    save(rig, monkeypatch, days_later=6)
    assert rig.raw()["a1"].count() == 14_400
    keep_all_windows(rig.store, rig.gateway)
    for _ in range(3):
        save(rig, monkeypatch, days_later=8)
    assert rig.raw()["a1"].count() < 100
    assert rig.raw()["deck"].count() == frame["deck"][:14_400].count()
    assert len(pages.Record(f"{rig.folder.records}/b").head.pages) <= 3

    send(rig, frame[14_400:])
    for _ in range(2):  # the second time, from two stretches that were thinned apart
        rebuild(rig)
        pd.testing.assert_frame_equal(stored(rig), stored(whole), rtol=1e-9)
        counted, expected = (
            each.store.state("b").status.cycles["fatigue"] for each in (rig, whole)
        )
        assert sum(counted.counts) == pytest.approx(sum(expected.counts), rel=0.01)
        save(rig, monkeypatch, days_later=8)
    (alert,) = rig.store.alerts(category="limit")
    assert re.search(r"Raw readings.*\b43\.25,", rig.http.get(f"/alerts/{alert.id}").text, re.S)


def thinned_rig(path, monkeypatch, own=None, frame=FRAME, before=lambda rig: None):
    send(rig := Rig(path, [own or site()]), frame)
    before(rig)
    expected = stored(rig)
    save(rig, monkeypatch, days_later=8)
    return rig, expected


def replace(rig, frame):
    path, body = "/api/v1/bridges/b/readings?replace=true", frame.to_csv()
    answer = rig.http.post(path, content=body, headers={"Content-Type": "text/csv"})
    rig.drain()
    return answer.raise_for_status().json()["correction"]


@pytest.mark.parametrize("is_thinned", [False, True])
def test_a_correction_is_derived_again_and_can_be_undone(tmp_path, monkeypatch, is_thinned):
    send(rig := Rig(tmp_path, [site()]), FRAME)
    expected = stored(rig)
    save(rig, monkeypatch, days_later=8 * is_thinned)
    soft = fast_readings(4, FRAME.index[4800].tz_localize(None), natural=3.7)
    name = replace(rig, soft[["a1", "a2", "joint"]].assign(joint=2 * soft["joint"]))
    found = stored(rig)
    assert found["f1"][1:5].tolist() == pytest.approx([3.9, 3.7, 3.7, 3.9], rel=0.01)
    assert found["travel"][1:5].tolist() == pytest.approx([48, 96, 96, 48], rel=0.03)
    assert found["fatigue"].tolist() == pytest.approx(expected["fatigue"].tolist())
    save(rig, monkeypatch, days_later=8)
    rig.command(action="undo", command=name, by="Ops").raise_for_status()
    pd.testing.assert_frame_equal(stored(rig), expected, rtol=1e-9)


def test_neither_a_corrected_thermometer_nor_a_dead_gauge_keeps_fast_readings(
    tmp_path, monkeypatch
):
    def correct(rig):
        replace(rig, FRAME[["deck"]].dropna() + 1)

    rig, expected = thinned_rig(tmp_path, monkeypatch, None, FRAME.assign(a2=-9999.0), correct)
    assert rig.raw()[["a1", "a2"]].count().max() <= 30
    rebuild(rig)
    pd.testing.assert_frame_equal(stored(rig), expected, rtol=1e-9)


def test_readings_that_were_struck_out_when_they_were_thinned_can_be_brought_back(
    tmp_path, monkeypatch
):
    whole = []

    def strike(rig):
        whole.append(stored(rig))
        period = {"start": "2024-05-01T00:05:00Z", "end": "2024-05-01T00:08:00Z"}
        rig.command(action="exclude", id="wrong", by="Ops", **period).raise_for_status()

    rig, struck = thinned_rig(tmp_path, monkeypatch, before=strike)
    assert struck[2:4].isna().all(axis=None)
    rebuild(rig)
    pd.testing.assert_frame_equal(stored(rig), struck, rtol=1e-9)
    rig.command(action="undo", command="wrong", by="Ops").raise_for_status()
    pd.testing.assert_frame_equal(stored(rig)[:4], whole[0][:4], rtol=1e-9)


def test_a_longer_step_loses_no_travel_or_fatigue_of_thinned_readings(tmp_path, monkeypatch):
    rig, expected = thinned_rig(tmp_path, monkeypatch)
    rig.service.close()
    found = stored(Rig(tmp_path, [site(('"2min"', '"6min"'))])).dropna()
    assert found["f1"].tolist() == pytest.approx([3.9] * 3, rel=0.01)
    assert found.sum()[1:].tolist() == pytest.approx(expected.sum()[1:].tolist())


def test_a_step_that_outlasts_the_retention_keeps_its_readings(tmp_path, monkeypatch):
    frame = fast_readings(2, minutes_ago(3).tz_localize(None))
    own = site(('"2min"', '"28D"\nfast_retention = "1s"'))
    send(rig := Rig(tmp_path, [own]), frame)
    save(rig, monkeypatch, days_later=1 / 1440)
    assert rig.raw()["a1"].count() == len(frame)
    save(rig, monkeypatch, days_later=29)
    assert rig.raw()["a1"].count() < 10


def test_the_time_between_bursts_is_taken_to_wear_as_they_do(tmp_path):
    whole_steps = FRAME[FRAME.index.minute % 6 < 2]
    half_steps = FRAME[FRAME.index.minute % 2 < 1]
    for name, frame in {"whole": whole_steps, "half": half_steps}.items():
        send(rig := Rig(tmp_path / name, [site()]), frame)
        text = page(rig, "travel")
        assert tile(text, "Present rate").endswith(" km a year")
        assert float(tile(text, "Present rate").split()[0]) == pytest.approx(12.6, rel=0.03)
        assert "Readings cover" in text


def test_a_window_is_not_kept_until_it_is_whole(tmp_path, monkeypatch):
    own, frame = site(("a1 = {", "a1 = { red = { high = 40 },")), FRAME.copy()
    frame.loc[frame.index[3000], "a1"] = 43.25
    rig = Rig(tmp_path, [own])
    for part in (frame[:3100], frame[3100:]):
        send(rig, part)
        save(rig, monkeypatch)
        keep_all_windows(rig.store, rig.gateway)
    (window,) = Window.of(rig.store.alerts(category="limit")[0], own)
    kept = window.kept(f"{rig.folder.records}/b")
    assert kept.values.tolist() == frame[list(kept.names)][2400:3600].to_numpy().tolist()


def test_the_log_keeps_only_its_newest_bytes_of_what_is_saved(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite_log, "KEPT_BYTES", 30_000)
    log, times = sqlite_log.SqliteLog(tmp_path / "log.db"), np.arange(1000).tobytes()
    for _ in range(10):
        log.append("b", [Readings(channels=("a",), times=times, values=os.urandom(8000))])
    log.prune("b", 0, offset_before=3)
    assert next(entries(log, "b", 0)).offset == 3
    log.prune("b", 0, offset_before=11)
    assert 7 <= next(entries(log, "b", 0)).offset <= 9
