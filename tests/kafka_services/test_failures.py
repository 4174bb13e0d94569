"""Eight bridges on two detectors, while every part of the system fails in turn."""

import json
import time

import numpy as np
import pandas as pd

from deploy.servers import Influx
from kafka_services.deployment import Deployment, blocks, by_topic
from services.harness import eventually, site_toml
from spanwatch import Monitor
from spanwatch.simulate import simulate
from spanwatch.site.file import parse_site

BRIDGES, DAYS = 8, 90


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
            eventually(lambda q=query, t=last: len(influx.query(f"{q} AND time = '{t}'")))
            eventually(lambda p=path, t=last: console.http.get(f"{p}&start={t}").json())
            eventually(lambda: not any(recorder.metric("spanwatch_consumer_lag").values()))

            alerts = {alert.id: json.loads(alert.model_dump_json()) for alert in update.alerts}
            assert {alert["category"] for alert in alerts.values()} >= {"structural", "limit"}
            eventually(lambda: not any(limits.metric("spanwatch_consumer_lag").values()))
            eventually(lambda: not any(console.metric("spanwatch_consumer_lag").values()))
            served = console.http.get(f"/api/v1/alerts?bridge={bridge}").json()
            assert {alert["id"]: alert for alert in served} == alerts
            stored = influx.query(f"SELECT * FROM spanwatch_alerts WHERE bridge = '{bridge}'")
            assert dict(zip(stored["alert"], stored["open"], strict=True)) == {
                name: alert["cleared"] is None for name, alert in alerts.items()
            }
            points = influx.query(query).sort_values(["channel", "time"])
            assert len(points) == len(update.readings)
            points = points[points["channel"].isin(expected["channel"])]
            for column in ("value", "expected", "lower", "upper"):
                np.testing.assert_array_equal(points[column], expected[column])
            shown = pd.DataFrame(console.http.get(path).json())
            np.testing.assert_allclose(shown["expected"], expected["expected"][: len(shown)])
            assert len(shown) == DAYS * 24

        for service in system.services:
            service.wait_until_healthy()
        assert workers(first).isdisjoint(workers(second))
        assert system.read("dead-letters") == []
