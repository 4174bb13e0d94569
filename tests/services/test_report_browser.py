"""Reports and downloads in Chromium, as each role. The results and alerts are made up."""

import io
from types import SimpleNamespace

import numpy as np
import openpyxl
import pypdf
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from services.browsing import serving, violations
from services.harness import CHROMIUM_FLAGS, PATIENCE, eventually, need
from services.made_up import put
from services.reporting_support import API, JULY, Inbox, hourly, put_results, step, words, zurich

PASSWORD, REPORT = "correct horse", "/bridges/b/report?first=2024-07-01&last=2024-07-31"
PEOPLE = {"Eve": "engineer", "Ed": "engineer", "Olga": "operator", "Vic": "viewer"}
PHONE = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    chromium = need("chromium")
    with Inbox() as inbox:
        reports = [{"name": "owner", "to": [inbox.url("to=owner@example.org")]}]
        rig = zurich(tmp_path_factory.mktemp("reports"), reports=reports)
        wave = np.sin(np.arange(24 * 70) * np.pi / 12).round(3)
        put_results(rig, hourly("2024-06-01", "2024-08-10", J_01=72 + 3 * wave, deck=20 + wave))
        put(rig, step("2024-07-20", 2), step("2024-07-04", 0.2, "small", "notice"), news=False)
        for name, title in PEOPLE.items():
            rig.access.set_operator(name, PASSWORD, title)
        expect.set_options(timeout=1000 * PATIENCE)
        with serving(rig) as url, sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
            yield SimpleNamespace(url=url, browser=browser, inbox=inbox)


@pytest.fixture
def visit(console):
    pages, faults = [], []

    def open_page(path, name, **device):
        page = console.browser.new_page(base_url=console.url, **device)
        page.set_default_timeout(1000 * PATIENCE)
        page.on("pageerror", faults.append)
        pages.append(page)
        page.request.post("/login", form={"name": name, "password": PASSWORD}, max_redirects=0)
        page.goto(path)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


def save_comment(page, text):
    page.get_by_role("textbox", name="Comment on").fill(text)
    with page.expect_navigation():
        page.get_by_role("button", name="Save comment").click()


def download(page, role, name):
    with page.expect_download() as started:
        page.get_by_role(role, name=name).click()
    return started.value


def test_an_engineer_chooses_a_month_comments_on_it_and_mails_it(console, visit):
    page, colleague = visit("/bridges/b/report", "Eve"), visit(REPORT, "Ed")
    page.get_by_text("Another period").click()
    page.get_by_role("link", name="July 2024").click()
    expect(page.get_by_role("region", name="Verdict")).to_contain_text("change at North joint")
    for each, text in ((page, "The bearing is to be inspected."), (colleague, "Ed's view")):
        each.get_by_text("Add a comment").click()
        save_comment(each, text)
    expect(colleague.get_by_role("alert")).to_contain_text("Eve has written version 1 meanwhile")
    expect(colleague.get_by_role("textbox", name="Comment on")).to_have_value("Ed's view")
    save_comment(colleague, "The bearing has been inspected.")
    page.reload()
    expect(page.get_by_role("region", name="Engineer's comment")).to_contain_text("Ed, ")
    page.get_by_text("Earlier comments").click()
    expect(page.get_by_text("The bearing is to be inspected.")).to_be_visible()

    page.locator("summary", has_text="Mail").last.click()
    with page.expect_navigation():
        page.get_by_role("button", name="Send now").click()
    assert "The bearing has been inspected." in words(*eventually(lambda: console.inbox.mails))
    eventually(lambda: page.reload() and "by Eve: Sent" in page.inner_text("#mails"))


def test_the_saved_file_shows_every_plot_without_a_network_or_script(console, visit, tmp_path):
    download(visit(REPORT, "Vic"), "link", "Save as one file").save_as(file := tmp_path / "r.html")
    page, fetched = console.browser.new_page(offline=True, java_script_enabled=False), []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(file.as_uri())
    for label in ("North joint from 69 to 75 mm", "deck from 19 to 21 °C"):
        line = page.get_by_role("img", name=label).locator("path.line").bounding_box()
        assert (line["width"] > 300, line["height"] > 30) == (True, True)
    assert fetched == [file.as_uri()]
    page.close()
    page = visit(file.as_uri(), "Vic", bypass_csp=True)
    assert [each["id"] for each in Axe().run(page).response["violations"]] == []


def test_on_paper_it_opens_with_the_verdict_and_has_plots_but_no_forms(visit):
    pages = [
        each.extract_text()
        for each in pypdf.PdfReader(io.BytesIO(visit(REPORT, "Eve").pdf())).pages
    ]
    assert "Structural change at North joint" in pages[0][:200]
    assert ("Red limit 80" in pages[-1], "Another period" in "".join(pages)) == (True, False)


def test_a_viewer_downloads_a_selection_from_the_form(visit):
    page = visit(REPORT, "Vic")
    page.get_by_role("link", name="Download readings").click()
    page.get_by_label("Last day").fill("2024-07-02")
    page.get_by_label("North joint").check()
    page.get_by_role("checkbox", name="Expected What").check()
    book = download(page, "button", "Download Excel workbook").path().read_bytes()
    rows = list(openpyxl.load_workbook(io.BytesIO(book))["Readings"].values)
    assert (rows[0][1:3], len(rows)) == (("North joint (mm)", "North joint, expected (mm)"), 49)
    lines = download(page, "button", "Download CSV").path().read_text().splitlines()
    assert lines[:2] == ["time,J_01,J_01:expected", '"2024-06-30T22:00:00Z",72,72']


@pytest.mark.parametrize("name", ["Vic", "Olga"])
def test_only_an_engineer_may_comment_or_send(visit, name):
    page, asked = visit(REPORT, name), JULY | {"schedule": "owner", "bridge": "b"}
    assert page.locator("main form[method=post]").count() == 0
    answers = [
        page.request.post("/bridges/b/report/comments", form={"text": "No."}),
        page.request.post("/bridges/b/report/mail", form={"schedule": "owner", "id": "1"}),
        page.request.post(f"{API}/report/comments", data={"text": "No."}),
        page.request.post("/api/v1/mail", data=asked),
    ]
    assert [each.status for each in answers] == [403] * 4


def test_a_stranger_gets_nothing(console):
    page = console.browser.new_page(base_url=console.url)
    for path in (REPORT, "/bridges/b/export?format=csv"):
        page.goto(path)
        expect(page.get_by_role("button", name="Log in")).to_be_visible()
    for part in ("report", "report.html", "report/comments", "export.xlsx"):
        assert page.request.get(f"{API}/{part}").status == 401
    page.close()


@pytest.mark.parametrize("device", [{}, PHONE], ids=["desktop", "phone"])
def test_the_pages_pass_axe_and_fit_the_screen(visit, device):
    page = visit("/", "Eve", **device)
    for path in (REPORT, "/bridges/b/export"):
        page.goto(path)
        assert violations(page) == [], path
        assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
