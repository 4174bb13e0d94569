"""The Z24 bridge's real record, from Kafka to a webhook and InfluxDB."""

import numpy as np
import pandas as pd

from deploy.queries import KAFKA_ONLY, without_data
from deploy.servers import Alertmanager, Influx, Prometheus
from kafka_services.deployment import Deployment, blocks, by_topic
from services.harness import Webhook, eventually
from spanwatch import Monitor, load_site
from spanwatch.condition.simulate import simulate_inspections
from spanwatch.formats import read_readings

DAMAGED = ("1998-08-0", "1998-08-1")  # a pier was lowered between 5 and 9 August
SERVICES = ("gateway", "limits", "detector", "recorder", "condition", "console")


def test_z24_published_to_kafka_notifies_of_its_damage_and_is_recorded(shared, broker, tmp_path):
    record = shared / "records" / "z24"
    site = load_site(record / "site.toml")
    frame = read_readings(record / "readings.csv", site).frame
    frame.loc[frame.index[-1] + pd.Timedelta("1h")] = np.nan  # which closes the last step
    inspections = simulate_inspections(60, 20)[["bridge", "date", "rating"]]
    sites = {"z24": (record / "site.toml").read_text("utf-8")}

    with (
        Webhook() as webhook,
        Influx(tmp_path) as influx,
        Alertmanager(tmp_path, webhook.url("", "http")) as alertmanager,
        Deployment(tmp_path, broker, sites, f'[influxdb]\nurl = "{influx.url}"') as system,
    ):
        services = {name: system.run(name) for name in SERVICES}
        targets = {f"spanwatch-{name}": [each.address] for name, each in services.items()}
        for service in services.values():
            service.wait_until_healthy()
        with Prometheus(tmp_path, targets, alertmanager) as prometheus:
            for topic, part in by_topic(frame, site).items():  # the temperatures all come last
                system.publish(topic, "z24", blocks(part, 24))
            listed = inspections.to_json(orient="records", date_format="iso").encode()
            system.publish("inspections", None, [listed])

            replayed = Monitor(site).process(frame)
            paging = [a for a in replayed.alerts if a.category == "structural" and not a.is_notice]
            damage = [alert for alert in paging if not alert.cleared]
            assert any(f"{alert.raised:%F}".startswith(DAMAGED) for alert in damage)

            def told():
                bodies = [body for path, body in webhook.received if path == "/structural"]
                alerts = [alert for body in bodies for alert in body["alerts"]]
                return {(a["status"], a["labels"]["bridge"], a["labels"]["alert"]) for a in alerts}

            console = services["console"].http

            def found():
                """One that was first found without the temperatures keeps the id it had then."""
                alerts = console.get("/api/v1/alerts", params={"bridge": "z24"}).json()
                return {
                    (pd.Timestamp(a["onset"]), a["size"]): a["id"]
                    for a in alerts
                    if a["category"] == "structural" and a["severity"] != "notice"
                    if not a["cleared"]
                }

            eventually(lambda: found().keys() == {(a.onset, a.size) for a in damage})
            firing = {("firing", "z24", name) for name in found().values()}
            eventually(lambda: told() >= firing)

            expected = replayed.results.sort_values(["channel", "time"])
            query = "SELECT value, expected, status FROM spanwatch_steps GROUP BY channel"
            eventually(lambda: len(influx.query(query)) == len(replayed.readings))

            def recorded():
                points = influx.query(query).sort_values(["channel", "time"])
                return points[points["channel"].isin(expected["channel"])]["expected"].astype(float)

            eventually(lambda: np.array_equal(recorded(), expected["expected"], equal_nan=True))

            eventually(lambda: inspections["bridge"].iloc[0] in console.get("/condition").text)
            eventually(lambda: KAFKA_ONLY.isdisjoint(without_data(prometheus, influx, "z24", "f1")))
            assert told() == firing  # notices, and alerts that came and went, told no one
