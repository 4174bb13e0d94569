"""The `[condition]` table of the settings. `docs/condition-service.md` lists every key."""

import datetime
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field, model_validator

from spanwatch.common.errors import InputError
from spanwatch.common.settings import Duration, Settings
from spanwatch.formats.options import DateOrder, DecimalMark
from spanwatch_services.runtime.setting_types import HomePath

if TYPE_CHECKING:
    from spanwatch.condition import Policy, Scale


Amount = Annotated[float, Field(ge=0)]


class ConditionSettings(Settings):
    scale: str = "nbi"
    poor: str | None = Field(default=None, coerce_numbers_to_str=True)

    # How to read tables: headings that are not recognised, and what a file does not say.
    bridge: str | None = None
    date: str | None = None
    ratings: tuple[str, ...] = ()
    text: str | None = None
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    encoding: str | None = None

    years: int = 10
    consequence: Amount | str | None = None
    cost: Amount | str | None = None
    state_costs: dict[str, Amount] = Field(default_factory=dict)
    discount_rate: float = 0.03
    interval_months: int | None = None
    tolerance: float = 0.1
    retired_after: float | None = None
    high_risk: float = Field(default=0.5, gt=0, le=1)  # a chance of Poor

    folders: tuple[HomePath, ...] = ()
    quiet: Duration = timedelta(seconds=5)  # without arrivals, before a refresh starts
    every: Duration = Field(default=timedelta(days=1), ge=timedelta(seconds=1))
    keep: int = Field(default=10, ge=1, le=100)  # model files
    inventory_ids: dict[str, str] = Field(default_factory=dict)  # by site id
    text_model: HomePath | None = None

    @model_validator(mode="after")
    def _usable(self) -> Self:
        if not self.model_fields_set:
            return self  # which spares commands that never use them the models' imports
        try:
            states = self.rating_scale().states
            self.policy(None)
        except InputError as error:
            raise ValueError(str(error)) from None
        if unknown := [state for state in self.state_costs if state not in states]:
            raise ValueError(f'state_costs: the scale {self.scale} has no state "{unknown[0]}"')
        return self

    @property
    def amount_columns(self) -> tuple[str, ...]:
        return tuple(name for name in (self.consequence, self.cost) if isinstance(name, str))

    def rating_scale(self) -> "Scale":
        from spanwatch.condition import parse_scale

        return parse_scale(self.scale, self.poor)

    def policy(self, today: datetime.date | None) -> "Policy":
        from spanwatch.condition import Policy

        own = Policy.__dataclass_fields__.keys() - {"as_of"}
        return Policy(as_of=today, **self.model_dump(include=own))
