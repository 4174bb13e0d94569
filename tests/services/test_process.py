"""`spanwatch serve` as a process, with the real clients and servers around it."""

import json
import resource
import ssl
import subprocess
import sys

import pytest
from influxdb_client import InfluxDBClient, Point
from influxdb_client.client.write_api import SYNCHRONOUS
from paho.mqtt import publish

from services.harness import (
    SITE,
    Server,
    eventually,
    free_port,
    minutes_ago,
    mosquitto,
    need,
    row,
    spanwatch,
)
from spanwatch_services.gateway.mqtt import Subscriber
from spanwatch_services.runtime.config import Broker
from spanwatch_services.web.access import Access

READINGS = "/api/v1/bridges/b/readings"


@pytest.fixture
def arguments(tmp_path):
    (tmp_path / "site.toml").write_text(SITE, "utf-8")
    return "--site", tmp_path / "site.toml", "--data", tmp_path / "data"


def test_a_data_folder_serves_one_process_which_saves_its_state_when_stopped(tmp_path, arguments):
    with Server(tmp_path, *arguments) as server:
        second = spanwatch("serve", "--port", "0", *arguments)
        assert second.returncode == 1
        assert "another `spanwatch serve` is using it" in second.stderr
        offset = server.post(READINGS, json=[row(minutes_ago(0), joint=1)]).json()["offset"]
        server.progress("b")
        server.process.terminate()
        assert server.process.wait() == 0
    assert (tmp_path / "data" / "snapshots" / "b" / f"{offset:015}.zip").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's files")
def test_what_was_acknowledged_survives_a_disk_that_takes_no_more(tmp_path, arguments):
    rows = [row(minutes_ago(10_000 - 10 * n), joint=n / 100, deck=1) for n in range(400)]
    with Server(tmp_path, *arguments) as server:
        server.post(READINGS, json=rows[:2])
        server.progress("b")
        unlimited = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (300_000, unlimited[1]))
        taken = 2
        while (answer := server.post(READINGS, json=rows[taken])).status_code == 200:
            taken += 1
        assert (answer.status_code, answer.headers["Retry-After"]) == (503, "5")
        assert server.get("/healthz").status_code == 503
        assert "cannot write" in server.get("/bridges/b").text

        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, unlimited)
        assert server.post(READINGS, json=rows[taken]).status_code == 200
        assert server.progress("b")["counts"] == {"readings": 2 * (taken + 1)}
        server.kill()
        results = server.start().get("/api/v1/bridges/b/results?channel=joint").json()
        assert [each["value"] for each in results] == [n / 100 for n in range(taken)]


def test_influxdbs_own_client_writes_over_https_with_a_token(tmp_path, arguments):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = [need("openssl"), *request.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    token = spanwatch("access", "token", "telegraf", "--data", tmp_path / "data").stdout.strip()
    reader = Access(tmp_path / "data" / "access.json").add_token("reader", "read")
    with Server(tmp_path, *arguments, "--certificate", certificate, "--key", key) as server:
        options = {"org": "any", "enable_gzip": True, "ssl_ca_cert": str(certificate)}
        with InfluxDBClient(server.url, token, timeout=120_000, **options) as client:
            point = Point("logger").tag("host", "pier 1").field("joint", 120).time(minutes_ago(0))
            client.write_api(SYNCHRONOUS).write("b", record=point)
        trust = ssl.create_default_context(cafile=certificate)
        options = {"verify": trust, "headers": {"Authorization": f"Bearer {reader}"}}
        alerts = eventually(lambda: server.get("/api/v1/alerts", **options).json())
    assert (server.url[:6], alerts[0]["size"]) == ("https:", 120)
    assert token not in server.output.read_text()


def test_send_lists_past_alerts_and_older_history_is_judged_unasked(tmp_path, arguments, webhook):
    for day, peak in ((1, 2), (2, 120)):
        lines = [f"2024-01-0{day} {n:02}:00,{peak if n == 3 else n / 8},{n / 4}" for n in range(24)]
        (tmp_path / f"{day}.csv").write_text("\n".join(["time,joint,deck", *lines]))
    with Server(tmp_path, *arguments, "--notify", webhook.url("duty")) as server:
        recent = spanwatch("send", tmp_path / "2.csv", "--url", server.url).stderr
        assert "48 values of b are stored" in recent
        assert "over, limit: joint reached 120 mm" in recent
        older = spanwatch("send", tmp_path / "1.csv", "--url", server.url).stderr
        assert "48 values of b are stored" in older
        results = server.get("/api/v1/bridges/b/results?channel=joint").json()
        assert results[0]["time"].startswith("2024-01-01T00:00")
        assert spanwatch("rebuild", "--url", server.url).returncode == 0
        assert server.get("/api/v1/bridges/b/results?channel=joint").json() == results
    assert not [title for title in webhook.titles("duty") if "limit" in title]


def test_mqtt_maps_topics_and_reconnects_to_a_broker_that_restarts(rig, tmp_path):
    port, topics = free_port(), [{"topic": "shm/{bridge}/{channel}"}]
    subscriber = Subscriber(Broker(host="127.0.0.1", port=port, topics=topics), rig.gateway, "test")

    def send(topic, payload):
        publish.single(topic, payload, qos=1, hostname="127.0.0.1", port=port)

    def connected():
        try:
            subscriber.check()
        except Exception:
            return False
        return True

    subscriber.start()  # before its broker is up
    try:
        with mosquitto(tmp_path, port):
            eventually(connected)
            send("shm/nowhere/joint", "1")
            send("shm/b/joint", "{broken")
            send("shm/b/joint", json.dumps(row(minutes_ago(10), value=1.5)))
            eventually(lambda: len(rig.raw()) == 1)
        eventually(lambda: not connected())
        with mosquitto(tmp_path, port):
            eventually(connected)
            send("shm/b/joint", "2.5")
            eventually(lambda: len(rig.raw()) == 2)
    finally:
        subscriber.stop()
    subscriber.take("shm/b/joint", b"3.5", retained=True)  # of unknown age
    rig.drain()
    assert rig.raw()["joint"].tolist() == [1.5, 2.5]
    assert [each.content for each in rig.rejects()] == ["{broken", "3.5"]


def test_the_demo_serves_simulated_bridges_and_cleans_up(tmp_path, monkeypatch):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))
    with Server(tmp_path, "--demo") as server:
        eventually(lambda: "Simulated viaduct" in server.get("/").text)
        server.process.terminate()
        assert server.process.wait() == 0
    assert list((tmp_path / "temporary").iterdir()) == []
