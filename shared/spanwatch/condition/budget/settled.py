"""Work that is not the solver's to choose: what is committed, and what an open alert calls for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from spanwatch.condition.budget.effects import LIKELY, REST_YEARS
from spanwatch.condition.budget.inputs import Commitment
from spanwatch.condition.budget.network import Network
from spanwatch.formats.table import listing, quote
from spanwatch.formats.units import fold
from spanwatch.site.wording import counted

Kind = Literal["committed", "alert", "chosen"]
ROUNDING = 1e-12  # the share by which a sum of costs may pass the money that it equals


class Job(NamedTuple):
    year: int  # from 0, the plan's first
    bridge: int
    treatment: int
    cost: float
    kind: Kind


def spending(jobs: Sequence[Job], years: int) -> np.ndarray:
    year = np.array([job.year for job in jobs], int)
    return np.bincount(year, [job.cost for job in jobs], years).astype(float)


@dataclass(frozen=True)
class Settled:
    network: Network  # with committed work done, and alerted bridges Poor
    committed: list[Job]
    alerted: dict[int, str]  # the reason for each bridge that still needs a job, in order
    ready: np.ndarray  # bridge × component: the first year that is open to the solver

    def jobs(self, money: np.ndarray) -> list[Job]:
        """The committed ones, and each alert's cheapest remedy in the first year that has room."""
        network, jobs = self.network, list(self.committed)
        left = money * (1 + ROUNDING) - spending(jobs, len(money))
        for at in self.alerted:
            level = min(network.level[at].min(), network.model.scale.poor)
            costs = np.where(network.remedies(level), network.cost[at], np.inf)
            if (has_room := left >= costs.min()).any():
                year = int(has_room.argmax())
                jobs.append(Job(year, at, int(costs.argmin()), costs.min(), "alert"))
                left[year] -= costs.min()
        return jobs

    def below_after(self, jobs: Sequence[Job]) -> np.ndarray:
        """Committed work is in the network already."""
        below = _regardless_of_state(self.network, [job for job in jobs if job.kind == "alert"])
        chosen = [(j.bridge, j.year, j.treatment) for j in sorted(jobs) if j.kind == "chosen"]
        return replace(self.network, below=below).treated(chosen, self.network.rules)


def settle(
    network: Network, committed: Sequence[Commitment], urgent: Mapping[str, str], notes: list[str]
) -> Settled:
    ids, years = pd.Index(network.model.bridges["bridge"].astype(str)), len(network.years)
    alerted = {ids.tolist().index(name): why for name, why in urgent.items() if name in ids}
    if unknown := [name for name in urgent if name not in ids]:
        notes.append(f"No work is planned for the alert on {listing(unknown)}: it has no rating.")

    jobs = _committed_jobs(network, committed, ids, notes)
    ready = np.zeros(network.level.shape, np.int64)
    for job in jobs:
        rest = REST_YEARS * network.rules.covers[job.treatment]
        ready[job.bridge] = np.maximum(ready[job.bridge], job.year + rest)
    done = [job._replace(year=0) for job in jobs if job.year < 0]
    coming = [job for job in jobs if 0 <= job.year < years]
    if done:
        notes.append(f"Before {network.years[0]}, so done and paid: {_committed(len(done))}.")
    if later := len(jobs) - len(done) - len(coming):
        notes.append(f"After {network.years[-1]}, so not in the plan: {_committed(later)}.")

    network = replace(
        network, below=_regardless_of_state(network, done), ratio=network.ratio.copy()
    )
    not_poor = network.rules.not_poor
    for at in alerted:
        network.below[at, network.level[at] < network.model.scale.size, :, not_poor:] = 1
        network.ratio[at, :, not_poor:] = 1
        ready[at] = years
    network = replace(network, below=_regardless_of_state(network, coming))
    is_mended = network.chance_below(network.below, not_poor).min(1) < LIKELY
    if left := [ids[at] for at in alerted if is_mended[at]]:
        notes.append(f"The alert on {listing(left)} is left to the work that is committed there.")
    waiting = {at: why for at, why in alerted.items() if not is_mended[at]}
    return Settled(network, coming, waiting, ready)


def _committed(count: int) -> str:
    return counted(count, "committed job")


def _regardless_of_state(network: Network, jobs: Sequence[Job]) -> np.ndarray:
    rules = network.rules._replace(worst=np.zeros_like(network.rules.worst))
    return network.treated([(job.bridge, job.year, job.treatment) for job in sorted(jobs)], rules)


def _committed_jobs(
    network: Network, committed: Sequence[Commitment], ids: pd.Index, notes: list[str]
) -> list[Job]:
    """Without work that an inspection has seen since."""
    names = [fold(treatment.name) for treatment in network.treatments]
    inspected = network.model.bridges["date"].dt.year.to_numpy()
    exact = {name: at for at, name in enumerate(ids)}
    alike = pd.Series(range(len(ids)), ids.map(_loosely))
    alike_once = alike[~alike.index.duplicated(keep=False)].to_dict()
    jobs: dict[tuple[int, int, int], Job] = {}
    for each in committed:
        if (at := exact.get(each.bridge, alike_once.get(_loosely(each.bridge)))) is None:
            raise each.error(f"no rated inspection of bridge {quote(each.bridge)}")
        year, treatment = int(each.year - network.years[0]), names.index(fold(each.treatment))
        if (year, at, treatment) in jobs:
            raise each.error("this job is listed twice")
        cost = network.cost[at, treatment] if each.cost is None else each.cost
        jobs[year, at, treatment] = Job(year, at, treatment, cost, "committed")
    unseen = [job for job in jobs.values() if network.years[0] + job.year >= inspected[job.bridge]]
    if seen := len(jobs) - len(unseen):
        notes.append(f"Before the bridge's last inspection, so left out: {_committed(seen)}.")
    return unseen


def _loosely(bridge: str) -> str:
    """As a spreadsheet or a typist may leave an id."""
    return fold(bridge).lstrip("0")
