"""Overlays, profiles and drawings in Chromium: by mouse, by touch and by keyboard."""

import re
from types import SimpleNamespace

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from services.browsing import serving, violations
from services.harness import CHROMIUM_FLAGS, PATIENCE, need
from services.views_support import API, PAGE, PLAIN, SVG, loaded, png, readings
from spanwatch_services.console.views.database import opened
from spanwatch_services.web.guard import COOKIE

PHONE = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True}
PLACES = {"west": {"x": 10, "y": 50}, "middle": {"x": 15, "y": 50}, "strain": {"x": 99, "y": 99}}
WEST = "West <b>joint"


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    rig, chromium, sessions = loaded(tmp_path_factory.mktemp("views")), need("chromium"), {}
    for title in ("viewer", "operator", "engineer"):
        rig.access.set_operator(title, "correct horse", title)
        sessions[title] = rig.access.log_in(title, "correct horse", "")
    rig.http.headers["Authorization"] = f"Bearer {rig.access.add_token('script', 'engineer')}"
    rig.http.patch(f"{API}/drawings/{add_drawing(rig, 'Elevation')}/sensors", json=PLACES)
    rig.http.post(f"{API}/saved", json={"name": "Levels", "view": {"type": "profile"}})
    expect.set_options(timeout=1000 * PATIENCE)
    with serving(rig) as url, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
        yield SimpleNamespace(rig=rig, url=url, browser=browser, sessions=sessions)


@pytest.fixture
def visit(console):
    """Opens a page in a role, in a browser whose own zone is not the site's."""
    pages, faults = [], []

    def open_page(path, role="viewer", **device):
        page = console.browser.new_page(base_url=console.url, timezone_id="America/Lima", **device)
        page.set_default_timeout(1000 * PATIENCE)
        page.on("pageerror", faults.append)
        cookie = {"name": COOKIE, "value": console.sessions[role], "url": console.url}
        page.context.add_cookies([cookie])
        pages.append(page)
        page.goto(path)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


def add_drawing(rig, name):
    return rig.http.post(f"{API}/drawings", params={"name": name}, content=PLAIN).json()["id"]


def places(console, name):
    [drawing] = (d for d in console.rig.http.get(f"{API}/drawings").json() if d["name"] == name)
    return {channel: (each["x"], each["y"]) for channel, each in drawing["sensors"].items()}


def wait_for_query(page, query):
    expect(page).to_have_url(re.compile(re.escape(query) + "$"))


def test_a_viewer_builds_an_overlay_whose_address_shows_it_again(visit):
    page = visit(PAGE)
    page.get_by_role("button", name="Clear").click()
    expect(page.get_by_text("Choose one or more channels")).to_be_visible()
    page.get_by_label("Find a channel").fill("joint")
    expect(page.get_by_role("checkbox")).to_have_count(1)
    page.get_by_role("checkbox", name=WEST).check()
    page.get_by_label("Find a channel").fill("")
    page.get_by_role("checkbox", name="deck").check()
    wait_for_query(page, "?channel=deck&channel=west")
    page.get_by_label("Values").select_option("Weather taken out")
    headings = ["deck (°C)", f"{WEST}, weather taken out (mm)"]
    expect(page.locator(".annotation-text")).to_have_text(headings)

    page.locator(".plot").scroll_into_view_if_needed()
    box = page.locator(".nsewdrag").first.bounding_box()
    page.mouse.move(box["x"] + 0.4 * box["width"], box["y"] + 40)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.6 * box["width"], box["y"] + 40, steps=4)
    page.mouse.up()
    expect(page).to_have_url(re.compile(r"start=2024-03-\d\dT.*%2B01:00&end=2024-03-"))
    period = page.locator(".period").text_content()

    other = visit(page.url)
    expect(other.locator(".annotation-text")).to_have_text(headings)
    assert other.locator(".period").text_content() == period
    with other.expect_download() as download:
        other.get_by_role("link", name="Download CSV").click()
    table = pd.read_csv(download.value.path())
    assert 24 * 5 < len(table) < 24 * 7
    assert any("movement" in name for name in table)


def test_chosen_dates_are_on_the_sites_clock_and_a_channel_can_replace_time(visit):
    page = visit(f"{PAGE}?channel=west", **PHONE)
    page.get_by_label("Period").select_option("Chosen dates")
    page.get_by_label("From (Europe/Zurich)").fill("2024-04-01T12:00")
    page.get_by_label("Until (Europe/Zurich)").fill("2024-04-01T18:00")
    page.get_by_role("button", name="Show").tap()
    expect(page.locator(".period")).to_have_text("2024-04-01 12:00 CEST to 2024-04-01 18:00 CEST")
    drawn = "document.querySelector('.plot').data[0]"
    assert page.evaluate(f"{drawn}.x0") == "2024-04-01 12:00:00"
    page.get_by_label("Against", exact=False).first.select_option("deck")
    expect(page.locator(".xtitle")).to_have_text("deck (°C)")
    wanted = readings()["deck"]["2024-04-01 10:00":"2024-04-01 15:00"]
    assert page.evaluate(f"{drawn}.x") == pytest.approx(wanted.tolist())
    page.get_by_role("link", name="Earlier").tap()
    expect(page.locator(".period")).to_contain_text("09:00 CEST to 2024-04-01 15:00 CEST")


def test_a_profile_is_drawn_at_a_chosen_time_beside_an_earlier_one(visit):
    page = visit(f"{PAGE}/profile")
    page.get_by_label("At, or empty").fill("2024-04-01T08:00")
    page.get_by_label("Beside").select_option("A day before")
    wait_for_query(page, "at=2024-04-01T08:00:00%2B02:00&before=day")
    earlier, at, change = page.evaluate("document.querySelector('.plot').data")
    levels = readings()[["west", "middle", "east"]]
    assert at["x"] == [0, 30, 60]
    assert at["y"] == pytest.approx(levels.loc["2024-04-01 06:00"].tolist())
    assert earlier["y"] == pytest.approx(levels.loc["2024-03-31 06:00"].tolist())
    assert change["y"][0] == pytest.approx(at["y"][0] - earlier["y"][0])
    expect(page.locator(".annotation-text")).to_have_text("Pier 1")
    page.get_by_label("Line").select_option("Pier")
    expect(page.locator(".ytitle")).to_have_text("Height (m)")


def test_an_operator_saves_opens_and_deletes_a_view(visit):
    page, name = visit(f"{PAGE}?channel=east&span=all", "operator"), "East <i>joint"
    page.get_by_text("Save this view").click()
    page.get_by_label("Name of the view").fill(name)
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".saved-as")).to_contain_text(f"{name} saved by operator")
    page.get_by_role("link", name="Saved views").click()
    page.get_by_role("link", name=name).click()
    wait_for_query(page, "?channel=east&span=all")
    page.go_back()
    page.get_by_label(f"Delete {name}").click()
    page.get_by_role("button", name="Delete for everyone").click()
    expect(page.locator("td a")).to_have_text(["Levels"])


def test_an_engineer_uploads_a_photograph_and_places_sensors_by_mouse_and_keyboard(console, visit):
    page = visit(f"{PAGE}/drawings", "engineer")
    photograph = page.screenshot(type="jpeg", clip={"x": 0, "y": 0, "width": 900, "height": 300})
    page.locator("summary", has_text="Add a drawing").click()
    form = page.get_by_role("form", name="Add a drawing")
    file = {"name": "Photograph.jpg", "mimeType": "image/jpeg", "buffer": photograph}
    form.get_by_label("File").set_input_files(file)
    with page.expect_navigation():
        form.get_by_role("button", name="Upload").click()

    page.get_by_role("combobox", name="Sensor").select_option("east")
    box = page.locator(".sheet").bounding_box()
    page.locator(".sheet").click(position={"x": box["width"] / 4, "y": box["height"] / 2})
    expect(page.locator("#placed")).to_contain_text("Saved")
    assert places(console, "Photograph")["east"] == pytest.approx((25, 50), abs=0.5)
    pin, box = (page.locator(each).bounding_box() for each in (".pin", ".sheet"))
    assert pin["x"] + pin["width"] / 2 == pytest.approx(box["x"] + box["width"] / 4, abs=3)

    page.get_by_role("button", name="Next to place").press("Enter")
    page.get_by_role("group", name="Photograph").focus()
    for key in ("Shift+ArrowRight", "Shift+ArrowRight", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".pin")).to_have_count(2)
    (x, y), west = places(console, "Photograph").values()
    assert west == pytest.approx((x + 10, y - 0.5))
    page.get_by_role("button", name="Take off").press("Enter")
    expect(page.locator(".pin")).to_have_count(1)

    page.get_by_text("Replace this image").click()
    form = page.get_by_role("form", name="Replace this image")
    form.get_by_label("File").set_input_files(file | {"buffer": png(400, 100)})
    form.get_by_role("button", name="Replace").click()
    expect(page.locator(".sheet img")).to_have_js_property("naturalWidth", 400)
    expect(page.locator(".pin")).to_have_count(1)
    page.get_by_text("Delete this drawing").click()
    page.get_by_role("button", name="Delete Photograph").click()
    expect(page.get_by_role("heading", name="Elevation")).to_be_visible()


def test_a_sensor_is_placed_by_touch_and_a_failure_to_save_is_told(console, visit):
    drawing = add_drawing(console.rig, "Plan")
    page = visit(f"{PAGE}/drawings?id={drawing}&placing=deck", "engineer", **PHONE)
    page.get_by_label("Enlarge").check()
    box = page.locator(".sheet").bounding_box()
    assert box["width"] > 900
    page.locator(".sheet").tap(position={"x": box["width"] / 5, "y": box["height"] / 4})
    expect(page.locator("#placed")).to_contain_text("Saved")
    assert places(console, "Plan") == {"deck": pytest.approx((20, 25), abs=0.5)}
    console.rig.http.delete(f"{API}/drawings/{drawing}")
    page.get_by_role("button", name="Place", exact=True).tap()
    expect(page.locator("#placed")).to_contain_text("not saved")


def test_the_bridges_page_shows_each_sensors_state_and_leads_to_its_channel(visit):
    page = visit("/bridges/b")
    beyond = page.locator(".sheet").get_by_role("link", name="strain: Beyond a limit")
    other = page.locator(".pin[data-channel=west]")
    shapes = [each.locator("path").first.get_attribute("d") for each in (beyond, other)]
    assert shapes[0] != shapes[1]
    expect(other).to_have_attribute("data-side", re.compile("left|above|below"))  # clear of middle
    beyond.click()
    wait_for_query(page, "/bridges/b/channel?name=strain")


def test_a_drawing_cannot_run_script_even_if_it_got_past_the_upload(console, visit):
    drawing = add_drawing(console.rig, "Scripted")
    scripted = SVG % b"<script>document.documentElement.setAttribute('ran', 'yes')</script>"
    with opened(console.rig.folder) as database, database.writing() as db:
        db.execute("UPDATE drawings SET image = ? WHERE id = ?", [scripted, drawing])
    page = visit(f"{PAGE}/drawings?id={drawing}")
    assert page.locator("[ran], .sheet :is(script, object, iframe)").count() == 0
    page.goto(page.locator(".sheet img").get_attribute("src"))
    assert page.evaluate("document.querySelector('script') !== null")
    assert page.evaluate("document.documentElement.getAttribute('ran')") is None
    console.rig.http.delete(f"{API}/drawings/{drawing}")

    page.route("**/unguarded.svg", lambda r: r.fulfill(body=scripted, content_type="image/svg+xml"))
    page.goto("/unguarded.svg")  # without the policy it does run
    assert page.evaluate("document.documentElement.getAttribute('ran')") == "yes"


@pytest.mark.parametrize("role", ["viewer", "operator"])
def test_a_role_is_offered_nothing_that_it_may_not_do(console, visit, role):
    page = visit(f"{PAGE}/drawings?placing=west", role)
    expect(page.locator("a.pin")).to_have_count(len(PLACES))
    assert page.locator("main form").count() == page.get_by_text("Place sensors").count() == 0
    drawing = console.rig.http.get(f"{API}/drawings").json()[0]["id"]
    assert page.request.post(f"{PAGE}/drawings/{drawing}/delete").status == 403
    for part in ("profile", "saved"):
        page.goto(f"{PAGE}/{part}")
        assert page.locator("main form[method=post]").count() == (role == "operator")


@pytest.mark.parametrize("device", [{}, PHONE], ids=["desktop", "phone"])
def test_every_page_passes_axe_and_fits_its_screen(visit, device):
    page = visit(f"{PAGE}/saved", "engineer", **device)
    parts = ["?channel=west&channel=middle&channel=deck&start=2024-03-20", "/saved", "/profile"]
    parts += ["?channel=west&against=deck", "/drawings", "/drawings?placing=west"]
    for path in (*(PAGE + part for part in parts), "/bridges/b"):
        page.goto(path)
        assert violations(page) == [], path
        assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
