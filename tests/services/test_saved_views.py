"""Saved views and drawings, through the API. All the data is simulated."""

import io
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from services.harness import Rig
from services.views_support import (
    API,
    CHANNELS,
    PAGE,
    PLAIN,
    SVG,
    get,
    png,
    site,
)
from spanwatch.common.errors import InputError
from spanwatch.simulate import demo_bridge
from spanwatch_services.console.views import images
from spanwatch_services.serve.demo_views import add_demo_views, with_levels

SAMPLE = Path(__file__).parents[1] / "stored" / "views-1.db"
quick = settings(max_examples=60, deadline=None, derandomize=True)


@pytest.fixture
def empty(tmp_path):
    return Rig(tmp_path / "data", [site()])


def save(rig, name, replace=False, **view):
    body = {"name": name, "by": "Ana", "replace": replace, "view": {"type": "overlay"} | view}
    return rig.http.post(f"{API}/saved", json=body)


def upload(rig, data=PLAIN, name="Elevation"):
    return rig.http.post(f"{API}/drawings", params={"name": name, "by": "Ana"}, content=data)


def edit(rig, **changes):
    rig.service.watch(site(**changes))
    rig.drain()


def test_no_one_overwrites_a_saved_view_unawares(empty):
    first = save(empty, "Joints", channel=["west"]).json()
    assert save(empty, "Joints", channel=["west"]).json() == first
    assert save(empty, "Joints", channel=["east"]).status_code == 409
    assert save(empty, "Joints", replace=True, channel=["east"]).json()["id"] == first["id"]
    link = f"{PAGE}/saved/{first['id']}"
    assert empty.http.get(link).headers["location"] == f"{PAGE}?channel=east"
    assert empty.http.delete(f"{API}/saved/{first['id']}").status_code == 204
    assert (get(empty, "saved"), empty.http.get(link).status_code) == ([], 404)


def test_a_view_needs_a_name_and_channels_and_there_is_a_most(empty, monkeypatch):
    for name, channels in ((" ", ["west"]), ("x" * 81, ["west"]), ("a", []), ("a", ["nothing"])):
        assert save(empty, name, channel=channels).status_code == 422
    monkeypatch.setattr("spanwatch_services.console.views.saved.MAX_VIEWS", 1)
    assert [save(empty, name, channel=["west"]).status_code for name in "ab"] == [200, 409]


def test_views_links_and_places_follow_a_renamed_channel_and_name_a_lost_one(empty):
    save(empty, "Joints", channel=["west", "east"], against="deck")
    sensors = f"{API}/drawings/{upload(empty).json()['id']}/sensors"
    empty.http.patch(sensors, json={"west": {"x": 1, "y": 2}, "east": {"x": 3, "y": 4}})
    renamed = {
        new: CHANNELS[old] | {"formerly": [old]} for old, new in (("west", "w"), ("deck", "d"))
    }
    edit(empty, west=None, deck=None, east=None, **renamed)

    [view] = get(empty, "saved")
    assert view["address"] == f"{PAGE}?channel=w&channel=east&against=d"
    assert view["missing"] == ["east"]
    assert "no longer has <b>east</b>" in empty.http.get(view["address"]).text
    assert get(empty, "overlay", channel="west")["series"][0]["channel"] == "w"
    assert get(empty, "drawings")[0]["sensors"] == {"w": {"x": 1, "y": 2}}
    assert empty.http.patch(sensors, json={"w": None}).json()["sensors"] == {}


def test_sensors_stay_when_others_are_placed_and_when_the_image_is_replaced(empty):
    first = upload(empty).json()
    drawing = f"{API}/drawings/{first['id']}"
    for name in ("west", "east"):
        empty.http.patch(f"{drawing}/sensors", json={name: {"x": 10, "y": 20}})
    for bad in ({"west": None, "nothing": None}, {"west": {"x": 101, "y": 0}}):
        assert empty.http.patch(f"{drawing}/sensors", json=bad).status_code == 422
    large = png(1000, 1000)
    second = empty.http.put(f"{drawing}/image?by=Ben", content=large).json()
    assert (list(second["sensors"]), second["media_type"]) == (["east", "west"], "image/png")
    assert second["image"] != first["image"]
    assert empty.http.get(second["image"]).content == large
    assert upload(empty).status_code == 409
    empty.http.delete(drawing)
    assert empty.http.get(second["image"]).status_code == 404


def test_one_bridge_has_no_hold_on_the_views_and_drawings_of_another(tmp_path):
    other = site().changed(bridge={"id": "other"})
    rig = Rig(tmp_path, [site(), other])
    made = {"saved": save(rig, "Joints", channel=["west"]), "drawings": upload(rig)}
    for part, answer in made.items():
        foreign = f"/api/v1/bridges/other/views/{part}/{answer.json()['id']}"
        assert rig.http.get(foreign).status_code == 404
        rig.http.delete(foreign)
        assert get(rig, part) == [answer.json()]


REFUSED = {
    "script": (SVG % b"<script>1</script>", 422, "holds script"),
    "handler": (SVG % b'<path onclick="1"/>', 422, "holds script"),
    "link": (SVG % b'<a href="java&#10;script:1"/>', 422, "holds script"),
    "frame": (SVG % b'<iframe xmlns="http://www.w3.org/1999/xhtml"/>', 422, "holds script"),
    "entity": (b'<!DOCTYPE svg [<!ENTITY a "b">]>' + PLAIN, 422, "entity"),
    "nesting": (SVG % (b"<g>" * 300 + b"</g>" * 300), 422, "nests"),
    "no size": (PLAIN.replace(b"viewBox", b"id"), 422, "viewBox"),
    "encoding": (b'<?xml version="1.0" encoding="gbk"?>' + PLAIN, 422, "cannot be read"),
    "page": (b"<html></html>", 422, "not a PNG, JPEG or SVG"),
    "pdf": (b"%PDF-1.7", 422, "not a PNG, JPEG or SVG"),
    "cut": (png()[:-20], 422, "cut short"),
    "pixels": (png(claimed=(9000, 9000)), 422, "60 million pixels"),
    "large svg": (SVG % (b" " * 5_000_000), 413, "5 MB"),
    "large": (png() + bytes(15_000_000), 413, "15 MB"),
    "huge": (png() + bytes(16_000_000), 413, "at most"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_an_unfit_drawing_is_refused_with_its_cause(empty, case):
    data, status, cause = REFUSED[case]
    answer = upload(empty, data)
    assert answer.status_code == status
    assert cause in answer.json()["message"]
    assert get(empty, "drawings") == []


@quick
@given(st.sampled_from([png(), PLAIN, b"\xff\xd8\xff\xe0"]), st.integers(0, 60), st.binary())
def test_any_bytes_are_an_image_or_a_clear_error(whole, length, rest):
    with suppress(InputError):
        assert images.media_type(whole[:length] + rest).startswith("image/")


def test_each_role_does_only_what_it_may(empty):
    view, drawing = save(empty, "Joints", channel=["west"]).json()["id"], upload(empty).json()["id"]
    new_view = {"name": "New", "view": {"type": "profile"}}
    image = {"files": {"image": ("a.svg", io.BytesIO(PLAIN))}, "data": {"name": "Plan"}}
    drawn, kept = f"drawings/{drawing}", f"saved/{view}"
    reads = [f"{API}/{part}" for part in ("overlay", "profile", "lines", "saved", kept, "drawings")]
    reads += [f"{API}/{drawn}", f"{API}/{drawn}/image", PAGE, f"{PAGE}/{kept}"]
    reads += [f"{PAGE}/{part}" for part in ("profile", "saved", "drawings")]
    needs = {
        "read": [("GET", path, {}) for path in reads],
        "operate": [
            ("POST", f"{API}/saved", {"json": new_view}),
            ("POST", f"{PAGE}/saved", {"data": {"type": "profile", "name": "Other"}}),
            ("DELETE", f"{API}/saved/gone", {}),
            ("POST", f"{PAGE}/saved/gone/delete", {}),
        ],
        "engineer": [
            ("POST", f"{API}/drawings?name=Section", {"content": PLAIN}),
            ("PUT", f"{API}/{drawn}/image", {"content": PLAIN}),
            ("PATCH", f"{API}/{drawn}/sensors", {"json": {}}),
            ("POST", f"{PAGE}/drawings", image),
            ("POST", f"{PAGE}/{drawn}/image", image),
            ("POST", f"{PAGE}/{drawn}/sensors", {"data": {"channel": "west", "x": 0, "y": 0}}),
            ("POST", f"{PAGE}/{drawn}/delete", {}),
            ("DELETE", f"{API}/{drawn}", {}),
        ],
    }
    roles = ["send", *needs]
    for role in roles:
        headers = {"Authorization": f"Bearer {empty.access.add_token(role, role)}"}
        for least, requests in needs.items():
            for method, path, options in requests:
                status = empty.http.request(method, path, headers=headers, **options).status_code
                may = roles.index(role) >= roles.index(least)
                assert status < 400 if may else status == 403, (role, method, path, status)
    assert empty.http.get(f"{API}/{drawn}/image").status_code == 401


def test_views_and_drawings_are_in_a_backup(empty, tmp_path):
    made = save(empty, "Joints", channel=["west"]).json(), upload(empty).json()
    empty.folder.back_up(tmp_path / "copy")
    restored = Rig(tmp_path / "copy", [site()])
    assert (*get(restored, "saved"), *get(restored, "drawings")) == made


def test_version_1_opens_whole(empty):
    shutil.copy(SAMPLE, empty.folder.views)
    assert {each["name"]: each["address"] for each in get(empty, "saved")} == {
        "Joints": f"{PAGE}?channel=west&channel=east&start=2024-03-20T01:00:00%2B01:00",
        "Pier": f"{PAGE}/profile?line=Pier&daily=true",
    }
    [drawing] = get(empty, "drawings")
    assert drawing["sensors"] == {"west": {"x": 5, "y": 50}}
    assert empty.http.get(drawing["image"]).content == PLAIN


@pytest.mark.parametrize("cause", ["is damaged", "version 99"])
def test_a_bridge_keeps_its_page_when_its_drawings_cannot_be_read(empty, cause):
    if cause == "is damaged":
        empty.folder.views.write_bytes(b"not a database" * 100)
    else:
        with closing(sqlite3.connect(empty.folder.views)) as db:
            db.execute("PRAGMA user_version = 99")
    before, page = empty.folder.views.read_bytes(), empty.http.get("/bridges/b")
    assert page.status_code == 200
    assert cause in page.text
    assert cause in save(empty, "Joints", channel=["west"]).text
    assert empty.folder.views.read_bytes() == before


def test_the_demo_has_a_drawing_a_profile_and_saved_views(tmp_path):
    made = with_levels(demo_bridge())
    rig = Rig(tmp_path, [made.site])
    rig.post(made.readings.iloc[:20].to_csv(), "simulated")
    add_demo_views(rig.folder, made.site)
    page = rig.http.get("/bridges/simulated").text
    assert page.count('class="pin"') == len(made.site.channels)
    views = rig.http.get("/api/v1/bridges/simulated/views/saved").json()
    assert {each["view"]["type"] for each in views} == {"overlay", "profile"}
    assert all('class="plot"' in rig.http.get(each["address"]).text for each in views[::2])
