"""Files of JSON or line protocol as tables, a piece at a time where their lines allow it."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from spanwatch.common.errors import InputError
from spanwatch.formats.files import Source
from spanwatch.formats.messages import documents, line_protocol
from spanwatch.formats.messages.records import Key, ValueSet
from spanwatch.formats.messages.series import site_layouts
from spanwatch.formats.messages.tables import Envelope, Numbered, Tabulator
from spanwatch.formats.options import ReadOptions
from spanwatch.formats.table import MAX_COLUMNS, Column, Table, check_shape
from spanwatch.formats.text import text_pieces
from spanwatch.formats.vocabulary import has_role
from spanwatch.site.schema import Site

MAX_DOCUMENT_BYTES = 200_000_000  # as it is read whole
START = re.compile(documents.START.pattern + b"|" + line_protocol.START.pattern)


def read_tables(source: Source, options: ReadOptions, site: Site | None = None) -> Iterator[Table]:
    """A file in which two series want one channel is refused."""
    if documents.is_document(source.start):
        pieces: Iterable[str] = [source.whole(MAX_DOCUMENT_BYTES).text(options.encoding)]
    else:
        pieces = text_pieces(source, options.encoding)
    reader = MessageReader(source.name, site, options, Envelope())
    for table in reader.tables(source.start, pieces):
        if reader.disputes:
            raise InputError(f"{source.name}: {reader.disputes[0]}")
        yield table


class MessageReader:
    """Unless `options` has a layout, it takes that of the first source whose path fits."""

    def __init__(self, name: str, site: Site | None, options: ReadOptions, envelope: Envelope):
        self.options = options
        self._name, self._site, self._envelope = name, site, envelope
        self._tabulator = Tabulator(name, site, options, envelope)

    @property
    def disputes(self) -> list[str]:
        return self._tabulator.disputes

    def tables(self, start: bytes, pieces: Iterable[str]) -> Iterator[Table]:
        """`start` is the first bytes. Each table has the columns of those before it, in front."""
        names: list[str] = []
        lines_above = 0
        for text in pieces:
            if documents.is_document(start):
                table = self.document(text)
            elif documents.START.match(start):
                table = self._json_lines(text, lines_above)
            else:
                table = self._points(text, lines_above)
            own = {column.name: column for column in table.columns}
            table.continues, names = bool(names), list(dict.fromkeys([*names, *own]))
            check_shape(self._name, len(table.lines), len(names), self.options.most_cells)
            absent = pa.nulls(len(table.lines), pa.string())
            table.columns = [own.get(name) or Column(name, absent) for name in names]
            yield table
            lines_above += text.count("\n")

    def document(self, text: str) -> Table:
        """JSON of any shape, whole. Its rows are "objects", numbered from 1."""
        found = documents.decode(self._name, text)
        if not any(each not in (None, [], {}) for each in found):
            example = '{"time": "2024-01-31T14:30:00Z", "joint": 1.5}'
            raise InputError(f"{self._name}: give an object such as {example}, or a list of them")
        return self._tabulate(list(enumerate(found)), "object")

    def _json_lines(self, text: str, lines_above: int) -> Table:
        lines = {
            n: each for n, each in enumerate(text.split("\n"), lines_above + 1) if each.strip()
        }
        if columns := self._alike_rows(text, list(lines.values())):
            return Table(self._name, columns, np.array([*lines]), decimal="point")
        decoded = ((n, documents.decode(f"{self._name}, line {n}", lines[n])) for n in lines)
        return self._tabulate([(n, each) for n, several in decoded for each in several], "line")

    def _tabulate(self, numbered: Numbered, word: str) -> Table:
        self._fit_layout([document for _, document in numbered[:1]])
        return self._tabulator.of_documents(numbered, word)

    def _fit_layout(self, first: list[Any]) -> None:
        choices = [] if self.options.layout else site_layouts(self._site)
        if layout := documents.fitting_layout(choices, first):
            self.options = replace(self.options, layout=layout)
            self._tabulator = Tabulator(self._name, self._site, self.options, self._envelope)

    def _alike_rows(self, text: str, lines: list[str]) -> list[Column] | None:
        """The quick way, if every line is like the first; None if any needs a closer look."""
        try:
            self._fit_layout([first := json.loads(lines[0])])
            types = {name: _type(name, value) for name, value in first.items()}
            is_small = len(lines) * len(types) <= self.options.most_cells
            if not (is_small and len(types) <= MAX_COLUMNS and self._tabulator.is_plain(types)):
                return None
            table = pyarrow.json.read_json(
                pa.BufferReader(text.encode()),
                pyarrow.json.ReadOptions(use_threads=False),
                pyarrow.json.ParseOptions(pa.schema(types), unexpected_field_behavior="error"),
            )
            table.validate(full=True)
        except (ValueError, RecursionError, AttributeError, IndexError, pa.ArrowException):
            return None
        return list(map(Column, types, table.columns)) if len(table) == len(lines) else None

    def _points(self, text: str, lines_above: int) -> Table:
        records = []
        for number, line in line_protocol.point_lines(text):
            try:
                tags, fields, time = line_protocol.parse_point(line)
            except InputError as error:
                record = ValueSet(fault=str(error))
            else:
                values: dict[Key, Any] = {(name,): value for name, value in fields.items()}
                record = ValueSet({} if time is None else {"time": time}, tags, values)
            records.append((lines_above + number, record))
        return self._tabulator.of_records(records, "line")


def _type(name: str, value: object) -> pa.DataType:
    return pa.string() if isinstance(value, str) else pa.int64() if has_role(name) else pa.float64()
