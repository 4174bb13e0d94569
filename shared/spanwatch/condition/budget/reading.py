"""Treatments and committed work, from CSV files or workbooks."""

import csv
import io
import re
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from spanwatch.common.errors import InputError
from spanwatch.condition.budget.inputs import MAX_COMMITTED, MAX_TREATMENTS, Commitment, Treatment
from spanwatch.condition.reading.headings import simplify
from spanwatch.formats import File, ReadOptions, excel
from spanwatch.formats.files import check_size, unpack
from spanwatch.formats.headings import Headings, find_headings
from spanwatch.formats.numbers import decimal_mark, read_numbers
from spanwatch.formats.table import Column, Table, listing, quote

MAX_BYTES = 10_000_000
EXAMPLE = "example-treatments.csv"

# For each field, the pattern of its heading in lower case without spaces or punctuation.
_TREATMENT = {
    "name": "treatments?(name)?|name",
    "worst": "worst(state)?",
    "best": "best(state)?",
    "cost": "(unit)?costs?|price",
    "components": "components?",
    "result": "result(ingstate)?",
    "gain": "gain",
    "per": "(cost)?per",
}
_COMMITTED = {
    "bridge": "bridge(id|number|no)?|structure(id|number|no)?",
    "year": "year",
    "treatment": "treatments?",
    "cost": "costs?|price",
}
_REMARKS = "notes?|remarks?|comments?|description"
_WHOLE_BRIDGE = {"all", "bridge", "wholebridge", "overall"}
_TOTAL = re.compile(r"(grand|sub)?totals?|sum")


def read_treatments(
    source: str | Path | File, options: ReadOptions | None = None
) -> tuple[Treatment, ...]:
    file = source if isinstance(source, File) else File.from_path(source)
    treatments = []
    for row in _rows(file, options or ReadOptions(), _TREATMENT, 4, MAX_TREATMENTS, _REMARKS):
        parts = re.split(r"[+,;&/]|\band\b", row.pop("components", ""))
        components = [part.strip() for part in parts if part.strip()]
        if _WHOLE_BRIDGE.isdisjoint(map(simplify, components)):
            row["components"] = components
        treatments.append(Treatment.checked(row["place"], **row))
    if not treatments:
        raise InputError(f"{file.name}: it has headings but no treatments")
    return tuple(treatments)


def read_committed(
    source: str | Path | File, options: ReadOptions | None = None
) -> tuple[Commitment, ...]:
    """A programme that spanwatch wrote is such a file."""
    file = source if isinstance(source, File) else File.from_path(source)
    rows = _rows(file, options or ReadOptions(), _COMMITTED, 2, MAX_COMMITTED, ".*")
    return tuple(Commitment.checked(row["place"], **row) for row in rows)


def example_file() -> File:
    return File(EXAMPLE, (files(__package__) / EXAMPLE).read_bytes())


def example_treatments() -> tuple[Treatment, ...]:
    """A worked example on the NBI scale, with invented prices."""
    return read_treatments(example_file())


def is_example(treatments: tuple[Treatment, ...]) -> bool:
    """Whether any of them is as the example has it."""
    example = [each.model_dump(exclude={"place"}) for each in example_treatments()]
    return any(each.model_dump(exclude={"place"}) in example for each in treatments)


def _rows(
    file: File, options: ReadOptions, fields: dict[str, str], needed: int, most: int, others: str
) -> Iterator[dict[str, Any]]:
    """Each row's filled cells by field, and its place.

    The first `needed` fields must be there. Headings that match `others` are passed over.
    """
    table = _find_table(file, options, dict(list(fields.items())[:needed]))
    if len(table.lines) > most:
        raise table.error(f"{len(table.lines):,} rows are more than the limit of {most:,}")
    columns: dict[str, Column] = {}
    for column in table.columns:
        if (field := _field(column.name, fields)) in columns:
            raise table.error(f"more than one column gives the {field}")
        if field:
            columns[field] = column
        elif simplify(column.name) and not re.fullmatch(others, simplify(column.name)):
            raise table.error(f"unknown column {quote(column.name)}; use {listing(list(fields))}")
    cells = {field: column.cells.to_pylist() for field, column in columns.items()}
    numeric = {name: each for name, each in columns.items() if name in ("cost", "gain", "year")}
    cells |= _numbers(table, numeric, options)
    for row in range(len(table.lines)):
        filled = {field: values[row] for field, values in cells.items() if values[row] != ""}
        yield filled | {"place": table.place(row)[-500:]}


def _field(heading: str, fields: dict[str, str]) -> str | None:
    plain = simplify(re.sub(r"[(\[].*", "", heading))
    return next((name for name, pattern in fields.items() if re.fullmatch(pattern, plain)), None)


def _numbers(table: Table, columns: dict[str, Column], options: ReadOptions) -> dict[str, Any]:
    """Money allows no guess, so what would be a note on readings is an error here."""
    for column in columns.values():
        column.cells = pa.array([re.sub(r"[$€£¥]", "", c) for c in column.cells.to_pylist()], "str")
    mark = options.decimal or table.decimal or decimal_mark(table, list(columns.values()))
    if table.notes:
        cause = "a mark in its numbers may be for decimals or thousands"
        raise table.error(f"{cause}; give --decimal comma or --decimal point")
    found = {}
    for name, column in columns.items():
        values: Any = read_numbers(table, column, mark)
        if (unread := np.isnan(values) & column.filled()).any():
            row = int(unread.argmax())
            raise table.error(f"{quote(column.cells[row])} is not a number", row, column)
        found[name] = ["" if np.isnan(value) else value for value in values.tolist()]
    return found


def _find_table(file: File, options: ReadOptions, needed: dict[str, str]) -> Table:
    """Of a workbook, the first sheet that has the needed headings."""
    check_size(file.name, len(file.data), MAX_BYTES)
    seen: list[str] = []

    def named(row: list[str]) -> int:
        return len({_field(heading, needed) for heading in row} - {None})

    for content in unpack(file):
        check_size(content.name, len(content.data), MAX_BYTES)
        if is_workbook := bool(excel.START.match(content.data)):
            sheets = excel.sheets_as_text(content).items()
            texts = {f"{content.name}, sheet {quote(title)}": text for title, text in sheets}
        else:
            texts = {content.name: content.text(options.encoding)}
        for name, text in texts.items():
            headings = find_headings(name, text, named)
            if named(headings.names) == len(needed):
                table = _cells_below(name, text, headings)
                if is_workbook:
                    table.line_word, table.decimal = "row", "point"
                return table
            seen = seen or list(filter(None, headings.names))
    wanted = listing(["treatment" if name == "name" else name for name in needed])
    found = f"found {listing(seen)}" if seen else "found no headings"
    raise InputError(f"{file.name}: it needs the columns {wanted}; {found}")


def _cells_below(name: str, text: str, headings: Headings) -> Table:
    """No row is set aside as broken, since it would be work or money that silently goes missing."""
    width, rows = len(headings.names), {}
    body = io.StringIO("\n".join(text.split("\n")[headings.skip :]))
    reader = csv.reader(body, delimiter=headings.separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            # An apostrophe is how a CSV file keeps text from running as a formula.
            row = [re.sub(r"^'(?=[=+@-])", "", " ".join(cell.split())) for cell in cells]
            line, first = headings.skip + reader.line_num, next(filter(None, row), "")
            if any(row[width:]):
                raise InputError(f"{name}, line {line}: the row has more fields than headings")
            if first and row != headings.names and not _TOTAL.fullmatch(simplify(first)):
                rows[line] = row + [""] * width
    except csv.Error as error:
        raise InputError(f"{name}, line {headings.skip + reader.line_num}: {error}") from None
    columns = [
        Column(heading, pa.array([row[at] for row in rows.values()], "str"))
        for at, heading in enumerate(headings.names)
    ]
    return Table(name, columns, np.array(list(rows), int), separator=headings.separator)
