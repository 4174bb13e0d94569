"""The habits of FHWA's National Bridge Inventory files, delimited or of fixed width."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spanwatch.condition.reading.headings import simplify
from spanwatch.formats.headings import split_line
from spanwatch.formats.table import Column, Table, matches

DATE_HEADING = "DATE_OF_INSPECT_090"
QUANTITIES = {
    "ADT_029": "daily_traffic",
    "PERCENT_ADT_TRUCK_109": "truck_percent",
    "STRUCTURE_LEN_MT_049": "length_m",
    "MAX_SPAN_LEN_MT_048": "longest_span_m",
    "DECK_WIDTH_MT_052": "width_m",
    "DEGREES_SKEW_034": "skew",
    "DETOUR_KILOS_019": "detour_km",
}
CODES = {
    "STRUCTURE_KIND_043A": "material",
    "STRUCTURE_TYPE_043B": "design",
    "DECK_STRUCTURE_TYPE_107": "deck_type",
    "OWNER_022": "owner",
    "FUNCTIONAL_CLASS_026": "road_class",
}

# The first and last character of each item that is read, from FHWA's "NBI Record Format".
_POSITIONS = {
    "STATE_CODE_001": (1, 3),
    "STRUCTURE_NUMBER_008": (4, 18),
    "FACILITY_CARRIED_007": (63, 80),
    "DETOUR_KILOS_019": (147, 149),
    "OWNER_022": (153, 154),
    "FUNCTIONAL_CLASS_026": (155, 156),
    "YEAR_BUILT_027": (157, 160),
    "ADT_029": (165, 170),
    "DEGREES_SKEW_034": (181, 182),
    "STRUCTURE_KIND_043A": (202, 202),
    "STRUCTURE_TYPE_043B": (203, 204),
    "MAX_SPAN_LEN_MT_048": (218, 222),
    "STRUCTURE_LEN_MT_049": (223, 228),
    "DECK_WIDTH_MT_052": (239, 242),
    "DECK_COND_058": (259, 259),
    "SUPERSTRUCTURE_COND_059": (260, 260),
    "SUBSTRUCTURE_COND_060": (261, 261),
    "CULVERT_COND_062": (263, 263),
    DATE_HEADING: (287, 290),
    "INSPECT_FREQ_MONTHS_091": (291, 292),
    "DECK_STRUCTURE_TYPE_107": (366, 366),
    "PERCENT_ADT_TRUCK_109": (370, 371),
}
_RATED_RECORD = r"\d{3}.{15}1.{239}[0-9N ]{5}.{23}(?:[01 ]\d{3}| {4}).{0,155}\s*"
_UNRATED_RECORD = r"\d{3}.{15}[2A-Z].*"  # of a route under a structure
_FIRST_RECORDS = re.compile(rf"(?:\s*{_UNRATED_RECORD}\n){{0,20}}\s*{_RATED_RECORD}$", re.MULTILINE)

_QUOTED = re.compile(r"(?<=,)'.*?'(?=,|$)")
_FIRST_TEXT, _LAST_TEXT = "FEATURES_DESC_006A", "LOCATION_009"
_ITEMS = {
    simplify(item): item for item in (DATE_HEADING, *QUANTITIES, *CODES, _FIRST_TEXT, _LAST_TEXT)
}


def as_published(heading: str) -> str:
    """An item's heading as FHWA spells it; any other as it is."""
    return _ITEMS.get(simplify(heading), heading)


def as_plain_csv(text: str, headings: list[str]) -> str:
    """The text without the commas in its descriptions, whose apostrophes CSV does not read."""
    return "\n".join(_mend(line, headings) for line in text.split("\n"))


def is_fixed_width(text: str) -> bool:
    return bool(_FIRST_RECORDS.match(text[:20_000]))


def read_fixed_width(name: str, text: str) -> Table:
    """Undelimited records, under the headings of the delimited files."""
    records = pa.array(text.rstrip("\x1a\n").split("\n"), pa.string())
    columns = []
    for item, (first, last) in _POSITIONS.items():
        cells = pc.utf8_slice_codeunits(records, first - 1, last)
        if "_MT_" in item:  # tenths of a metre
            cells = pc.replace_substring_regex(cells, r"(\d)$", r".\1")
        columns.append(Column(item, cells))
    table = Table(name, columns, np.arange(len(records)) + 1, decimal="point")
    is_rated = matches(records, _RATED_RECORD)
    if (wrong := ~is_rated & ~matches(records, rf"\s*|{_UNRATED_RECORD}")).any():
        cause = "it is cut short, or its items are not at the places of a fixed-width NBI record"
        raise table.error(cause, int(wrong.argmax()))
    table.keep(is_rated)
    return table


def inspection_months(texts: pd.Series) -> np.ndarray:
    """Item 90, MMYY without its leading zero, as the first of that month."""
    digits = texts.str.replace("[.,]00?$|[ .,'\xa0\u202f]", "", regex=True)
    month, year = np.divmod(
        digits.where(digits.str.fullmatch("[0-9]{3,4}"), "0").to_numpy(int), 100
    )
    months = 12 * np.where(year >= 70, year - 70, year + 30) + month - 1
    dates = months.astype("datetime64[M]").astype("datetime64[s]")
    return np.where((month >= 1) & (month <= 12), dates, np.datetime64("NaT"))


def _mend(line: str, headings: list[str]) -> str:
    width = len(headings)
    if (len(split_line(line, ",")) if '"' in line else line.count(",") + 1) <= width:
        return line
    line = _QUOTED.sub(lambda text: text[0].replace(",", " "), line.replace('"', ""))
    cells = line.split(",")
    if (extra := len(cells) - width) > 0 and {_FIRST_TEXT, _LAST_TEXT} <= set(headings):
        # An apostrophe next to a comma leaves no way to tell the descriptions apart.
        first, last = headings.index(_FIRST_TEXT), headings.index(_LAST_TEXT)
        cells[first : last + extra + 1] = [""] * (last - first + 1)
    return ",".join(cells)
