"""The one way in for readings, whether from disk or from an upload."""

import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path

from spanwatch.common.errors import InputError
from spanwatch.formats import catman, delimited, excel, labview, parquet, tdms
from spanwatch.formats.declared import Format, choose_layout, with_layout
from spanwatch.formats.files import File, Input, Source, in_folders, is_other_file, sources
from spanwatch.formats.guess.survey import survey
from spanwatch.formats.messages import reading as messages
from spanwatch.formats.names import Namer
from spanwatch.formats.options import ReadOptions
from spanwatch.formats.origins import check_files, tell_apart
from spanwatch.formats.shelf import Shelf
from spanwatch.formats.stream import Readings, Stream
from spanwatch.formats.table import Table, joined_up
from spanwatch.formats.tables import TableReader
from spanwatch.formats.unknown import NoChannelError, Unknown
from spanwatch.formats.zones import zone_named
from spanwatch.site.layout import Layout
from spanwatch.site.schema import Site

_EMPTY = "it has no readings."
_CAMPBELL_BINARY = re.compile(rb'"(TOB\d)"')

Progress = Callable[[float], object]

# By how the content starts. Anything else is delimited text.
_FORMATS: dict[re.Pattern[bytes], Format] = {
    re.compile(b"PAR1"): parquet.read_tables,
    re.compile(b"HBM_CATMAN"): catman.read_tables,
    re.compile(b"TDSm"): tdms.read_tables,
    labview.START: labview.read_tables,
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
    unknown: Unknown | None = None,
) -> Iterator[Stream]:
    """The same readings as frames in the order of time, in bounded memory.

    Every file is read and checked first, so bad input is refused before any frame is used.
    `unknown` is given the numbers of columns that the site lacks, even on `NoChannelError`.
    """
    reader, options = TableReader(Namer(site), unknown), options or ReadOptions()
    inputs = in_folders([paths] if isinstance(paths, str | Path | File) else paths, reader.notes)
    zone_named(options.timezone)  # so that a wrong one is refused before any file is read
    with closing(Shelf()) as shelf:
        for done, file in enumerate(inputs):
            is_empty = True
            for source in sources(file):
                if source.name != _name(file) and is_other_file(Path(source.name)):
                    reader.notes.append(f"{source.name}: left out.")  # a member of an archive
                    continue
                for block in reader.blocks(*_tables(source, site, options, reader.notes)):
                    is_empty = False
                    shelf.put(block)
                    if progress and 0 < source.share_read < 1:
                        progress(done + source.share_read)
            if is_empty:
                reader.notes.append(f"{_name(file)}: {_EMPTY}")
            if progress:
                progress(done + 1)
        yield _stream(", ".join(map(_name, inputs[:3])) or "no files", shelf, reader, options)


@contextmanager
def stream_tables(
    name: str,
    tables: Iterable[Table],
    site: Site | None = None,
    options: ReadOptions | None = None,
    unknown: Unknown | None = None,
) -> Iterator[Stream]:
    """As `stream_readings`, for a message that is already tables of cells with headings."""
    reader, options = TableReader(Namer(site), unknown), options or ReadOptions()
    with closing(Shelf()) as shelf:
        for block in reader.blocks(tables, with_layout(options, options.layout, site)):
            shelf.put(block)
        yield _stream(name, shelf, reader, options)


def _stream(name: str, shelf: Shelf, reader: TableReader, options: ReadOptions) -> Stream:
    if reader.unknown:
        reader.unknown.finish()
    if not shelf.channels():
        if names := list(reader.namer.unknown):
            raise NoChannelError(name, names)
        details = [n for n in reader.notes + shelf.remark_notes() if not n.endswith(_EMPTY)]
        raise InputError(". ".join([f"{name}: found no readings", *details[:1]]))
    if not options.lenient:
        tell_apart(shelf, reader.namer.site is not None, reader.notes)
        if all(layout.id_columns != () for layout in reader.layouts):
            check_files(shelf)
    return Stream(shelf, reader, options)


def declared_layout(file: File, site: Site, options: ReadOptions) -> Layout | None:
    """The layout that this file, or any that starts like it, would be read with."""
    source = next(sources(file))
    return choose_layout(source, _format_of(source, site), site, options)


def _format_of(source: Source, site: Site | None) -> Format:
    known = (read for start, read in _FORMATS.items() if start.match(source.start))
    read = next(known, delimited.read_tables)
    # The site says which series of a message feeds each channel.
    return partial(messages.read_tables, site=site) if read is messages.read_tables else read


def _tables(
    source: Source, site: Site | None, options: ReadOptions, notes: list[str]
) -> tuple[Iterable[Table], ReadOptions]:
    """A file that comes in pieces is first surveyed for what no one piece can tell."""
    if source.is_blank:
        return [], options
    if binary := _CAMPBELL_BINARY.match(source.start):
        raise InputError(
            f"{source.name}: this is Campbell's binary format {binary[1].decode()}; "
            "convert it to TOA5, as with LoggerNet's CardConvert"
        )
    read = _format_of(source, site)
    options = with_layout(options, choose_layout(source, read, site, options), site)
    if read in (excel.read_tables, labview.read_tables):  # whose tables each come whole
        return read(source, options), options
    if len(first := list(islice(read(source, options), 2))) < 2:
        return first, options
    options = survey(joined_up(read(source, options)), options, site, notes)
    return _read_ahead(joined_up(read(source, options))), options


def _read_ahead(tables: Iterator[Table]) -> Iterator[Table]:
    """Parse the next piece while this one is being stored."""
    with ThreadPoolExecutor(1) as helper:
        coming = helper.submit(next, tables, None)
        while table := coming.result():
            coming = helper.submit(next, tables, None)
            yield table


def _name(file: Input) -> str:
    return file.name if isinstance(file, File) else str(file)
