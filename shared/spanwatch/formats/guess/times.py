"""Which columns hold a row's time, and which part of it each holds."""

import re

from spanwatch.formats.guess.time_parts import Parts, elapsed_part, further_parts, has_clock
from spanwatch.formats.number_times import is_compact, is_unix
from spanwatch.formats.table import Column, Table, listing, quote, setting
from spanwatch.formats.times import is_clock, is_date
from spanwatch.formats.vocabulary import is_time_name, mentions_time, roles
from spanwatch.formats.zones import is_zone, names_zone
from spanwatch.site.layout import Layout
from spanwatch.site.schema import Site

_CALENDAR = ("year", "month", "day", "day-of-year", "hour", "minute", "second")
# Words for when something other than the measuring was done; and for the ends of a period.
_OTHER_EVENT = re.compile(
    "receiv|creat|upload|insert|updat|modif|install|import|ingest|export|server|calib|^_st"
    "|上传|入库|接收"
)
_PERIOD = re.compile("start|begin|end|stop|from|to$|von|bis")
_HAS_OFFSET = re.compile(r":.*(?:[+-]\d|\dZ|[A-Z]{3})")


def guess_times(table: Table, layout: Layout, site: Site | None) -> Layout:
    """The layout with its time columns and format. Others that repeat the time are ignored."""
    ignored = [table.find(name) for name in layout.ignore]
    usable = [column for column in table.columns if column not in ignored]
    listed = [column for column in usable if site and column.name in site.channels]
    chosen = [table.column(name) for name in layout.time_columns]
    if chosen and layout.time_format:
        parts = dict(zip(layout.time_parts, chosen, strict=False))
    else:
        parts = _date_parts(table, chosen or usable, is_declared=bool(chosen))
        if not layout.time_format:
            parts |= further_parts(table, parts, chosen or usable, [] if chosen else listed)
        if unplaced := [column for column in chosen if column not in parts.values()]:
            cause = f"cannot tell which part of the time it holds; {setting('time_format', '…')}"
            raise table.error(cause, column=unplaced[0])
        parts = dict(sorted(parts.items(), key=lambda p: (chosen or usable).index(p[1])))
    chosen = chosen or list(parts.values())
    rest = [column for column in usable if column not in chosen and column not in listed]
    rest = [column for column in rest if column.name not in (layout.id_columns or ())]
    if layout.time_columns and parts:
        for column in further_parts(table, parts, rest, []).values():
            cause = "it may hold part of the time; add it to time_columns, or "
            raise table.error(cause + setting("ignore", column.name), column=column)
    if len(layout.time_parts if layout.time_format else chosen) not in (0, len(chosen)):
        raise table.error(f"time_format has several parts, so {setting('time_columns', '…')}")

    zone = table.column(layout.zone_column) if layout.zone_column else _zone(table, chosen, rest)
    spare = _spare(table, chosen, [column for column in rest if column is not zone])
    if zone and not layout.zone_column and any(names_zone(f"{c.name} {c.unit}") for c in chosen):
        spare.append(zone)
        zone = None
    guessed = {
        "time_columns": tuple(column.name for column in chosen),
        "time_format": layout.time_format or (None if [*parts] == ["date"] else " ".join(parts)),
        "zone_column": zone.name if zone else None,
        "ignore": (*layout.ignore, *(column.name for column in spare)),
    }
    return layout.model_copy(update=guessed)


def _date_parts(table: Table, columns: list[Column], is_declared: bool) -> Parts:
    """The columns that give the day or, if the lines above give that, the time since."""
    dated = [column for column in columns if column.is_mostly(is_date)]
    # 11.00.00 may be a date or a clock. Beside a date, it is a clock.
    dated = [c for c in dated if not all(map(is_clock, c.sample()))] or dated[:1]
    named = [column for column in columns if is_time_name(column.name)]
    named += [c for c in table.columns[:1] if c in columns and "short time" in roles(c.name)]
    named = columns[:1] if is_declared and not columns[1:] else named
    hinted = [c for c in columns if c in named or mentions_time(c.name)]
    hinted = [c for c in hinted if "since" not in f"{c.name} {c.unit}".lower()]
    numbered = [c for c in hinted if c.is_mostly(lambda t: is_compact(t) or is_unix(t), True)]
    if full := dated + [column for column in numbered if column in named]:
        return {"date": _likeliest(table, full)}
    if calendar := _calendar(columns):
        return calendar
    if numbered := numbered or [c for c in columns if c.is_mostly(is_compact, numbers=True)][:1]:
        return {"date": _likeliest(table, numbered)}
    for column in named + columns[:2]:
        if not column.is_mostly(is_clock) and (part := elapsed_part(column)):
            return {part: column}
    if counts := [column for column in named if not column.is_mostly(is_clock)]:
        return {"date": counts[0]}
    if clocks := named or [column for column in columns if column.is_mostly(is_clock)]:
        return {"clock": clocks[0]}
    headings = listing([column.name for column in table.columns])
    raise table.error(
        f'none of the columns {headings} holds dates; name the times "time", or '
        + setting("time_columns", "COLUMN")
    )


def _calendar(columns: list[Column]) -> Parts:
    year, month, day, ordinal = (
        next((column for column in columns if part in roles(column.name)), None)
        for part in _CALENDAR[:4]
    )
    if year and month and day:
        return {"year": year, "month": month, "day": day}
    return {"year": year, "day-of-year": counted} if year and (counted := ordinal or day) else {}


def _likeliest(table: Table, columns: list[Column]) -> Column:
    """Of several that hold dates, the one that says most surely when a reading was taken."""

    def merit(column: Column) -> tuple[bool, ...]:
        return (
            not _OTHER_EVENT.search(column.name.lower()),
            has_clock(column) or any(":" in cell for cell in column.sample()),
            mentions_time(column.name),
            _has_zone(column),
            is_time_name(column.name),
        )

    if len(columns) == 1:
        return columns[0]
    best = max(map(merit, columns))
    first, *rivals = [column for column in columns if merit(column) == best]
    for rival in rivals:
        is_period = all(_PERIOD.search(column.name.lower()) for column in (first, rival))
        if not is_period and first.sample(numbers=True) != rival.sample(numbers=True):
            either = f"{quote(first.name)} and {quote(rival.name)} hold different times"
            raise table.error(f"{either}; {setting('time_columns', first.name, rival.name)}")
    return first


def _has_zone(column: Column) -> bool:
    """Unix time needs none."""
    return names_zone(f"{column.name} {column.unit}") or column.is_mostly(
        lambda cell: _HAS_OFFSET.search(cell) or (is_unix(cell) and not is_compact(cell)), True
    )


def _zone(table: Table, chosen: list[Column], rest: list[Column]) -> Column | None:
    """By its heading; or by its cells, if it follows the time. A "zone" may be one of the deck."""
    place = max(map(table.columns.index, chosen))
    following = [column for column in table.columns[place + 1 : place + 2] if column in rest]
    for column in [column for column in rest if "zone" in roles(column.name)] + following:
        is_named = "zone" in roles(column.name) and column.name.lower() != "zone"
        if (is_named and column.sample(numbers=True)) or column.is_mostly(is_zone):
            return column
        hours = set(column.sample(numbers=True)) if column.name.lower() == "offset" else set()
        if len(hours) == 1 and re.fullmatch(r"[+-]?(?:[1-9]|1[0-4])", min(hours)):
            cause = f"it may be the offset from UTC; {setting('zone_column', column.name)}"
            raise table.error(f"{cause}. If not, make it a channel or ignore it", column=column)
    return None


def _spare(table: Table, chosen: list[Column], rest: list[Column]) -> list[Column]:
    times = [
        column
        for column in rest
        if is_time_name(column.name) or column.is_mostly(lambda t: is_date(t) or is_clock(t))
    ]
    if times:
        used, others = " ".join(c.name for c in chosen), listing([c.name for c in times])
        table.note(f"times were read from {quote(used)}, and {others} left out")
    if not _calendar(rest):
        return times
    calendar = [column for column in rest if roles(column.name) & {*_CALENDAR}]
    return times + [column for column in calendar if column.is_mostly(str.isdigit, numbers=True)]
