"""A real record through every way in at once, while the service is killed again and again."""

import json
import random
import threading
import time

import httpx
import numpy as np
import pandas as pd
from paho.mqtt import publish

from services.harness import Server, eventually, free_port, mosquitto, spanwatch
from spanwatch import load_site
from spanwatch.formats import read_readings

KILLS, ROWS = 20, 25
WAYS = ("z24", "z24-mqtt", "z24-folder")


def test_twenty_kills_change_no_alert_and_lose_or_double_no_reading(shared, tmp_path):
    record, port, rng = shared / "records" / "z24", free_port(), random.Random(0)
    head, *lines = (record / "readings.csv").read_text().splitlines(keepends=True)
    frame = read_readings(record / "readings.csv", load_site(record / "site.toml")).frame
    # An empty row closes the last step, as the end of a replay does.
    lines.append(
        f"{frame.index[-1] + pd.Timedelta('1h'):%Y-%m-%dT%H:%M:%S}{',' * frame.shape[1]}\n"
    )
    batches = ["".join(lines[start : start + ROWS]) for start in range(0, len(lines), ROWS)]

    sites, inbox, data = tmp_path / "sites", tmp_path / "inbox", tmp_path / "data"
    sites.mkdir()
    inbox.mkdir()
    for bridge in WAYS:
        text = (record / "site.toml").read_text("utf-8").replace('id = "z24"', f'id = "{bridge}"')
        (sites / f"{bridge}.toml").write_text(text, "utf-8")
    (tmp_path / "serve.toml").write_text(
        f"""folders = [{{ path = "inbox", bridge = "z24-folder", every = "0.05s" }}]
        [[mqtt]]
        host = "127.0.0.1"
        port = {port}
        topics = [{{ topic = "shm/{{bridge}}", format = "csv" }}]"""
    )
    (inbox / "logger.csv").write_text(head)
    server = Server(tmp_path, "--site", sites, "--data", data, "--config", tmp_path / "serve.toml")
    unacknowledged = []

    def feed(share):
        for batch in share:
            publish.single("shm/z24-mqtt", head + batch, qos=1, hostname="127.0.0.1", port=port)
            with (inbox / "logger.csv").open("a", buffering=1) as file:
                file.write(batch[:100])
                file.flush()
                unacknowledged.append(batch)
                post()
                file.write(batch[100:])

    def post():
        while unacknowledged:
            try:
                answer = server.post(
                    "/api/v1/bridges/z24/readings", content=head + unacknowledged[0]
                )
            except httpx.TransportError:
                return
            assert answer.status_code == 200
            unacknowledged.pop(0)

    with mosquitto(tmp_path, port), server:
        eventually(lambda: "MQTT: subscribed" in server.output.read_text())
        for share in np.array_split(batches, KILLS):
            feeder = threading.Thread(target=feed, args=[share.tolist()])
            feeder.start()
            time.sleep(rng.uniform(0, rng.choice([0.5, 3])))
            server.kill()
            feeder.join()
            server.start()
        post()
        assert unacknowledged == []
        for bridge in WAYS:
            last = f"/api/v1/bridges/{bridge}/results?channel=f1&start={frame.index[-1]:%FT%T}"
            eventually(lambda last=last: server.get(last).json())
            counts = server.progress(bridge)["counts"]
            assert counts["readings"] == frame.count().sum()
            assert not {"late", "repeated", "failed", "refused"} & set(counts)
        served = {b: server.get(f"/api/v1/alerts?bridge={b}").json() for b in WAYS}
        assert spanwatch("export", "--data", data, "--out", tmp_path / "export").returncode == 0

    spanwatch("replay", record / "readings.csv", "--site", record / "site.toml", "--out", tmp_path)
    replayed = list(map(json.loads, (tmp_path / "alerts.jsonl").read_text("utf-8").splitlines()))
    assert any(alert["category"] == "structural" for alert in replayed)
    assert {a["id"]: a for a in served["z24"]} == {a["id"]: a for a in replayed}

    def anonymous(alerts):  # an id depends on the bridge's
        return sorted(json.dumps(alert | {"id": "", "bridge": ""}) for alert in alerts)

    expected = pd.read_parquet(tmp_path / "results.parquet").sort_values(["channel", "time"])
    for bridge in WAYS:
        assert anonymous(served[bridge]) == anonymous(replayed)
        raw = pd.read_parquet(tmp_path / "export" / bridge / "readings.parquet")
        raw = raw.pivot(index="time", columns="channel", values="value")
        np.testing.assert_array_equal(raw[frame.columns], frame.dropna(how="all"))
        results = pd.read_parquet(tmp_path / "export" / bridge / "results.parquet")
        results = results[results["channel"].isin(expected["channel"])]
        np.testing.assert_array_equal(results["expected"], expected["expected"])
