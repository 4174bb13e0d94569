"""Everything that each bridge could get: no job, one job, or two."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spanwatch.common.errors import InputError
from spanwatch.condition.budget.effects import NONE, list_options
from spanwatch.condition.budget.settled import Job, Settled

MAX_OPTIONS = 20_000_000


@dataclass(frozen=True)
class Options:
    """Arrays run by option. Each bridge's are together, and its last is to do nothing.

    `year`, `treatment` and `cost` have a column for each job. One that is absent costs 0.
    """

    starts: np.ndarray  # of each bridge's options, and one past the end
    risk: np.ndarray  # discounted, over the whole plan
    year: np.ndarray
    treatment: np.ndarray
    cost: np.ndarray
    poor_without: np.ndarray  # and `poor_with` its last job: the chance in that job's year
    poor_with: np.ndarray

    @cached_property
    def bridge(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.starts) - 1, dtype=np.int32), np.diff(self.starts))

    @cached_property
    def common_cost(self) -> int:
        """The largest whole amount of which every cost is a multiple, or 0."""
        whole = self.cost.astype(np.int64)
        return int(np.gcd.reduce(whole.ravel())) if (whole == self.cost).all() else 0

    @property
    def nothing(self) -> np.ndarray:
        """The choice of no work. A choice names one option for each bridge."""
        return self.starts[1:] - 1

    def savings(self, chosen: np.ndarray) -> np.ndarray:
        return self.risk[self.nothing[self.bridge[chosen]]] - self.risk[chosen]

    def spending(self, chosen: np.ndarray, years: int) -> np.ndarray:
        return np.bincount(self.year[chosen].ravel(), self.cost[chosen].ravel(), years)

    def jobs(self, choice: np.ndarray) -> list[Job]:
        year, treatment, cost = self.year[choice], self.treatment[choice], self.cost[choice]
        return [
            Job(int(year[at, n]), int(at), int(treatment[at, n]), cost[at, n], "chosen")
            for at, n in np.argwhere(treatment != NONE)
        ]


def find_options(settled: Settled) -> Options:
    network = settled.network
    kinds, bridges = len(network.treatments), len(network.cost)
    most = (len(network.years) * kinds + 1) ** 2 // 2 + 1
    room = np.empty((most, 2), np.int16), np.empty((most, 3), np.float32)
    found, starts = [], [0]
    for at, ready in enumerate(settled.ready):
        count = list_options(network.bridge(at, ready), network.rules, network.discount, *room)
        found.append([array[:count].copy() for array in room])
        starts.append(starts[-1] + count)
        if starts[-1] > MAX_OPTIONS:
            raise InputError(
                f"{bridges:,} bridges can be treated in more than {MAX_OPTIONS:,} ways; "
                "plan fewer years, treatments or bridges at a time"
            )
    jobs, figures = (np.concatenate(parts) for parts in zip(*found, strict=True))
    bridge = np.repeat(np.arange(bridges, dtype=np.int32), np.diff(starts))
    treatment = np.where(jobs == NONE, NONE, jobs % kinds).astype(np.int8)
    return Options(
        starts=np.array(starts),
        risk=figures[:, 0] * network.consequence[bridge],
        year=(jobs.clip(0) // kinds).astype(np.int8),
        treatment=treatment,
        cost=np.where(jobs == NONE, 0, network.cost[bridge[:, None], treatment]),
        poor_without=figures[:, 1],
        poor_with=figures[:, 2],
    )
