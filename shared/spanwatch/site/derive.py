"""How a channel is derived from the raw readings of others. `docs/fast-data.md` has the keys."""

import re
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from spanwatch.common.settings import Settings

MAX_SENSORS = 64  # of one frequency
Method = Literal["frequency", "travel", "fatigue"]
Positive = Annotated[float, Field(gt=0)]
_KEYS: dict[Method, set[str]] = {
    "frequency": {"between", "shape"},
    "travel": {"noise", "rated", "before"},
    "fatigue": {"noise", "exponent", "modulus", "detail", "curve", "before"},
}
_KEPT = re.compile(r".+#(frequency|travel|fatigue)\^[\d.]+(#state)?", re.DOTALL)


def is_kept_column(name: str) -> bool:
    """Whether it is one of `Derive.columns`, and so holds no readings."""
    return bool(_KEPT.fullmatch(name))


def is_state_column(name: str) -> bool:
    return is_kept_column(name) and name.endswith("#state")


class Derive(Settings):
    method: Method
    of: tuple[str, ...] = Field(min_length=1, max_length=MAX_SENSORS)
    between: tuple[Positive, Positive] | None = None  # Hz
    shape: tuple[float, ...] = ()  # at each sensor, to tell the mode from a neighbour
    noise: float = Field(default=0, ge=0)  # a reversal or range no larger than this never counts
    exponent: float = Field(default=3, ge=1, le=12)
    rated: Positive | None = None  # travel, in the channel's unit
    modulus: Positive | None = None  # GPa
    detail: Positive | None = None  # its category in EN 1993-1-9, in MPa
    curve: tuple[tuple[Positive, Positive], ...] = Field(default=(), max_length=20)  # cycles, MPa
    before: float = Field(default=0, ge=0)  # the travel or Miner's sum, before the first reading

    @field_validator("of", mode="before")
    @classmethod
    def _one_name_is_a_list(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given

    @model_validator(mode="after")
    def _fits_its_method(self) -> Self:
        given = self.model_dump(exclude_defaults=True).keys() - {"method", "of"}
        if foreign := given - _KEYS[self.method]:
            raise ValueError(f"{min(foreign)} does not apply to {self.method}")
        if len(set(self.of)) < len(self.of):
            raise ValueError("of names a channel twice")
        if self.method != "frequency" and len(self.of) > 1:
            raise ValueError(f"{self.method} is of one channel: combine several with a formula")
        if self.method == "frequency" and not (self.between and self.between[0] < self.between[1]):
            raise ValueError(
                "give the mode's band in Hz, as between = [3.5, 4.3]; `spanwatch modes` finds it"
            )
        if self.shape and (len(self.shape) != len(self.of) or not any(self.shape)):
            raise ValueError("shape needs a number for each channel in `of`, and not all zeros")
        if self.modulus and self.modulus > 1000:
            raise ValueError("modulus is in GPa, such as 210 for steel")
        if self.detail and self.curve:
            raise ValueError("give detail or curve, not both")
        is_falling = all(a[0] < b[0] and a[1] > b[1] for a, b in pairwise(self.curve))
        if len(self.curve) == 1 or not is_falling:
            raise ValueError(
                "curve needs two or more [cycles, MPa], with cycles rising, MPa falling"
            )
        return self

    @property
    def power(self) -> float:
        """Doubling the readings multiplies the value by 2 to this power."""
        return {"frequency": 0, "travel": 1, "fatigue": self.exponent}[self.method]

    def columns(self, name: str) -> tuple[str, str]:
        """Under which a thinned record keeps the channel's values, and what it carries over."""
        stem = f"{name}#{self.method}^{self.power:g}"
        return stem, f"{stem}#state"

    @property
    def meaning(self) -> tuple[object, ...]:
        """All that its values depend on."""
        return self.method, self.of, self.between, self.shape, self.noise, self.exponent
