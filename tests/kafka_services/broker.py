"""A real Apache Kafka broker on the loopback."""

import os
import socket
import subprocess
from pathlib import Path

import pytest

from services.harness import eventually, free_port, need

JARS = Path(__file__).parents[2] / ".tools" / "kafka"
USER, PASSWORD = "bridge-office", "only-for-this-test"


class Broker:
    """With a certificate, it also listens on `secure_address`, for SCRAM over TLS."""

    def __init__(self, folder, certificate=None):
        if not JARS.is_dir():
            stop = pytest.fail if os.environ.get("CI") else pytest.skip
            stop("needs Apache Kafka: run `make kafka`, which takes Java 17 and Maven")
        self.folder, self.process = folder, None
        self.port, secure_port, controller = free_port(), free_port(), free_port()
        self.address, self.secure_address = f"127.0.0.1:{self.port}", f"localhost:{secure_port}"
        listeners = [f"PLAINTEXT://{self.address}"]
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@127.0.0.1:{controller}",
            "controller.listener.names": "CONTROLLER",
            "log.dirs": folder / "logs",
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
        }
        if certificate:
            listeners.append(f"SASL_SSL://{self.secure_address}")
            settings |= {
                "listener.security.protocol.map": (
                    "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT"
                ),
                "sasl.enabled.mechanisms": "SCRAM-SHA-512",
                "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": (
                    "org.apache.kafka.common.security.scram.ScramLoginModule required;"
                ),
                "ssl.keystore.type": "PEM",
                "ssl.keystore.location": certificate,
            }
        settings["advertised.listeners"] = ",".join(listeners)
        settings["listeners"] = ",".join([*listeners, f"CONTROLLER://127.0.0.1:{controller}"])
        folder.mkdir(exist_ok=True)
        self._file = folder / "server.properties"
        self._file.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        user = f"SCRAM-SHA-512=[name={USER},password={PASSWORD}]"
        formatting = ["format", "-t", "c3BhbndhdGNoLXRlc3RzMQ", "-c", self._file, "-S", user]
        assert self._java("kafka.tools.StorageTool", *formatting).wait() == 0, self._output()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def start(self):
        self.process = self._java("kafka.Kafka", self._file)

        def listening():
            assert self.process.poll() is None, self._output()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        eventually(listening)
        return self

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def _java(self, *arguments):
        lean = ["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        command = [need("java"), *lean, "-cp", JARS / "*", *arguments]
        with (self.folder / "output.txt").open("a") as output:
            return subprocess.Popen(command, stdout=output, stderr=output)

    def _output(self):
        return (self.folder / "output.txt").read_text()
