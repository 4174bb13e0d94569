"""Readings from files as loggers and people write them. `docs/files.md` gives the rules.

A piece at a time, a file goes through `files` (bytes), one format's module (tables of cells) and
`columns` (blocks of times and channels) onto the `shelf`. `stream` takes the blocks down in the
order of time, and `merge` makes frames of them. `reader` joins these steps and chooses the format.
"""

from spanwatch.formats.files import File
from spanwatch.formats.options import ReadOptions
from spanwatch.formats.reader import read_readings, stream_readings, stream_tables
from spanwatch.formats.stream import Readings, Stream

__all__ = [
    "File",
    "ReadOptions",
    "Readings",
    "Stream",
    "read_readings",
    "stream_readings",
    "stream_tables",
]
