"""Addresses with several recipients, and with secrets in variables."""

import pytest
from apprise.plugins.ntfy import NotifyNtfy

from services.delivery_support import MailServer, StandIn
from services.harness import Rig
from services.made_up import made_up, put
from services.test_notifications import RED, notify
from spanwatch.common.errors import InputError
from spanwatch_services.notify.destinations import destinations, send_test
from spanwatch_services.runtime.config import Route


@pytest.fixture
def mail():
    with MailServer() as server:
        yield server


def places(url):
    return destinations((Route(name="duty", to=[url]),))


def refused_after_retries(tmp_path, url):
    rig = Rig(tmp_path, routes=[{"name": "duty", "to": [url]}])
    put(rig, made_up())
    for later in (0, 400, 800):
        notify(rig, later)
    outbox, found = rig.store.outbox, rig.service.front.notifier.destinations
    return [each.label for each in found if outbox.count_waiting(each.key, least_attempts=3)]


@pytest.mark.parametrize(
    "people",
    [
        "to=ann@example.org,gone@example.org,bob@example.org",
        "to=ann@example.org&cc=gone@example.org,ann@example.org&bcc=bob@example.org",
    ],
)
def test_a_refused_mail_recipient_is_named_and_the_others_get_one_copy(tmp_path, mail, people):
    refused = refused_after_retries(tmp_path, mail.url(people, "me:hunter2@"))
    assert refused == ['route "duty", to no. 1, recipient gone@example.org (E-Mail)']
    assert mail.received == [("ann@example.org", RED), ("bob@example.org", RED)]


def test_the_recipients_of_other_services_fail_alone_too(tmp_path, monkeypatch):
    monkeypatch.setattr(NotifyNtfy, "request_rate_per_sec", 0)
    with StandIn(lambda request: 403 if request.json["topic"] == "hunter2" else 200) as server:
        url = server.url("ann/hunter2?mode=private&to=bob,cat", "ntfy")
        [refused] = refused_after_retries(tmp_path, url)
    assert refused == 'route "duty", to no. 1, recipient 2 (ntfy)'
    assert sorted(message["topic"] for message in server.taken) == ["ann", "bob", "cat"]


def test_two_urls_in_one_address_fail_alone(tmp_path, webhook):
    with StandIn(lambda _: 500) as broken:
        assert len(refused_after_retries(tmp_path, f"{broken.url()}, {webhook.url('duty')}")) == 1
    assert webhook.titles("duty") == [RED]


def test_recipients_that_apprise_takes_only_together_stay_together():
    assert len(places("rocket://me:pass@localhost/#bridges/@ann")) == 1


def test_a_misspelt_mail_recipient_is_not_passed_over(mail):
    with pytest.raises(InputError, match="check each recipient"):
        places(mail.url("to=ann@example.org,bob.example.org"))


@pytest.mark.parametrize(
    "password", [*(f"a{sign}b" for sign in "/#?@:%&+ "), "/#?@:%", "100%41", "50%ab"]
)
def test_a_password_in_a_variable_may_hold_anything(mail, monkeypatch, tmp_path, password):
    monkeypatch.setenv("SMTP_USER", "me@example.org")
    monkeypatch.setenv("SMTP_PASSWORD", password)
    (file := tmp_path / "password").write_text(password)
    for url in (
        mail.url("to=ann@example.org", "${SMTP_USER}:${SMTP_PASSWORD}@"),
        mail.url("to=ann@example.org", f"${{SMTP_USER}}:${{file:{file}}}@"),
        mail.url("user=${SMTP_USER}&pass=${SMTP_PASSWORD}&to=ann@example.org"),
    ):
        assert send_test(*places(url), "")
    assert mail.logins == [("me@example.org", password)] * 3


@pytest.mark.parametrize(
    ("template", "value"),
    [
        ("${X}", "jsons://me:p%40ss@example.org:8443/a/b?c=d"),
        ("json://${X}/hook", "example.org:8080"),
        ("json://me:pass@${X}/hook", "example.org:8080"),
        ("json://${X}@example.org", "me:pass"),
        ("slack://${X}/@ann", "T1/B2/c3"),
        ("slack://bot@${X}", "T1/B2/c3"),
        ("tgram://${X}/123", "123456789:abc_def"),
        ("mailtos://me:${X}@example.org", "p%40ss%2Fw%C3%B6rd!"),
        ("mailtos://example.org?pass=${X}", "a/b%26c"),
        ("mailtos://me:pass@example.org?${X}", "to=a@example.org&cc=b@example.org"),
    ],
)
def test_other_variables_and_those_escaped_by_hand_stand_as_they_are(monkeypatch, template, value):
    monkeypatch.setenv("X", value)
    [url] = Route(name="duty", to=[template]).to
    assert url.get_secret_value() == template.replace("${X}", value)
