"""An outage leaves the thermal lags wrong for a day or two. That is no change in the bridge."""

import copy

import pytest

from monitor_support import day, future, of, rows, trained
from spanwatch.simulate import Step

ENDS = (6.2, 13.5, 20.8, 28.1, 35.4)  # days, at different hours and in different weather


@pytest.fixture(scope="module")
def monitor():
    return trained()


def without(readings, start, end):
    return readings[(readings.index < day(start)) | (readings.index >= day(end))]


@pytest.mark.parametrize("days", [0.5, 3, 6])
def test_the_end_of_an_outage_raises_no_structural_alert(monitor, days):
    for end in ENDS:
        update = copy.deepcopy(monitor).process(without(future(days=end + 3), end - days, end))
        assert of(update, "structural") == []


def test_a_step_during_an_outage_is_reported_within_two_days_of_its_end(monitor):
    for end in ENDS:
        readings = future(Step("joint_1", day(end - 1), 2), days=end + 2)
        update = copy.deepcopy(monitor).process(without(readings, end - 3, end))
        assert of(update, "structural")[0].channels[0] == "joint_1"


def test_the_stated_sensitivity_is_worse_until_the_lags_have_recovered(monitor):
    update = copy.deepcopy(monitor).process(without(future(days=20), 3, 6))
    smallest = rows(update, "joint_1").smallest_step
    assert smallest[day(6.25)] > 1.25 * smallest[day(2)]
    assert smallest[day(19)] < smallest[day(6.25)] / 1.25


def test_a_refit_just_after_an_outage_keeps_the_thermometers(monitor):
    monitor = copy.deepcopy(monitor)
    monitor.process(without(future(days=4.05), 1, 4))
    monitor._state.pipeline.structure.responses.schedule.request_refit([0])
    update = monitor.process(future(days=4.2)[day(4.05) :])
    assert rows(update, "joint_1").thermal_coefficient.notna().tolist() == [True] * 3
