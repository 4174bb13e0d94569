"""JSON Lines: an object a line, with the columns as its keys."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from spanwatch.errors import InputError
from spanwatch.formats.files import File
from spanwatch.formats.options import ReadOptions
from spanwatch.formats.table import Column, Table, check_shape, quote

# Numbers stay text, so that a column may mix them with words such as "NAN".
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)


def read_tables(file: File, options: ReadOptions) -> Iterator[Table]:
    records = {
        number: _parse(f"{file.name}, line {number}", line)
        for number, line in enumerate(file.text(options.encoding).split("\n"), 1)
        if line.strip()
    }
    names = dict.fromkeys(name for record in records.values() for name in record)
    check_shape(file.name, len(records), len(names))
    columns = [
        Column(name, pa.array([record.get(name) for record in records.values()], pa.string()))
        for name in names
    ]
    yield Table(file.name, columns, np.array(list(records)), decimal="point")


def _parse(place: str, line: str) -> dict[str, Any]:
    try:
        record = _DECODER.decode(line)
        json.dumps(record, ensure_ascii=False).encode()  # refuses half a surrogate pair
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", error)
        raise InputError(f"{place}: this is not one JSON object: {cause}") from None
    if not isinstance(record, dict):
        raise InputError(f"{place}: this is not one JSON object")
    for name, value in record.items():
        if isinstance(value, list | dict):
            raise InputError(f"{place}: {quote(name)} must be a number or text")
        if isinstance(value, bool):
            record[name] = str(int(value))
    return record
