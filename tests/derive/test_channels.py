from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from derive.fast_support import DERIVED, fast_readings, site
from spanwatch import Monitor
from spanwatch.common.errors import InputError
from spanwatch.derive.fatigue import Rainflow
from spanwatch.derive.simulate import vibration
from spanwatch.monitor.limit_monitor import LimitMonitor

FRAME = fast_readings()
LOW_F1 = ("f1 = {", "f1 = { red = { low = 3.8 },")


def derived(frames, own=None, restart_after=None):
    monitor, parts = Monitor(own or site()), []
    for number, frame in enumerate(frames):
        parts.append(monitor.process(frame).readings)
        if number == restart_after:
            monitor = Monitor.restore(monitor.snapshot())
    table = pd.concat([*parts, monitor.finish().readings])
    return table.pivot(index="time", columns="channel", values="value")[DERIVED]


def test_each_step_has_its_three_measures():
    found = derived([FRAME])
    assert found["f1"].tolist() == pytest.approx([3.9] * 6, rel=0.01)
    assert found["travel"].tolist() == pytest.approx([48] * 6, rel=0.03)
    whole = Rainflow().count(FRAME["strain"].to_numpy()).total(3)
    assert found["fatigue"].sum() == pytest.approx(whole, rel=1e-12)


def test_values_are_the_same_however_readings_are_cut_delayed_repeated_or_interrupted():
    expected = derived([FRAME])
    cuts = np.sort(np.random.default_rng(1).integers(0, len(FRAME), 150))
    pieces = [FRAME[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    delayed = [piece.drop(columns=["a2", "strain"]) for piece in pieces] + [FRAME[["a2", "strain"]]]
    for frames in (pieces, delayed, [each for piece in pieces for each in (piece, piece)]):
        pd.testing.assert_frame_equal(derived(frames, restart_after=70), expected, check_exact=True)


def test_a_new_gauge_an_error_code_and_struck_readings_are_no_movement():
    swap = "2024-05-01T00:05:02.500"
    edits = [
        ("joint = {", f"joint = {{ calibrations = [{{ from = {swap}, offset = 500 }}],"),
        ("[channels]", '[[commands]]\naction = "exclude"\nby = "Ops"\nchannels = ["joint"]\n'
         "start = 2024-05-01T00:08:00\nend = 2024-05-01T00:10:00\n[channels]"),
    ]  # fmt: skip
    frame = FRAME.copy()
    frame.loc[frame.index[[100, 10_000]], "joint"] = -9999, 700
    travel = derived([frame], site(*edits))["travel"].tolist()
    assert travel == pytest.approx([48, 48, 48, 48, np.nan, 48], rel=0.03, nan_ok=True)


def test_a_frozen_gauge_is_not_taken_for_a_bearing_that_has_stopped():
    times = pd.date_range("2024-05-01", periods=4000, freq="30s", tz="UTC")
    joint = np.sin(np.arange(4000) / 9) + np.random.default_rng(0).normal(0, 0.01, 4000)
    joint[2000:] = joint[2000]
    found = Monitor(site()).process(pd.DataFrame({"joint": joint}, times)).readings
    statuses = found.pivot(index="time", columns="channel", values="status").iloc[-1]
    assert (statuses["joint"], statuses["travel"]) == ("stuck", "suspect")


def test_a_bearing_that_stops_sliding_is_not_taken_for_a_rezeroed_gauge():
    hours, rng = pd.date_range("2024-05-01", periods=240, freq="h"), np.random.default_rng(0)
    times = hours.to_numpy("M8[ms]")[:, None] + np.arange(200) * np.timedelta64(100, "ms")
    swings = rng.normal(1, 0.05, (240, 1)) * (np.arange(240) < 225)[:, None]
    joint = swings * np.sin(np.arange(200) * np.pi / 20) + rng.normal(0, 0.01, times.shape)
    frame = pd.DataFrame({"joint": joint.ravel()}, pd.DatetimeIndex(times.ravel(), tz="UTC"))
    alerts = Monitor(site(('"2min"', '"1h"'))).process(frame).alerts
    assert [each.type for each in alerts if "travel" in each.channels] == ["step"]


def test_a_mode_that_is_gone_for_a_day_is_told_and_a_quiet_night_or_still_joint_is_not():
    hours = pd.date_range("2024-05-01", periods=70, freq="h", tz="UTC")
    monitor, alerts = Monitor(site(('"2min"', '"1h"'))), []
    for number, hour in enumerate(hours):
        is_excited = number < 10 or 22 <= number < 40
        times = pd.date_range(hour, periods=900, freq="100ms")
        frame = pd.DataFrame(
            vibration([3.9] * is_excited, 90, 10, 2, seed=number), times, ["a1", "a2"]
        )
        noise = np.random.default_rng(number).normal(0, 0.01, 900)
        alerts += monitor.process(frame.assign(joint=noise, strain=noise, deck=noise)).alerts
    (alert,) = {each.id: each for each in alerts}.values()
    assert (alert.category, alert.channels, alert.onset) == ("sensor", ("f1",), hours[40])
    assert "no single clear mode" in alert.summary


@pytest.mark.parametrize(
    "edit",
    [
        LOW_F1,
        (
            "[channels]",
            '[channels]\nk = { kind = "other", formula = "f1 * f1", red = { low = 14.4 } }',
        ),
    ],
)
def test_the_monitor_and_the_limits_service_raise_the_same_alert(edit):
    frame = pd.concat([FRAME, fast_readings(6, "2024-05-01 00:12", natural=3.7)])
    own = site(edit)
    limits = LimitMonitor.new(own)
    for start in range(0, len(frame), 1000):
        limits.process(frame[start : start + 1000])
        limits = LimitMonitor.restore(limits.snapshot())
    (alert,) = Monitor(own).process(frame).alerts
    assert (alert.type, alert.severity, alert.onset) == ("low", "critical", frame.index[len(FRAME)])
    assert limits.ledger.open_alerts == [alert]


def test_limits_meet_a_last_burst_and_a_backlog():
    soft = fast_readings(2, "2024-05-01 00:12", natural=3.7)
    for frames in ([FRAME, soft], [FRAME.shift(freq="1h"), soft]):
        limits = LimitMonitor.new(site(LOW_F1))
        for frame in frames:
            limits.process(frame)
        assert not limits.ledger.alerts
        for minutes in (1, 7):
            limits.tick(frames[0].index[-1].floor("s") + timedelta(minutes=minutes + 2))
        assert [each.channels for each in limits.ledger.alerts.values()] == [("f1",)]


def test_an_edit_that_changes_no_value_loses_no_open_step():
    monitor = Monitor(site())
    first = monitor.process(FRAME[:3000]).results
    monitor.with_site(site(("rated = 1e7", "rated = 2e7"), ("deck =", "air =")))
    results = pd.concat([first, monitor.process(FRAME[3000:]).results, monitor.finish().results])
    found = results.pivot(index="time", columns="channel", values="value")[DERIVED]
    pd.testing.assert_frame_equal(found, derived([FRAME]))


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (('["joint"]', '["joiny"]'), 'channels.travel.derive: there is no channel "joiny"'),
        (('["joint"]', '["f1"]'), "a derived channel has no raw readings"),
        (("f1 = {", 'f1 = { aggregate = "rms",'), "no formula or aggregate"),
    ],
)
def test_a_wrong_site_file_is_refused(edit, cause):
    with pytest.raises(InputError, match=cause):
        site(edit)
