"""Cells as numbers, with a decimal point or comma."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spanwatch.formats.options import DecimalMark
from spanwatch.formats.table import Cells, Column, Table, matches, quote

_MISSING = r"|[+-]?nan|n/?a|null|none|-+|#[a-z/0]+[!?]?"  # the last is a spreadsheet's error
_NUMERIC = r"\(?[+-]?[\d.,]*\d(?:e[+-]?\d+)?\)?"  # brackets may mean negative, or doubtful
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
    if evident := evident_mark(texts):
        return evident
    doubts = ((matches(_tidy(column), _EITHER), column) for column in dict.fromkeys(commas + texts))
    if not (doubt := next(((rows, column) for rows, column in doubts if rows.any()), None)):
        return "point"
    row, column = int(doubt[0].argmax()), doubt[1]
    cell = quote(column.cells[row])
    mark: DecimalMark = "comma" if "," in cell else "point"
    if mark == "comma" and table.separator != ";":
        cause = f"the comma in {cell} may mark decimals or thousands"
        raise table.error(f"{cause}; give --decimal comma or --decimal point", row, column)
    table.note(f"{cell} was read with a decimal {mark}; --decimal changes that", row, column)
    return mark


def evident_mark(columns: list[Column]) -> DecimalMark | None:
    """The mark, if any number has only one reading."""
    texts = [column for column in columns if column.is_text]
    for column in sorted(texts, key=lambda column: not _contains(column.cells, ",")):
        text = _tidy(column)
        point, comma = matches(text, _pattern("point")), matches(text, _pattern("comma"))
        if (point != comma).any():
            return "point" if point.sum() >= comma.sum() else "comma"
    return None


def read_matrix(
    table: Table, columns: list[Column], mark: DecimalMark, required: bool
) -> tuple[np.ndarray, list[Column]]:
    """The values, row × column, and the columns that hold remarks and so are all NaN."""
    if not columns:
        return np.empty((len(table.lines), 0)), []
    cells, remarks = [], []
    for column in columns:
        if pa.types.is_float64(column.cells.type):
            cells.append(column.cells)
        elif (values := read_numbers(table, column, mark, required)) is not None:
            cells.append(pa.array(values))
        else:
            cells.append(pa.nulls(len(column.cells), pa.float64()))
            remarks.append(column)
    batches = pa.Table.from_arrays(cells, [""] * len(cells)).to_batches()
    return np.concatenate(
        [each.to_tensor(null_to_nan=True) for each in batches if len(each)]
    ), remarks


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
        if unread.any() and not required and not _has_numbers(text, column.first_cells()):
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
    """A word is a logger's way to say "no value". A number may be garbled."""
    table.set_aside(unread & has_digit, column, f"is not a number with a decimal {mark}")
    if (unread := unread & ~has_digit).any():
        row = int(unread.argmax())
        remark = f"read # such as {quote(column.cells[row])} as missing"
        table.note(remark, row, column, tally=(int(unread.sum()), "word"))


def _report_thousands(table: Table, column: Column, text: Cells, mark: DecimalMark) -> None:
    """Say so where 1.234 is read as 1234, unless a cell such as 1.234,5 puts it beyond doubt."""
    grouped = matches(text, f".*[{_MARKS[mark][1]}].*")
    if matches(text, _EITHER)[grouped].all():
        row = int(grouped.argmax())
        table.note(f"the mark in {quote(column.cells[row])} was read as thousands", row, column)


def _has_numbers(*cells: Cells) -> bool:
    return any(matches(Column("", each).text(), _NUMERIC).any() for each in cells)


def _contains(text: Cells, mark: str) -> bool:
    return bool(pc.any(pc.match_substring(text, mark)).as_py())


def _tidy(column: Column) -> Cells:
    text = column.text()
    if pc.all(pc.string_is_ascii(text)).as_py():
        return text
    return pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "−", "-")


def _floats(cells: Cells) -> np.ndarray:
    return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
