import importlib
import math
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from services.harness import SITE, Rig, minutes_ago, need, row
from services.made_up import ended, made_up, put
from spanwatch.simulate import simulate
from spanwatch_services.detector.metrics import OVER, READINGS, VALUE, WITHDRAWN
from spanwatch_services.gateway.parsed import Parsed
from spanwatch_services.runtime import metrics
from spanwatch_services.web.exposition import Exposition

OPEN_RED = ("spanwatch_open_alerts", "false", "b", "limit", "critical")
ROOT = Path(__file__).parents[2]


def defined():
    """The metrics of every service."""
    for file in ROOT.glob("services/spanwatch_services/*/metrics.py"):
        importlib.import_module(f"spanwatch_services.{file.parent.name}.metrics")
    return [each.name for each in metrics.ALL]


def scrape(rig):
    """By name and label values, those in the order of the labels' names."""
    families = text_string_to_metric_families(rig.http.get("/metrics").text)
    samples = [sample for family in families for sample in family.samples]
    return {(s.name, *(s.labels[key] for key in sorted(s.labels))): s.value for s in samples}


def test_a_learnt_channel_has_its_value_band_and_scores(tmp_path):
    start = minutes_ago(0).floor("h") - pd.Timedelta(days=40, hours=-1)
    bridge = simulate(responses=4, thermometers=1, days=40, interval="1h", start=start)
    rig = Rig(tmp_path, [bridge.site])
    rig.gateway.accept("simulated", Parsed(bridge.readings), "test")
    rig.drain()
    found = scrape(rig)
    own = {
        key[0][18:]: value for key, value in found.items() if key[1:] == ("simulated", "joint_1")
    }
    assert own["value"] == bridge.readings["joint_1"].iloc[-2]
    assert own["band_lower"] < own["expected"] < own["band_upper"]
    assert own["residual"] == pytest.approx(own["value"] - own["expected"])
    assert own["last_seen_timestamp_seconds"] == bridge.readings.index[-1].timestamp()
    assert (own["learning"], own["anomaly_score"] >= 0) == (0, True)
    assert found["spanwatch_pca_t2", "simulated"] > 0


def test_values_expire_but_open_alerts_outlast_silence_and_restarts(tmp_path, monkeypatch):
    rig = Rig(tmp_path)
    rig.post([row(minutes_ago(10), joint=120, deck=1), row(minutes_ago(0), joint=120, deck=2)])
    assert scrape(rig)["spanwatch_channel_value", "b", "joint"] == 120
    tomorrow = time.time() + 86_400
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    monkeypatch.setattr(Rig, "drain", lambda self: None)  # its detector has not started yet
    found = scrape(Rig(tmp_path))
    assert ("spanwatch_channel_value", "b", "joint") not in found
    assert found[OPEN_RED] == 1


def test_ended_alerts_are_listed_if_they_were_news_or_withdrawn(rig, monkeypatch):
    def past(name, hours_ago, **how):
        return ended(made_up(name, raised=minutes_ago(60 * hours_ago)), **how)

    def listed(metric):
        families = text_string_to_metric_families(rig.http.get("/metrics").text)
        return {s.labels["alert"] for f in families for s in f.samples if s.name == metric.name}

    put(rig, past("backlog", 500))
    put(rig, past("history", 1), past("corrected", 1, withdrawn=True), news=False)
    assert (listed(OVER), listed(WITHDRAWN)) == ({"backlog"}, {"corrected"})
    later = time.time() + 2 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    assert listed(OVER) == set()


def test_a_channel_that_sends_only_nan_is_not_shown_as_fresh(rig):
    start = minutes_ago(0)
    for n in reversed(range(9)):
        rig.post([row(start - pd.Timedelta(minutes=10 * n), joint=1 if n > 6 else None, deck=n)])
    found = scrape(rig)
    assert ("spanwatch_channel_value", "b", "joint") not in found
    assert found["spanwatch_channel_value", "b", "deck"] == 1


def test_a_channel_that_reports_hourly_keeps_its_value_in_between(rig):
    now = minutes_ago(0)
    for n in reversed(range(24)):
        deck = n if n % 6 == 5 else None
        rig.post([row(now - pd.Timedelta(minutes=10 * n), joint=n, deck=deck)])
    assert scrape(rig)["spanwatch_channel_value", "b", "deck"] == 5


def test_ten_thousand_unknown_names_make_one_count_and_no_label(rig):
    before = scrape(rig)
    rig.http.post("/api/v2/write?bucket=b", content="\n".join(f"m x{n}=1" for n in range(10_000)))
    rig.drain()
    assert scrape(rig).keys() == before.keys()
    assert scrape(rig)["spanwatch_rejects_total", "b"] == 1


def test_promtool_accepts_the_metrics_whatever_the_channels_are_called(tmp_path):
    rig = Rig(tmp_path, [SITE + r'"a\"b\\c\n}" = { kind = "tilt", unit = "µ\"" }'])
    rig.post([row(minutes_ago(10), joint=120, deck=1), row(minutes_ago(0), joint=120, deck=2)])
    text = rig.http.get("/metrics").content
    checked = subprocess.run(
        [need("promtool"), "check", "metrics"], input=text, capture_output=True
    )
    assert (checked.returncode, checked.stderr) == (0, b"")
    assert scrape(rig)["spanwatch_channel_learning", "b", 'a"b\\c\n}'] == 1


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.text(), st.floats())
def test_a_scrape_says_what_prometheus_client_alone_would(label, number):
    samples = [(VALUE, (label, "x 0.0"), number), (READINGS, (label,), 3), (metrics.HEALTHY, (), 1)]
    families = {each: metrics.family(each) for each in metrics.ALL}
    for definition, labels, value in samples:
        if math.isfinite(value):
            families[definition].add_metric(labels, float(value))
    alone = generate_latest(SimpleNamespace(collect=families.values)).decode()
    exposition = Exposition(lambda: samples)
    for _ in range(2):  # the second has its labels from the first
        lines = zip(exposition.text().split("\n"), alone.split("\n"), strict=True)
        for ours, theirs in (pair for pair in lines if pair[0] != pair[1]):
            (start, _, end), (their_start, _, their_end) = (
                ours.rpartition(" "),
                theirs.rpartition(" "),
            )
            assert (start, float(end)) == (their_start, float(their_end))


def test_the_docs_list_every_metric():
    text = "".join(file.read_text("utf-8") for file in ROOT.glob("docs/*.md"))
    assert [name for name in defined() if f"`{name}`" not in text] == []


def test_old_history_is_not_exported_as_current_when_the_first_live_reading_comes(rig):
    rig.post([row(minutes_ago(30 * 1440 - 10 * n), joint=n, deck=5) for n in range(4)])
    rig.post([row(minutes_ago(0), joint=7, deck=5)])
    assert (VALUE.name, "b", "joint") not in scrape(rig)
