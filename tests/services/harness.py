"""The service in this process with no threads, or as a real process; and the servers around it."""

import json
import os
import queue
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pandas as pd
import pytest
from fastapi.testclient import TestClient

from spanwatch.site.file import parse_site
from spanwatch_services.record.following import follow
from spanwatch_services.record.record import Record
from spanwatch_services.runtime.config import Config
from spanwatch_services.runtime.data_folder import DataFolder
from spanwatch_services.runtime.log import entries
from spanwatch_services.runtime.messages import frame_of
from spanwatch_services.serve.service import Service
from spanwatch_services.web.access import Access
from spanwatch_services.web.guard import Guard
from spanwatch_services.web.process import Setting

PATIENCE = 240  # seconds; only a failing test waits this long
_FIRST_PORT = 20_000 + 500 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw20")[2:])
_PORTS = iter(range(_FIRST_PORT, _FIRST_PORT + 500))
SPANWATCH = str(Path(sys.executable).with_name("spanwatch"))
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
SITE = """
[bridge]
id = "b"
name = "Test bridge"

[channels]
joint = { kind = "displacement", unit = "mm", amber = { high = 50 }, red = { high = 100 } }
deck = { kind = "temperature", unit = "°C" }
"""


def need(program):
    found = shutil.which(program, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if not found:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"needs {program}, which .ci/run installs")
    return found


def eventually(check):
    deadline = time.monotonic() + PATIENCE
    while not (result := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def minutes_ago(minutes):
    return pd.Timestamp.now("UTC").floor("s") - pd.Timedelta(minutes=minutes)


def row(moment, **values):
    return {"time": pd.Timestamp(moment).isoformat(), **values}


def free_port():
    """Below those that the system hands out, so that it stays free while its server is down."""
    for port in _PORTS:
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise AssertionError("no port is free")


def spanwatch(*arguments, **options):
    command = [SPANWATCH, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)


class Rig:
    """Nothing happens in the background: `drain` lets the limits and detectors catch up."""

    def __init__(self, path, sites=(SITE,), exposed=False, files=None, **settings):
        path.mkdir(exist_ok=True)
        self.folder, self.config = DataFolder(path), Config.model_validate(settings)
        sites = [parse_site(site) if isinstance(site, str) else site for site in sites]
        self.service = Service(Setting(self.folder, self.config, "http://localhost"), sites, files)
        self.log, self.store = self.service.log, self.service.store
        self.gateway, self.access = self.service.gateway, Access(self.folder.access)
        app = self.service.application(Guard(self.access, exposed))
        self.http = TestClient(app, "http://localhost", follow_redirects=False)
        self.drain()

    def drain(self, consumers=("limits", "detector")):
        for consumer in consumers:
            workers = self.service.limits if consumer == "limits" else self.service.workers
            for bridge, worker in workers.items():
                worker.work(wait=0)
                while self.log.backlog(bridge, consumer) or worker.has_work:
                    worker.work(wait=1)
                worker.work(wait=0)  # which finds nothing, and so says how far it has come

    def post(self, content, bridge="b", **headers):
        body = {"content": content} if isinstance(content, str | bytes) else {"json": content}
        response = self.http.post(f"/api/v1/bridges/{bridge}/readings", headers=headers, **body)
        self.drain()
        return response

    def request_with_detector(self, path, **options):
        """For requests that wait for the detector."""
        answers = []
        caller = threading.Thread(target=lambda: answers.append(self.http.post(path, **options)))
        caller.start()
        while caller.is_alive():
            self.drain()
            caller.join(0.01)
        self.drain()
        return answers[0]

    def command(self, **command):
        return self.request_with_detector("/api/v1/bridges/b/commands", json=command)

    def raw(self, bridge="b"):
        record = Record(f"{self.folder.records}/{bridge}")
        follow(record, entries(self.log, bridge, record.head.offset))
        return pd.concat(frame_of(*table[:3]) for table in record.tables())

    def counts(self, bridge="b"):
        return self.store.state(bridge).status.counts

    def rejects(self, bridge="b"):
        return [rejected for _, rejected in reversed(self.store.rejects(bridge))]


class Server:
    """`spanwatch serve` on a free port of the loopback."""

    def __init__(self, folder, *arguments):
        self.output = folder / "output.txt"
        self.command = [SPANWATCH, "serve", "--port", "0", *map(str, arguments)]
        self.process, self.url = None, None

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        self.kill()
        print(self.output.read_text())

    def start(self):
        with self.output.open("w") as output:
            self.process = subprocess.Popen(self.command, stdout=output, stderr=output)

        def announced():
            assert self.process.poll() is None, self.output.read_text()
            return re.search(r"Console: (\S+) ", self.output.read_text())

        self.url = eventually(announced)[1]
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def get(self, path, **options):
        return httpx.get(self.url + path, timeout=PATIENCE, **options)

    def post(self, path, **options):
        return httpx.post(self.url + path, timeout=PATIENCE, **options)

    def progress(self, bridge):
        """Once the detector has nothing left to do."""

        def idle():
            answer = self.get(f"/api/v1/bridges/{bridge}/progress").json()
            return answer.get("backlog") == 0 and answer

        eventually(idle)
        return eventually(idle)


class Webhook(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Hook)
        self.status, self.arrivals, self.received = 200, queue.SimpleQueue(), []
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def url(self, path, scheme="json"):
        return f"{scheme}://127.0.0.1:{self.server_port}/{path}"

    def titles(self, path):
        return [message["title"] for to, message in self.received if to == f"/{path}"]


class _Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.server.status == 200:
            self.server.received.append((self.path, json.loads(body or "{}")))
            self.server.arrivals.put((time.perf_counter(), self.server.received[-1][1]))
        self.send_response(self.server.status)
        self.end_headers()

    do_GET = do_POST

    def log_message(self, *_):
        pass


@contextmanager
def mosquitto(folder, port, more=""):
    settings = folder / "mosquitto.conf"
    settings.write_text(
        f"listener {port} 127.0.0.1\nallow_anonymous true\nmax_queued_messages 0\n{more}\n"
    )
    process = subprocess.Popen([need("mosquitto"), "-c", settings], stderr=subprocess.DEVNULL)

    def listening():
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        eventually(listening)
        yield
    finally:
        process.kill()
        process.wait()


def site_toml(site):
    """Enough of a simulated site for a site file."""
    bridge = site.bridge.model_dump(mode="json", include={"id", "name", "interval"})
    lines = ["[bridge]", *(f'{key} = "{value}"' for key, value in bridge.items()), "[channels]"]
    for name, channel in site.channels.items():
        keys = [f'{key} = "{getattr(channel, key)}"' for key in ("kind", "unit", "source")]
        keys += [f"red = {{ high = {channel.red.high} }}"] if channel.red.high else []
        lines.append(f"{name} = {{ {', '.join(keys)} }}")
    return "\n".join(lines)
