"""What is said at each turn in an alert's life, and after an upgrade."""

import hashlib
import sqlite3
import time
from contextlib import closing
from importlib.resources import files

import pytest

from services.delivery_support import MailServer, StandIn
from services.harness import Rig
from services.made_up import changed, ended, made_up, put
from services.test_notifications import AMBER, HOUR, RED, notify
from spanwatch_services.notify.planner import Planner

OVER, CLEARED = f"{RED} (already over)", "Cleared: limit alert on Test bridge: joint"
ESCALATED = f"Escalated, as no one has acknowledged it: {RED}"


@pytest.fixture
def rig(tmp_path, webhook):
    route = {"name": "duty", "to": [webhook.url("duty")], "repeat": "24h"}
    route |= {"escalate_to": [webhook.url("chief")], "escalate_after": "1h"}
    return Rig(tmp_path, routes=[route])


def test_each_worsening_pages_again_and_starts_escalation_afresh(rig, webhook):
    put(rig, alert := made_up())
    notify(rig)
    put(rig, changed(alert, acknowledged_by="Ops"), news=False)
    notify(rig, 2 * HOUR)
    put(rig, changed(alert, stage=1))
    for hours in (3, 3.9):
        notify(rig, hours * HOUR)
    assert (webhook.titles("duty"), webhook.titles("chief")) == ([RED, f"Worse: {RED}"], [])
    notify(rig, 4.1 * HOUR)
    assert webhook.titles("chief") == [ESCALATED]


def test_news_that_is_already_over_is_one_page_at_its_severity(rig, webhook, monkeypatch):
    put(rig, ended(made_up()))
    put(rig, ended(made_up("history")), news=False)
    with monkeypatch.context() as crash:
        crash.setattr(rig.store, "planned", lambda alerts: None)
        notify(rig)
    for hours in (0, 2, 30):
        notify(rig, hours * HOUR)
    [(path, message)] = webhook.received
    assert (path, message["title"], message["type"]) == ("/duty", OVER, "failure")
    assert rig.store.owed() == []


def test_an_alert_that_ends_before_its_first_message_gets_through_still_pages(rig, webhook):
    webhook.status = 500
    put(rig, alert := made_up())
    notify(rig)
    put(rig, ended(alert), news=False)
    webhook.status = 200
    for later in (10, 20):
        notify(rig, later)
    assert webhook.titles("duty") == [OVER]


def test_news_that_ends_while_it_is_held_as_history_is_not_lost(rig, webhook, monkeypatch):
    monkeypatch.setattr(Planner, "_may_be_history", lambda *_: True)
    put(rig, alert := made_up())
    notify(rig)
    put(rig, ended(alert), news=False)
    notify(rig)
    assert webhook.titles("duty") == [OVER]


@pytest.mark.parametrize("was_cleared", [False, True])
def test_a_worsening_that_is_over_when_it_is_found_pages(rig, webhook, was_cleared):
    put(rig, alert := made_up(severity="warning"))
    notify(rig)
    if was_cleared:
        put(rig, ended(alert), news=False)
        notify(rig)
    put(rig, ended(changed(alert, stage=1, severity="critical")))
    notify(rig)
    notify(rig)
    assert webhook.titles("duty") == [AMBER, *[CLEARED] * was_cleared, OVER]


def test_a_reopened_alert_pages_and_waits_its_time_before_it_escalates(rig, webhook):
    alert = made_up()
    for hours, state in ((0, alert), (0.5, ended(alert)), (5, alert), (5.5, alert)):
        put(rig, state)
        notify(rig, hours * HOUR)
    assert (webhook.titles("duty"), webhook.titles("chief")) == ([RED, CLEARED, RED], [])


@pytest.mark.parametrize("was_told", [False, True])
def test_a_withdrawn_alert_is_no_all_clear(rig, webhook, was_told):
    put(rig, alert := made_up())
    if was_told:
        notify(rig)
    put(rig, ended(alert, "its readings were corrected", withdrawn=True), news=False)
    notify(rig)
    message = webhook.received[-1][1]
    assert message["title"].startswith("Withdrawn: ")
    assert "its readings were corrected" in message["message"]
    assert message["type"] != "success"
    assert "Cleared" not in str(message)


def test_a_worsening_while_the_first_message_is_on_its_way_is_told_once(tmp_path):
    def worsen(_):
        put(rig, changed(alert, stage=1))
        Planner(rig.store, rig.service.front.notifier.destinations, rig.config, len).plan(
            time.time() - 1
        )
        return 200

    with StandIn(worsen) as hook:
        rig = Rig(tmp_path, routes=[{"name": "duty", "to": [hook.url()]}])
        put(rig, alert := made_up())
        notify(rig)
        notify(rig)
    assert hook.titles == [RED, f"Worse: {RED}"]
    assert [notice.kind for notice in rig.store.outbox.about("a")] == ["raised", "worsened"]


def released_store(folder, url, cases):
    """In the first release's format. Notices are (kind, severity, was it sent, standing)."""
    key, now = hashlib.sha256(f"duty\nto\n{url}".encode()).hexdigest()[:16], time.time()
    schema = files("spanwatch_services.store") / "migrations" / "001_first.sql"
    with closing(sqlite3.connect(folder / "store.db")) as db, db:
        db.executescript(f"PRAGMA journal_mode = WAL; {schema.read_text()} PRAGMA user_version = 1")
        for alert, notices in cases:
            times = alert.raised.timestamp(), alert.cleared and alert.cleared.timestamp(), now
            row = alert.id, *times, alert.model_dump_json(exclude={"stage"})
            db.execute("INSERT INTO alerts VALUES (?, 'old', 'limit', 0, ?, ?, ?, ?)", row)
            for kind, severity, sent, standing in notices:
                row = alert.id, key, kind, severity, now, now if sent else None, standing
                query = "INSERT INTO notices VALUES (NULL, ?, ?, 'duty', ?, ?, ?, ?, 0, 0, ?)"
                db.execute(query, row)


def test_an_upgrade_sends_only_what_the_release_would_have_sent(tmp_path, monkeypatch):
    def alert(name):
        return made_up(name, bridge="old", channels=[name])

    told, earlier = ("raised", "critical", True, True), ("raised", "critical", True, False)
    cases = [
        (alert("told"), [told]),
        (ended(alert("done")), [earlier, ("cleared", "critical", True, False)]),
        (ended(alert("history")), []),
        (alert("worse"), [("raised", "warning", True, True)]),
        (alert("waiting"), [("raised", "critical", False, True)]),
        (alert("nagged"), [earlier, ("reminder", "critical", False, True)]),
        (ended(alert("clearing")), [earlier, ("cleared", "critical", False, False)]),
    ]
    monkeypatch.setenv("SMTP_PASSWORD", "a!b+c")
    with MailServer() as mail:
        url = mail.url("to=ann@example.org,bob@example.org", "me:${SMTP_PASSWORD}@")
        released_store(tmp_path, url.replace("${SMTP_PASSWORD}", "a!b+c"), cases)
        for _ in range(2):
            rig = Rig(tmp_path, routes=[{"name": "duty", "to": [url]}])
            rig.store.keep_only(["b", "old"])
            notify(rig)
    subjects = [
        "CRITICAL limit alert on old: waiting",
        "Now CRITICAL limit alert on old: worse",
        "Still unacknowledged: CRITICAL limit alert on old: nagged",
        "Cleared: limit alert on old: clearing",
    ]
    people = ["ann@example.org", "bob@example.org"]
    assert mail.received == [(person, subject) for person in people for subject in subjects]
