import base64
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from spanwatch.reports.thinning import Thinner
from spanwatch.reports.traces import extremes, line


def table(values):
    times = pd.date_range("2024-01-01", periods=len(values), freq="10min", tz="UTC")
    return pd.DataFrame({"time": times, "channel": "x", "value": values})


def thin(values, most_bins, rows_a_piece=1000):
    thinner, whole = Thinner(["value"], timedelta(minutes=10), most_bins), table(values)
    for start in range(0, len(whole), rows_a_piece):
        thinner.add(whole[start : start + rows_a_piece])
    return thinner.channel("x")


def drawn(trace):
    return np.frombuffer(base64.b64decode(trace["y"]["bdata"]), trace["y"]["dtype"])


@pytest.mark.parametrize("rows_a_piece", [77, 10_000])
def test_bins_agree_with_resampling_however_the_steps_arrive(rows_a_piece):
    values = np.random.default_rng(0).normal(size=10_000)
    values[3000:4000] = np.nan
    series = thin(values, 100, rows_a_piece)
    days = table(values).set_index("time")["value"].resample("1D")
    assert series.width == timedelta(days=1)
    np.testing.assert_array_equal(series.low["value"], days.min())
    np.testing.assert_array_equal(series.high["value"], days.max())
    np.testing.assert_allclose(series.mean["value"], days.mean())


def test_a_single_high_and_low_reading_reach_the_plot():
    values = np.zeros(50_000)
    values[[12_345, 12_346]] = 9, -7
    plotted = drawn(line(extremes(thin(values, 200), "value"), "", ""))
    assert (plotted.max(), plotted.min(), len(plotted) <= 400) == (9, -7, True)


def test_a_short_series_is_plotted_as_it_is():
    trace = line(extremes(thin([1.0, np.nan, 3.0], 100), "value"), "", "")
    np.testing.assert_array_equal(drawn(trace), [1, np.nan, 3])
    assert (trace["x0"], trace["dx"]) == ("2024-01-01 00:00:00", 600_000)
    assert trace["mode"] == "lines+markers"


def test_small_movements_of_a_large_value_survive_packing():
    northing = [5_400_000.001, 5_400_000.002]
    assert drawn(line(extremes(thin(northing, 100), "value"), "", "")).tolist() == northing


def test_a_channel_that_comes_late_is_empty_before_then():
    thinner, whole = Thinner(["value"], timedelta(minutes=10), 3), table([1.0, 2, 3, 4, 5])
    thinner.add(whole[:3])
    thinner.add(whole[3:].assign(channel="y"))
    np.testing.assert_array_equal(thinner.channel("x").mean["value"], [1.5, 3, np.nan])
    np.testing.assert_array_equal(thinner.channel("y").high["value"], [np.nan, 4, 5])
    assert thinner.means()["value"].to_dict() == {"x": 2, "y": 4.5}
