"""The one way in for readings, whether from disk or from an upload."""

import codecs
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from spanwatch.errors import InputError
from spanwatch.formats import catman, delimited, excel, json_lines, parquet, tdms
from spanwatch.formats.columns import Block, read_blocks
from spanwatch.formats.files import File, unpack
from spanwatch.formats.merge import Readings, merge
from spanwatch.formats.names import Namer
from spanwatch.formats.options import ReadOptions
from spanwatch.formats.table import MAX_CELLS, Table, listing
from spanwatch.settings import parse_zone
from spanwatch.site import Site

MAX_NOTES = 50  # about single files; the rest are counted
_EMPTY = "it has no readings."

Input = str | Path | File
Format = Callable[[File, ReadOptions], Iterator[Table]]

# By how the content starts. Anything else is delimited text.
_FORMATS: dict[bytes, Format] = {
    b"PAR1": parquet.read_tables,
    b"HBM_CATMAN": catman.read_tables,
    b"TDSm": tdms.read_tables,
    b"PK\x03\x04": excel.read_tables,
    b"{": json_lines.read_tables,
    codecs.BOM_UTF8 + b"{": json_lines.read_tables,
}


def read_readings(
    paths: Input | Iterable[Input],
    site: Site | None = None,
    progress: Callable[[int], object] | None = None,
    options: ReadOptions | None = None,
) -> Readings:
    """The files' readings as one frame: with a site, only its channels, in its order.

    `progress` is called with the number of files read so far.

    >>> upload = File("upload", b"time;joint [mm]\\n31.01.2024 14:30;1,5\\n")
    >>> readings = read_readings(upload, options=ReadOptions(timezone="+01:00"))
    >>> str(readings.frame.index[0]), readings.frame["joint"].tolist(), readings.units
    ('2024-01-31 13:30:00+00:00', [1.5], {'joint': 'mm'})
    """
    inputs = [paths] if isinstance(paths, str | Path | File) else list(paths)
    options = _settle(options or ReadOptions(), site)
    namer = Namer(site)
    blocks: list[Block] = []
    notes: list[str] = []
    values = 0
    for done, source in enumerate(inputs, 1):
        file = source if isinstance(source, File) else File.from_path(source)
        found = list(_read_file(file, options, namer, notes))
        if not found:
            notes.append(f"{file.name}: {_EMPTY}")
        blocks += [block for block in found if block.values]
        values += sum(len(block.times) * len(block.values) for block in found)
        if values > MAX_CELLS:
            raise InputError(f"{file.name}: the files hold more than {MAX_CELLS:,} values so far")
        if progress:
            progress(done)

    if not blocks:
        names = ", ".join(each.name if isinstance(each, File) else str(each) for each in inputs[:3])
        cause = "found no readings"
        if namer.unknown:
            cause = f"none of the columns {listing(list(namer.unknown))} is in the site file"
        elif details := [note for note in notes if not note.endswith(_EMPTY)]:
            cause += f". {details[0]}"
        raise InputError(f"{names or 'no files'}: {cause}")
    merged = merge(blocks, site)
    notes = list(dict.fromkeys(notes + merged.notes))
    if len(notes) > MAX_NOTES:
        notes[MAX_NOTES - 1 : -1] = [f"{len(notes) - MAX_NOTES:,} more notes are not shown."]
    return replace(merged, notes=notes + _site_notes(namer, list(merged.frame.columns)))


def _settle(options: ReadOptions, site: Site | None) -> ReadOptions:
    if site:
        options = replace(
            options,
            timezone=options.timezone or site.bridge.timezone,
            date_order=options.date_order or site.bridge.date_order,
        )
    try:
        parse_zone(options.timezone or "UTC")
    except ValueError as error:
        raise InputError(str(error)) from None
    return options


def _read_file(file: File, options: ReadOptions, namer: Namer, notes: list[str]) -> Iterator[Block]:
    for content in unpack(file):
        if not content.data or content.data.isspace():
            continue
        known = (read for magic, read in _FORMATS.items() if content.data.startswith(magic))
        for table in next(known, delimited.read_tables)(content, options):
            yield from read_blocks(table, options, namer)
            notes += table.notes


def _site_notes(namer: Namer, found: list[str]) -> list[str]:
    notes = []
    if namer.unknown:
        notes.append(f"Left out, as they are not in the site file: {listing(list(namer.unknown))}.")
    if absent := [name for name in namer.measured if name not in found]:
        notes.append(f"In the site file, but not in the readings: {listing(absent)}.")
    return notes
