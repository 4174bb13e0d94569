"""What a service meets after years: thousands of alerts, events and notices."""

import re

import pandas as pd
import pytest

from services.condition_support import AT_ONCE, as_file, catch_up, ratings, small_inventory
from services.harness import SITE, Rig, row, spanwatch
from services.past import add_past
from spanwatch import condition
from spanwatch.reports.verdict import by_urgency
from spanwatch_services.runtime.outputs import Output
from spanwatch_services.serve.export import export_bridge
from spanwatch_services.store.outbox import Due

START, END = pd.Timestamp("2014-01-01", tz="UTC"), pd.Timestamp("2024-01-01", tz="UTC")


@pytest.fixture
def past(rig):
    """250 alerts, of which some are open again."""
    alerts = add_past(rig.store, "b", ["joint", "deck", "deck"], START, END, 250)
    for number in range(0, 250, 25):
        severity = "critical" if number % 3 else "warning"
        alerts[number] = alerts[number].changed(
            reports=alerts[number].reports[:1], severity=severity, stage=1
        )
    put(rig, *alerts)
    return alerts


def put(rig, *alerts):
    rig.store.apply(Output(bridge="b", offset=99, received=0, alerts=alerts))


@pytest.mark.parametrize("path", ["/alerts", "/bridges/b/history"])
def test_pages_list_every_alert_once_and_the_most_urgent_first(rig, past, path):
    texts = [rig.http.get(path, params={"page": page}).text for page in (1, 2, 3)]
    listed = re.findall(r'class="card row[^"]*" href="/alerts/([^"]+)"', "".join(texts))
    assert listed == [alert.id for alert in by_urgency(past)]
    assert [">Next<" in text for text in texts] == [True, True, False]
    if "history" in path:
        acted_on = re.findall(r'class="about" href="/alerts/([^"]+)"', "".join(texts))
        assert acted_on == [alert.id for alert in reversed(past)]


@pytest.mark.parametrize("bridge", [None, "b"])
def test_alerts_are_found_by_period_and_category(rig, past, bridge):
    start, end = past[100].cleared or past[100].raised, past[120].raised
    within = [a for a in past if a.raised < end and (not a.cleared or a.cleared >= start)]
    assert rig.store.alerts(bridge, start=start, end=end) == within
    limits = [alert for alert in within if alert.category == "limit" and not alert.cleared]
    assert rig.store.alerts(bridge, True, start, end, "limit") == limits != []


def test_an_alert_is_found_under_the_channels_that_it_now_names(rig, past):
    past[3] = past[3].model_copy(update={"channels": ("deck",)})
    put(rig, past[3])
    for name in ("joint", "deck"):
        own = [alert for alert in past if name in alert.channels]
        assert rig.store.alerts("b", channel=name) == own
        assert rig.store.urgent_alerts(20, bridge="b", channel=name) == by_urgency(own)[:20]


def test_events_are_found_by_alert_command_and_period(rig, past):
    [event] = rig.store.events_about(past[7])
    assert event == rig.store.outcome("b", "command-b-7")
    assert rig.store.events_between("b", past[7].raised, past[8].raised) == [event]


def test_old_notices_go_unless_someone_has_yet_to_hear_or_escalation_needs_them(rig, past):
    outbox, still_open, over, owed = rig.store.outbox, past[0], past[1], past[2]
    told = {
        still_open: ["raised", "reminder", "reminder"],
        over: ["raised", "reminder", "cleared"],
        owed: ["raised"],
    }
    for alert, kinds in told.items():
        for kind in kinds:
            outbox.queue([Due(alert, "pager", "on call", kind)], now=100)
            outbox.delivered(outbox.waiting("pager"), now=100)
    outbox.queue([Due(owed, "pager", "on call", "cleared")], now=100)
    outbox.prune(before=100)
    assert [len(outbox.about(alert.id)) for alert in told] == [3, 3, 2]
    outbox.prune(before=101)
    kept = [[notice.kind for notice in outbox.about(alert.id)] for alert in told]
    assert kept == [["raised", "reminder"], [], ["raised", "cleared"]]


def test_a_backup_carries_inspections_and_their_models(tmp_path):
    rig = Rig(tmp_path / "data", condition=AT_ONCE)
    rig.service.conditions.accept(as_file(small_inventory()), "Ana")
    catch_up(rig.service.conditions)
    done = spanwatch("backup", "--data", tmp_path / "data", "--out", tmp_path / "copy")
    assert done.returncode == 0, done.stderr

    copy = Rig(tmp_path / "copy", condition=AT_ONCE)  # which fits nothing
    assert ratings(copy.service.conditions) == ratings(rig.service.conditions) != {}
    for part in ("bridges", "models", "deliveries"):
        answers = [each.http.get(f"/api/v1/condition/{part}").json() for each in (rig, copy)]
        assert answers[0] == answers[1] != []
    assert copy.http.get("/api/v1/condition/bridges").json()["total"] > 0
    models = [
        condition.load(each.service.conditions.versions.model_file(1)) for each in (rig, copy)
    ]
    pd.testing.assert_frame_equal(*(condition.plan(model, condition.Policy()) for model in models))


@pytest.mark.parametrize("batch_rows", [1, 100_000])
def test_an_export_has_each_step_once_also_of_a_channel_that_is_gone(
    tmp_path, monkeypatch, batch_rows
):
    monkeypatch.setattr("spanwatch_services.store.store.BATCH_ROWS", batch_rows)
    times = pd.date_range(START, periods=400, freq="10min")
    Rig(tmp_path).post([row(time, joint=n % 7, deck=n % 5) for n, time in enumerate(times[:200])])
    rig = Rig(tmp_path, [SITE.replace("deck =", "air =")])
    rig.post([row(time, joint=n % 7, air=n % 3) for n, time in enumerate(times[200:])])
    export_bridge(rig.log, rig.store, rig.folder.records, "b", tmp_path / "out")
    found = dict(list(pd.read_parquet(tmp_path / "out" / "results.parquet").groupby("channel")))
    assert set(found) == {"joint", "deck", "air"}
    for name, table in found.items():
        table = table.drop(columns="channel").reset_index(drop=True)
        pd.testing.assert_frame_equal(table, rig.store.results("b", name), check_categorical=False)
