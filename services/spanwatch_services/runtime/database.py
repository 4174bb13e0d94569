"""A SQLite file that many threads share, whose commits survive a power cut."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from spanwatch.common.errors import InputError
from spanwatch_services.runtime.log import Unavailable
from spanwatch_services.runtime.migrations import migrate


class Database:
    def __init__(self, path: Path, scripts: Sequence[str], recovery: str = "") -> None:
        """The first script makes version 1, and each later one the next version.

        `recovery` says what to do if the file is damaged.
        """
        self.path, self._recovery = path, recovery or "To recover, restore it from a backup"
        self.problem = ""  # why the last write failed, if it did
        self._lock = threading.Lock()
        self._readers: SimpleQueue[sqlite3.Connection] = SimpleQueue()
        try:
            self._writer = self._connect()
            migrate(self._writer, path, scripts)
        except sqlite3.DatabaseError as error:
            raise InputError(self._damage(error) or f"{path}: {error}") from None

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """All or nothing. Raises Unavailable if the disk is full or failing."""
        try:
            with self._lock, self._writer:
                self._writer.execute("BEGIN IMMEDIATE")
                yield self._writer
        except sqlite3.DatabaseError as error:
            if not (self._damage(error) or isinstance(error, sqlite3.OperationalError)):
                raise
            self.problem = self._damage(error) or f"cannot write to {self.path.name}: {error}"
            raise Unavailable(self.problem) from error
        self.problem = ""

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """One consistent view, which never waits for a writer."""
        try:
            connection = self._readers.get_nowait()
        except Empty:
            connection = self._connect()
        try:
            connection.execute("BEGIN")
            yield connection
        except sqlite3.DatabaseError as error:
            if damage := self._damage(error):
                raise Unavailable(damage) from error
            raise
        finally:
            connection.rollback()
            self._readers.put(connection)

    def rows(self, query: str, *parameters: object) -> list[Any]:
        with self.reading() as connection:
            return connection.execute(query, parameters).fetchall()

    def close(self) -> None:
        with self._lock:
            while not self._readers.empty():
                self._readers.get().close()
            self._writer.close()

    def _damage(self, error: sqlite3.DatabaseError) -> str:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        is_damaged = code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
        return f"{self.path} is damaged ({error}). {self._recovery}" if is_damaged else ""

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA journal_size_limit = 67108864")
        return connection
