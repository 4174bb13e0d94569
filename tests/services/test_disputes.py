"""A refused series meets no limit, so people are told that there is one."""

import time

import pytest

from services.harness import SITE, Rig
from services.test_notifications import notify

DAY = 86_400


@pytest.fixture
def rig(tmp_path, webhook):
    return Rig(
        tmp_path, [SITE], grace="0.001s", routes=[{"name": "duty", "to": [webhook.url("duty")]}]
    )


@pytest.fixture
def on_day(rig, monkeypatch):
    """Each of these senders sends a value on that day, and then the clock ticks."""
    start = time.time()

    def send(day, *senders):
        monkeypatch.setattr(time, "time", lambda: start + day * DAY)
        for tags in senders:
            rig.post({"time": int(start) - 600 + day, "joint": 1, **tags})
        rig.gateway._ticked.clear()
        rig.gateway.tick()
        rig.drain()
        return [alert for alert in rig.store.alerts() if alert.type == "disputed"]

    return send


NORTH, SOUTH = {"device": "north"}, {"device": "south"}


def test_a_second_series_pages_once_and_clears_when_it_has_stopped(rig, on_day, webhook):
    assert on_day(0, NORTH) == []
    [alert] = on_day(0, SOUTH)
    assert ("north" in alert.evidence[0], "south" in alert.evidence[1]) == (True, True)
    notify(rig)
    assert webhook.titles("duty") == ["WARNING sensor alert on Test bridge: joint"]
    assert "south" in rig.http.get(f"/alerts/{alert.id}").text
    rig.request_with_detector("/api/v1/bridges/b/rebuild", json={})
    assert on_day(2, NORTH, SOUTH) == on_day(3, NORTH) == [alert]
    assert on_day(5, NORTH)[0].resolution == "no other series has been refused lately"


def test_a_dismissed_dispute_returns_after_a_day(rig, on_day):
    [alert] = on_day(0, NORTH, SOUTH)
    rig.command(action="dismiss", alert=alert.id, by="A")
    assert len(on_day(0, SOUTH)) == 1
    assert len(on_day(2, SOUTH)) == 2


def test_a_replaced_radio_is_no_dispute_unless_the_old_one_still_sends(on_day):
    old, new = ({"tags": {"device": "north", "dev_eui": radio}} for radio in "12")
    assert on_day(0, old, new) == []
    assert len(on_day(0, old, new)) == 1
