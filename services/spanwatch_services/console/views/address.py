"""What a view shows. The same keys serve in a page's address, in the API and in a saved view."""

from datetime import datetime, timedelta
from typing import Annotated, Any, Literal, Self, TypeVar
from urllib.parse import urlencode

from pydantic import AfterValidator, Field, ValidationError, model_validator
from starlette.datastructures import QueryParams

from spanwatch.common.errors import InputError
from spanwatch.common.grid import YEARS
from spanwatch.common.settings import Moment, Settings
from spanwatch.site.schema import Site
from spanwatch_services.console.rendering import bridge_url
from spanwatch_services.web.errors import explain

MAX_CHANNELS = 16
LENGTHS = {
    "day": timedelta(1),
    "week": timedelta(7),
    "month": timedelta(30),
    "year": timedelta(365),
}
Length = Literal["day", "week", "month", "year"]
Values = Literal["measured", "compensated"]  # the latter with the weather taken out


def _within_years(moment: datetime) -> datetime:
    if moment.year not in YEARS:
        raise ValueError(f"the year must be from {YEARS[0]} to {YEARS[-1]}")
    return moment


Time = Annotated[Moment, AfterValidator(_within_years)]
Name = Annotated[str, Field(max_length=1000)]


class Overlay(Settings):
    type: Literal["overlay"] = "overlay"
    channel: list[Name] = Field(default=[], max_length=MAX_CHANNELS)
    against: Name | None = None  # a channel, in place of time
    values: Values = "measured"
    scale: Literal["units", "change", "percent"] = "units"
    span: Length | Literal["all"] | None = None  # up to the last step; a month if there is no date
    start: Time | None = None
    end: Time | None = None
    set_aside: bool = False  # whether faulty and struck-out steps are drawn too

    @model_validator(mode="after")
    def _one_period(self) -> Self:
        if self.span and self.has_dates:
            raise ValueError("give either span, or start and end")
        if self.start and self.end and self.end <= self.start:
            raise ValueError("end must be after start")
        return self

    @property
    def has_dates(self) -> bool:
        return bool(self.start or self.end)

    def following(self, site: Site) -> Self:
        """With each channel once, under its present name."""
        names = dict.fromkeys(site.renamed.get(name, name) for name in self.channel)
        against = self.against and site.renamed.get(self.against, self.against)
        return self.model_copy(update={"channel": list(names), "against": against})

    def missing(self, site: Site) -> list[str]:
        return [name for name in (*self.channel, self.against) if name and name not in site.index]


class Profile(Settings):
    type: Literal["profile"] = "profile"
    line: Name | None = None  # by default the first
    values: Values = "measured"
    at: Time | None = None  # by default the last step
    before: Length | None = None  # how long before `at`; a week if there is no `earlier`
    earlier: Time | None = None
    daily: bool = False  # whether each value is the mean of the 24 hours up to its time

    @model_validator(mode="after")
    def _one_earlier_time(self) -> Self:
        if self.before and self.earlier:
            raise ValueError("give either before or earlier")
        if self.at and self.earlier and self.at <= self.earlier:
            raise ValueError("earlier must be before at")
        return self


View = Annotated[Overlay | Profile, Field(discriminator="type")]
Model = TypeVar("Model", Overlay, Profile)


def read_overlay(query: QueryParams, site: Site) -> Overlay:
    fields = _given(query, Overlay) | {"channel": list(filter(None, query.getlist("channel")))}
    return _validated(Overlay, _either(fields, "span", "start", "end"), site).following(site)


def read_profile(query: QueryParams, site: Site) -> Profile:
    return _validated(Profile, _either(_given(query, Profile), "before", "earlier"), site)


def address_of(view: Overlay | Profile, site: Site) -> str:
    path = bridge_url(site.bridge.id, "views" if isinstance(view, Overlay) else "views/profile")
    return "?".join(filter(None, [path, query_of(view, site)]))


def query_of(view: Overlay | Profile, site: Site) -> str:
    """Times keep their offset, so a link outlasts a change of clocks or of the site's zone."""
    given = view.model_dump(exclude_defaults=True).items()
    fields = dict(each for each in given if each not in (("span", "month"), ("before", "week")))
    for key, value in fields.items():
        if isinstance(value, datetime):
            fields[key] = value.astimezone(site.bridge.zone).isoformat()
        elif value is True:
            fields[key] = "true"
    return urlencode(fields, doseq=True, safe=":")


def _given(query: QueryParams, model: type[Settings]) -> dict[str, Any]:
    return {key: query[key] for key in model.model_fields if query.get(key)}


def _either(fields: dict[str, Any], choice: str, *dates: str) -> dict[str, Any]:
    """A form sends its dates even when a length of time is chosen."""
    unused = dates if fields.get(choice, "dates") != "dates" else (choice,)
    return {key: value for key, value in fields.items() if key not in unused}


def _validated(model: type[Model], fields: dict[str, Any], site: Site) -> Model:
    try:
        return model.model_validate(fields, context={"zone": site.bridge.zone})
    except ValidationError as error:
        raise InputError(explain(error)[1]) from None
