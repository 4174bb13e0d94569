"""Changing a site file through the API."""

import errno
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from services.editing_support import API, SITE, EditingRig
from services.harness import minutes_ago, row
from spanwatch.common.errors import InputError
from spanwatch.site.file import load_site
from spanwatch.site.writing import rewritten
from spanwatch_services.runtime.log import Unavailable

LOWER = "joint", "amber.high", 50, 40


@pytest.fixture
def rig(tmp_path, monkeypatch):
    monkeypatch.setattr("spanwatch_services.console.site_edits.SETTLE_SECONDS", 0)
    return EditingRig(tmp_path)


def limit_alerts(rig):
    return [alert for alert in rig.store.open_alerts() if alert.category == "limit"]


def test_a_change_is_written_takes_effect_and_is_listed_once_with_its_name(rig):
    rig.file.chmod(0o640)
    rig.post([row(minutes_ago(1), joint=45)])
    changes = LOWER, ("deck", "label", None, "Deck <b>")
    for _ in range(2):  # as when an answer is lost
        assert rig.change(*changes, note="new assessment", id="one").status_code == 200
    rig.watch_files()
    count, *lines = rig.file.read_text("utf-8").splitlines(keepends=True)
    expected = SITE.replace("high = 50", "high = 40").replace('"°C"', '"°C", label = "Deck <b>"')
    assert ("".join(lines), rig.file.stat().st_mode & 0o777) == (expected, 0o640)
    assert count.startswith("# Changes made in the console: 1.")
    assert [alert.channels for alert in limit_alerts(rig)] == [("joint",)]
    (line,) = rig.history()
    assert (line["by"], line["note"]) == ("Ann", "new assessment")
    assert line["detail"] == "joint, amber high: 50 → 40; deck, label: none → Deck <b>."
    assert "Deck &lt;b&gt;" in rig.http.get("/bridges/b/history").text


def test_an_undo_leaves_later_changes_alone_also_after_a_restart(rig, tmp_path):
    first = rig.change(LOWER)
    rig.change(("joint", "red.high", 100, 90))
    rig.change(("joint", "name", "joint", "north"))
    rig.service.close()
    rig = EditingRig(tmp_path, text=None)
    assert rig.undo(first).status_code == 200
    assert (rig.channel("north").amber.high, rig.channel("north").red.high) == (50, 90)
    assert [line["undone_by"] for line in rig.history()] == [None, None, None, "Bob"]
    assert rig.undo(first).status_code == 409


def test_two_people_cannot_overwrite_each_other(rig):
    first = rig.change(LOWER)
    refused = rig.change(("deck", "label", None, "Deck"), ("joint", "amber.high", 50, 70))
    assert refused.status_code == 409
    assert "it is now 40, and no longer 50" in refused.json()["message"]
    assert rig.channel("deck").label == ""
    rig.change(("joint", "amber.high", 40, 70))
    assert (rig.undo(first).status_code, rig.channel("joint").amber.high) == (409, 70)


def test_an_edit_on_the_server_is_kept_and_is_not_put_down_to_the_next_person(rig):
    rig.file.write_text(SITE.replace("low = -30", "low = -20"), "utf-8")
    assert rig.change(("level", "red.low", -30, -40)).status_code == 409
    assert rig.change(LOWER).status_code == 200
    assert (rig.channel("level").red.low, rig.channel("joint").amber.high) == (-20, 40)
    told = [(line["by"], "-30 → -20" in line["detail"]) for line in rig.history()]
    assert told == [("Ann", False), ("", True)]


def test_a_file_that_is_saved_during_a_change_is_not_overwritten(rig, monkeypatch):
    def save_meanwhile(*arguments):
        rig.file.write_text(SITE + "# mine", "utf-8")
        return rewritten(*arguments)

    monkeypatch.setattr("spanwatch_services.console.site_edits.rewritten", save_meanwhile)
    assert rig.change(LOWER).status_code == 409
    assert [file.read_text("utf-8") for file in rig.file.parent.iterdir()] == [SITE + "# mine"]


def test_a_text_editor_cannot_save_an_older_copy_over_a_change_unseen(rig, tmp_path):
    rig.change(LOWER)
    rig.file.write_text(older := SITE.replace("low = -30", "low = -20"), "utf-8")
    with pytest.raises(InputError, match=r"older than the console's.*last good") as refusal:
        rig.watch_files()
    rig.service.close()
    rig = EditingRig(tmp_path, text=None)
    assert rig.gateway.sites["b"].channels["joint"].amber.high == 40
    assert rig.change(("deck", "label", None, "Deck")).status_code == 409
    rig.file.write_text(str(refusal.value).split("`")[1] + "\n" + older, "utf-8")  # as it advises
    rig.watch_files()
    assert (rig.channel("level").red.low, rig.channel("joint").amber.high) == (-20, 50)


def test_nothing_is_written_if_the_result_is_invalid_or_the_log_is_away(rig, monkeypatch):
    refused = rig.change(("joint", "amber.high", 50, 150))
    assert refused.json()["message"] == "joint: the amber high limit lies beyond the red one"
    assert rig.file.read_text("utf-8") == SITE

    def away(*_):
        raise Unavailable("the log is away")

    before = load_site(rig.file)
    monkeypatch.setattr(rig.log, "append", away)
    assert rig.change(LOWER).status_code == 503
    assert load_site(rig.file) == rig.gateway.sites["b"] == before


def test_a_read_only_folder_is_named(rig, monkeypatch):
    rig.file.parent.chmod(0o555)
    words = f"{rig.file.parent} is read-only to the service"
    assert words in rig.change(LOWER).json()["message"]
    for page in ("/bridges/b/settings", "/bridges/b/gauge?name=joint", "/new"):
        text = rig.http.get(page).text
        assert (words in text, 'class="primary"' in text) == (True, False)
    rig.file.parent.chmod(0o755)

    def refuse(*_):
        raise OSError(errno.EBUSY, "Device or resource busy")  # as for a file mounted by itself

    monkeypatch.setattr(Path, "replace", refuse)
    assert "b.toml cannot be written: Device" in rig.change(LOWER).json()["message"]
    assert list(rig.file.parent.iterdir()) == [rig.file]


def test_a_gauge_is_replaced_renamed_and_retired_and_each_is_undone(rig):
    times = pd.date_range("2024-05-01", periods=30, freq="10min", tz="UTC")
    rig.post([row(time, joint=60 + n % 5, level=0, deck=n) for n, time in enumerate(times)])
    before, (alert,) = rig.store.results("b", "joint")["value"], limit_alerts(rig)

    def values(name="joint"):
        return rig.store.results("b", name)["value"]

    replaced = rig.change(("joint", "calibration", None, {"from": "2024-05-01T04:00", "scale": 2}))
    assert "from 2024-05-01 04:00 CEST, scale 2" in replaced.json()["detail"]
    assert (values() / before).tolist() == [1] * 12 + [2] * (len(before) - 12)
    renamed = rig.change(("joint", "name", "joint", "north"))
    retired = rig.change(("north", "retired", None, "2024-05-01T06:00"))
    assert values("north").count() == 24
    assert rig.store.alert(alert.id).channels == ("north",)
    for answer in (replaced, renamed, retired):
        assert rig.undo(answer).status_code == 200
    assert values().tolist() == before.tolist()
    assert [(each.id, each.channels) for each in limit_alerts(rig)] == [(alert.id, ("joint",))]


@pytest.mark.parametrize(
    "limit",
    [{"high": 1.5}, {"low": -2.0}, {"rate": 20}, {"high": 1, "readings": 3, "duration": "20min"}],
    ids=str,
)
def test_the_preview_counts_the_alerts_that_the_limit_would_have_raised(rig, tmp_path, limit):
    times = pd.date_range("2024-05-01", periods=250, freq="10min", tz="UTC")
    values = np.sin(np.arange(250) / 5) + np.random.default_rng(1).normal(size=250).round(1)
    values[[40, 150]] = 40, -40  # spikes, which the models leave out
    rows = [
        row(time, level=v) for n, (time, v) in enumerate(zip(times, values, strict=True)) if n % 50
    ]
    rows += [row(times[-1] + pd.Timedelta(minutes=10 * n), level=0) for n in range(1, 12)]
    rig.post(rows)
    changes = [("level", f"amber.{key}", None, new) for key, new in limit.items()]
    body = [dict(zip(("channel", "key", "old", "new"), each, strict=True)) for each in changes]
    (trial,) = rig.http.post(f"{API}/settings/preview", json={"changes": body}).json()["trials"]
    assert rig.file.read_text("utf-8") == SITE

    (tmp_path / "real").mkdir()
    real = EditingRig(tmp_path / "real", SITE.replace(", red = { low = -30 }", ""))
    real.change(*changes)
    real.post(rows)
    raised = [alert for alert in real.store.alerts() if alert.category == "limit"]
    (found,) = [each["new"] for each in trial["limits"]]
    assert (found["times"], found["is_estimate"]) == (len(raised), False)
    assert len(raised) > 1


def test_a_survey_is_stored_meets_its_limits_and_replaces_nothing_unseen(rig):
    def enter(value, **more):
        body = {"time": moment.isoformat(), "values": {"level": value}, "by": "Ann"} | more
        return rig.request_with_detector(f"{API}/surveys", json=body)

    moment = minutes_ago(30)
    assert enter(-35, note="levelled").json()["detail"].endswith("level: none → -35.")
    assert [alert.severity for alert in limit_alerts(rig)] == ["critical"]
    assert "level has -35" in enter(-3.5).json()["message"]
    corrected = enter(-3.5, replaces={"level": -35})
    assert (rig.raw()["level"].tolist(), limit_alerts(rig)) == ([-3.5], [])
    assert rig.undo(corrected).status_code == 200
    assert (rig.raw()["level"].tolist(), len(limit_alerts(rig))) == ([-35], 1)
    assert [line["action"] for line in rig.history()] == ["undo", "survey", "survey"]
    for wrong in ({"values": {"tilt": 1}}, {"values": {}}, {"time": "2199-01-01T00:00Z"}):
        assert enter(1, **wrong).status_code == 422


@pytest.mark.parametrize(
    ("role", "statuses"),
    [("read", [200, 403, 403, 403, 403]), ("operate", [200, 200, 403, 403, 403])],
)
def test_only_an_engineer_changes_a_site_file(rig, role, statuses):
    done = rig.change(LOWER)
    written = rig.file.read_text("utf-8")
    rig.http.headers["Authorization"] = f"Bearer {rig.access.add_token('script', role)}"
    survey = {"time": minutes_ago(5).isoformat(), "values": {"level": 1}}
    answers = [
        rig.http.get(f"{API}/settings"),
        rig.request_with_detector(f"{API}/surveys", json=survey),
        rig.change(("joint", "amber.high", 40, 45)),
        rig.undo(done),
        rig.http.post("/api/v1/drafts", files={"files": ("a.csv", "time,a\n2024-01-01,1")}),
    ]
    assert [answer.status_code for answer in answers] == statuses
    assert rig.file.read_text("utf-8") == written
