"""The console and the condition service as separate processes, on simulated inspections."""

from kafka_services.deployment import Deployment
from services.harness import SITE, eventually
from spanwatch.condition.simulate import simulate_inspections


def test_a_budget_given_to_the_console_is_planned_by_the_condition_service(broker, tmp_path):
    inspections = simulate_inspections(30, 5)[["bridge", "date", "rating"]]
    with Deployment(tmp_path, broker, {"b": SITE}, '[condition]\nquiet = "0.1s"') as system:
        condition, console = system.run("condition"), system.run("console")
        condition.wait_until_healthy()
        console.wait_until_healthy()
        listed = inspections.to_json(orient="records", date_format="iso").encode()
        system.publish("inspections", None, [listed])
        asked = console.http.put("/api/v1/budget?by=Ann", json={"amount": 100, "cost": 100})
        assert asked.status_code == 202
        eventually(lambda: console.http.get("/api/v1/budget").json()["state"] == "current")
        first = console.http.get("/api/v1/budget/programme").json()["jobs"][0]
        assert first["bridge"] in console.http.get("/condition/budget").text
