"""Adding a bridge from uploaded files, through the API."""

import shutil
from datetime import timedelta

import pandas as pd
import pytest

from services.editing_support import EditingRig
from services.harness import Rig, eventually
from spanwatch.common.errors import InputError
from spanwatch.site.file import load_site
from spanwatch_services.runtime.log import Unavailable

DRAFTS = "/api/v1/drafts"
EDITING = "spanwatch_services.console.editing"
TIMES = pd.date_range("2024-03-01", periods=40, freq="1h")
LOG = "Time;Joint [mm];Deck temp;Spare\n" + "".join(
    f"{time:%d/%m/%Y %H:%M};{n},5;{10 + n % 7};{n % 3}\n" for n, time in enumerate(TIMES)
)


@pytest.fixture
def rig(tmp_path):
    return EditingRig(tmp_path)


def upload(rig, text=LOG, **hints):
    fields = {"by": "Ann", "date_order": "day-first"} | hints
    return rig.http.post(DRAFTS, data=fields, files={"files": ("../North span.csv", text)})


def confirm(rig, draft, **given):
    return rig.http.post(f"{DRAFTS}/{draft['id']}/confirm", json={"by": "Ann"} | given)


def ended(rig, draft):
    address = f"{DRAFTS}/{draft['id']}"
    eventually(lambda: rig.http.get(address).json()["state"] != "loading")
    rig.drain()
    return rig.http.get(address).json()


def test_files_become_the_first_bridge_of_a_service_with_its_history(tmp_path):
    rig = EditingRig(tmp_path, text=None)
    assert rig.http.get("/").status_code == 200
    draft = upload(rig, LOG + "01/03/2199 00:00;1;1;1\n", timezone="Europe/Zurich").json()
    look = draft["look"]
    assert (look["rows"], look["start"], look["interval"]) == (40, "2024-02-29T23:00:00Z", "1h")
    assert [(each["kind"], each["unit"]) for each in look["columns"][:2]] == [
        ("displacement", "mm"),
        ("temperature", ""),
    ]
    choices = {"Deck temp": {"unit": "°C", "label": "Deck"}, "Spare": {"keep": False}}
    assert confirm(rig, draft, id="north", channels=choices, note="new").status_code == 202
    receipt = ended(rig, draft)["receipt"]

    site = load_site(rig.file.with_name("north.toml"))
    assert (site.names, site.label("Deck temp")) == (["Joint", "Deck temp"], "Deck")
    assert rig.raw("north")["Joint"].tolist() == [n + 0.5 for n in range(40)]
    assert receipt["stored"] == rig.counts("north")["readings"] == 80
    assert all(words in " ".join(receipt["notes"]) for words in ("set aside 1 row", '"Spare"'))
    rig.watch_files()
    assert [(e.action, e.by, e.note) for e in rig.store.events("north")] == [
        ("added", "Ann", "new")
    ]
    assert list(rig.folder.path.rglob("*.upload")) == []
    assert confirm(rig, draft, id="again").status_code == 409

    rig.service.close()
    shutil.rmtree(rig.file.parent)
    with pytest.raises(InputError, match=r"no \.toml files"):  # as if a volume were not mounted
        EditingRig(tmp_path, text=None)


def test_files_that_cannot_be_read_are_kept_for_another_try(rig):
    draft = upload(rig, "time,joint\n03/04/2024,1\n04/03/2024,2\n", date_order="").json()
    assert (draft["state"], draft["look"]) == ("unreadable", None)
    assert "North span.csv" in draft["error"]
    assert "could not be read" in rig.http.get(f"/new/{draft['id']}").text
    assert confirm(rig, draft).status_code == 409
    again = rig.http.post(f"{DRAFTS}/{draft['id']}/read", json={"date_order": "month-first"})
    assert again.json()["look"]["start"] == "2024-03-04T00:00:00Z"


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"id": "B"}, "is taken"),
        ({"id": "../b"}, "only letters"),
        ({"interval": "soon"}, "not a duration"),
        ({"channels": {"Joint": {"unit": "m"}}}, 'its unit is "mm"'),
        ({"channels": {"Jiont": {"unit": "mm"}}}, "no"),
    ],
)
def test_no_site_file_is_written_for_choices_that_cannot_work(rig, given, cause):
    assert cause in confirm(rig, upload(rig).json(), **given).json()["message"]
    assert (list(rig.file.parent.iterdir()), list(rig.gateway.sites)) == ([rig.file], ["b"])


def test_loading_that_stopped_says_so_and_is_finished_without_storing_anything_twice(
    rig, tmp_path, monkeypatch
):
    monkeypatch.setattr(f"{EDITING}.onboarding.BLOCK_VALUES", 40)
    monkeypatch.setattr(f"{EDITING}.onboarding.PATIENCE_SECONDS", 0)
    accept, calls = rig.gateway.accept, []

    def failing(*arguments, **options):
        calls.append(1)
        if len(calls) > 2:
            raise Unavailable("the disk is full")
        return accept(*arguments, **options)

    monkeypatch.setattr(rig.gateway, "accept", failing)
    confirm(rig, draft := upload(rig).json(), id="north")
    assert ended(rig, draft)["state"] == "stopped"
    assert "the disk is full" in rig.http.get(f"/new/{draft['id']}").text
    rig.service.close()
    rig = EditingRig(tmp_path, text=None)
    eventually(lambda: rig.http.post(f"{DRAFTS}/{draft['id']}/load").status_code == 202)
    receipt = ended(rig, draft)["receipt"]
    assert (receipt["stored"], receipt["repeated"], rig.raw("north").size) == (120, 60, 120)


def test_uploads_are_limited_in_size_number_and_age(rig, tmp_path, monkeypatch):
    too_large = rig.http.post(DRAFTS, headers={"Content-Length": "200000001"})
    assert (too_large.status_code, rig.http.post(DRAFTS, data={"by": "A"}).status_code) == (
        413,
        422,
    )
    monkeypatch.setattr(f"{EDITING}.drafts.MAX_WAITING", 1)
    assert [upload(rig).status_code for _ in range(2)] == [201, 409]
    monkeypatch.setattr(f"{EDITING}.drafts.KEPT", timedelta(0))
    assert (rig.http.get(DRAFTS).json(), list(rig.folder.path.rglob("*.upload"))) == ([], [])
    assert "--site FOLDER" in upload(Rig(tmp_path / "no folder")).json()["message"]
