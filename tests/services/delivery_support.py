"""Made-up alerts, and local stand-ins for those who receive them."""

import json
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from apprise import NotifyBase
from apprise.plugins import jira, opsgenie, pagerduty, splunk

from services.harness import PATIENCE, free_port


@contextmanager
def later(seconds):
    now = time.time() + seconds
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "time", lambda: now)
        yield


@contextmanager
def notifying(rig):
    """With the notifier's own jobs running, and no others."""
    rig.service.front.notifier.start(rig.service)
    try:
        yield
    finally:
        assert rig.service.jobs.stop(PATIENCE)


class StandIn(ThreadingHTTPServer):
    """`answer` gives the status for a request. A redirect leads to a login page."""

    def __init__(self, answer=lambda request: 200):
        super().__init__(("127.0.0.1", 0), _Request)
        self.answer, self.requests, self.taken = answer, [], []
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def url(self, path="", scheme="json"):
        return f"{scheme}://127.0.0.1:{self.server_port}/{path}"

    @property
    def titles(self):
        return [message["title"] for message in self.taken]


class _Request(BaseHTTPRequestHandler):
    def do_POST(self):
        self.json = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        self.server.requests.append(self.json)
        status = 200 if self.path == "/login" else self.server.answer(self)
        if status < 300:
            self.server.taken.append(self.json)
        self.send_response(status)
        self.send_header("Location", "/login")
        self.end_headers()
        self.wfile.write(b'{"requestId": "not-the-id-of-an-alert"}')

    do_GET = do_POST

    def log_message(self, *_):
        pass


@dataclass
class Incident:
    key: str
    title: str
    responders: list
    is_open: bool = True
    log: list = field(default_factory=list)


class Pagers:
    """As their manuals have it: a trigger pages only if no incident with its key is open."""

    def __init__(self, server, patch):
        self.incidents = []
        server.answer, base = self._answer, server.url("", "http")
        for lookup, path in (
            (pagerduty.PAGERDUTY_API_LOOKUP, "pagerduty/v2/enqueue"),
            (opsgenie.OPSGENIE_API_LOOKUP, "genie/v2/alerts"),
            (jira.JIRA_API_LOOKUP, "genie/v2/alerts"),
        ):
            for region in lookup:
                patch.setitem(lookup, region, base + path)
        patch.setattr(splunk.NotifySplunk, "notify_url", base + "splunk/{apikey}/{routing_key}")
        patch.setattr(NotifyBase, "request_rate_per_sec", 0)

    @property
    def open(self):
        return [incident.title for incident in self.incidents if incident.is_open]

    def _answer(self, request):
        return getattr(self, f"_{request.path.split('/')[1]}")(request, request.json)

    def _pagerduty(self, _, event):
        key = event.get("dedup_key") or f"random {len(self.incidents)}"
        if event["routing_key"] != "routing" or len(key) > 255:
            return 400
        if event["event_action"] == "resolve":
            self._resolve(key, "")
        elif len(summary := event["payload"]["summary"]) > 1024:
            return 400
        else:
            self._trigger(key, summary.splitlines()[0], summary)
        return 202

    def _genie(self, request, body):
        if request.headers["Authorization"] != "GenieKey secret":
            return 401
        url = urlsplit(request.path)
        if url.path.endswith("/close"):  # an unknown alert is also answered with 202
            if parse_qs(url.query).get("identifierType") == ["alias"]:
                self._resolve(unquote(url.path.split("/")[-2]), body["note"])
        elif len(body["message"]) > 130:
            return 422
        else:
            key = body.get("alias") or f"random {len(self.incidents)}"
            self._trigger(key, body["message"], body["description"], body.get("responders"))
        return 202

    def _splunk(self, _, body):
        if body["message_type"] == "CRITICAL":
            self._trigger(body["entity_id"], body["entity_display_name"], body["state_message"])
        elif body["message_type"] == "RECOVERY":
            self._resolve(body["entity_id"], body["state_message"])
        return 200

    def _trigger(self, key, title, text, responders=None):
        if not self._find(key):
            self.incidents.append(Incident(key, title, responders or []))
        self._find(key).log.append(text)

    def _resolve(self, key, text):
        if incident := self._find(key):
            incident.is_open = False
            incident.log.append(text)

    def _find(self, key):
        return next((each for each in self.incidents if each.is_open and each.key == key), None)


class MailServer:
    """A real SMTP server, which refuses mail for anyone named gone."""

    def __init__(self):
        self.port, self.received, self.logins = free_port(), [], []
        options = {"authenticator": self._log_in, "auth_require_tls": False}
        self._controller = Controller(self, "127.0.0.1", self.port, ready_timeout=60, **options)

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()

    def url(self, options, login=""):
        return f"mailto://{login}127.0.0.1:{self.port}?from=spanwatch@example.org&{options}"

    def _log_in(self, server, session, envelope, mechanism, login):
        self.logins.append((login.login.decode(), login.password.decode()))
        return AuthResult(success=True)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("gone@"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        subject = message_from_bytes(envelope.content, policy=policy.default)["Subject"]
        self.received += [(address, subject) for address in envelope.rcpt_tos]
        return "250 OK"
