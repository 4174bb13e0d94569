"""Cells as loggers and dashboards spell them, made plain numbers."""

import re
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from spanwatch.formats.table import Cells, Column, Table, matches, quote
from spanwatch.formats.units import known_unit, split_unit, unit_key

_DIGITS = r"[+−-]?[\d.,'’]*\d(?:[eE][+-]?\d+)?"
_WITH_UNIT = rf"^(?P<number>{_DIGITS})[ \x{{a0}}\x{{202f}}]?(?P<unit>[^\d\s.,:+'-][^:]{{0,15}})$"
_SPELLINGS = {
    r"(?i)^([+-]?)1[.,]#inf\d*$": r"\1inf",  # Microsoft's C library
    r"(?i)^[+-]?(?:1[.,]#(?:ind|[qs]nan|[ijqr]o?)\d*|nan\(\w*\))$": "nan",
    r"^([+-]?)∞$": r"\1inf",
    r"^([+-]) +(\d)": r"\1\2",
    r"^([\d.,]*\d)-$": r"-\1",
    r"^([+-]?\d*\.\d+)[dD]([+-]\d+)$": r"\1e\2",  # Fortran
}
_DIRECTION = re.compile(r"wind|\bwd\b|风向|風向", re.IGNORECASE)
_POINTS = ["N", "NNE", "NE", "ENE", "E", "ESE", "SE", "SSE", "S", "SSW", "SW", "WSW", "W", "WNW"]
_POINTS += ["NW", "NNW"]
_BOUND = r"[<>≤≥]=? ?"
_SWITCH = {"(?i)^(?:true|on|yes)$": "1", "(?i)^(?:false|off|no)$": "0"}


def plain_numbers(table: Table, column: Column, is_listed: bool) -> Cells | None:
    """Rewrite the column's cells, and give each row's unit if the cells have one.

    True and false are numbers only in a channel that the site lists.
    """
    if not column.is_text:
        return None
    with suppress(pa.ArrowInvalid):
        column.cells.cast(pa.float64())  # plain numbers throughout need no closer look
        return None
    text = column.text()
    if matches(text, rf"|{_DIGITS}|nan|n/?a").all():
        return None
    spellings = _SPELLINGS | (_SWITCH if is_listed else {})
    if _DIRECTION.search(column.name) and column.is_mostly(lambda cell: cell in _POINTS):
        spellings |= {f"^{point}$": f"{22.5 * n}" for n, point in enumerate(_POINTS)}
    for pattern, plain in spellings.items():
        text = pc.replace_substring_regex(text, pattern, plain)
    if (bounded := matches(text, rf"{_BOUND}[+-]?\d.*")).any():
        row, tally = int(bounded.argmax()), (int(bounded.sum()), "value")
        table.note(f"read # such as {quote(text[row])} as the bound itself", row, column, tally)
        text = pc.replace_substring_regex(text, f"^{_BOUND}", "")
    column.cells = text
    return _take_units(table, column)


def one_unit(table: Table, column: Column, units: Cells) -> str:
    """The unit of all of a channel's cells. A dashboard may have scaled some, as to 1.2 K."""
    stated = {unit_key(u): u for u in units.unique().to_pylist()[::-1] if u is not None}
    if heading := column.unit or split_unit(column.name)[1]:
        stated[unit_key(heading)] = heading
        stated.pop("", None)
    if len(stated) > 1 and not table.lenient:
        found = " and ".join(quote(unit) if unit else "none" for unit in [*stated.values()][:3])
        cause = f"its values have different units, {found}; export them as plain numbers"
        raise table.error(cause, column=column)
    return next(iter(stated.values()), "")


def _take_units(table: Table, column: Column) -> Cells | None:
    """Null for a cell with no number, or a bare zero. A rare ending is garbled, and no unit."""
    found = pc.extract_regex(column.cells, _WITH_UNIT)
    number, unit = (pc.struct_field(found, field) for field in ("number", "unit"))
    is_mute = matches(column.cells, r"\D*|[+-]?[0.,]+") | ~column.filled()  # "NaN", or zero
    is_bare = matches(column.cells, _DIGITS) & ~is_mute
    counts = {
        each["values"]: each["counts"] for each in unit.drop_null().value_counts().to_pylist()
    }
    usual = max(counts, key=counts.__getitem__, default="")
    is_spaced = matches(column.cells, r".*\d\s.*").sum() >= counts.get(usual, 0)
    units = [u for u in counts if known_unit(u) or (u == usual and is_spaced and " " not in u)]
    if 2 * sum(counts[each] for each in units) <= (~is_mute).sum():
        return None
    has_unit = pc.is_in(unit, pa.array(units, pa.string()))
    column.cells = pc.if_else(has_unit, number, column.cells)
    return pc.if_else(has_unit, unit, pc.if_else(is_bare, "", pa.scalar(None, pa.string())))
