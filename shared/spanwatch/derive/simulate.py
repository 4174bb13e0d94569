"""Simulated vibration, for the demo, tests and benchmarks."""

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
