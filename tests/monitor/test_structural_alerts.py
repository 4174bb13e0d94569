import numpy as np
import pandas as pd
import pytest

from monitor_support import NOW, bridge, day, future, of, rows, trained
from spanwatch import Monitor, Site, load_site
from spanwatch.monitor.detect.contrasts import SCALES
from spanwatch.monitor.detect.pooled import Pooled
from spanwatch.monitor.predict.pca import Pca
from spanwatch.simulate import Drift, Seizure, Step, simulate


def test_a_healthy_bridge_stays_quiet():
    assert trained().process(future()).alerts == []


def test_a_step_is_reported_with_its_onset_size_place_and_what_to_check():
    [alert] = trained().process(future(Step("joint_1", day(2), -3), days=10)).alerts
    assert (alert.category, alert.type, alert.channels) == ("structural", "step", ("joint_1",))
    assert (alert.onset, alert.unit, alert.cleared) == (day(2), "mm", None)
    assert alert.size == pytest.approx(-3, rel=0.1)
    assert alert.raised < day(2.3)
    assert alert.summary.startswith("joint_1 (span 1) stepped down by")
    assert "No neighbour confirms it" in alert.summary
    assert "bearings" in alert.advice


def test_damage_is_never_learnt_whatever_refits_restarts_and_outages_follow():
    frame, monitor = future(Step("joint_1", day(2), 3)), trained()
    frame.loc[day(20) : day(30), "joint_1"] = np.nan
    [alert] = of(monitor.process(frame[: day(25)]), "structural")
    monitor = Monitor.restore(monitor.snapshot())
    joint = rows(monitor.process(frame[day(25) :].iloc[1:]), "joint_1")
    assert [open_alert.id for open_alert in monitor.open_alerts] == [alert.id]
    assert joint.residual[day(55) :].mean() == pytest.approx(3, rel=0.25)


def test_an_alert_clears_once_the_channel_has_truly_returned():
    frame = future(Step("joint_1", day(2), 3), Step("joint_1", day(6), -3), days=30)
    [alert] = trained().process(frame).alerts
    assert day(8) < alert.cleared < day(14)


def test_a_further_change_during_an_open_alert_raises_a_new_one():
    frame = future(Step("joint_1", day(2), 3), Step("joint_1", day(9), 2), days=20)
    first, second = trained().process(frame).alerts
    assert (first.onset, second.onset) == (day(2), day(9))
    assert second.size == pytest.approx(2, rel=0.2)


def test_a_drift_is_one_alert_whose_size_grows():
    [alert] = trained().process(future(Drift("joint_1", day(2), "50D", 8))).alerts
    assert (alert.type, alert.severity, alert.cleared) == ("drift", "critical", None)
    assert alert.size > 5


def test_one_event_across_channels_is_one_alert_that_ranks_them():
    faults = (
        Step("joint_1", day(2), 0.9),
        Step("strain_2", day(2), 40),
        Step("tilt_1", day(2), 0.04),
    )
    [alert] = trained().process(future(*faults, days=15)).alerts
    assert alert.channels[0] == "strain_2"
    assert set(alert.channels) == {"strain_2", "joint_1", "tilt_1"}
    assert "Also affected" in alert.summary


def test_a_change_too_small_in_any_one_channel_is_found_when_several_share_it():
    monitor, frame = trained(), future(days=12)
    stated = monitor.process(frame[: day(1)]).results.groupby("channel").smallest_step.median()
    frame = frame[day(1) :].iloc[1:]
    sizes = 0.6 * stated.dropna()
    alone, shared = frame.copy(), frame.copy()
    alone.loc[day(2) :, "joint_1"] += sizes["joint_1"]
    shared.loc[day(2) :, sizes.index] += sizes * np.resize([1, -1, -1], len(sizes))
    assert Monitor.restore(monitor.snapshot()).process(alone).alerts == []
    [alert] = monitor.process(shared).alerts
    assert len(alert.channels) >= 2


def test_pooling_finds_what_many_channels_share_but_not_their_usual_weather():
    rng = np.random.default_rng(0)
    noise = 0.7 * rng.normal(size=(3000, 1)) + 0.7 * rng.normal(size=(3000, 12))
    pooled, spreads = Pooled(Pca.fit(noise, share=0.4)), np.zeros((SCALES, 12))

    def test(step, row):
        spreads[0] = row
        return pooled.test(step, spreads)[1]

    assert not any(test(step, row) for step, row in enumerate(noise))
    assert test(3000, np.full(12, 3.0)) == []
    assert test(3001, [4, -4, 4, -4, 4, 0, 0, 0, 0, 0, 0, 0]) == [0, 1, 2, 3, 4]


def test_a_joint_whose_thermal_movement_halves_is_reported_within_a_week():
    monitor = trained()
    before = rows(monitor.process(future(days=1)), "joint_1").thermal_coefficient.iloc[-1]
    frame = future(Seizure("joint_1", day(2), 0.5))
    [alert] = monitor.process(frame[day(1) : day(9)].iloc[1:]).alerts
    assert (alert.type, alert.channels, alert.unit) == (
        "thermal_coefficient",
        ("joint_1",),
        "mm/°C",
    )
    update = monitor.process(frame[day(9) :].iloc[1:])
    assert [open_alert.id for open_alert in monitor.open_alerts] == [alert.id]
    coefficient = rows(update, "joint_1").thermal_coefficient.median()
    assert coefficient == pytest.approx(before / 2, rel=0.15)


def test_a_known_creep_is_quiet_until_it_speeds_up():
    creep = Drift("joint_1", "2024-01-01", "1500D", 20)
    faster = Drift("joint_1", "2027-01-01", "300D", 8)
    simulation = simulate(responses=1, days=1400, interval="1D", faults=[creep, faster])
    [alert] = of(Monitor(simulation.site).process(simulation.readings), "structural")
    assert alert.type == "drift"
    assert alert.raised.year == 2027


@pytest.mark.parametrize("channel", ["joint_1", "strain_2"])
def test_the_stated_smallest_step_is_honest(channel):
    stated = rows(trained().process(future(days=14)), channel).smallest_step.median()
    for share, found in ((0.3, False), (1.6, True)):
        update = trained().process(future(Step(channel, day(1), share * stated), days=15))
        assert bool(update.alerts) == found


def test_the_sensitivity_setting_divides_the_smallest_step():
    settings = trained().site.model_dump()
    settings["bridge"]["sensitivity"] = 0.5
    cautious = trained()
    cautious.with_site(Site.model_validate(settings))
    usual, halved = (
        rows(monitor.process(future(days=0.5)), "joint_1") for monitor in (trained(), cautious)
    )
    np.testing.assert_allclose(halved.smallest_step, 2 * usual.smallest_step)


def test_a_logged_event_is_not_learnt_from():
    simulation = bridge()
    works = {"start": day(-40), "end": day(-20), "what": "propped for bearing works"}
    site = Site.model_validate(simulation.site.model_dump() | {"events": [works]})
    frame = simulation.readings[: day(3)].copy()
    frame.loc[day(-40) : day(-20.1), "joint_1"] *= 0.2
    update = Monitor(site).process(frame)
    usual = rows(trained().process(future(days=3)), "joint_1").thermal_coefficient.mean()
    assert rows(update, "joint_1").thermal_coefficient[NOW:].mean() == pytest.approx(
        usual, rel=0.05
    )
    assert "propped for bearing works" in of(update, "structural")[0].evidence[-1]


@pytest.mark.parametrize(
    ("record", "channel", "first", "start"),
    [
        ("colle-isarco", "strain_P_ue", "2017-12-05", "2018-06-01"),
        ("la-tuque", "LTU016PIAPE910", "2010-08-01", "2014-02-01"),
    ],
)
def test_a_six_month_drift_in_a_real_record_is_still_alerting_at_its_end(
    shared, record, channel, first, start
):
    folder = shared / "records" / record
    frame = pd.read_csv(folder / "readings.csv", index_col="time", parse_dates=True)
    start, length = pd.Timestamp(start), pd.Timedelta(days=182)
    frame = frame[first : start + length].copy()
    frame[channel] += 1.5 * frame[channel].std() * np.clip((frame.index - start) / length, 0, 1)
    monitor = Monitor(load_site(folder / "site.toml"))
    monitor.process(frame)
    drifts = [a for a in monitor.open_alerts if (a.type, a.channels[0]) == ("drift", channel)]
    assert any(alert.raised > start.tz_localize("UTC") and alert.size > 0 for alert in drifts)


def test_a_healthy_bridge_of_180_channels_raises_at_most_four_alerts_in_its_second_year():
    simulation = simulate(responses=150, thermometers=29, days=731, interval="1h", seed=5)
    monitor, raised = Monitor(simulation.site), {}
    for _, month in simulation.readings.resample("MS"):
        raised |= {alert.id: alert.raised for alert in of(monitor.process(month), "structural")}
    assert sum(moment.year == 2025 for moment in raised.values()) <= 4


def test_thinning_the_history_does_not_lower_the_quickest_thresholds():
    simulation = simulate(responses=2, days=150, seed=0)  # thinned on day 114
    monitor = Monitor(simulation.site)
    monitor.process(simulation.readings[:"2024-04-20"])
    detectors = monitor._state.pipeline.structure.detectors
    before = detectors.scales["threshold"][..., :3].copy()
    for _, days in simulation.readings["2024-04-21":].resample("5D"):
        assert of(monitor.process(days), "structural") == []
        np.testing.assert_allclose(detectors.scales["threshold"][..., :3], before, rtol=0.3)
