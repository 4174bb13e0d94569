import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from spanwatch import load_site
from spanwatch_services.cli.app import app

COMMANDS = ["explore", "tune --trials 2", "compare --trials 1", "fill", "forecast --temperature 42"]
HOSTILE = "=joint<script>alert(1)</script>"


@pytest.fixture(autouse=True)
def _in_a_folder_with_readings(tmp_path, monkeypatch, bridge):
    monkeypatch.chdir(tmp_path)
    frame = bridge.readings[["temperature_1", "joint_1"]][:300].copy()
    frame.iloc[100:110, 1] = np.nan
    frame.rename(columns={"joint_1": HOSTILE}).to_csv("pier.csv")


def run(command, *more):
    arguments = [*command.split(), *map(str, more), "--out", "out"]
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def test_one_step_r2_on_interstate_94_is_at_least_0_984_over_2018(shared):
    record = shared / "records" / "i94-traffic"
    assert run("compare --test-from 2018-01-01 --trials 1", record / "readings.csv").exit_code == 0
    scores = pd.read_csv("out/compare.csv").set_index(["task", "model"])["r2"]
    assert scores["one step", "spanwatch"] >= 0.984
    assert scores["one step", "ARIMA"] == pytest.approx(0.968, abs=0.002)

    # Worked out again, on every count of the year in the file itself.
    counts = pd.read_csv(record / "readings.csv").query("time >= '2018'")["traffic_volume"]
    ours = pd.read_csv("out/compare-predictions.csv").query("task == 'one step'")["spanwatch"]
    assert 1 - np.mean((counts.to_numpy() - ours.to_numpy()) ** 2) / counts.var(ddof=0) >= 0.984


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_answers_without_a_site_file_and_keeps_names_as_text(command):
    result = run(command, "pier.csv")
    assert result.exit_code == 0
    page = Path("out", f"{command.split()[0]}.html").read_text("utf-8")
    assert '<h2 id="answer">' in page
    assert "joint&lt;script&gt;" in page
    assert "<script>alert(1)" not in page
    tables = [path.read_text("utf-8") for path in Path("out").glob("*.csv")]
    assert any(f"'{HOSTILE}" in table for table in tables)
    assert not any('"=' in table for table in tables)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_works_on_55_satellite_readings(command, satellite):
    satellite[1].to_csv("passes.csv")
    assert run(command, "passes.csv").exit_code == 0
    if command.startswith("tune"):
        assert list(load_site("out/site.tuned.toml").trees) == ["dome"]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_handful_of_readings_gets_a_plain_message(command):
    pd.read_csv("pier.csv")[:5].to_csv("few.csv", index=False)
    result = run(command, "few.csv")
    expected = (0, "no gaps") if command == "fill" else (1, "sound readings")
    assert (result.exit_code, expected[1] in result.output) == (expected[0], True)


def test_the_filled_record_flags_each_filled_value():
    run("fill pier.csv")
    filled, fills = pd.read_csv("out/filled.csv"), pd.read_csv("out/filled-values.csv")
    assert filled.notna().all(axis=None)
    flagged = filled[filled[f"'{HOSTILE}_filled"] == 1]
    assert flagged.index.tolist() == list(range(100, 110))
    assert flagged["time"].tolist() == fills["time"].tolist()


def test_a_scenario_and_the_traffic_ahead_share_one_table(bridge):
    bridge.readings[:700].to_csv("all.csv")
    assert run("forecast all.csv --temperature 42 --days 2").exit_code == 0
    counts = pd.read_csv("out/forecast-steps.csv").groupby("channel").count()
    assert counts.loc["traffic", ["time", "hours_from_peak"]].tolist() == [48, 0]
    assert counts.loc["joint_1", ["time", "hours_from_peak"]].tolist() == [0, 24]


def test_a_forecast_file_in_fahrenheit_gives_the_same_answer(bridge):
    ahead, answers = bridge.readings["temperature_1"][300:350], []
    for heading, values in (("temp [°C]", ahead), ("temp [°F]", ahead * 1.8 + 32)):
        values.to_frame(heading).assign(wind=3).to_csv("weather.csv")
        assert run("forecast pier.csv --weather weather.csv --above 0").exit_code == 0
        answers.append(pd.read_csv("out/forecast-steps.csv")["expected"])
    assert np.allclose(*answers, atol=1e-3)


def test_without_optuna_tune_says_what_to_install_and_compare_goes_on(monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    result = run("tune pier.csv")
    assert (result.exit_code, "spanwatch[tune]" in result.output) == (1, True)
    assert not Path("out").exists()
    assert run("compare pier.csv").exit_code == 0
    assert pd.read_csv("out/compare.csv")["model"].nunique() == 5
