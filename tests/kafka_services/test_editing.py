"""The console changes site files in the folder that it shares with the gateway."""

from kafka_services.deployment import Deployment
from services.harness import SITE, eventually, minutes_ago, row

LOG = "time,tilt [mrad]\n" + "".join(f"2024-03-01 {n:02}:00,{n % 5}\n" for n in range(24))


def test_a_limit_is_changed_and_undone_and_a_bridge_is_added(broker, tmp_path):
    with Deployment(tmp_path, broker, {"b": SITE}) as system:
        services = [system.run(name) for name in ("gateway", "limits", "detector", "console")]
        gateway, _, _, console = (each.wait_until_healthy().http for each in services)

        def post(path, **body):
            return console.post(f"/api/v1/{path}", json={"by": "Ann"} | body).raise_for_status()

        def history(bridge):
            lines = console.get(f"/api/v1/bridges/{bridge}/history").json()
            return [(line["action"], line["by"], line["undone_by"]) for line in lines]

        def limit_at_the_gateway():
            return gateway.get("/api/v1/bridges/b/site").json()["channels"]["joint"]["amber"][
                "high"
            ]

        gateway.post("/api/v1/bridges/b/readings", json=[row(minutes_ago(1), joint=45)])
        change = {"channel": "joint", "key": "amber.high", "old": 50, "new": 40}
        post("bridges/b/settings", changes=[change], id="lower")
        eventually(lambda: console.get("/api/v1/alerts?category=limit").json())
        eventually(lambda: limit_at_the_gateway() == 40 and history("b"))
        post("bridges/b/commands", action="undo", command="lower")
        eventually(lambda: limit_at_the_gateway() == 50)
        post("bridges/b/surveys", time=minutes_ago(5).isoformat(), values={"deck": 8})

        files = {"files": ("north.csv", LOG)}
        draft = console.post("/api/v1/drafts", data={"by": "Ann"}, files=files).json()["id"]
        post(f"drafts/{draft}/confirm")
        eventually(lambda: console.get(f"/api/v1/drafts/{draft}").json()["state"] == "loaded")
        eventually(lambda: gateway.get("/api/v1/bridges/north/site").is_success)
        later = [row("2024-03-02T00:00Z", tilt=1)]
        gateway.post("/api/v1/bridges/north/readings", json=later).raise_for_status()
        progress = "/api/v1/bridges/north/progress"
        eventually(lambda: console.get(progress).json().get("counts", {}).get("readings") == 25)

        assert eventually(lambda: history("north")) == [("added", "Ann", None)]
        eventually(lambda: len(history("b")) >= 3)
        assert history("b") == [
            ("survey", "Ann", None),
            ("undo", "Ann", None),
            ("site", "Ann", "Ann"),
        ]
