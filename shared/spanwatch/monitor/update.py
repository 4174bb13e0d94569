"""What one call to a monitor produced. `docs/monitor.md` explains every column."""

from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from spanwatch.alerts import Alert
from spanwatch.common.grid import Grid
from spanwatch.monitor.align.aligner import READING
from spanwatch.monitor.ledger.decisions import Decision
from spanwatch.monitor.predict.predictor import DETAILS, RESULT
from spanwatch.monitor.screening.status import STATUSES
from spanwatch.site.schema import RESPONSES, Site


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
        self.decisions: list[Decision] = []  # the commands that took effect
        self.counts: Counter[str] = Counter()
        self.notes: list[str] = []  # site-file commands that failed, and any fresh start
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
        measured = self._rows(self.modelled)
        predicted = {name: grid.ravel() for name, grid in self.predicted().items()}
        columns = {name: measured.pop(name) for name in ("time", "channel", "value")}
        columns |= {name: predicted.pop(name) for name in ("expected", "lower", "upper")}
        columns["residual"] = columns["value"] - columns["expected"]
        return pd.DataFrame(columns | measured | predicted, copy=False)

    @cached_property
    def readings(self) -> pd.DataFrame:
        """A row for each closed step and channel of any kind: value, extremes and status."""
        return pd.DataFrame(self._rows(list(range(len(self.channels)))), copy=False)

    # The same as plain arrays, which for a step or two are many times quicker than tables.

    @property
    def channels(self) -> list[str]:
        return self._site.names

    @cached_property
    def modelled(self) -> list[int]:
        """The places in `channels` of those that have results."""
        return modelled(self._site)

    @property
    def instants(self) -> np.ndarray:
        """The start of each closed step, in nanoseconds since 1970."""
        return np.array(self._steps, np.int64) * self._grid.interval + self._grid.phase

    def measured(self) -> dict[str, np.ndarray]:
        """Step × channel. A status is a place in STATUSES."""
        shape = (len(self._steps), len(self.channels))
        readings = np.frombuffer(self._readings, READING).reshape(shape)
        return {
            "value": readings["value"],
            "status": np.frombuffer(self._statuses, np.int8).reshape(shape),
            "minimum": readings["minimum"],
            "maximum": readings["maximum"],
        }

    def predicted(self) -> dict[str, np.ndarray]:
        """Step × modelled channel."""
        results = np.frombuffer(self._results, RESULT).reshape(len(self._steps), len(self.modelled))
        expected, half_width = results["expected"].copy(), results["half_width"]
        floors = np.where(np.isin(self.modelled, self._site.indices("traffic")), 0, -np.inf)
        return {
            "expected": expected,
            "lower": np.maximum(expected - half_width, floors),
            "upper": expected + half_width,
            **{name: results[name].copy() for name in ("thermal", "ensemble", *DETAILS)},
        }

    def _rows(self, channels: list[int]) -> dict[str, Any]:
        names = [self.channels[index] for index in channels]
        columns: dict[str, Any] = {
            "time": pd.DatetimeIndex(self.instants.repeat(len(names)).view("M8[ns]"), tz="UTC"),
            "channel": _strings(names).take(np.tile(np.arange(len(names)), len(self._steps))),
            **{name: grid[:, channels].ravel() for name, grid in self.measured().items()},
        }
        return columns | {"status": _strings(STATUSES).take(columns["status"])}


def _strings(names: list[str] | tuple[str, ...]) -> pd.api.extensions.ExtensionArray:
    return pd.array(list(names), dtype="str")
