"""Simulated fast readings, for the demo, tests and benchmarks."""

from collections.abc import Sequence

import numpy as np


def vibration(
    frequencies: Sequence[float],
    seconds: float = 600,
    rate: float = 100,
    sensors: int = 3,
    damping: float = 0.015,
    noise: float = 0.3,
    seed: int = 0,
) -> np.ndarray:
    """Reading × sensor: accelerations along a simply supported span under random forces.

    Each mode has unit variance at its antinodes, and each sensor has white `noise`.
    """
    rng, count = np.random.default_rng(seed), round(seconds * rate)
    lines = np.fft.rfftfreq(2 * count, 1 / rate)  # twice as long, so that it does not wrap round
    places = (np.arange(sensors) + 0.8) / (sensors + 1)
    values = noise * rng.standard_normal((count, sensors))
    for number, natural in enumerate(frequencies, 1):
        forces, ratios = np.fft.rfft(rng.standard_normal(2 * count)), lines / natural
        response = np.fft.irfft(forces * ratios**2 / (1 - ratios**2 + 2j * damping * ratios))
        values += np.outer(response[:count] / response.std(), np.sin(number * np.pi * places))
    return values


def lorries(seconds: float, rate: float, hourly: float = 100, seed: int = 0) -> np.ndarray:
    """The microstrain at a weld, as so many lorries an hour cross at random."""
    rng, times = np.random.default_rng(seed), np.arange(round(seconds * rate)) / rate
    arrivals = rng.uniform(0, seconds, rng.poisson(hourly * seconds / 3600))
    peaks = 110 * rng.lognormal(0, 0.3, len(arrivals))
    return np.exp(-((2 * (times[:, None] - arrivals)) ** 2)) @ peaks + rng.normal(0, 1, len(times))
