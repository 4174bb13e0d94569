"""What one call to a monitor produced. `docs/results.md` explains every column."""

from collections import Counter
from functools import cached_property

import numpy as np
import pandas as pd

from spanwatch.alerts import Alert
from spanwatch.compiled import record
from spanwatch.grid import Grid
from spanwatch.intake.joiner import READING
from spanwatch.quality.status import STATUSES
from spanwatch.site import RESPONSES, Site

_DETAILS = (
    "arima",
    "movement",
    "score",
    "smallest_step",
    "smallest_drift",
    "thermal_coefficient",
    "novelty",
    "pca_t2",
    "pca_q",
    "pca_contribution",
    "pca_explained",
)
RESULT = record(
    **dict.fromkeys(("expected", "half_width", "thermal", "ensemble"), np.float64),
    **dict.fromkeys(_DETAILS, np.float32),
)


def modelled(site: Site) -> list[int]:
    """The channels that have results, in the order of their rows."""
    return [*site.indices(*RESPONSES), *site.indices("traffic")]


class Update:
    """The steps that a call closed and the alerts that it changed. Tables are built when asked for.

    `counts` tallies readings that no model saw: `rejected` (error codes and impossible values),
    `late`, `repeated`, `set_aside` (rows from a wrong clock) and `unknown_columns`.
    """

    def __init__(self, site: Site, grid: Grid) -> None:
        self.alerts: list[Alert] = []
        self.counts: Counter[str] = Counter()
        self.notes: list[str] = []  # site-file commands that could not be carried out
        self._site, self._grid = site, grid
        self._steps: list[int] = []
        self._readings, self._statuses, self._results = bytearray(), bytearray(), bytearray()

    def add(
        self, step: int, readings: np.ndarray, statuses: np.ndarray, results: np.ndarray
    ) -> None:
        self._steps.append(step)
        self._readings += readings.tobytes()
        self._statuses += statuses.tobytes()
        self._results += results.tobytes()

    @cached_property
    def results(self) -> pd.DataFrame:
        """A row for each closed step and modelled channel."""
        measured, results = (
            self._measured(modelled(self._site)),
            np.frombuffer(self._results, RESULT),
        )
        expected, half_width = results["expected"].copy(), results["half_width"]
        floors = np.where(np.isin(modelled(self._site), self._site.indices("traffic")), 0, -np.inf)
        columns = {name: measured.pop(name) for name in ("time", "channel", "value")} | {
            "expected": expected,
            "lower": np.maximum(expected - half_width, np.resize(floors, len(expected))),
            "upper": expected + half_width,
        }
        columns["residual"] = np.asarray(columns["value"]) - expected
        details = {name: results[name].copy() for name in ("thermal", "ensemble", *_DETAILS)}
        return pd.DataFrame(columns | measured | details, copy=False)

    @cached_property
    def readings(self) -> pd.DataFrame:
        """A row for each closed step and channel of any kind: value, extremes and status."""
        return pd.DataFrame(self._measured(list(range(len(self._site.channels)))), copy=False)

    def _measured(self, channels: list[int]) -> dict[str, object]:
        shape = (len(self._steps), len(self._site.channels))
        readings = np.frombuffer(self._readings, READING).reshape(shape)
        statuses = np.frombuffer(self._statuses, np.int8).reshape(shape)[:, channels]
        instants = np.array(self._steps, np.int64) * self._grid.interval + self._grid.phase
        names = [self._site.names[index] for index in channels]
        return {
            "time": pd.DatetimeIndex(instants.repeat(len(names)).view("M8[ns]"), tz="UTC"),
            "channel": _strings(names).take(np.tile(np.arange(len(names)), shape[0])),
            "value": readings["value"][:, channels].ravel(),
            "status": _strings(STATUSES).take(statuses.ravel()),
            "minimum": readings["minimum"][:, channels].ravel(),
            "maximum": readings["maximum"][:, channels].ravel(),
        }


def _strings(names: list[str] | tuple[str, ...]) -> pd.api.extensions.ExtensionArray:
    return pd.array(list(names), dtype="str")
