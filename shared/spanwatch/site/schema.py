"""A site: one bridge, its channels and their limits. `docs/site-file.md` lists every key."""

from collections import Counter
from datetime import timedelta, tzinfo
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any, Literal, Self, get_args

from pydantic import ConfigDict, Field, field_validator, model_validator

from spanwatch.commands import Command
from spanwatch.common.grid import to_instant
from spanwatch.common.settings import Duration, Moment, Period, Settings, parse_zone
from spanwatch.site.derive import Derive
from spanwatch.site.formula import Formula
from spanwatch.site.layout import DateOrder, Layout

MAX_CHANNELS = 5000
MAX_SPLITS = 31  # of one tree

Driver = Literal["temperature", "traffic", "solar", "rain", "wind", "humidity", "water_level"]
Response = Literal[
    "displacement", "strain", "tilt", "crack", "frequency", "force", "acceleration", "other"
]
Kind = Literal[Driver, Response, "health"]
Aggregate = Literal["mean", "rms", "peak", "range", "direction"]  # the last is a circular mean
DRIVERS: tuple[str, ...] = get_args(Driver)
RESPONSES: tuple[str, ...] = get_args(Response)


class Bridge(Settings):
    id: str = Field(pattern=r"^\w[\w.-]*$", max_length=64)
    name: str = ""
    timezone: str = "UTC"  # of timestamps that carry none
    interval: Duration = Field(
        default=timedelta(minutes=10), ge=timedelta(seconds=1), le=timedelta(days=31)
    )
    date_order: DateOrder | None = None
    sensitivity: float = Field(default=1.0, ge=0.25, le=4)  # divides every structural threshold
    fast_retention: Duration = timedelta(days=7)  # of raw readings that come at 2 Hz or more

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        parse_zone(name)
        return name

    @cached_property
    def zone(self) -> tzinfo:
        return parse_zone(self.timezone)


class Limit(Settings):
    """One level of limits, in the channel's unit; `rate` is in units per hour."""

    high: float | None = None
    low: float | None = None
    rate: float | None = Field(default=None, gt=0)
    readings: int = Field(default=1, ge=1, le=1_000_000)  # in a row beyond it, to count
    duration: Duration | None = Field(default=None, le=timedelta(days=366))  # and for how long

    @model_validator(mode="after")
    def _low_below_high(self) -> Self:
        if self.low is not None and self.high is not None and self.low >= self.high:
            raise ValueError("low must be below high")
        return self


class Calibration(Settings):
    """It applies from its date. What it leaves out stays as it was."""

    model_config = ConfigDict(serialize_by_alias=True)

    since: Moment = Field(alias="from")
    scale: float | None = None
    offset: float | None = None
    by: str = ""
    note: str = ""


class Channel(Settings):
    kind: Kind
    unit: str = ""
    label: str = ""  # a name to show
    formerly: tuple[str, ...] = ()  # earlier names, whose readings and alerts are its own
    retired: Moment | None = None  # from when it is no longer read or missed
    location: str = ""
    line: str = ""  # the deck edge or pier along which it lies, for profiles
    position: float | None = None  # in metres along that line, or up it
    source: str | None = None  # its logger
    aggregate: Aggregate | None = None  # how readings within a step are combined
    scale: float = 1.0  # calibration: value = scale × reading + offset
    offset: float = 0.0
    calibrations: tuple[Calibration, ...] = Field(default=(), max_length=1000)
    range: tuple[float, float] | None = None  # what the sensor can measure, once calibrated
    sentinels: tuple[float, ...] = ()  # the logger's codes for "no value", beyond the usual ones
    formula: str | None = None
    derive: Derive | None = None
    matters: float | None = Field(default=None, gt=0)  # the smallest change that pages
    amber: Limit = Limit()
    red: Limit = Limit()

    @field_validator("formula")
    @classmethod
    def _valid_formula(cls, text: str | None) -> str | None:
        if text is not None:
            Formula(text)
        return text

    @model_validator(mode="before")
    @classmethod
    def _kind_of_derived(cls, given: Any) -> Any:
        if not (isinstance(given, dict) and isinstance(derive := given.get("derive"), dict)):
            return given
        is_mode = derive.get("method") == "frequency"
        return ({"kind": "frequency", "unit": "Hz"} if is_mode else {"kind": "other"}) | given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.derive and (self.formula or self.aggregate):
            raise ValueError("a channel with derive can have no formula or aggregate")
        if 0 in (self.scale, *(each.scale for each in self.calibrations)):
            raise ValueError("scale must not be 0")
        if len({each.since for each in self.calibrations}) < len(self.calibrations):
            raise ValueError("two calibrations have the same date")
        if self.range and self.range[0] >= self.range[1]:
            raise ValueError("range must be [lowest, highest]")
        for side, sign in (("high", 1), ("low", -1), ("rate", 1)):
            amber, red = getattr(self.amber, side), getattr(self.red, side)
            if amber is not None and red is not None and sign * amber > sign * red:
                raise ValueError(f"the amber {side} limit lies beyond the red one")
        return self

    @property
    def dated_factors(self) -> list[tuple[int, float, float]]:
        """Each calibration's instant, scale and offset, earliest first."""
        scale, offset, found = self.scale, self.offset, []
        for each in sorted(self.calibrations, key=lambda each: each.since):
            scale = scale if each.scale is None else each.scale
            offset = offset if each.offset is None else each.offset
            found.append((to_instant(each.since), scale, offset))
        return found

    @property
    def combined_by(self) -> Aggregate:
        if self.derive and self.derive.method != "frequency":
            return "peak"  # like a peak, it leaps with the traffic, and that is no fault
        return self.aggregate or ("rms" if self.kind == "acceleration" else "mean")

    @property
    def is_response(self) -> bool:
        return self.kind in RESPONSES

    @property
    def is_modelled(self) -> bool:
        return self.is_response or self.kind == "traffic"


class Source(Settings):
    delay: Duration | None = None  # how far it may lag before it is overdue
    layout: Layout | None = None  # of its files and messages


class Line(Settings):
    """How the profile along a line of channels is drawn."""

    vertical: bool = False  # a pier, tower or borehole
    marks: dict[str, float] = Field(default_factory=dict, max_length=100)  # supports, by position


class Event(Period):
    """A closure, works or load test: watched, but never learnt from."""

    what: str = ""


class Trees(Settings):
    """One response's tree ensemble, as `spanwatch tune` writes it."""

    method: Literal["bagging", "boosting"]
    leaf_size: int = Field(default=15, ge=1, le=1000)  # the fewest readings in a leaf
    splits: int = Field(default=7, ge=1, le=MAX_SPLITS)  # the most in a tree
    shrinkage: float = Field(default=0.25, gt=0, le=1)  # of each boosted tree


class Site(Settings):
    version: Literal[1] = 1
    bridge: Bridge
    channels: dict[str, Channel] = Field(min_length=1, max_length=MAX_CHANNELS)
    sources: dict[str, Source] = Field(default_factory=dict)
    lines: dict[str, Line] = Field(default_factory=dict)
    trees: dict[str, Trees] = Field(default_factory=dict)
    events: tuple[Event, ...] = ()
    commands: tuple[Command, ...] = ()

    @model_validator(mode="after")
    def _references_exist(self) -> Self:
        used = {f"channels.{name}.formula": f.inputs for name, f in self.formulas.items()}
        used |= {f"channels.{name}.derive": list(each.of) for name, each in self.derived.items()}
        used["trees"] = list(self.trees)
        for table, entries in (("events", self.events), ("commands", self.commands)):
            for number, entry in enumerate(entries, 1):
                used[f"{table} no. {number}"] = list(getattr(entry, "channels", ()))
        for place, names in used.items():
            if unknown := [name for name in names if name not in self.channels]:
                raise ValueError(f'{place}: there is no channel "{unknown[0]}"')
        for name, derive in self.derived.items():
            if any(self.calculated_from[each] & self.derived.keys() for each in derive.of):
                raise ValueError(f"channels.{name}.derive: a derived channel has no raw readings")
        if others := [name for name in self.trees if not self.channels[name].is_response]:
            raise ValueError(f"trees.{others[0]}: only a response has trees")
        for number, command in enumerate(self.commands, 1):
            if command.at is None and command.action in ("acknowledge", "dismiss", "undo"):
                raise ValueError(f"commands no. {number}: give the time of this command as `at`")
        timed = {name for name, each in self.sources.items() if each.delay or not each.layout}
        if idle := timed - {channel.source for channel in self.channels.values()}:
            raise ValueError(f"sources.{min(idle)}: no channel names this source")
        return self

    @model_validator(mode="after")
    def _names_are_distinct(self) -> Self:
        former = [name for channel in self.channels.values() for name in channel.formerly]
        if twice := [name for name, uses in Counter([*self.channels, *former]).items() if uses > 1]:
            raise ValueError(f'formerly: "{twice[0]}" can be the name of only one channel')
        return self

    @cached_property
    def renamed(self) -> dict[str, str]:
        """Each former name, with the channel's present one."""
        return {old: name for name, channel in self.channels.items() for old in channel.formerly}

    def changed(self, **fields: object) -> Self:
        """Unlike `model_copy`, without what was worked out from the old fields."""
        return self.model_validate({key: getattr(self, key) for key in Site.model_fields} | fields)

    def label(self, name: str) -> str:
        """What to call a channel, which may no longer be in the file."""
        return self.channels[name].label or name if name in self.channels else name

    @cached_property
    def names(self) -> list[str]:
        return list(self.channels)

    @cached_property
    def index(self) -> dict[str, int]:
        """Each channel's position in the site file, by which the monitor's arrays are ordered."""
        return {name: index for index, name in enumerate(self.channels)}

    @cached_property
    def measured(self) -> frozenset[str]:
        """The channels that loggers send."""
        return frozenset(name for name, c in self.channels.items() if not (c.formula or c.derive))

    def indices(self, *kinds: str) -> list[int]:
        return [index for index, c in enumerate(self.channels.values()) if c.kind in kinds]

    @cached_property
    def formulas(self) -> dict[str, Formula]:
        """The calculated channels, each after those that it uses."""
        parsed = {name: Formula(c.formula) for name, c in self.channels.items() if c.formula}
        try:
            order = TopologicalSorter({name: f.inputs for name, f in parsed.items()}).static_order()
            return {name: parsed[name] for name in order if name in parsed}
        except CycleError as error:
            raise ValueError(f"formulas use each other: {' → '.join(error.args[1])}") from None

    @cached_property
    def derived(self) -> dict[str, Derive]:
        return {name: c.derive for name, c in self.channels.items() if c.derive}

    @cached_property
    def rests_on(self) -> dict[str, set[str]]:
        """Each channel with all that its values come from. Overlapping ones are related."""
        found = {name: set(own) for name, own in self.calculated_from.items()}
        for own in found.values():
            for name in own & self.derived.keys():
                own.update(*(self.calculated_from[each] for each in self.derived[name].of))
        return found

    @cached_property
    def calculated_from(self) -> dict[str, set[str]]:
        """Each channel with all that its formula uses."""
        found = {name: {name} for name in self.channels}
        for name, formula in self.formulas.items():
            found[name].update(*(found[each] for each in formula.inputs))
        return found

    def __deepcopy__(self, memo: object = None) -> Self:
        return self  # immutable
