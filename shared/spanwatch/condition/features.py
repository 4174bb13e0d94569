"""What was known of a bridge on the day of an inspection. Nothing here looks ahead."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from spanwatch.condition.covariates import Covariates
from spanwatch.condition.history import History

AGE, YEARS_IN_STATE = "age", "years in state"
_MAX_STANDARDISED = 50_000  # rows that centres and spreads are taken from


@dataclass(frozen=True)
class Describer:
    component: str
    built: np.ndarray  # for each row of the table
    covariates: Covariates

    def __call__(self, history: History, rows: np.ndarray | None = None) -> pd.DataFrame:
        """A row of features for these rows of the history, or for all of them."""
        rows = np.arange(len(history)) if rows is None else rows
        columns = self._lasting(history, rows) | _own_past(history, rows)
        for name, ratings in self.covariates.ratings.items():
            if name != self.component:
                columns |= _other_component(history, rows, name, ratings[history.row])
        return pd.DataFrame(columns, dtype=np.float32)

    def lasting(self, history: History, rows: np.ndarray) -> pd.DataFrame:
        """Only the features that the next inspection will not overturn."""
        return pd.DataFrame(self._lasting(history, rows), dtype=np.float32)

    def _lasting(self, history: History, rows: np.ndarray) -> dict[str, np.ndarray]:
        columns = self.covariates.at(history.row[rows])
        age = history.time[rows] - self.built[history.row[rows]]
        return columns if AGE in columns and np.isnan(age).all() else columns | {AGE: age}


def log_years(years: pd.Series | pd.DataFrame) -> np.ndarray:
    return np.log(years.to_numpy().clip(0) + 1.5)


def _own_past(history: History, rows: np.ndarray) -> dict[str, np.ndarray]:
    time, value = history.time, history.value
    first = _last_where(history.is_new)[rows]
    change = _change(history, value)
    moved = _change(history, history.level)
    entered = _last_where(history.is_new | (moved != 0))[rows]
    previous, earlier = np.maximum(rows - 1, first), np.maximum(rows - 3, first)
    watched = time[rows] - time[first]

    def yearly(amounts: np.ndarray) -> np.ndarray:
        total = np.cumsum(amounts, dtype=float)
        return (total[rows] - total[first]) / (watched + 2)

    return {
        "rating": value[rows],
        YEARS_IN_STATE: time[rows] - time[entered],
        "last change of state": moved[entered],
        "last change": change[rows],
        "years since the inspection before": time[rows] - time[previous],
        "recent trend": (value[rows] - value[earlier]) / (time[rows] - time[earlier] + 1),
        "past falls a year": yearly(np.maximum(-change, 0)),
        "past rises a year": yearly(np.maximum(change, 0)),
    }


def _other_component(
    history: History, rows: np.ndarray, name: str, ratings: np.ndarray
) -> dict[str, np.ndarray]:
    earlier = np.maximum(rows - 3, _last_where(history.is_new)[rows])
    return {
        f"{name} rated higher": ratings[rows] - history.value[rows],
        f"{name} not rated lower": (ratings[rows] - history.value[rows]).clip(-1, 0),
        f"{name}'s recent change": ratings[rows] - ratings[earlier],
    }


def _change(history: History, values: np.ndarray) -> np.ndarray:
    return np.where(history.is_new, 0, np.diff(values, prepend=values[:1]))


def _last_where(happened: np.ndarray) -> np.ndarray:
    """For each row, the latest one up to it where this happened."""
    return np.maximum.accumulate(np.where(happened, np.arange(len(happened)), 0))


@dataclass(frozen=True)
class Standardiser:
    """Centres and scales features for the smooth models, and tames their outliers."""

    centre: np.ndarray
    spread: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def fit(cls, features: np.ndarray) -> "Standardiser":
        features = features[:: len(features) // _MAX_STANDARDISED + 1]
        low, high = pd.DataFrame(features).quantile([0.005, 0.995]).fillna(0).to_numpy(np.float32)
        table = pd.DataFrame(features.clip(low, high))
        spread = table.std().to_numpy(np.float32)
        centre = table.mean().fillna(0).to_numpy(np.float32)
        return cls(centre, np.where(spread > 1e-6, spread, 1), low, high)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        scaled = (features.clip(self.low, self.high) - self.centre) / self.spread
        scaled[np.isnan(scaled)] = 0
        return scaled
