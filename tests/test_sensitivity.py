import numpy as np
import pandas as pd
import pytest

from spanwatch import InputError, Site
from spanwatch.reports.sensitivity import findings, headline
from spanwatch.sensitivity import Moment, Verification, verify, with_change
from spanwatch.simulate import Step, simulate

FORTNIGHT = pd.Timedelta("14D")


@pytest.fixture(scope="module")
def bridge():
    fault = Step("joint_1", "2024-03-01", 20)
    return simulate(responses=1, thermometers=2, days=80, interval="1h", faults=[fault])


@pytest.fixture(scope="module")
def tested(bridge):
    return verify(bridge.site, bridge.readings, trials=2, multiples=[8, 0.001])


def test_large_changes_are_found_and_tiny_ones_are_not(tested):
    assert tested.summary()[["shape", "multiple", "trials", "found"]].to_numpy().tolist() == [
        ["step", 0.001, 2, 0],
        ["step", 8, 2, 2],
        ["drift", 0.001, 2, 0],
        ["drift", 8, 2, 2],
    ]


def test_a_step_is_found_sooner_than_a_drift(tested):
    delays = tested.trials[tested.trials["found"]].groupby("shape")["delay_hours"]
    assert 0 < delays.max()["step"] < delays.min()["drift"] <= 14 * 24


def test_no_trial_can_take_the_credit_for_a_change_already_in_the_record(tested):
    assert tested.trials["start"].max() + FORTNIGHT < pd.Timestamp("2024-03-02", tz="UTC")


def test_changes_are_multiples_of_the_stated_figure_and_go_both_ways(tested):
    trials = tested.trials
    assert trials["size"].tolist() == (trials["multiple"] * trials["stated"]).tolist()
    assert trials.groupby("start")["direction"].first().tolist() == ["up", "down"]
    assert trials.groupby("shape")["unit"].first().to_dict() == {"step": "mm", "drift": "mm/day"}


@pytest.mark.parametrize(
    ("shape", "expected"),
    [("step", [10, 16, -9999, np.nan, 16]), ("drift", [10, 10, -9999, np.nan, 28])],
)
def test_a_change_is_added_in_engineering_units_and_leaves_error_codes(shape, expected):
    site = Site(bridge={"id": "b"}, channels={"x": {"kind": "crack", "scale": 0.5}})
    times = pd.date_range("2024-01-01", periods=5, freq="D", tz="UTC")
    readings = pd.DataFrame({"x": [10, 10, -9999, np.nan, 10]}, times)
    changed = with_change(site, readings, Moment(times[1], "x", {}), shape, 3)
    np.testing.assert_array_equal(changed["x"], expected)
    assert readings["x"].iloc[-1] == 10


def test_a_size_counts_as_always_found_only_if_every_larger_one_was(bridge):
    multiples = [0.5, 1, 2, 4]
    trials = pd.DataFrame(
        {"multiple": multiples, "size": multiples, "found": [True, False, True, True]}
    ).assign(channel="joint_1", shape="step", stated=1.0, unit="mm", delay_hours=[9, None, 6, 3])
    tested = Verification(bridge.site, trials, [])
    assert findings(tested).iloc[0].tolist() == ["joint_1", "step", "1 mm", "2 mm (2×)", "6 hours"]
    assert headline(tested) == "0 of 1 changes of the stated size were found within 14 days"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"channels": ["joint_9"]}, '"joint_9": the site has no such channel. Try joint_1'),
        ({"channels": ["traffic"]}, '"traffic": it is not a response'),
        ({"trials": 0}, "trials: 0 is too few"),
        ({"multiples": [1, float("nan")]}, "sizes: give multiples"),
        ({}, "joint_1: nothing to test on; after learning, it takes 14 days"),
    ],
)
def test_a_test_that_cannot_be_run_says_why(bridge, options, message):
    with pytest.raises(InputError, match=message):
        verify(bridge.site, bridge.readings[:72], **options)
