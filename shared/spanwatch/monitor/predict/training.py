"""Fit one response's model to its training data, and run its filters up to the present.

Each response has two views. The drivers alone see damage that moves every channel at once.
Adding its neighbours is sharper for a local change, and covers for a lost thermometer.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.linalg import lapack
from scipy.ndimage import uniform_filter1d

from spanwatch.common.compiled import Array, Record, record
from spanwatch.monitor.constants import (
    ANNUAL_PRIOR,
    COEFFICIENT_DRIFT,
    FLOOR,
    OWN_PRIOR,
    UNSEEN_SEASON,
    WIDEST_PRIOR,
)
from spanwatch.monitor.predict import interventions, kalman, trees
from spanwatch.monitor.predict.drivers import ANNUAL, HOURS_A_YEAR
from spanwatch.monitor.predict.features import (
    FEATURE_COUNT,
    NEAR,
    NEIGHBOURS,
    TEMPERATURE,
    prior_scales,
    tree_columns,
)
from spanwatch.monitor.predict.history import usual_cadence
from spanwatch.monitor.predict.interventions import Intervention
from spanwatch.monitor.predict.kalman import COEFFICIENTS, GAIN, NOISE_STATES, TREES, Series
from spanwatch.monitor.predict.noise import VARIANCES, Noise
from spanwatch.monitor.predict.training_data import TrainingData
from spanwatch.site.schema import Trees

MIN_ROWS = 24
BY_DRIVERS, WITH_NEIGHBOURS = VIEWS = (0, 1)
FIRST_PRIOR = 0.25  # the variance of each coefficient, where the search starts
FOLDS_A_RECORD = 12  # stretches of time, which fall to the two halves of the trees by turns


def state_size(responses: int) -> int:
    """A large site keeps only its least certain coefficients in the filter, to save time."""
    return 64 if responses <= 24 else 32 if responses <= 64 else 20


@cache
def model_type(size: int) -> np.dtype:
    """One response. Its filters count in units of `scale` from `mean`, as do all marked *."""
    view = record(
        fitted=int,  # a bool would leave padding, whose stray bytes would go into snapshots
        # The first row is the part that stays as fitted*; each other feeds one of the states.
        loadings=(np.float32, (size - COEFFICIENTS + 1, FEATURE_COUNT)),
        priors=(np.float32, FEATURE_COUNT),
        log_variances=(float, VARIANCES),
        cadence=float,
        usual_motion=float,
    )
    return record(
        views=(view, len(VIEWS)),
        mean=float,
        scale=float,  # the standard deviation of the healthy channel
        centre=(np.float32, FEATURE_COUNT),
        coefficients=(np.float32, FEATURE_COUNT),  # of the drivers alone*
        fold=int,  # steps
        swing=float,  # the standard deviation of the thermal movement
    )


@dataclass
class Fit:
    """A response's model with the data that it rests on."""

    inputs: Record
    model: Record
    forest: np.ndarray
    data: TrainingData

    def rows_for(self, view: int) -> TrainingData:
        return self.data.with_neighbours if view == WITH_NEIGHBOURS else self.data

    def noise(self, view: int) -> Noise:
        own, years = self.model["views"][view], self.data.grid.hours / HOURS_A_YEAR
        fitted = own["log_variances"].copy(), own["cadence"], years, own["usual_motion"]
        return Noise(*fitted, floor=FLOOR**2)

    def project(self, data: TrainingData, weights: np.ndarray) -> np.ndarray:
        """The centred features times `weights`, which has a row for each feature."""
        count = data.table.shape[1]
        return data.table @ weights[:count] - self.model["centre"][:count] @ weights[:count]

    def thermal(self, data: TrainingData) -> np.ndarray:
        return self.project(data, self.model["coefficients"])

    def healthy(self, data: TrainingData, thermal: np.ndarray) -> np.ndarray:
        """The readings*, less the known changes."""
        scale, changes = self.model["scale"], interventions.modelled(data.changes)
        added = interventions.patterns(changes, data.steps, scale * thermal)
        return (data.values - self.model["mean"] - added @ interventions.sizes(changes)) / scale

    def known(self, view: int) -> np.ndarray:
        """The `formula` of the changes that have been taken out of the view's series."""
        data = self.rows_for(view)
        thermal = self.model["scale"] * self.thermal(data)
        return interventions.formula(interventions.modelled(data.changes), data.steps, thermal)

    def shocks(self, data: TrainingData) -> np.ndarray:
        unit_rate = self.model["scale"] * data.grid.hours / HOURS_A_YEAR
        return interventions.shocks(data.changes, data.steps, unit_rate)

    def series(self, view: int) -> Series:
        """What the view's filter is given, with the trees' out-of-fold predictions."""
        data, model = self.rows_for(view), self.model
        loadings = np.vstack([model["coefficients"], model["views"][view]["loadings"]])
        inputs = self.project(data, loadings.T).astype(float)
        values = self.healthy(data, inputs[:, 0]) - inputs[:, 1]
        inputs[:, 1] = trees.predict_unseen(
            self.forest, data.table, data.steps // model["fold"] % 2
        )
        inputs[:, 1] /= model["scale"]
        guessed = data.doubts @ self.inputs["gains"][: data.doubts.shape[1]]
        doubts = (
            np.maximum(guessed, data.unsettled @ self.inputs["per_lag"]) / model["scale"]
        ) ** 2
        return Series(data.steps, values, inputs, doubts, self.shocks(data))

    def coefficients(self, view: int, state: np.ndarray) -> np.ndarray:
        """Of each feature*, as the view's filter now has them."""
        mixed = np.r_[1, state[COEFFICIENTS:]] @ self.model["views"][view]["loadings"]
        return mixed + state[GAIN] * self.model["coefficients"]

    def new_filter(self, view: int) -> Array:
        noise, size = (
            self.noise(view),
            COEFFICIENTS - 1 + len(self.model["views"][view]["loadings"]),
        )
        models, states = noise.new_filter(size), np.arange(NOISE_STATES, size)
        models["covariance"][0, states, states] = priors(size)
        models["wander"][0, NOISE_STATES:] = COEFFICIENT_DRIFT * noise.years
        return models

    def train(self, resolution: float, settings: Trees | None, grow: bool) -> None:
        """Fit both views. What `model` holds from an earlier fit is where the search starts."""
        model, data = self.model, self.data[self.data.learnt]
        was_fitted, old_scale = model["views"]["fitted"].copy(), model["scale"]
        model["views"]["fitted"] = False
        if len(data.steps) < MIN_ROWS:
            return
        model["mean"], model["scale"] = data.values[0], _usual_movement(data, resolution)
        change = old_scale / model["scale"]
        if not 0.01 < change < 100:  # as when a gauge that was still begins to move
            was_fitted[:], change, model["coefficients"] = False, 1, 0
        model["views"]["log_variances"] += 2 * np.log(change)
        model["coefficients"] *= change
        shared = data.with_neighbours
        model["centre"][: data.table.shape[1]] = data.table.mean(axis=0)
        model["centre"][NEIGHBOURS] = shared.table[:, NEIGHBOURS].sum(axis=0) / max(
            len(shared.steps), 1
        )
        self._train_view(BY_DRIVERS, data, resolution, was_fitted[BY_DRIVERS])
        model["swing"] = model["scale"] * self.thermal(data).std()
        if self.inputs["neighbour_count"] and len(shared.steps) >= MIN_ROWS:
            self._train_view(WITH_NEIGHBOURS, shared, resolution, was_fitted[WITH_NEIGHBOURS])
        if grow or not model["fold"]:
            self.grow(settings)

    def grow(self, settings: Trees | None) -> None:
        """New trees, on what the trained model leaves. Nothing else in it depends on them."""
        model, data = self.model, self.data[self.data.learnt]
        thermal = self.thermal(data)
        residuals = model["scale"] * (self.healthy(data, thermal) - thermal)
        residuals -= uniform_filter1d(residuals, len(residuals) // 8 + 1, mode="nearest")
        model["fold"] = max(np.ptp(data.steps) // FOLDS_A_RECORD, 1)
        halves, columns = data.steps // model["fold"] % 2, tree_columns(self._scales(data))
        self.forest[:] = trees.fit_forest(data.table, columns, residuals, halves, settings)

    def _scales(self, data: TrainingData) -> np.ndarray:
        warmest = data.table[:, TEMPERATURE].max()
        return prior_scales(self.inputs, data.table, warmest, data.hours, data.grid)

    def _train_view(self, view: int, data: TrainingData, resolution: float, is_warm: bool) -> None:
        """Fit the noise and the coefficients by turns."""
        model, own, table = self.model, self.model["views"][view], data.table
        scales = self._scales(data)
        if view == BY_DRIVERS:
            scales[NEIGHBOURS] = np.inf
        elif data.neighbours_changes:  # a neighbour's step is no part of its usual movement
            for column in NEAR + 2 * np.flatnonzero(scales[NEIGHBOURS][::2] < np.inf):
                usual = _levelled(table[:, column], data.steps, data.neighbours_changes).std()
                scales[column : column + 2] = usual if usual > 1e-9 else np.inf
        used, thermal = np.flatnonzero(scales < np.inf), self.thermal(data)
        rows = np.empty((len(table), len(used) + 1))
        x, rows[:, -1] = rows[:, :-1], self.healthy(data, thermal)
        np.divide(table.take(used, axis=1) - model["centre"][used], scales[used], out=x)
        # The search starts from ordinary least squares, which a neighbour's step would mislead.
        breaks = data.neighbours_changes if view == WITH_NEIGHBOURS else []
        plain = _levelled(rows, data.steps, breaks) if breaks else rows
        products, shocks, calm = plain.T @ plain / len(x), self.shocks(data), np.zeros(len(x))
        moments = products[:-1, :-1]
        slopes = _solve(moments + 1e-3 * np.eye(len(used)), products[:-1, -1])
        residuals = plain[:, -1] - plain[:, :-1] @ slopes
        noise = Noise.guess(residuals, usual_cadence(data.steps), self.noise(view).years)
        noise.floor, variances = FLOOR**2, np.full(len(used), FIRST_PRIOR)
        # Until a season has come twice, a free yearly cycle could explain away any slow drift.
        is_yearly = (used >= ANNUAL) & (used < TEMPERATURE) & (data.hours < 1.5 * HOURS_A_YEAR)
        if is_warm:
            noise.log_variances = own["log_variances"].copy()
            if own["priors"][used].any():
                known = own["priors"][used] > 0
                variances = np.where(known, own["priors"][used], own["priors"][used][known].mean())

        for turn in range(1 if is_warm else 3):
            fitted = x @ slopes
            if view == BY_DRIVERS and data.changes:
                rows[:, -1] = self.healthy(data, fitted)
            series = Series(data.steps, rows[:, -1] - fitted, fitted[:, None], calm, shocks)
            if not (turn or is_warm):
                noise.improve(series, 2, resolution / model["scale"])
            noise.measure_motion(series)
            white = kalman.whiten(kalman.run(noise.new_filter(), series), rows)
            gram = white.T @ white
            season = min((UNSEEN_SEASON * noise.wander / ANNUAL_PRIOR) ** 2, FIRST_PRIOR)
            ceilings = np.where(is_yearly, season, WIDEST_PRIOR)
            slopes, variances = _relevance(gram, variances, ceilings)
            fitted = x @ slopes
            series = Series(data.steps, rows[:, -1] - fitted, fitted[:, None], calm, shocks)
            noise.improve(series, 2, resolution / model["scale"])

        own["fitted"], own["priors"], own["loadings"] = True, 0, 0
        own["priors"][used], own["log_variances"] = variances, noise.log_variances
        own["cadence"], own["usual_motion"] = noise.cadence, noise.usual_motion
        loadings = _split(gram[:-1, :-1], moments, slopes, variances, len(own["loadings"]) - 1)
        own["loadings"][: len(loadings), used] = loadings / scales[used]
        if view == BY_DRIVERS:
            model["coefficients"] = 0
            model["coefficients"][used] = slopes / scales[used]


def priors(size: int) -> np.ndarray:
    """The prior variance of each state after the noise."""
    variances = np.ones(size)
    variances[GAIN], variances[TREES] = 1e-4, 0.25
    return variances[NOISE_STATES:]


def _usual_movement(data: TrainingData, resolution: float) -> float:
    """The standard deviation of the readings, leaving out what known changes have added."""
    calm, changes = np.ones(len(data.steps), bool), interventions.modelled(data.changes)
    for change in changes:
        calm[slice(*data.steps.searchsorted([change.onset, change.end]))] = False
    calm |= calm.sum() < MIN_ROWS
    return max(_levelled(data.values[calm], data.steps[calm], changes).std(), resolution, 1e-12)


def _levelled(rows: np.ndarray, steps: np.ndarray, changes: list[Intervention]) -> np.ndarray:
    """Each row less the mean of its spell, between one change's onset and the next."""
    spells = np.split(rows, steps.searchsorted(sorted(change.onset for change in changes)))
    return np.concatenate([spell - spell.mean(axis=0) for spell in spells if len(spell)])


def _solve(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    return lapack.dposv(matrix, vector)[1] if len(vector) else vector


def _relevance(
    gram: np.ndarray, variances: np.ndarray, ceilings: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients, and a prior variance for each that the data bear out (MacKay, 1992)."""
    slopes = variances
    for _ in range(4 if len(variances) else 0):
        # Rounding must not make features that are all but the same look independent.
        penalties = 1 / variances + 1e-12 * np.diag(gram)[:-1]
        factor = lapack.dtrtri(lapack.dpotrf(gram[:-1, :-1] + np.diag(penalties))[0])[0]
        slopes = factor @ (gram[:-1, -1] @ factor)
        squares = slopes**2 + (factor**2).sum(axis=1)
        # Thermometers that are much alike take huge, opposed coefficients. A plain mean would
        # lend that freedom to all the others, which could then explain any slow change away.
        typical = np.exp(np.log(squares).mean())
        variances = np.minimum(OWN_PRIOR * squares + (1 - OWN_PRIOR) * typical, ceilings)
    return slopes, variances


def _split(
    gram: np.ndarray, moments: np.ndarray, slopes: np.ndarray, variances: np.ndarray, most: int
) -> np.ndarray:
    """The coefficients to hold fixed, and the `most` mixtures of them whose doubt matters most.

    The mixtures are independent both before and after the data, and each has a prior variance of 1.
    """
    spreads = np.sqrt(variances)
    certainty, axes = np.linalg.eigh(gram * spreads * spreads[:, None])
    mixtures = spreads[:, None] * axes
    reach = (moments @ mixtures * mixtures).sum(axis=0) + 0.1 * (mixtures**2).sum(axis=0)
    kept = np.argsort(-reach / (1 + abs(certainty)), kind="stable")[:most]
    fixed = slopes - mixtures[:, kept] @ (axes[:, kept].T @ (slopes / spreads))
    return np.vstack([fixed, mixtures[:, kept].T])
