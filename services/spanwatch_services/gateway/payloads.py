"""A message or a file as readings, whichever way it came in."""

import json
import re
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

import numpy as np
import pandas as pd
from pydantic import ValidationError

from spanwatch.common.errors import InputError
from spanwatch.formats import File, ReadOptions, Stream, stream_readings
from spanwatch.formats.messages import documents, reading
from spanwatch.formats.messages.records import Tags
from spanwatch.formats.messages.tables import Envelope
from spanwatch.formats.notes import tidied
from spanwatch.formats.reader import stream_tables
from spanwatch.formats.table import Table, quote
from spanwatch.formats.unknown import NoChannelError, Unknown, left_out_note
from spanwatch.site.layout import Layout
from spanwatch.site.schema import Site
from spanwatch_services.gateway.documented import parse_documented
from spanwatch_services.gateway.namers import namer_of
from spanwatch_services.gateway.parsed import Parsed, Unusable, merged, rejection, rows_of
from spanwatch_services.gateway.sifting import NumberedRows, or_nothing, sift
from spanwatch_services.gateway.sizes import MAX_CELLS, TooLarge, check_json, check_lines

PACKED = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1", b"TDSm")
_START = 4096  # bytes by which a format is recognised
_STATES_VERSION = re.compile(rb'\s*\{\s*"version"\s*:\s*1\s*,\s*"time"\s*:[\s\[]*"\d{4}-')


def source_layout(site: Site, source: str | None) -> Layout | None:
    if source is not None and source not in site.sources:
        raise InputError(f"the site file of {site.bridge.id} has no source {quote(source)}")
    return site.sources[source].layout if source is not None else None


def parse_text(
    file: File, site: Site, layout: Layout | None = None, arrival: float | None = None
) -> Parsed:
    """A message of CSV or its kin, of JSON, or of line protocol with its times.

    Its `arrival`, in Unix time, places local times in the hour that autumn repeats.
    """
    if documents.START.match(file.data):
        return parse_json(file, site, layout=layout, arrival=arrival)
    check_lines(file)
    return parse_rows(file, site, _options(layout, arrival))


def parse_json(
    file: File,
    site: Site,
    now: float | None = None,
    channel: str | None = None,
    layout: Layout | None = None,
    tags: Tags = (),
    arrival: float | None = None,
) -> Parsed:
    """Readings that have no time are given `now`, and those that have no tags these `tags`.

    With `channel`, a bare value will do. `arrival` is as in `parse_text`.
    """
    check_lines(file)
    check_json(file)
    if _STATES_VERSION.match(file.data) and not (channel or layout or tags):
        with suppress(ValidationError, TooLarge):
            return _documented(file, site)
    stamp = pd.Timestamp(round(now * 1e6), unit="us", tz="UTC").isoformat() if now else None
    envelope = Envelope(stamp, channel, tags, namer_of(site))
    options = _options(layout, arrival)
    if _is_json_lines(file):
        return _sift_lines(file, site, options, envelope)
    reader = reading.MessageReader(file.name, site, options, envelope)
    table = reader.document(file.text())

    def read(skipped: Collection[int], lenient: bool) -> Parsed:
        rest = replace(table, columns=list(map(replace, table.columns)), notes=[*table.notes])
        rest.keep(~np.isin(rest.lines, list(skipped)))
        if skipped and not len(rest.lines):
            raise InputError(f"{file.name}: found no readings")
        return _read_table(file, site, reader, rest, lenient)

    def content(number: int) -> str:
        rows = np.flatnonzero(table.lines == number)[:1].tolist()
        cells = {column.name: column.cells[row].as_py() for row in rows for column in table.columns}
        filled = {name: cell for name, cell in cells.items() if cell is not None}
        return json.dumps(filled, ensure_ascii=False) if filled else ""

    return sift(NumberedRows(file.name, len(file.data), len(table.lines), read, content))


def parse_rows(file: File, site: Site, options: ReadOptions, shift: int = 0) -> Parsed:
    """Text with a row a line. `shift` is added to line numbers in messages."""
    if file.data.startswith(PACKED):
        raise InputError(f"{file.name}: this is not text; use `spanwatch send` for such files")
    return _sift_lines(file, site, options, Envelope(namer=namer_of(site)), shift)


def parse_file(file: File, site: Site, options: ReadOptions) -> Parsed:
    """Any format, for the models whole or not at all."""
    envelope = Envelope(namer=namer_of(site))
    try:
        return _read(file, site, options, envelope)
    except InputError as error:
        readable = or_nothing(lambda: _read(file, site, replace(options, lenient=True), envelope))
        raise Unusable(str(error), readable.all_in_doubt("garbled")) from None


def _options(layout: Layout | None, arrival: float | None) -> ReadOptions:
    moment = datetime.fromtimestamp(arrival, UTC) if arrival else None
    return ReadOptions(most_cells=MAX_CELLS, layout=layout, arrival=moment)


def _documented(file: File, site: Site) -> Parsed:
    readings, unknown = parse_documented(file, site)
    parsed = merged([rows_of(readings)], site)
    if unknown:
        parsed.rejected.append(
            rejection(file.name, left_out_note(unknown, parsed.unknown.shape[1]))
        )
    return parsed


def _is_json_lines(file: File) -> bool:
    first, _, rest = file.data.lstrip().partition(b"\n")
    is_several = first.rstrip().endswith(b"}") and rest.lstrip()[:1] not in b",]}"
    return is_several and not documents.is_document(file.data[:_START])


def _sift_lines(
    file: File, site: Site, options: ReadOptions, envelope: Envelope, shift: int = 0
) -> Parsed:
    def read(skipped: Collection[int], lenient: bool) -> Parsed:
        lines = file.data.split(b"\n") if skipped else [file.data]
        for number in skipped:
            lines[number - 1] = b""
        rest = File(file.name, b"\n".join(lines))
        return _read(rest, site, replace(options, lenient=lenient), envelope)

    def content(number: int) -> bytes:
        line = b"".join(file.data.split(b"\n", number)[number - 1 : number])
        return line if line.strip() else b""

    size, count = len(file.data), file.data.count(b"\n")
    return sift(NumberedRows(file.name, size, count, read, content), shift)


def _read(file: File, site: Site, options: ReadOptions, envelope: Envelope) -> Parsed:
    if not reading.START.match(start := file.data[:_START]):
        return _parsed(file, site, partial(stream_readings, file, site, None, options))
    reader = reading.MessageReader(file.name, site, options, envelope)
    (table,) = reader.tables(start, [file.text(options.encoding)])
    return _read_table(file, site, reader, table, options.lenient)


def _read_table(
    file: File, site: Site, reader: reading.MessageReader, table: Table, lenient: bool
) -> Parsed:
    """The whole message is kept beside each reason for leaving a part of it out."""
    reasons = [*(f"{file.name}: {each}" for each in reader.disputes), *tidied(table.notes)]
    options, table.notes = replace(reader.options, lenient=lenient), []
    if not len(table.lines):  # an event that is no reading, such as a device joining
        return Parsed()
    try:
        parsed = _parsed(file, site, partial(stream_tables, file.name, [table], site, options))
    except NoChannelError:
        if reader.disputes:
            raise InputError(reasons[0]) from None
        raise
    parsed.rejected[:0] = [rejection(file.name, reason, file.data) for reason in reasons]
    return parsed


def _parsed(
    file: File, site: Site, opened: Callable[[Unknown], AbstractContextManager[Stream]]
) -> Parsed:
    """A sender need not have every channel, nor any that the site file has yet."""
    with closing(Unknown(site)) as unknown:
        try:
            with opened(unknown) as stream:
                readings, doubted = stream.whole(), list(stream.doubted())
            parsed, notes = Parsed(readings.frame, doubted=doubted), readings.notes
        except NoChannelError as error:
            if not unknown.names:
                raise
            parsed, notes = Parsed(), [left_out_note(error.columns, len(unknown.names))]
        parsed.unknown = unknown.whole(MAX_CELLS)
    notes = [note for note in notes if not note.startswith("In the site file, but not")]
    parsed.rejected = [rejection(file.name, note) for note in notes]
    return parsed
