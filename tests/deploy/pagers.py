"""Stand-ins for the APIs that Alertmanager calls, which keep incidents as their docs describe.

At each, a trigger whose key has an open incident is added to that and pages nobody, whether or not
it was acknowledged. Any other opens one. Resolving a key with no open incident does nothing.
"""

import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Incident:
    key: str
    title: str
    requests: list[str] = field(default_factory=list)
    is_open: bool = True


class Pagers(ThreadingHTTPServer):
    def __init__(self, with_jira):
        super().__init__(("127.0.0.1", 0), _Handler)
        names = ["pagerduty", "opsgenie", "victorops", *(["jira"] if with_jira else [])]
        self.incidents, self.refused = {name: [] for name in names}, []
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def receivers(self, audience):
        """Its part of a receivers.toml."""
        url = f"http://127.0.0.1:{self.server_port}"
        settings = {
            "pagerduty": f'url = "{url}/pagerduty/v2/enqueue"\nrouting_key = "k"',
            "opsgenie": f'api_url = "{url}/opsgenie/"\napi_key = "k"',
            "victorops": f'api_url = "{url}/victorops/"\napi_key = "k"\nrouting_key = "r"',
            "jira": f'api_url = "{url}/jira/rest/api/2/"\napi_type = "cloud"\nproject = "B"\n'
            'issue_type = "Task"\nresolve_transition = "Done"',
        }
        return "".join(f"[[{audience}.{n}_configs]]\n{settings[n]}\n" for n in self.incidents)

    def pagerduty(self, _method, path, body):
        """Events API v2."""
        key, payload = body["dedup_key"], body["payload"]
        assert (path, body["routing_key"]) == ("v2/enqueue", "k")
        assert len(key) <= 255
        if body["event_action"] == "resolve":
            return self._resolve("pagerduty", key, {})  # it shows no payload
        assert body["event_action"] == "trigger"
        assert 0 < len(payload["summary"]) <= 1024
        assert payload["source"]
        assert payload["severity"] in ("critical", "error", "warning", "info")
        return self._trigger("pagerduty", key, payload["summary"], body)

    def opsgenie(self, _method, path, body):
        """Alert API."""
        assert len(body["source"]) <= 100
        if closing := re.fullmatch(r"v2/alerts/(\w+)/close\?identifierType=alias", path):
            return self._resolve("opsgenie", closing[1], body)
        assert path == "v2/alerts"
        assert 0 < len(body["message"]) <= 130
        assert len(body["alias"]) <= 512
        return self._trigger("opsgenie", body["alias"], body["message"], body)

    def victorops(self, _method, path, body):
        """Splunk On-Call's REST endpoint."""
        assert path == "k/r"
        if body["message_type"] == "RECOVERY":
            return self._resolve("victorops", body["entity_id"], body)
        assert body["message_type"] == "CRITICAL"
        return self._trigger("victorops", body["entity_id"], body["entity_display_name"], body)

    def jira(self, method, path, body):
        """Jira Cloud, which has no keys of its own: Alertmanager searches for a label."""
        issues = self.incidents["jira"]
        if path == "rest/api/3/search/jql":
            assert "statusCategory != Done" in body["jql"]
            fields = {"status": {"statusCategory": {"key": "new"}}}
            found = [n for n, i in enumerate(issues) if i.is_open and i.key in body["jql"]]
            return {"issues": [{"key": f"B-{n}", "fields": fields} for n in found]}
        if (method, path) == ("POST", "rest/api/2/issue"):
            (label,), summary = body["fields"]["labels"], body["fields"]["summary"]
            assert 0 < len(summary) <= 255
            issues.append(Incident(label, summary, [json.dumps(body)]))
            return {}
        number, transitions = re.fullmatch(
            r"rest/api/2/issue/B-(\d+)(/transitions)?", path
        ).groups()
        issue = issues[int(number)]
        if method == "GET":
            return {"transitions": [{"id": "31", "name": "Done"}]}
        if transitions:
            assert body["transition"]["id"] == "31"
            issue.is_open = False
        else:
            issue.requests.append(json.dumps(body))
        return {}

    def _open(self, name, key):
        return [each for each in self.incidents[name] if each.key == key and each.is_open]

    def _trigger(self, name, key, title, body):
        if not self._open(name, key):
            self.incidents[name].append(Incident(key, title))
        self._open(name, key)[0].requests.append(json.dumps(body))
        return {}

    def _resolve(self, name, key, body):
        for incident in self._open(name, key):
            incident.requests.append(json.dumps(body))
            incident.is_open = False
        return {}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        _, name, path = self.path.split("/", 2)
        try:
            status, answer = 202, getattr(self.server, name)(self.command, path, body)
        except (AssertionError, KeyError, AttributeError) as error:
            status, answer = 400, {}
            self.server.refused.append((self.path, body, error))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_GET = do_PUT = do_POST

    def log_message(self, *_):
        pass
