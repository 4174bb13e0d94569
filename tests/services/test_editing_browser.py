"""Running a site in Chromium, and from the command line, against one service."""

import re
import shlex
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright
from typer.testing import CliRunner

from services.browsing import serving, violations
from services.editing_support import SITE, EditingRig
from services.harness import CHROMIUM_FLAGS, PATIENCE, need, row
from spanwatch.site.file import load_site
from spanwatch_services.cli.app import app

BRIDGES = ("limits", "clash", "gauge", "survey", "roles", "looked-at")  # one for each test
PEOPLE = {"Eva": "engineer", "Ole": "operator", "Vic": "viewer"}
PASSWORD = "correct horse"
TIMES = pd.date_range("2024-04-30 20:00", periods=60, freq="10min", tz="UTC")
HOW_TO = Path(__file__).parents[2] / "docs" / "how-to" / "replace-a-gauge.md"
LOG = "Time,Joint A,Joint B,Deck temp,Spare\n" + "".join(
    f"{time:%d/%m/%Y %H:%M},{n / 8},{n * n % 7}.25,{10 + n % 5}.5,{n / 4}\n"
    for n, time in enumerate(pd.date_range("2024-03-01", periods=40, freq="1h"))
)


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    """Each bridge's joint reaches 45 twice, five hours apart."""
    folder, chromium = tmp_path_factory.mktemp("editing"), need("chromium")
    (folder / "sites").mkdir()
    sites = {name: SITE.replace('id = "b"', f'id = "{name}"') for name in (*BRIDGES, "north")}
    sites["north"] = sites["north"].replace("joint", "joint_north").replace("level", "crack_2")
    for name, text in sites.items():
        (folder / "sites" / f"{name}.toml").write_text(text, "utf-8")
    rig = EditingRig(folder, text=None)
    rows = [row(t, joint=45 if n % 30 == 9 else n % 7, deck=n % 5) for n, t in enumerate(TIMES)]
    for name in BRIDGES:
        rig.post(rows, name)
    cookies = {}
    for name, title in PEOPLE.items():
        rig.access.set_operator(name, PASSWORD, title)
        cookies[name] = rig.http.post("/login", data={"name": name, "password": PASSWORD}).cookies
    expect.set_options(timeout=1000 * PATIENCE)
    with serving(rig) as url, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
        yield SimpleNamespace(rig=rig, url=url, browser=browser, cookies=cookies)


@pytest.fixture
def visit(console):
    pages, faults = [], []

    def open_page(path, name="Eva"):
        page = console.browser.new_page(base_url=console.url, timezone_id="America/Lima")
        cookies = console.cookies[name].items()
        page.context.add_cookies([{"name": k, "value": v, "url": console.url} for k, v in cookies])
        page.set_default_timeout(1000 * PATIENCE)
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(path)
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


def channels(console, bridge):
    return load_site(console.rig.file.with_name(f"{bridge}.toml")).channels


def press(page, words):
    with page.expect_navigation():
        page.get_by_role("button", name=words).click()


def send_form(page, words, **fields):
    page.locator("summary", has_text=words).first.click()
    form = page.get_by_role("form", name=words)
    for label, value in fields.items():
        form.get_by_label(label.replace("_", " ")).fill(value)
    with page.expect_navigation():
        form.get_by_role("button").click()


def test_limits_of_several_channels_are_previewed_saved_and_undone(console, visit):
    page = visit("/bridges/limits/settings")
    page.get_by_label("Find channels").fill("displacement")
    press(page, "Find")
    page.get_by_label("Tick every channel").check()
    page.get_by_label("Amber high of all ticked").fill("40")
    page.get_by_label("Change that matters of level").fill("1,5")
    press(page, "Review")
    expect(page.get_by_role("alert")).to_contain_text('"1,5" is not a number')
    expect(page.get_by_label("Amber high of level")).to_have_value("40")
    page.get_by_label("Change that matters of level").fill("1.5")
    press(page, "Review")
    press(page, "Back to the table")
    press(page, "Review")
    expect(page.locator(".trial").first).to_contain_text(
        re.compile("40 mm: 2 times.*50 mm: never", re.S)
    )
    assert channels(console, "limits")["joint"].amber.high == 50
    page.get_by_label("Note").fill("After the assessment")
    press(page, "Save 3 changes")
    expect(page.get_by_role("status")).to_contain_text("joint, amber high: 50 → 40")
    assert [each.amber.high for each in channels(console, "limits").values()] == [40, 40, None]

    page.get_by_role("link", name="Names, places").click()
    page.get_by_label("Label of joint").fill("North <joint>")
    page.get_by_label("Kind of level").select_option("tilt")
    page.get_by_label("Position (m) of level").fill("12.5")
    press(page, "Review")
    press(page, "Save")
    page.get_by_role("link", name="History", exact=True).click()
    line = page.get_by_role("row").filter(has_text="After the assessment")
    line.locator("summary").click()
    with page.expect_navigation():
        line.get_by_role("button", name="Undo").click()
    expect(line).to_contain_text("Undone by Eva")
    joint, level, _ = channels(console, "limits").values()
    assert (joint.amber.high, level.amber.high, level.matters) == (50, None, None)
    assert (joint.label, level.kind, level.position) == ("North <joint>", "tilt", 12.5)


def test_the_second_of_two_people_is_stopped_and_keeps_what_they_typed(console, visit):
    pages = [visit("/bridges/clash/settings") for _ in range(2)]
    for page, limit in zip(pages, ("60", "70"), strict=True):
        page.get_by_label("Amber high of joint").fill(limit)
        press(page, "Review")
        page.get_by_label("Note").fill(f"To {limit}")
    for page in pages:
        press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("it is now 60, and no longer 50")
    assert channels(console, "clash")["joint"].amber.high == 60
    press(page, "Review")
    expect(page.get_by_role("row").last.get_by_role("cell")).to_contain_text(["60", "70"])
    expect(page.get_by_label("Note")).to_have_value("To 70")


def test_a_gauge_is_replaced_renamed_retired_and_restored(console, visit):
    page = visit("/bridges/gauge/channel?name=joint")
    page.get_by_role("link", name="Replace, rename or retire").click()
    send_form(page, "Replace the gauge", Reads_from="2024-05-01T02:00", Scale="2", Note="S/N 7")
    expect(page.get_by_role("row").last).to_contain_text(
        re.compile("2024-05-01 02:00.*S/N 7", re.S)
    )
    send_form(page, "Rename the channel", New_name="deck")
    expect(page.get_by_role("alert")).to_contain_text('a channel "deck" already')
    page.get_by_label("New name").fill("JN 1")
    press(page, "Rename the channel")
    send_form(page, "Retire the channel", From="2024-05-01T06:00")
    joint = channels(console, "gauge")["JN 1"]
    assert (joint.formerly, joint.retired) == (("joint",), pd.Timestamp("2024-05-01T04:00Z"))
    (entry,) = joint.calibrations
    assert (entry.since, entry.scale, entry.by) == (pd.Timestamp("2024-05-01T00:00Z"), 2, "Eva")
    for words in ("Put it back in service", "Give up a former name"):
        send_form(page, words)
    joint = channels(console, "gauge")["JN 1"]
    assert (joint.formerly, joint.retired) == ((), None)


def test_a_survey_point_is_added_and_an_operator_enters_and_corrects_its_reading(console, visit):
    send_form(visit("/bridges/survey/settings"), "Add a channel", Name_in="P3", Unit="mm")
    page = visit("/bridges/survey/settings", "Ole")
    page.get_by_role("link", name="Enter a survey").click()
    for value in ("41", "4.1"):
        page.get_by_label("Read at").fill("2024-05-01T03:00")
        page.get_by_label("P3 (mm)").fill(value)
        press(page, "Store the readings")
    expect(page.get_by_role("form", name="Survey")).to_contain_text("This would replace 41")
    press(page, "Replace the stored readings")
    expect(page.get_by_role("status")).to_contain_text(
        "Read at 2024-05-01 03:00 CEST. P3: 41 → 4.1"
    )
    stored = console.rig.raw("survey")["P3"].dropna()
    assert stored.to_dict() == {pd.Timestamp("2024-05-01T01:00Z"): 4.1}


def test_a_bridge_is_added_from_its_files(console, visit):
    def check_page():
        assert violations(page) == []
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") == 360

    page = visit("/")
    page.get_by_role("link", name="Add a bridge").click()
    file = {"name": "south.csv", "mimeType": "text/csv", "buffer": LOG.encode()}
    page.get_by_label("Files").set_input_files([file])
    check_page()
    press(page, "Read the files")
    page.evaluate("document.querySelector('details').open = true")
    page.get_by_label("Time zone").fill("+02:00")
    page.get_by_label("Order of a date").select_option("day-first")
    press(page, "Read again")
    expect(page.locator(".finding")).to_contain_text("40 rows of 4 channels, from 2024-03-01 00:00")
    expect(page.get_by_role("img", name="The readings of")).to_have_count(4)
    page.get_by_label("Unit of Joint A").fill("mm")
    page.get_by_label("Kind of Spare").select_option("leave out")
    page.get_by_label("Id,").fill("limits")
    press(page, "Add the bridge")
    expect(page.get_by_role("alert")).to_contain_text("is taken")
    check_page()
    page.get_by_label("Id,").fill("south")
    press(page, "Add the bridge")
    expect(page.locator("#receipt")).to_contain_text(re.compile("120 values.*been judged", re.S))
    check_page()
    units = {name: each.unit for name, each in channels(console, "south").items()}
    assert units == {"Joint A": "mm", "Joint B": "mm", "Deck temp": ""}
    assert console.rig.raw("south").index[0] == pd.Timestamp("2024-02-29T22:00Z")


@pytest.mark.parametrize(("name", "survey_status"), [("Ole", 200), ("Vic", 403)])
def test_other_roles_see_the_settings_and_can_change_none(console, visit, name, survey_status):
    send_form(visit("/bridges/roles/settings"), "Add a channel", Name_in=f"before {name}")
    before, page = channels(console, "roles"), visit("/", name)
    expect(page.get_by_role("link", name="Add a bridge")).to_have_count(0)
    for part, words in {
        "settings": "100",
        "gauge?name=joint": "Scale",
        "history": "before",
    }.items():
        page.goto(f"/bridges/roles/{part}")
        expect(page.locator("main")).to_contain_text(words)
        expect(page.locator("main form[method=post]:has(button)")).to_have_count(0)
    assert page.goto("/bridges/roles/survey").status == survey_status
    assert page.goto("/new").status == 403
    edit = console.rig.store.events("roles")[0].command
    forms = {
        "settings": {"cells": '[{"channel": "joint", "key": "red.high", "old": 100, "text": ""}]'},
        "settings/channels": {"name": "new", "kind": "tilt"},
        "gauge?name=joint": {"action": "rename", "to": "other"},
        "commands": {"action": "undo", "command": edit},
    }
    for part, form in forms.items():
        assert page.request.post(f"/bridges/roles/{part}", form=form).status == 403
    assert channels(console, "roles") == before


def test_each_page_passes_axe_and_fits_a_phone(visit):
    def check_page():
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 700})
            assert violations(page) == [], page.url
            assert page.evaluate("document.documentElement.scrollWidth") == width

    page = visit("/")
    for part in ("gauge?name=joint", "survey", "settings?tab=names", "settings"):
        page.goto(f"/bridges/looked-at/{part}")
        check_page()
    page.get_by_label("Amber high of joint").fill("3")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="How often")).to_be_visible()
    check_page()


def test_the_commands_of_the_how_to_work_and_can_be_undone(console):
    def run(line):
        outcome = CliRunner().invoke(app, shlex.split(line), env=place)
        assert outcome.exit_code == 0, outcome.output
        return outcome.output

    token = console.rig.access.add_token("script", "engineer")
    place = {"SPANWATCH_URL": console.url, "SPANWATCH_TOKEN": token}
    before = channels(console, "north")
    said = [
        run(line) for line in re.findall("^spanwatch (gauge .*)", HOW_TO.read_text("utf-8"), re.M)
    ]
    joint, crack, _ = (after := channels(console, "north")).values()
    assert (next(iter(after)), joint.dated_factors[0][1:]) == ("JN_1", (12.5, 3))
    assert (joint.calibrations[0].by, crack.retired) == (
        "script",
        pd.Timestamp("2024-08-31T22:00Z"),
    )
    for words in said:
        run(re.search(r"spanwatch (undo\s+\S+\s+--bridge\s+north)", words)[1])
    assert channels(console, "north")["joint_north"].calibrations == ()
    assert channels(console, "north")["crack_2"] == before["crack_2"]
