"""How exact frequencies and travel are, on simulated structures: `docs/fast-data.md`.

The beams are simulated in time, from finite elements, and share no formula with the estimator.
"""

import numpy as np
from scipy import linalg, signal

from spanwatch.derive.modes import find_modes, frequency
from spanwatch.derive.spectrum import Series, bursts
from spanwatch.derive.travel import Odometer

RATE, RUNS, MODES = 100, 100, 4
ELEMENTS, SUPPORTS, SENSORS = 22, [0, 12, 22], [4, 7, 16]  # two unequal spans; the last two: nodes
BENDING = np.array([[12, 6, -12, 6], [6, 4, -6, 2], [-12, -6, 12, -6], [6, 2, -6, 4]])
INERTIA = np.array([[156, 22, 54, -13], [22, 4, 13, -3], [54, 13, 156, -22], [-13, -3, -22, 4]])


def beam():
    """The ratios of its frequencies to the first, and its shapes: node × mode."""
    stiffness, mass = np.zeros((2, 2 * ELEMENTS + 2, 2 * ELEMENTS + 2))
    for start in range(0, 2 * ELEMENTS, 2):
        stiffness[start : start + 4, start : start + 4] += BENDING
        mass[start : start + 4, start : start + 4] += INERTIA
    free = np.delete(np.arange(len(mass)), 2 * np.array(SUPPORTS))
    squares, vectors = linalg.eigh(stiffness[np.ix_(free, free)], mass[np.ix_(free, free)])
    shapes = np.zeros((len(mass), MODES))
    shapes[free] = vectors[:, :MODES]
    return np.sqrt(squares[:MODES] / squares[0]), shapes[::2]


def wind(rng, shapes, count):
    """Each mode's force, from gusts whose density falls with frequency."""
    return signal.lfilter([1], [1, -0.95], rng.standard_normal((count, MODES)), axis=0)


def traffic(rng, shapes, count):
    """Four vehicles a minute, of very different weights, bouncing at 1.5 to 4 Hz as they cross."""
    forces = np.zeros((count, MODES))
    for _ in range(4 * count // (60 * RATE)):
        places = np.linspace(0, ELEMENTS, round(RATE * rng.uniform(2, 4)))[:: rng.choice([1, -1])]
        bounce, road = 2 * np.pi * rng.uniform(1.5, 4), rng.standard_normal(len(places))
        spring = signal.bilinear([0.4 * bounce, bounce**2], [1, 0.4 * bounce, bounce**2], RATE)
        load = rng.lognormal(0, 1) * (1 + 0.3 * signal.lfilter(*spring, road))
        along = [np.interp(places, np.arange(ELEMENTS + 1), shape) for shape in shapes.T]
        start = rng.integers(count - len(places))
        forces[start : start + len(places)] += (load * along).T
    return forces


def accelerations(rng, naturals, damping, shapes, forces):
    """With noise of 30% of the response."""
    values = np.zeros((len(forces), len(SENSORS)))
    for omega, shape, force in zip(2 * np.pi * naturals, shapes.T, forces.T, strict=True):
        mode = [1, 0, 0], [1, 2 * damping * omega, omega**2]
        (above,), below, _ = signal.cont2discrete(mode, 1 / RATE, "foh")
        values += np.outer(signal.lfilter(above, below, force), shape[SENSORS])
    return values + 0.3 * values.std() * rng.standard_normal(values.shape)


def frequencies(load, seconds, sensors):
    """The first two modes of beams from 2 to 6 Hz, and a band above them that holds none."""
    (ratios, shapes), errors, dampings, false = beam(), [], [], 0
    for run in range(RUNS):
        rng, count = np.random.default_rng([seconds, run]), seconds * RATE
        naturals, damping = rng.uniform(2, 6) * ratios, rng.uniform(0.005, 0.03)
        values = accelerations(rng, naturals, damping, shapes, load(rng, shapes, count))
        instants = np.arange(count) * (10**9 // RATE)
        found = bursts([Series(instants, each) for each in values.T[-sensors:]])
        for natural in naturals[:2]:
            band = natural * rng.uniform(0.95, 1.05) * np.array([0.88, 1.12])
            errors.append(abs(frequency(found, tuple(band)) / natural - 1))
        dampings += [mode.damping / damping for mode in find_modes(found, *band)]
        empty = np.sqrt(naturals[1] * naturals[2]) * np.array([0.88, 1.12])
        false += not np.isnan(frequency(found, tuple(empty)))
    given = np.array(errors)[~np.isnan(errors)]
    print(
        f"{load.__name__}, {seconds} s, {sensors} sensors: {len(given) / len(errors):.0%} given; "
        f"median error {np.median(given):.2%}, {np.mean(given <= 0.005):.0%} within 0.5%, worst "
        f"{given.max():.2%}; {false} of {RUNS} empty bands gave a value; damping "
        f"{'{:.2f} to {:.2f}'.format(*np.quantile(dampings, [0.1, 0.9]))} times the true one"
    )


def travel(name, at_once, period, cycles):
    """`at_once` readings make a step, and `period` readings a cycle."""
    sine, errors = np.sin(2 * np.pi * np.arange(round(period * cycles)) / period), []
    for noise in (0.01, 0.05, 0.2):
        totals = []
        for run in range(5):
            odometer, noisy = Odometer(), np.random.default_rng(run).normal(sine, noise)
            steps = np.split(noisy, range(at_once, len(noisy), at_once))
            totals.append(sum(map(odometer.advance, steps)) / (4 * cycles) - 1)
        errors.append(f"{max(totals, key=abs):+.1%} at {noise:.0%} noise")
    print(f"Travel, {name}: worst error {', '.join(errors)}")


if __name__ == "__main__":
    for load in (wind, traffic):
        for seconds, sensors in ((1200, 3), (600, 3), (600, 1), (60, 3)):
            frequencies(load, seconds, sensors)
    travel("2 Hz read at 100 Hz", 60_000, 50.3, 2400)
    travel("2 Hz read at 20 Hz", 12_000, 10.3, 2400)
    travel("a 10 s cycle read at 100 Hz", 60_000, 1000, 120)
    travel("a daily cycle read every second", 600, 86_400, 2)
    travel("a daily cycle read every 10 minutes", 1, 144, 8)
