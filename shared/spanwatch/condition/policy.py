"""What an owner decides, and the inspections cannot say."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date

import pandas as pd

from spanwatch.common.errors import InputError
from spanwatch.condition.model import ConditionModel

MAX_INTERVAL_MONTHS = 120
_RANGES = {
    "years": (1, 100),
    "discount_rate": (0, 1),
    "interval_months": (1, MAX_INTERVAL_MONTHS),
    "tolerance": (0, 1),
    "retired_after": (1, 300),
}


@dataclass(frozen=True)
class Policy:
    """The owner's choices. `consequence` and `cost` are a column's name, or one number for all."""

    years: int = 10  # of risk and cost
    as_of: date | None = None  # "now"; by default the latest inspection
    consequence: str | float | None = None  # of being Poor; by default the cost, or else 1
    cost: str | float | None = None  # of the work that a bridge needs on becoming Poor
    state_costs: Mapping[str, float] = field(default_factory=dict)  # of a year in each state
    discount_rate: float = 0.03
    interval_months: int | None = (
        None  # the longest legal one; by default a bridge's or the scale's
    )
    tolerance: float = 0.1  # the chance of an unseen fall to Poor that brings an inspection forward
    retired_after: float | None = None  # years without inspection that mean "out of service"

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                raise InputError(f"{name.replace('_', ' ')} must be from {low} to {high}: {value}")

    def now(self, model: ConditionModel) -> pd.Timestamp:
        latest = model.bridges["date"].max()
        if self.as_of and not -1 <= self.as_of.year - latest.year <= 100:
            raise InputError(f"{self.as_of} is too far from the latest inspection, {latest.date()}")
        return pd.Timestamp(self.as_of or latest)
