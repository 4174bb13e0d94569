from datetime import UTC, datetime

import pytest

from spanwatch import Alert, Monitor, Site
from spanwatch.reports.overview import Overview
from spanwatch.reports.verdict import judge

NOON = datetime(2024, 1, 1, 12, tzinfo=UTC)
KINDS = {"joint": "displacement", "crack": "crack", "deck": "temperature"}


def alert(category, channel, cleared=None, severity="warning"):
    names = {"id": category, "bridge": "b", "category": category, "channels": (channel,)}
    words = {"type": "step", "severity": severity, "unit": "", "summary": f"{channel} moved."}
    return Alert(onset=NOON, raised=NOON, cleared=cleared, size=None, **names, **words)


def verdict(*alerts, kinds=KINDS, **statuses):
    site = Site(bridge={"id": "b"}, channels={name: {"kind": k} for name, k in kinds.items()})
    overview, update = Overview(site), Monitor(site).finish()
    update.alerts = list(alerts)
    overview.add(update)
    overview.statuses = dict.fromkeys(kinds, "ok") | statuses
    return judge(overview)


def test_sound_watched_channels_with_no_open_alert_are_as_expected():
    result = verdict(alert("structural", "joint", cleared=NOON))
    assert (result.tone, result.watched) == ("good", ["joint", "crack"])
    assert result.details == ["1 structural alert came and cleared earlier."]


@pytest.mark.parametrize(
    ("status", "words"),
    [
        ("learning", "Still learning"),
        ("stuck", "Sensor fault"),
        ("noisy", "Sensor fault"),
        ("silent", "No data"),
        ("suspect", "Readings in doubt"),
        ("maintenance", "In maintenance"),
    ],
)
def test_a_channel_that_is_not_watched_is_never_called_healthy(status, words):
    result = verdict(crack=status)
    assert result.headline == "No alert on the structure, but 1 of 2 channels not watched"
    assert (result.tone, result.states["crack"].words) == ("warning", words)
    assert result.details == [f"{words}, so not watched: crack."]


def test_there_is_no_verdict_while_every_channel_is_learning():
    result = verdict(joint="learning", crack="learning")
    assert result.headline == "No verdict yet: the monitor is still learning"


def test_thermometers_alone_give_no_verdict():
    assert verdict(kinds={"deck": "temperature"}).headline.startswith("No verdict: no channel")


def test_traffic_alone_says_nothing_of_the_structure():
    assert "says nothing of the structure" in verdict(kinds={"lane": "traffic"}).details[0]


def test_a_broken_thermometer_needs_attention():
    assert (
        verdict(deck="disagrees").headline
        == "No alert on the structure, but sensors need attention"
    )


def test_a_limit_is_reported_while_the_models_are_still_learning():
    result = verdict(alert("limit", "crack"), joint="learning", crack="learning")
    assert (result.headline, result.tone) == ("Beyond a limit at crack", "bad")


def test_a_structural_alert_outranks_a_later_fault_of_its_gauge():
    result = verdict(alert("sensor", "joint"), alert("structural", "joint"), joint="stuck")
    assert (result.headline, result.watched) == ("Structural change at joint", ["crack"])
    assert result.states["joint"].words == "Structural change"
    assert result.details == ["joint moved.", "Sensor fault, so not watched: joint."]


def test_notices_leave_the_verdict_good_and_are_counted_in_its_headline():
    joint = alert("structural", "joint", severity="notice")
    lane = alert("traffic", "lane", severity="notice")
    over = alert("structural", "crack", NOON, "notice").model_copy(update={"id": "over"})
    result = verdict(joint, lane, over, kinds=KINDS | {"lane": "traffic"})
    assert result.headline == "Behaving as expected at the end of the record; 2 notices"
    assert (result.tone, result.details) == ("good", [])
    assert (result.states["joint"], result.states["crack"].tone) == (("Notice", "neutral"), "good")


def test_a_notice_hides_neither_a_limit_nor_a_fault():
    notice = alert("structural", "joint", severity="notice")
    result = verdict(notice, alert("limit", "crack"), joint="stuck")
    assert result.headline == "Beyond a limit at crack; 1 notice"
    assert result.states["joint"].words == "Sensor fault"
