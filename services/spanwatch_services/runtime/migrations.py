"""Bring a SQLite file up to this release's version, by ordered SQL scripts."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from importlib.resources.abc import Traversable
from pathlib import Path

from filelock import FileLock

from spanwatch.common.errors import InputError
from spanwatch.common.output import whole_file
from spanwatch_services.runtime.threads import logger


def scripts_in(folder: Traversable) -> list[str]:
    """Its files are named by the version that they lead to, such as 002_stages.sql."""
    files = sorted((f for f in folder.iterdir() if f.name.endswith(".sql")), key=lambda f: f.name)
    return [file.read_text("utf-8") for file in files]


def migrate(db: sqlite3.Connection, path: Path, scripts: Sequence[str]) -> None:
    """All the scripts run in one transaction, so a kill leaves the old version or the new."""
    if _version(db, path, len(scripts)) == len(scripts):
        return
    with FileLock(path.with_suffix(".lock")):  # on Kafka, two services open the store
        found = _version(db, path, len(scripts))
        if found == 0:
            db.execute("PRAGMA journal_mode = WAL")
        elif found < len(scripts):
            _keep_copy(db, path, found)
        steps = ["BEGIN IMMEDIATE", *scripts[found:], f"PRAGMA user_version = {len(scripts)}"]
        try:
            db.executescript("\n;".join([*steps, "COMMIT"]))
        finally:
            db.rollback()


def _version(db: sqlite3.Connection, path: Path, newest: int) -> int:
    found: int = db.execute("PRAGMA user_version").fetchone()[0]
    if found > newest:
        raise InputError(f"{path}: its format is version {found}; this release reads {newest}")
    return found


def _keep_copy(db: sqlite3.Connection, path: Path, version: int) -> None:
    copy = path.with_suffix(f".version-{version}.db")
    logger.info("Upgrading %s, once it is copied to %s", path, copy.name)
    try:
        for left_by_a_kill in path.parent.glob(f".partial-*-{copy.name}"):
            left_by_a_kill.unlink()
        with whole_file(copy) as file, closing(sqlite3.connect(file)) as target:
            target.execute("PRAGMA journal_mode = OFF")
            db.backup(target)
    except (sqlite3.Error, OSError) as error:
        raise InputError(
            f"{path}: it is copied before it is upgraded, and that failed ({error}). "
            f"Nothing was changed; the copy needs {path.stat().st_size / 1e6:,.0f} MB"
        ) from None
