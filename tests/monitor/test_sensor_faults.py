import numpy as np
import pytest

from monitor_support import day, future, make_site, of, readings, rows, trained
from spanwatch import Monitor, Site
from spanwatch.monitor.screening.thermometers import Thermometers
from spanwatch.simulate import Step, simulate

SPAN_1 = ["joint_1", "strain_1", "tilt_1", "crack_1"]
BLOW = np.array([20, 300, 1])
NOISE = np.random.default_rng(0).normal(0, 1, 10_000)


def broken(channels, distort, end=10):
    frame = future(days=10)
    frame.loc[day(1) : day(end), channels] = distort(frame.loc[day(1) : day(end), channels])
    return frame


@pytest.mark.parametrize(
    ("channel", "kind", "distort"),
    [
        ("joint_1", "stuck", lambda x: x.iloc[0]),
        ("joint_1", "silent", lambda x: np.nan),
        ("joint_1", "sentinel", lambda x: -9999),
        ("joint_1", "sentinel", lambda x: np.inf),
        ("joint_1", "noisy", lambda x: x + 10 * NOISE[: len(x)]),
        ("temperature_1", "stuck", lambda x: x.iloc[0]),
        ("temperature_2", "out_of_range", lambda x: -258.3),
        ("temperature_2", "disagrees", lambda x: x + 15),
        ("temperature_3", "disagrees", lambda x: x + 1.5),
    ],
)
def test_a_broken_sensor_raises_one_sensor_alert_and_no_structural_one(channel, kind, distort):
    update = trained().process(broken(channel, distort))
    [alert] = update.alerts
    assert (alert.category, alert.type, alert.channels) == ("sensor", kind, (channel,))
    assert day(0.9) <= alert.onset <= alert.raised <= day(2)
    assert alert.cleared is None
    assert update.readings.query("channel == @channel").status.iloc[-1] == kind


def test_a_repaired_sensor_clears_its_alert():
    [alert] = trained().process(broken("joint_1", lambda x: x.iloc[0], end=4)).alerts
    assert day(4) < alert.cleared < day(4.5)


def test_one_spike_is_set_aside_without_an_alert():
    update = trained().process(broken("joint_1", lambda x: x + 100, end=1))
    assert update.alerts == []
    assert rows(update, "joint_1").status[day(1)] == "spike"


def test_a_dead_logger_is_one_alert():
    [alert] = trained().process(future(days=4).drop(columns=SPAN_1)).alerts
    assert (alert.type, alert.severity, list(alert.channels)) == ("silent", "critical", SPAN_1)
    assert alert.summary.startswith("All 4 channels of span_1 have sent no values since")


def test_gauges_lost_together_on_a_live_logger_go_to_the_structural_engineer():
    update = trained().process(broken(SPAN_1[:2], lambda x: -9999))
    [alert] = of(update, "structural")
    assert (alert.type, list(alert.channels)) == ("gauges_lost", SPAN_1[:2])


def test_screening_does_not_hide_an_impact():
    [alert] = trained().process(broken(SPAN_1[:3], lambda x: x + BLOW, end=1)).alerts
    assert (alert.category, alert.type, alert.severity) == ("structural", "impact", "critical")
    assert (set(alert.channels), alert.onset, alert.cleared) == (set(SPAN_1[:3]), day(1), None)


def test_an_impact_that_leaves_an_offset_is_still_one_alert():
    [alert] = trained().process(broken(SPAN_1[:3], lambda x: x + BLOW)).alerts
    assert any(line.startswith("joint_1 (span 1): +") for line in alert.evidence)


def test_nan_and_infinity_are_skipped_and_a_later_step_still_alerts():
    frame = future(Step("joint_1", day(5), 3), days=8)
    frame.loc[[day(1), day(2)], "joint_1"] = [np.nan, np.inf]
    update = trained().process(frame)
    assert update.counts == {"rejected": 1}
    assert np.isfinite(update.results.expected).all()
    assert [(alert.type, alert.onset) for alert in update.alerts] == [("step", day(5))]


def test_silence_is_judged_by_the_channels_own_cadence():
    fast, slow = NOISE[:400].copy(), NOISE[400:800].copy()
    slow[np.arange(400) % 12 > 0] = np.nan
    fast[380:] = slow[380:] = np.nan
    site = make_site({"fast": {"kind": "strain"}, "slow": {"kind": "strain"}})
    update = Monitor(site).process(readings(fast=fast, slow=slow))
    assert [alert.channels for alert in update.alerts] == [("fast",)]


def test_a_coarse_gauge_and_a_dry_spell_are_not_stuck():
    air = simulate(days=90, interval="1h").readings.temperature_1
    channels = {"air": {"kind": "temperature"}, "rain": {"kind": "rain"}, "a": {"kind": "crack"}}
    frame = air.to_frame("air").assign(rain=0.0, a=(0.004 * air).round(2))
    assert Monitor(make_site(channels)).process(frame).alerts == []


def test_a_silent_sensor_that_comes_back_stuck_gets_an_alert_that_says_so():
    frame = broken("joint_1", lambda x: 5.0)
    frame.loc[day(1) : day(4), "joint_1"] = np.nan
    alerts = trained().process(frame).alerts
    assert [
        (alert.type, alert.cleared is None) for alert in alerts if alert.category == "sensor"
    ] == [
        ("silent", False),
        ("stuck", True),
    ]


def test_a_thermometer_is_not_convicted_by_a_jump_across_an_outage():
    weather = 10 * np.sin(np.arange(400) / 9)[:, None] + NOISE[:1200].reshape(400, 3) / 20
    weather[-4:, 1] += 2
    for outage, convicted in ((0, True), (72, False)):
        steps = np.arange(400) + outage * (np.arange(400) >= 396)
        thermometers = Thermometers.new(3, patience=8)
        thermometers.fit(weather[:-4], days=16)
        assert thermometers.flag_shifted(weather, steps, onset=steps[-4]) == convicted


@pytest.mark.parametrize(("lost", "count"), [(SPAN_1[:3], 1), ([*SPAN_1[:3], "temperature_1"], 0)])
def test_gauges_on_no_named_logger_are_not_lost_if_a_thermometer_goes_with_them(lost, count):
    monitor, settings = trained(), trained().site.model_dump()
    for channel in settings["channels"].values():
        channel["source"] = None
    monitor.with_site(Site.model_validate(settings))
    assert len(of(monitor.process(broken(lost, lambda x: np.nan)), "structural")) == count
