"""Inspections as JSON: one object, or a list of them."""

import datetime
import unicodedata
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StrictFloat, StrictInt, StringConstraints, model_validator
from pydantic.functional_validators import AfterValidator, BeforeValidator

from spanwatch.common.settings import Settings
from spanwatch.condition.inventory import FIRST_YEAR
from spanwatch.condition.scales import is_blank

MAX_NAME, MAX_TEXT, MAX_COLUMNS = 200, 100_000, 500


def _day(value: Any) -> Any:
    """A number would otherwise be read as seconds since 1970."""
    text = str(value).strip()
    if text.isdecimal():
        return f"{text}-07-01" if len(text) == 4 else datetime.date.fromisoformat(text)
    return datetime.datetime.fromisoformat(text).date()


Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_NAME),
    AfterValidator(lambda text: unicodedata.normalize("NFC", text)),  # as tables are read
]
Value = StrictInt | StrictFloat | Annotated[str, StringConstraints(max_length=2000)]
Day = Annotated[datetime.date, BeforeValidator(_day), Field(ge=datetime.date(FIRST_YEAR, 7, 1))]
Year = Annotated[int, Field(ge=FIRST_YEAR, le=9999)]


class Inspection(Settings):
    """`bridge` and `date` name an inspection. Sent again, it corrects the fields that it gives."""

    version: Literal[1] = 1
    bridge: Name = Field(coerce_numbers_to_str=True)
    date: Year | Day = Field(union_mode="left_to_right")
    rating: Value | None = None
    components: dict[Name, Value | None] = Field(default_factory=dict)
    text: str | None = Field(default=None, max_length=MAX_TEXT)
    name: Name | None = None
    year_built: int | None = Field(default=None, gt=1000, lt=2200)
    covariates: dict[Name, Value | None] = Field(default_factory=dict, max_length=MAX_COLUMNS)
    withdrawn: bool = False

    @property
    def ratings(self) -> dict[str, Value]:
        given = self.components | {"rating": self.rating}
        return {n: value for n, value in given.items() if value is not None and not is_blank(value)}

    @property
    def facts(self) -> dict[str, Value]:
        given = self.covariates | self.model_dump(include={"name", "year_built"}, exclude_none=True)
        return {name: value for name, value in given.items() if value not in (None, "")}

    @model_validator(mode="after")
    def _says_one_thing(self) -> Self:
        if self.withdrawn == bool(self.ratings or self.facts or (self.text or "").strip()):
            raise ValueError(
                "a withdrawal takes only a bridge and a date"
                if self.withdrawn
                else 'give a rating, components or text, or "withdrawn": true'
            )
        if self.rating is not None and self.components:
            raise ValueError("give a rating or components, not both")
        return self
