"""One view of one response, as its filter leaves it. Predictions are in the channel's unit."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spanwatch.analyses.record import ScreenedRecord
from spanwatch.common.compiled import Record as Filter
from spanwatch.common.compiled import single_threaded
from spanwatch.monitor.predict import kalman, trees
from spanwatch.monitor.predict.drivers import FROST, NOW, TREND
from spanwatch.monitor.predict.features import NEIGHBOURS, complete, feature_table
from spanwatch.monitor.predict.kalman import GAIN, LEVEL, SLOPE, TERMS, TREES
from spanwatch.monitor.predict.training import BY_DRIVERS, Fit
from spanwatch.monitor.predict.training_data import TrainingData
from spanwatch.site.schema import Trees

_ROWS_AT_ONCE = 20_000


@dataclass
class Model:
    record: ScreenedRecord
    name: str
    fit: Fit
    view: int
    filter: Filter
    innovations: np.ndarray
    is_plain: bool = False  # of the present weather and a trend only

    def predict(self, rows: np.ndarray) -> np.ndarray:
        """The regression, trees and creep, about some level; NaN where a neighbour lacks."""
        fit, state, model = self.fit, self.filter["mean"], self.fit.model
        parts = []
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            table = self._table(rows[start : start + _ROWS_AT_ONCE])
            linear = self._centred(table) @ self.coefficients[: table.shape[1]]
            parts.append(linear + state[TREES] * _by_trees(fit, table))
        last = self.record.rows["calendar"][self.trained_on[-1], TREND]
        creep = model["scale"] * state[SLOPE] * (rows["calendar"][:, TREND] - last)
        origin = self.record.origins[self.record.response(self.name)]
        return origin + model["mean"] + np.concatenate(parts) + creep

    def ahead(self, rows: np.ndarray) -> np.ndarray:
        """Forecast later rows with no further reading of the channel."""
        state, gaps = self.filter["mean"], rows["step"] - self.filter["step"]
        noise = np.exp(-np.outer(gaps, self.filter["rates"])) @ state[:TERMS] + state[LEVEL]
        known = sum(change.size for change in self.fit.data.changes)  # all are steps
        return self.predict(rows) + self.fit.model["scale"] * noise + known

    def errors_in_service(self, later: TrainingData, settings: Trees | None) -> np.ndarray:
        """One step ahead with such trees, as the filter goes on through `later`.

        That begins with the model's own data.
        """
        regrown = replace(self.fit, forest=self.fit.forest.copy())
        with single_threaded():
            regrown.grow(settings)
        fit, seen = replace(regrown, data=later), len(self.innovations)
        series, scale = fit.series(self.view), fit.model["scale"]
        series.inputs[seen:, TREES - GAIN] = _by_trees(fit, later.table[seen:]) / scale
        innovations = kalman.run(fit.new_filter(self.view), series)[seen:]
        return scale * innovations["error"]

    def coefficient_errors(self, rows: np.ndarray, since: np.ndarray) -> np.ndarray:
        """Row × independent error: what each does to the prediction's change `since` other rows."""
        now, before = (self._centred(self._table(each)) for each in (rows, since))
        model = self.fit.model
        loadings = [model["coefficients"], *model["views"][self.view]["loadings"][1:]]
        own = model["scale"] * np.array(loadings, float)[:, : now.shape[1]]
        kept = np.r_[GAIN, TREES + 1 : len(self.filter["mean"])]
        variances, axes = np.linalg.eigh(self.filter["covariance"][np.ix_(kept, kept)])
        return (now - before.mean(axis=0)) @ (own.T @ axes * np.sqrt(variances.clip(0)))

    @cached_property
    def coefficients(self) -> np.ndarray:
        """Of each feature."""
        return self.fit.model["scale"] * self.fit.coefficients(self.view, self.filter["mean"])

    @property
    def recent_error(self) -> float:
        """The RMS of its forecasts one step ahead, once it had seen half of its readings."""
        errors = self.innovations["error"][len(self.innovations) // 2 :]
        return float(self.fit.model["scale"] * np.sqrt(np.mean(errors**2)))

    @property
    def trained_on(self) -> np.ndarray:
        """Those of the record's rows."""
        data = self.fit.rows_for(self.view)
        return data.steps[data.learnt] - self.record.rows["step"][0]

    @property
    def measured(self) -> np.ndarray:
        """Which of the record's rows have the channel's reading and all of the model's drivers."""
        return complete(self.fit.inputs, self.record.rows, self.record.response(self.name))

    def _table(self, rows: np.ndarray) -> np.ndarray:
        rows = plain(rows) if self.is_plain else rows
        return feature_table(self.fit.inputs, rows, np.arange(len(rows)))

    def _centred(self, table: np.ndarray) -> np.ndarray:
        centred = table - self.fit.model["centre"][: table.shape[1]]
        if self.view == BY_DRIVERS:
            centred[:, NEIGHBOURS] = 0
        return centred


def _by_trees(fit: Fit, table: np.ndarray) -> np.ndarray:
    return np.mean([trees.predict_table(half, table) for half in fit.forest], axis=0)


def plain(rows: np.ndarray) -> np.ndarray:
    """The rows with no memory of earlier weather, and no calendar but the trend."""
    simple = rows.copy()
    simple["memory"], simple["calendar"] = rows["memory"][..., [NOW]], 0
    simple["memory"][..., FROST], simple["calendar"][:, TREND] = 0, rows["calendar"][:, TREND]
    return simple
