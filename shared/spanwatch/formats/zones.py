"""Local times to UTC, through the changes to and from summer time."""

import re
from datetime import timedelta, tzinfo

import numpy as np
import pandas as pd

from spanwatch.formats.table import Column, Table
from spanwatch.formats.times import Times, duration
from spanwatch.settings import parse_zone


def heading_zone(column: Column) -> tzinfo | None:
    """The zone in a time column's heading or unit, such as "Date Time, GMT+01:00"."""
    pattern = r"(?<![a-z])(?:UTC|GMT)(?![a-z]) ?([+-][01]?\d(?::?[0-5]\d)?)?"
    stated = re.search(pattern, f"{column.name} {column.unit}".replace("−", "-"), re.IGNORECASE)
    return parse_zone(stated[1] or "UTC") if stated else None


def to_utc(table: Table, times: Times, zone: tzinfo, series: np.ndarray) -> np.ndarray:
    """Each row's instant. `series` tells apart the channels that take turns in a long table."""
    offset = times.offset.copy()
    # Years far from ours come from a broken clock, and are set aside later.
    plausible = (times.clock > np.datetime64("1900")) & (times.clock < np.datetime64("2200"))
    rows = np.flatnonzero(np.isnan(offset) & plausible)
    clock = pd.DatetimeIndex(times.clock[rows])

    def offsets(summer: bool) -> np.ndarray:
        instants = clock.tz_localize(zone, ambiguous=np.full(len(rows), summer), nonexistent="NaT")
        return (clock - instants.tz_convert(None)).total_seconds().to_numpy()

    earlier, later = offsets(summer=True), offsets(summer=False)
    if (skipped := np.isnan(earlier)).any():
        first = int(skipped.argmax())
        raise table.error(
            f"{clock[first]} does not exist in {zone}, where the clocks went forward. "
            + _fixed_offset_advice(clock[first], zone),
            rows[first],
        )
    offset[rows] = earlier

    twice = pd.DataFrame({"clock": clock, "series": series[rows]})[earlier != later]
    if len(clock) and clock[0] > clock[-1] and (clock[1:] < clock[:-1]).mean() > 0.5:
        twice = twice[::-1]  # the newest row comes first
    for _, hour in twice.groupby([twice["series"], twice["clock"].dt.date]):
        second = hour.index[_second_pass(hour["clock"])]
        offset[rows[second]] = later[second]
        if second.empty:
            night = hour["clock"].iloc[0]
            table.note(
                f"the hour that {zone} repeats on {night:%Y-%m-%d} appears only once, and was "
                f"taken as summer time. {_fixed_offset_advice(night, zone)}"
            )
    return times.clock - duration(np.nan_to_num(offset))


def _second_pass(clock: pd.Series) -> np.ndarray:
    """Which readings in the repeated hour were taken after the clocks went back."""
    gone_back = (clock.diff() <= timedelta(0)).cummax()
    return (clock.duplicated() | (gone_back & ~clock.duplicated(keep=False))).to_numpy()


def _fixed_offset_advice(moment: pd.Timestamp, zone: tzinfo) -> str:
    winter = min(
        (moment.to_pydatetime().replace(month=month, day=1, tzinfo=zone) for month in (1, 7)),
        key=lambda day: day.utcoffset() or timedelta(0),
    )
    return (
        "If the logger ignores summer time, set a fixed offset: "
        f'timezone = "{winter.isoformat()[-6:]}" under [bridge], or --timezone'
    )
