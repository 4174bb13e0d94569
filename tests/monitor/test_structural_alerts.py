import numpy as np
import pandas as pd
import pytest

from monitor_support import NOW, bridge, day, future, of, paging, rows, trained
from spanwatch import Monitor, Site, load_site
from spanwatch.commands import Rebaseline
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
    assert "No other channel confirms it" in alert.summary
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


@pytest.mark.parametrize("seed", [0, 1, 3, 4])
def test_a_drift_pages_once_with_its_size_on_other_bridges_too(seed):
    drift = Drift("joint_1", day(2), "50D", 8)
    simulation = simulate(responses=8, days=180, interval="1h", seed=seed, faults=[drift])
    [alert] = paging(Monitor(simulation.site).process(simulation.readings))
    assert (alert.type, alert.channels, alert.cleared) == ("drift", ("joint_1",), None)
    assert alert.size == pytest.approx(8, rel=0.15)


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
    per_degree = monitor.process(frame[: day(1)]).results.groupby("channel").thermal_coefficient
    frame, sizes = frame[day(1) :].iloc[1:], 0.4 * per_degree.median().dropna()
    alone, shared = frame.copy(), frame.copy()
    alone.loc[day(2) :, "joint_1"] += 0.4 * sizes["joint_1"]
    shared.loc[day(2) :, sizes.index] += sizes
    assert Monitor.restore(monitor.snapshot()).process(alone).alerts == []
    [alert] = monitor.process(shared).alerts
    assert len(alert.channels) >= 3
    assert "Too small in any one channel" in " ".join(alert.evidence)


def test_channels_that_move_together_by_chance_raise_a_tenth_of_a_notice_a_channel_year():
    shared = []
    for seed in range(6):  # 39 channel-years
        simulation = simulate(responses=16, days=150, interval="1h", seed=seed)
        alerts = Monitor(simulation.site).process(simulation.readings).alerts
        shared += [each.severity for each in alerts if "Too small in" in " ".join(each.evidence)]
    assert len(shared) <= 4
    assert set(shared) <= {"notice"}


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
    [alert] = paging(Monitor(simulation.site).process(simulation.readings))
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
    assert "propped for bearing works" in paging(update)[0].evidence[-1]


def real_record(shared, name):
    folder = shared / "records" / name
    frame = pd.read_csv(folder / "readings.csv", index_col="time", parse_dates=True)
    return Monitor(load_site(folder / "site.toml")), frame


@pytest.mark.parametrize(
    ("record", "channel", "first", "start", "size"),
    [
        *(("colle-isarco", "strain_P_ue", "2017-12-05", "2018-06-01", n) for n in (1.5, -1.5, 3)),
        ("la-tuque", "LTU016PIAPE910", "2010-08-01", "2014-02-01", 1.5),
    ],
)
def test_a_six_month_drift_in_a_real_record_is_never_cleared_while_it_goes_on(
    shared, record, channel, first, start, size
):
    monitor, frame = real_record(shared, record)
    start, length = pd.Timestamp(start), pd.Timedelta(days=182)
    frame = frame[first : start + length].copy()
    frame[channel] += size * frame[channel].std() * np.clip((frame.index - start) / length, 0, 1)
    alerts = [a for a in monitor.process(frame).alerts if a.raised > start.tz_localize("UTC")]
    drifts = [a for a in alerts if (a.type, a.channels[0]) == ("drift", channel)]
    assert drifts
    assert all(alert.size * size > 0 and not alert.cleared for alert in drifts)


def test_a_dam_that_is_read_daily_does_not_page_for_its_first_seasons(shared):
    monitor, frame = real_record(shared, "lga-pendulum")
    update = monitor.process(frame["2011-11-01":"2013-11-01"])
    assert [alert for alert in paging(update) if alert.category == "structural"] == []


def test_a_healthy_bridge_of_180_channels_pages_at_most_four_times_in_two_years():
    simulation = simulate(responses=150, thermometers=29, days=731, interval="1h", seed=5)
    monitor, alerts = Monitor(simulation.site), {}
    for _, month in simulation.readings.resample("MS"):
        alerts |= {alert.id: alert for alert in of(monitor.process(month), "structural")}
    assert sum(not alert.is_notice for alert in alerts.values()) <= 4
    assert len(alerts) <= 0.35 * 150 * 2  # notices included
    assert len(monitor.snapshot()) < 10_000_000


def test_a_gross_change_is_found_on_a_channels_fourth_day():
    fault = Step("joint_1", "2024-01-04 12:00", 20)
    simulation = simulate(responses=2, days=4, interval="1h", faults=[fault])
    [alert] = Monitor(simulation.site).process(simulation.readings).alerts
    assert (alert.channels[0], alert.is_notice) == ("joint_1", False)
    assert alert.size == pytest.approx(20, rel=0.1)


@pytest.mark.parametrize("size", [0.6, 3, 300])
def test_a_change_raises_nothing_on_its_healthy_neighbours(size):
    [alert] = trained().process(future(Step("joint_1", day(2), size), days=20)).alerts
    assert alert.channels == ("joint_1",)


def test_an_intermittent_fault_is_found_again_when_it_returns():
    turns = [
        Step("joint_1", day(at), size) for at, size in ((2, 2), (4, -2), (15, 2), (17, -2), (30, 2))
    ]
    alerts = trained().process(future(*turns, days=33)).alerts
    assert [(a.onset, bool(a.cleared)) for a in alerts] == [
        (day(2), True),
        (day(15), True),
        (day(30), False),
    ]


def test_a_channel_under_an_alert_goes_on_learning_and_stays_as_sensitive():
    healthy, damaged = (
        rows(trained().process(future(*faults)), "joint_1")[day(50) :]
        for faults in ([], [Step("joint_1", day(2), 3)])
    )
    assert damaged.smallest_step.median() < 1.2 * healthy.smallest_step.median()
    assert damaged.residual.std() < 1.2 * healthy.residual.std()
    assert (damaged.expected - healthy.expected).abs().mean() < 0.2


def test_a_slight_change_is_a_notice_and_is_promoted_when_it_grows():
    monitor, frame = trained(), future(Drift("joint_1", day(2), "50D", 8))
    [notice] = monitor.process(frame[: day(7)]).alerts
    [grown] = monitor.process(frame[day(7) :].iloc[1:]).alerts
    assert (notice.severity, grown.id, grown.is_notice) == ("notice", notice.id, False)
    assert grown.reports[0].severity == "notice"


@pytest.mark.parametrize(
    ("matters", "severity"), [(5, "notice"), (2, "warning"), (0.5, "critical")]
)
def test_what_matters_can_be_set_for_a_channel(matters, severity):
    monitor, settings = trained(), trained().site.model_dump()
    settings["channels"]["joint_1"]["matters"] = matters
    monitor.with_site(Site.model_validate(settings))
    [alert] = monitor.process(future(Step("joint_1", day(2), 3), days=6)).alerts
    assert alert.severity == severity


def test_a_step_keeps_its_size_at_the_onset_beside_the_present_offset():
    frame = future(Step("joint_1", day(2), 4), Step("joint_1", day(10), -1.5), days=30)
    [alert] = trained().process(frame).alerts
    assert (alert.size, alert.offset) == pytest.approx((4, 2.5), rel=0.1)


def test_gauges_that_are_set_to_zero_are_named_as_such_and_not_as_an_impact():
    frame, zeroed = bridge().readings[: day(5)].copy(), ["joint_1", "strain_1", "tilt_1"]
    frame[zeroed] += [80, 1000, 2]
    frame.loc[day(2) :, zeroed] -= frame.loc[day(2), zeroed]
    [alert] = paging(Monitor(bridge().site).process(frame))
    assert (alert.type, alert.severity, set(alert.channels)) == ("rezeroed", "warning", set(zeroed))
    assert "re-zeroed" in alert.summary


@pytest.mark.parametrize("row", range(64, 73))
def test_one_peak_in_a_channels_first_days_is_not_taken_for_its_level(row):
    channels = {"x": {"kind": "other", "aggregate": "peak"}}
    site = Site.model_validate({"bridge": {"id": "b", "interval": "1h"}, "channels": channels})
    times = pd.date_range("2024-01-01", periods=140, freq="h", tz="UTC")
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(10, 1, 140)}, times)
    frame.iloc[row] = 400
    assert Monitor(site).process(frame).alerts == []


@pytest.mark.parametrize("seed", [0, 1])
def test_two_seized_bearings_that_were_accepted_are_quiet_as_each_others_neighbours(seed):
    seizures = Seizure("joint_1", "2024-02-10"), Seizure("strain_1", "2024-04-10")
    simulation = simulate(responses=2, days=260, interval="1h", seed=seed, faults=seizures)
    monitor, readings = Monitor(simulation.site), simulation.readings
    for period in (slice(None, "2024-02-25"), slice("2024-02-26", "2024-04-25")):
        [alert] = paging(monitor.process(readings[period]))
        monitor.command(Rebaseline(since=alert.onset, channels=alert.channels, by="Ops"))
    assert monitor.process(readings["2024-04-26":]).alerts == []


def test_a_jump_part_of_the_way_back_long_afterwards_is_an_event_of_its_own():
    frame = future(Step("joint_1", day(2), 4), Step("joint_1", day(25), -1.5), days=30)
    first, second = trained().process(frame).alerts
    assert (first.size, second.size) == pytest.approx((4, -1.5), rel=0.2)


def test_a_long_drift_that_speeds_up_under_its_alert_raises_a_new_one():
    frame = future(Drift("joint_1", day(1), "59D", 8), Drift("joint_1", day(50), "4D", 4), days=56)
    slow, quick = trained().process(frame).alerts
    assert (slow.type, slow.cleared, quick.type) == ("drift", None, "drift")
    assert day(49) < quick.onset < day(52)


def test_a_channel_whose_change_has_settled_is_a_neighbour_again():
    def replay(*faults):
        simulation = simulate(responses=2, days=100, interval="1h", faults=faults)
        return Monitor(simulation.site).process(add_shared_weather(simulation.readings))

    def add_shared_weather(frame):
        weather = np.random.default_rng(0).normal(0, 0.01, len(frame)).cumsum()
        own = ["joint_1", "strain_1"]
        return frame.assign(
            **{name: frame[name] + frame[name][:480].std() * weather for name in own}
        )

    healthy, changed = replay(), replay(Step("joint_1", "2024-01-25", 20))
    assert [(a.channels, a.cleared) for a in paging(changed)] == [(("joint_1",), None)]
    usual, now = (rows(each, "strain_1").smallest_step for each in (healthy, changed))
    during, afterwards = slice("2024-01-28", "2024-02-05"), slice("2024-04-01", None)
    assert now[during].median() > 1.3 * usual[during].median()
    assert now[afterwards].median() < 1.2 * usual[afterwards].median()


def test_the_quay_wall_is_not_said_to_have_moved_as_it_did_not(shared):
    """CG_2's own step that day is too slight to find. The weather then moves it much further."""
    monitor, frame = real_record(shared, "incheon")
    frame.loc["2022-11-26 06:00":, "CG_2"] += 0.2
    update = monitor.process(frame[:"2023-08-01"])
    [alert] = [a for a in of(update, "structural") if a.onset.year == 2022]
    assert (alert.type, alert.channels) == ("step", ("CG_2",))
    assert 0.15 < alert.size < 0.3
    assert rows(update, "CG_1").movement.diff().abs().max() < 0.5
