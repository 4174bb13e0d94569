"""What `spanwatch init` makes of some files, with enough beside it to check that by eye."""

from datetime import datetime

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field, ValidationError

from spanwatch.common.errors import InputError
from spanwatch.common.settings import Settings
from spanwatch.formats import File, ReadOptions, stream_readings
from spanwatch.monitor.align.calibration import LARGEST, SENTINELS
from spanwatch.site.changes import duration_text
from spanwatch.site.draft import draft_site
from spanwatch.site.file import describe_problem, parse_toml
from spanwatch.site.layout import DateOrder, DecimalMark, Layout, Zone
from spanwatch.site.schema import Channel, Kind
from spanwatch_services.console.editing.sketch import Sketch, sketch
from spanwatch_services.runtime.messages import instants_of

MAX_CHANNELS = 1000
SHOWN_ROWS = 3


class Hints(Settings):
    """What the files do not say themselves."""

    timezone: Zone | None = None
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None
    encoding: str | None = Field(None, max_length=40)
    layout: str = Field("", max_length=20_000, description="Keys of a layout, as lines of TOML")

    def options(self) -> ReadOptions:
        try:
            layout = Layout.model_validate(parse_toml(self.layout, "layout"))
        except ValidationError as error:
            raise InputError(f"layout: {describe_problem(error.errors()[0])}") from None
        given = layout if self.layout.strip() else None
        return ReadOptions(**self.model_dump(exclude={"layout"}), layout=given)


class Column(BaseModel):
    name: str
    kind: Kind
    unit: str
    filled: float  # the share of the rows that have a value
    lowest: float | None  # error codes aside
    highest: float | None
    samples: list[float | None]
    sketch: Sketch


class FirstLook(BaseModel):
    """Of a very large record, the columns' figures are those of a sample."""

    site_file: str
    id: str
    name: str
    timezone: str
    interval: str
    rows: int
    start: datetime
    end: datetime
    sample_times: list[datetime]  # of the first rows that have the most values
    notes: list[str]  # what was set aside or assumed
    guesses: list[str]
    columns: list[Column]


def first_look(files: list[File], hints: Hints) -> FirstLook:
    options = hints.options()
    with stream_readings(files, options=options) as stream:
        if len(stream.names) > MAX_CHANNELS:
            cause = f"the console takes at most {MAX_CHANNELS:,}; use `spanwatch init`"
            raise InputError(f"the files have {len(stream.names):,} channels, and {cause}")
        readings, times = stream.sample(), np.concatenate(list(stream.times()))
    name = files[0].name.replace("\\", "/").rpartition("/")[2].partition(".")[0]
    draft, frame = draft_site(readings, name, options), readings.frame
    start, end = pd.DatetimeIndex(times[[0, -1]], tz="UTC").floor("s")
    instants, bridge = instants_of(frame), draft.site.bridge
    rows = np.sort(np.argsort(-frame.count(axis="columns").to_numpy(), kind="stable")[:SHOWN_ROWS])
    return FirstLook(
        site_file=draft.toml,
        id=bridge.id,
        name=bridge.name,
        timezone=bridge.timezone,
        interval=duration_text(bridge.interval),
        rows=len(times),
        start=start,
        end=end,
        sample_times=list(pd.DatetimeIndex(frame.index[rows]).floor("s")),
        notes=readings.notes,
        guesses=draft.guesses,
        columns=[
            _column(name, channel, instants, frame[name].to_numpy(float), rows)
            for name, channel in draft.site.channels.items()
        ],
    )


def _column(
    name: str, channel: Channel, instants: np.ndarray, values: np.ndarray, rows: np.ndarray
) -> Column:
    is_usable = (np.abs(values) <= LARGEST) & ~np.isin(values, SENTINELS)
    usable, span = values[is_usable], (int(instants[0]), int(instants[-1]))
    return Column(
        name=name,
        kind=channel.kind,
        unit=channel.unit,
        filled=float(is_usable.mean()),
        lowest=float(usable.min()) if len(usable) else None,
        highest=float(usable.max()) if len(usable) else None,
        samples=[float(each) if np.isfinite(each) else None for each in values[rows]],
        sketch=sketch(instants[is_usable], usable, usable, span),
    )
