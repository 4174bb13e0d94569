"""The continuous-time Markov model, fitted by maximum likelihood (the Brazilian study, eq. 2–5).

A bridge falls one level at a time. In the model with repairs it can also rise to any better level.
Gaps count in whole months, so the likelihood needs one matrix exponential however many pairs
there are.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import expm, expm_frechet
from scipy.optimize import minimize
from scipy.special import chdtrc

from spanwatch.condition.history import Pairs

MIN_FALLS = 3  # a rate that fewer pairs fell through is not identified
GROUP_PRIOR_FALLS = 5.0  # a group's rate starts from the whole's, as if it had seen so many falls
_REPAIR_PRIOR = 0.02  # keeps the rate of a repair that was never seen small, not zero
LOG_RATE_BOUNDS = (-14.0, 3.0)
_TINY = 1e-200

Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]  # a value and its gradient


@dataclass(frozen=True)
class Rates:
    """Yearly rates of falling from each level to the next. Entry 0 is from level 1 to level 0."""

    generator: np.ndarray
    log_error: np.ndarray  # standard error of each rate's logarithm
    falls: np.ndarray  # how many pairs fell through each
    identified: np.ndarray

    @property
    def rates(self) -> np.ndarray:
        return np.diagonal(self.generator, -1)

    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        """95% confidence limits."""
        factor = np.exp(1.96 * np.minimum(self.log_error, 10))
        return self.rates / factor, self.rates * factor


def with_diagonal(rates: np.ndarray) -> np.ndarray:
    """Set the diagonal so that each row sums to 0."""
    identity = np.eye(rates.shape[-1])
    rates = rates * (1 - identity)
    return rates - identity * rates.sum(-1, keepdims=True)


def transition(generator: np.ndarray, years: float | np.ndarray) -> np.ndarray:
    """The matrix of transition probabilities over each span of years."""
    spans, which = np.unique(years, return_inverse=True)
    return expm(generator * spans[:, None, None]).clip(0, 1)[which.reshape(np.shape(years))]


def whole_months(years: np.ndarray) -> np.ndarray:
    return np.maximum(np.rint(years * 12), 1).astype(np.int32)


def tally(pairs: Pairs, size: int) -> np.ndarray:
    """How many pairs there are by months apart, level before and level after."""
    months = whole_months(pairs.years)
    cells = (months * size + pairs.before) * size + pairs.after
    length = months.max(initial=0) + 1
    return np.bincount(cells, minlength=length * size * size).reshape(length, size, size)


@dataclass(frozen=True)
class FreeRates:
    """The rates that a fit may choose, falls first, and a gamma prior on each."""

    source: np.ndarray  # levels
    target: np.ndarray
    centre: np.ndarray  # the prior is worth `weight` events at this rate
    weight: np.ndarray
    events: np.ndarray  # seen, with the prior's
    start: np.ndarray  # logarithms of a first guess: events over time spent

    @classmethod
    def of(cls, counts: np.ndarray, repairs: bool = False, whole: Rates | None = None) -> Self:
        size, total = counts.shape[1], counts.sum(0)
        falls, identified = _falls(counts)
        exposure = np.arange(len(counts)) / 12 @ counts.sum(2)
        pooled = (falls.sum() + 1) / (exposure[1:].sum() + 10)

        source, target = np.arange(1, size), np.arange(size - 1)
        centre = whole.rates if whole else np.full(size - 1, pooled)
        # Reported rates are pure maximum likelihood where they can be; forecasts need steady ones.
        weight = np.where(identified & (not repairs), 0.0, 1.0)
        if whole:
            weight[:] = GROUP_PRIOR_FALLS
        if repairs and np.triu(total, 1).any():
            lower, upper = np.triu_indices(size, 1)
            source, target = np.append(source, lower), np.append(target, upper)
            centre = np.append(centre, np.full(len(lower), pooled / 20))
            weight = np.append(weight, np.full(len(lower), _REPAIR_PRIOR))
        events = total[source, target] + weight + 0.1
        start = np.log(events / (exposure[source] + (weight + 0.1) / centre))
        return cls(source, target, centre, weight, events, start.clip(*LOG_RATE_BOUNDS))

    def generator(self, log_rates: np.ndarray) -> np.ndarray:
        rates = np.zeros((self.source.max() + 1,) * 2)
        rates[self.source, self.target] = np.exp(log_rates)
        return with_diagonal(rates)

    def loss(
        self, log_rates: np.ndarray, likelihood: float, slope: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """Minus the log posterior, and its gradient, from what `log_likelihood` returns."""
        rates = np.exp(log_rates)
        gradient = (slope[self.source, self.target] - slope[self.source, self.source]) * rates
        prior = self.weight @ (log_rates - rates / self.centre)
        return -likelihood - prior, -gradient - self.weight * (1 - rates / self.centre)

    def best(self, counts: np.ndarray, tolerance: float) -> tuple[np.ndarray, Loss]:
        def loss(log_rates: np.ndarray) -> tuple[float, np.ndarray]:
            return self.loss(log_rates, *log_likelihood(self.generator(log_rates), counts))

        return search(loss, self.start, self.events, LOG_RATE_BOUNDS, tolerance), loss


def fit_rates(counts: np.ndarray, whole: Rates | None = None) -> Rates:
    """Falls alone, from a `tally`. A group borrows from the `whole`; a rare fall, from the rest."""
    free = FreeRates.of(counts, whole=whole)
    best, loss = free.best(counts, 1e-14)
    nudges = 1e-5 * np.eye(len(best))
    hessian = (np.array([loss(best + nudge)[1] for nudge in nudges]) - loss(best)[1]) / 1e-5
    variance = np.diag(np.linalg.pinv((hessian + hessian.T) / 2))
    return Rates(free.generator(best), np.sqrt(np.abs(variance)), *_falls(counts))


def fit_generator(counts: np.ndarray) -> np.ndarray:
    """Falls and repairs, from a `tally`."""
    free = FreeRates.of(counts, repairs=True)
    return free.generator(free.best(counts, 1e-7)[0])


def search(
    loss: Loss, start: np.ndarray, events: np.ndarray, bounds: ArrayLike, tolerance: float
) -> np.ndarray:
    """The least loss. Scaling by the `events` behind each parameter speeds the search."""
    unit = events**-0.5

    def scaled_loss(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = loss(scaled * unit)
        return value, gradient * unit

    limits = np.asarray(bounds) / unit[:, None]
    options = {"ftol": tolerance, "gtol": 1e-5, "maxiter": 200}
    return minimize(scaled_loss, start / unit, jac=True, bounds=limits, options=options).x * unit


def chi_square(rates: Rates, counts: np.ndarray) -> tuple[float, int, float]:
    """Pearson's statistic for moves seen against expected, its degrees of freedom, and p.

    Within a starting level, cells that expect fewer than five pairs are joined to a neighbour.
    """
    matrices = monthly_powers(rates.generator, len(counts))
    expected = np.einsum("mi,mij->ij", counts.sum(2), matrices)
    statistic, freedom = 0.0, 0
    for seen, due in zip(counts.sum(0), expected, strict=True):
        if len(large := np.flatnonzero(due >= 5)) > 1:
            starts = np.append(0, large[1:])
            seen, due = np.add.reduceat(seen, starts), np.add.reduceat(due, starts)
            statistic += float(((seen - due) ** 2 / due).sum())
            freedom += len(large) - 2  # less one for the row's total and one for its rate
    return statistic, freedom, float(chdtrc(freedom, statistic)) if freedom else np.nan


def monthly_powers(generator: np.ndarray, months: int) -> np.ndarray:
    powers = np.eye(len(generator))[None]
    step = expm(generator / 12).clip(0)
    while len(powers) < months:
        powers, step = np.concatenate([powers, powers @ step]), step @ step
    return powers[:months]


def log_likelihood(generator: np.ndarray, counts: np.ndarray) -> tuple[float, np.ndarray]:
    """The log-likelihood, and its derivative by each entry of the generator."""
    powers = monthly_powers(generator, max(len(counts), 2))
    probabilities = np.maximum(powers[: len(counts)], _TINY)
    by_power = counts / probabilities
    for months in range(len(counts) - 2, 0, -1):  # each power also feeds all later ones
        by_power[months] += by_power[months + 1] @ powers[1].T
    by_month = np.einsum("mki,mkj->ij", powers[: len(counts) - 1], by_power[1:])
    norm = max(np.abs(by_month).max(), 1)
    slope = expm_frechet(generator.T / 12, by_month / norm, compute_expm=False) * norm / 12
    return float((counts * np.log(probabilities)).sum()), slope


def _falls(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many pairs fell through each rate, and whether that identifies it."""
    total = counts.sum(0)
    falls = np.array([total[level:, :level].sum() for level in range(1, len(total))])
    return falls, (falls >= MIN_FALLS) & (total.sum(0)[1:] > 0)
