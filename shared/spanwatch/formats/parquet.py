"""Apache Parquet."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
from pyarrow import parquet

from spanwatch.common.errors import InputError
from spanwatch.formats.files import File, Source
from spanwatch.formats.options import ReadOptions
from spanwatch.formats.table import PIECE_CELLS, Cells, Column, Table, check_shape, numbered_table

_PLAIN = (
    pa.types.is_boolean,
    pa.types.is_decimal,
    pa.types.is_floating,
    pa.types.is_integer,
    pa.types.is_null,
    pa.types.is_string,
    pa.types.is_temporal,
)


def read_tables(source: Source, options: ReadOptions) -> Iterator[Table]:
    with source.open_to_seek() as stream, _reporting(source.name):
        file = parquet.ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False)
        check_shape(source.name, 0, width := file.metadata.num_columns)
        rows_above = 0
        for batch in file.iter_batches(PIECE_CELLS // (width + 1)):
            yield _table(source.name, batch, rows_above)
            rows_above += len(batch)


def read_whole(file: File) -> Table:
    with _reporting(file.name):
        source = parquet.ParquetFile(pa.BufferReader(file.data))
        check_shape(file.name, source.metadata.num_rows, source.metadata.num_columns)
        return _table(file.name, source.read(), 0)


@contextmanager
def _reporting(name: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"{name}: cannot read it as Parquet: {error}") from None


def _table(file: str, table: pa.Table | pa.RecordBatch, rows_above: int) -> Table:
    table.validate(full=True)
    columns = [
        Column(name, _decoded(cells))
        for name, cells in zip(table.column_names, table.columns, strict=True)
    ]
    plain = [column for column in columns if any(test(column.cells.type) for test in _PLAIN)]
    result = numbered_table(file, plain, rows_above)
    for column in columns:
        if column not in plain:
            result.note("left out, as it holds no numbers", column=column)
    return result


def _decoded(cells: Cells) -> Cells:
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    is_text = cells.type in (pa.large_string(), pa.string_view())
    return cells.cast(pa.string()) if is_text else cells
