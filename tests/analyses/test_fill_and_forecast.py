import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor_support import make_site
from spanwatch import InputError, analyses, load_site
from spanwatch.analyses.bridging import bridge as bridge_gaps
from spanwatch.formats import read_readings


def test_hidden_readings_come_back_inside_their_bands(bridge):
    truth, rng = bridge.readings, np.random.default_rng(0)
    holed = truth.copy()
    for column in range(truth.shape[1]):
        for start in rng.integers(len(truth) - 48, size=12):
            holed.iloc[start : start + 48, column] = np.nan
    holed.iloc[3000:3030] = np.nan
    filled = analyses.fill(bridge.site, holed)

    assert filled.values.notna().all(axis=None)
    assert filled.flags[holed.isna()].all(axis=None)
    assert filled.values.mask(filled.flags).equals(truth.mask(filled.flags).rename_axis("time"))
    fills = filled.fills.join(truth.stack().rename("actual"), on=["time", "channel"])
    assert len(fills) == filled.flags.sum(axis=None)
    assert 0.92 < fills["actual"].between(fills["lower"], fills["upper"]).mean() < 0.985
    ours, line = ((each - truth).abs().mean() for each in (filled.values, holed.interpolate()))
    assert (ours < line / 3).all()


def test_a_spike_is_replaced_and_kept_and_maintenance_is_left_alone(bridge):
    frame = bridge.readings[:500].copy()
    frame.loc["2024-01-10 12:00", "joint_1"] = 500
    frame.loc["2024-01-15 12:00", "joint_1"] = 700
    works = {"action": "maintenance", "start": "2024-01-15T10:00", "end": "2024-01-15T14:00"}
    site = make_site(bridge.site.channels, commands=[works])
    filled = analyses.fill(site, frame.assign(crack_1=np.nan))
    spike = filled.fills.set_index(["channel", "time"]).loc["joint_1", "2024-01-10 12:00"]
    assert (spike["reason"], spike["measured"]) == ("spike", 500)
    assert abs(spike["value"] - bridge.readings.loc["2024-01-10 12:00", "joint_1"]) < 0.3
    assert filled.values.loc["2024-01-15 12:00", "joint_1"] == 700
    assert filled.summary.set_index("channel").loc["crack_1", "left_empty"] == 500


@given(st.lists(st.booleans(), min_size=1, max_size=200), st.integers(0, 9))
def test_a_bridged_value_lies_among_the_readings_and_has_a_band(hidden, seed):
    walk = np.random.default_rng(seed).normal(size=len(hidden) + 12).cumsum()
    gaps = np.flatnonzero(hidden)
    walk[gaps] = np.nan
    value, width = bridge_gaps(walk, gaps, 0.05)
    assert ((np.nanmin(walk) - 1e-9 <= value) & (value <= np.nanmax(walk) + 1e-9)).all()
    assert ((width > 0) & np.isfinite(width)).all()


def test_a_summer_peak_is_forecast_from_spring_with_a_band_that_grows(bridge):
    heat, spring = bridge.readings["temperature_1"], bridge.readings[:"2024-03-31"]
    hottest = heat.idxmax()
    actual = bridge.readings["joint_1"][hottest - pd.Timedelta("8h") :][:24].max()

    def ask(celsius, **limit):
        return analyses.forecast(bridge.site, spring, ["joint_1"], celsius, **limit)

    mild, hot = ask(spring["temperature_1"].max()), ask(heat.max(), above=actual)
    near, far = mild.summary.iloc[0], hot.summary.iloc[0]
    assert (near["degrees_beyond"], far["degrees_beyond"] > 10) == (
        pytest.approx(0, abs=0.01),
        True,
    )
    assert far["highest_lower"] < actual < far["highest_upper"]
    widths = [row["highest_upper"] - row["highest_lower"] for row in (near, far)]
    assert widths[1] > 3 * widths[0]
    assert 0.1 < hot.chances["chance"][0] < 0.9
    limits = {"above": far["highest_upper"], "below": far["lowest"]}
    chances = ask(heat.max(), **limits).chances["chance"]
    assert chances.tolist() == pytest.approx([0.025, 0.5], abs=0.002)


def test_a_weather_forecast_gives_each_step_and_the_sites_limits_their_chance(bridge):
    past, ahead = bridge.readings[:-120], bridge.readings[-120:]
    joint = {"kind": "displacement", "amber": {"high": ahead["joint_1"].mean()}}
    site = make_site(bridge.site.channels | {"joint_1": joint | {"red": {"high": 99}}})
    found = analyses.forecast(site, past, weather=ahead[["temperature_1"]][::3], days=5)
    for name in ("joint_1", "traffic"):
        path = found.paths[name].join(ahead[name])
        assert path[name].between(path["lower"], path["upper"]).mean() > 0.85
        assert 1 - ((path[name] - path["expected"]) ** 2).mean() / path[name].var() > 0.9
    chances = found.chances.set_index("limit")["chance"]
    assert chances["red"] < 0.01 < 0.99 < chances["amber"]


def test_the_band_holds_z24s_first_summer_from_its_winter_and_spring(shared):
    record = shared / "records" / "z24"
    site = load_site(record / "site.toml")
    frame = read_readings(record / "readings.csv", site).frame[:"1998-08-03"]
    hottest = frame["Tair"].idxmax()
    day = frame[hottest - pd.Timedelta("8h") : hottest + pd.Timedelta("15h")]
    found = analyses.forecast(site, frame[:"1998-04-30"], temperature=frame["Tair"].max())
    assert (found.thermometers, len(found.summary)) == (["Tair"], 4)
    for row in found.summary.itertuples():
        assert row.degrees_beyond > 5
        assert row.lowest_lower < day[row.channel].min() < row.lowest_upper


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"channels": ["joint_1"]}, "give a temperature"),
        ({"channels": ["jiont_1"], "temperature": 40}, 'did you mean "joint_1"'),
        ({"temperature": 40, "above": 1}, "name the channel"),
        ({"temperature": 315}, "must be in °C"),
        ({"temperature": float("nan")}, "must be in °C"),
        ({"temperature": 40, "thermometer": "joint_1"}, "of kind displacement"),
        ({"days": 1e9}, "at most 833"),
    ],
)
def test_a_question_that_cannot_be_answered_says_why(bridge, asked, message):
    with pytest.raises(InputError, match=message):
        analyses.forecast(bridge.site, bridge.readings[:200], **asked)


def test_daily_values_and_past_weather_are_not_taken_for_a_forecast(bridge):
    past, heat = bridge.readings[:200], bridge.readings[["temperature_1"]]
    for weather, message in ((heat[200:400:24], "every 6 hours"), (heat[:100], "nothing after")):
        with pytest.raises(InputError, match=message):
            analyses.forecast(bridge.site, past, weather=weather)


def test_the_band_of_a_weather_forecast_holds_in_a_season_with_larger_errors(bridge):
    past, ahead = bridge.readings[:-1120], bridge.readings[-1120:-1000]  # July
    paths = analyses.forecast(bridge.site, past, weather=ahead[["temperature_1"]], days=5).paths
    for name in ("joint_1", "strain_1", "tilt_1", "crack_1"):
        path = paths[name].join(ahead[name])
        assert path[name].between(path["lower"], path["upper"]).mean() > 0.85
