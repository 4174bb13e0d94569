"""Readings from files as loggers and people write them. `docs/files.md` gives the rules.

| Step | Where | Gives |
|---|---|---|
| Unpack | `files` | Bytes, a piece at a time |
| Declare | `declared` | The layout that the options or the site give for the file |
| Parse | A module for each format | Tables of cells |
| Guess | `guess/` | The keys that the layout leaves unset, or an error that names one |
| Apply | `apply/` | Blocks of times and channels, which wait on the `shelf` |
| Merge | `origins`, `stream`, `merge` | Frames in the order of time |

`reader` joins these steps, and `tables` the guessing and applying.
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
