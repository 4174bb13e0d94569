"""What an owner says: the money, what it can buy, and what is decided already."""

import re
from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, ValidationError, model_validator

from spanwatch.common.errors import InputError
from spanwatch.common.settings import Settings
from spanwatch.condition.scales import Scale
from spanwatch.formats.table import listing, quote
from spanwatch.formats.units import fold

MAX_TREATMENTS, MAX_COMMITTED, MAX_COMPARED = 30, 20_000, 8
REPLACE = "replace"  # the one treatment of an owner who lists none

Money = Annotated[float, Field(ge=0, le=1e15)]
Year = Annotated[int, Field(ge=1900, le=2300)]
Name = Annotated[str, Field(min_length=1, max_length=200, coerce_numbers_to_str=True)]
State = Annotated[
    Name, AfterValidator(lambda text: re.sub(r"(?<=\d)[.,]0+$", "", text))
]  # 5.0 is 5


class Input(Settings):
    @classmethod
    def checked(cls, place: str, /, **fields: Any) -> Self:
        """Raises an InputError that names the place."""
        try:
            return cls(**fields)
        except ValidationError as error:
            first = error.errors()[0]
            cause = first["msg"].removeprefix("Value error, ")
            cause = "it is missing" if first["type"] == "missing" else cause[:1].lower() + cause[1:]
            parts = [place, *map(str, first["loc"][:1]), cause]
            raise InputError(": ".join(parts)) from None


class Treatment(Input):
    name: Name
    components: tuple[Name, ...] = ()  # none stands for the whole bridge
    worst: State  # and `best`: the states that it applies to
    best: State
    result: State | None = None  # the state that it leaves, or else
    gain: int | None = Field(default=None, ge=1, le=12)  # the states by which it raises a rating
    cost: Money = Field(gt=0)
    per: Name | None = None  # the column by which the cost is multiplied
    place: str = Field(default="", max_length=500)  # in its file, for messages

    @model_validator(mode="after")
    def _has_one_effect(self) -> Self:
        if (self.result is None) == (self.gain is None):
            raise ValueError("give its effect as either a result or a gain")
        return self

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.place or f'treatment {quote(self.name)}'}: {cause}")

    def levels(self, scale: Scale) -> tuple[int, int, list[int]]:
        """The worst and best level that it applies to, and where it takes each level."""
        worst, best = sorted(self._level(state, scale) for state in (self.worst, self.best))
        if self.gain:
            after = [min(level + self.gain, scale.size - 1) for level in range(scale.size)]
        else:
            after = [max(level, self._level(self.result, scale)) for level in range(scale.size)]
        if after[worst] == worst:
            raise self.error("it improves none of the states that it applies to")
        return worst, best, after

    def _level(self, state: str | None, scale: Scale) -> int:
        states, given = list(map(fold, scale.states)), fold(str(state))
        if given in states:
            return states.index(given)
        known = ", ".join(scale.states)
        raise self.error(f"{quote(state)} is not a state of the scale {scale.name} ({known})")


class Commitment(Input):
    """Work that will be done whatever the forecast says."""

    bridge: Name
    year: Year
    treatment: Name = REPLACE
    cost: Money | None = None  # if not the treatment's
    place: str = Field(default="", max_length=500)

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.place or f'committed work on {quote(self.bridge)}'}: {cause}")


class Target(Input):
    """At most this share Poor, from the year `by` to the end of the plan."""

    share: float = Field(gt=0, lt=1)
    by: Year | None = None  # by default every year if it is met now, and otherwise the last


class Budget(Input):
    amount: Money | None = None  # a year; by default the one that holds the target
    amount_in: dict[Year, Money] = Field(default={}, max_length=100)  # years that differ
    compare: tuple[Money, ...] | None = Field(default=None, max_length=MAX_COMPARED)
    target: Target | None = None
    share_of: Name | None = None  # the column in which the share of Poor is measured
    treatments: tuple[Treatment, ...] = Field(default=(), max_length=MAX_TREATMENTS)
    committed: tuple[Commitment, ...] = Field(default=(), max_length=MAX_COMMITTED)

    @model_validator(mode="after")
    def _has_an_aim(self) -> Self:
        if self.amount is None and self.target is None:
            raise ValueError("give an amount or a target")
        return self

    @property
    def columns(self) -> tuple[str, ...]:
        """Those that the inspections must have."""
        named = [self.share_of, *(treatment.per for treatment in self.treatments)]
        return tuple(dict.fromkeys(filter(None, named)))

    def treatments_on(self, scale: Scale, cost: str | float | None) -> tuple[Treatment, ...]:
        """Checked as far as is possible without an inventory. `cost` is that of a replacement."""
        treatments = self.treatments or (_replacement(scale, cost),)
        names = [fold(treatment.name) for treatment in treatments]
        for number, treatment in enumerate(treatments):
            treatment.levels(scale)
            if names.index(names[number]) < number:
                raise treatment.error(f"another treatment is also named {quote(treatment.name)}")
        for job in self.committed:
            if fold(job.treatment) not in names:
                known = listing([treatment.name for treatment in treatments])
                raise job.error(f"no treatment {quote(job.treatment)}; there are {known}")
        return treatments


def parse_amounts_in(texts: Iterable[str]) -> dict[int, float]:
    """
    >>> parse_amounts_in(["2030=5e6"])
    {2030: 5000000.0}
    """
    amounts = {}
    for text in texts:
        year, _, amount = text.partition("=")
        try:
            amounts[int(year)] = float(amount)
        except ValueError:
            raise InputError(
                f"{quote(text)}: write a year and an amount, as 2030=5000000"
            ) from None
    return amounts


def _replacement(scale: Scale, cost: str | float | None) -> Treatment:
    if not cost:
        raise InputError("a budget needs treatments, or the cost of replacing a Poor bridge")
    price = {"cost": 1, "per": cost} if isinstance(cost, str) else {"cost": cost}
    worst, best, result = (scale.states[level] for level in (0, scale.poor, -1))
    return Treatment.checked(REPLACE, name=REPLACE, worst=worst, best=best, result=result, **price)
