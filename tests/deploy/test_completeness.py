import numpy as np
import pytest

from deploy.queries import queries
from deploy.test_recorder import output
from spanwatch_services.recorder.recorder import Recorder
from spanwatch_services.runtime.config import Influx


@pytest.mark.parametrize(
    ("interval", "shares"),
    [("2m", [1, 0.5, 0]), ("10s", [1, 1, 1, 0, 0, 0])],
    ids=["coarser than the steps", "finer than the steps"],
)
def test_a_dead_sensor_is_charted_at_zero(influx, interval, shares):
    recorder = Recorder(Influx(url=influx.url))
    recorder.record([output([1, 2, 3, np.nan, np.nan, np.nan])])
    recorder.record([output([np.nan] * 6, channel="dead")])
    (text,) = (text for name, _, text in queries() if name.endswith("steps with a value"))
    for variable, value in {
        "${bridge:regex}": "b",
        "$bridge": "b",
        "$timeFilter": "time >= '2024-01-01' AND time < '2024-01-01T01:00:00Z'",
        "$__interval": interval,
    }.items():
        text = text.replace(variable, value)
    found = influx.query(text).groupby("channel")["filled_steps"].agg(list).to_dict()
    assert found == {"joint": shares, "dead": [0] * len(shares)}
