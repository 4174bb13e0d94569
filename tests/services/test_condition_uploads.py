"""The console's questions and receipts, and what it shows of a bridge."""

import io
import re

import pandas as pd
import pytest

from services.condition_support import AT_ONCE, as_file, catch_up, ratings
from services.harness import Rig
from spanwatch import condition
from spanwatch.condition.simulate import simulate_inspections

ONE = "bridge,date,rating\n"
KEY = ("A", "2020-05-01")


def upload(rig, **texts):
    files = [("files", (f"{name}.csv", (ONE + text).encode())) for name, text in texts.items()]
    return rig.http.post(
        "/condition/uploads", data={"by": "Ana"}, files=files, follow_redirects=True
    )


def answer(rig, page, choice):
    form = dict(re.findall(r'type="hidden" name="(\w+)" value="(\w+)"', page.text))
    form |= {"answer": choice, "by": "Ana"}
    return rig.http.post(page.url.path, data=form, follow_redirects=True)


def words(page):
    return " ".join(re.sub(r"<[^>]+>", "", page.text).split())


def test_an_upload_that_would_change_a_rating_shows_that_first_and_asks(rig):
    conditions = rig.service.conditions
    assert "first.csv is stored" in words(upload(rig, first="A,2020-05-01,3\n"))
    asked = upload(rig, fix="A,2020-05-01,7\n", later="B,2020-05-01,6\n")
    assert "A Poor → Good 2020-05-01 to be corrected: rating 3 → 7" in words(asked)
    assert "Not stored yet: fix.csv and later.csv" in words(rig.http.get("/condition/uploads"))
    assert ratings(conditions) == {KEY: "3"}
    for _ in range(2):  # a double click
        assert "later.csv is stored, as delivery 3" in words(answer(rig, asked, "store"))
    assert ratings(conditions) == {KEY: "7", ("B", "2020-05-01"): "6"}
    assert "corrected: rating 3 → 7" in words(rig.http.get("/condition/deliveries/2"))
    assert conditions.uploads.waiting() == []


def test_a_discarded_file_stores_nothing_and_an_old_word_can_be_insisted_on(rig):
    conditions = rig.service.conditions
    upload(rig, fix="A,2020-05-01,3\n")
    answer(rig, upload(rig, wrong="A,2020-05-01,9\n"), "discard")
    assert ratings(conditions) == {KEY: "3"}
    answer(rig, upload(rig, back="A,2020-05-01,7\n"), "store")
    asked = upload(rig, fix="A,2020-05-01,3\n")
    assert "not applied: rating stays 7, not 3" in words(asked)
    answer(rig, asked, "overrule")
    assert ratings(conditions) == {KEY: "3"}
    again = "/api/v1/inspections?name=back.csv"
    assert rig.http.post(again, content=ONE + "A,2020-05-01,7\n").json()["kept"] == 1
    insisting = rig.http.post(again + "&overrule=true", content=ONE + "A,2020-05-01,7\n")
    assert insisting.json()["corrected"] == 1


def test_loading_a_receipt_again_uploads_nothing(rig):
    receipt = upload(rig, first="A,2020-05-01,3\n")
    assert [each.status_code for each in receipt.history] == [303]
    rig.service.conditions.ledger.undo(1, "Ana")
    assert rig.http.get(receipt.url).status_code == 200
    assert ratings(rig.service.conditions) == {}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    rig = Rig(tmp_path_factory.mktemp("data"), condition=AT_ONCE)
    table = simulate_inspections(20, 5, components=["deck", "substructure"])
    table["name"] = table["bridge"].astype(str).replace({"B000004": "Rivière du Loup"})
    rig.http.post("/api/v1/inspections", content=as_file(table).data)
    gone = {"bridge": "gone", "date": 1975, "components": {"deck": 2}}
    rig.http.post("/api/v1/inspections", json=gone)
    assert catch_up(rig.service.conditions).error is None
    return rig


def test_each_component_is_forecast_as_in_the_saved_model(served):
    model = condition.load(served.service.conditions.versions.model_file(1)).select(["B000004"])
    found = served.http.get("/api/v1/condition/bridge?id=B000004").json()
    assert (
        list(found["components"]) == list(found["plan"]["components"]) == ["deck", "substructure"]
    )
    for name, own in found["components"].items():
        for scenario in (condition.AS_MAINTAINED, condition.NO_REPAIRS):
            expected = model.forecast([7], scenario, name)["probability"].tolist()
            assert own["probabilities"][scenario][7] == pytest.approx(expected, abs=1e-5)
    page = words(served.http.get("/condition/bridge?id=B000004&component=substructure"))
    assert f"Deck {model.bridges['deck'][0]} · " in page
    assert "State of the substructure" in page


@pytest.mark.parametrize("typed", ["riviere", "RIVIÈRE DU"])
def test_a_search_ignores_accents(served, typed):
    found = served.http.get("/api/v1/condition/bridges", params={"q": typed}).json()["bridges"]
    assert [each["name"] for each in found] == ["Rivière du Loup"]


def test_the_csv_gives_the_screens_reasons_and_a_likely_retired_bridge_is_last(served):
    for order in ("risk", "date"):
        text = served.http.get(f"/api/v1/condition/bridges.csv?order={order}").text
        reasons = pd.read_csv(io.StringIO(text))["reason"].tolist()
        assert reasons == ["overdue"] * 20 + ["likely retired"]
        page = served.http.get(f"/condition?order={order}").text
        assert re.findall(r'<td class="wide-only">\s*([a-z ]+?)\s*</td>', page) == reasons
