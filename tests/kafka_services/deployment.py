"""`spanwatch run` processes around a broker, and an SHM system that publishes to it."""

import json
import secrets
import subprocess

import httpx
import numpy as np
from kafka import KafkaConsumer, KafkaProducer, TopicPartition

from services.harness import PATIENCE, SPANWATCH, eventually, free_port


class Running:
    """One service, which keeps its port when it is started again."""

    def __init__(self, folder, command):
        port = free_port()
        self.command, self.address = [*command, "--port", str(port)], f"127.0.0.1:{port}"
        self.output, self.process = folder / f"{command[-1]}-{port}.txt", None
        self.http = httpx.Client(base_url=f"http://{self.address}", timeout=PATIENCE)

    def start(self):
        with self.output.open("a") as output:
            self.process = subprocess.Popen(self.command, stdout=output, stderr=output)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def health(self):
        """The answer of /healthz, or {} while nothing listens."""
        assert self.process.poll() is None, self.output.read_text()
        try:
            return self.http.get("/healthz").json()
        except httpx.TransportError:
            return {}

    def wait_until_healthy(self):
        eventually(lambda: self.health().get("status") == "ok")
        return self

    def metric(self, name):
        """Its values, by their labels as written."""
        lines = [line for line in self.http.get("/metrics").text.splitlines() if "{" in line]
        pairs = [line.removeprefix(name).rsplit(" ", 1) for line in lines if line.startswith(name)]
        return {labels: float(value) for labels, value in pairs}


class Deployment:
    def __init__(self, folder, broker, sites, settings="", partitions=4, address=None):
        """`sites` gives each bridge's site file; `settings` follows the keys of [kafka]."""
        self.folder, self.broker, self.prefix = folder, broker, f"t{secrets.token_hex(4)}"
        self.services, self.partitions, self._producer = [], partitions, None
        (folder / "sites").mkdir()
        for bridge, text in sites.items():
            (folder / "sites" / f"{bridge}.toml").write_text(text, "utf-8")
        (folder / "settings.toml").write_text(f"""
            settle = "1s"
            grace = "1d"
            [kafka]
            brokers = ["{address or broker.address}"]
            prefix = "{self.prefix}"
            partitions = {partitions}
            session = "6s"
            {settings}
        """)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        for service in self.services:
            service.kill()
            if failure:
                print(f"--- {service.output.name}\n{service.output.read_text()[-6000:]}")
        if self._producer:
            self._producer.close(timeout=1)

    def run(self, name, program=(SPANWATCH,)):
        paths = {"--data": "data", "--config": "settings.toml", "--site": "sites"}
        options = [f"{option}={self.folder / path}" for option, path in paths.items()]
        self.services.append(Running(self.folder, [*program, "run", *options, name]))
        return self.services[-1].start()

    def publish(self, topic, key, messages):
        self._producer = self._producer or KafkaProducer(
            bootstrap_servers=self.broker.address, reconnect_backoff_max_ms=500, linger_ms=5
        )
        values = [
            each if isinstance(each, bytes) else json.dumps(each).encode() for each in messages
        ]
        key = key and key.encode()
        for sent in [self._producer.send(f"{self.prefix}.{topic}", each, key) for each in values]:
            sent.get(PATIENCE)

    def read(self, topic):
        """The values that a topic holds now."""
        consumer = KafkaConsumer(bootstrap_servers=self.broker.address)
        partitions = [TopicPartition(f"{self.prefix}.{topic}", n) for n in range(self.partitions)]
        consumer.assign(partitions)
        consumer.seek_to_beginning()
        values, total = [], sum(consumer.end_offsets(partitions).values())
        while len(values) < total:
            values += [each.value for some in consumer.poll(100).values() for each in some]
        consumer.close()
        return values


def blocks(frame, rows):
    """Messages of so many rows each."""
    for start in range(0, len(frame), rows):
        part = frame.iloc[start : start + rows]
        values = {name: np.where(part[name].isna(), None, part[name]).tolist() for name in part}
        yield {"time": [time.isoformat() for time in part.index], "values": values}


def by_topic(frame, site):
    thermal = [name for name in frame if site.channels[name].kind == "temperature"]
    return {"sensors": frame.drop(columns=thermal), "temperatures": frame[thermal]}
