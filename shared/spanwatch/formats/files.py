"""The content of a file, from disk or an upload, unpacked and within the size limits."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any, Self

from spanwatch.common.errors import InputError
from spanwatch.formats.table import listing

_NOT_READINGS = {".toml", ".md", ".html", ".pdf", ".docx", ".png", ".jpg", ".ini", ".tdms_index"}
MAX_BYTES = 1_000_000_000  # of what is held in memory whole, unpacked
MAX_STREAMED_BYTES = 200_000_000_000  # of one file or archive on disk, unpacked

_START = 4096  # bytes by which a format is recognised
_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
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
        with _reporting(name := path_text(path)):
            check_size(name, Path(path).stat().st_size, MAX_BYTES)
            with Path(path).open("rb") as stream:
                return cls(name, _read_limited(name, stream, MAX_BYTES))

    def text(self, encoding: str | None = None) -> str:
        """The content with plain line ends; UTF-8 unless `encoding` is given."""
        try:
            return as_text(io.BytesIO(self.data), encoding).read()
        except UnicodeError as error:
            line = self.data.count(b"\n", 0, getattr(error, "start", 0)) + 1
            raise not_text(self.name, line, encoding) from None


Input = str | Path | File


@dataclass
class Source:
    """Content that can be read a piece at a time, and more than once."""

    name: str
    opener: Callable[[], IO[bytes]]
    size: int | None  # in bytes, where it is known without unpacking
    limit: int
    decompressor: Callable[[IO[bytes]], Any] | None = None
    share_read: float = 0.0

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with _reporting(self.name), ExitStack() as stack:
            stream = stack.enter_context(self.opener())
            yield stack.enter_context(self.decompressor(stream)) if self.decompressor else stream

    @contextmanager
    def open_to_seek(self) -> Iterator[IO[bytes]]:
        """For formats that are read out of order, which packed content is too slow for."""
        with self.open() as stream:
            yield stream if isinstance(stream, io.BufferedReader) else io.BytesIO(self.whole().data)

    @cached_property
    def start(self) -> bytes:
        with self.open() as stream:
            return stream.read(_START)

    @property
    def is_blank(self) -> bool:
        return len(self.start) < _START and not self.start.strip()

    def whole(self, limit: int | None = None) -> File:
        check_size(self.name, self.size or 0, limit := limit or MAX_BYTES)
        with self.open() as stream:
            return File(self.name, _read_limited(self.name, stream, limit))


def in_folders(inputs: Iterable[Input], notes: list[str]) -> list[Input]:
    """A folder stands for the files directly in it, less those that are plainly not readings."""
    found: list[Input] = []
    for each in inputs:
        if isinstance(each, File) or not Path(each).is_dir():
            found.append(each)
            continue
        entries = sorted(Path(each).glob("[!.~]*"))
        others = [p for p in entries if p.is_dir() or is_other_file(p)]
        if len(others) == len(entries):
            raise InputError(f"{each}: no file of readings lies directly in this folder")
        if others:
            notes.append(f"{each}: left out {listing([path.name for path in others])}.")
        found += sorted(set(entries) - set(others))
    return found


def path_text(path: str | Path) -> str:
    """The path as text that a table can hold, even if its name on disk is not UTF-8."""
    return str(path).encode(errors="replace").decode()


def is_other_file(path: Path) -> bool:
    """Whether it is a document, a picture or the like, which may lie beside files of readings."""
    return path.suffix.lower() in _NOT_READINGS


def sources(file: Input) -> Iterator[Source]:
    """The file itself, its decompressed content, or each file of a ZIP archive."""
    if not isinstance(file, File) and Path(file).is_file():
        path = Path(file)
        outer = Source(str(file), lambda: path.open("rb"), path.stat().st_size, MAX_STREAMED_BYTES)
    else:
        held = file if isinstance(file, File) else File.from_path(file)  # a pipe is read only once
        outer = Source(held.name, partial(io.BytesIO, held.data), len(held.data), MAX_BYTES)
    check_size(outer.name, outer.size or 0, outer.limit)
    for magic, decompressor in _DECOMPRESSORS.items():
        if outer.start.startswith(magic):
            yield Source(outer.name, outer.opener, None, outer.limit, decompressor)
            return
    yield from _unzip(outer) if outer.start.startswith(_ZIP) else [outer]


def unpack(file: File) -> Iterator[File]:
    """Each of `sources`, whole."""
    return (source.whole() for source in sources(file))


def as_text(stream: IO[bytes], encoding: str | None, errors: str = "strict") -> IO[str]:
    try:
        return io.TextIOWrapper(stream, encoding or "utf-8-sig", errors)
    except LookupError:
        raise InputError(f'unknown text encoding "{encoding}"') from None


def not_text(name: str, line: int, encoding: str | None) -> InputError:
    return InputError(
        f"{name}, line {line}: this is not {encoding or 'UTF-8'} text. Save it as "
        "UTF-8 or, for readings, name its encoding, such as --encoding cp1252 or utf-16"
    )


def check_size(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(f"{name}: it holds more than {limit:,} bytes; split it into parts")


def _unzip(outer: Source) -> Iterator[Source]:
    with outer.open() as stream, zipfile.ZipFile(stream) as archive:
        check_size(outer.name, sum(member.file_size for member in archive.infolist()), outer.limit)
        if "xl/workbook.xml" in archive.namelist():  # an Excel workbook is a ZIP archive too
            yield outer
            return
        for member in archive.infolist():
            name = f"{outer.name}/{member.filename}"
            if not member.filename.endswith("/") and not Path(member.filename).name.startswith("."):
                yield Source(name, partial(archive.open, member), member.file_size, outer.limit)


def _read_limited(name: str, stream: IO[bytes], limit: int) -> bytes:
    content = io.BytesIO()
    while block := stream.read(1 << 22):
        content.write(block)
        check_size(name, content.tell(), limit)
    return content.getvalue()


@contextmanager
def _reporting(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _DAMAGED as error:
        cause = getattr(error, "strerror", None) or f"cannot unpack it: {error}"
        raise InputError(f"{name}: {cause}") from None
