"""An alert is a fact: commands stand beside it, and only readings or a person end it."""

import copy
from functools import cache
from itertools import permutations
from typing import get_args

import numpy as np
import pytest

from monitor_support import day, future, of, rows, trained
from spanwatch import InputError, Monitor, Site
from spanwatch.commands import Acknowledge, Dismiss, Maintenance, Rebaseline, Undo
from spanwatch.monitor.ledger.exclusions import Effect
from spanwatch.simulate import Drift, Step

STEPS = (Step("joint_1", day(2), 8), Step("strain_1", day(2), 150), Step("joint_1", day(12), 5))


@cache
def _damaged():
    monitor = trained()
    monitor.process(future(*STEPS, days=16))
    return monitor


def damaged():
    """With an alert on two channels, and a later one on one of them."""
    monitor = copy.deepcopy(_damaged())
    earlier, later = monitor.open_alerts
    assert (set(earlier.channels), later.channels) == ({"joint_1", "strain_1"}, ("joint_1",))
    return monitor, earlier, later


@pytest.mark.parametrize("undone", list(permutations("abcd", 2)) + list(permutations("abcd"))[::5])
def test_undoing_leaves_what_the_other_commands_imply_in_any_order(undone):
    (monitor, earlier, later), (spared, *_) = damaged(), damaged()
    commands = [
        Rebaseline(id="a", since=later.onset, channels=("joint_1",)),
        Rebaseline(id="b", since=earlier.onset, channels=("strain_1",)),
        Dismiss(id="c", alert=earlier.id),
        Maintenance(id="d", start=day(14), end=day(15)),
    ]
    for command in commands:
        monitor.command(command)
        if command.id not in undone:
            spared.command(command)
    for name in undone:
        monitor.command(Undo(command=name))
    found, meant = (
        [alert.model_dump(exclude={"evidence"}) for alert in each.open_alerts]
        for each in (monitor, spared)
    )
    assert found == meant
    for name in ("joint_1", "strain_1"):
        found, meant = (
            set(each.ledger.in_force.of(name, *get_args(Effect))) for each in (monitor, spared)
        )
        assert found == meant != set()


def test_a_rebaseline_closes_only_the_alert_that_it_points_to_and_says_so_beforehand():
    monitor, earlier, later = damaged()
    command = Rebaseline(since=later.onset)
    assert monitor.preview(command) == [later]
    assert monitor.preview(Rebaseline(since=later.onset, alerts=(earlier.id,))) == [earlier]
    monitor.command(command)
    monitor.process(future(*STEPS, days=40)[day(16) :].iloc[1:])
    assert [alert.id for alert in monitor.open_alerts] == [earlier.id]


def test_rebaselining_one_of_its_channels_leaves_an_alert_open_for_the_other():
    monitor, earlier, _ = damaged()
    [left] = monitor.command(Rebaseline(since=earlier.onset, channels=("strain_1",))).alerts
    assert (left.channels, left.cleared, left.reports) == (("joint_1",), None, earlier.reports)
    [closed] = monitor.command(Rebaseline(since=earlier.onset, channels=("joint_1",))).alerts
    assert closed.resolution == "re-baselined by operator"


def test_a_command_is_refused_if_its_alert_is_worse_than_was_shown():
    monitor, frame = trained(), future(Drift("joint_1", day(2), "20D", 30), days=16)
    [earlier] = monitor.process(frame[: day(6)]).alerts
    monitor.process(frame[day(6) :].iloc[1:])
    with pytest.raises(InputError, match="has worsened since you saw it"):
        monitor.command(Acknowledge(alert=earlier.id, stage=earlier.stage))


def test_an_alert_that_lost_a_channel_to_an_edit_is_not_ended_by_the_others():
    monitor, steps = trained(), (Step("joint_1", day(2), 2), Step("strain_1", day(2), 30))
    [alert] = monitor.process(future(*steps, days=6)).alerts
    assert (alert.type, set(alert.channels)) == ("step", {"joint_1", "strain_1"})
    unedited, settings = copy.deepcopy(monitor), monitor.site.model_dump()
    settings["channels"]["strain_1"]["scale"] = 1.01
    monitor.with_site(Site.model_validate(settings))
    for each in (monitor, unedited):
        each.process(future(days=30)[day(6) :].iloc[1:])
    assert (unedited.open_alerts, [a.channels for a in monitor.open_alerts if not a.is_notice]) == (
        [],
        [alert.channels],
    )


def dead(days, *channels):
    readings = future(days=days)
    readings.loc[day(1) :, list(channels)] = np.nan
    return readings


def test_a_dismissed_fault_that_lasts_returns_after_a_day_unless_it_is_in_maintenance():
    monitor, readings = trained(), dead(8, "joint_1")
    [first] = monitor.process(readings[: day(2)]).alerts
    monitor.command(Dismiss(alert=first.id))
    assert monitor.process(readings[day(2) : day(2.9)].iloc[1:]).alerts == []
    [second] = monitor.process(readings[day(2.9) : day(4)]).alerts
    assert (second.id != first.id, second.onset, second.raised) == (True, first.onset, day(3))
    monitor.command(Dismiss(alert=second.id))
    monitor.command(Maintenance(start=day(4), end=day(30), channels=("joint_1",)))
    assert monitor.process(readings[day(4) :].iloc[1:]).alerts == []


def test_an_alert_names_the_channels_that_are_silent_now():
    monitor = trained()
    gauges = [name for name, channel in monitor.site.channels.items() if channel.source == "span_1"]
    readings = dead(5, *gauges)
    readings.loc[day(3) :, gauges[:2]] = future(days=5).loc[day(3) :, gauges[:2]]
    [everything] = of(monitor.process(readings[: day(2)]), "sensor")
    [rest] = of(monitor.process(readings[day(2) :].iloc[1:]), "sensor")
    assert (everything.channels, rest.channels) == (tuple(gauges), tuple(gauges[2:]))
    assert (everything.summary[:5], rest.summary[: len(gauges[2])]) == ("All 4", gauges[2])
    [over] = of(monitor.process(future(days=7)[day(5) :].iloc[1:]), "sensor")
    assert (over.id, over.channels, bool(over.cleared)) == (everything.id, tuple(gauges), True)


def test_recalibrating_a_stuck_gauge_does_not_clear_it_but_its_recovery_does():
    monitor, readings = trained(), future(days=9)
    readings.loc[day(1) : day(6), "joint_1"] = readings.loc[day(1), "joint_1"]
    [stuck] = monitor.process(readings[: day(2)]).alerts
    settings = monitor.site.model_dump()
    settings["channels"]["joint_1"]["offset"] = 1
    monitor.with_site(Site.model_validate(settings))
    monitor = Monitor.restore(monitor.snapshot())
    update = monitor.process(readings[day(2) : day(6)].iloc[1:])
    assert (update.alerts, rows(update, "joint_1").status.iloc[-1]) == ([], "stuck")
    [over] = monitor.process(readings[day(6) :].iloc[1:]).alerts
    assert (over.id, over.resolution) == (stuck.id, "the readings are sound again")
