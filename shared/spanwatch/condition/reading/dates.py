"""The dates of inspections, which are often only a month or a year."""

import re
import unicodedata
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from spanwatch.condition.reading import nbi
from spanwatch.formats import ReadOptions
from spanwatch.formats.table import Cells, Column, Table, matches
from spanwatch.formats.times import is_date, read_times

YEAR_ONLY = "\0year only"  # a working column, under a name that no file has

_NO_DATE = r"|n/?a|nan|nat|null|none|unknown|-+"
_YEAR = r"(?:19|20)\d\d(?:[.,]0+)?"
_MONTHS = {
    r"\d{4}-\d\d?": "%Y-%m",
    r"\d\d?/\d{4}": "%m/%Y",
    r"[a-z]{3} \d{4}": "%b %Y",
    r"[a-z]{4,} \d{4}": "%B %Y",
}
_ERAS = {
    "s": 1925,
    "昭和": 1925,
    "h": 1988,
    "平成": 1988,
    "r": 2018,
    "令和": 2018,
}  # year 0 of each
_EASTERN = re.compile(
    rf"(?:(?P<era>{'|'.join(_ERAS)})\.?(?P<nth>\d\d?|元)|(?:fy)?(?P<year>\d{{4}}))"
    r"(?:年度?|[年./-](?P<month>\d\d?)(?:月|[月./-](?P<day>\d\d?)日?)?)?"
)


def read_dates(table: Table, column: Column, options: ReadOptions) -> dict[str, np.ndarray]:
    """The columns `date` and `YEAR_ONLY`. A year stands for its middle, a month for its first."""
    text = column.text()
    if column.name == nbi.DATE_HEADING:
        months = nbi.inspection_months(text.to_pandas())
        return {"date": months, YEAR_ONLY: np.zeros(len(text), bool)}
    dates = np.full(len(text), "NaT", "datetime64[s]")
    text = _respelled(text)
    if (year_only := matches(text, _YEAR)).any():
        years = pc.utf8_slice_codeunits(text.filter(year_only), 0, 4).cast("int64").to_numpy()
        dates[year_only] = (12 * (years - 1970) + 6).astype("datetime64[M]")
    for pattern, layout in _MONTHS.items():
        if (rows := matches(text, pattern)).any():
            dates[rows] = pd.to_datetime(
                text.filter(rows).to_pandas(), format=layout, errors="coerce"
            )
    if (rows := np.isnat(dates) & ~matches(text, _NO_DATE)).any():
        cells = (text if column.is_text else column.cells).filter(rows)
        part = replace(table, lines=table.lines[rows])
        dates[rows] = read_times(part, Column(column.name, cells), options.date_order).clock
    return {"date": dates, YEAR_ONLY: year_only}


def names_a_date(text: str) -> bool:
    """Whether it is a year, a month or a day."""
    plain = _in_figures(text)
    if re.fullmatch(_YEAR, plain) or is_date(plain):
        return True
    months = (pd.to_datetime(plain, format=each, errors="coerce") for each in _MONTHS.values())
    return bool(re.search(_YEAR, plain)) and any(map(pd.notna, months))


def day_for_year(year: int, today: date) -> date:
    """1 July, unless that is still to come this year, where it would hide real inspections."""
    return date(year, 1 if year == today.year and today.month < 7 else 7, 1)


def _respelled(text: Cells) -> Cells:
    if len(distinct := text.unique()) > 100_000:  # these are times of day
        return text
    plain = pa.array(map(_in_figures, distinct.to_pylist()), pa.string())
    return plain.take(pc.index_in(text, distinct))


def _in_figures(text: str) -> str:
    """Japanese eras, fiscal years and East Asian dates as ISO 8601 writes them.

    >>> [_in_figures(each) for each in ("H28", "令和元年5月7日", "FY2020", "2020年3月", "1.2.2020")]
    ['2016', '2019-05-07', '2020', '2020-03', '1.2.2020']
    """
    found = _EASTERN.fullmatch(unicodedata.normalize("NFKC", text).lower().replace(" ", ""))
    if not found or re.fullmatch(r"[\d.,/-]+", text):
        return text
    year = found["year"] or _ERAS[found["era"]] + int(found["nth"].replace("元", "1"))
    return "-".join([str(year), *(n.zfill(2) for n in found.group("month", "day") if n)])
