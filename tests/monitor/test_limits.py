from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor_support import START, make_site, of, readings
from spanwatch import Monitor
from spanwatch.commands import Acknowledge, Dismiss, Maintenance, Undo
from spanwatch.monitor.limit_monitor import LimitMonitor

LIMITS = {"amber": {"high": 10, "low": -10}, "red": {"high": 20, "rate": 600}}
SITE = make_site({"joint": {"kind": "displacement", "unit": "mm"} | LIMITS}, "10min")


def minutes(number):
    return START + pd.Timedelta(minutes=number)


def send(monitor, minute, *values):
    return monitor.process(readings("10min", minutes(minute), joint=values)).alerts


def test_the_very_first_reading_can_raise_a_red_alert():
    [alert] = send(Monitor(SITE), 0, 25)
    assert (alert.category, alert.type, alert.severity) == ("limit", "high", "critical")
    assert (alert.raised, alert.size, alert.unit) == (START, 25, "mm")
    assert alert.summary == (
        "joint reached 25 mm on 2024-01-01 00:00 UTC, beyond its red high limit of 20 mm."
    )


def test_a_low_limit_reports_the_worst_value():
    [alert] = send(Monitor(SITE), 0, 0, -11, -14, -12)
    assert (alert.type, alert.severity, alert.size) == ("low", "warning", -14)


def test_a_one_second_spike_is_seen_although_the_step_averages_it_away():
    [alert] = Monitor(SITE).process(readings("1s", joint=[0] * 99 + [21] + [0] * 99)).alerts
    assert alert.raised == START + pd.Timedelta(seconds=99)


def test_a_rate_is_per_hour_and_measured_over_at_least_a_step():
    assert Monitor(SITE).process(readings("1s", joint=[0, 5, -5] * 20)).alerts == []
    alerts = {alert.type: alert for alert in send(Monitor(SITE), 0, 0, -150)}
    assert (alerts["rate"].size, alerts["rate"].unit) == (900, "mm/h")


def test_an_error_code_is_not_a_reading():
    assert send(Monitor(SITE), 0, 0, -9999, float("inf"), 0) == []


def test_amber_turns_red_in_one_alert_that_must_be_acknowledged_again():
    monitor = Monitor(SITE)
    [amber] = send(monitor, 0, 11)
    assert monitor.command(Acknowledge(alert=amber.id, by="on call")).alerts[0].acknowledged_by
    [red] = send(monitor, 10, 21)
    assert (red.id, red.severity, red.acknowledged_by) == (amber.id, "critical", None)


def test_an_alert_clears_after_an_hour_back_within_limits_and_not_through_silence():
    monitor = Monitor(SITE)
    send(monitor, 0, 11, 9, 11)
    assert send(monitor, 30, 9, 9, 9, 9, 9) == []
    assert [alert.cleared for alert in send(monitor, 80, 9)] == [minutes(80)]
    send(monitor, 90, 11)
    monitor.tick(minutes(5000))
    assert "limit" in [alert.category for alert in monitor.open_alerts]


def test_a_backlog_is_checked_once_however_often_it_is_sent():
    monitor = Monitor(SITE)
    send(monitor, 400, 1, 2)
    [alert] = send(monitor, 0, 0, 25, 0)
    assert (alert.onset, alert.cleared) == (minutes(10), minutes(410))
    assert send(monitor, 0, 0, 25, 0) == []


def test_maintenance_mutes_amber_until_it_expires_and_never_red():
    monitor = Monitor(SITE)
    monitor.command(Maintenance(start=START, end=minutes(30)))
    assert send(monitor, 0, 11, -11) == []
    assert [alert.severity for alert in send(monitor, 20, 21)] == ["critical"]
    assert [alert.type for alert in send(monitor, 30, -11)] == ["low"]


def test_a_listener_hears_of_limits_during_the_call():
    heard = []
    update = Monitor(SITE).process(readings(joint=[25]), on_limits=heard.extend)
    assert heard == update.alerts != []


def test_readings_sent_twice_neither_prolong_an_alert_nor_hide_the_next_one():
    monitor = Monitor(SITE)
    send(monitor, 0, 25, 0, 0, 0)
    send(monitor, 0, 25)
    [first] = send(monitor, 40, 0, 0, 0, 0)
    assert first.cleared == minutes(60)
    assert send(monitor, 0, 25) == []
    [second] = send(monitor, 80, 22)
    assert (second.size, second.cleared) == (22, None)
    assert second.id != first.id


def test_a_dismissal_speaks_only_for_the_readings_before_it():
    monitor = Monitor(SITE)
    monitor.command(Dismiss(alert=(first := send(monitor, 0, 22)[0]).id, id="x"))
    assert send(monitor, 0, 22) == []
    [second] = send(monitor, 10, 21)
    assert (second.id != first.id, second.severity, second.cleared) == (True, "critical", None)
    assert monitor.command(Undo(command="x")).alerts == [first]
    assert [bool(alert.cleared) for alert in send(monitor, 20, *[0] * 7)] == [True, True]


def test_an_excursion_pages_again_when_its_excess_doubles_but_not_while_it_hovers():
    monitor = Monitor(SITE)
    assert send(monitor, 0, 20.01, 19, 20.1, 19, 20.5, 21.9)[0].stage == 0
    [alert] = send(monitor, 60, 23, 25, 26, 31, 33)
    assert [report.size for report in alert.reports] == [20.01, 23, 26, 33]


def test_maintenance_does_not_end_an_amber_alert():
    monitor = Monitor(SITE)
    send(monitor, 0, 11)
    monitor.command(Maintenance(start=START, end=minutes(300)))
    assert send(monitor, 10, *[12] * 20) == []


def test_a_sound_reading_that_bears_out_a_doubted_one_pages_again():
    monitor = Monitor(make_site({"deck": {"kind": "temperature", "red": {"high": 70}}}, "10min"))
    [doubted] = monitor.process(readings("10min", deck=[20, 300])).alerts
    [sound] = monitor.process(readings("10min", minutes(20), deck=[75])).alerts
    assert ("in doubt" in doubted.summary, "in doubt" in sound.summary) == (True, False)
    assert (sound.id, sound.stage, sound.size) == (doubted.id, 1, 75)


def test_an_impossible_reading_ends_nothing():
    monitor = Monitor(make_site({"deck": {"kind": "temperature", "red": {"high": 70}}}, "10min"))
    assert monitor.process(readings("10min", deck=[75, *[-258] * 9])).alerts[0].cleared is None


def test_a_red_row_from_a_wrong_clock_does_not_hold_its_alert_open_until_that_date():
    monitor = Monitor(SITE)
    send(monitor, 0, 1, 1)
    [alert] = monitor.process(readings(start="2073-01-01T00:00Z", joint=[25])).alerts
    assert "dated far ahead" in alert.summary
    assert [a.resolution for a in send(monitor, 20, *[1] * 9)] == ["back within its limits"]


@pytest.mark.parametrize("lasting", [{"readings": 3}, {"duration": "20min"}])
def test_a_limit_may_ask_for_several_readings_or_a_duration(lasting):
    site = make_site({"joint": {"kind": "displacement", "red": {"high": 20} | lasting}}, "10min")
    monitor = Monitor(site)
    assert send(monitor, 0, 25, 0, 25, 25, 0, 25) == []
    for _ in range(3):
        assert send(monitor, 50, 25) == []
    [alert] = send(monitor, 60, 26, 27)
    assert (alert.onset, alert.raised) == (minutes(50), minutes(70))


def test_a_rate_is_checked_within_a_backlog_too():
    monitor = Monitor(make_site({"joint": {"kind": "other", "red": {"rate": 30}}}, "10min"))
    send(monitor, 600, 0)
    [alert] = send(monitor, 0, 0, 1, 9, 9)
    assert (alert.type, alert.size, alert.onset) == ("rate", 48, minutes(20))


def test_a_limit_that_is_lowered_meets_the_newest_reading():
    monitor = Monitor(SITE)
    send(monitor, 0, 9)
    lower = make_site({"joint": {"kind": "displacement", "red": {"high": 5}}}, "10min")
    assert [(alert.severity, alert.size) for alert in monitor.with_site(lower).alerts] == [
        ("critical", 9)
    ]


GAP = {"a": {"kind": "other"}, "b": {"kind": "other"}}
GAP["gap"] = {"kind": "other", "formula": "a - b", "red": {"high": 5}}


def test_a_formula_whose_inputs_come_apart_pairs_readings_of_one_time():
    monitor, rising = Monitor(make_site(GAP, "10min")), [10.0 * n for n in range(8)]
    for minute, value in enumerate(rising):
        for name in "ab":
            assert monitor.process(readings(start=minutes(minute), **{name: [value]})).alerts == []
    monitor.process(readings("1min", minutes(8), a=[80, 99, 100]))
    [alert] = monitor.process(readings("1min", minutes(8), b=[80, 90, 100])).alerts
    assert (alert.size, alert.onset) == (9, minutes(9))


def test_a_formula_whose_inputs_never_share_a_time_is_checked_when_its_step_ends():
    monitor = Monitor(make_site(GAP, "10min"))
    monitor.process(readings(a=[20]))
    monitor.process(readings(start=minutes(1), b=[10]))
    assert [alert.size for alert in monitor.tick(minutes(10)).alerts] == [10]


@given(
    st.lists(st.sampled_from([0, 0, 0, 12, -12, 22, 50, np.nan]), min_size=2, max_size=60),
    st.lists(st.integers(0, 60), max_size=8),
)
def test_the_limits_alone_agree_with_a_monitor_however_they_are_cut_and_restarted(values, cuts):
    frame, alone, found = readings("10min", joint=values), LimitMonitor.new(SITE), {}
    for start, stop in pairwise([0, *sorted(cuts), 60]):
        alone.process(frame.iloc[start:stop])
        found |= {alert.id: alert for alert in alone.ledger.take_changes()[0]}
        alone = LimitMonitor.restore(alone.snapshot())
    assert found == {alert.id: alert for alert in of(Monitor(SITE).process(frame), "limit")}
    alone.process(frame)
    assert alone.ledger.take_changes()[0] == []
