import time

import httpx
import pandas as pd
from playwright.sync_api import expect, sync_playwright

from services.harness import (
    CHROMIUM_FLAGS,
    PATIENCE,
    SITE,
    Server,
    eventually,
    need,
    site_toml,
    spanwatch,
)
from spanwatch.rating.simulate import simulate_reports
from spanwatch.simulate import Step, simulate
from spanwatch_services.web.access import Access


def test_an_operator_follows_a_notification_acknowledges_and_rebaselines(tmp_path, webhook):
    chromium, data = need("chromium"), tmp_path / "data"
    bridge = simulate(2, 2, days=70, interval="1h", faults=[Step("joint_1", "2024-03-07", 4)])
    bridge.readings.to_csv(tmp_path / "history.csv")
    (tmp_path / "serve.toml").write_text('settle = "1s"')
    (tmp_path / "site.toml").write_text(site_toml(bridge.site))
    spanwatch("access", "operator", "Duty engineer", "--data", data, input="correct horse\n")
    token = Access(data / "access.json").add_token("loader", "operate")
    arguments = "--site", tmp_path / "site.toml", "--data", data, "--notify", webhook.url("duty")
    arguments += "--config", tmp_path / "serve.toml"

    def told():
        titles = ((m["title"], m["message"]) for _, m in webhook.received)
        return next(
            (t for title, t in titles if "structural" in title and "joint_1" in title), None
        )

    with Server(tmp_path, *arguments) as server, sync_playwright() as playwright:
        sent = spanwatch("send", tmp_path / "history.csv", "--url", server.url, "--token", token)
        assert "OPEN, structural: joint_1" in sent.stderr
        link = eventually(told).split()[-1]

        page = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS).new_page()
        page.set_default_timeout(1000 * PATIENCE)
        expect.set_options(timeout=1000 * PATIENCE)
        faults, fetched = [], []
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: fetched.append(request.url))

        page.goto(link)
        page.get_by_label("Name").fill("Duty engineer")
        page.get_by_label("Password").fill("correct horse")
        page.get_by_role("button", name="Log in").click()
        expect(page.locator(".plot .main-svg").first).to_be_visible()

        def respond(action, note, outcome):
            form = page.get_by_role("form", name=action)
            form.get_by_label("Note").fill(note)
            with page.expect_navigation():
                form.get_by_role("button").click()
            # On a busy machine the console may answer before the detector has acted.
            eventually(lambda: page.goto(link) and outcome in page.text_content("#state"))

        respond("Acknowledge", "On my way", "Acknowledged byDuty engineer")
        page.locator("summary", has_text="Re-baseline").click()
        respond("Re-baseline", "Joint was reset", "re-baselined by Duty engineer")
        expect(page.locator(".note")).to_have_text(["Joint was reset", "On my way"])
        eventually(lambda: any(t.startswith("Cleared: structural") for t in webhook.titles("duty")))

        page.goto(f"{server.url}/bridges/simulated/channel?name=joint_1&span=all")
        step = "document.querySelector('.plot').data[0].dx"
        assert page.evaluate(step) > pd.Timedelta("1h").total_seconds() * 1000
        area = page.locator(".nsewdrag").first.bounding_box()
        page.mouse.move(area["x"] + 300, area["y"] + 50)
        page.mouse.down()
        page.mouse.move(area["x"] + 400, area["y"] + 50, steps=4)
        page.mouse.up()
        eventually(lambda: page.evaluate(step) == pd.Timedelta("1h").total_seconds() * 1000)

        page.set_viewport_size({"width": 360, "height": 700})
        for part in ("", "/channel?name=joint_1", "/sensors", "/history", "/report"):
            page.goto(f"{server.url}/bridges/simulated{part}")
            assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.goto(link)
        eventually(lambda: page.locator(".nsewdrag").first.bounding_box()["width"] > 200)
        assert faults == []
        assert all(url.startswith(server.url) for url in fetched)


def test_an_asset_manager_uploads_inspections_and_confirms_a_suggested_grade(tmp_path):
    chromium = need("chromium")
    reports = simulate_reports(300, slips=0).rename(columns={"grade": "rating"})
    reports = reports.assign(date=[2022, 2024] * 150)
    reports.loc[len(reports)] = ["b", "Office 1", "The pier shows fractured steel.", 1, 2024]
    reports.to_csv(tmp_path / "inspections.csv", index=False)
    (tmp_path / "serve.toml").write_text('[condition]\nscale = "tu1406"\nquiet = "0.1s"')
    (tmp_path / "site.toml").write_text(SITE)
    arguments = "--site", tmp_path / "site.toml", "--data", tmp_path / "data"
    arguments += "--config", tmp_path / "serve.toml"

    with Server(tmp_path, *arguments) as server, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS).new_page()
        page.set_default_timeout(1000 * PATIENCE)
        faults = []
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))

        page.goto(f"{server.url}/condition/uploads")
        page.get_by_label("Files").set_input_files(tmp_path / "inspections.csv")
        page.get_by_role("form").get_by_label("Your name").fill("Asset manager")
        page.get_by_role("button", name="Upload").click()
        assert "301 added" in page.get_by_role("status").text_content()

        def is_ready():
            time.sleep(0.5)
            status = server.get("/api/v1/condition").json()
            return status["summary"] and status["to_review"]["disagrees"]

        eventually(is_ready)
        page.get_by_role("link", name="Suggested grades").click()
        form = page.get_by_role("form", name="Grade of b on")
        form.get_by_label("Your name").fill("Asset manager")
        with page.expect_navigation():
            form.get_by_role("button").click()
        assert (page.url.split("?")[0], form.count()) == (f"{server.url}/condition/review", 0)

        page.goto(f"{server.url}/bridges/b")
        page.get_by_role("link", name="Condition").click()
        page.locator(".plot .main-svg").first.wait_for()
        assert "by Asset manager (b, 2024-07-01: confirmed 4; the" in page.inner_text("main")

        # The open page follows a refresh, with its figures and its plots.
        later = {"bridge": "b", "date": "2025-05-01", "rating": 5}
        httpx.post(f"{server.url}/api/v1/inspections", json=later).raise_for_status()
        page.locator(".tile", has_text="5 · Poor").wait_for()
        seen = "document.querySelector('.plot').data[1].y.length"
        assert page.evaluate(seen) == 2

        page.set_viewport_size({"width": 360, "height": 700})
        for part in ("", "/bridge?id=b", "/review", "/models", "/uploads", "/deliveries/1"):
            page.goto(f"{server.url}/condition{part}")
            assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert faults == []
