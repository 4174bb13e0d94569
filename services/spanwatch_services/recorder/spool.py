"""Under `serve`, the queue on disk between the detectors and InfluxDB."""

import shutil
import sqlite3
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from spanwatch.alerts import Alert
from spanwatch_services.recorder import metrics
from spanwatch_services.recorder.recorder import Recorder
from spanwatch_services.runtime.database import Database
from spanwatch_services.runtime.log import Unavailable
from spanwatch_services.runtime.metrics import Sample
from spanwatch_services.runtime.outputs import Output
from spanwatch_services.runtime.threads import logger

MAX_BYTES = 2 * 2**30  # nearly two years of 180 channels at ten minutes
MIN_BYTES = 64 * 2**20  # allowed however full the disk is
RESERVE_BYTES = 2**30  # of the disk, left to the log and the store
BATCH_BYTES = 2**20
DRAIN_SECONDS = 8  # then it returns, so that the service can stop
# An alert has one row, with its last state. Rows that are `kept` outlast a full spool.
_SCHEMA = """CREATE TABLE waiting (id INTEGER PRIMARY KEY AUTOINCREMENT, alert TEXT UNIQUE,
    kept INTEGER, output BLOB)"""


class Spool:
    def __init__(self, path: Path, recorder: Recorder) -> None:
        self._database, self._recorder = Database(path, [_SCHEMA]), recorder
        self._bytes: int = self._database.rows("SELECT total(length(output)) FROM waiting")[0][0]
        self._dropped = 0
        self._open: dict[tuple[str, str], tuple[Alert, ...]] = {}  # by bridge and author
        self._lock = threading.Lock()

    def add(self, output: Output) -> None:
        """Never waits for InfluxDB and never fails, as either would hold up alerts."""
        known = self._open.get((output.bridge, output.author), ())
        bare = Output(bridge=output.bridge, offset=output.offset, received=output.received)
        rows: list[tuple[str | None, bool, Output]] = []
        if output.steps:
            steps = {"steps": output.steps, "replaces": output.replaces}
            rows.append((None, output.replaces, bare.model_copy(update=steps)))
        for alert in output.alerts:
            if alert not in known:
                rows.append((alert.id, True, bare.model_copy(update={"alerts": (alert,)})))
        if not rows:
            return
        try:
            self._store(rows)
            self._open[output.bridge, output.author] = output.alerts or known
        except (Unavailable, sqlite3.DatabaseError, OSError) as error:
            self._count_dropped(1, str(error))

    def drain(self) -> None:
        """Rows go only once InfluxDB has confirmed them. Raises Unavailable if it does not."""
        deadline = time.monotonic() + DRAIN_SECONDS
        while time.monotonic() < deadline and (batch := self._oldest()):
            self._recorder.record([Output.model_validate_json(text) for text in batch.values()])
            with self._lock:
                with self._database.writing() as db:
                    freed = _delete(db, "id <= ?", max(batch))
                self._bytes -= freed

    def samples(self) -> Iterator[Sample]:
        yield metrics.SPOOLED, (), self._bytes
        yield metrics.DROPPED, (), self._dropped

    def close(self) -> None:
        self._database.close()

    def _store(self, rows: list[tuple[str | None, bool, Output]]) -> None:
        """Where there is no room, the oldest steps make way."""
        free = shutil.disk_usage(self._database.path.parent).free
        with self._lock:
            size, dropped = self._bytes, 0
            limit = min(MAX_BYTES, max(MIN_BYTES, size + free - RESERVE_BYTES))
            with self._database.writing() as db:
                for alert, kept, output in rows:
                    data = output.model_dump_json().encode()
                    size += len(data) - _delete(db, "alert = ?", alert)
                    db.execute("INSERT INTO waiting VALUES (NULL, ?, ?, ?)", [alert, kept, data])
                oldest = "id = (SELECT id FROM waiting WHERE kept = ? ORDER BY id LIMIT 1)"
                while size > limit and (freed := _delete(db, oldest, False)):
                    size, dropped = size - freed, dropped + 1
            self._bytes = size
        if dropped:
            self._count_dropped(dropped, "its spool is full")

    def _oldest(self) -> dict[int, bytes]:
        batch, size = {}, 0
        with self._database.reading() as db:
            rows = db.execute("SELECT id, output FROM waiting ORDER BY id")
            while size < BATCH_BYTES and (row := rows.fetchone()):
                batch[row[0]], size = row[1], size + len(row[1])
            rows.close()
        return batch

    def _count_dropped(self, count: int, cause: str) -> None:
        if not self._dropped:
            logger.error("recorder: %s, so InfluxDB will have a gap until a rebuild", cause)
        self._dropped += count


def _delete(db: sqlite3.Connection, condition: str, value: object) -> int:
    """The bytes that this frees."""
    query = f"DELETE FROM waiting WHERE {condition} RETURNING length(output)"
    return sum(row[0] for row in db.execute(query, [value]))
