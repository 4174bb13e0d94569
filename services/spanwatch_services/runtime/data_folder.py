"""What is where in a data folder, and copying it while it is in use."""

import secrets
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from spanwatch.common.errors import InputError
from spanwatch_services.runtime.files import write_durably

_PLAIN_FILES = (
    "access.json",
    "client-id",
    "*/[0-9a-f]*.json",
    "snapshots/**/[0-9]*.zip",
    "condition/models/[!.]*",
)


@dataclass(frozen=True)
class DataFolder:
    path: Path

    @property
    def log(self) -> Path:
        return self.path / "log.db"

    @property
    def store(self) -> Path:
        return self.path / "store.db"

    @property
    def spool(self) -> Path:
        return self.path / "recorder.db"

    @property
    def views(self) -> Path:
        return self.path / "views.db"

    @property
    def condition(self) -> Path:
        return self.path / "condition"

    @property
    def demo(self) -> Path:
        return self.path / "demo"

    @property
    def access(self) -> Path:
        return self.path / "access.json"

    @property
    def site_copies(self) -> Path:
        return self.path / "sites"

    @property
    def snapshots(self) -> Path:
        return self.path / "snapshots"

    @property
    def records(self) -> Path:
        return self.path / "records"

    def progress(self, watcher: str) -> Path:
        return self.path / "folders" / f"{watcher}.json"

    def client_id(self) -> str:
        """By which an MQTT broker knows us again. Some take only 23 letters and digits."""
        path = self.path / "client-id"
        if not path.exists():
            write_durably(path, f"spanwatch{secrets.token_hex(6)}".encode())
        return path.read_text().strip()

    def check_exists(self) -> None:
        if not (self.log.is_file() and self.store.is_file()):
            raise InputError(f"{self.path}: this is not a data folder of `spanwatch serve`")

    def claim(self, kafka_log: str | None) -> None:
        """What is kept here holds offsets, which mean nothing in another log."""
        file = self.path / "kafka-log"
        known = file.read_text().strip() if file.exists() else None
        if known != kafka_log and (known or self.log.exists()):
            cause = "Kafka's log topic was made anew or given other partitions"
            if not (known and kafka_log):
                cause = f"it belongs to `spanwatch {'run' if known else 'serve'}`"
            raise InputError(f"{self.path}: {cause}, so start with an empty data folder")
        if kafka_log and not known:
            write_durably(file, kafka_log.encode())

    @contextmanager
    def locked(self, command: str = "serve") -> Iterator[None]:
        """The system drops the lock with the process, however that ends."""
        try:
            held = FileLock(self.path / f"{command.split()[-1]}.lock").acquire(timeout=0)
        except Timeout:
            raise InputError(f"{self.path}: another `spanwatch {command}` is using it") from None
        with held:
            yield

    def back_up(self, target: Path) -> None:
        """Make `target` a data folder. Each part is copied before the one that it derives from."""
        self.check_exists()
        if target.exists():
            raise InputError(f"{target}: it exists already; name a new folder")
        partial = target.with_name(f"{target.name}.partial-{secrets.token_hex(4)}")
        partial.mkdir(mode=0o700, parents=True)
        try:
            if (ledger := self.condition / "condition.db").exists():  # ahead of its models
                (partial / "condition").mkdir()
                _copy_database(ledger, partial / ledger.relative_to(self.path))
            for pattern in _PLAIN_FILES:
                for file in list(self.path.glob(pattern)):
                    with suppress(FileNotFoundError):  # a snapshot that has just been replaced
                        write_durably(partial / file.relative_to(self.path), file.read_bytes())
            for record in self.records.glob("*/"):
                copy_record(record, partial / record.relative_to(self.path))
            for database in filter(Path.exists, (self.views, self.store, self.spool, self.log)):
                _copy_database(database, partial / database.name)
            partial.rename(target)
        finally:
            shutil.rmtree(partial, ignore_errors=True)


def copy_record(source: Path, target: Path) -> None:
    """Its files never change, so it is whole once a round finds none that is new."""
    while new := [file for file in source.glob("[!.]*") if not (target / file.name).exists()]:
        for file in new:
            with suppress(FileNotFoundError):
                write_durably(target / file.name, file.read_bytes())


def _copy_database(source: Path, target: Path) -> None:
    try:
        with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
            old.backup(new)
    except sqlite3.Error as error:
        raise InputError(f"cannot copy {source}: {error}") from None
