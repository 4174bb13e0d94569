"""Readings from files as loggers and people write them. `docs/files.md` gives the rules.

A file goes through `files` (bytes), one format's module (tables of cells), `columns` (times and
channels) and `merge` (one frame). `reader` joins these steps and chooses the format.
"""

from spanwatch.formats.files import File
from spanwatch.formats.merge import Readings
from spanwatch.formats.options import ReadOptions
from spanwatch.formats.reader import read_readings

__all__ = ["File", "ReadOptions", "Readings", "read_readings"]
