import io
import re
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pytest

from services.condition_support import AT_ONCE, as_file, catch_up, small_inventory, structural
from services.harness import Rig
from spanwatch import condition
from spanwatch_services.condition import metrics, points, service
from spanwatch_services.runtime.condition_settings import ConditionSettings
from spanwatch_services.runtime.metrics import Definition

ODD = '=A/1 <b>"&?'
ONE = {"bridge": "A", "date": "2020-05-01", "rating": 7}
PAGES = ("", "/review", "/models", "/uploads")


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    rig, table = Rig(tmp_path_factory.mktemp("data"), condition=AT_ONCE), small_inventory(60)
    table["bridge"] = table["bridge"].astype(str).replace({"B000001": "B", "B000002": ODD})
    assert rig.http.post("/api/v1/inspections", content=as_file(table).data).status_code == 200
    assert catch_up(rig.service.conditions).error is None
    return rig


def test_pages_work_before_any_inspection_and_an_alert_is_listed_even_so(rig, monkeypatch):
    monkeypatch.setattr(rig.service.conditions, "_open_alerts", lambda: [structural("b")])
    for page in (*PAGES, "/site?id=b"):
        assert rig.http.get(f"/condition{page}", follow_redirects=True).status_code == 200
    assert "open structural alert" in rig.http.get("/condition").text
    assert 'spanwatch_condition_urgent{bridge="b"} 1' in rig.http.get("/metrics").text
    assert rig.http.get("/condition/bridge?id=nowhere").status_code == 404


def test_the_list_is_paged_and_searched_and_ids_stay_text(served):
    pages = [served.http.get("/condition", params={"page": n}).text for n in (1, 2)]
    links = re.findall(r'href="(/condition/bridge\?[^"]+)"', "".join(pages))
    assert len(links) == len(set(links)) == 60
    assert '<b>"&?' not in "".join(pages)
    [link] = re.findall(
        r'href="(/condition/bridge\?[^"]+)"', served.http.get("/condition?q=a/1").text
    )
    assert "=A/1 &lt;b&gt;" in served.http.get(link).text
    table = pd.read_csv(io.StringIO(served.http.get("/api/v1/condition/bridges.csv").text))
    assert (table["rank"].tolist(), f"'{ODD}" in set(table["bridge"])) == ([*range(1, 61)], True)


def test_a_monitored_bridge_and_its_forecast_link_to_each_other(served):
    [link] = re.findall(r'href="(/condition/site[^"]+)"', served.http.get("/bridges/b").text)
    page = served.http.get(link, follow_redirects=True)
    assert (page.url.params["id"], 'href="/bridges/b"' in page.text) == ("B", True)


def test_a_bridges_forecast_is_that_of_the_model_that_can_be_saved(served, tmp_path):
    (tmp_path / "model.zip").write_bytes(served.http.get("/api/v1/condition/models/1").content)
    model = condition.load(tmp_path / "model.zip").select([ODD])
    found = served.http.get("/api/v1/condition/bridge", params={"id": ODD}).json()["forecast"]
    for scenario in (condition.AS_MAINTAINED, condition.NO_REPAIRS):
        expected = model.forecast([7], scenario)["probability"].tolist()
        assert found["probabilities"][scenario][7] == pytest.approx(expected, abs=1e-5)
        cells = [cell for row in found["matrices"][scenario] for cell in row]
        assert cells == pytest.approx(model.transitions(scenario)["probability"].tolist(), abs=1e-5)


def test_one_refused_upload_costs_the_others_nothing(rig):
    good = as_file(small_inventory(4000)).data  # larger than any other form may be
    files = [
        ("files", ("bad.csv", b"bridge,date,rating\nA,2020,11\n")),
        ("files", ("good.csv", good)),
    ]
    page = rig.http.post(
        "/condition/uploads", data={"by": "Ana"}, files=files, follow_redirects=True
    )
    assert "<b>Not stored.</b> bad.csv, line 2" in page.text
    [delivery] = rig.http.get("/api/v1/condition/deliveries").json()
    assert (delivery["source"], delivery["by"]) == ("good.csv", "Ana")


def test_uploads_beyond_the_limit_are_told_to_come_back(rig):
    with ExitStack() as uploads:
        for _ in range(service.MAX_UPLOADS):
            uploads.enter_context(rig.service.conditions.upload())
        assert rig.http.post("/api/v1/inspections", json=ONE).status_code == 429
    assert rig.http.post("/api/v1/inspections", json=ONE).json()["added"] == 1


def test_only_those_who_may_can_send_read_and_decide(rig):
    def status(role, method, path, bridges=(), **headers):
        token = rig.access.add_token(f"token {len(rig.access.credentials.tokens)}", role, bridges)
        headers["authorization"] = f"Bearer {token}"
        return rig.http.request(method, path, json=ONE, headers=headers).status_code

    assert status("send", "POST", "/api/v1/inspections") == 200
    assert status("send", "POST", "/api/v1/inspections", ("b",)) == 403
    assert status("read", "POST", "/api/v1/inspections") == 403
    assert status("operate", "POST", "/api/v1/inspections", origin="http://localhost:1") == 403
    assert (
        status("operate", "POST", "/api/v1/inspections", **{"content-length": "2000000000"}) == 413
    )
    for page in (*PAGES, "/bridge?id=A", "/site?id=b", "/deliveries/1", f"/uploads/{'0' * 16}"):
        assert status("send", "GET", f"/condition{page}") == 403
    for form in ("confirmations", "deliveries/1/undo"):
        for role in ("read", "send"):
            assert status(role, "POST", f"/api/v1/condition/{form}") == 403
    for form in ("uploads", f"uploads/{'0' * 16}", "confirmations", "deliveries/1/undo"):
        assert rig.http.post(f"/condition/{form}").headers["location"].startswith("/login")


def test_the_docs_list_every_route_setting_metric_and_measurement(rig):
    text = (Path(__file__).parents[2] / "docs" / "condition-service.md").read_text("utf-8")
    routes = [path for path in rig.http.app.openapi()["paths"] if "/condition" in path]
    names = [each.name for each in vars(metrics).values() if isinstance(each, Definition)]
    names += [*routes, *ConditionSettings.model_fields, *(each.name for each in points.ALL)]
    assert [name for name in names if f"{name}`" not in text and f"{name}?" not in text] == []
