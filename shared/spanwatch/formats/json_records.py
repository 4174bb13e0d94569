"""JSON objects whose keys are the columns: one a line, or a list of them."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from spanwatch.common.errors import InputError
from spanwatch.formats.files import Source
from spanwatch.formats.options import ReadOptions
from spanwatch.formats.table import MAX_COLUMNS, Cells, Column, Table, check_shape, quote
from spanwatch.formats.text import text_pieces
from spanwatch.formats.vocabulary import has_role

MAX_LIST_BYTES = 200_000_000  # a list is read whole

_BOM = rb"(?:\xef\xbb\xbf)?\s*"
START = re.compile(_BOM + rb"(?:\[\s*)?\{")
# A list, an object that holds one, or an object that is spread over lines.
_DOCUMENT = re.compile(_BOM + rb"(?:\[|\{[ \r]*\n|\{[^\n\[]*:\s*\[\s*\{)")
# Numbers stay text, so that a column may mix them with words such as "NAN".
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)


def is_document(start: bytes) -> bool:
    return bool(START.match(start) and _DOCUMENT.match(start))


def read_tables(source: Source, options: ReadOptions) -> Iterator[Table]:
    if is_document(source.start):
        text = source.whole(MAX_LIST_BYTES).text(options.encoding)
        yield _read_document(source.name, text, options.most_cells)
        return
    names: list[str] = []
    lines_above = 0
    for text in text_pieces(source, options.encoding):
        lines = dict(enumerate(text.split("\n"), lines_above + 1))
        filled = {number: line for number, line in lines.items() if line.strip()}
        cells = _parse_quickly(text, list(filled.values()), options.most_cells)
        if cells is None:
            records = {n: _decode(f"{source.name}, line {n}", line) for n, line in filled.items()}
            cells = _as_cells(f"{source.name}, line", records, options.most_cells)
        continues, names = bool(names), list(dict.fromkeys([*names, *cells]))
        check_shape(source.name, len(filled), len(names), options.most_cells)
        absent = pa.nulls(len(filled), pa.string())
        columns = [Column(name, cells.get(name, absent)) for name in names]
        yield Table(source.name, columns, np.array([*filled]), decimal="point", continues=continues)
        lines_above += len(lines) - 1


def _read_document(name: str, text: str, most_cells: int) -> Table:
    document = _decode(name, text)
    if isinstance(document, dict):
        lists = [value for value in document.values() if isinstance(value, list)]
        document = lists[0] if len(lists) == 1 else [document]
    records = dict(enumerate(document, 1))
    cells = _as_cells(f"{name}, object", records, most_cells)
    columns = [Column(*each) for each in cells.items()]
    return Table(name, columns, np.array([*records]), "object", decimal="point")


def _parse_quickly(text: str, lines: list[str], most_cells: int) -> dict[str, Cells] | None:
    """The columns, if every line is like the first; None if any needs a closer look."""
    try:
        types = {name: _type(name, value) for name, value in json.loads(lines[0]).items()}
        if len(lines) * len(types) > most_cells or len(types) > MAX_COLUMNS:
            return None
        table = pyarrow.json.read_json(
            pa.BufferReader(text.encode()),
            pyarrow.json.ReadOptions(use_threads=False),
            pyarrow.json.ParseOptions(pa.schema(types), unexpected_field_behavior="error"),
        )
        table.validate(full=True)
    except (ValueError, RecursionError, AttributeError, IndexError, pa.ArrowException):
        return None
    return dict(zip(types, table.columns, strict=True)) if len(table) == len(lines) else None


def _type(name: str, value: object) -> pa.DataType:
    return pa.string() if isinstance(value, str) else pa.int64() if has_role(name) else pa.float64()


def _decode(place: str, text: str) -> Any:
    try:
        decoded = _DECODER.decode(text)
        if "\\u" in text:
            json.dumps(decoded, ensure_ascii=False).encode()  # refuses half a surrogate pair
    except (ValueError, RecursionError) as error:
        line = f", line {getattr(error, 'lineno', 1)}" if "\n" in text else ""
        raise InputError(
            f"{place}{line}: this is not JSON: {getattr(error, 'msg', error)}"
        ) from None
    return decoded


def _as_cells(place: str, records: dict[int, Any], most_cells: int) -> dict[str, Cells]:
    for number, record in records.items():
        if not isinstance(record, dict):
            raise InputError(f"{place} {number}: this is not one JSON object")
        if isinstance(record.get("values"), dict):
            record |= record.pop("values")
        for name, value in record.items():
            if isinstance(value, list | dict):
                raise InputError(f"{place} {number}: {quote(name)} must be a number or text")
            if isinstance(value, bool):
                record[name] = str(int(value))
    names = dict.fromkeys(chain.from_iterable(records.values()))
    check_shape(place.rpartition(",")[0], len(records), len(names), most_cells)
    return {n: pa.array([each.get(n) for each in records.values()], pa.string()) for n in names}
