"""Reports and digests reach a real SMTP server. The results and alerts are made up."""

import re
import time
from datetime import date, timedelta

import pytest

from services.delivery_support import later, notifying
from services.harness import SITE, Rig, Server, eventually
from services.made_up import ended, made_up, put
from services.reporting_support import (
    API,
    JULY,
    Inbox,
    hourly,
    local,
    put_results,
    step,
    words,
    zurich,
)
from spanwatch.common.errors import InputError
from spanwatch_services.runtime.days import Days
from spanwatch_services.runtime.log import Unavailable
from spanwatch_services.store.mails import Mailing, Mails

QUIET_JULY = "Test bridge, July 2024: Behaving as expected at the end of the period"


@pytest.fixture
def inbox():
    with Inbox() as server:
        yield server


def at(moment):
    """By the site's clock."""
    return later(local(moment).timestamp() - time.time())


def started(path, inbox, moment, table="reports", to="to=owner@example.org", **schedule):
    with at(moment):
        rig = zurich(path, **{table: [{"name": "owner", "to": [inbox.url(to)]} | schedule]})
        rig.service.front.mailer.plan()
    return rig


def work(rig, moment):
    """One turn of each of the mailer's jobs. Returns their problems."""
    problems = {}
    with at(moment):
        rig.service.front.mailer.plan()
        for name, job in rig.service.front.mailer.deliveries().items():
            try:
                job()
            except Unavailable as error:
                problems[name] = str(error)
    return problems


def states(rig):
    return [each["state"] for each in rig.http.get("/api/v1/mail").json()["mails"]]


@pytest.fixture
def monthly(tmp_path, inbox):
    rig = started(tmp_path, inbox, "2024-07-15")
    put_results(rig, hourly("2024-07-01", "2024-12-01", J_01=10, deck=20))
    return rig


def test_a_report_goes_once_on_the_sites_morning_also_across_restarts(monthly, inbox, tmp_path):
    with at("2024-07-20"):
        [upcoming] = monthly.http.get("/api/v1/mail?bridge=b").json()["upcoming"]
    assert (upcoming["last"], upcoming["due"]) == ("2024-07-31", "2024-08-01T05:00:00Z")
    work(monthly, "2024-08-01 06:59")
    assert states(monthly) == []
    with at("2024-08-01 07:00"):
        monthly.service.front.mailer.plan()  # and it stops before it has sent anything
    for restart, moment in (("2024-08-01 07:10", "2024-08-01 07:20"), ("2024-08-09", "2024-08-31")):
        rig = started(tmp_path, inbox, restart)
        assert work(rig, moment) == work(rig, moment) == {}
        assert inbox.subjects == [QUIET_JULY]


def test_the_mail_says_what_matters_without_script_and_has_the_report_attached(monthly, inbox):
    put(monthly, step("2024-07-20", 2))
    comment = {"text": "Bearing <script>seized</script>.\nWorks are planned.", "by": "Ann"}
    monthly.http.post(f"{API}/report/comments", params=JULY, json=comment).raise_for_status()
    work(monthly, "2024-08-01 07:00")
    [mail] = inbox.mails
    assert mail["Subject"] == "Test bridge, July 2024: Structural change at North joint"
    for form in ("plain", "html"):
        assert "North joint stepped up by 2 mm on 2024-07-20 00:00 CEST" in words(mail, form)
        assert re.search("Works are planned.*Ann", words(mail, form))
    assert "http://localhost/alerts/a" in words(mail, "html")
    assert not re.search("<(script|style|svg|img|link)", words(mail, "html"))
    [attached] = mail.iter_attachments()
    assert attached.get_filename() == "b_report_2024-07-01_2024-07-31.html"
    text = attached.get_payload(decode=True).decode()
    assert ("<script" in text, "deck from 20 to 20 °C" in text) == (False, True)


def test_a_mail_that_is_not_taken_is_shown_and_tried_again_and_holds_up_no_one(tmp_path, inbox):
    rig = started(tmp_path, inbox, "2024-07-15", to="to=gone@example.org,owner@example.org")
    inbox.answer = "451 Try again later"
    assert len(work(rig, "2024-08-01 07:00")) == 2
    assert (inbox.mails, states(rig)) == ([], ["waiting", "waiting"])
    inbox.answer = "250 OK"
    work(rig, "2024-08-01 07:00:10")
    assert inbox.mails == []  # it pauses between attempts
    assert work(rig, "2024-08-01 07:01") == {
        'report "owner" to gone@example.org': "cannot deliver; 1 mail will be tried again"
    }
    assert inbox.subjects == ["Test bridge, July 2024: No readings in this period"]
    page = " ".join(rig.http.get("/bridges/b/report").text.split())
    assert re.search("to gone@example.org: <span[^>]*>Not taken</span> 2 attempts", page)
    assert re.search("to owner@example.org: <span[^>]*>Sent 2024-08-01 07:01", page)

    rig = started(tmp_path, inbox, "2024-08-02")
    assert (work(rig, "2024-08-03"), states(rig), len(inbox.mails)) == ({}, ["sent", "dropped"], 1)


def test_a_long_stop_sends_only_the_latest_report_which_names_the_rest(monthly, inbox, tmp_path):
    rig = started(tmp_path, inbox, "2024-11-20 12:00")
    work(rig, "2024-11-20 12:04")
    assert inbox.mails == []  # loggers get time to deliver their backlog
    for _ in range(3):
        work(rig, "2024-11-20 12:06")
    assert inbox.subjects == [QUIET_JULY.replace("July", "October")]
    assert "No report was sent on 2024-07-01 to 2024-09-30" in words(inbox.mails[0])


def test_nor_do_mails_pile_up_behind_a_server_that_is_down_for_months(monthly, inbox):
    inbox.answer = "421 Closed"
    for month in ("08", "09", "10"):
        work(monthly, f"2024-{month}-02")
    inbox.answer = "250 OK"
    assert work(monthly, "2024-10-03") == work(monthly, "2024-10-04") == {}
    assert states(monthly) == ["sent", "replaced", "replaced"]
    assert "No report was sent on 2024-07-01 to 2024-08-31" in words(*inbox.mails)


def test_a_report_waits_for_a_bridge_that_is_catching_up_but_not_for_ever(
    monthly, inbox, monkeypatch
):
    monkeypatch.setattr(type(monthly.store.state("b")), "is_catching_up", lambda *_: True)
    for moment, count in (("07:00", 0), ("12:59", 0), ("13:01", 1)):
        work(monthly, f"2024-08-01 {moment}")
        assert len(inbox.mails) == count


def test_a_mail_is_not_repeated_while_its_delivery_cannot_be_recorded(monthly, inbox, monkeypatch):
    def full(*_):
        raise Unavailable("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(Mails, "delivered", full)
        assert work(monthly, "2024-08-02") == work(monthly, "2024-08-03") != {}
    assert (work(monthly, "2024-08-04"), states(monthly), len(inbox.mails)) == ({}, ["sent"], 1)


def test_a_clock_that_was_once_years_ahead_does_not_end_the_reports(monthly, inbox):
    for moment in ("2031-01-02", "2024-07-20", "2024-08-02"):
        work(monthly, moment)
    assert inbox.subjects[1:] == [QUIET_JULY]


def test_a_weekly_digest_lists_notices_and_passes_over_none_after_a_stop(tmp_path, inbox):
    rig = started(tmp_path, inbox, "2024-07-03", "digests")
    put_results(rig, hourly("2024-06-01", "2024-09-01", J_01=10, deck=20))
    work(rig, "2024-07-08 07:00")
    brief = ended(step("2024-07-16", 0.4, "brief", "notice"), when=local("2024-07-18"))
    put(rig, step("2024-07-10", 0.25, "lasting", "notice"), brief, step("2024-07-11", 9, "big"))
    for moment in ("2024-07-15 07:00", "2024-07-17", "2024-08-06"):
        work(rig, moment)
    assert inbox.subjects == [
        "Digest, 2024-07-01 to 2024-07-07: no notices",
        "Digest, 2024-07-08 to 2024-07-14: 1 new notice, 1 open",
        "Digest, 2024-07-15 to 2024-08-04: 1 new notice, 1 open",
    ]
    text = words(inbox.mails[2])
    assert re.search(
        "Structural change at North joint.*New:.*by 0.4 mm.*Earlier:.*by 0.25 mm", text
    )
    assert "by 9 mm" not in text


def test_an_engineer_sends_a_report_now_and_a_second_click_sends_no_second(monthly, inbox):
    asked = JULY | {"schedule": "owner", "bridge": "b", "by": "Ann", "id": "1"}
    for _ in range(2):
        assert monthly.http.post("/api/v1/mail", json=asked).status_code == 202
        work(monthly, "2024-07-20")
    assert "at the request of Ann" in words(*inbox.mails)
    work(monthly, "2024-08-02")
    assert inbox.subjects == [QUIET_JULY] * 2
    for wrong, status in (
        ({"schedule": "x"}, 404),
        ({"bridge": "x"}, 422),
        ({"last": "2024-01-01"}, 422),
    ):
        assert monthly.http.post("/api/v1/mail", json=asked | wrong).status_code == status


def test_a_mail_server_that_hangs_or_refuses_delays_no_page_and_stops_no_heartbeat(
    tmp_path, inbox, webhook
):
    reports = [{"name": "owner", "to": [inbox.url("to=owner@example.org")]}]
    rig = Rig(tmp_path, routes=[{"name": "duty", "to": [webhook.url("duty")]}], reports=reports)
    inbox.is_hanging, inbox.answer = True, "554 No"
    rig.http.post("/api/v1/mail", json=JULY | {"schedule": "owner", "bridge": "b", "by": "Ann"})
    with notifying(rig):
        rig.service.front.mailer.start(rig.service.jobs)
        eventually(lambda: inbox.has_hung)
        put(rig, made_up())
        eventually(lambda: webhook.titles("duty"))
        assert rig.http.get("/api/v1/mail").json()["mails"][0]["attempts"] == 0  # it still hangs
        inbox.is_hanging = False
        eventually(lambda: 'report "owner" to owner@example.org' in rig.service.problems())
        assert rig.http.get("/healthz").json()["status"] == "degraded"
        assert rig.service.front.notifier.can_warn(rig.service)


@pytest.mark.parametrize(
    ("schedule", "cause"),
    [
        ({"bridges": ["c"]}, 'reports: no site file has the id "c"'),
        ({"to": ["nothing"]}, 'report "owner", to no. 1: Apprise cannot use'),
        ({"to": ["pagerduty://routing@secret"]}, "this is a pager"),
    ],
)
def test_a_schedule_that_cannot_work_is_refused_at_the_start(tmp_path, inbox, schedule, cause):
    with pytest.raises(InputError, match=cause):
        zurich(
            tmp_path, reports=[{"name": "owner", "to": [inbox.url("to=a@example.org")]} | schedule]
        )


def test_the_real_service_sends_once_although_it_is_killed_and_started_again(tmp_path, inbox):
    rig, long_ago = Rig(tmp_path / "data"), date.today() - timedelta(days=90)
    Mails(rig.store.database).begin(Mailing("owner", "b", [], Days(long_ago, long_ago)))
    rig.service.close()
    (tmp_path / "site.toml").write_text(SITE, "utf-8")
    (tmp_path / "serve.toml").write_text(f"""
        grace = "0.001s"
        reports = [{{ name = "owner", to = ["{inbox.url("to=owner@example.org")}"] }}]
    """)
    arguments = ["--site", tmp_path / "site.toml", "--data", tmp_path / "data"]
    asked = JULY | {"schedule": "owner", "bridge": "b", "by": "Ann"}

    def sent():
        return [each["state"] for each in server.get("/api/v1/mail").json()["mails"]]

    with Server(tmp_path, *arguments, "--config", tmp_path / "serve.toml") as server:
        eventually(lambda: sent() == ["sent"])
        server.kill()
        server.start()
        server.post("/api/v1/mail", json=asked)  # a repeat would go before this one
        eventually(lambda: sent() == ["sent", "sent"])
    assert ["July 2024" in each for each in inbox.subjects] == [False, True]
