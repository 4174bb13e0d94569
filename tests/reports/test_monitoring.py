import json
from html.parser import HTMLParser

import pytest

from spanwatch import Alert, Monitor, Site
from spanwatch.reports.monitoring import render_report
from spanwatch.reports.replay import RESULTS, replay
from spanwatch.simulate import Step, Stuck, simulate
from spanwatch.site.wording import amount
from spanwatch_services.cli.demo import compare
from spanwatch_services.cli.replay import show_outcome

HOSTILE = '</script><img src=x onerror="alert(1)">%{x}{{7*7}}'


class Page(HTMLParser):
    """A report's elements, its visible text, and its figures by description."""

    def __init__(self, html):
        super().__init__()
        self.elements, self.text, self.figures = [], "", {}
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.cdata_elem is None:
            self.text += data
        elif self.elements[-1][1].get("type") == "application/json":
            self.figures[self.elements[-2][1]["aria-label"]] = json.loads(data)

    def figure(self, description):
        return next(figure for key, figure in self.figures.items() if key.startswith(description))


def report(site, readings, folder, source="readings.csv"):
    overview = replay(site, readings, folder)
    return overview, Page(render_report(overview, folder / RESULTS, [source], [source]))


@pytest.fixture(scope="module")
def bridge():
    faults = [Step("joint_1", "2024-02-05", 10), Stuck("strain_1", "2024-02-07")]
    return simulate(responses=3, thermometers=2, days=40, interval="1h", faults=faults)


@pytest.fixture(scope="module")
def reported(bridge, tmp_path_factory):
    return report(bridge.site, bridge.readings, tmp_path_factory.mktemp("report"))


def test_t2_and_q_each_have_their_limit_drawn(reported):
    traces = reported[1].figure("The principal component scores")["data"]
    drawn = [(trace["name"], trace.get("yaxis", "y")) for trace in traces]
    assert drawn == [("T²", "y"), ("Q", "y2"), ("Limit", "y"), ("Limit", "y2")]


def test_the_verdict_comes_first_then_alerts_channels_and_data(reported):
    _, page = reported
    marks = ["Structural change at joint_1", "What to check first", "Smallest step", "T² is high"]
    places = [page.text.index(mark) for mark in [*marks, "Data availability"]]
    assert places == sorted(places)


def test_every_alert_shows_its_evidence_and_what_to_check(reported):
    overview, page = reported
    assert {alert.category for alert in overview.alerts} >= {"structural", "sensor"}
    for alert in overview.alerts:
        assert all(line in page.text for line in [alert.summary, alert.advice, *alert.evidence])


def test_sensitivity_is_stated_only_for_channels_that_are_watched(reported):
    overview, page = reported
    stated = overview.stated
    assert f"Smallest step{amount(stated.at['tilt_1', 'smallest_step'], 'mrad')}" in page.text
    assert amount(stated.at["tilt_1", "thermal_coefficient"], "mrad/°C") in page.text
    assert "µε/day" not in page.text


def test_a_channel_is_plotted_with_its_band_and_its_own_alerts(reported):
    figure = reported[1].figure("strain_1: measured")
    names = [trace["name"] for trace in figure["data"]]
    assert names[1:] == [
        *("95% band", "Expected", "Measured", "Set aside", "Residual", "Movement", "Score")
    ]
    spans = {shape["name"]: shape.get("path") for shape in figure["layout"]["shapes"]}
    assert spans["Sensor alert"].startswith("M2024-02-07_0")
    assert spans["Sensor alert"].endswith("H2024-02-10_00:00:00V0Z")


def test_availability_counts_a_frozen_gauge_as_lost(reported):
    ticks = reported[1].figure("Each channel's data")["layout"]["yaxis"]["ticktext"]
    assert {"strain_1  <b>92%</b> ", "temperature_1  <b>100%</b> "} <= set(ticks)


def test_the_report_loads_nothing_from_elsewhere(reported):
    links = [
        value
        for _, own in reported[1].elements
        for key, value in own.items()
        if key in ("src", "href")
    ]
    assert {link for link in links if not link.startswith("#")} == {"data:,"}


def test_hostile_names_stay_text(bridge, tmp_path):
    channels = dict(bridge.site.channels)
    channels[HOSTILE] = channels.pop("joint_1").model_copy(
        update={"unit": HOSTILE, "location": HOSTILE}
    )
    site = Site(bridge={"id": "b", "name": HOSTILE, "interval": "1h"}, channels=channels)
    _, page = report(site, bridge.readings.rename(columns={"joint_1": HOSTILE}), tmp_path, HOSTILE)
    assert f"Structural change at {HOSTILE}" in page.text
    assert not [tag for tag, own in page.elements if tag == "img" or "onerror" in own]
    in_figures = json.dumps(list(page.figures.values()))
    assert "&lt;img" in in_figures
    assert "<img" not in in_figures
    assert "%{x}" not in in_figures


def test_each_of_180_channels_is_one_link_away_and_few_are_plotted_at_once(tmp_path):
    large = simulate(responses=180, days=1, interval="1h")
    _, page = report(large.site, large.readings, tmp_path)
    ids = {own.get("id") for _, own in page.elements}
    links = {own["href"][1:] for tag, own in page.elements if tag == "a"}
    assert links <= ids
    assert sum(link.startswith("channel-") for link in links) == 181
    assert sum(tag == "template" for tag, _ in page.elements) == 173
    assert "No verdict yet" in page.text


def test_a_notice_is_listed_quietly_with_its_size_and_offset(tmp_path, capsys):
    bridge = simulate(responses=1, thermometers=1, days=30, interval="1h")
    settings, moment = bridge.site.model_dump(), bridge.readings.index[-48]
    settings["channels"]["joint_1"]["matters"] = 0.75
    site = Site.model_validate(settings)
    names = {"id": "n", "bridge": "b", "category": "structural", "channels": ["joint_1"]}
    words = {"type": "step", "severity": "notice", "unit": "mm", "summary": "It moved a little."}
    notice = Alert(onset=moment, raised=moment, size=0.25, offset=0.31, **names, **words)
    overview, update = replay(site, bridge.readings, tmp_path), Monitor(site).finish()
    update.alerts = [notice]
    overview.add(update)

    page = Page(render_report(overview, tmp_path / RESULTS, []))
    for text in ("Structural alerts0 open", "Notices1 open", "It moved a little.", "pages0.75 mm"):
        assert text in page.text
    assert "Size at onset0.25 mmOffset now0.31 mm" in page.text
    classes = {name for _, tag in page.elements for name in tag.get("class", "").split()}
    assert classes.isdisjoint({"bad", "warning"})
    assert [lane["y"] for lane in page.figure("When each alert")["data"]] == [["Notice "]]

    show_outcome(overview)
    printed = capsys.readouterr().err
    assert all(text in printed for text in ("record; 1 notice", "structural notice", "0.31 mm"))
    assert [line for line, _ in compare((), [notice])] == [
        "No other alert was raised.",
        "Listed with no planted cause: 1 notice.",
    ]
