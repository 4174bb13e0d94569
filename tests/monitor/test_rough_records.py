"""Whatever a record holds, the monitor keeps running and keeps its promises."""

import numpy as np
import pytest

from monitor_support import make_site, readings
from spanwatch import Monitor

KINDS = ["temperature"] * 3 + ["strain"] * 4 + ["traffic", "wind", "acceleration", "health"]
MISHAPS = [
    lambda x, rng: np.nan,
    lambda x, rng: x[0],
    lambda x, rng: 0.0,
    lambda x, rng: x.round(-1),
    lambda x, rng: x + 1e7,
    lambda x, rng: x + rng.normal(0, 20),
    lambda x, rng: x + np.linspace(0, rng.normal(0, 30), len(x)),
    lambda x, rng: x * rng.choice([1e-9, 0.3, -1]),
    lambda x, rng: np.where(rng.random(len(x)) < 0.8, np.nan, x),
]


@pytest.mark.parametrize("seed", range(12))
def test_a_rough_record_gives_a_row_for_every_step_and_a_state_that_can_be_restored(seed):
    rng, length = np.random.default_rng(seed), 500
    interval = str(rng.choice(["1h", "6h", "1D", "7D"]))
    kinds = {f"c{n}": str(kind) for n, kind in enumerate(rng.choice(KINDS, rng.integers(1, 8)))}
    weather = 10 + 8 * np.sin(np.arange(length) / 4) + rng.normal(0, 0.3, length).cumsum()
    columns = {name: weather + rng.normal(0, rng.choice([0, 0.1]), length) for name in kinds}
    for _ in range(rng.integers(1, 8)):
        start = rng.choice([0, rng.integers(length - 1)])
        part = columns[rng.choice(list(kinds))][start : rng.choice([length, start + 40])]
        part[:] = MISHAPS[rng.integers(len(MISHAPS))](part, rng)

    monitor = Monitor(make_site({name: {"kind": kind} for name, kind in kinds.items()}, interval))
    update = monitor.process(readings(interval, **columns))

    results = update.results
    modelled = sum(kind in ("strain", "acceleration", "traffic") for kind in kinds.values())
    assert len(results) == (length - 1) * modelled
    judged = results[results.status == "ok"]
    assert np.isfinite(judged[["expected", "lower", "upper", "score"]]).all(axis=None)
    assert (judged.lower <= judged.upper).all()
    assert all(
        alert.onset <= alert.raised and "nan" not in alert.summary for alert in update.alerts
    )
    assert Monitor.restore(monitor.snapshot()).open_alerts == monitor.open_alerts
