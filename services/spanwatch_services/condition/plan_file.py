"""One refresh's ranked plan as a SQLite file, so that a page never loads a whole model."""

import json
import re
import sqlite3
import unicodedata
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from spanwatch.condition import ConditionModel, Scale
from spanwatch.condition.ids import loose_id
from spanwatch.condition.inventory import OVERALL
from spanwatch.condition.outlook import Outlook
from spanwatch.formats.units import fold

FORMAT_VERSION = 2
_SHARED = ("knots", "with_repairs", "without_repairs")
_DATES = ("inspected", "inspect_by", "legal_date")
_NUMBERS = ("chance_poor", "chance_poor_as_maintained", "risk", "expected_cost")
_LIVES = ("life_low", "life_median", "life_high")
_WORDS = ("bridge", "name", "state", "condition", "reason")
COLUMNS = ("rank", *_WORDS, *_DATES, *_NUMBERS, *_LIVES, "likely_retired")
_OUTLOOKS = "outlooks (rank, component, level, pace, blended)"
# Version 1 had no components, and set no bridge apart.
_FROM_VERSION_1 = f"""PRAGMA temp_store = MEMORY;
    CREATE TEMP VIEW plan AS SELECT *, 0 AS likely_retired FROM main.plan;
    CREATE TEMP VIEW {_OUTLOOKS} AS SELECT rank, 0, level, pace, blended FROM main.outlooks"""
_STATE_CODE = re.compile(r"^\d\d-")


def searchable(text: str) -> str:
    """Without letter case, spaces or accents.

    >>> searchable("Rivière du Loup")
    'riviereduloup'
    """
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", fold(text)))


def write_plan(path: Path, model: ConditionModel, ranked: pd.DataFrame, years: int) -> None:
    position = pd.Index(model.bridges["bridge"]).get_indexer(pd.Index(ranked["bridge"]))
    names = model.bridges.get("name", pd.Series("", model.bridges.index))
    table = ranked.assign(
        name=names.astype("str").fillna("").to_numpy()[position],
        state=ranked["state"].astype(str),
        **{name: ranked[name].to_numpy("datetime64[D]").astype(str) for name in _DATES},
    )
    ids = table["bridge"].tolist()
    keys = (
        map(searchable, map("{}{}".format, ids, table["name"].tolist())),
        map(loose_id, ids),
        (loose_id(bridge[3:]) if _STATE_CODE.match(bridge) else None for bridge in ids),
    )
    shared = {
        component: {name: getattr(outlook, name).tolist() for name in _SHARED}
        for component, outlook in model.outlooks.items()
    }
    facts = {"scale": asdict(model.scale), "years": years, "components": shared}
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as db:
        db.executescript(f"""
            PRAGMA journal_mode = OFF; PRAGMA user_version = {FORMAT_VERSION};
            PRAGMA temp_store = MEMORY;
            CREATE TABLE plan (
                rank INTEGER PRIMARY KEY, {", ".join(COLUMNS[1:])}, words, loose, local
            );
            CREATE TABLE {_OUTLOOKS};
            CREATE TABLE facts (body)""")
        rows = zip(*(table[name].tolist() for name in COLUMNS), *keys, strict=True)
        db.executemany(f"INSERT INTO plan VALUES ({', '.join('?' * (len(COLUMNS) + 3))})", rows)
        db.executemany("INSERT INTO outlooks VALUES (?, ?, ?, ?, ?)", _outlooks(model, position))
        db.execute("CREATE INDEX outlooks_by_rank ON outlooks (rank)")
        db.execute("INSERT INTO facts VALUES (?)", [json.dumps(facts)])
        for name in ("bridge", "loose", "local", "inspect_by", "legal_date"):
            db.execute(f"CREATE INDEX by_{name} ON plan ({name})")
        db.execute("CREATE INDEX soonest_first ON plan (likely_retired, inspect_by)")
        db.commit()


def _outlooks(model: ConditionModel, position: np.ndarray) -> Iterator[tuple[object, ...]]:
    """`position` is that of each rank's bridge in the model."""
    ranks = np.zeros(len(model.bridges), int)
    ranks[position] = np.arange(len(position)) + 1
    for number, outlook in enumerate(model.outlooks.values()):
        for at, rank in enumerate(ranks[outlook.bridge].tolist()):
            if rank:
                blended = outlook.blended[at].astype("<f4").tobytes()
                yield rank, number, int(outlook.level[at]), float(outlook.pace[at]), blended


class PlanFile:
    """Raises sqlite3.DatabaseError if the file is missing, damaged or of another format."""

    def __init__(self, path: Path) -> None:
        uri = f"{path.resolve().as_uri()}?mode=ro&immutable=1"
        self._db = sqlite3.connect(uri, uri=True, check_same_thread=False)
        self._db.row_factory = sqlite3.Row
        version = self._db.execute("PRAGMA user_version").fetchone()[0]
        if version not in (1, FORMAT_VERSION):
            raise sqlite3.DatabaseError(f"{path.name} has another format")
        self.is_current = version == FORMAT_VERSION
        self._facts = json.loads(self._db.execute("SELECT body FROM facts").fetchone()[0])
        if version == 1:
            self._db.executescript(_FROM_VERSION_1)
            self._facts["components"] = {OVERALL: dict(self._facts)}
        self._components: list[str] = list(self._facts["components"])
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

    def component_states(self, rank: int) -> dict[str, str]:
        query = "SELECT component, level FROM outlooks WHERE rank = ? AND component ORDER BY 1"
        rows = self._db.execute(query, [rank])
        return {self._components[number]: self.scale.states[level] for number, level in rows}

    def model(self, rank: int) -> ConditionModel:
        """Enough of one to forecast this bridge and its components."""
        query = "SELECT component, level, pace, blended FROM outlooks WHERE rank = ? ORDER BY 1"
        outlooks = {}
        for number, level, pace, blended in self._db.execute(query, [rank]):
            shared = self._facts["components"][component := self._components[number]]
            outlooks[component] = Outlook(
                bridge=np.array([0]),
                level=np.array([level]),
                pace=np.array([pace]),
                blended=np.frombuffer(blended, "<f4").reshape(1, -1, self.scale.size - 1),
                **{name: np.array(shared[name]) for name in _SHARED},
            )
        none = pd.DataFrame()
        return ConditionModel(self.scale, none, none, none, outlooks, {}, [])
