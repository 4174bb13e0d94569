"""The budget that was asked for, and the last programme made for it."""

import sqlite3
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from typing import Self

from pydantic import BaseModel, Field, model_validator

from spanwatch.condition.budget import Budget, Study
from spanwatch.condition.budget.inputs import Money, Name
from spanwatch.condition.budget.results import Summary
from spanwatch.formats.units import fold
from spanwatch_services.runtime.database import Database

KEPT_REQUESTS = 20


class BudgetRequest(Budget):
    """`years` and `cost` stand in for those of the settings."""

    years: int | None = Field(default=None, ge=1, le=100)
    cost: Money | Name | None = None

    @model_validator(mode="after")
    def _has_one_source_of_prices(self) -> Self:
        if self.treatments and self.cost is not None:
            raise ValueError("give either treatments or the cost of replacing a bridge, not both")
        return self


class Asked(BaseModel):
    id: int
    time: datetime
    by: str
    request: BudgetRequest


class Basis(BaseModel):
    """Everything that a programme rests on. When any of it changes, the programme is made again."""

    request: int
    version: int  # of the model
    urgent: dict[str, str]
    year: int
    settings: str  # a digest, with the release


class Attempt(BaseModel):
    basis: Basis
    time: datetime  # at its end
    error: str | None = None
    is_refusal: bool = False  # whether the error would only come again


class Job(BaseModel):
    bridge: str
    year: int
    treatment: str
    cost: float
    name: str
    kind: str
    risk_removed: float | None
    reason: str


class BudgetStore:
    def __init__(self, folder: Path) -> None:
        schema = (files(__package__) / "budget_store.sql").read_text("utf-8")
        recovery = "To recover, delete it and enter the budget again"
        self.database = Database(folder / "budget.db", [schema], recovery)

    def ask(self, request: BudgetRequest, by: str) -> int:
        row = datetime.now(UTC).isoformat(), by, request.model_dump_json()
        with self.database.writing() as db:
            number = db.execute("INSERT INTO requests VALUES (NULL, ?, ?, ?)", row).lastrowid or 0
            db.execute("DELETE FROM requests WHERE id <= ?", [number - KEPT_REQUESTS])
        return number

    def last_request(self) -> int | None:
        return self.database.rows("SELECT max(id) FROM requests")[0][0]

    def asked(self, number: int | None) -> Asked | None:
        query = "SELECT id, time, sender, body FROM requests WHERE id = ?"
        for at, time, by, body in self.database.rows(query, number):
            return Asked(id=at, time=time, by=by, request=BudgetRequest.model_validate_json(body))
        return None

    def last_attempt(self) -> Attempt | None:
        rows = self.database.rows("SELECT body FROM attempts ORDER BY id DESC LIMIT 1")
        return Attempt.model_validate_json(rows[0][0]) if rows else None

    def last_good(self) -> tuple[Attempt, Summary] | tuple[None, None]:
        for body, summary in self.database.rows("SELECT body, summary FROM attempts WHERE id = 1"):
            return Attempt.model_validate_json(body), Summary.model_validate_json(summary)
        return None, None

    def workbook(self) -> bytes | None:
        rows = self.database.rows("SELECT workbook FROM attempts WHERE id = 1")
        return rows[0][0] if rows else None

    def jobs(self, year: int | None, words: str, offset: int, limit: int) -> tuple[int, list[Job]]:
        """How many match, and those of one page."""
        matching = "FROM jobs WHERE coalesce(year = ?, 1) AND instr(words, ?)"
        query = f"SELECT {', '.join(Job.model_fields)} {matching} ORDER BY rowid LIMIT ? OFFSET ?"
        with self.database.reading() as db:
            total = db.execute(f"SELECT count(*) {matching}", [year, fold(words)]).fetchone()[0]
            rows = db.execute(query, [year, fold(words), limit, offset]).fetchall()
        return total, [Job(**dict(zip(Job.model_fields, row, strict=True))) for row in rows]

    def add_study(self, attempt: Attempt, study: Study, workbook: bytes) -> None:
        jobs = study.programme[list(Job.model_fields)].astype({"bridge": str}).to_dict("records")
        rows = [
            (*job.values(), fold(f"{job['bridge']}|{job['name']}|{job['treatment']}"))
            for job in jobs
        ]
        with self.database.writing() as db:
            db.execute("DELETE FROM attempts")
            db.execute("DELETE FROM jobs")
            _put(db, 1, attempt, study.summary.model_dump_json(), workbook)
            db.executemany("INSERT INTO jobs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def add_failure(self, attempt: Attempt) -> None:
        with self.database.writing() as db:
            _put(db, 2, attempt, None, None)


def _put(db: sqlite3.Connection, row: int, attempt: Attempt, *results: str | bytes | None) -> None:
    values = row, attempt.model_dump_json(), *results
    db.execute("INSERT OR REPLACE INTO attempts VALUES (?, ?, ?, ?)", values)
