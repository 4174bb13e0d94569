"""Short messages of one row each, gathered into one table. Most SHM systems publish that way."""

from datetime import datetime
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from spanwatch.formats.merge import Rows
from spanwatch.site.schema import Site
from spanwatch_services.gateway.documented import Time, Value

LONGEST = 10_000  # bytes of a message, which is far below every limit on size
_MOST_CELLS = 500_000


class Row(BaseModel):
    """The documented message, with a single time."""

    model_config = ConfigDict(extra="forbid")
    version: Literal[1] = 1
    time: Time
    values: dict[str, Value] = Field(min_length=1)


def plain_row(data: bytes, site: Site) -> Row | None:
    """None unless it is one, and names its channels exactly as the site file does."""
    try:
        row = Row.model_validate_json(data) if len(data) <= LONGEST else None
    except ValidationError:
        return None
    return row if row and site.measured.issuperset(row.values) else None


class RowRun:
    def __init__(self) -> None:
        self._rows: dict[datetime, dict[str, float | None]] = {}
        self._names: set[str] = set()

    def has_room_for(self, row: Row) -> bool:
        """A second value for a channel and time needs another table, so that both are seen."""
        is_full = len(self._rows) * len(self._names) > _MOST_CELLS
        return not is_full and self._rows.get(row.time, {}).keys().isdisjoint(row.values)

    def add(self, row: Row) -> None:
        self._rows.setdefault(row.time, {}).update(row.values)
        self._names.update(row.values)

    def table(self) -> Rows:
        times, names = sorted(self._rows), sorted(self._names)
        frame = pd.DataFrame([self._rows[time] for time in times], columns=names, dtype=float)
        instants = pd.to_datetime(times, utc=True).tz_localize(None).as_unit("ns")
        return Rows(np.asarray(instants), names, frame.to_numpy())
