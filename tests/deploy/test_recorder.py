import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from influxdb_client import Point

from services.harness import Rig, free_port, minutes_ago, row
from spanwatch.alerts import Alert
from spanwatch.common.errors import InputError
from spanwatch.monitor.monitor import Monitor
from spanwatch.simulate import simulate
from spanwatch_services.recorder import metrics, spool
from spanwatch_services.recorder.recorder import Recorder
from spanwatch_services.recorder.spool import Spool
from spanwatch_services.runtime.config import Influx
from spanwatch_services.runtime.log import Unavailable
from spanwatch_services.runtime.outputs import STEP, Output, Steps

START = pd.Timestamp("2024-01-01", tz="UTC")
ALERT = Alert(
    id="a1",
    bridge="b",
    category="structural",
    type="step",
    severity="warning",
    channels=("joint", "pier"),
    onset=START,
    raised=START + pd.Timedelta(hours=1),
    size=2,
    offset=1.5,
    unit="mm",
    summary='It "moved" \\ a lot,\nthen stopped.',
)


def output(values, first=0, bridge="b", channel="joint", expected=np.nan, offset=1, **more):
    """A step a minute."""
    grid = np.zeros(len(values), STEP)
    for name in STEP.names[2:]:
        grid[name] = np.nan
    grid["time"] = START.value + (first + np.arange(len(values))) * 60 * 10**9
    grid["value"], grid["expected"] = values, expected
    steps = Steps(channels=(channel,), records=grid.tobytes())
    return Output(bridge=bridge, offset=offset, received=offset, steps=steps, **more)


def alerting(*alerts, offset=1):
    return Output(bridge="b", offset=offset, received=offset, alerts=alerts)


def stored(influx, bridge="b"):
    found = influx.query(f"SELECT value FROM spanwatch_steps WHERE bridge = '{bridge}'")
    return list(found.get("value", []))


def figure(source, metric):
    return next(value for definition, _, value in source.samples() if definition == metric)


@pytest.fixture
def recorder(influx):
    return Recorder(Influx(url=influx.url))


def test_influxdb_holds_what_the_monitor_found_however_often_it_is_written(influx, recorder):
    bridge = simulate(responses=3, thermometers=1, days=40, interval="1h", start=START)
    update = Monitor(bridge.site).process(bridge.readings)
    whole = Output(bridge="b", offset=1, received=0, steps=Steps.from_update(update))
    recorder.record([whole, whole])
    found = influx.query("SELECT * FROM spanwatch_steps").set_index(["time", "channel"])
    assert len(found) == len(update.readings)
    for table, columns in [
        (update.readings, ["value"]),
        (update.results, ["expected", "lower", "upper", "score", "pca_contribution"]),
    ]:
        ours = table.set_index(["time", "channel"])
        assert ours[columns].notna().any().all()
        assert list(found.loc[ours.index, "status"]) == list(ours["status"])
        theirs = found.loc[ours.index, columns].astype(ours[columns].dtypes)
        np.testing.assert_array_equal(theirs, ours[columns])
    t2 = update.results.groupby("time")["pca_t2"].max().dropna()
    assert list(influx.query("SELECT t2 FROM spanwatch_pca")["t2"]) == pytest.approx(list(t2))


def test_a_first_value_of_zero_does_not_shut_out_a_quarter(influx, recorder):
    recorder.record([output([0])])
    recorder.record([output([0.25, np.nan, np.inf, 1e21, -1e-300], first=1)])
    assert stored(influx) == [0, 0.25, 1e21, -1e-300]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=30)
@given(st.text(' ,="\\\n#µa', min_size=1, max_size=6))
def test_no_channel_name_breaks_a_line(influx, recorder, name):
    influx.query("DROP SERIES FROM /.*/")
    recorder.record([output([1.5], channel=name)])
    found = influx.query("SELECT * FROM spanwatch_steps")
    assert (len(found), set(found)) == (1, {"time", "bridge", "channel", "status", "value"})
    assert found["channel"][0] == name or set(name) & set("\\\n")


def test_an_alert_has_its_size_and_its_offset(influx, recorder):
    recorder.record([alerting(ALERT)])
    found = influx.query('SELECT size, "offset" FROM spanwatch_alerts')
    assert (found["size"][0], found["offset"][0]) == (2, 1.5)


def test_an_alert_is_one_point_with_its_last_state(influx, recorder):
    cleared = ALERT.model_copy(update={"cleared": START + pd.Timedelta(days=1), "resolution": "x"})
    for state, is_open in [(ALERT, True), (cleared, False), (ALERT, True)]:
        recorder.record([alerting(state)])
        (found,) = influx.query("SELECT * FROM spanwatch_alerts").itertuples()
        assert (found.open, found.cleared == 0, found.resolution == "") == (is_open,) * 3
    assert (found.time, found.summary) == (ALERT.raised, ALERT.summary.replace("\n", " "))


def test_a_rebuild_leaves_nothing_stale_and_takes_nothing_else(influx, recorder):
    old = [output([1, 2, 3, 4], expected=9), alerting(ALERT), output([7, 8], bridge="c")]
    rebuild = output([20], first=1, offset=5, replaces=True)
    recorder.record([*old, rebuild, output([50], first=4, offset=6)])
    recorder.record([*old, rebuild])  # from a worker that has not yet heard that it was replaced
    assert (stored(influx), stored(influx, "c")) == ([1, 20, 50], [7, 8])
    assert list(influx.query("SELECT expected FROM spanwatch_steps")["time"]) == [START]
    assert len(influx.query("SELECT * FROM spanwatch_alerts")) == 1


def test_a_server_that_cannot_delete_is_written_over_and_reported(influx, recorder):
    influx.can_delete = False
    recorder.record([output([1]), output([2], offset=2, replaces=True)])
    assert (stored(influx), figure(recorder, metrics.REFUSED)) == ([2], 1)
    assert "rebuild of b" in influx.query("SELECT * FROM spanwatch_refusals")["reason"][0]


@pytest.mark.parametrize("bad", [Point("m").field("x", "text"), Point("m").field("x", 10**30)])
def test_a_refused_point_is_counted_and_explained_and_the_rest_are_kept(influx, recorder, bad):
    points = [Point("m").field("x", float(n)).time(n + 1) for n in range(100)]
    recorder.write_points(points[:1])
    recorder.write_points([*points[1:50], bad.time(1000), *points[50:]])
    assert list(influx.query("SELECT x FROM m")["x"]) == list(range(100))
    assert (figure(recorder, metrics.REFUSED), figure(recorder, metrics.WRITTEN)) == (1, 100)
    assert len(influx.query("SELECT reason FROM spanwatch_refusals")) == 1


@pytest.mark.parametrize("status", [200, 302, 400, 401, 404, 429, 503])
def test_nothing_is_given_up_when_the_fault_is_not_in_the_data(influx, recorder, status):
    influx.status = status
    for replaces in (False, True):
        with pytest.raises(Unavailable, match=f"HTTP {status}"):
            recorder.record([output([1], replaces=replaces)])
    assert (figure(recorder, metrics.UP), figure(recorder, metrics.REFUSED)) == (0, 0)


def test_an_outage_and_a_restart_leave_no_hole(influx, recorder, tmp_path):
    with closing(Spool(tmp_path / "spool.db", recorder)) as before:
        before.add(output([0]))
        before.drain()
        influx.stop()
        before.add(output([1, 2], first=1))
        with pytest.raises(Unavailable, match="503"):
            before.drain()
    influx.start()
    with closing(Spool(tmp_path / "spool.db", recorder)) as after:
        after.add(output([3], first=3))
        after.drain()
        assert (stored(influx), figure(after, metrics.SPOOLED)) == ([0, 1, 2, 3], 0)


def test_a_full_spool_drops_its_oldest_steps_but_no_alert(influx, recorder, tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "MAX_BYTES", 4000)
    queue = Spool(tmp_path / "spool.db", recorder)
    for n in range(30):
        queue.add(output([n], first=n, alerts=[ALERT.model_copy(update={"size": n})]))
        assert figure(queue, metrics.SPOOLED) <= 4000
    queue.drain()
    assert 0 < (dropped := figure(queue, metrics.DROPPED)) < 30
    assert stored(influx) == list(range(dropped, 30))
    assert list(influx.query("SELECT size FROM spanwatch_alerts")["size"]) == [29]


def test_neither_a_dead_influxdb_nor_a_broken_spool_holds_up_an_alert(tmp_path):
    rig = Rig(tmp_path, influxdb={"url": f"http://127.0.0.1:{free_port()}"})
    rig.post([row(minutes_ago(n), joint=1, deck=n) for n in (30, 20)])
    with pytest.raises(Unavailable, match="no answer"):
        rig.service.spool.drain()
    with closing(sqlite3.connect(rig.folder.spool)) as db:
        db.execute("DROP TABLE waiting")
    rig.post([row(minutes_ago(n), joint=120, deck=n) for n in (10, 0)])
    assert [alert.category for alert in rig.store.alerts(only_open=True)] == ["limit"]
    assert figure(rig.service.spool, metrics.DROPPED) > 0


def test_a_spool_of_a_later_release_is_refused(recorder, tmp_path):
    with closing(sqlite3.connect(tmp_path / "spool.db")) as db:
        db.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="version 2"):
        Spool(tmp_path / "spool.db", recorder)
