"""Unusual traffic is a notice, and traffic that all but stops is a warning."""

import pytest

from monitor_support import day, future, of, trained
from spanwatch import Monitor
from spanwatch.commands import Acknowledge, Dismiss

MORNING, NOON, EVENING = day(2.3), day(2.52), day(2.8)


def counts(morning, afternoon):
    """Five days, with one day's traffic scaled by these shares."""
    frame = future(days=5)
    frame.loc[MORNING:NOON, "traffic"] *= morning
    frame.loc[NOON:EVENING, "traffic"] *= afternoon
    return frame


@pytest.mark.parametrize(
    ("share", "kind", "severity"),
    [(0.1, "low", "notice"), (2, "high", "notice"), (0.02, "low", "warning")],
)
def test_only_traffic_that_all_but_stops_is_a_warning(share, kind, severity):
    [alert] = of(trained().process(counts(share, share)), "traffic")
    assert (alert.type, alert.severity, alert.stage) == (kind, severity, 0)
    assert alert.resolution == "traffic is back to its weekly pattern"


def test_one_empty_hour_of_a_holiday_is_no_closure():
    frame = counts(0.3, 0.3)
    frame.loc[day(2.5), "traffic"] = 0
    [alert] = of(trained().process(frame), "traffic")
    assert alert.severity == "notice"


@pytest.mark.parametrize("command", [Acknowledge, Dismiss])
def test_a_notice_is_promoted_once_when_traffic_stops_whatever_was_said_of_it(command):
    monitor, frame = trained(), counts(0.3, 0)
    [notice] = of(monitor.process(frame[:NOON]), "traffic")
    monitor.command(command(alert=notice.id, by="ana"))
    monitor = Monitor.restore(monitor.snapshot())
    [alert] = of(monitor.process(frame[NOON:EVENING]), "traffic")
    assert (notice.severity, alert.severity, alert.stage) == ("notice", "warning", 1)
    assert (alert.id, alert.onset) == (notice.id, notice.onset)
    assert (alert.acknowledged_by, alert.cleared) == (None, None)
    assert "has all but stopped since 2024-05-02 13:00" in alert.summary


def test_a_notice_of_heavy_traffic_does_not_hide_a_closure():
    heavy, closed = of(trained().process(counts(2, 0)), "traffic")
    assert (heavy.type, heavy.severity, heavy.cleared) == ("high", "notice", closed.raised)
    assert (closed.type, closed.severity, closed.onset.hour) == ("low", "warning", 13)
