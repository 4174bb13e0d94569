"""What a study of budgets finds."""

from dataclasses import dataclass

import pandas as pd
from pydantic import BaseModel

from spanwatch.condition.budget.inputs import Treatment


class YearOutcome(BaseModel):
    year: int
    budget: float
    spent: float  # on the programme's jobs
    reserve: float  # of the rest, for bridges that inspections will find Poor
    jobs: int
    poor: float  # and `fair` and `good`: expected bridges
    fair: float
    good: float
    poor_share: float
    risk: float  # discounted, with the programme's jobs alone


class Outcome(BaseModel):
    """Of one budget."""

    amount: float  # a year
    years: list[YearOutcome]
    bound: float | None = None  # no programme has less risk

    @property
    def risk(self) -> float:
        return sum(year.risk for year in self.years)

    @property
    def spent(self) -> float:
        return sum(year.spent for year in self.years)

    @property
    def reserve(self) -> float:
        return sum(year.reserve for year in self.years)

    @property
    def jobs(self) -> int:
        return sum(year.jobs for year in self.years)

    def table(self) -> pd.DataFrame:
        return pd.DataFrame([year.model_dump() for year in self.years])


class Held(BaseModel):
    """The answer to a target."""

    share: float
    by: int
    amount: float | None  # None if no budget holds it
    best_share: float  # the highest from `by` on, with all the money that can be used


class Summary(BaseModel):
    bridges: int
    share_of: str | None  # and `consequence`: a column, or None if all bridges count alike
    consequence: str | None
    discount_rate: float
    poor_share_now: float  # at the last inspections
    treatments: tuple[Treatment, ...]
    planned: Outcome
    worst_first: Outcome  # with the same money
    idle: Outcome  # with committed work alone
    compared: list[Outcome]  # by rising amount, with the planned one and the target's
    target: Held | None
    warnings: list[str]
    notes: list[str]

    def removed(self, outcome: Outcome) -> float:
        """The share of the risk that its work removes."""
        return 1 - outcome.risk / self.idle.risk if self.idle.risk else 0.0

    @property
    def gain(self) -> float:
        """The share by which the programme's risk is below worst-first's."""
        return 1 - self.planned.risk / self.worst_first.risk if self.worst_first.risk else 0.0

    @property
    def gap(self) -> float:
        """The share by which the programme's risk is above its bound."""
        return max(self.planned.risk / self.planned.bound - 1, 0) if self.planned.bound else 0.0

    def outcomes(self) -> list[tuple[str, Outcome]]:
        """Each with its strategy."""
        optimised = [("least risk", outcome) for outcome in self.compared]
        return [("no new work", self.idle), *optimised, ("worst first", self.worst_first)]

    def scenarios(self) -> pd.DataFrame:
        """Every outcome's years in one table."""
        tables = {(name, outcome.amount): outcome.table() for name, outcome in self.outcomes()}
        return pd.concat(tables, names=["strategy", "amount"]).droplevel(-1).reset_index()


@dataclass(frozen=True)
class Study:
    summary: Summary
    programme: pd.DataFrame  # a row for each job

    @property
    def years(self) -> pd.DataFrame:
        """The money and the network's condition in each year of the programme."""
        return self.summary.planned.table()
