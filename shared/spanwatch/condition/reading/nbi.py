"""The habits of FHWA's delimited National Bridge Inventory files."""

import re

import numpy as np
import pandas as pd

from spanwatch.condition.reading.headings import simplify
from spanwatch.formats.headings import split_line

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
