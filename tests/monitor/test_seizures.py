"""A seized bearing looks like a small step or drift at first, and must not be learnt as normal."""

import pandas as pd
import pytest

from spanwatch import Monitor
from spanwatch.simulate import Seizure, simulate

ONSET = pd.Timestamp("2024-01-21", tz="UTC")


@pytest.mark.parametrize("seed", range(12))
def test_a_seizure_in_a_young_record_pages_as_what_it_is(seed):
    channel = ("joint_1", "strain_1")[seed % 2]
    bridge = simulate(2, days=50, interval="1h", seed=seed, faults=[Seizure(channel, ONSET)])
    alerts = Monitor(bridge.site).process(bridge.readings).alerts
    [alert] = [each for each in alerts if each.raised >= ONSET and channel in each.channels]
    assert (alert.type, alert.severity, alert.cleared) == ("thermal_coefficient", "critical", None)
