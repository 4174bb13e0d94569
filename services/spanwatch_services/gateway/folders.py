"""A folder in which loggers append to, replace and rotate files. Nothing in it is changed."""

import os
import zlib
from pathlib import Path
from typing import BinaryIO, Literal

from pydantic import BaseModel, ValidationError

from spanwatch.common.errors import InputError
from spanwatch.formats import File, ReadOptions
from spanwatch.formats.unknown import NoChannelError
from spanwatch.site.schema import Site
from spanwatch_services.gateway.gateway import Gateway
from spanwatch_services.gateway.growing_file import (
    Cursor,
    find_cursor,
    first_lines,
    is_read_whole,
    moved_to,
    read_on,
)
from spanwatch_services.gateway.parsed import Parsed, merged, refusal, rejection, rows_of
from spanwatch_services.gateway.payloads import parse_file
from spanwatch_services.gateway.stations import Feeder, Opening, claim
from spanwatch_services.runtime.config import Folder
from spanwatch_services.runtime.files import Listed, Listing, Stamp, write_durably
from spanwatch_services.runtime.log import Unavailable
from spanwatch_services.runtime.messages import Readings
from spanwatch_services.runtime.threads import logger

ROUND_BYTES = 64_000_000  # of text, read and merged by time at once
ABANDONED_SECONDS = 600  # before a line without an end is reported


class FolderCursors(BaseModel):
    version: Literal[1] = 1
    cursors: dict[str, Cursor] = {}  # by path
    # Where each file's current round ends. After a crash the same round is read again, so that it
    # makes the same messages, which the log then knows.
    round: dict[str, int] = {}
    feeders: dict[str, Feeder] = {}  # by channel


class FolderWatcher:
    def __init__(self, folder: Folder, gateway: Gateway, progress_file: Path) -> None:
        self._folder, self._gateway, self._progress_file = folder, gateway, progress_file
        self._options = ReadOptions(decimal=folder.decimal, encoding=folder.encoding)
        self._progress, self._listing = FolderCursors(), Listing()
        self._site: Site | None = None
        self._settled: dict[str, Stamp] = {}  # files with nothing more to give as they are
        self._unread: dict[str, str] = {}  # why, by path
        self._openings: dict[str, tuple[int, Opening]] = {}  # and a checksum, by path
        if progress_file.exists():
            try:
                self._progress = FolderCursors.model_validate_json(progress_file.read_bytes())
            except ValidationError:
                logger.warning("%s is damaged, so its folder is read again", progress_file)

    def poll(self) -> None:
        if (site := self._gateway.sites[self._folder.bridge]) is not self._site:
            # An edit may be what a file was waiting for.
            self._site, self._settled, self._openings = site, {}, {}
        files = self._files()
        changed = [name for name in files if self._settled.get(name) != files[name].stamp]
        if changed:
            self._read_round(changed, files, site)
        self._unread = {name: why for name, why in self._unread.items() if name in files}
        self._openings = {name: each for name, each in self._openings.items() if name in files}
        if self._unread:
            raise InputError("; ".join(list(self._unread.values())[:3]))

    def _files(self) -> dict[str, Listed]:
        """Oldest first: those that match, and those that were being read before a renaming."""
        folder = self._folder.path
        matching = set(folder.glob(self._folder.pattern))
        inodes = {cursor.inode for cursor in self._progress.cursors.values()}
        return {
            str(file.path): file
            for file in self._listing.look(matching.union(folder.iterdir()))
            if file.path in matching or (file.stamp.inode in inodes and self._is_known(file.path))
        }

    def _is_known(self, path: Path) -> bool:
        """An inode alone is not enough, as it may have gone to an unrelated file."""
        with path.open("rb") as stream:
            return self._cursor_for(str(path), stream).offset > 0

    def _read_round(self, changed: list[str], files: dict[str, Listed], site: Site) -> None:
        progress, budget = self._progress, ROUND_BYTES
        resumed = {name: end for name, end in progress.round.items() if name in files}
        pieces, cursors, ends, settled = [], {}, {}, {}
        feeders = dict(progress.feeders)
        for name in resumed or changed:
            file, piece = files[name], Parsed()
            try:
                with file.path.open("rb") as stream:
                    cursor = before = self._cursor_for(name, stream)
                    size = resumed.get(name, file.stamp.size)
                    if not is_read_whole(stream):
                        ends[name] = end = min(size, before.offset + budget)
                        piece, cursor = self._read_on(file, stream, before, end, site, feeders)
                    elif before.offset != size and _is_complete(file, stream, resumed.get(name)):
                        ends[name] = size
                        piece, cursor = self._read_whole(file.path, site), moved_to(stream, size)
            except (InputError, OSError) as error:
                self._unread[name] = str(error)
                pieces.append(self._refused(file.path, error))
                if isinstance(error, InputError):
                    settled[name] = file.stamp
                continue
            self._unread.pop(name, None)
            pieces.append(piece)
            cursors[name] = cursor
            is_abandoned = file.quiet > ABANDONED_SECONDS and ends.get(name) == file.stamp.size
            if cursor.offset == file.stamp.size or is_abandoned:
                settled[name] = file.stamp
            if (budget := budget - (cursor.offset - before.offset)) <= 0:
                break

        if any(piece.frame.size or piece.rejected or piece.doubted for piece in pieces):
            self._save(progress.model_copy(update={"round": ends}))
            try:
                self._send(pieces, site)
            except Unavailable:  # the next round is to take in later rows too, for their limits
                self._save(progress.model_copy(update={"round": {}}))
                raise
        # A vanished file's cursor stays until every other file has had its chance to match it.
        all_seen = all(name in cursors or name in settled for name in changed)
        kept = {n: c for n, c in progress.cursors.items() if n in files or not all_seen}
        self._save(FolderCursors(cursors=kept | cursors, feeders=feeders))
        self._settled = {n: s for n, s in (self._settled | settled).items() if n in files}

    def _read_whole(self, path: Path, site: Site) -> Parsed:
        file = File(path.name, File.from_path(path).data)
        return _with_a_channel(path, parse_file(file, site, self._options))

    def _read_on(
        self,
        file: Listed,
        stream: BinaryIO,
        cursor: Cursor,
        end: int,
        site: Site,
        feeders: dict[str, Feeder],
    ) -> tuple[Parsed, Cursor]:
        path = file.path
        opening = (
            self._opening_of(path, stream, site) if cursor.offset < end else Opening(self._options)
        )
        is_new = not cursor.offset
        parsed, cursor = read_on(path, stream, cursor, end, site, opening.options)
        parsed = _with_a_channel(path, parsed) if is_new else parsed
        claim(path.name, parsed, opening, feeders)
        is_abandoned = file.quiet > ABANDONED_SECONDS and _is_as_listed(file, stream)
        if is_abandoned and cursor.lines and cursor.offset < end == file.stamp.size:
            stream.seek(cursor.offset)
            if (rest := stream.read(65_536)).strip():
                reason = f"{path.name}: its last line has no end, so it may be cut short"
                parsed.rejected.append(rejection(path.name, reason, rest))
        return parsed, cursor

    def _opening_of(self, path: Path, stream: BinaryIO, site: Site) -> Opening:
        start = first_lines(stream)
        if self._openings.get(str(path), [None])[0] != (checksum := zlib.crc32(start)):
            opening = Opening.of(File(path.name, start), site, self._options)
            self._openings[str(path)] = checksum, opening
        return self._openings[str(path)][1]

    def _cursor_for(self, name: str, stream: BinaryIO) -> Cursor:
        """Its own, or that of the file which it was renamed or copied from, or a new one."""
        cursors, inode = self._progress.cursors, os.fstat(stream.fileno()).st_ino
        own = [cursors[name]] if name in cursors else []
        cursor = find_cursor(stream, own) or find_cursor(stream, cursors.values())
        return cursor.model_copy(update={"inode": inode}) if cursor else Cursor()

    def _refused(self, path: Path, error: Exception) -> Parsed:
        """The file is read again whenever it grows, but its limits get each row only once."""
        parsed = refusal(path.name, error)
        self._gateway.check_limits(self._folder.bridge, parsed)
        return Parsed(rejected=parsed.rejected)

    def _send(self, pieces: list[Parsed], site: Site) -> None:
        """Merged by time, or the first logger's backlog would make the second one's late."""
        frames = [frame for piece in pieces for frame in (piece.frame, piece.unknown) if frame.size]
        parsed = merged([rows_of(Readings.from_frame(frame)) for frame in frames], site)
        for piece in pieces:
            parsed.rejected += piece.rejected
            parsed.doubted += piece.doubted
        self._gateway.accept(self._folder.bridge, parsed, self._folder.path.name)

    def _save(self, progress: FolderCursors) -> None:
        if progress != self._progress:
            write_durably(self._progress_file, progress.model_dump_json().encode())
            self._progress = progress


def _with_a_channel(path: Path, parsed: Parsed) -> Parsed:
    """A file with none waits for an edit of the site file, which may bring its layout too."""
    if parsed.unknown.size and parsed.frame.columns.empty:
        raise NoChannelError(path.name, list(parsed.unknown.columns))
    return parsed


def _is_complete(file: Listed, stream: BinaryIO, resumed_size: int | None) -> bool:
    """One that a round had taken in before a crash was found finished then."""
    return (file.is_finished or resumed_size == file.stamp.size) and _is_as_listed(file, stream)


def _is_as_listed(file: Listed, stream: BinaryIO) -> bool:
    return Stamp.of(os.fstat(stream.fileno())) == file.stamp
