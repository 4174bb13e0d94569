import copy
from functools import cache
from zlib import crc32

import pytest

from monitor_support import bridge, day, future, paging, rows, trained
from spanwatch import InputError, Monitor, Site
from spanwatch.commands import Acknowledge, Dismiss, Maintenance, Rebaseline, Undo
from spanwatch.simulate import Drift, Seizure, Step

STEP = Step("joint_1", day(2), 3)


@cache
def _alerted(fault):
    monitor = trained()
    [alert] = monitor.process(future(fault, days=8)).alerts
    return monitor, alert


def alerted(fault=STEP):
    """A monitor on day 8 with one open alert, and the alert."""
    return copy.deepcopy(_alerted(fault))


def go_on(monitor, *faults, days=30):
    return monitor.process(future(*faults, days=days)[day(8) :].iloc[1:])


def edited(site, change):
    settings = site.model_dump()
    change(settings)
    return Site.model_validate(settings)


def test_an_acknowledged_alert_stays_open_and_can_be_unacknowledged():
    monitor, alert = alerted()
    [seen] = monitor.command(Acknowledge(alert=alert.id, by="on call", id="a")).alerts
    assert (seen.acknowledged_by, seen.cleared) == ("on call", None)
    assert monitor.command(Undo(command="a")).alerts == [alert]


def test_rebaselining_accepts_the_new_level_and_keeps_the_total_movement_in_view():
    monitor, alert = alerted()
    [closed] = monitor.command(Rebaseline(since=day(3), by="owner")).alerts
    assert (closed.id, closed.resolution) == (alert.id, "re-baselined by owner")
    update = go_on(monitor, STEP)
    assert update.alerts == []
    joint, healthy = rows(update, "joint_1"), rows(trained().process(future(days=30)), "joint_1")
    assert abs(joint.residual.mean()) < 0.05
    assert (joint.movement - healthy.movement).mean() == pytest.approx(3, rel=0.1)


def test_a_change_after_a_rebaseline_is_raised():
    monitor, _ = alerted()
    monitor.command(Rebaseline(since=day(2)))
    [alert] = go_on(monitor, STEP, Step("joint_1", day(15), 2)).alerts
    assert alert.onset == day(15)


def test_rebaselining_a_seized_joint_learns_its_new_coefficient():
    seizure = Seizure("joint_1", day(2), 0.5)
    monitor, _ = alerted(seizure)
    monitor.command(Rebaseline(since=day(3), channels=("joint_1",)))
    update = go_on(monitor, seizure)
    usual = rows(trained().process(future(days=1)), "joint_1").thermal_coefficient.iloc[-1]
    assert update.alerts == []
    coefficient = rows(update, "joint_1").thermal_coefficient.iloc[-1]
    assert coefficient / usual == pytest.approx(0.5, abs=0.1)  # from under four weeks of readings


def test_rebaselining_another_channel_leaves_the_alert_open():
    monitor, _ = alerted()
    assert monitor.command(Rebaseline(since=day(3), channels=("tilt_2",))).alerts == []


def test_a_dismissed_alert_is_not_raised_again():
    monitor, alert = alerted()
    assert monitor.command(Dismiss(alert=alert.id)).alerts[0].cleared
    assert go_on(monitor, STEP).alerts == []


@pytest.mark.parametrize(
    "make",
    [
        lambda alert: Dismiss(alert=alert.id, id="x"),
        lambda alert: Rebaseline(since=day(3), id="x"),
        lambda alert: Maintenance(start=day(1), end=day(40), id="x"),
    ],
)
def test_undoing_a_command_weeks_later_reopens_the_alert_and_unlearns_the_damage(make):
    monitor, alert = alerted()
    monitor.command(make(alert))
    go_on(monitor, STEP)
    monitor = Monitor.restore(monitor.snapshot())
    assert monitor.command(Undo(command="x")).alerts == [alert]
    update = monitor.process(future(STEP, days=40)[day(30) :].iloc[1:])
    assert [open_alert.id for open_alert in monitor.open_alerts] == [alert.id]
    assert rows(update, "joint_1").residual.mean() == pytest.approx(3, rel=0.2)


def test_maintenance_is_quiet_but_what_it_leaves_behind_is_reported_when_it_expires():
    works = Maintenance(start=day(1), end=day(4), channels=("joint_1",))
    for undone, count in ((-3, 0), (0, 1)):
        monitor = trained()
        monitor.command(works)
        update = monitor.process(future(STEP, Step("joint_1", day(3), undone), days=12))
        assert rows(update, "joint_1").status[day(2)] == "maintenance"
        assert [alert.raised > day(4) for alert in update.alerts] == [True] * count


def test_commands_in_the_site_file_run_at_their_data_time():
    simulation, (_, alert) = bridge(STEP), alerted()
    commands = [
        {"action": "acknowledge", "alert": alert.id, "at": day(4), "by": "on call"},
        {"action": "dismiss", "alert": "nonesuch", "at": day(5)},
        {"action": "rebaseline", "since": day(3), "at": day(6)},
    ]
    site = edited(simulation.site, lambda settings: settings.update(commands=commands))
    update = Monitor(site).process(simulation.readings[: day(12)])
    [final] = paging(update)
    assert (final.id, final.acknowledged_by, final.cleared) == (alert.id, "on call", day(6))
    assert 'no open alert "nonesuch"' in update.notes[0]


@pytest.mark.parametrize(
    "command",
    [Dismiss(alert="none"), Undo(command="none"), Rebaseline(since=day(0), channels=("none",))],
)
def test_a_command_that_cannot_be_done_is_refused_and_changes_nothing(command):
    monitor, _ = alerted()
    before = crc32(monitor.snapshot())
    with pytest.raises(InputError, match='"none"'):
        monitor.command(command)
    assert crc32(monitor.snapshot()) == before


def test_an_edited_site_keeps_what_unchanged_channels_have_learnt_and_their_alerts():
    def reorder_and_recalibrate(settings):
        settings["channels"] = dict(reversed(settings["channels"].items()))
        settings["channels"]["tilt_2"]["scale"] = 2
        del settings["channels"]["temperature_2"]

    monitor, alert = alerted()
    assert monitor.with_site(edited(monitor.site, reorder_and_recalibrate)).alerts == []
    update = go_on(monitor, STEP, days=12)
    assert [open_alert.id for open_alert in monitor.open_alerts] == [alert.id]
    assert set(rows(update, "strain_1").status[3:]) == {"ok"}
    assert rows(update, "joint_1").residual.mean() == pytest.approx(3, rel=0.15)
    assert set(rows(update, "tilt_2").status[1:70]) == {"learning"}


def test_a_new_interval_is_refused_as_an_edit():
    site = edited(trained().site, lambda settings: settings["bridge"].update(interval="10min"))
    with pytest.raises(InputError, match="needs a rebuild"):
        trained().with_site(site)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"at": "9999-12-31T23:59:59-23:00"}, "outside the calendar"),
        ({"note": "\ud800"}, "unicode"),
    ],
)
def test_a_command_that_could_not_be_stored_is_refused(keys, cause):
    with pytest.raises(ValueError, match=cause):
        Dismiss(id="1", alert="a", **keys)


@pytest.mark.parametrize("days", [5, 60])
def test_a_rebaselined_drift_may_stop_or_go_on_without_paging_again(days):
    drift = Drift("joint_1", day(2), f"{days}D", 0.5 * days)
    monitor, alert = alerted(drift)
    monitor.command(Rebaseline(since=alert.onset))
    assert paging(go_on(monitor, drift)) == []
