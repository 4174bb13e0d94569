import re

import pytest

from services.harness import SITE, Rig, minutes_ago, row
from spanwatch.common.errors import InputError
from spanwatch_services.runtime.config import Config
from spanwatch_services.web.access import Access
from spanwatch_services.web.server import Address, guard_for

LOGIN = {"name": "Duty engineer", "password": "correct horse"}
RED = [row(minutes_ago(0), joint=120)]


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def test_another_address_needs_credentials_and_https(tmp_path):
    access, config = Access(tmp_path / "access.json"), Config()
    assert guard_for(Address(), access, config).is_open
    for address in (Address("0.0.0.0"), Address(behind_proxy=True)):
        with pytest.raises(InputError, match="needs credentials"):
            guard_for(address, access, config)
    with pytest.raises(InputError, match="needs credentials"):
        guard_for(Address(), access, Config(url="https://example.invalid"))
    access.add_token("logger", "send")
    with pytest.raises(InputError, match="plain text"):
        guard_for(Address("0.0.0.0"), access, config)
    guard = guard_for(Address("0.0.0.0", behind_proxy=True), access, config)
    access.path.unlink()
    assert not guard.is_open


def test_with_credentials_every_route_needs_them(rig):
    rig.access.add_token("logger", "send")
    answers = {}
    for path, methods in rig.http.app.openapi()["paths"].items():
        for method in methods:
            answers[path] = rig.http.request(method, re.sub(r"{\w+}", "b", path)).status_code
    assert [answers.pop(probe) for probe in ("/healthz", "/health", "/ping")] == [200, 200, 204]
    assert rig.http.get("/healthz").json() == {"status": "ok"}
    assert (set(answers.values()), len(answers) > 15) == ({401}, True)
    for part in ("", "/channel?name=joint", "/sensors", "/history", "/report"):
        assert rig.http.get(f"/bridges/b{part}").headers["location"].startswith("/login")
    for response in (
        *map(rig.http.get, ("/", "/alerts", "/alerts/a")),
        rig.http.post("/bridges/b/commands"),
    ):
        assert response.headers["location"].startswith("/login")


def test_a_token_does_only_what_it_is_for(tmp_path):
    rig = Rig(tmp_path, [SITE, SITE.replace('id = "b"', 'id = "c"')])
    sender = bearer(rig.access.add_token("logger", "send", ("b",)))
    reader = bearer(rig.access.add_token("prometheus", "read"))
    assert rig.post(RED, "b", **sender).status_code == 200
    assert rig.post(RED, "c", **sender).status_code == 403
    assert rig.post(RED, "b", **reader).status_code == 403
    rig.http.post("/api/v2/write?bucket=b", content="m,bridge=c joint=1", headers=sender)
    assert rig.raw("c").empty
    assert rig.http.get("/api/v1/alerts", headers=sender).status_code == 403
    assert rig.http.get("/metrics", headers=reader).status_code == 200
    assert rig.http.post("/api/v1/bridges/b/rebuild", json={}, headers=reader).status_code == 403
    rig.access.remove("logger")
    assert rig.post(RED, "b", **sender).status_code == 401


def test_the_history_has_the_name_of_whoever_logged_in(rig):
    rig.post(RED)
    rig.access.set_operator(**LOGIN)
    assert rig.http.post("/login", data=LOGIN | {"password": "wrong"}).status_code == 401
    cookie = rig.http.post("/login", data=LOGIN).headers["set-cookie"]
    assert re.search("HttpOnly.*SameSite=lax", cookie)
    rig.command(action="acknowledge", alert=rig.store.alerts()[0].id, by="Someone else")
    assert rig.store.events("b")[0].by == "Duty engineer"
    assert LOGIN["password"] not in rig.access.path.read_text()
    rig.access.set_operator(LOGIN["name"], "a new password")
    assert rig.http.get("/api/v1/alerts").status_code == 401


def test_a_viewer_only_looks_and_a_new_role_applies_at_once(rig):
    rig.access.set_operator(**LOGIN, title="viewer")
    rig.http.post("/login", data=LOGIN)
    assert rig.http.get("/bridges/b").status_code == 200
    refusal = rig.http.post("/api/v1/bridges/b/rebuild", json={})
    assert (refusal.status_code, refusal.json()["message"]) == (403, "this login may only read")
    assert rig.post(RED).status_code == 403
    for title in ("operator", "engineer"):
        rig.access.set_title(LOGIN["name"], title)
        assert rig.http.post("/api/v1/bridges/b/rebuild", json={}).status_code == 202
    rig.access.set_operator(LOGIN["name"], "a new password")
    assert rig.access.credentials.operators[LOGIN["name"]].title == "engineer"


def test_logging_out_ends_the_session_on_the_server(rig):
    rig.access.set_operator(**LOGIN)
    cookie = rig.http.post("/login", data=LOGIN).headers["set-cookie"].partition(";")[0]
    rig.http.post("/logout")
    assert rig.http.get("/api/v1/alerts", headers={"Cookie": cookie}).status_code == 401


def test_guessing_passwords_is_slowed(rig, monkeypatch):
    monkeypatch.setattr("spanwatch_services.web.access.MAX_FAILURES", 2)
    rig.access.set_operator(**LOGIN)
    tries = [LOGIN | {"name": "nobody"}, LOGIN | {"password": "guess"}, LOGIN]
    assert [rig.http.post("/login", data=data).status_code for data in tries] == [401, 401, 429]


def test_a_login_never_leads_to_another_website(rig):
    rig.access.set_operator(**LOGIN)
    backs = ["//example.invalid", "/\\example.invalid", "https://example.invalid", "/alerts?page=2"]
    places = [rig.http.post("/login", data=LOGIN | {"back": b}).headers["location"] for b in backs]
    assert places == ["/", "/", "/", "/alerts?page=2"]


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://example.invalid"},
        {"Origin": "null"},
        {"Origin": "http://localhost:9"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "example.invalid", "Sec-Fetch-Site": "same-origin"},
        {"X-Forwarded-For": "127.0.0.2"},
    ],
)
def test_another_website_cannot_act_through_a_browser(rig, headers):
    assert rig.post(RED, **headers).status_code == 403
    assert rig.raw().empty
    assert rig.post(RED, Origin="http://localhost").status_code == 200
