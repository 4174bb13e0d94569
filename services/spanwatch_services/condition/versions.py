"""The record of model versions and refreshes, and the files that belong to them."""

import json
import sqlite3
from datetime import UTC, date, datetime
from pathlib import Path

from pydantic import BaseModel

from spanwatch_services.condition.ledger import Ledger
from spanwatch_services.condition.plan_file import PlanFile

MAX_REFRESHES = 1000  # on record, and so waiting for InfluxDB


class Score(BaseModel):
    model: str
    rps: float
    ipp: float
    weight: float


class Version(BaseModel):
    number: int
    fitted: datetime
    revision: int  # the last delivery that it has learnt from
    basis: str  # the scale, release and method that fitted it
    bridges: int
    inspections: int
    notes: list[str]
    backtest: list[Score]  # empty if the history is too short
    tested_after: date | None
    tested_on: int  # inspections
    calibration: list[dict[str, float | str]]


class Summary(BaseModel):
    """Of one plan."""

    as_of: date
    conditions: dict[str, int]
    overdue: int
    due: int
    high_risk: int
    risk: float
    forecast: list[tuple[str, int, str, float]]  # scenario, years ahead, condition, bridges
    transitions: list[tuple[str, str, str, float]]  # scenario, from, to, probability
    riskiest: list[tuple[str, str, date, float, float]]  # id, state, inspect by, risk, chance
    backtest: dict[str, float]


class Refresh(BaseModel):
    id: int
    time: datetime  # at its end
    seconds: float
    revision: int
    settings: str  # a digest
    version: int | None = None  # None if it made no forecast
    error: str | None = None

    @property
    def age(self) -> float:
        return (datetime.now(UTC) - self.time).total_seconds()


class Outcome(BaseModel):
    """Without a version, the last forecasts are taken down, as their inspections are gone."""

    revision: int
    version: Version | None = None
    summary: Summary | None = None
    error: str | None = None  # why the inspections that are left give no forecast


class Versions:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def model_file(self, number: int) -> Path:
        return self._ledger.models / f"model-{number:06}.zip"

    def plan_file(self, refresh: int) -> Path:
        return self._ledger.models / f"plan-{refresh:06}.db"

    def open_plan(self, refresh: Refresh) -> PlanFile | None:
        """None if it is lost or damaged, which makes the next refresh due."""
        try:
            return PlanFile(self.plan_file(refresh.id))
        except sqlite3.DatabaseError:
            return None

    def is_whole(self, refresh: Refresh) -> bool:
        if plan := self.open_plan(refresh):
            plan.close()
        return bool(plan and plan.is_current) and self.model_file(refresh.version or 0).exists()

    def all(self, limit: int = -1) -> list[Version]:
        """Newest first, which is the one in use."""
        rows = self._ledger.rows("SELECT body FROM versions ORDER BY number DESC LIMIT ?", limit)
        return [Version.model_validate_json(body) for (body,) in rows]

    def refreshes(self, limit: int, only_good: bool = False) -> list[Refresh]:
        query = "SELECT body FROM refreshes WHERE NOT (failed AND ?) ORDER BY id DESC LIMIT ?"
        rows = self._ledger.rows(query, only_good, limit)
        return [Refresh.model_validate_json(body) for (body,) in rows]

    def last(self, only_good: bool = False) -> Refresh | None:
        return next(iter(self.refreshes(1, only_good)), None)

    def summary(self, refresh: Refresh) -> Summary | None:
        rows = self._ledger.rows("SELECT summary FROM refreshes WHERE id = ?", refresh.id)
        return Summary(**json.loads(rows[0][0])) if rows and rows[0][0] else None

    def unexported(self) -> list[Refresh]:
        rows = self._ledger.rows("SELECT body FROM refreshes WHERE NOT exported ORDER BY id")
        return [Refresh.model_validate_json(body) for (body,) in rows]

    def mark_exported(self, refresh: Refresh) -> None:
        with self._ledger.writing() as db:
            db.execute("UPDATE refreshes SET exported = 1 WHERE id = ?", [refresh.id])

    def add(self, refresh: Refresh, outcome: Outcome | None, keep: int) -> None:
        """The outcome's files must be on disk. Older ones go only after it is recorded."""
        summary = outcome.summary.model_dump_json() if outcome and outcome.summary else None
        with self._ledger.writing() as db:
            row = refresh.id, outcome is None, refresh.model_dump_json(), summary
            db.execute("INSERT INTO refreshes VALUES (?, ?, 0, ?, ?)", row)
            db.execute(
                """DELETE FROM refreshes WHERE id <= ?
                AND id IS NOT (SELECT max(id) FROM refreshes WHERE NOT failed)""",
                [refresh.id - MAX_REFRESHES],
            )
            if outcome and outcome.version:
                number, body = outcome.version.number, outcome.version.model_dump_json()
                db.execute("INSERT OR IGNORE INTO versions VALUES (?, ?)", [number, body])
                db.execute("DELETE FROM versions WHERE number <= ?", [number - keep])
        kept = {self.model_file(version.number) for version in self.all()}
        # The plan before this one stays, for a page or a backup that has just begun.
        kept |= {self.plan_file(each.id) for each in self.refreshes(2, only_good=True)}
        for pattern in ("model-*", "plan-*"):
            for path in set(self._ledger.models.glob(pattern)) - kept:
                path.unlink()
