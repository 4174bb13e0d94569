"""A logger is called silent when it breaks its own rhythm, and not because of another's."""

import time

import numpy as np
import pandas as pd
import pytest

from services.harness import SITE, Rig
from spanwatch.site.file import parse_site
from spanwatch_services.detector.rhythm import BACKLOGS_WITHIN
from spanwatch_services.runtime.messages import Tick

HOURLY = SITE.replace("[channels]", 'interval = "1h"\n[channels]')
TIMES = pd.date_range("2024-01-01", periods=24 * 60, freq="1h", tz="UTC", name="time")
ROWS = pd.DataFrame({"joint": np.sin(range(len(TIMES))), "deck": np.cos(range(len(TIMES)))}, TIMES)


def deliver(rig, channel, first_day, days):
    rig.post(ROWS.iloc[24 * first_day : 24 * (first_day + days)][[channel]].to_csv())


def silences(rig):
    return [alert.channels for alert in rig.store.alerts() if alert.type == "silent"]


@pytest.fixture
def after_one_backlog(tmp_path):
    """Two loggers sent daily, until their link failed. One has now sent three weeks."""
    rig = Rig(tmp_path, [HOURLY])
    for day in range(4):
        deliver(rig, "deck", day, 1)
        deliver(rig, "joint", day, 1)
    deliver(rig, "deck", 4, 21)
    return rig


def test_one_loggers_backlog_does_not_make_the_next_silent(after_one_backlog):
    deliver(after_one_backlog, "joint", 4, 21)
    assert silences(after_one_backlog) == []


def test_a_logger_whose_backlog_does_not_follow_is_silent_after_a_wait(
    after_one_backlog, monkeypatch
):
    rig, now = after_one_backlog, time.time()
    for seconds, expected in [(1, []), (BACKLOGS_WITHIN + 5, [("joint",)])]:
        monkeypatch.setattr(time, "time", lambda seconds=seconds: now + seconds)
        rig.gateway.append("b", [Tick(now=pd.Timestamp(now + seconds, unit="s", tz="UTC"))])
        rig.drain()
        assert silences(rig) == expected


def test_it_is_silent_too_once_the_other_has_gone_on_without_it(after_one_backlog):
    for day in range(25, 28):
        deliver(after_one_backlog, "deck", day, 1)
    assert silences(after_one_backlog) == [("joint",)]


@pytest.mark.parametrize(("first_days", "is_learnt"), [(7, True), (28, False)])
def test_a_weekly_rhythm_is_known_from_two_like_deliveries(tmp_path, first_days, is_learnt):
    """One wait after a load of history may have been an outage."""
    rig = Rig(tmp_path, [HOURLY])
    for channel in ROWS:
        deliver(rig, channel, 0, first_days)
    for week in (first_days, first_days + 7):
        known = len(silences(rig))
        for day in range(week, week + 7):
            deliver(rig, "deck", day, 1)
        deliver(rig, "joint", week, 7)
    assert (len(silences(rig)) == known) is is_learnt


def test_removing_one_channel_of_a_late_logger_does_not_make_the_others_silent(tmp_path):
    rows = ROWS.assign(crack=ROWS["joint"] / 2)
    rig = Rig(tmp_path, [HOURLY + 'crack = { kind = "crack" }'])
    rig.post(rows.iloc[: 24 * 4].to_csv())
    for day in range(5, 12):
        deliver(rig, "deck", day - 1, 1)
        rig.post(rows.iloc[24 * (day - 3) : 24 * (day - 2)][["joint", "crack"]].to_csv())
    known = silences(rig)
    rig.service.watch(parse_site(HOURLY))
    rig.drain()
    assert silences(rig) == known
