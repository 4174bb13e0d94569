"""Apache Parquet."""

from collections.abc import Iterator

import pyarrow as pa
from pyarrow import parquet

from spanwatch.errors import InputError
from spanwatch.formats.files import File
from spanwatch.formats.options import ReadOptions
from spanwatch.formats.table import Column, Table, check_shape, numbered_table


def read_tables(file: File, options: ReadOptions) -> Iterator[Table]:
    try:
        source = parquet.ParquetFile(pa.BufferReader(file.data))
        check_shape(file.name, source.metadata.num_rows, source.metadata.num_columns)
        table = source.read()
        table.validate(full=True)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"{file.name}: cannot read it as Parquet: {error}") from None
    columns = [
        Column(name, cells.cast(pa.string()) if pa.types.is_dictionary(cells.type) else cells)
        for name, cells in zip(table.column_names, table.columns, strict=True)
    ]
    yield numbered_table(file.name, columns)
