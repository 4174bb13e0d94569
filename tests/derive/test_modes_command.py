import tomllib

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from spanwatch.derive.simulate import vibration
from spanwatch.site.derive import Derive
from spanwatch_services.cli.app import app


def run(*arguments):
    return CliRunner().invoke(app, ["modes", *map(str, arguments)])


def test_it_drafts_a_channel_for_each_mode(tmp_path):
    times = pd.date_range("2024-05-01", periods=15_000, freq="40ms", name="time")
    frame = pd.DataFrame(vibration([2.0, 3.9, 4.2], rate=25), times, ["a1", "a2", 'a"<3'])
    frame.assign(deck_temp=np.where(times.second + times.microsecond, np.nan, 12)).to_csv(
        tmp_path / "deck.csv", sep=";"
    )
    result = run(tmp_path / "deck.csv", "--out", tmp_path / "out")
    drafted = [
        Derive(**each["derive"]) for each in tomllib.loads(result.stdout)["channels"].values()
    ]
    table = pd.read_csv(tmp_path / "out" / "modes.csv")
    assert table["frequency_hz"].tolist() == pytest.approx([2.0, 3.9, 4.2], rel=0.005)
    assert {each.of for each in drafted} == {("a1", "a2", 'a"<3')}
    assert [bool(each.shape) for each in drafted] == [False, True, True]
    assert drafted[0].between == pytest.approx((1.76, 2.24), abs=0.02)
    assert 'a"<3' not in (tmp_path / "out" / "modes.html").read_text()


def test_a_peak_in_half_of_the_readings_is_marked(tmp_path):
    values = np.vstack([vibration(each, 300, rate=25) for each in ([2.0, 5.0], [2.0])])
    times = pd.date_range("2024-05-01", periods=len(values), freq="40ms", name="time")
    pd.DataFrame(values, times, ["a1", "a2", "a3"]).to_csv(tmp_path / "deck.csv")
    result = run(tmp_path / "deck.csv", "--out", tmp_path / "out")
    assert pd.read_csv(tmp_path / "out" / "modes.csv")["in_both_halves"].tolist() == [True, False]
    assert result.stdout.count("not in both halves") == 1


def test_slow_readings_are_refused_with_the_cause(tmp_path):
    times = pd.date_range("2024-05-01", periods=500, freq="10min", name="time")
    pd.DataFrame({"strain": np.sin(np.arange(500))}, times).to_csv(tmp_path / "slow.csv")
    result = run(tmp_path / "slow.csv", "--out", tmp_path / "out")
    assert result.exit_code == 1
    assert "twice a second or faster" in result.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"method": "frequency"}, "give the mode's band"),
        ({"method": "frequency", "between": [4, 3]}, "give the mode's band"),
        ({"method": "frequency", "between": [3, 4], "shape": [1, 2]}, "a number for each"),
        ({"method": "travel", "exponent": 5}, "exponent does not apply to travel"),
        ({"method": "travel", "of": ["a", "b"]}, "of one channel"),
        ({"method": "fatigue", "modulus": 210_000}, "in GPa"),
        ({"method": "fatigue", "curve": [[71, 2e6]]}, "two or more"),
    ],
)
def test_wrong_settings_are_named(given, cause):
    with pytest.raises(ValueError, match=cause):
        Derive(**{"of": "a"} | given)
