import json
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from spanwatch import Alert
from spanwatch.simulate import demo_bridge, simulate
from spanwatch_services.cli.app import app
from spanwatch_services.cli.demo import compare

OUTPUTS = {"results.parquet", "alerts.jsonl", "report.html"}


@pytest.fixture(autouse=True)
def _in_a_folder_with_readings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulate(responses=1, thermometers=1, days=2, interval="1h").readings.to_csv("pier.csv")


def run(command, *more):
    return CliRunner().invoke(app, [*command.split(), *map(str, more)])


def outputs(folder="out"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def replay_record(shared, name):
    """The alerts of a real record, once its outputs are seen to be whole."""
    record = shared / "records" / name
    result = run("replay --out out", record / "readings.csv", "--site", record / "site.toml")
    assert (result.exit_code, set(outputs())) == (0, OUTPUTS)
    results = pd.read_parquet("out/results.parquet").dropna(subset="residual")
    for alert in map(Alert.model_validate_json, Path("out/alerts.jsonl").read_text().splitlines()):
        during = results["time"].between(alert.raised, alert.cleared or results["time"].max())
        results = results[~(during & results["channel"].isin(alert.channels))]
    assert results["value"].between(results["lower"], results["upper"]).mean() > 0.85
    return [json.loads(line) for line in outputs()["alerts.jsonl"].splitlines()]


def raised(alerts, category, channel, start, end):
    own = [a for a in alerts if a["category"] == category and channel in a["channels"]]
    return [alert for alert in own if start <= alert["raised"] <= end]


def test_the_damage_to_z24_is_structural_and_stays_open(shared):
    alerts = replay_record(shared, "z24")
    damage = raised(alerts, "structural", "f2", "1998-08-04", "1998-08-12")
    assert [alert for alert in damage if alert["cleared"] is None]
    assert b"<h2>Structural change at " in outputs()["report.html"]


def test_the_frozen_gauges_of_colle_isarco_are_sensor_faults(shared):
    alerts = replay_record(shared, "colle-isarco")
    for channel, start, end in [
        ("strain_P_ue", "2017-10-23T06", "2017-10-24T06"),
        ("strain_S_ue", "2019-02-16T21", "2019-02-17T21"),
    ]:
        assert [a["type"] for a in raised(alerts, "sensor", channel, start, end)] == ["stuck"]
        assert not raised(alerts, "structural", channel, start, end)


@pytest.mark.parametrize(
    ("name", "channels"), [("nibelungen", 8), ("la-tuque", 4), ("i94-traffic", 1)]
)
def test_other_real_records_replay_with_their_outages_reported(shared, name, channels):
    assert "silent" in {alert["type"] for alert in replay_record(shared, name)}
    assert pd.read_parquet("out/results.parquet")["channel"].nunique() == channels


def test_without_a_site_file_the_guesses_are_said_and_the_draft_can_be_reused():
    result = run("replay pier.csv --out out")
    assert 'Guess: Taken as displacement, by name: "joint_1".' in result.stderr
    assert "No verdict yet: the monitor is still learning" in result.stderr
    first = outputs()
    assert set(first) == {*OUTPUTS, "site.draft.toml"}
    assert b"Taken as displacement, by name" in first["report.html"]

    assert "Guess" not in run("replay pier.csv --site out/site.draft.toml --out out").stderr
    assert outputs()["results.parquet"] == first["results.parquet"]


@pytest.mark.parametrize("text", ["time,joint\n2024-01-01,1\n", "time,air_temp\n2024-01-01,1\n"])
def test_a_single_reading_gives_a_report_with_no_verdict(text):
    Path("one.csv").write_text(text)
    result = run("replay one.csv --out out")
    assert (result.exit_code, "No verdict" in result.stderr) == (0, True)


def test_the_alert_table_shows_a_users_text_literally():
    Path("odd.csv").write_text("time,[/red]\x1b[2J\n2024-01-01,5\n")
    Path("site.toml").write_text(
        '[bridge]\nid = "b"\n[channels]\n"[/red]\\u001b[2J" = { kind = "crack", red.high = 1 }\n'
    )
    shown = run("replay odd.csv --site site.toml --out out").stderr
    assert "limit: high  [/red][2J" in shown
    assert "\x1b" not in shown


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("replay absent.csv --out out", "absent.csv: No such file"),
        ("replay empty.csv --out out", "empty.csv: found no readings"),
        ("replay pier.csv --site empty.csv --out out", "empty.csv"),
        ("replay pier.csv --timezone Mars --out out", 'unknown time zone "Mars"'),
        ("replay pier.csv --out pier.csv", "pier.csv: it is a file"),
        ("demo --out pier.csv/out", "pier.csv/out: Not a directory"),
        ("sensitivity pier.csv --out out", "joint_1: nothing to test on"),
        ("sensitivity pier.csv --channel x --out out", 'channel "x": the site has no such'),
        ("sensitivity pier.csv --size -1 --out out", "sizes: give multiples"),
    ],
)
def test_bad_input_ends_with_a_message_and_no_outputs(command, message):
    Path("empty.csv").touch()
    result = run(command)
    assert (result.exit_code, type(result.exception)) == (1, SystemExit)
    assert result.stderr.splitlines()[-1].startswith(f"Error: {message}")
    assert not Path("out").exists()


def test_a_run_that_fails_at_the_report_leaves_the_earlier_outputs(monkeypatch):
    def disk_full(*arguments):
        raise OSError(28, "No space left on device")

    run("replay pier.csv --out out")
    earlier = outputs()
    Path("other.csv").write_text("time,joint\n2024-01-01,1\n")
    monkeypatch.setattr("spanwatch.reports.monitoring.render_report", disk_full)
    result = run("replay other.csv --out out")
    assert (result.exit_code, "No space left" in result.stderr) == (1, True)
    assert outputs() == earlier


def test_the_demo_finds_both_planted_faults():
    result = run("demo")
    written = outputs("spanwatch-demo")
    assert (result.exit_code, set(written)) == (0, {*OUTPUTS, "simulated-readings.csv"})
    alerts = [json.loads(line) for line in written["alerts.jsonl"].splitlines()]
    [frozen] = raised(alerts, "sensor", "strain_2", "2024-05-06T09", "2024-05-07")
    [seized] = raised(alerts, "structural", "joint_1", "2024-06-03T06", "2024-06-10")
    assert (frozen["type"], seized["type"]) == ("stuck", "thermal_coefficient")
    assert f"as a sensor alert: {frozen['summary']}" in result.stderr
    assert f"as a structural alert: {seized['summary']}" in result.stderr


def test_the_demo_owns_up_to_a_fault_that_no_alert_found():
    lines = [line for line, _ in compare(demo_bridge().faults, [])]
    assert lines[:2] == [
        "Planted: the gauge strain_2 freezes on 2024-05-06 09:00 UTC.",
        "  Not found.",
    ]


def test_sensitivity_writes_its_plots_and_tables_that_hold_no_formula():
    name = "=joint<img>"
    readings = simulate(responses=1, thermometers=1, days=45, interval="1h").readings
    readings.rename(columns={"joint_1": name}).to_csv("pier.csv")
    result = run("sensitivity pier.csv --trials 1 --size 8 --out out")
    assert "2 of 2 changes of 8 times the stated size were found within 14 days" in result.stderr
    for table in ("sensitivity.csv", "sensitivity-trials.csv"):
        rows = pd.read_csv(f"out/{table}")[["channel", "shape", "found"]].to_numpy().tolist()
        assert rows == [[f"'{name}", "step", 1], [f"'{name}", "drift", 1]]
    assert b"<h3>=joint&lt;img&gt;: drift</h3>" in outputs()["sensitivity.html"]
