"""What came of reading a message or a file: for the models, for the limits alone, and neither."""

from dataclasses import dataclass, field

import pandas as pd

from spanwatch.common.errors import InputError
from spanwatch.formats.doubts import Cause, Doubted, later_values
from spanwatch.formats.merge import Merger, Rows
from spanwatch.site.schema import Site
from spanwatch_services.runtime.messages import Readings, Rejected

MAX_KEPT = 65_536  # characters of a rejected row or message


@dataclass
class Parsed:
    frame: pd.DataFrame = field(default_factory=pd.DataFrame)  # on distinct, rising UTC times
    rejected: list[Rejected] = field(default_factory=list)
    doubted: list[Doubted] = field(default_factory=list)

    def all_in_doubt(self, cause: Cause) -> list[Doubted]:
        return [Doubted(self.frame, cause), *self.doubted]


class Unusable(InputError):
    """None of it can go to the models, though some values could be read."""

    def __init__(self, reason: str, doubted: list[Doubted]) -> None:
        super().__init__(reason)
        self.doubted = doubted


def rejection(source: str, reason: str, content: str | bytes = "") -> Rejected:
    kept = content[:MAX_KEPT]
    text = kept if isinstance(kept, str) else kept.decode(errors="replace")
    return Rejected(source=_encodable(source), reason=_encodable(reason), content=_encodable(text))


def refusal(source: str, error: Exception, content: str | bytes = "") -> Parsed:
    """What is kept of input that could not be used."""
    reason = str(error) if isinstance(error, InputError | OSError) else f"{source}: {error!r}"
    doubted = error.doubted if isinstance(error, Unusable) else []
    return Parsed(rejected=[rejection(source, reason, content)], doubted=doubted)


def rows_of(readings: Readings) -> Rows:
    return Rows(readings.instants.view("M8[ns]"), readings.channels, readings.grid)


def merged(parts: list[Rows], site: Site) -> Parsed:
    """The first value for a channel and time stands. Any that differs from it is in doubt."""
    if not (parts := [part for part in parts if part.values.size]):
        return Parsed()
    merger = Merger(list(dict.fromkeys(name for part in parts for name in part.names)))
    frames = list(merger.frames(parts))
    later = later_values(parts, site) if merger.conflicts else ()
    frame = pd.concat(frames) if frames[1:] else frames[0]
    return Parsed(frame, doubted=[Doubted(each, "repeat") for each in later])


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
