"""Cells as numbers, with a decimal point or comma."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spanwatch.formats.options import DecimalMark
from spanwatch.formats.table import Cells, Column, Table, count, matches, quote

_MISSING = r"|[+-]?nan|n/?a|null|none|-+|#[a-z/0]+[!?]?"  # the last is a spreadsheet's error
_NUMERIC = r"[+-]?[\d.,]*\d(?:e[+-]?\d+)?"
_MARKS: dict[DecimalMark, tuple[str, str]] = {"point": (".", ","), "comma": (",", ".")}
_EITHER = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"  # 1,234 and 1.234 can each be read in two ways


def _pattern(mark: DecimalMark) -> str:
    decimal, thousands = _MARKS[mark]
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{thousands}'’ ]\d{{3}})+)"
    return rf"[+-]?(?:(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[+-]?\d+)?|inf|infinity)"


def decimal_mark(table: Table, columns: list[Column]) -> DecimalMark:
    """The mark that these columns use. Their first number that has only one reading decides."""
    texts = [column for column in columns if column.is_text]
    commas = [column for column in texts if _contains(column.cells, ",")]
    if not commas and table.separator != ";":
        return "point"
    doubtful: tuple[int, Column] | None = None
    for column in dict.fromkeys(commas + texts):
        text = _tidy(column)
        either = matches(text, _EITHER)
        point, comma = matches(text, _pattern("point")), matches(text, _pattern("comma"))
        if (point != comma).any():
            return "point" if point.sum() >= comma.sum() else "comma"
        if either.any() and not doubtful:
            doubtful = int(either.argmax()), column
    if not doubtful:
        return "point"
    row, column = doubtful
    cell = quote(column.cells[row])
    mark: DecimalMark = "comma" if "," in cell else "point"
    if mark == "comma" and table.separator != ";":
        cause = f"the comma in {cell} may mark decimals or thousands"
        raise table.error(f"{cause}; give --decimal comma or --decimal point", row, column)
    table.note(f"{cell} was read with a decimal {mark}; --decimal changes that", row, column)
    return mark


def read_numbers(
    table: Table, column: Column, mark: DecimalMark, required: bool = True
) -> np.ndarray | None:
    """The values, NaN where there is none. None for a column of remarks, unless `required`."""
    if pa.types.is_temporal(column.cells.type):
        return None
    if not column.is_text:
        return _floats(column.cells)
    if mark == "point":
        with suppress(pa.ArrowInvalid):  # plain numbers throughout need no closer look
            return _floats(column.cells)

    text = _tidy(column)
    valid = matches(text, _pattern(mark))
    if not valid.all():
        unread = ~valid & ~matches(text, _MISSING)
        if unread.any() and not required and not matches(text, _NUMERIC).any():
            return None
        _report_unread(table, column, unread, matches(text, r"(?s).*\d.*"), mark)
    decimal, thousands = _MARKS[mark]
    text = pc.if_else(valid, text, None)
    if _contains(text, thousands):
        _report_thousands(table, column, text, mark)
    text = pc.replace_substring_regex(text, f"[{thousands}'’ ]", "")
    return _floats(pc.replace_substring(text, decimal, "."))


def _report_unread(
    table: Table, column: Column, unread: np.ndarray, has_digit: np.ndarray, mark: DecimalMark
) -> None:
    """A word is a logger's way to say "no value". A garbled number is an error."""
    if (garbled := unread & has_digit).any():
        row = int(garbled.argmax())
        cause = f"{quote(column.cells[row])} is not a number with a decimal {mark}"
        raise table.error(cause, row, column)
    if unread.any():
        row = int(unread.argmax())
        words = f"{count(unread.sum(), 'word')} such as {quote(column.cells[row])}"
        table.note(f"read {words} as missing", row, column)


def _report_thousands(table: Table, column: Column, text: Cells, mark: DecimalMark) -> None:
    """Say so where 1.234 is read as 1234, unless a cell such as 1.234,5 puts it beyond doubt."""
    grouped = matches(text, f".*[{_MARKS[mark][1]}].*")
    if matches(text, _EITHER)[grouped].all():
        row = int(grouped.argmax())
        table.note(f"the mark in {quote(column.cells[row])} was read as thousands", row, column)


def _contains(text: Cells, mark: str) -> bool:
    return bool(pc.any(pc.match_substring(text, mark)).as_py())


def _tidy(column: Column) -> Cells:
    text = column.text()
    if pc.all(pc.string_is_ascii(text)).as_py():
        return text
    return pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "−", "-")


def _floats(cells: Cells) -> np.ndarray:
    return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
