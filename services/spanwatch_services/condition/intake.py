"""A table or a JSON message, checked, as entries for the ledger."""

import codecs
import hashlib
import json
import re
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import TypeAdapter, ValidationError

from spanwatch.common.errors import InputError
from spanwatch.condition import Columns, Scale, read_inspections
from spanwatch.condition.covariates import names_free_text
from spanwatch.condition.doubts import doubtful_scale
from spanwatch.condition.inventory import COMPONENTS, last_where, read_ratings, read_times
from spanwatch.condition.reading.dates import day_for_year
from spanwatch.condition.scales import blanks
from spanwatch.formats import File, ReadOptions
from spanwatch.formats.table import listing, quote
from spanwatch.formats.units import fold
from spanwatch_services.condition.ledger import Entry, Ledger, rating_names
from spanwatch_services.condition.ranking import today
from spanwatch_services.condition.receipts import LeftOut, Receipt, Terms, naming_settings
from spanwatch_services.condition.schema import MAX_TEXT, Inspection
from spanwatch_services.condition.sifting import Row
from spanwatch_services.condition.storing import Batch, store
from spanwatch_services.runtime.condition_settings import ConditionSettings

MAX_JSON_BYTES = 64_000_000
_JSON = re.compile(rb"\s*(\{|\[\s*[\[{\]])")
_ITEMS = TypeAdapter(list[Inspection])
_CHUNK_ROWS = 50_000


def take(
    ledger: Ledger, settings: ConditionSettings, file: File, by: str, terms: Terms | None = None
) -> Receipt:
    data, scale = file.data.removeprefix(codecs.BOM_UTF8), settings.rating_scale()
    with ledger.reading() as db:
        stored = rating_names(db)
    try:
        if _JSON.match(data):
            usual = settings.ratings if len(settings.ratings) > 1 else COMPONENTS
            components = tuple(dict.fromkeys([*usual, *(n for n in stored if n != "rating")]))
            batch = _from_json(file.name, data, components, scale)
        else:
            batch = _from_table(file, settings, is_first=not stored)
    except InputError as error:
        raise InputError(naming_settings(str(error))) from None
    digest = hashlib.sha256(file.data).hexdigest()
    return store(ledger, batch, scale, file.name, by, digest, terms or Terms())


def take_from_disk(
    ledger: Ledger, settings: ConditionSettings, path: Path, name: str, by: str, terms: Terms | None
) -> Receipt:
    return take(ledger, settings, File(name, path.read_bytes()), by, terms)


def cells_json(cells: dict[str, object]) -> str:
    return "{" + ",".join(_member(name, cells[name]) for name in sorted(cells)) + "}"


def _member(name: str, value: object) -> str:
    text = f"{value:.15g}" if isinstance(value, float) else str(value).strip()
    return f"{json.dumps(name, ensure_ascii=False)}:{json.dumps(text, ensure_ascii=False)}"


def _tomorrow() -> date:
    """Which it already is in some time zones."""
    return today() + timedelta(days=1)


def _from_json(source: str, data: bytes, components: tuple[str, ...], scale: Scale) -> Batch:
    merged: dict[tuple[str, date], tuple[Row, dict[str, object]]] = {}
    columns: dict[str, bool] = {}  # whether each is a rating
    for line, item in enumerate(_items(source, data), 1):
        day = day_for_year(item.date, today()) if isinstance(item.date, int) else item.date
        if cause := _fault(item, day, components, scale):
            raise InputError(f"{source}, item {line}: {cause}")
        entry = Entry(line, item.bridge, day.isoformat(), item.withdrawn, "", None)
        cells: dict[str, object] = {}
        if (item.bridge, day) in merged and not item.withdrawn:
            (earlier, *_), cells = merged[item.bridge, day]
            entry = earlier._replace(line=line)
        cells = cells | item.facts | item.ratings
        entry = entry._replace(
            cells=cells_json(cells), text=(item.text or "").strip() or entry.text
        )
        merged[item.bridge, day] = Row(entry, True, isinstance(item.date, int)), cells
        columns |= dict.fromkeys(item.ratings, True) | dict.fromkeys(item.facts, False)
    ratings = [name for name, rates in columns.items() if rates]
    return Batch([row for row, _ in merged.values()], list(columns), ratings)


def _items(source: str, data: bytes) -> list[Inspection]:
    if len(data) > MAX_JSON_BYTES:
        raise InputError(f"{source}: JSON may hold at most {MAX_JSON_BYTES:,} bytes; send a table")
    try:
        is_list = data.lstrip().startswith(b"[")
        items = _ITEMS.validate_json(data) if is_list else [Inspection.model_validate_json(data)]
    except ValidationError as error:
        first = error.errors()[0]
        place = [f"item {p + 1}" if isinstance(p, int) else p for p in first["loc"][: 1 + is_list]]
        cause = first["msg"].removeprefix("Value error, ")
        if first["type"] == "extra_forbidden":
            cause = f"unknown key; there are {', '.join(Inspection.model_fields)}"
        elif place[-1:] == ["date"]:
            cause = "give a date like 2024-01-31, from 1900 on"
        raise InputError(f"{', '.join([source, *place])}: {cause}") from None
    if not items:
        raise InputError(f"{source}: found no inspections")
    return items


def _fault(item: Inspection, day: date, components: tuple[str, ...], scale: Scale) -> str | None:
    if day > _tomorrow():
        return f"{item.date} is in the future"
    if unknown := [name for name in item.components if name not in components]:
        return f"no component {listing(unknown)}; there are {listing(list(components))}"
    if taken := {"bridge", "date", "rating", "text", *components} & item.covariates.keys():
        return f"{listing(sorted(taken))} cannot be a covariate"
    for name, rating in item.ratings.items():
        if not scale.allows(rating):
            return f"{name}: {quote(rating)} {scale.refusal}"
    return None


def _from_table(file: File, settings: ConditionSettings, is_first: bool) -> Batch:
    keep = settings.amount_columns + ((settings.text,) if settings.text else ())
    columns = Columns(settings.bridge, settings.date, settings.ratings, keep)
    options = ReadOptions(None, settings.date_order, settings.decimal, settings.encoding)
    read = read_inspections(file, columns, options, today=today())
    table, ratings, scale = read.table, read.components, settings.rating_scale()

    text = _take_text(table, settings.text, ratings)
    days = table["date"].to_numpy("datetime64[D]")
    faults = {
        "no bridge id": table["bridge"].isna().to_numpy(),
        "no date": np.isnan(read_times(table)),
    }
    placed = ~np.any(list(faults.values()), axis=0)
    rated = np.any(
        [~np.isnan(read_ratings(table, name, scale, placed)) for name in ratings], axis=0
    )
    faults["dated in the future"] = days > np.datetime64(_tomorrow())
    says_enough = rated | text.notna().to_numpy()

    # Rows for one inspection are laid over each other, the rated ones last.
    rows = np.flatnonzero(~np.any(list(faults.values()), axis=0))
    bridges = pd.factorize(table["bridge"], sort=True)[0]
    rows = rows[np.lexsort((rated[rows], days[rows], bridges[rows]))]
    is_last = np.diff(bridges[rows], append=-1) != 0
    is_last[:-1] |= days[rows[1:]] != days[rows[:-1]]
    faults["repeated by another row"] = np.isin(np.arange(len(table)), rows[~is_last])
    reasons = np.select(list(faults.values()), range(1, len(faults) + 1), 0)
    lines = table.index.get_level_values("line").to_numpy()
    by_reason = {why: lines[reasons == number] for number, why in enumerate(faults, 1)}
    left_out = {
        why: LeftOut(rows=len(own), lines=own[: LeftOut.MOST_LINES].tolist())
        for why, own in by_reason.items()
        if len(own)
    }

    cells = table.drop(columns=["bridge", "date"]).assign(text=text)
    for name in ratings:
        cells[name] = cells[name].mask(blanks(cells[name]))
    cells = _laid_over(cells.loc[:, cells.notna().any()], rows, is_last)
    texts = cells.pop("text") if "text" in cells else pd.Series(None, cells.index, object)
    says_enough[rows[is_last]] |= texts.notna().to_numpy()

    def entries() -> Iterator[Row]:
        for start in range(0, len(cells), _CHUNK_ROWS):
            chunk = slice(start, start + _CHUNK_ROWS)
            part, own = rows[is_last][chunk], texts.iloc[chunk]
            found = map(
                Entry,
                lines[part].tolist(),
                table["bridge"].iloc[part].astype(str).tolist(),
                days[part].astype(str).tolist(),
                [False] * len(part),
                _rows_json(cells.iloc[chunk]),
                own.astype(object).where(own.notna(), None).tolist(),
            )
            yield from map(Row, found, says_enough[part].tolist(), read.year_only[part].tolist())

    kept = [name for name in ratings if name in cells]
    doubt = doubtful_scale(table, ratings, scale) if is_first else None
    return Batch(entries(), list(cells.columns), kept, left_out, read.notes, doubt)


def _laid_over(cells: pd.DataFrame, rows: np.ndarray, is_last: np.ndarray) -> pd.DataFrame:
    """For each run of the rows, the last cell of each column that is filled."""
    is_first = np.roll(is_last, 1)
    sources = {
        name: rows[last_where(column.notna().to_numpy()[rows] | is_first)[is_last]]
        for name, column in cells.items()
    }
    columns = {name: cells[name].array[at] for name, at in sources.items()}
    return pd.DataFrame(columns, pd.RangeIndex(int(is_last.sum())))


def _take_text(table: pd.DataFrame, named: str | None, ratings: list[str]) -> pd.Series:
    """Remove the columns of free text from the table, and return them joined."""
    joined = pd.Series("", table.index, dtype="str")
    for name in [name for name in table.columns if name not in ratings]:
        is_text = names_free_text(name) and table[name].dtype.kind != "f"
        if is_text or fold(name) in ("text", fold(named or "text")):
            joined += table.pop(name).astype("str").fillna("") + "\n"
    joined = joined.str.strip()
    if (long := joined.str.len() > MAX_TEXT).any():
        source, line = joined.index[int(long.argmax())]
        raise InputError(f"{source}, line {line}: a text may have {MAX_TEXT:,} characters at most")
    return joined.where(joined != "")


def _rows_json(cells: pd.DataFrame) -> list[str]:
    """`cells_json` of each row, with every distinct cell encoded only once."""
    members = [pa.array([""] * len(cells))]
    for name in sorted(cells.columns):
        codes, distinct = pd.factorize(cells[name])
        encoded = pa.array([f",{_member(name, value)}" for value in distinct.tolist()] + [""])
        members.append(encoded.take(codes % len(encoded)))
    rows = pc.binary_join_element_wise(*members, "").to_pylist()
    return [f"{{{row[1:]}}}" for row in rows]
