"""What headings, and the lines above them, state: the zone, date order, start and station."""

import re
from collections.abc import Callable
from datetime import tzinfo
from itertools import pairwise

from spanwatch.formats.options import DateOrder, ReadOptions
from spanwatch.formats.table import Label, Origin, Table, quote, setting
from spanwatch.formats.times import is_clock, is_date
from spanwatch.formats.units import fold
from spanwatch.formats.vocabulary import ZONE_WORD, is_time_name, roles
from spanwatch.formats.zones import zone_in_cell, zone_in_text, zone_named
from spanwatch.site.layout import Layout

Rows = list[list[str]]

CAMPBELL = ("TOA5", "TOACI1")
_DAY, _MONTH, _YEAR = "(?:dd?|tt|jj|gg)", "mm?", "(?:y{2,4}|j{2,4}|a{2,4})"
_ORDERS: dict[DateOrder, tuple[str, ...]] = {
    "month-first": (_MONTH, _DAY, _YEAR),
    "day-first": (_DAY, _MONTH, _YEAR),
    "year-first": (_YEAR, _MONTH, _DAY),
}
_ZONE_LINE = re.compile(
    rf"(?<!local )\b(?P<key>(?:{ZONE_WORD})(?:[ _]offset)?(?: \([^)]*\)(?=:))?"
    r"|(?:utc|gmt)[ _]?offset[^:=\d+-]*?|offset (?:from|to) (?:utc|gmt)[^:=\d+-]*?)"
    r"(?: ?[:=]| (?=[^(]|\((?:utc|gmt)))(?: ?(?P<value>.+))"
    r"|\b(?:time|date|zeit|heure|hora)\w* (?:\w+ ){0,2}(?:in|en|are|is) (?P<plain>(?:utc|gmt).*"
    r"|(?-i:[A-Z]{2,3}[TZ]\b|[A-Z][a-z]+/[A-Z]\w+)|(?:\w+ ){0,2}(?:standard|daylight) time)"
    r"|^(?!.*\d:\d\d.*(?:utc|gmt)).*?\b(?P<bare>(?:utc|gmt) ?[+−-] ?\d.*|\((?:utc|gmt)\))",
    re.IGNORECASE,
)
_START_LINE = re.compile(
    r"\W*(?P<key>(?:[a-z]+[ _])?(?:start|begin|trigger|t0)[a-z /_]*|date(?:[ /]?time)?|datum|time)"
    r"\W+(?P<value>.+)",
    re.IGNORECASE,
)
_HARDWARE = re.compile("serial|sn$|logger|dev|mac|imei|instrument|probe|gateway|host|^name$|^id$")


def with_statements(table: Table, layout: Layout, options: ReadOptions) -> Layout:
    """A file's own word comes after a declared layout, and before the options and the site."""
    columns = [table.column(name) for name in layout.time_columns]
    heading = " ".join(f"{column.name} {column.unit}" for column in columns)
    lines = _lines(table.above)
    stated: dict[str, str | None] = {
        "date_order": layout.date_order or _date_order([heading, *lines]),
        "timezone": layout.timezone or _zone(table, heading, lines, options),
    }
    parts = {*layout.time_parts}
    if parts and not parts & {"date", "year", "spreadsheet"} and "unix" not in min(parts):
        is_elapsed = not parts & {"clock", "hhmm", "hhmmss"}
        if not (start := layout.start or _start(heading, lines, is_elapsed)):
            cause = "the times have no date, and no line above gives their start; "
            raise table.error(cause + setting("start", "2024-01-31T14:30"), column=columns[0])
        stated["start"] = start
    zone = zone_named(stated["timezone"] or options.timezone)
    for column in table.columns if zone.utcoffset(None) is not None else ():
        if "summer" in roles(column.name) and column.name not in layout.ignore:
            cause = "it marks summer time, so name the zone with --timezone, or "
            raise table.error(cause + setting("ignore", column.name), column=column)
    return layout.model_copy(update=stated)


def stated_origin(above: Rows) -> Origin:
    """The station or sensor that these lines name. Failing that, a title may be its name."""
    for first, *cells in filter(None, above):
        if first in CAMPBELL and cells:
            serial = [Label("serial", cell, is_sure=False) for cell in cells[2:3]]
            return Label("station", cells[0], is_sure=True), *serial
    labels = {label.key: label for row in _rows(above) for label in _labels_in(row)}
    titles = [row[0].strip("# ") for row in _rows(above) if len(row) == 1 and len(row[0]) < 60]
    titles = [title for title in titles if re.fullmatch(r"\w[^=]*", title)][-1:]
    return tuple(labels.values())[:3] or tuple(Label("title", t, is_sure=False) for t in titles)


def label_for(heading: str, text: str) -> Label:
    """A logger may be replaced, and a remark may change, while the sensor stays the same."""
    key = re.sub(r"[\W_]", "", fold(heading))
    return Label(key, text, bool(roles(heading) & {"key", "place"}) and not _HARDWARE.search(key))


def check_asides(table: Table) -> None:
    """A line among the rows must not start another table, sensor or zone unseen."""
    for line, cells in () if table.lenient else table.asides.items():
        row = _rows([cells])
        news = [each for each in _labels_in(row[0]) if each not in table.origin] if row else []
        words = [cell for cell in cells if cell and not re.match(r"\W*\d", cell)]
        if len(words) == sum(map(bool, cells)) > 1 and any(map(is_time_name, words)):
            cause = "may start a table with other columns; split the file there"
            raise table.error_at(line, f"{quote(' '.join(words))} {cause}")
        if news or any(map(_ZONE_LINE.search, _lines(row))):
            raise table.error_at(
                line,
                f"{quote(' '.join(row[0]))} may name another sensor or zone; repeat the headings "
                "below it, or split the file there",
            )


def _rows(rows: Rows) -> Rows:
    """The filled cells of each row. A row of names over one of values gives a row for each pair."""
    found: Rows = []
    for row, below in pairwise([*rows, []]):
        is_names = sum(map(bool, row)) > 2 and not re.search(r"[\d:=]", "".join(row))
        pairs = zip(row, below, strict=True) if is_names and len(row) == len(below) else [row]
        found += [filled for each in pairs if (filled := [cell for cell in each if cell])]
    return found


def _lines(rows: Rows) -> list[str]:
    return [" ".join(row)[:300] for row in _rows(rows)]


def _labels_in(row: list[str]) -> list[Label]:
    """As in `Station: A`, `Station,A` or `Sensor A`."""
    pairs = [re.split(r" ?[:=：] ?", cell, maxsplit=1) for cell in row[:10]]
    pairs = [pair for pair in pairs if len(pair) == 2 and pair[1]]
    pairs = pairs or [row[:2] if row[1:] else row[0].rsplit(" ", 1)]
    named = (pair for pair in pairs if len(pair) == 2 and roles(pair[0]) & {"key", "place"})
    return [label_for(key, text) for key, text in named if len(text) < 60]


def _date_order(lines: list[str]) -> DateOrder | None:
    for line in lines:
        for order, fields in _ORDERS.items():
            if re.search(rf"(?<![a-z]){'[./-]'.join(fields)}(?![a-z])", line, re.IGNORECASE):
                return order
    return None


def _zone(table: Table, heading: str, lines: list[str], options: ReadOptions) -> str | None:
    given, notes = zone_named(options.timezone), list[str]()
    try:
        zone = zone_in_text(heading, given, notes)
        stated = [] if zone else [each for line in lines if (each := _zone_in_line(line, given))]
    except ValueError as error:
        raise table.error(str(error)) from None
    names = list(dict.fromkeys(str(each).removesuffix("+00:00") for each in stated))
    if len(names) > 1:
        cause = f"the lines above the table give the zones {' and '.join(names)}; "
        raise table.error(cause + setting("timezone", *names))
    if names and names[0] != str(given):
        notes.append(f"times were read as {names[0]}, which a line above the table states")
    for note in notes:
        table.note(note)
    return str(zone) if zone else next(iter(names), None)


def _zone_in_line(line: str, given: tzinfo) -> tzinfo | None:
    if not (found := _ZONE_LINE.search(line)):
        return None
    if found["value"]:
        return zone_in_cell(found["value"], found["key"], given)
    return zone_in_text(found["plain"] or found["bare"], given, [])


def _start(heading: str, lines: list[str], needs_clock: bool) -> str | None:
    """The lines may give the date and the time of day apart. Two that differ give nothing."""
    if since := re.search(r"since ([^)\]]+)", heading, re.IGNORECASE):
        return since[1].strip() if is_date(since[1].strip()) else None
    found = [each for line in lines if (each := _START_LINE.fullmatch(line))]
    starts = [each for each in found if re.search("start|begin|trigger|t0", each["key"].lower())]

    def sole(test: Callable[[str], bool]) -> str | None:
        fitting = ({e["value"] for e in some if test(e["value"])} for some in (starts, found))
        values = next(filter(None, fitting), set())
        return min(values) if len(values) == 1 else None

    date, clock = sole(lambda text: is_date(text) and not is_clock(text)), sole(is_clock)
    if not date or ":" in date:
        return date
    return f"{date} {clock}" if clock else None if needs_clock else date
