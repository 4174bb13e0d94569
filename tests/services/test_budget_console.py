import io
import threading
from pathlib import Path
from unittest.mock import patch

import openpyxl
import pytest

from services.condition_support import (
    AT_ONCE,
    as_file,
    catch_up,
    conditions_in,
    small_inventory,
    structural,
    without_children,
)
from services.harness import Rig
from spanwatch_services.condition import budgets, child
from spanwatch_services.runtime.log import Unavailable

API, PAGE = "/api/v1/budget", "/condition/budget"
ODD = '=A/1 <b>"&?'
TREATMENTS = "treatment,worst,best,result,cost\n<i>Mend,0,5,8,100\n"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    rig, table = Rig(tmp_path_factory.mktemp("data"), condition=AT_ONCE), small_inventory(60)
    table["bridge"] = table["bridge"].astype(str).replace({"B000001": "B", "B000002": ODD})
    assert rig.http.post("/api/v1/inspections", content=as_file(table).data).status_code == 200
    assert catch_up(rig.service.conditions).error is None
    return rig


def ask(rig, **request):
    return rig.http.put(API, params={"by": "Ann"}, json={"cost": 100, "compare": []} | request)


def plan(rig):
    with without_children():
        rig.service.conditions.budgets.keep_current(threading.Event())
    return rig.http.get(API).json()


def test_a_budget_waits_for_the_first_forecast(rig):
    assert "Set the budget" in rig.http.get(PAGE).text
    assert rig.http.get(f"{API}/budget.xlsx").status_code == 404
    assert ask(rig, amount=100).status_code == 202
    assert plan(rig)["state"] == "no forecast"
    assert "once there is a forecast" in rig.http.get(PAGE).text


def test_another_process_plans_the_budget_in_a_child(served):
    assert ask(served, amount=250).json()["state"] == "planning"
    assert "refresh" in served.http.get(PAGE).headers
    other = conditions_in(served.folder.condition)
    other.budgets.keep_current(threading.Event())
    other.close()
    found = served.http.get(API).json()
    assert found["state"] == "current"
    assert found["summary"]["planned"]["years"][0]["spent"] == 200
    assert "refresh" not in served.http.get(PAGE).headers
    book = openpyxl.load_workbook(io.BytesIO(served.http.get(f"{API}/budget.xlsx").content))
    assert book["Programme"].max_row - 1 == served.http.get(f"{API}/programme").json()["total"]


def test_an_alert_changes_the_programme_and_nothing_else_repeats_the_work(served, monkeypatch):
    ask(served, amount=100)
    assert plan(served)["planned"] == plan(served)["planned"]
    monkeypatch.setattr(served.service.conditions, "_open_alerts", lambda: [structural("b")])
    assert "being made again" in served.http.get(PAGE).text
    assert plan(served)["state"] == "current"
    first = served.http.get(f"{API}/programme").json()["jobs"][0]
    assert (first["bridge"], first["kind"]) == ("B", "alert")


def test_the_form_keeps_its_files_and_users_text_stays_text(served):
    year = served.http.get("/api/v1/condition").json()["summary"]["as_of"][:4]
    work = f'bridge,year,treatment\n"=A/1 <b>""&?",{int(year) + 1},<i>mend\n'
    files = {"treatments": ("t.csv", TREATMENTS), "committed": ("c.csv", work)}
    form = {"by": "Ann", "amount": "300", "compare": "100 200", "years": "4", "target": "90"}
    assert served.http.post(f"{PAGE}/edit", data=form, files=files).status_code == 303
    served.http.post(f"{PAGE}/edit", data=form | {"amount_in": f"{int(year) + 2}=0"})
    found = plan(served)
    assert [each["budget"] for each in found["summary"]["planned"]["years"]] == [300, 0, 300, 300]
    page = served.http.get(PAGE, params={"q": "=a/1"}).text
    assert "1 job." in page
    assert "&lt;i&gt;Mend" in page
    assert "<i>Mend" not in page
    assert ODD not in page
    assert 'value="100 200"' in served.http.get(f"{PAGE}/edit").text
    served.http.post(f"{PAGE}/edit", data=form | {"remove_committed": "on"})
    request = served.http.get(API).json()["asked"]["request"]
    assert (len(request["treatments"]), request["committed"]) == (1, [])


def test_a_wrong_budget_is_refused_or_fails_and_the_last_programme_stays(served):
    ask(served, amount=100)
    good = plan(served)
    assert ask(served, amount=-1).status_code == 422
    assert "needs treatments" in ask(served, amount=1, cost=None).json()["message"]
    mend = {"name": "Mend", "worst": 0, "best": 4, "gain": 2, "cost": 1}
    assert "not both" in ask(served, amount=1, treatments=[mend]).json()["message"]
    form = {"by": "Ann", "amount": "700", "cost": "1", "compare": "5 000 000"}
    refused = served.http.post(f"{PAGE}/edit", data=form)
    assert refused.status_code == 422
    assert 'value="700"' in refused.text
    assert "is not a number" in refused.text
    assert plan(served) == good

    ask(served, amount=100, share_of="area")
    failed = plan(served)
    assert (failed["state"], failed["summary"]) == ("failed", good["summary"])
    assert 'no column "area"' in failed["error"]
    assert "for an earlier budget" in served.http.get(PAGE).text


def test_a_child_that_died_is_tried_again_later(served, monkeypatch):
    ask(served, amount=100)
    with patch.object(child, "run", side_effect=Unavailable("its process was killed")):
        served.service.conditions.budgets.keep_current(threading.Event())
    assert plan(served)["state"] == "failed"
    monkeypatch.setattr(budgets, "RETRY", 0 * budgets.RETRY)
    assert plan(served)["state"] == "current"


def test_only_operators_set_the_budget_and_the_docs_list_its_routes(rig):
    reader = {"authorization": f"Bearer {rig.access.add_token('reader', 'read', ())}"}
    assert rig.http.get(API, headers=reader).status_code == 200
    assert rig.http.put(API, json={"amount": 1, "cost": 1}, headers=reader).status_code == 403
    assert rig.http.post(f"{PAGE}/edit", headers=reader).status_code == 403
    assert rig.http.get(PAGE).headers["location"].startswith("/login")
    text = (Path(__file__).parents[2] / "docs" / "budget.md").read_text("utf-8")
    routes = [path for path in rig.http.app.openapi()["paths"] if path.startswith(API)]
    assert routes
    assert [path for path in routes if f"{path}`" not in text] == []
