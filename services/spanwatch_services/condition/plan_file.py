"""One refresh's ranked plan as a SQLite file, so that a page never loads a whole model."""

import json
import re
import sqlite3
import unicodedata
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from spanwatch.condition import ConditionModel, Scale
from spanwatch.condition.inventory import OVERALL
from spanwatch.condition.outlook import Outlook
from spanwatch.formats.units import fold

FORMAT_VERSION = 1
_SHARED = ("knots", "with_repairs", "without_repairs")
_DATES = ("inspected", "inspect_by", "legal_date")
_NUMBERS = ("chance_poor", "chance_poor_as_maintained", "risk", "expected_cost")
_LIVES = ("life_low", "life_median", "life_high")
COLUMNS = ("rank", "bridge", "name", "state", "condition", "reason", *_DATES, *_NUMBERS, *_LIVES)
_STATE_CODE = re.compile(r"^\d\d-")


def loose_id(bridge: str) -> str:
    """An id without differences of letter case, punctuation or leading zeros.

    >>> loose_id("B-0012/a") == loose_id("b12_A")
    True
    """
    parts = re.findall(r"\d+|[^\W\d_]+", unicodedata.normalize("NFKC", bridge).casefold())
    return "-".join(part.lstrip("0") or "0" for part in parts)


def write_plan(path: Path, model: ConditionModel, ranked: pd.DataFrame, years: int) -> None:
    outlook = model.outlooks[OVERALL]
    position = pd.Index(model.bridges["bridge"]).get_indexer(pd.Index(ranked["bridge"]))
    names = model.bridges.get("name", pd.Series("", model.bridges.index))
    table = ranked.assign(
        name=names.astype("str").fillna("").to_numpy()[position],
        state=ranked["state"].astype(str),
        **{name: ranked[name].to_numpy("datetime64[D]").astype(str) for name in _DATES},
    )
    ids = table["bridge"].tolist()
    keys = (
        [fold(f"{bridge}{name}") for bridge, name in zip(ids, table["name"].tolist(), strict=True)],
        map(loose_id, ids),
        (loose_id(bridge[3:]) if _STATE_CODE.match(bridge) else None for bridge in ids),
    )
    facts = {"scale": asdict(model.scale), "years": years}
    facts |= {name: getattr(outlook, name).tolist() for name in _SHARED}
    own = (
        (
            rank,
            int(outlook.level[at]),
            float(outlook.pace[at]),
            outlook.blended[at].astype("<f4").tobytes(),
        )
        for rank, at in enumerate(position, 1)
    )
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as db:
        db.executescript(f"""
            PRAGMA journal_mode = OFF; PRAGMA user_version = {FORMAT_VERSION};
            PRAGMA temp_store = MEMORY;
            CREATE TABLE plan (
                rank INTEGER PRIMARY KEY, {", ".join(COLUMNS[1:])}, words, loose, local
            );
            CREATE TABLE outlooks (rank INTEGER PRIMARY KEY, level, pace, blended);
            CREATE TABLE facts (body)""")
        rows = zip(*(table[name].tolist() for name in COLUMNS), *keys, strict=True)
        db.executemany(f"INSERT INTO plan VALUES ({', '.join('?' * (len(COLUMNS) + 3))})", rows)
        db.executemany("INSERT INTO outlooks VALUES (?, ?, ?, ?)", own)
        db.execute("INSERT INTO facts VALUES (?)", [json.dumps(facts)])
        for name in ("bridge", "loose", "local", "inspect_by", "legal_date"):
            db.execute(f"CREATE INDEX by_{name} ON plan ({name})")
        db.commit()


class PlanFile:
    """Raises sqlite3.DatabaseError if the file is missing, damaged or of another format."""

    def __init__(self, path: Path) -> None:
        uri = f"{path.resolve().as_uri()}?mode=ro&immutable=1"
        self._db = sqlite3.connect(uri, uri=True, check_same_thread=False)
        self._db.row_factory = sqlite3.Row
        if self._db.execute("PRAGMA user_version").fetchone()[0] != FORMAT_VERSION:
            raise sqlite3.DatabaseError(f"{path.name} has another format")
        self._facts = json.loads(self._db.execute("SELECT body FROM facts").fetchone()[0])
        self.scale = Scale.from_dict(self._facts["scale"])
        self.years: int = self._facts["years"]

    def close(self) -> None:
        self._db.close()

    def select(self, clause: str, *parameters: object) -> sqlite3.Cursor:
        return self._db.execute(f"SELECT {', '.join(COLUMNS)} FROM plan {clause}", parameters)

    def count(self, where: str, *parameters: object) -> int:
        query = f"SELECT count(*) FROM plan WHERE {where}"
        return self._db.execute(query, parameters).fetchone()[0]

    def match(self, site: str) -> str | None:
        """The same id; or else the only one that is like it, with or without its US state."""
        for column, key in (("bridge", site), ("loose", loose_id(site)), ("local", loose_id(site))):
            if found := self.select(f"WHERE {column} = ? LIMIT 2", key).fetchall():
                return found[0]["bridge"] if len(found) == 1 else None
        return None

    def outlook(self, rank: int) -> Outlook:
        query = "SELECT level, pace, blended FROM outlooks WHERE rank = ?"
        level, pace, blended = self._db.execute(query, [rank]).fetchone()
        return Outlook(
            bridge=np.array([0]),
            level=np.array([level]),
            pace=np.array([pace]),
            blended=np.frombuffer(blended, "<f4").reshape(1, -1, self.scale.size - 1),
            **{name: np.array(self._facts[name]) for name in _SHARED},
        )
