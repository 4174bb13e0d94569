import copy
import io
from functools import cache
from itertools import pairwise
from zlib import crc32

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor_support import day, future, trained
from spanwatch import InputError, Monitor, Site
from spanwatch.monitor.predict import history
from spanwatch.simulate import Step, Stuck, simulate

ROWS = 30 * 48


@cache
def eventful():
    """Two readings a step; damage, a stuck gauge, a limit, holes, a stray row and a command."""
    faults = [Step("joint_1", "2024-01-22", 30), Stuck("temperature_2", "2024-01-15", "2024-01-18")]
    simulation = simulate(responses=2, thermometers=3, days=30, interval="30min", faults=faults)
    frame, settings = simulation.readings.copy(), simulation.site.model_dump()
    frame.iloc[500:530, -1] = np.nan
    frame.index = frame.index.delete(700).insert(700, pd.Timestamp("2073-01-01", tz="UTC"))
    settings["bridge"]["interval"] = "1h"
    settings["channels"]["joint_1"]["red"] = {"high": frame.joint_1.iloc[:900].max() + 10}
    settings["commands"] = [{"action": "rebaseline", "since": "2024-01-26T00:10"}]
    return Site.model_validate(settings), frame


def run(cuts=(), stop=ROWS, between=lambda monitor: monitor):
    site, frame = eventful()
    monitor, tables, alerts = Monitor(site), [], {}
    for start, end in pairwise([0, *sorted(cuts), stop]):
        update = monitor.process(frame.iloc[start:end])
        tables.append(update.results)
        alerts |= {alert.id: alert for alert in update.alerts}
        monitor = between(monitor)
    return pd.concat(tables, ignore_index=True), alerts


whole = cache(run)
cuttings = st.lists(st.integers(0, ROWS), min_size=1, max_size=30)


def assert_same_as_whole(results, alerts):
    pd.testing.assert_frame_equal(results, whole()[0], check_exact=True)
    assert alerts == whole()[1]
    assert {"structural", "sensor", "limit"} <= {alert.category for alert in alerts.values()}


@settings(max_examples=4)
@given(cuttings)
def test_any_cutting_into_calls_gives_the_same_results_and_alerts(cuts):
    assert_same_as_whole(*run(cuts))


def test_one_row_at_a_time_gives_the_same_results_and_alerts():
    assert_same_as_whole(*run(range(ROWS)))


@settings(max_examples=4)
@given(cuttings)
def test_a_snapshot_and_restore_at_any_point_changes_nothing(cuts):
    restart = lambda monitor: Monitor.restore(monitor.snapshot())  # noqa: E731
    assert_same_as_whole(*run([*cuts, 701], between=restart))


@settings(max_examples=4)
@given(st.integers(200, ROWS))
def test_no_result_depends_on_a_later_reading(stop):
    results, _ = run(stop=stop)
    pd.testing.assert_frame_equal(results, whole()[0].iloc[: len(results)], check_exact=True)


def test_streams_that_arrive_apart_give_the_results_of_one_table():
    frame, apart, tables = future(days=3), trained(), []
    weather = [name for name in frame if name.startswith("temperature")]
    for start in range(0, len(frame), 12):
        tables.append(apart.process(frame.iloc[start : start + 12].drop(columns=weather)).results)
        tables.append(apart.process(frame.iloc[start : start + 12][weather]).results)
    together = trained().process(frame).results
    pd.testing.assert_frame_equal(pd.concat(tables, ignore_index=True), together, check_exact=True)


def test_a_deep_copy_is_independent():
    monitor = trained()
    before = crc32(monitor.snapshot())
    assert copy.deepcopy(monitor).process(future(Step("joint_1", day(1), 9), days=3)).alerts
    assert crc32(monitor.snapshot()) == before


def test_a_snapshot_file_holds_no_pickle(tmp_path):
    trained().save(tmp_path / "bridge.npz")
    with np.load(tmp_path / "bridge.npz", allow_pickle=False) as archive:
        assert not any(archive[name].dtype.hasobject for name in archive)
    assert Monitor.load(tmp_path / "bridge.npz").site == trained().site


@given(st.floats(0, 0.999), st.booleans())
def test_a_damaged_snapshot_is_refused_or_unharmed(place, truncate):
    sound = Monitor.restore(Monitor(eventful()[0]).snapshot()).snapshot()
    data, at = bytearray(sound), int(place * len(sound))
    data[at] ^= 0xFF
    try:
        restored = Monitor.restore(bytes(data[:at] if truncate else data), "old.npz").snapshot()
    except InputError as error:
        restored = str(error).encode()
    unharmed = restored == sound  # not in the assertion, whose diff of the bytes would take minutes
    assert unharmed or restored.startswith(b"old.npz: ")


def test_a_snapshot_from_a_later_release_is_named_as_such():
    np.savez(archive := io.BytesIO(), version=99)
    with pytest.raises(InputError, match="version 99 snapshot"):
        Monitor.restore(archive.getvalue())


def test_the_history_stops_growing_and_keeps_both_its_start_and_every_recent_step():
    drivers = trained()._state.pipeline.drivers
    past, values = history.History.new(len(drivers.channels), 1), np.zeros(1)
    for step in range(200_000):
        past.append(step, drivers, values, values)
    steps = past.rows["step"]
    assert len(past.buffer) == history.MAX_ROWS
    assert steps[0] < 256  # the width of the oldest rows
    assert steps[-1000:].tolist() == list(range(199_000, 200_000))
    assert past.rows["width"].sum() == 200_000
