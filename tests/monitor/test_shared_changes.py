"""The pooling of channels by itself, on simulated scores. At 1, a channel raises its own alarm."""

from types import SimpleNamespace

import numpy as np
import pytest

from spanwatch.monitor.detect.evidence import SHAPE_OF
from spanwatch.monitor.detect.shared import SAMPLES, SharedChanges
from spanwatch.monitor.detect.thresholds import COEFFICIENT
from spanwatch.monitor.predict.training import BY_DRIVERS

CHANNELS, CANDIDATES = 8, len(SHAPE_OF)
TEST = [("strictness", float, CANDIDATES), ("onset", int, CANDIDATES)]
TEST += [("watched_from", int), ("step", int)]


def named(pool, rng, moved=()):
    """The channels in its alarms, when the first ones have these scores and all have noise."""
    tests = np.zeros((CHANNELS, BY_DRIVERS + 1), TEST)
    tests["strictness"] = 1
    scores = rng.normal(0, 0.1, (CHANNELS, CANDIDATES))
    scores[: len(moved), np.argmax(SHAPE_OF != COEFFICIENT)] = moved
    evidence = SimpleNamespace(tests=tests, standard_errors=lambda _: scores, sensitivity=1)
    return {alarm.response for alarm in pool.alarms(0, evidence, np.ones(CHANNELS, bool))}


@pytest.mark.parametrize("seed", range(10))
def test_five_channels_below_their_own_thresholds_are_named_and_two_or_none_are_not(seed):
    rng, pool = np.random.default_rng(seed), SharedChanges.new(CHANNELS, every=1)
    assert not any(named(pool, rng) for _ in range(SAMPLES))
    assert named(pool, rng, [0.95, 0.95]) == set()
    assert named(pool, rng, [0.8, -0.8, 0.8, 0.8, -0.8]) == {0, 1, 2, 3, 4}
