"""What the first rows of delimited text show of its cells, so that pyarrow can convert the rest.

A wrong guess costs only time: a piece that does not fit is read again, as text.
"""

import re
from dataclasses import dataclass, field
from typing import ClassVar

import pyarrow as pa

from spanwatch.formats.headings import Headings, shape
from spanwatch.formats.options import DecimalMark
from spanwatch.formats.times import is_date
from spanwatch.formats.units import fold
from spanwatch.formats.vocabulary import has_role

# These match a column's cells, each followed by a line end.
_NUMBERS = re.compile(r"(?:[-+\d.,e'’ \n]++|nan|inf|n/?a|null|#n/a)*+", re.IGNORECASE)
_ISO = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?"
_TIMES = {
    re.compile(rf"(?:{_ISO}\n)++"): pa.timestamp("us"),
    re.compile(rf"(?:{_ISO}(?:Z|[+-]\d\d:\d\d)\n)++"): pa.timestamp("us", "UTC"),
}
# A number whose mark cannot be one of thousands.
_DECISIVE = re.compile(
    r"^[+-]?(?![1-9]\d{0,2}[.,]\d{3}$)\d*[.,]\d+(?:[eE][+-]?\d+)?$", re.MULTILINE
)


@dataclass(frozen=True)
class CellTypes:
    columns: dict[int, pa.DataType] = field(default_factory=dict)  # the others are text
    decimal: DecimalMark | None = None  # if it is beyond doubt
    missing: ClassVar = ["", "NA", "N/A", "n/a", "#N/A", "null", "NULL"]


def guess_types(
    layout: Headings, decimal: DecimalMark | None, declared: tuple[str, ...]
) -> CellTypes:
    """The `declared` columns, as others that may be times or ids, are never made numbers."""
    named = {name for name in layout.names if has_role(name) or fold(name) in map(fold, declared)}
    times, numbers = {}, {}
    rows = [row for row in layout.head[layout.skip :] if len(row) == layout.width and shape(row)]
    for index, cells in enumerate(zip(*rows, strict=True)):
        joined = "\n".join(cells) + "\n"
        if is_date(cells[0]):
            if kind := next(
                (kind for form, kind in _TIMES.items() if form.fullmatch(joined)), None
            ):
                times[index] = kind
        elif _NUMBERS.fullmatch(joined) and "".join(layout.names[index : index + 1]) not in named:
            numbers[index] = joined

    written = "".join(numbers.values())
    has_comma, has_point = "," in written, "." in written
    is_sure = _DECISIVE.search(written) or (has_point and layout.separator == ",")
    if not decimal and has_comma != has_point and is_sure:
        decimal = "comma" if has_comma else "point"
    if not decimal and (has_comma or layout.separator == ";"):
        return CellTypes(times)
    return CellTypes(times | dict.fromkeys(numbers, pa.float64()), decimal)
