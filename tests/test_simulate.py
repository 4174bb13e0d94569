import numpy as np
import pytest

from spanwatch.simulate import Drift, Seizure, Step, Stuck, demo_bridge, simulate


def effect_of(fault):
    change = simulate(days=10, faults=[fault]).readings - simulate(days=10).readings
    assert not change.drop(columns=fault.channel).any(axis=None)
    assert not change.loc[: fault.start].iloc[:-1].any(axis=None)
    return change[fault.channel]


def test_a_seed_gives_the_same_bridge_and_another_seed_does_not():
    assert simulate(days=2).readings.equals(simulate(days=2).readings)
    assert not simulate(days=2).readings.equals(simulate(days=2, seed=1).readings)


@pytest.mark.parametrize(("interval", "rows"), [("1min", 20160), ("1h", 336), ("7D", 2)])
def test_every_channel_has_a_value_at_every_step(interval, rows):
    bridge = simulate(responses=3, thermometers=0, days=14, interval=interval)
    assert list(bridge.readings) == list(bridge.site.channels)
    assert bridge.readings.shape == (rows, 4)
    assert str(bridge.readings.index[0]) == "2024-01-01 00:00:00+00:00"
    assert np.isfinite(bridge.readings).all(axis=None)


def test_joints_follow_the_seasons_and_traffic_follows_the_week():
    readings = simulate(interval="1h").readings
    assert readings["joint_1"].corr(readings["temperature_3"]) > 0.98
    traffic = readings["traffic"].groupby(readings.index.day_of_week).mean()
    assert traffic[6] < 0.75 * traffic[2]


def test_a_step_lasts():
    assert effect_of(Step("tilt_1", "2024-01-05 00:00", 2))["2024-01-05":].round(9).eq(2).all()


def test_a_drift_grows_evenly_and_stays():
    change = effect_of(Drift("joint_2", "2024-01-03 00:00", "4D", 8))
    assert change["2024-01-04 00:00"] == pytest.approx(2)
    assert change.iloc[-1] == pytest.approx(8)


def test_a_seizure_starts_without_a_jump_and_shrinks_the_movement():
    fault = Seizure("joint_1", "2024-01-05 00:00", remaining=0.5)
    change = effect_of(fault)["2024-01-05":]
    healthy = simulate(days=10).readings["joint_1"]["2024-01-05":]
    assert change.iloc[0] == 0
    assert (healthy + change).std() / healthy.std() == pytest.approx(0.5, abs=0.05)


def test_a_stuck_sensor_repeats_one_value_until_it_recovers():
    fault = Stuck("temperature_1", "2024-01-03", "2024-01-04")
    values = simulate(days=5, faults=[fault]).readings["temperature_1"]
    assert values["2024-01-03"].nunique() == 1
    assert values["2024-01-04"].nunique() == 144


@pytest.mark.parametrize("channel", ["joint_9", "traffic"])
def test_a_fault_that_cannot_happen_is_refused(channel):
    with pytest.raises(ValueError, match=channel):
        simulate(days=1, faults=[Seizure(channel, "2024-01-01")])


def test_the_demo_bridge_says_that_it_is_simulated():
    demo = demo_bridge()
    assert demo.site.bridge.name == "Simulated bridge"
    assert [type(fault) for fault in demo.faults] == [Stuck, Seizure]
