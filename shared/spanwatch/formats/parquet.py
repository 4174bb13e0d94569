"""Apache Parquet."""

from collections.abc import Iterator

import pyarrow as pa
from pyarrow import parquet

from spanwatch.errors import InputError
from spanwatch.formats.files import File
from spanwatch.formats.options import ReadOptions
from spanwatch.formats.table import Cells, Column, Table, check_shape, numbered_table

_PLAIN = (
    pa.types.is_boolean,
    pa.types.is_decimal,
    pa.types.is_floating,
    pa.types.is_integer,
    pa.types.is_null,
    pa.types.is_string,
    pa.types.is_temporal,
)


def read_tables(file: File, options: ReadOptions) -> Iterator[Table]:
    try:
        source = parquet.ParquetFile(pa.BufferReader(file.data))
        check_shape(file.name, source.metadata.num_rows, source.metadata.num_columns)
        table = source.read()
        table.validate(full=True)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"{file.name}: cannot read it as Parquet: {error}") from None
    columns = [
        Column(name, _decoded(cells))
        for name, cells in zip(table.column_names, table.columns, strict=True)
    ]
    plain = [column for column in columns if any(test(column.cells.type) for test in _PLAIN)]
    result = numbered_table(file.name, plain)
    for column in columns:
        if column not in plain:
            result.note("left out, as it holds no numbers", column=column)
    yield result


def _decoded(cells: Cells) -> Cells:
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    is_text = cells.type in (pa.large_string(), pa.string_view())
    return cells.cast(pa.string()) if is_text else cells
