"""The programme for any yearly amount, given the settled work and the options."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from spanwatch.condition.budget.options import Options
from spanwatch.condition.budget.outcome import outcome_of
from spanwatch.condition.budget.results import Outcome
from spanwatch.condition.budget.settled import ROUNDING, Job, Settled, spending
from spanwatch.condition.budget.solver import solve
from spanwatch.condition.budget.worst_first import worst_first


@dataclass(frozen=True)
class Plan:
    jobs: list[Job]
    outcome: Outcome


@dataclass
class Planner:
    settled: Settled
    options: Options
    amount_in: Mapping[int, float]
    _plans: dict[float, Plan] = field(default_factory=dict)

    def asked(self, amount: float) -> np.ndarray:
        years = self.settled.network.years
        return np.array([self.amount_in.get(year, amount) for year in years], float)

    def plan(self, amount: float) -> Plan:
        if amount not in self._plans:
            money, first, left = self._first_calls(amount)
            solution = solve(self.options, left)
            jobs = first + self.options.jobs(solution.choice)
            outcome = outcome_of(self.settled, jobs, amount, money)
            outcome.bound = outcome.risk - self.options.risk[solution.choice].sum() + solution.bound
            self._plans[amount] = Plan(jobs, outcome)
        return self._plans[amount]

    def side_by_side(self, amounts: set[float]) -> dict[float, Plan]:
        """By rising amount. A smaller budget's programme is kept if the search finds no better."""
        plans: dict[float, Plan] = {}
        smaller = None
        for amount in sorted(amounts):
            plan, (money, first, _) = self.plan(amount), self._first_calls(amount)
            has_same_start = smaller and first == [j for j in smaller.jobs if j.kind != "chosen"]
            if smaller and has_same_start and smaller.outcome.risk < plan.outcome.risk:
                outcome = outcome_of(self.settled, smaller.jobs, amount, money)
                plan = Plan(smaller.jobs, outcome.model_copy(update={"bound": plan.outcome.bound}))
            plans[amount] = smaller = plan
        return plans

    def worst_first(self, amount: float) -> Outcome:
        money, first, left = self._first_calls(amount)
        choice = worst_first(self.settled.network, self.options, left)
        return outcome_of(self.settled, first + self.options.jobs(choice), amount, money)

    def _first_calls(self, amount: float) -> tuple[np.ndarray, list[Job], np.ndarray]:
        """Each year's money, the settled jobs, and what they leave."""
        asked = self.asked(amount)
        money = np.maximum(asked, spending(self.settled.committed, len(asked)))
        jobs = self.settled.jobs(money)
        return money, jobs, (money * (1 + ROUNDING) - spending(jobs, len(money))).clip(0)
