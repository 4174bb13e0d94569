"""The monitoring pages in Chromium: by mouse, by touch and by keyboard."""

import re
from types import SimpleNamespace

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from services.browsing import serving, violations
from services.harness import CHROMIUM_FLAGS, PATIENCE, SITE, Rig, eventually, minutes_ago, need, row

BRIDGES = ("looked-at", "dragged", "worsening", "expired", "keyed")  # a test may change its own
PASSWORD, ZONE = "correct horse", "Asia/Kolkata"
PHONE = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    """Each bridge has a day of readings, the last of which are past amber."""
    site = SITE.replace("[channels]", f'timezone = "{ZONE}"\n[channels]')
    sites = [site.replace('id = "b"', f'id = "{name}"') for name in BRIDGES]
    rig, chromium = Rig(tmp_path_factory.mktemp("browser"), sites), need("chromium")
    day = [
        row(minutes_ago(10 * n), joint=60 + n if n < 4 else 20 + n % 7, deck=n % 7)
        for n in range(144, 0, -1)
    ]
    for name in BRIDGES:
        rig.post(day, name)
    rig.post("not readings\n", "looked-at")
    for name, title in (("Ana", "operator"), ("Vic", "viewer")):
        rig.access.set_operator(name, PASSWORD, title)
    rig.http.headers["Authorization"] = f"Bearer {rig.access.add_token('Ben', 'operate')}"
    alerts = {name: rig.store.alerts(name, category="limit")[0].id for name in BRIDGES}
    expect.set_options(timeout=1000 * PATIENCE)
    with serving(rig) as url, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
        yield SimpleNamespace(rig=rig, url=url, browser=browser, alerts=alerts)


@pytest.fixture
def visit(console):
    """Opens a page as someone, in a browser whose own zone is not the site's."""
    pages, faults = [], []

    def open_page(path, name="Ana", **device):
        page = console.browser.new_page(base_url=console.url, timezone_id="America/Lima", **device)
        page.set_default_timeout(1000 * PATIENCE)
        page.on("pageerror", faults.append)
        pages.append(page)
        page.goto(path)
        log_in(page, name)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


def log_in(page, name):
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    with page.expect_navigation():
        page.get_by_role("button", name="Log in").click()


def come_back_to(page):
    """The page refreshes itself then, as it does every few seconds."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def shown_period(page):
    return pd.to_datetime(
        page.evaluate("document.querySelector('.plot').layout.xaxis.range"), format="mixed"
    )


def across_plot(page):
    """Two points, a quarter and a half of the way along, and the times that they stand for."""
    area = page.locator(".nsewdrag").first
    area.scroll_into_view_if_needed()
    box, (start, end) = area.bounding_box(), shown_period(page)
    points = [
        {"x": box["x"] + box["width"] * share, "y": box["y"] + box["height"] / 2}
        for share in (0.25, 0.5)
    ]
    return points, [(start + (end - start) * share).tz_localize(ZONE) for share in (0.25, 0.5)]


def send_chosen_period(page, button, form):
    page.get_by_role("button", name=button).click()
    page.keyboard.type("Chosen on the plot")
    with page.expect_navigation():
        page.get_by_role("form", name=form).get_by_role("button").click()


def is_near(found, wanted):
    return all(abs(a - b) < pd.Timedelta("15min") for a, b in zip(found, wanted, strict=True))


def test_a_drag_strikes_out_readings_at_the_times_dragged_over(console, visit):
    page = visit("/bridges/dragged/channel?name=joint&span=day")
    (first, last), wanted = across_plot(page)
    page.mouse.move(**first)
    page.mouse.down()
    page.mouse.move(**last, steps=4)
    page.mouse.up()
    send_chosen_period(page, "Strike out this period", "Strike out")
    expect(page.get_by_role("status").first).to_contain_text("Struck out by Ana")
    [decision] = console.rig.store.recall("dragged", "detector").decisions
    assert is_near([decision.command.start, decision.command.end], wanted)
    assert (decision.command.channels, decision.command.note) == (("joint",), "Chosen on the plot")


def test_on_a_phone_a_finger_logs_works_and_later_keeps_the_range(console, visit):
    page = visit("/bridges/looked-at/channel?name=deck&span=day", **PHONE)
    page.get_by_role("button", name="Choose by dragging").tap()
    (first, last), wanted = across_plot(page)
    finger = page.context.new_cdp_session(page)
    for kind, points in (("touchStart", [first]), ("touchMove", [last]), ("touchEnd", [])):
        finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    expect(page.get_by_label("The period shown")).to_be_visible()
    start, end = shown_period(page)
    for button, shift in (("Later", 0.5), ("Earlier", 0)):
        before = page.get_by_label("The period shown").text_content()
        page.get_by_role("button", name=button).tap()
        expect(page.get_by_label("The period shown")).not_to_have_text(before)
        assert is_near(shown_period(page), [each + (end - start) * shift for each in (start, end)])
    send_chosen_period(page, "Log works in it", "Mark maintenance")
    [works] = console.rig.http.get("/api/v1/bridges/looked-at/works").json()
    assert is_near(pd.to_datetime([works["start"], works["end"]]), wanted)


def test_an_open_page_follows_its_alert_and_keeps_what_was_typed(console, visit):
    alert, http = console.alerts["worsening"], console.rig.http
    page = visit(f"/alerts/{alert}")
    form = page.get_by_role("form", name="Acknowledge")
    form.get_by_label("Note").fill("On my way")
    http.post("/api/v1/bridges/worsening/readings", json=[row(minutes_ago(0), joint=130)])
    eventually(lambda: console.rig.store.alert(alert).severity == "critical")
    http.post("/api/v1/bridges/worsening/commands", json={"action": "acknowledge", "alert": alert})
    come_back_to(page)
    expect(page.locator("#state")).to_contain_text(re.compile("Critical.*130 mm.*Ben", re.DOTALL))
    expect(page.locator("#responses").get_by_role("alert")).to_contain_text("has changed")
    expect(form.get_by_label("Note")).to_have_value("On my way")
    with page.expect_navigation():
        form.get_by_role("button").click()
    expect(page.locator("#state")).to_contain_text("Ben and Ana")


def test_a_response_is_kept_through_logging_in_again(console, visit):
    alert = console.alerts["expired"]
    page = visit(f"/alerts/{alert}")
    form = page.get_by_role("form", name="Acknowledge")
    form.get_by_label("Note").fill('Seen "by" <me>')
    page.context.clear_cookies()
    come_back_to(page)
    expect(page.locator("#offline")).to_contain_text("Your login has run out")
    form.get_by_role("button").click()
    expect(page.get_by_text("What you filled in is kept")).to_be_visible()
    assert violations(page) == []
    log_in(page, "Ana")
    assert (violations(page), console.rig.store.alert(alert).responses) == ([], ())
    page.get_by_role("button", name="Send it").click()
    expect(page.locator("#state")).to_contain_text("Acknowledged byAna")
    assert [each.note for each in console.rig.store.alert(alert).responses] == ['Seen "by" <me>']


def test_an_alert_is_dismissed_by_keyboard_alone(console, visit):
    page = visit(f"/alerts/{console.alerts['keyed']}")

    def tab_to(start):
        for _ in range(60):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.innerText").startswith(start):
                return page.keyboard.press("Enter")
        raise AssertionError(f"{start} cannot be reached")

    tab_to("Respond")
    tab_to("Dismiss It was false")
    expect(page.get_by_role("form", name="Dismiss")).to_contain_text(
        "Closes this alert, and no other"
    )
    tab_to("Dismiss")
    expect(page.locator("#state")).to_contain_text("dismissed as false by Ana")


def own_pages(console):
    parts = ("", "/channel?name=joint", "/sensors", "/history")
    return [
        f"/alerts/{console.alerts['looked-at']}",
        *(f"/bridges/looked-at{each}" for each in parts),
    ]


def acknowledge(console):
    command = {"action": "acknowledge", "alert": console.alerts["looked-at"], "note": "Seen"}
    console.rig.http.post("/api/v1/bridges/looked-at/commands", json=command).raise_for_status()


def test_a_viewer_is_offered_nothing_that_acts(console, visit):
    acknowledge(console)
    page = visit("/", "Vic")
    expect(page.get_by_role("link", name="Add a bridge")).to_have_count(0)
    for path in own_pages(console):
        page.goto(path)
        assert page.locator("main form[method=post], [data-fill], a[href='#respond']").count() == 0
    form = {"action": "dismiss", "alert": console.alerts["looked-at"]}
    assert page.request.post("/bridges/looked-at/commands", form=form).status == 403


@pytest.mark.parametrize("device", [{}, PHONE], ids=["desktop", "phone"])
def test_every_page_passes_axe_and_fits_the_screen(console, visit, device):
    acknowledge(console)
    page = visit("/", **device)
    for path in ["/", "/alerts", "/alerts/unknown", *own_pages(console)]:
        page.goto(path)
        assert violations(page) == [], path
        assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
