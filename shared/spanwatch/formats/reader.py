"""The one way in for readings, whether from disk or from an upload."""

import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path

from spanwatch.common.errors import InputError
from spanwatch.formats import catman, delimited, excel, parquet, tdms
from spanwatch.formats.columns import Habits, read_blocks
from spanwatch.formats.files import File, Input, Source, in_folders, is_other_file, sources
from spanwatch.formats.messages import reading as messages
from spanwatch.formats.names import Namer
from spanwatch.formats.options import ReadOptions
from spanwatch.formats.shelf import Shelf
from spanwatch.formats.stream import Readings, Stream
from spanwatch.formats.survey import survey
from spanwatch.formats.table import Table, joined_up, listing
from spanwatch.formats.zones import zone_named
from spanwatch.site.schema import Site

_EMPTY = "it has no readings."

Format = Callable[[Source, ReadOptions], Iterator[Table]]
Progress = Callable[[float], object]

# By how the content starts. Anything else is delimited text.
_FORMATS: dict[re.Pattern[bytes], Format] = {
    re.compile(b"PAR1"): parquet.read_tables,
    re.compile(b"HBM_CATMAN"): catman.read_tables,
    re.compile(b"TDSm"): tdms.read_tables,
    excel.START: excel.read_tables,
    messages.START: messages.read_tables,
}


def read_readings(
    paths: Input | Iterable[Input],
    site: Site | None = None,
    progress: Progress | None = None,
    options: ReadOptions | None = None,
) -> Readings:
    """The files' readings as one frame: with a site, only its channels, in its order.

    `progress` is called with the number of files read so far, and with fractions of a large one.

    >>> upload = File("upload", b"time;joint [mm]\\n31.01.2024 14:30;1,5\\n")
    >>> readings = read_readings(upload, options=ReadOptions(timezone="+01:00"))
    >>> str(readings.frame.index[0]), readings.frame["joint"].tolist(), readings.units
    ('2024-01-31 13:30:00+00:00', [1.5], {'joint': 'mm'})
    """
    with stream_readings(paths, site, progress, options) as stream:
        return stream.whole()


@contextmanager
def stream_readings(
    paths: Input | Iterable[Input],
    site: Site | None = None,
    progress: Progress | None = None,
    options: ReadOptions | None = None,
) -> Iterator[Stream]:
    """The same readings as frames in the order of time, in bounded memory.

    Every file is read and checked first, so bad input is refused before any frame is used.
    """
    notes: list[str] = []
    inputs = in_folders([paths] if isinstance(paths, str | Path | File) else paths, notes)
    options = options or ReadOptions()
    options = options.with_defaults_of(site.bridge) if site else options
    zone_named(options.timezone)  # so that a wrong one is refused before any file is read
    namer = Namer(site)
    with closing(Shelf()) as shelf:
        for done, file in enumerate(inputs):
            is_empty = True
            for source in sources(file):
                if source.name != _name(file) and is_other_file(Path(source.name)):
                    notes.append(f"{source.name}: left out.")  # a member of an archive
                    continue
                habits, tables = _tables(source, site, options, notes)
                for block in read_blocks(tables, habits, namer, notes):
                    is_empty = False
                    shelf.put(block)
                    if progress and 0 < source.share_read < 1:
                        progress(done + source.share_read)
            if is_empty:
                notes.append(f"{_name(file)}: {_EMPTY}")
            if progress:
                progress(done + 1)
        names = ", ".join(map(_name, inputs[:3])) or "no files"
        yield _stream(names, shelf, namer, notes, options)


@contextmanager
def stream_tables(
    name: str, tables: Iterable[Table], site: Site | None = None, options: ReadOptions | None = None
) -> Iterator[Stream]:
    """As `stream_readings`, for a message that is already tables of cells with headings."""
    notes: list[str] = []
    options = options or ReadOptions()
    options = options.with_defaults_of(site.bridge) if site else options
    namer = Namer(site)
    with closing(Shelf()) as shelf:
        for block in read_blocks(tables, Habits(options), namer, notes):
            shelf.put(block)
        yield _stream(name, shelf, namer, notes, options)


def _stream(
    name: str, shelf: Shelf, namer: Namer, notes: list[str], options: ReadOptions
) -> Stream:
    if not shelf.channels():
        raise InputError(f"{name}: {_why_empty(namer, notes + shelf.remark_notes())}")
    return Stream(shelf, namer, notes, options)


def _tables(
    source: Source, site: Site | None, options: ReadOptions, notes: list[str]
) -> tuple[Habits, Iterable[Table]]:
    """A file that comes in pieces is first surveyed for what no one piece can tell."""
    if source.is_blank:
        return Habits(options), []
    known = (read for start, read in _FORMATS.items() if start.match(source.start))
    read = next(known, delimited.read_tables)
    if read is messages.read_tables:  # the site says which series feeds each channel
        read = partial(messages.read_tables, site=site)
    if read is excel.read_tables:  # each sheet is whole, and has habits of its own
        return Habits(options), read(source, options)
    if len(first := list(islice(read(source, options), 2))) < 2:
        return Habits(options), first
    habits = survey(joined_up(read(source, options)), options, notes)
    return habits, _read_ahead(joined_up(read(source, habits.options)))


def _read_ahead(tables: Iterator[Table]) -> Iterator[Table]:
    """Parse the next piece while this one is being stored."""
    with ThreadPoolExecutor(1) as helper:
        coming = helper.submit(next, tables, None)
        while table := coming.result():
            coming = helper.submit(next, tables, None)
            yield table


def _why_empty(namer: Namer, notes: list[str]) -> str:
    if namer.unknown:
        return f"none of the columns {listing(list(namer.unknown))} is in the site file"
    details = [note for note in notes if not note.endswith(_EMPTY)]
    return ". ".join(["found no readings", *details[:1]])


def _name(file: Input) -> str:
    return file.name if isinstance(file, File) else str(file)
