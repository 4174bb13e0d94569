"""Ratings as a noisy view of the true state: a hidden Markov model, as in R's msm (Jackson 2011).

The true level follows the continuous-time model with repairs. Each inspector writes it down
rightly, or one level off either way. A rating that differs from those before and after it is then
most likely a slip, and not a fall followed by a repair.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit, softmax

from spanwatch.condition.continuous import (
    LOG_RATE_BOUNDS,
    FreeRates,
    fit_generator,
    log_likelihood,
    monthly_powers,
    search,
    tally,
    whole_months,
)
from spanwatch.condition.history import History, Pairs

_MIN_STEPS = 100  # fewer cannot tell slips from repairs
_MAX_BRIDGES = 5_000  # that a chain with noise is learnt from
_LEAST_NOISE, _USUAL_NOISE, _MOST_NOISE = 0.002, 0.05, 0.6
_EVIDENCE = 3.3  # log-likelihood that noise must add: a one-sided test at 0.5%
_CHUNK_BRIDGES = 20_000
_TINY = 1e-30


@dataclass(frozen=True)
class HiddenChain:
    generator: np.ndarray  # of the true level, with repairs
    noise: float  # the share of ratings that are off by one
    start: np.ndarray  # the chance of each true level at a first inspection

    @classmethod
    def fit(cls, history: History, steps: Pairs, size: int) -> "HiddenChain":
        """Without clear evidence of noise, it is the plain chain on these steps."""
        counts = tally(steps, size)
        first = np.bincount(history.level[history.is_new], minlength=size) + 0.1
        plain = cls(fit_generator(counts), 0.0, first / first.sum())
        if len(history.steps()) < _MIN_STEPS:
            return plain
        visits = _Visits(history.sample(_MAX_BRIDGES))
        exact = plain._filter(visits)[1].sum()
        if replace(plain, noise=_LEAST_NOISE)._filter(visits)[1].sum() <= exact:
            return plain
        noisy = plain._with_noise(visits)
        return noisy if noisy._filter(visits)[1].sum() > exact + _EVIDENCE else plain

    @property
    def ratings(self) -> np.ndarray:
        """For each true level, the chance of each rating. The ends of the scale slip one way."""
        return np.eye(len(self.start)) + self.noise * _slips(len(self.start))

    def beliefs(self, history: History) -> np.ndarray:
        """For each inspection, the chance of each true level, given the ratings up to it."""
        if not self.noise:
            return np.eye(len(self.start))[history.level]
        return self._filter(_Visits(history))[0]

    def forecast(self, beliefs: np.ndarray, years: np.ndarray) -> np.ndarray:
        """The chance that an inspector gives each level or a worse one, so many years on."""
        months = whole_months(years)
        rated = monthly_powers(self.generator, months.max(initial=0) + 1) @ self.ratings
        chances = _apply(beliefs, rated.cumsum(-1)[..., :-1], months)
        return chances.clip(1e-5, 1 - 1e-5).astype(np.float32)  # so that their odds are finite

    def without_slips(self, history: History) -> History:
        """One draw of the true levels, given all the ratings.

        The likeliest levels would not do: they smooth real falls away with the slips.
        """
        if not self.noise:
            return history
        random, levels = np.random.default_rng(0), []
        for part in history.parts(_CHUNK_BRIDGES):
            visits = _Visits(part)
            chances, moves = self._filter(visits)[0], self._moves(visits)
            level = np.zeros(len(part), np.int8)
            for rows in reversed(visits.rounds):
                level[rows] = draw(chances[rows], random)
                rows = rows[visits.months[rows] > 0]
                chances[rows - 1] *= moves[visits.months[rows], :, level[rows]]
            levels.append(level)
        return replace(history, level=np.concatenate(levels))

    def _moves(self, visits: "_Visits") -> np.ndarray:
        return monthly_powers(self.generator, visits.months.max() + 1) + _TINY

    def _filter(self, visits: "_Visits") -> tuple[np.ndarray, np.ndarray]:
        """The forward pass: beliefs, and the log chance of each rating given the earlier ones."""
        moves, beliefs = self._moves(visits), self.ratings.T[visits.level]
        totals = np.empty(len(beliefs))
        for number, rows in enumerate(visits.rounds):
            prior = _apply(beliefs[rows - 1], moves, visits.months[rows]) if number else self.start
            joint = beliefs[rows] * prior
            totals[rows] = joint.sum(1)
            beliefs[rows] = joint / totals[rows, None]
        return beliefs, np.log(totals)

    def _expect(self, visits: "_Visits") -> tuple[float, np.ndarray, np.ndarray]:
        """The log-likelihood, the chances of the true levels in hindsight, and their `tally`."""
        (beliefs, logs), moves = self._filter(visits), self._moves(visits)
        onward = self.ratings.T[visits.level] / np.exp(logs)[:, None]
        later = np.ones_like(beliefs)
        for rows in reversed(visits.rounds[1:]):
            onward[rows] *= later[rows]
            later[rows - 1] = _apply(onward[rows], moves.mT, visits.months[rows])
        counts = np.zeros_like(moves)
        for months, rows in visits.by_gap.items():
            counts[months] = beliefs[rows - 1].T @ onward[rows]
        return logs.sum(), beliefs * later, counts * moves

    def _with_noise(self, visits: "_Visits") -> "HiddenChain":
        """Maximum likelihood. Its gradient is that of the expected counts (Fisher's identity)."""
        size, first = len(self.start), visits.rounds[0]
        guess = replace(self, noise=_USUAL_NOISE)
        free = FreeRates.of(guess._expect(visits)[2], repairs=True)

        def chain(point: np.ndarray) -> HiddenChain:
            noise, start, rates = np.split(point, [1, 1 + size])
            return HiddenChain(free.generator(rates), float(expit(noise[0])), softmax(start))

        def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
            tried = chain(point)
            likelihood, true, counts = tried._expect(visits)
            slope = log_likelihood(tried.generator, counts)[1]
            misfit, by_rate = free.loss(point[1 + size :], likelihood, slope)
            by_noise = (true * (_slips(size) / (tried.ratings + _TINY)).T[visits.level]).sum()
            by_start = true[first].sum(0) - len(first) * tried.start
            by_logit = by_noise * tried.noise * (1 - tried.noise)
            return misfit, np.concatenate([[-by_logit], -by_start, by_rate])

        best = search(
            loss,
            start=np.concatenate([[logit(_USUAL_NOISE)], np.log(self.start), free.start]),
            events=np.concatenate(
                [[_USUAL_NOISE * len(visits.level)], self.start * len(first) + 1, free.events]
            ),
            bounds=[
                logit([_LEAST_NOISE, _MOST_NOISE]),
                *[LOG_RATE_BOUNDS] * (size + len(free.start)),
            ],
            tolerance=0.02 / len(visits.level),
        )
        return chain(best)


class _Visits:
    """A history in rounds: every bridge's first inspection, then every second one, and so on."""

    def __init__(self, history: History) -> None:
        steps = history.steps()
        self.level = history.level
        self.months = np.zeros(len(history), int)  # since the inspection before; 0 if none
        self.months[steps.end] = whole_months(steps.years)
        rows = np.arange(len(history))
        self.rounds = list(
            _grouped(rows - np.maximum.accumulate(rows * (self.months == 0))).values()
        )
        self.by_gap = {gap: rows for gap, rows in _grouped(self.months).items() if gap}


def draw(chances: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A column for each row, in proportion to its chances."""
    return (chances / random.exponential(size=chances.shape)).argmax(1)


def _grouped(keys: np.ndarray) -> dict[int, np.ndarray]:
    """The positions of each key, the least key first."""
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(order, starts[1:]), strict=True))


def _apply(rows: np.ndarray, matrices: np.ndarray, which: np.ndarray) -> np.ndarray:
    """Each row times its own matrix."""
    if len(which) and (which == which[0]).all():
        return rows @ matrices[which[0]]
    return np.vecmat(rows, matrices[which])


def _slips(size: int) -> np.ndarray:
    neighbours = (np.eye(size, k=1) + np.eye(size, k=-1)) / 2
    return neighbours - np.diag(neighbours.sum(1))
