"""What an operator can tell a monitor, directly or in the site file."""

from collections.abc import Container, Mapping
from typing import Annotated, Literal, Self

from pydantic import Field

from spanwatch.common.settings import Moment, Period, Settings


class _Command(Settings):
    at: Moment | None = None  # data time at which it takes effect; None for now
    id: str | None = None  # a name for `undo` to refer to
    by: str = "operator"
    note: str = ""


class _Response(_Command):
    stage: int | None = None  # of the alert as it was shown; refused if it has worsened since


class Acknowledge(_Response):
    """Someone is looking into the alert. It stays open."""

    action: Literal["acknowledge"] = "acknowledge"
    alert: str


class Dismiss(_Response):
    """The alert was false: close it, and learn from its period again."""

    action: Literal["dismiss"] = "dismiss"
    alert: str


class Rebaseline(_Response):
    """Accept how the channels have behaved since `since` as their new normal."""

    action: Literal["rebaseline"] = "rebaseline"
    since: Moment
    channels: tuple[str, ...] = ()  # empty for all
    alerts: tuple[str, ...] | None = None  # to close; by default, the one that `since` points to


class Maintenance(_Response, Period):
    """Learn nothing and raise nothing but red limits from `start` until `end`."""

    action: Literal["maintenance"] = "maintenance"
    alerts: tuple[str, ...] | None = None  # to close; by default, all that began in the period


class Exclude(_Command, Period):
    """Strike out the readings from `start` until `end`: they are kept, but not used."""

    action: Literal["exclude"] = "exclude"

    def renamed(self, names: Mapping[str, str], present: Container[str]) -> Self | None:
        """With the present names of its channels. None if they are all gone."""
        channels = [names.get(name, name) for name in self.channels]
        kept = tuple(name for name in channels if name in present)
        return self.model_copy(update={"channels": kept}) if kept or not channels else None


class Undo(_Command):
    """Take back the command with this id."""

    action: Literal["undo"] = "undo"
    command: str


Command = Annotated[
    Acknowledge | Dismiss | Rebaseline | Maintenance | Exclude | Undo, Field(discriminator="action")
]
