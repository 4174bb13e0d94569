"""An alert's words are true of its site and its channel."""

import numpy as np
import pytest

from monitor_support import day, future, make_site, of, readings, trained
from spanwatch import Monitor
from spanwatch.monitor.incidents.advice import allowed_for, doubt, inspection
from spanwatch.simulate import Step


@pytest.mark.parametrize(
    ("location", "has_river", "said", "unsaid"),
    [
        ("pier 2", True, "scour or settlement", "deck"),
        ("pier 2", False, "settlement", "scour"),
        ("deck, span 1", True, "sag", "scour"),
        ("", True, "Near gauge, inspect the part that carries the gauge", "scour"),
    ],
)
def test_scour_is_suggested_only_for_a_support_by_water(location, has_river, said, unsaid):
    channels = {"gauge": {"kind": "tilt", "location": location}}
    site = make_site(channels | ({"river": {"kind": "water_level"}} if has_river else {}))
    assert said in inspection(site, "gauge")
    assert unsaid not in inspection(site, "gauge")


def test_a_derived_travel_is_no_knocked_gauge():
    travel = {"kind": "other", "derive": {"method": "travel", "of": ["joint"]}}
    site = make_site({"joint": {"kind": "displacement"}, "travel": travel})
    assert "knocked" in doubt(site, "joint")[0]
    assert "noisier" in doubt(site, "travel")[0]
    assert "wear" in inspection(site, "travel")


@pytest.mark.parametrize(
    ("kinds", "words"),
    [
        ([], ""),
        (["temperature"], "temperature"),
        (["temperature", "traffic"], "temperature and traffic"),
        (["temperature", "wind", "water_level"], "the weather and the water level"),
    ],
)
def test_only_the_drivers_that_a_site_measures_are_named(kinds, words):
    site = make_site({"joint": {"kind": "displacement"}} | {each: {"kind": each} for each in kinds})
    assert allowed_for(site) == words


def test_a_step_in_a_lone_frequency_speaks_of_modes_and_not_of_gauges_or_traffic():
    noise, hours = np.random.default_rng(0).normal(size=(2, 24 * 45)), np.arange(24 * 45)
    air = 10 + 5 * np.sin(hours * 2 * np.pi / 24) + 3 * np.sin(hours / 50) + 0.1 * noise[0]
    mode = 4 - 0.005 * air + 0.003 * noise[1] - 0.2 * (hours >= 24 * 40)
    channels = {"f1": {"kind": "frequency", "label": "First mode"}, "air": {"kind": "temperature"}}
    [alert] = of(Monitor(make_site(channels)).process(readings(f1=mode, air=air)), "structural")
    words = " ".join([alert.summary, alert.advice, *alert.evidence])
    assert alert.summary.startswith("First mode stepped down")
    assert "not explained by temperature. There is no other channel" in words
    assert "another peak" in words
    assert not [each for each in ("knocked", "traffic", "f1") if each in words]


def test_an_alert_that_has_paged_is_never_said_to_be_too_small(monkeypatch):
    monitor, frame = trained(), future(Step("joint_1", day(1), 3), days=6)
    monitor.process(frame[: day(2)])
    monkeypatch.setattr("spanwatch.monitor.incidents.change.Change.severity", lambda *_: "notice")
    monkeypatch.setattr("spanwatch.monitor.incidents.incident.OUTDATED", 0)  # so it is rewritten
    revised = of(monitor.process(frame[day(2) :].iloc[1:]), "structural")
    paged = [alert for alert in revised if not alert.is_notice]
    assert paged
    assert not any("large enough" in line for alert in paged for line in alert.evidence)
