"""What drives deterioration: proportional hazards on the continuous-time model's rates."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from spanwatch.condition.continuous import Rates
from spanwatch.condition.features import Describer, Standardiser
from spanwatch.condition.history import History

_MAX_PAIRS = 200_000
_PRIOR_SPREAD = 0.2  # of a log rate ratio for one standard deviation
_STEP, _LIMIT = 0.05, 1.5  # log paces are rounded and bounded, so that bridges share matrices


@dataclass(frozen=True)
class Pace:
    describe: Describer
    standardise: Standardiser
    coefficients: np.ndarray
    drivers: pd.DataFrame  # driver, per, rate_ratio, lower, upper; the clearest first

    def __call__(self, history: History, rows: np.ndarray) -> np.ndarray:
        """Each bridge's rate of deterioration as a multiple of the network's."""
        terms = self.standardise(self.describe.lasting(history, rows).to_numpy())
        log_pace = (terms @ self.coefficients).clip(-_LIMIT, _LIMIT)
        return np.exp(np.rint(log_pace / _STEP) * _STEP)


def fit_pace(history: History, describe: Describer, rates: Rates) -> Pace:
    steps = history.unrepaired_steps()
    steps = steps[steps.before > 0].sample(_MAX_PAIRS)
    features = describe.lasting(history, steps.start)
    standardise = Standardiser.fit(features.to_numpy())
    design = np.column_stack([standardise(features.to_numpy()), np.ones(len(steps))])
    expected, fell = rates.rates[steps.before - 1] * steps.years, steps.after < steps.before
    penalty = _PRIOR_SPREAD**-2

    def hazards(coefficients: np.ndarray) -> np.ndarray:
        return (expected * np.exp((design @ coefficients).clip(-20, 20))).clip(1e-12, 50)

    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        hazard = hazards(coefficients)
        misfit = np.where(fell, -np.log(-np.expm1(-hazard)), hazard).sum()
        slope = np.where(fell, -hazard / np.expm1(hazard), hazard) @ design
        return misfit + penalty / 2 * coefficients @ coefficients, slope + penalty * coefficients

    best = minimize(loss, np.zeros(design.shape[1]), jac=True, method="L-BFGS-B").x
    hazard = hazards(best)
    information = (design.T * (hazard**2 / np.expm1(hazard))) @ design + penalty * np.eye(len(best))
    error, effect = np.sqrt(np.diag(np.linalg.inv(information)))[:-1], best[:-1]

    is_flag = features.fillna(0).isin([0, 1]).all().to_numpy()
    unit = np.where(is_flag, 1 / standardise.spread, 1)
    drivers = pd.DataFrame(
        {
            "driver": features.columns,
            "per": np.where(is_flag, "yes against no", "standard deviation"),
            "rate_ratio": np.exp(effect * unit),
            "lower": np.exp((effect - 1.96 * error) * unit),
            "upper": np.exp((effect + 1.96 * error) * unit),
        }
    )
    clearest = np.argsort(-np.abs(effect / error), kind="stable")
    varies = (features.nunique() > 1).to_numpy()
    drivers = drivers.iloc[clearest[varies[clearest]]].reset_index(drop=True)
    return Pace(describe, standardise, effect, drivers)
