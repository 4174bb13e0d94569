"""A folder, or any URL that fsspec knows, such as s3://bucket/folder."""

import re
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem

from spanwatch.common.errors import InputError
from spanwatch_services.runtime.files import write_durably

ABANDONED_SECONDS = 600  # after which a half-written file is no longer anyone's


class Place:
    """Each method raises OSError if it cannot be reached."""

    def __init__(self, place: Path | str) -> None:
        try:
            self._files, self._folder = url_to_fs(str(place), use_listings_cache=False)
        except (ImportError, ValueError) as error:
            raise InputError(f"settings, snapshots: {error}") from None

    def __str__(self) -> str:
        return str(self._folder)

    def names(self, pattern: re.Pattern[str]) -> list[str]:
        """In order."""
        paths: list[str] = []
        with suppress(FileNotFoundError, NotADirectoryError):
            paths = self._files.ls(self._folder, detail=False)
        return sorted(filter(pattern.fullmatch, (path.rpartition("/")[2] for path in paths)))

    def open(self, name: str) -> BinaryIO:
        return self._files.open(f"{self}/{name}")

    def read(self, name: str) -> bytes:
        return self._files.cat_file(f"{self}/{name}")

    def write(self, name: str, data: bytes) -> None:
        """It appears whole or not at all."""
        if not isinstance(self._files, LocalFileSystem):
            self._files.pipe_file(f"{self}/{name}", data)
            return
        write_durably(Path(self._folder, name), data)
        for partial in Path(self._folder).glob(".partial-*"):
            with suppress(FileNotFoundError):
                if time.time() - partial.stat().st_mtime > ABANDONED_SECONDS:
                    partial.unlink()

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self._files.rm_file(f"{self}/{name}")
