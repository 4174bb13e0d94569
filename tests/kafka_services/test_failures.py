"""Eight bridges on two detectors, while every part of the system fails in turn."""

import json
import sys
import time
from itertools import pairwise

import numpy as np
import pandas as pd

from deploy.servers import Influx
from kafka_services.deployment import Deployment, blocks, by_topic
from services.harness import eventually, site_toml
from spanwatch import Monitor
from spanwatch.condition.simulate import simulate_inspections
from spanwatch.simulate import simulate
from spanwatch.site.file import parse_site

BRIDGES, DAYS = 8, 90
FACTS = ("category", "type", "severity", "channels", "onset", "raised", "cleared", "size")
# The usual command, but a revision stalls after its first piece while the file "slow" exists.
SLOW_REVISIONS = """
import pathlib, sys, time
from spanwatch_services.cli.app import app
from spanwatch_services.detector.judge import Judge
flag, revise = pathlib.Path(sys.argv[2].partition("=")[2]).with_name("slow"), Judge.revise
def slowly(self, *arguments):
    while self.revision and flag.exists():
        time.sleep(0.1)
    return revise(self, *arguments)
Judge.revise = slowly
app()
"""


def simulated(number):
    """Each has a frozen gauge and a step in a joint, which takes it past a red limit."""
    made = simulate(responses=3, thermometers=2, days=DAYS, interval="1h", seed=number)
    frame, joint, other = made.readings.copy(), *made.site.names[:2]
    frame.iloc[-24 * 20 :, frame.columns.get_loc(joint)] += 2 * frame[joint].std()
    frame.iloc[24 * 40 : 24 * 45, frame.columns.get_loc(other)] = frame[other].iloc[24 * 40]
    text = site_toml(made.site).replace('id = "simulated"', f'id = "bridge-{number}"')
    limit = f"{joint} = {{ red = {{ high = {frame[joint].quantile(0.995)} }}, "
    frame.loc[frame.index[-1] + pd.Timedelta("1h")] = np.nan  # which closes the last step
    return text.replace(f"{joint} = {{ ", limit), frame


def standing(alerts):
    """Late temperatures may raise others, which are withdrawn or, for a silence, over."""
    kept = (a for a in alerts if a["resolution"] != "withdrawn" and a["type"] != "silent")
    return sorted(json.dumps([alert[name] for name in FACTS]) for alert in kept)


def wait_until_judged(console, bridge):
    def is_done():
        progress = console.http.get(f"/api/v1/bridges/{bridge}/progress").json()
        return progress["offset"] == progress["taken"] and not progress["backlog"]

    for _ in range(3):  # the lag is a second old
        eventually(is_done)
        time.sleep(0.5)


def test_a_shuffled_record_and_a_kill_during_its_revision_end_as_a_replay(broker, tmp_path):
    text, frame = simulated(0)
    groups, cuts = (frame.columns[::2], frame.columns[1::2]), [0, 500, 1300, len(frame)]
    parts = [frame[names][a:b] for a, b in pairwise(cuts) for names in groups]
    program = [sys.executable, "-c", SLOW_REVISIONS]
    with Deployment(tmp_path, broker, {"bridge-0": text}) as system:
        detector = system.run("detector", program)
        *_, console = [system.run(name) for name in ("gateway", "limits", "console")]
        api = "/api/v1/bridges/bridge-0"
        for part in (parts[n] for n in (4, 3, 5, 0, 3)):
            system.publish("sensors", "bridge-0", blocks(part, 200))
        console.wait_until_healthy()
        eventually(
            lambda: console.http.get(f"{api}/progress").json().get("counts", {}).get("readings")
        )
        wait_until_judged(console, "bridge-0")

        (tmp_path / "slow").touch()
        for part in parts[1:3]:
            receipt = console.http.post(f"{api}/readings", content=part.to_csv()).json()
        eventually(
            lambda: (console.http.get(f"{api}/progress").json()["revising"] or {}).get("done")
        )
        detector.kill()
        (tmp_path / "slow").unlink()
        detector.start()
        again = console.http.post(f"{api}/readings", content=(parts[2][:5] + 1).to_csv()).json()
        assert (receipt["conflicts"], again["conflicts"]) == (0, parts[2][:5].size)
        wait_until_judged(console, "bridge-0")

        update = Monitor(parse_site(text)).process(frame)
        for name, expected in update.results.groupby("channel"):
            shown = pd.DataFrame(console.http.get(f"{api}/results?channel={name}").json())
            np.testing.assert_allclose(shown["expected"].astype(float), expected["expected"])
        found = [
            json.loads(a.model_dump_json()) for a in update.alerts if a.category == "structural"
        ]
        served = console.http.get("/api/v1/alerts?category=structural").json()
        assert standing(served) == standing(found) != []


def test_alerts_and_points_equal_those_of_an_undisturbed_replay(broker, tmp_path):
    made = {f"bridge-{number}": simulated(number) for number in range(BRIDGES)}
    texts = {bridge: text for bridge, (text, _) in made.items()}
    shares = iter(np.array_split(np.arange(DAYS * 24 + 1), 10))

    def publish_a_share():
        rows = next(shares)
        for bridge, (text, frame) in made.items():
            for topic, part in by_topic(frame.iloc[rows], parse_site(text)).items():
                system.publish(
                    topic, bridge, blocks(part, {"sensors": 7, "temperatures": 30}[topic])
                )

    def workers(detector):
        return set(detector.metric("spanwatch_detector_up"))

    def kill_at_work(service):
        before = len(system.read("outputs"))
        publish_a_share()
        eventually(lambda: len(system.read("outputs")) > before)
        service.kill()

    with (
        Influx(tmp_path) as influx,
        Deployment(tmp_path, broker, texts, f'[influxdb]\nurl = "{influx.url}"') as system,
    ):
        services = [*map(system.run, ["gateway", "limits", "detector", "recorder", "console"])]
        gateway, limits, first, recorder, console = [each.wait_until_healthy() for each in services]
        publish_a_share()
        eventually(lambda: len(workers(first)) == BRIDGES)

        second = system.run("detector")
        eventually(second.health)
        publish_a_share()
        eventually(lambda: len(workers(first)) < BRIDGES)

        for service in (gateway, first, recorder, console, limits):
            kill_at_work(service)
            if service is first:
                eventually(lambda: workers(second))
            service.start().wait_until_healthy()

        condition = system.run("condition").wait_until_healthy()
        inspections = simulate_inspections(30, 5)[["bridge", "date", "rating"]]
        listed = [
            own.to_json(orient="records") for _, own in inspections.astype(str).groupby("bridge")
        ]
        system.publish("inspections", None, [each.encode() for each in listed])
        eventually(lambda: console.http.get("/api/v1/condition/deliveries").json())
        condition.kill()
        condition.start()

        publish_a_share()
        gateway.kill()
        gateway.start()
        eventually(lambda: "Kafka" not in gateway.health().get("problems", ["Kafka"]))
        time.sleep(2)
        broker.kill()  # while the gateway is joining its group
        eventually(lambda: second.health()["status"] == "failing")
        broker.start()

        influx.stop()
        publish_a_share()
        eventually(lambda: "work on outputs" in recorder.health().get("problems", {}))
        influx.start()
        publish_a_share()

        for bridge, (text, frame) in made.items():
            update = Monitor(parse_site(text)).process(frame)
            expected = update.results.sort_values(["channel", "time"])
            last = f"{expected['time'].max():%FT%TZ}"
            query = f"SELECT * FROM spanwatch_steps WHERE bridge = '{bridge}'"
            path = f"/api/v1/bridges/{bridge}/results?channel={expected['channel'].iloc[0]}"
            wait_until_judged(console, bridge)
            eventually(lambda q=query, t=last: len(influx.query(f"{q} AND time = '{t}'")))
            eventually(lambda p=path, t=last: console.http.get(f"{p}&start={t}").json())
            eventually(lambda: not any(recorder.metric("spanwatch_consumer_lag").values()))

            alerts = {alert.id: json.loads(alert.model_dump_json()) for alert in update.alerts}
            assert {alert["category"] for alert in alerts.values()} >= {"structural", "limit"}
            eventually(lambda: not any(limits.metric("spanwatch_consumer_lag").values()))
            eventually(lambda: not any(console.metric("spanwatch_consumer_lag").values()))
            served = console.http.get(f"/api/v1/alerts?bridge={bridge}").json()
            assert standing(served) == standing(alerts.values())
            stored = influx.query(f"SELECT * FROM spanwatch_alerts WHERE bridge = '{bridge}'")
            assert dict(zip(stored["alert"], stored["open"], strict=True)) == {
                alert["id"]: alert["cleared"] is None for alert in served
            }
            points = influx.query(query).sort_values(["channel", "time"])
            assert len(points) == len(update.readings)
            points = points[points["channel"].isin(expected["channel"])]
            for column in ("value", "expected", "lower", "upper"):
                np.testing.assert_array_equal(points[column], expected[column])
            shown = pd.DataFrame(console.http.get(path).json())
            np.testing.assert_allclose(shown["expected"], expected["expected"][: len(shown)])
            assert len(shown) == DAYS * 24

        def ranked():
            """The list also has the monitored bridges that are under a structural alert."""
            items = console.http.get("/api/v1/condition/bridges").json().get("bridges", [])
            return sorted(item["bridge"] for item in items if item["rank"])

        eventually(lambda: ranked() == sorted(set(inspections["bridge"])))
        for service in system.services:
            service.wait_until_healthy()
        assert workers(first).isdisjoint(workers(second))
        assert system.read("dead-letters") == []
