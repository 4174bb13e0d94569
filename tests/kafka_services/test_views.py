"""Views and drawings in a console that runs as a process of its own."""

from kafka_services.deployment import Deployment
from services.harness import SITE, eventually, minutes_ago, row
from services.views_support import API, PLAIN


def test_a_saved_view_and_a_drawing_outlast_a_killed_console(broker, tmp_path):
    site = SITE.replace('unit = "mm"', 'unit = "mm", position = 12')
    with Deployment(tmp_path, broker, {"b": site}) as system:
        services = [system.run(name) for name in ("gateway", "detector", "console")]
        console = services[-1]
        eventually(lambda: console.health() and console.http.get(f"{API}/lines").is_success)
        rows = [row(minutes_ago(10 * n), joint=7, deck=n) for n in range(6, 0, -1)]
        console.http.post("/api/v1/bridges/b/readings", json=rows).raise_for_status()
        new = {"name": "Joint", "by": "Ann", "view": {"type": "overlay", "channel": ["joint"]}}
        view = console.http.post(f"{API}/saved", json=new).json()
        drawing = console.http.post(f"{API}/drawings?name=Plan&by=Ann", content=PLAIN).json()
        place = {"joint": {"x": 5, "y": 5}}
        console.http.patch(f"{API}/drawings/{drawing['id']}/sensors", json=place)
        overlay = f"{API}/overlay?channel=joint"
        eventually(lambda: console.http.get(overlay).json()["series"][0]["last"] == 7)

        console.kill()
        eventually(console.start().health)
        assert console.http.get(f"{API}/saved").json() == [view]
        assert console.http.get(drawing["image"]).content == PLAIN
        assert 'data-channel="joint"' in console.http.get("/bridges/b").text
        [quantity] = console.http.get(f"{API}/profile").json()["quantities"]
        assert quantity["points"][0]["at"]["value"] == 7
