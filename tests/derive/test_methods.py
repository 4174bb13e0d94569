from collections import Counter

import numpy as np
import pandas as pd
import pytest
import rainflow
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

from spanwatch.derive.fatigue import MOST_OPEN, Cycles, Histogram, Rainflow, damage, eurocode_curve
from spanwatch.derive.modes import assurance, find_modes, frequency
from spanwatch.derive.simulate import vibration
from spanwatch.derive.spectrum import Series, bursts
from spanwatch.derive.travel import Odometer

BAND = (3.5, 4.3)


def transformed(values, rate=25, instants=None):
    instants = (np.arange(len(values)) * 1e9 / rate).astype(int) if instants is None else instants
    return bursts([Series(instants, column) for column in values.T])


def z24(shared, name):
    frame = pd.read_parquet(shared / "vibration" / f"z24-{name}.parquet").set_index("time")
    return transformed(frame.to_numpy(float), instants=frame.index.as_unit("ns").asi8)


def test_z24_has_its_tracked_modes_and_the_second_falls_in_the_later_test(shared):
    reference, later = z24(shared, "reference"), z24(shared, "later-test")
    lowest = [mode.frequency for mode in find_modes(reference)[:2]]
    assert lowest == pytest.approx([3.90, 5.15], rel=0.015)
    assert frequency(reference, (4.4, 5.6)) == pytest.approx(5.15, rel=0.015)
    assert frequency(later, (4.4, 5.6)) == pytest.approx(4.69, rel=0.015)


@pytest.mark.parametrize("sensors", [1, 4])
def test_simulated_modes_are_found_with_their_damping_and_shapes(sensors):
    naturals = [1.3, 3.9, 5.15]
    found = find_modes(transformed(vibration(naturals, 1800, 25, sensors, seed=101)))
    assert [mode.frequency for mode in found] == pytest.approx(naturals, rel=0.005)
    assert [mode.damping for mode in found] == pytest.approx([0.015] * 3, rel=0.35)
    places = (np.arange(sensors) + 0.8) / (sensors + 1)
    for number, mode in enumerate(found, 1):
        assert assurance(mode.shape, np.sin(number * np.pi * places)) > 0.97


@pytest.mark.parametrize("naturals", [[], [4.6], [3.8, 4.1]], ids=["quiet", "outside", "two"])
@pytest.mark.parametrize("sensors", [1, 3])
def test_there_is_no_frequency_unless_the_band_has_one_mode(naturals, sensors):
    for seed in range(100, 105):
        values = vibration(naturals, rate=25, sensors=sensors, seed=seed)
        assert np.isnan(frequency(transformed(values), BAND))


def test_a_shape_picks_its_mode_from_two():
    found = transformed(vibration([3.8, 4.1], rate=25, seed=102))
    assert frequency(found, BAND, [0.6, 1, 0.8]) == pytest.approx(3.8, rel=0.005)
    assert frequency(found, BAND, [1, 0.3, -1]) == pytest.approx(4.1, rel=0.005)


def ringing(forces, damping):
    """At 3.9 Hz, simulated in time at 25 Hz."""
    omega = 2 * np.pi * 3.9
    mode = [omega**2], [1, 2 * damping * omega, omega**2]
    (above,), below, _ = signal.cont2discrete(mode, 1 / 25, "foh")
    values = signal.lfilter(above, below, forces)
    return values + 0.01 * values.std() * np.random.default_rng(0).standard_normal(len(values))


def test_a_few_heavy_lorries_neither_shift_a_mode_nor_hide_it():
    errors = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        weights = np.repeat(rng.lognormal(0, 1.5, 200) * (rng.random(200) < 0.2), 75)
        values = ringing(weights * rng.standard_normal(15_000), 0.025)
        errors.append(frequency(transformed(values[:, None]), BAND) / 3.9 - 1)
    assert np.sqrt(np.mean(np.square(errors))) < 0.005


@pytest.mark.parametrize("damping", [0.005, 0.02])
def test_the_free_decay_after_a_train_gives_frequency_and_damping(damping):
    blows = np.isin(np.arange(15_000), [3000, 11_000]).astype(float)
    (mode,) = find_modes(transformed(ringing(blows, damping)[:, None]), *BAND)
    assert mode.frequency == pytest.approx(3.9, rel=0.001)
    assert mode.damping == pytest.approx(damping, rel=0.15)


def test_a_machines_tone_is_no_mode():
    tone = np.sin(2 * np.pi * 4.12 * np.arange(15_000) / 25)[:, None]
    assert np.isnan(frequency(transformed(vibration([], rate=25) + tone), BAND))
    both = transformed(vibration([3.8], rate=25, seed=103) + tone)
    assert frequency(both, BAND) == pytest.approx(3.8, rel=0.005)


def test_rounded_times_lost_readings_other_units_and_bad_sensors_do_no_harm():
    values = vibration([3.9], rate=64, sensors=3, seed=104)
    exact = np.arange(len(values)) * 15_625_000
    kept = np.random.default_rng(0).random(len(values)) > 0.02
    sensors = [
        Series((exact // 10**6 * 10**6)[kept], 9810 + 1000 * values[kept, 0]),
        Series(exact[::2] + 7_000_000, values[::2, 1]),
        Series(exact, np.full(len(exact), 0.1)),
        Series(exact[:0], values[:0, 2]),
    ]
    assert frequency(bursts(sensors), BAND) == pytest.approx(3.9, rel=0.005)
    assert np.isnan(frequency(bursts(sensors[2:]), BAND))
    assert np.isnan(frequency(bursts(sensors), (40, 45)))


def travelled(values, at_once, least=0):
    odometer = Odometer()
    starts = range(0, len(values), at_once)
    return sum(odometer.advance(values[start : start + at_once], least) for start in starts)


@pytest.mark.parametrize(
    ("at_once", "period", "cycles"), [(60_000, 200, 600), (600, 86_400, 1), (1, 144, 8)]
)
def test_travel_on_a_noisy_sine_is_within_3_percent(at_once, period, cycles):
    sine = np.sin(2 * np.pi * np.arange(period * cycles) / period)
    noisy = sine + np.random.default_rng(7).normal(0, 0.05, len(sine))
    assert travelled(noisy, at_once) == pytest.approx(4 * cycles, rel=0.03)


def test_noise_and_a_flickering_digit_are_no_travel_but_slips_are():
    noise = np.random.default_rng(8).normal(0, 0.01, 30_000)
    assert travelled(noise, 6000) == travelled((0.3 * noise).round(2), 6000) == 0
    slips = np.repeat([0, 0.5, 1.0, 0.2, 0.7, 0.7], 5000)
    assert travelled(slips + noise / 4, 6000) == pytest.approx(2.3, rel=0.03)
    assert travelled(np.sin(np.arange(6000) / 50), 600, least=2.1) == 0


def tallied(*all_cycles):
    totals = Counter()
    for cycles in all_cycles:
        for size, count in zip(*cycles, strict=True):
            totals[size] += count
    return totals


def test_the_standards_worked_example():
    counter = Rainflow()
    closed = counter.count(np.array([-2, 1, -3, 5, -1, 3, -4, 4, -2]))
    assert tallied(closed, counter.left_open()) == {3: 0.5, 4: 1.5, 6: 0.5, 8: 1, 9: 0.5}


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.integers(-9, 9), min_size=3, max_size=60), st.integers(1, 9))
def test_counting_in_pieces_agrees_with_the_rainflow_package(values, size):
    counter = Rainflow()
    closed = [counter.count(np.array(values[i : i + size])) for i in range(0, len(values), size)]
    reference = {size: count for size, count in rainflow.count_cycles(values) if size}
    assert tallied(*closed, counter.left_open()) == reference


def test_a_long_decay_keeps_few_cycles_open_and_loses_none():
    counter, values = Rainflow(), np.arange(3000, 0, -1) * (-1) ** np.arange(3000)
    closed = counter.count(values)
    assert len(counter.open) <= MOST_OPEN
    assert closed.total(1) + counter.left_open().total(1) == abs(np.diff(values)).sum() / 2


def test_miners_sum_follows_the_curve_and_a_histogram_keeps_it():
    curve = eurocode_curve(80)
    lives = 1 / damage(Cycles(np.array([160.0, 80, 58.94, 40]), np.ones(4)), curve)
    assert lives == pytest.approx([2.5e5, 2e6, 5e6, 5e6 * (58.94 / 40) ** 5], rel=1e-3)
    cycles, histogram = (
        Cycles(np.random.default_rng(9).exponential(25, 9999), np.ones(9999)),
        Histogram(),
    )
    histogram.add(cycles)
    assert damage(histogram.cycles, curve).sum() == pytest.approx(damage(cycles, curve).sum(), 0.01)
