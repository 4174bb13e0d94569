"""The Lupu Bridge study's Bayesian optimisation of a tree ensemble, with folds in time order."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from spanwatch.analyses.relations import sample
from spanwatch.common.extras import extra
from spanwatch.site.schema import MAX_SPLITS, Trees

FOLDS = 3
TREES, MAX_ROWS = 24, 1500  # of the ensemble alone
Fold = Callable[[Trees], np.ndarray]  # fits to the readings before a stretch; returns its errors


@dataclass
class Search:
    best: Trees
    trials: pd.DataFrame  # trial, the settings, objective and best_so_far


def fold_bounds(count: int, first: int = 0) -> list[tuple[int, int]]:
    """Stretches of `count` readings to validate on. Each is predicted from all those before it."""
    bounds = np.linspace(max(count // 2, first), count, FOLDS + 1).astype(int).tolist()
    return [(start, stop) for start, stop in itertools.pairwise(bounds) if stop > start]


def mean_square(folds: Sequence[Callable[..., np.ndarray]], settings: Trees | None) -> float:
    return float(np.mean(np.concatenate([fold(settings) for fold in folds]) ** 2))


def search(folds: Sequence[Fold], readings: int, trials: int, tick: Callable[[], object]) -> Search:
    """Minimise log(1 + cross-validated MSE). It is seeded, so a record always gives one answer."""
    with extra("tune"):
        import optuna

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0))
    optuna.logging.set_verbosity(verbosity)
    largest_leaf, rows = max(min(readings, MAX_ROWS) // 8, 2), []
    for number in range(1, trials + 1):
        trial = study.ask()
        method = trial.suggest_categorical("method", ["bagging", "boosting"])
        trial.suggest_int("leaf_size", 1, largest_leaf, log=True)
        trial.suggest_int("splits", 1, MAX_SPLITS, log=True)
        if method == "boosting":
            trial.suggest_float("shrinkage", 0.02, 1, step=0.01)
        objective = float(np.log1p(mean_square(folds, _settings(trial.params))))
        study.tell(trial, objective)
        rows.append(
            {
                "trial": number,
                **_settings(trial.params).model_dump(exclude_unset=True),
                "objective": objective,
            }
        )
        tick()
    table = pd.DataFrame(rows, columns=["trial", *Trees.model_fields, "objective"])
    best = _settings(study.best_params)
    return Search(best, table.assign(best_so_far=table["objective"].cummin()))


def _settings(chosen: dict[str, Any]) -> Trees:
    rounded = {"shrinkage": round(chosen["shrinkage"], 2)} if "shrinkage" in chosen else {}
    return Trees.model_validate(chosen | rounded)


def predict_alone(settings: Trees, x: np.ndarray, y: np.ndarray, later: np.ndarray) -> np.ndarray:
    """The ensemble by itself, with no linear model under it, as in the study."""
    from sklearn import config_context
    from sklearn.ensemble import ExtraTreesRegressor, GradientBoostingRegressor

    shared = {
        "n_estimators": TREES,
        "min_samples_leaf": settings.leaf_size,
        "max_leaf_nodes": settings.splits + 1,
        "max_features": 0.4,
        "random_state": 0,
    }
    model = (
        ExtraTreesRegressor(bootstrap=True, **shared)
        if settings.method == "bagging"
        else GradientBoostingRegressor(
            learning_rate=settings.shrinkage, max_depth=None, init="zero", **shared
        )
    )
    rows, mean, spread = sample(len(y), MAX_ROWS), y.mean(), y.std() or 1.0
    with config_context(assume_finite=True, skip_parameter_validation=True):
        model.fit(x[rows], (y[rows] - mean) / spread)
        return model.predict(later) * spread + mean


def search_alone(x: np.ndarray, y: np.ndarray, trials: int, tick: Callable[[], object]) -> Search:
    """Tune the ensemble by itself on inputs and targets in time order."""

    def fold(start: int, stop: int) -> Fold:
        rows = start + sample(stop - start, MAX_ROWS)
        return lambda settings: y[rows] - predict_alone(settings, x[:start], y[:start], x[rows])

    return search([fold(*bounds) for bounds in fold_bounds(len(y))], len(y), trials, tick)


def ticker(progress: Callable[[float], object], start: float, total: int) -> Callable[[], object]:
    """A function to call `total` times, which moves the progress from `start` to 1."""
    done = itertools.count(1)
    return lambda: progress(start + (1 - start) * min(next(done) / total, 1))
