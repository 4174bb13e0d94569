"""What came of reading a message or a file: for the models, for the limits alone, and neither."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from spanwatch.common.errors import InputError
from spanwatch.formats.doubts import Cause, Doubted, later_values
from spanwatch.formats.merge import Merger, Rows
from spanwatch.formats.unknown import MAX_UNKNOWN
from spanwatch.site.schema import Site
from spanwatch_services.gateway.sizes import MAX_CELLS
from spanwatch_services.runtime.messages import Readings, Rejected

MAX_KEPT = 65_536  # characters of a rejected row or message


@dataclass
class Parsed:
    frame: pd.DataFrame = field(default_factory=pd.DataFrame)  # on distinct, rising UTC times
    rejected: list[Rejected] = field(default_factory=list)
    doubted: list[Doubted] = field(default_factory=list)
    unknown: pd.DataFrame = field(default_factory=pd.DataFrame)  # columns that the site file lacks

    @property
    def is_only_kept(self) -> bool:
        """Whether its sole fault is that the site file has none of its columns yet."""
        is_lost = any(each.content for each in self.rejected)
        return bool(self.unknown.size) and not (self.frame.size or is_lost)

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
    return Rejected(source=encodable(source), reason=encodable(reason), content=encodable(text))


def refusal(source: str, error: Exception, content: str | bytes = "") -> Parsed:
    """What is kept of input that could not be used."""
    reason = str(error) if isinstance(error, InputError | OSError) else f"{source}: {error!r}"
    doubted = error.doubted if isinstance(error, Unusable) else []
    return Parsed(rejected=[rejection(source, reason, content)], doubted=doubted)


def rows_of(readings: Readings) -> Rows:
    return Rows(readings.instants.view("M8[ns]"), readings.channels, readings.grid)


def merged(parts: list[Rows], site: Site) -> Parsed:
    """The first value for a channel and time stands. Any that differs from it is in doubt."""
    names = dict.fromkeys(name for part in parts if part.values.size for name in part.names)
    merger = Merger([name for name in names if name in site.channels])
    parsed = Parsed(_frame(parts, merger))
    if merger.conflicts:
        parsed.doubted = [Doubted(each, "repeat") for each in later_values(parts, site)]
    if unknown := [name for name in names if name not in site.channels][:MAX_UNKNOWN]:
        times = [part.times for part in parts if not set(unknown).isdisjoint(part.names)]
        room = MAX_CELLS // len(np.unique(np.concatenate(times)))
        parsed.unknown = _frame(parts, Merger(unknown[:room])).dropna(how="all")
    return parsed


def _frame(parts: list[Rows], merger: Merger) -> pd.DataFrame:
    names = set(merger.names)
    if not (parts := [own for part in parts if (own := part.only(names)).values.size]):
        return pd.DataFrame()
    frames = list(merger.frames(parts))
    return pd.concat(frames) if frames[1:] else frames[0]


def encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
