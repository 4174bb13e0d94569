"""One table, written in any layout, gives the same values or a message that names the cause."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from formats.helpers import read
from spanwatch.common.errors import InputError
from spanwatch.formats import ReadOptions
from spanwatch.site.draft import draft_site
from spanwatch.site.layout import Layout

SENSORS, QUANTITIES = ("east", "west"), ("tilt", "temp")
# The headings, each one's pattern, and the layout that settles any doubt.
TIMES = [
    (["time"], ["%Y-%m-%d %H:%M:%S"], {}),
    (["Zeit"], ["%d.%m.%Y %H.%M.%S"], {"date_order": "day-first"}),
    (["Timestamp"], ["%m/%d/%y %I:%M %p"], {"date_order": "month-first"}),
    (["Date (DD/MM/YYYY)", "Time"], ["%d/%m/%Y", "%H:%M"], {}),
    (["Date", "Time", "AM/PM"], ["%d %b %Y", "%I:%M", "%p"], {}),
    (["日時"], ["%Y年%m月%d日 %H時%M分"], {}),
    (["MESS_DATUM"], ["%Y%m%d%H%M"], {}),
    (["Date", "Time"], ["%Y%m%d", "%-H%M"], {"time_format": "date hhmm"}),
    (["Year", "DOY", "HHMM"], ["%Y", "%-j", "%-H%M"], {}),
    (["Year", "Month", "Day", "Hour", "Minute"], ["%Y", "%-m", "%-d", "%-H", "%-M"], {}),
    (["time"], ["%y%m%d%H%M"], {"time_format": "%y%m%d%H%M"}),
]
CAUSES = "may be day-first or month-first", "cannot tell what time of day", "may be a date or Unix"


@dataclass
class Style:
    time: int
    zone: str
    shape: str
    id_heading: str
    separator: str
    unit: str
    runs: bool
    newest_first: bool


STYLES = st.builds(
    Style,
    st.integers(0, len(TIMES) - 1),
    st.sampled_from(["none", "heading", "line", "column"]),
    st.sampled_from(["wide", "stacked", "id column", "long", "files", "no headings"]),
    st.sampled_from(["node", "Station", "Pfeiler", "测点编号"]),
    st.sampled_from(",;\t"),
    st.sampled_from(["", " mm"]),
    st.booleans(),
    st.booleans(),
)


def value(sensor, quantity, row):
    return 100 * SENSORS.index(sensor) + 10 * QUANTITIES.index(quantity) + row + 0.25


def written(style, moments):
    """The files, and the layout that their writer would declare."""
    headings, patterns, keys = TIMES[style.time]
    headings, keys = list(headings), dict(keys)
    shift = timedelta(hours=0 if style.zone == "none" else 5.5)
    zone = ["+05:30"] * (style.zone == "column")
    headings[-1] += " (UTC+5.5)" * (style.zone == "heading")
    if "time_format" in keys:
        keys["time_columns"] = tuple(headings)
    headings += ["UTC offset"] * len(zone)
    stamps = [[f"{moment + shift:{each}}" for each in patterns] + zone for moment in moments]
    numbered = list(enumerate(stamps))[:: -1 if style.newest_first else 1]

    def cells(sensor, row, quantities=QUANTITIES):
        numbers = (f"{value(sensor, each, row)}{style.unit}" for each in quantities)
        return [each.replace(".", ",") if style.separator == ";" else each for each in numbers]

    def text(head, rows, above=""):
        above += "Time zone: UTC+05:30\n" * (style.zone == "line")
        runs = [rows[: len(rows) // 2], rows[len(rows) // 2 :]] if style.runs and head else [rows]
        return "".join(
            above + "".join(style.separator.join(row) + "\n" for row in head + run) for run in runs
        )

    wide = [stamp + cells("east", row) + cells("west", row) for row, stamp in numbered]
    names = [f"{sensor}_{quantity}" for sensor in SENSORS for quantity in QUANTITIES]
    match style.shape:
        case "wide":
            return [text([headings + names], wide)], keys
        case "no headings":
            return [text([], wide)], keys | {"columns": (*headings, *names)}
        case "stacked":
            groups = [""] * len(headings) + ["east", "", "west", ""]
            return [text([groups, [*headings, *QUANTITIES * 2]], wide)], keys
        case "id column":
            rows = [[*stamp, s, *cells(s, row)] for row, stamp in numbered for s in SENSORS]
            return [text([[*headings, style.id_heading, *QUANTITIES]], rows)], keys
        case "long":
            rows = [
                [*stamp, s, q, *cells(s, row, [q])]
                for row, stamp in numbered
                for s in SENSORS
                for q in QUANTITIES
            ]
            return [text([[*headings, style.id_heading, "parameter", "value"]], rows)], keys
    head = [[*headings, *QUANTITIES]]
    own = {s: [stamp + cells(s, row) for row, stamp in numbered] for s in SENSORS}
    return [text(head, rows, f"Station: {s}\n") for s, rows in own.items()], keys


@settings(max_examples=60)
@given(
    STYLES,
    st.datetimes(datetime(2021, 1, 1), datetime(2029, 1, 1)),
    st.sampled_from([10, 60, 390, 1440, 10_080]),
    st.sampled_from([4, 6, 12]),
)
def test_any_layout_gives_the_same_values_or_names_the_cause(style, start, minutes, rows):
    start = start.replace(second=0, microsecond=0, fold=0)
    moments = [start + timedelta(minutes=minutes * row) for row in range(rows)]
    texts, keys = written(style, moments)
    expected = {
        f"{sensor}_{quantity}": {t: value(sensor, quantity, row) for row, t in enumerate(moments)}
        for sensor in SENSORS
        for quantity in QUANTITIES
    }

    def found(readings):
        return readings.frame.tz_convert(None).to_dict()

    try:
        assert found(read(*texts)) == expected
    except InputError as error:
        causes = ["needs a row of column names"] if "columns" in keys else CAUSES
        assert any(cause in str(error) for cause in causes), error  # noqa: PT017

    options = ReadOptions(layout=Layout(**keys))
    declared = read(*texts, layout=options.layout)
    assert found(declared) == expected
    assert found(read(*texts, site=draft_site(declared, "b", options).site)) == expected
