"""From the console's store through the real Prometheus and Alertmanager to stand-ins for pagers.

Jira is among them if the `prometheus-alertmanager` on the PATH is new enough, as Debian's is not.
"""

import re
import threading
import time
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from deploy.pagers import Pagers
from deploy.servers import CONSOLE_URL, GRAFANA_URL, Alertmanager, Prometheus
from services.harness import Rig, Webhook, eventually, minutes_ago
from services.made_up import changed, ended, made_up, put

OPEN, RESOLVED = True, False


class System(ExitStack):
    """Each alert is named after its channel."""

    def __init__(self, folder, hurried):
        super().__init__()
        self.rig, self.console_is_up = Rig(folder / "data"), True
        console = ThreadingHTTPServer(("127.0.0.1", 0), _Metrics)
        console.system = self
        threading.Thread(target=console.serve_forever, args=[0.02], daemon=True).start()
        self.callback(console.server_close)
        self.callback(console.shutdown)
        self.chat = self.enter_context(Webhook())
        self.pagers = self.enter_context(Pagers(Alertmanager.has_jira()))
        pagers = "".join(map(self.pagers.receivers, ("structural", "sensors", "operations")))
        self.alertmanager = Alertmanager(folder, self.chat.url("to", "http"), None, pagers)
        targets = {"spanwatch": [f"127.0.0.1:{console.server_port}"]}
        self.prometheus = Prometheus(
            folder, targets, self.alertmanager, staleness="5s", hurried=hurried
        )

    def put(self, name, news=True, end=None, **changes):
        times = dict.fromkeys(("onset", "raised"), minutes_ago(120))
        words = {"channels": [name], "summary": f"{name} reached 120 mm."}
        alert = changed(self.rig.store.alert(name) or made_up(name, **times, **words), **changes)
        put(self.rig, ended(alert, when=minutes_ago(0), **end) if end else alert, news=news)

    def end(self, name, cause="back within its limits", withdrawn=False, **changes):
        self.put(name, end={"cause": cause, "withdrawn": withdrawn}, **changes)

    def reaches(self, *expected):
        """Every pager has had just these incidents: their titles, and whether they are open."""

        def states():
            assert not self.pagers.refused
            held = self.pagers.incidents.values()
            found = [sorted((each.title, each.is_open) for each in own) for own in held]
            assert max(map(len, found)) <= len(expected), found
            return found

        eventually(lambda: all(each == sorted(expected) for each in states()))

    def requests(self, title):
        """For each pager, all that it was sent about this incident."""
        held = self.pagers.incidents.values()
        return [each.requests for own in held for each in own if each.title == title]

    def said(self):
        """The summaries that went to chat."""
        messages = [body for path, body in list(self.chat.received) if "watchdog" not in path]
        return {each["annotations"]["summary"] for body in messages for each in body["alerts"]}


class _Metrics(BaseHTTPRequestHandler):
    def do_GET(self):
        system = self.server.system
        text = system.rig.http.get("/metrics").content
        self.send_response(200 if system.console_is_up else 503)
        self.send_header("Content-Type", "text/plain; version=0.0.4")
        self.end_headers()
        self.wfile.write(text)

    def log_message(self, *_):
        pass


@pytest.fixture
def system(tmp_path, hurried):
    with System(tmp_path, hurried) as made:
        made.enter_context(made.alertmanager)
        made.enter_context(made.prometheus)
        yield made
        print(made.pagers.incidents)  # shown if the test fails


@pytest.mark.parametrize("hurried", [["offset"]])
def test_each_alert_and_each_worsening_pages_and_an_end_resolves_only_its_own(system):
    amber, red = "Warning: limit exceeded at b, north", "Critical: limit exceeded at b, south"
    worse = "Critical, and worse: limit exceeded at b, south"
    sensor = "Critical: sensor fault at b, deck"
    brief = "Critical, now over: a limit alert at b, pier"
    system.put("north", severity="warning")
    system.put("south")
    system.put("deck", category="sensor", type="silent")
    system.end("history", news=False)
    system.end("pier")
    others = (sensor, OPEN), (brief, OPEN)
    system.reaches((amber, OPEN), (red, OPEN), *others)

    system.put("south", acknowledged_by="engineer")
    system.put("deck", severity="warning", channels=("mast",), summary="Now only mast is silent.")
    system.end("north")
    system.reaches((amber, RESOLVED), (red, OPEN), *others)
    for title in (red, sensor, brief):
        assert {len(requests) for requests in system.requests(title)} == {1}
    for (request,) in system.requests(red):
        assert f"{CONSOLE_URL}/alerts/south" in request
        known = (CONSOLE_URL, GRAFANA_URL, system.prometheus.url)
        assert all(link.startswith(known) for link in re.findall(r"http://\S+", request))

    system.put("south", stage=1, acknowledged_by=None)
    system.put("north", cleared=None, resolution=None)  # an undo
    others = (amber, RESOLVED), (amber, OPEN), *others
    system.reaches((red, OPEN), (worse, OPEN), *others)

    system.end("south", "its scale was edited", withdrawn=True)
    system.reaches((red, RESOLVED), (worse, RESOLVED), *others)
    for requests in system.requests(worse):
        assert "Withdrawn, not an all-clear" in requests[1]
        assert "its scale was edited" in requests[1]
    assert system.said() == {
        *(amber, red, worse, sensor, brief, "Warning: sensor fault at b, mast"),
        *("Closed: a limit alert at b", "Withdrawn, not an all-clear: a limit alert at b"),
    }
    closed = system.prometheus.query('last_over_time(ALERTS{alertname="AlertClosed"}[1h])')
    assert [each["alert"] for each in closed] == ["north"]


@pytest.mark.parametrize("hurried", [["offset", "for:"]])
def test_no_outage_resolves_an_incident_and_one_that_ended_meanwhile_is_resolved_after(system):
    north, south = (f"Critical: limit exceeded at b, {name}" for name in ("north", "south"))
    down = "Critical: spanwatch is down"
    system.put("north")
    system.put("south")
    system.reaches((north, OPEN), (south, OPEN))
    system.console_is_up = False
    system.reaches((north, OPEN), (south, OPEN), (down, OPEN))

    system.prometheus.stop()  # until Alertmanager takes the alerts to be over, and tries to say so
    eventually(lambda: not system.alertmanager.http.get("/api/v2/alerts").json())
    log = system.alertmanager.folder / "output.txt"
    for name in system.pagers.incidents:
        eventually(lambda name=name: re.search(rf"{name}\[0\].*kept open", log.read_text()))
    time.sleep(1)  # for a request that should not be on its way
    system.reaches((north, OPEN), (south, OPEN), (down, OPEN))

    system.end("south")
    system.console_is_up = True
    system.prometheus.start()
    system.reaches((north, OPEN), (south, RESOLVED), (down, RESOLVED))

    system.alertmanager.stop()
    system.end("north")
    system.alertmanager.start()
    system.reaches((north, RESOLVED), (south, RESOLVED), (down, RESOLVED))
    assert {len(requests) for requests in system.requests(north)} == {2}
