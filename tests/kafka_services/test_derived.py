"""Simulated fast readings, from Kafka to derived channels, their limits and their pages."""

import pandas as pd
import pytest

from derive.fast_support import DERIVED, SITE, fast_readings
from kafka_services.deployment import Deployment, blocks
from services.harness import eventually
from spanwatch import Monitor
from spanwatch.site.file import parse_site


def test_late_readings_and_a_killed_detector_end_with_the_values_of_a_replay(broker, tmp_path):
    text = SITE.replace("f1 = {", "f1 = { red = { low = 3.8 },")
    frame = pd.concat([fast_readings(8), fast_readings(5, "2024-05-01 00:08", natural=3.7)])
    replayed = Monitor(parse_site(text)).process(frame).readings
    expected = replayed.pivot(index="time", columns="channel", values="value")[DERIVED]
    with Deployment(tmp_path, broker, {"b": text}, partitions=1) as system:
        *_, detector, console = map(system.run, ("gateway", "limits", "detector", "console"))

        def stored(name):
            answer = console.http.get("/api/v1/bridges/b/results", params={"channel": name})
            return [row["value"] for row in answer.json()] if answer.is_success else []

        system.publish("sensors", "b", blocks(pd.concat([frame[:3000], frame[6000:]]), 500))
        console.wait_until_healthy()
        eventually(lambda: len(stored("f1")) == len(expected))
        detector.kill()
        system.publish("sensors", "b", blocks(frame[3000:6000], 500))
        detector.start()
        for name in DERIVED:
            values = pytest.approx(expected[name].tolist(), rel=1e-12)
            eventually(lambda name=name, values=values: stored(name) == values)

        (alert,) = eventually(lambda: console.http.get("/api/v1/alerts").json())
        assert (alert["category"], alert["channels"]) == ("limit", ["f1"])
        assert "Raw readings at the onset" in console.http.get(f"/alerts/{alert['id']}").text
        for name, words in {"f1": "Spectrum", "travel": "Life left", "fatigue": "Miner"}.items():
            assert words in console.http.get("/bridges/b/channel", params={"name": name}).text
