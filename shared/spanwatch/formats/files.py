"""The bytes of a file, from disk or an upload, unpacked and within the size limit."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from spanwatch.errors import InputError

MAX_BYTES = 1_000_000_000  # of one file or archive, unpacked

_DECOMPRESSORS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\x00": lzma.open,
}
_ZIP = b"PK\x03\x04"
_DAMAGED = (
    OSError,
    EOFError,
    RuntimeError,
    ValueError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
)


@dataclass(frozen=True)
class File:
    """A file's content. Its name is only for messages: the content decides the format."""

    name: str
    data: bytes = field(repr=False)

    @classmethod
    def from_path(cls, path: str | Path) -> Self:
        try:
            _check_size(str(path), Path(path).stat().st_size)
            with Path(path).open("rb") as stream:
                return cls(str(path), _read_limited(str(path), stream))
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None

    def text(self, encoding: str | None = None) -> str:
        """The content with plain line ends; UTF-8 unless `encoding` is given."""
        try:
            return io.TextIOWrapper(io.BytesIO(self.data), encoding or "utf-8-sig").read()
        except LookupError:
            raise InputError(f'unknown text encoding "{encoding}"') from None
        except UnicodeError as error:
            line = self.data.count(b"\n", 0, getattr(error, "start", 0)) + 1
            raise InputError(
                f"{self.name}, line {line}: this is not {encoding or 'UTF-8'} text. Save it as "
                "UTF-8 or, for readings, name its encoding, such as --encoding cp1252 or utf-16"
            ) from None


def unpack(file: File) -> Iterator[File]:
    """The file itself, its decompressed content, or each file of a ZIP archive."""
    _check_size(file.name, len(file.data))
    try:
        for magic, decompressor in _DECOMPRESSORS.items():
            if file.data.startswith(magic):
                yield File(file.name, _read_limited(file.name, decompressor(io.BytesIO(file.data))))
                return
        yield from _unzip(file) if file.data.startswith(_ZIP) else [file]
    except InputError:
        raise
    except _DAMAGED as error:
        raise InputError(f"{file.name}: cannot unpack it: {error}") from None


def _unzip(file: File) -> Iterator[File]:
    with zipfile.ZipFile(io.BytesIO(file.data)) as archive:
        _check_size(file.name, sum(member.file_size for member in archive.infolist()))
        if "xl/workbook.xml" in archive.namelist():  # an Excel workbook is a ZIP archive too
            yield file
            return
        for member in archive.infolist():
            if not member.is_dir() and not Path(member.filename).name.startswith("."):
                name = f"{file.name}/{member.filename}"
                yield File(name, _read_limited(name, archive.open(member)))


def _read_limited(name: str, stream: Any) -> bytes:
    content = io.BytesIO()
    while block := stream.read(1 << 22):
        content.write(block)
        _check_size(name, content.tell())
    return content.getvalue()


def _check_size(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{name}: it holds more than {MAX_BYTES:,} bytes; split it into parts")
