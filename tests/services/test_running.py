"""Results in time: the clock, wrong clocks and late history."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from services.harness import Rig, minutes_ago, row
from services.running_support import ROWS, TIMES, values
from spanwatch import Monitor
from spanwatch.simulate import simulate
from spanwatch_services.gateway.parsed import Parsed
from spanwatch_services.runtime.log import entries
from spanwatch_services.runtime.messages import Tick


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
