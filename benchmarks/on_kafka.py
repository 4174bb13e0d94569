"""Time the services on a real broker (`make kafka`): intake beside a plain Faust agent,
two detectors against one, and a red limit during a rebuild. The bridges are simulated.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from functools import partial
from itertools import islice
from pathlib import Path
from subprocess import check_output

import httpx
import pandas as pd
import serve

from spanwatch.formats.plain_csv import csv_chunks
from spanwatch.simulate import simulate
from spanwatch_services.runtime.config import load_config
from spanwatch_services.runtime.kafka.cluster import Cluster
from spanwatch_services.runtime.log import Unavailable

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from kafka_services.broker import Broker
from kafka_services.deployment import Deployment, blocks, by_topic
from services.harness import Server, Webhook, eventually, site_toml

LEARNT_DAYS, TRIALS = 90, 200
PEER_MESSAGES = 200_000
# The peer: it decodes and validates one reading a message, and stores nothing.
PEER = """
import asyncio, datetime, sys, time
import faust, pydantic

class Reading(pydantic.BaseModel):
    time: datetime.datetime
    channel: str
    value: float

async def main(broker, topic, count, folder):
    app = faust.App("peer", broker=f"kafka://{broker}", value_serializer="raw", web_enabled=False,
                    topic_allow_declare=False, topic_disable_leader=True, datadir=folder)
    done = asyncio.Event()

    @app.agent(app.topic(topic))
    async def validate(stream):
        async for number, value in stream.enumerate(1):
            Reading.model_validate_json(value)
            if number == 1:
                began = time.perf_counter()
            if number == int(count):
                print(number / (time.perf_counter() - began), flush=True)
                done.set()

    await app.start()
    await done.wait()
    await app.stop()

asyncio.run(main(*sys.argv[1:]))
"""


def connected(system: Deployment) -> Cluster:
    config = load_config(system.folder / "settings.toml")
    cluster = Cluster(config.kafka, config.retention)
    eventually(
        lambda: _succeeds(cluster.connect) and _succeeds(lambda: cluster.progress("gateway"))
    )
    return cluster


def seconds_to_drain(cluster: Cluster, group: str) -> float:
    """From when the gateway has its partitions, until it and the group have committed all."""

    def lag() -> int:
        groups = dict.fromkeys(["gateway", group])
        return sum(each.lag for name in groups for each in cluster.progress(name).values())

    eventually(lambda: cluster.assigned("gateway") and lag())
    began = time.perf_counter()
    while lag():
        time.sleep(0.2)
    return time.perf_counter() - began


def on_one_core(start):
    """The process that it starts gets a core; the broker and the sender have the other."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        return start()
    finally:
        os.sched_setaffinity(0, cores)


def http_rate(url: str, readings: pd.DataFrame) -> float:
    parts = [readings.iloc[row : row + 1000] for row in range(0, len(readings), 1000)]
    bodies = [b"".join(chunk for _, chunk in csv_chunks(part)) for part in parts]
    with httpx.Client(base_url=url, timeout=600) as http:
        began = time.perf_counter()
        for body in bodies:
            http.post("/api/v1/bridges/simulated/readings", content=body).raise_for_status()
    return readings.size / (time.perf_counter() - began)


def time_intake(broker: Broker, folder: Path) -> None:
    bridge, rates = simulate(responses=150, thermometers=29, days=365), {}
    readings = bridge.readings.round(4)
    with Deployment(folder, broker, {"simulated": site_toml(bridge.site)}) as system:
        cluster = connected(system)
        reading = {"time": "2024-01-31T14:30:00Z", "channel": "joint_1", "value": 12.4}
        system.publish("inspections", "simulated", [json.dumps(reading).encode()] * PEER_MESSAGES)
        given = [broker.address, cluster.name("inspections"), str(PEER_MESSAGES), folder]
        peer = float(on_one_core(lambda: check_output([sys.executable, "-c", PEER, *given])))

        for topic, part in by_topic(readings, bridge.site).items():
            system.publish(topic, "simulated", blocks(part, 250))
        gateway = on_one_core(lambda: system.run("gateway"))
        rates["Kafka, in blocks"] = readings.size / seconds_to_drain(cluster, "gateway")
        rates["HTTP to the gateway"] = http_rate(f"http://{gateway.address}", readings)
        gateway.process.terminate()
        gateway.process.wait()

        cells = readings.iloc[:600].stack()
        singles = [{"time": t.isoformat(), "values": {name: v}} for (t, name), v in cells.items()]
        system.publish("sensors", "simulated", singles)
        on_one_core(gateway.start)
        rates["Kafka, a message a reading"] = len(singles) / seconds_to_drain(cluster, "gateway")

    server = Server(folder, "--site", folder / "sites", "--data", folder / "served")
    try:
        on_one_core(server.start).progress("simulated")
        time.sleep(5)  # for its warm-up
        rates["HTTP to serve, while it learns"] = http_rate(server.url, readings)
    finally:
        server.kill()
    print(f"A Faust agent that validates a message a reading: {peer:,.0f} values/s")
    for way, rate in rates.items():
        print(f"{way}: {rate:,.0f} values/s, {rate / peer:.1f} times the peer")


def time_detectors(broker: Broker, folder: Path, count: int) -> float:
    """Eight bridges, two to a partition."""
    bridge = simulate(responses=12, thermometers=4, days=90)
    text = site_toml(bridge.site)
    with Deployment(folder, broker, {}) as system:
        cluster, names = connected(system), [f"bridge-{number}" for number in range(100)]
        chosen = [[name for name in names if cluster.partition(name) == n][:2] for n in range(4)]
        for name in [name for pair in chosen for name in pair]:
            (folder / "sites" / f"{name}.toml").write_text(text.replace('"simulated"', f'"{name}"'))
            system.publish("sensors", name, blocks(bridge.readings, 1000))
        for detector in [system.run("detector") for _ in range(count)]:
            detector.wait_until_healthy()
        time.sleep(5)  # for their warm-up
        system.run("gateway")
        seconds = seconds_to_drain(cluster, "detector")
    print(f"{count} detector(s): {seconds:.1f} s")
    return seconds


def time_red_limits(broker: Broker, folder: Path) -> None:
    """The broker and four services share the machine, and the detector takes a whole core."""
    now = pd.Timestamp.now("UTC").floor("10min")
    text, readings, trials = serve.limited_bridge(now, LEARNT_DAYS, 2 * TRIALS)
    with (
        Webhook() as hook,
        Deployment(folder, broker, {"simulated": text}, serve.route_to(hook)) as system,
    ):
        settings = folder / "settings.toml"
        settings.write_text('max_ahead = "365d"' + settings.read_text())
        services = [system.run(name) for name in ("gateway", "limits", "detector", "console")]
        gateway, _, _, console = [service.wait_until_healthy() for service in services]
        end, http = serve.send_history(gateway.http, readings[:now]), console.http
        while http.get(f"{serve.API}/progress").json().get("offset", -1) < end:  # 404 at first
            time.sleep(1)

        def to_topic(row: pd.DataFrame):
            return partial(system.publish, "sensors", "simulated", [*blocks(row, 1)])

        for way, post in (("HTTP", serve.by_http(gateway.http)), ("topic", to_topic)):
            end = http.post(f"{serve.API}/rebuild", json={"by": "Benchmark"}).json()["offset"]
            when = f"by {way} during a rebuild"
            serve.time_while_behind(http, hook, islice(trials, TRIALS), end, when, post)


def _succeeds(call) -> bool:
    try:
        call()
    except Unavailable:
        return False
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["intake", "detectors", "limits"])
    only = parser.parse_args().only
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as temporary, Broker(Path(temporary, "kafka")) as broker:

        def folder() -> Path:
            return Path(tempfile.mkdtemp(dir=temporary))

        if only in (None, "intake"):
            time_intake(broker, folder())
        if only in (None, "limits"):
            time_red_limits(broker, folder())
        if only in (None, "detectors"):
            one, two = (time_detectors(broker, folder(), count) for count in (1, 2))
            print(f"Two detectors are {one / two:.2f} times as fast as one")


if __name__ == "__main__":
    main()
