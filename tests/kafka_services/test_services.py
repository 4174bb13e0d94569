"""What a publisher and an operator can count on, against a real broker."""

import base64
import json
import shutil
import signal
import subprocess
import sys

import pytest
from kafka import KafkaAdminClient

from kafka_services.broker import PASSWORD, USER, Broker
from kafka_services.deployment import Deployment
from services.harness import SITE, eventually, minutes_ago, need, row
from spanwatch_services.run.detector import DetectorService
from spanwatch_services.runtime.config import Config
from spanwatch_services.runtime.data_folder import DataFolder
from spanwatch_services.runtime.kafka.lanes import KafkaMessage
from spanwatch_services.web.process import Setting

# The program, with a detector that stops at a reading of 13 until a file exists.
HANGING = """
import pathlib, sys, time
from spanwatch_services.cli.app import app
from spanwatch_services.detector.detector import Detector

Detector.stalled_seconds, release, handle = 8, pathlib.Path(sys.argv.pop(1)), Detector.handle

def slowly(self, entry):
    while entry.message.kind == "readings" and 13 in entry.message.grid and not release.exists():
        time.sleep(0.05)
    handle(self, entry)

Detector.handle = slowly
app()
"""
PLAIN = "\nfrom spanwatch_services.cli.app import app; app()"


def reading(minutes, **values):
    return {"time": minutes_ago(minutes).isoformat(), "values": values}


def limit_alerts(console):
    return [a for a in console.http.get("/api/v1/alerts").json() if a["category"] == "limit"]


def test_bad_messages_stop_nothing_and_services_wait_for_the_broker_and_stop_cleanly(tmp_path):
    broker = Broker(tmp_path / "kafka")
    with Deployment(tmp_path, broker, {"b": SITE}) as system:
        services = [*map(system.run, ["gateway", "detector", "console", "limits"])]
        gateway, detector, console, _ = services
        for service in services:
            assert "Kafka" in eventually(service.health)["problems"]
            assert service.http.get("/healthz").status_code == 503
        first = row(minutes_ago(9), joint=1)
        assert gateway.http.post("/api/v1/bridges/b/readings", json=first).status_code == 503

        with broker:
            for service in services:
                service.wait_until_healthy()
            assert gateway.http.post("/api/v1/bridges/b/readings", json=first).status_code == 200
            system.publish("sensors", None, [reading(8, joint=2)])
            system.publish("sensors", "typo", [reading(8, joint=2)])
            system.publish("log", "../b", [b"not ours"])
            system.publish("outputs", "b", [b"not ours"])
            system.publish("sensors", "b", [b"\xff{", reading(7, joint="3"), reading(6, joint=500)])

            [alert] = eventually(lambda: limit_alerts(console))
            assert (alert["severity"], alert["size"]) == ("critical", 500)
            eventually(lambda: len(system.read("dead-letters")) == 6)
            letters = [json.loads(each) for each in system.read("dead-letters")]
            reasons = {base64.urlsafe_b64decode(each["value"]): each["reason"] for each in letters}
            assert reasons[b"\xff{"].startswith("Invalid JSON")
            assert sum("the key must be a bridge's id" in each["reason"] for each in letters) == 2
            assert sum(gateway.metric("spanwatch_dead_letters_total").values()) == 4
            eventually(
                lambda: "joint: give a number" in console.http.get("/api/v1/bridges/b/rejects").text
            )

            order = {"action": "acknowledge", "alert": alert["id"], "by": "Ops"}
            assert console.http.post("/api/v1/bridges/b/commands", json=order).is_success
            eventually(lambda: limit_alerts(console)[0]["acknowledged_by"] == "Ops")
            rebuild = console.http.post("/api/v1/bridges/b/rebuild", json={"by": "Ops"}).json()
            progress = "/api/v1/bridges/b/progress"
            eventually(lambda: console.http.get(progress).json()["offset"] >= rebuild["offset"])
            assert [(a["id"], a["cleared"]) for a in limit_alerts(console)] == [(alert["id"], None)]

            (tmp_path / "sites" / "c.toml").write_text(SITE.replace('"b"', '"c"'), "utf-8")
            eventually(lambda: console.http.get("/api/v1/bridges/c").is_success)

            for service in services:
                service.process.send_signal(signal.SIGTERM)
            assert [service.process.wait() for service in services] == [0, 0, 0, 0]
            assert not any("Traceback" in service.output.read_text() for service in services)
            saved = max(int(path.stem) for path in tmp_path.glob("data/snapshots/*/b/*.zip"))
            assert saved == rebuild["offset"]

            admin = KafkaAdminClient(bootstrap_servers=broker.address)
            group = f"{system.prefix}.detector"
            assert admin.describe_groups([group])[group]["members"] == []
            detector.start().wait_until_healthy()
            admin.delete_topics([f"{system.prefix}.log"])
            admin.close()
            eventually(lambda: "empty data folder" in str(detector.health()))


def test_a_long_refit_keeps_its_worker_in_the_group_and_a_stall_fails_its_health(broker, tmp_path):
    sites = {"b": SITE, "c": SITE.replace('"b"', '"c"')}
    with Deployment(tmp_path, broker, sites, partitions=1) as system:
        detector = system.run("detector", [sys.executable, "-c", HANGING, tmp_path / "release"])
        gateway, console, limits = map(system.run, ["gateway", "console", "limits"])
        for service in (detector, gateway, console, limits):
            service.wait_until_healthy()
        admin, group = (
            KafkaAdminClient(bootstrap_servers=broker.address),
            f"{system.prefix}.detector",
        )
        members = admin.describe_groups([group])[group]["members"]
        system.publish("sensors", "b", [reading(5, joint=13)])
        eventually(lambda: "on one message" in str(detector.health()))  # for longer than a session
        assert detector.http.get("/healthz").status_code == 503

        system.publish("sensors", "c", [reading(4, joint=500)])  # which shares the partition
        assert [alert["bridge"] for alert in eventually(lambda: limit_alerts(console))] == ["c"]
        system.publish("sensors", "b", [reading(3, joint=500)])  # behind the stalled message
        eventually(lambda: len(limit_alerts(console)) == 2)
        told = limit_alerts(console)
        assert admin.describe_groups([group])[group]["members"] == members
        admin.close()
        (tmp_path / "release").touch()
        detector.wait_until_healthy()
        eventually(lambda: not any(detector.metric("spanwatch_consumer_lag").values()))
        eventually(lambda: not console.http.get("/api/v1/bridges/b/progress").json()["backlog"])
        assert limit_alerts(console) == told


def test_the_console_fails_without_the_limits_and_their_alerts_outlast_lost_snapshots(
    broker, tmp_path
):
    impatient = f"from spanwatch_services.run import console; console.UNCHECKED_SECONDS = 3{PLAIN}"
    with Deployment(tmp_path, broker, {"b": SITE}, partitions=1) as system:
        gateway, console = (
            system.run("gateway"),
            system.run("console", [sys.executable, "-c", impatient]),
        )
        eventually(lambda: "limits" in console.health().get("problems", {}))
        assert console.health()["status"] == "failing"
        limits = system.run("limits")
        for service in (gateway, limits, console):
            service.wait_until_healthy()

        def post(minutes, joint):
            sent = [row(minutes_ago(minutes), joint=joint)]
            gateway.http.post("/api/v1/bridges/b/readings", json=sent).raise_for_status()

        post(50, 120)
        [alert] = eventually(lambda: limit_alerts(console))
        order = {"action": "acknowledge", "alert": alert["id"], "by": "Ops"}
        assert console.http.post("/api/v1/bridges/b/commands", json=order).is_success
        eventually(lambda: not any(limits.metric("spanwatch_consumer_lag").values()))
        limits.kill()
        shutil.rmtree(tmp_path / "data" / "snapshots", ignore_errors=True)
        post(40, 121)
        limits.start()
        eventually(lambda: limit_alerts(console)[0]["size"] == 121)
        assert [(a["id"], a["acknowledged_by"]) for a in limit_alerts(console)] == [
            (alert["id"], "Ops")
        ]
        post(30, 300)
        eventually(lambda: limit_alerts(console)[0]["acknowledged_by"] is None)


@pytest.mark.parametrize(("key", "lane"), [("सेतु", "सेतु"), ("b", "b"), ("../b", ""), ("", "")])
def test_the_detector_takes_every_id_that_a_site_file_may_have(tmp_path, key, lane):
    service = DetectorService(Setting(DataFolder(tmp_path), Config(), ""))
    record = KafkaMessage("log", service.cluster.partition(key), 0, 0, key, b"")
    assert service.lane_of(record) == lane


@pytest.fixture
def certificate(tmp_path):
    key, public = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext"
    names = ["subjectAltName=DNS:localhost", "-keyout", key, "-out", public]
    subprocess.run([need("openssl"), *request.split(), *names], check=True, capture_output=True)
    key.write_text(key.read_text() + public.read_text())
    return key


def test_tls_and_sasl_work_and_a_wrong_password_is_named_but_never_shown(tmp_path, certificate):
    secure = f'tls = true\nca_file = "certificate.pem"\nusername = "{USER}"\npassword = "wrong-one"'
    with (
        Broker(tmp_path / "kafka", certificate) as broker,
        Deployment(tmp_path, broker, {"b": SITE}, secure, address=broker.secure_address) as system,
    ):
        refused = system.run("detector")
        problem = eventually(lambda: "Authentication" in str(refused.health()) and refused.health())
        assert problem["status"] == "failing"
        refused.kill()
        assert "wrong-one" not in refused.output.read_text() + str(problem)

        settings = tmp_path / "settings.toml"
        settings.write_text(settings.read_text().replace("wrong-one", PASSWORD))
        services = [system.run(name) for name in ("gateway", "limits", "console")]
        console = [service.wait_until_healthy() for service in services][-1]
        system.publish("sensors", "b", [reading(1, joint=500)])
        assert eventually(lambda: limit_alerts(console))[0]["size"] == 500
