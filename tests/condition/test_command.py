import pandas as pd
import pytest
from typer.testing import CliRunner

from spanwatch.condition import Policy, network_mix, plan
from spanwatch.condition.simulate import simulate_inspections
from spanwatch.reports.condition import render_report
from spanwatch_services.cli.app import app

MARKUP = "=</script><img src=x>"


def forecast(file, *options):
    arguments = ["condition", "forecast", str(file), "--out", str(file.parent / "out"), *options]
    return CliRunner().invoke(app, arguments)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    table = simulate_inspections(12, 8, components=["deck", "culvert"])
    table = table.astype({"bridge": str, "material": str}).replace(["B000000", "steel"], MARKUP)
    table.loc[3, "date"], table.loc[4, "date"] = None, pd.Timestamp("2099-06-01")
    file = tmp_path_factory.mktemp("condition") / "inspections.csv"
    table.to_csv(file, index=False)
    result = forecast(file, "--cost", "1000", "--consequence", "daily_traffic")
    assert result.exit_code == 0, result.output
    return file.parent / "out"


def test_the_command_writes_the_promised_tables(out):
    table = pd.read_csv(out / "forecast.csv")
    assert list(table.columns) == ["bridge", "years", "state", "probability"]
    assert table["probability"].sum() == pytest.approx(12 * 10, abs=1e-3)
    assert pd.read_csv(out / "transitions.csv")["probability"].sum() == pytest.approx(120, abs=1e-3)
    left_out = pd.read_csv(out / "left-out.csv").set_index("line")["reason"]
    assert left_out.to_dict() == {5: "no date", 6: "dated in the future"}
    assert set(pd.read_csv(out / "components.csv")["component"]) == {"deck", "culvert"}


def test_users_text_is_neither_formula_nor_markup(out):
    assert f"'{MARKUP}" in pd.read_csv(out / "bridges.csv")["bridge"].tolist()
    assert not any('"=' in file.read_text() for file in out.rglob("*.csv"))
    page = (out / "report.html").read_text("utf-8")
    assert "<img src=x>" not in page
    assert "=&lt;/script&gt;&lt;img src=x&gt;" in page


def test_the_report_shows_the_backtest_and_needs_no_network(model):
    page = render_report(model, plan(model), network_mix(model), Policy(), ["simulated"])
    for heading in ("Backtest", "Calibration", "Count matrix", "Mean state", "Time in each state"):
        assert f"<h3>{heading}</h3>" in page
    assert "<script src" not in page


def test_a_wrong_rating_ends_with_its_file_and_line(tmp_path):
    (file := tmp_path / "a.csv").write_text("bridge,year,rating\na,2018,7\na,2020,71\n")
    result = forecast(file)
    assert result.exit_code == 1
    assert 'a.csv, line 3, column "rating": "71" is not on the scale nbi' in result.output


def test_an_input_with_an_outputs_name_is_not_replaced(tmp_path):
    simulate_inspections(12, 8).to_csv(file := tmp_path / "bridges.csv", index=False)
    before = file.read_text()
    result = CliRunner().invoke(app, ["condition", "forecast", str(file), "--out", str(tmp_path)])
    assert "an output would replace this input" in result.output
    assert list(tmp_path.iterdir()) == [file]
    assert file.read_text() == before


def test_low_grades_are_not_taken_for_nbi_ratings_unless_the_scale_says_so(tmp_path):
    file = tmp_path / "grades.csv"
    rows = [f"B{n},{2016 + 2 * k},{1 + (n + k) // 2}" for n in range(4) for k in range(4)]
    file.write_text("\n".join(["bridge,date,rating", *rows]))
    assert "say which scale it is with --scale" in forecast(file).output
    assert "Poor at last inspection: 4." in forecast(file, "--scale", "nbi").output


def test_an_index_where_low_is_good_ranks_its_highest_first(tmp_path):
    file = tmp_path / "noten.csv"
    rows = "A;2020;1,4\nA;2022;1,6\nB;2020;2,9\nB;2022;3,5\nC;2020;2,4\nC;2022;2,6\n"
    file.write_text("Bauwerk;Jahr;Zustandsnote\n" + rows)
    assert forecast(file, "--scale", "index:3,2.5,2,1.5").exit_code == 0
    ranked = pd.read_csv(tmp_path / "out" / "bridges.csv")
    assert (ranked["bridge"] + " " + ranked["condition"]).tolist() == ["B Poor", "C Fair", "A Good"]
    assert "State 1 is an index of 3 or more" in (tmp_path / "out/report.html").read_text("utf-8")
