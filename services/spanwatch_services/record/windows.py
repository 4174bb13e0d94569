"""A minute of the fast readings at each alert's onset and raising, kept for good."""

import re
from collections.abc import Iterable
from itertools import islice
from urllib.parse import quote

import numpy as np

from spanwatch.alerts import Alert
from spanwatch.common.grid import Grid, to_instant
from spanwatch.monitor.align.table import Table
from spanwatch.site.schema import Site
from spanwatch_services.record.record import Record
from spanwatch_services.record.tables import from_parquet, overlaid, to_parquet
from spanwatch_services.record.thinning import fast_columns
from spanwatch_services.runtime.place import Place

REACH = 30 * 10**9  # nanoseconds to either side
_SEARCHED = 16  # pieces of a step, for its largest swing
_WINDOW = re.compile(r"window-.+\.parquet")


def kept_window(place: str, alert: Alert) -> Table | None:
    try:
        return from_parquet(Place(place).read(_name(alert)))
    except FileNotFoundError:
        return None


def keep_windows(place: str, record: Record, site: Site, alerts: Iterable[Alert]) -> None:
    """Of those alerts that have none yet, once the readings have gone past them."""
    files, newest = Place(place), max(record.head.newest.values(), default=0)
    kept = set(files.names(_WINDOW))
    for alert in alerts:
        is_over = alert.cleared or to_instant(alert.raised) + REACH <= newest
        if is_over and _name(alert) not in kept and (table := window_in(record, site, alert)):
            files.write(_name(alert), to_parquet(table))


def _name(alert: Alert) -> str:
    return f"window-{quote(alert.id, safe='')}.parquet"


def window_in(record: Record, site: Site, alert: Alert) -> Table | None:
    """Every fast channel is kept, as the others show what happened to the one."""
    onset, raised = to_instant(alert.onset), to_instant(alert.raised)
    centres: list[int | None] = [onset, raised]
    if alert.category != "limit" or alert.channels[0] not in site.measured:
        grid, inputs = record.grid(site), site.rests_on.get(alert.channels[0], set())
        steps = {grid.step_of(onset), grid.step_of(max(raised - 1, onset))}
        centres = [_largest_swing(record, grid, step, inputs) for step in steps]
    parts = [_fast(record.read(at - REACH, at + REACH)) for at in centres if at is not None]
    table = overlaid([each for each in parts if each.names])
    return table if table.names else None


def _largest_swing(record: Record, grid: Grid, step: int, wanted: set[str]) -> int | None:
    """Its instant, in the wanted channels if any is fast."""
    found = []
    for piece in islice(record.pieces(grid.instant(step), grid.instant(step + 1)), _SEARCHED):
        table = _fast(piece)
        table = table if wanted.isdisjoint(table.names) else table.columns(sorted(wanted))
        if table.names:
            swings = np.nanmax(abs(table.values - np.nanmean(table.values, axis=0)), 1, initial=0)
            found.append((swings.max(), int(table.instants[swings.argmax()])))
    return max(found)[1] if found else None


def _fast(table: Table) -> Table:
    table = table.columns(fast_columns(table))
    values = (
        table.values
        if table.weights is None
        else np.where(table.weights == 1, table.values, np.nan)
    )
    return Table(table.instants, table.names, values).rows(~np.isnan(values).all(axis=1))
