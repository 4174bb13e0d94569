"""What a bridge's log holds: everything that its monitor is ever told, in order."""

import hashlib
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from typing import Annotated, Literal, Self, TypeVar

import numpy as np
import pandas as pd
from isal import isal_zlib as zlib  # the same format, four times as fast
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from spanwatch.commands import Command
from spanwatch.common.errors import InputError
from spanwatch.monitor.align.table import Table
from spanwatch.monitor.ledger.decisions import Decision, Undoable
from spanwatch.site.changes import Change
from spanwatch.site.schema import Site

MAX_UNPACKED = 64_000_000  # bytes of one message
Unpacked = TypeVar("Unpacked")


class Versioned(BaseModel):
    """Travels as JSON, with arrays as base64."""

    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")
    version: Literal[1] = 1


class Correction(BaseModel):
    """Says that readings take the place of stored ones. Its parts share the id, for `undo`."""

    id: str
    by: str
    note: str = ""
    survey: str = ""  # what a person typed in, in words, if that is where they came from


class Readings(Versioned):
    """Raw values at distinct, rising times. A channel that is not named has not reported yet."""

    kind: Literal["readings"] = "readings"
    channels: tuple[str, ...]
    times: bytes  # little-endian int64: nanoseconds since 1970, UTC
    values: bytes  # little-endian float64, row by row
    correction: Correction | None = None

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, correction: Correction | None = None) -> Self:
        return cls(
            channels=tuple(frame.columns.tolist()),
            times=instants_of(frame).astype("<i8").tobytes(),
            values=frame.to_numpy("<f8").tobytes(),
            correction=correction,
        )

    @property
    def instants(self) -> np.ndarray:
        return np.frombuffer(self.times, "<i8")

    @property
    def grid(self) -> np.ndarray:
        return np.frombuffer(self.values, "<f8").reshape(-1, len(self.channels))

    def table(self) -> Table:
        return Table(self.instants, self.channels, self.grid)

    def frame(self) -> pd.DataFrame:
        return frame_of(self.instants, self.channels, self.grid)


class Unmodelled(Versioned):
    """Readings that are held back, refused or set aside, and must still meet their limits."""

    kind: Literal["unmodelled"] = "unmodelled"
    readings: Readings  # whose times may repeat
    doubt: str = ""  # completes "This reading is in doubt: …"; empty if they are only delayed


class Tick(Versioned):
    """The time of day, so that silence is noticed."""

    kind: Literal["tick"] = "tick"
    now: datetime


class CommandMessage(Versioned):
    """An operator's command, with the alerts that they chose. The first release gave none."""

    kind: Literal["order"] = "order"
    command: Command
    time: datetime | None = None
    alerts: dict[str, int] = Field(default_factory=dict)
    undoes: Undoable | None = None

    @property
    def decision(self) -> Decision | None:
        fields = {name: getattr(self, name) for name in Decision.model_fields}
        return Decision(**fields) if self.time else None


class Edit(BaseModel):
    """What a person changed in a site file, by way of the console."""

    id: str
    by: str
    note: str = ""
    detail: str
    changes: tuple[Change, ...] = ()  # none, if the file is new
    undoes: str | None = None  # the id of an earlier edit


class SiteChange(Versioned):
    """The site file as it now stands. Every log starts with one."""

    kind: Literal["site"] = "site"
    site: Site
    edit: Edit | None = None


class Rebuild(Versioned):
    """Judge the whole record again."""

    kind: Literal["rebuild"] = "rebuild"
    site: Site
    by: str
    note: str = ""


class Rejected(Versioned):
    """Input that could not be used, or a remark on how it was read."""

    kind: Literal["rejected"] = "rejected"
    source: str
    reason: str
    content: str = ""


class Disputed(Versioned):
    """The channels that have lately refused a series, each with some of those that fit it."""

    kind: Literal["disputed"] = "disputed"
    rivals: dict[str, tuple[str, ...]]


Message = Readings | Unmodelled | Tick | CommandMessage | SiteChange | Rebuild | Rejected | Disputed
_MESSAGE: TypeAdapter[Message] = TypeAdapter(Annotated[Message, Field(discriminator="kind")])


def encode(message: Versioned) -> bytes:
    return zlib.compress(message.model_dump_json().encode(), level=1)


def decode(data: bytes) -> Message:
    return unpack(data, _MESSAGE.validate_json)


def unpack(data: bytes, validate: Callable[[bytes], Unpacked]) -> Unpacked:
    try:
        return validate(zlib.decompressobj().decompress(data, MAX_UNPACKED))
    except (zlib.error, ValidationError):  # type: ignore[misc]  # its stub is wrong
        raise InputError("the message is damaged, or was written by a later release") from None


def identity(message: Message, encoded: bytes) -> bytes | None:
    """The same for a message that is sent again. None for those that may rightly recur."""
    if isinstance(message, CommandMessage) and message.command.id:
        return hashlib.sha256(message.command.id.encode()).digest()[:16]
    if isinstance(message, Readings) and message.correction:
        return None
    if isinstance(message, Readings | Unmodelled | Rejected):
        return hashlib.sha256(encoded).digest()[:16]
    return None


def is_current(seconds: float, now: float, site: Site) -> bool:
    """Whether a reading from this time is news rather than history."""
    return seconds >= oldest_current(now, site)


def oldest_current(now: float, site: Site) -> float:
    return now - max(timedelta(hours=1), 2 * site.bridge.interval).total_seconds()


def instants_of(frame: pd.DataFrame) -> np.ndarray:
    return pd.DatetimeIndex(frame.index).to_numpy("datetime64[ns]").view(np.int64)


def frame_of(instants: np.ndarray, channels: Iterable[str], values: np.ndarray) -> pd.DataFrame:
    index = pd.DatetimeIndex(instants.view("M8[ns]"), tz="UTC", name="time")
    return pd.DataFrame(values, index, list(channels))
