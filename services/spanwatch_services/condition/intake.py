"""A table or a JSON message, checked, as entries for the ledger."""

import codecs
import hashlib
import json
import re
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import TypeAdapter, ValidationError

from spanwatch.common.errors import InputError
from spanwatch.condition import Columns, Scale, read_inspections
from spanwatch.condition.covariates import names_free_text
from spanwatch.condition.inventory import COMPONENTS, read_ratings, read_times
from spanwatch.formats import File, ReadOptions
from spanwatch.formats.table import listing, quote
from spanwatch.formats.units import fold
from spanwatch_services.condition.ledger import Entry, Ledger, LeftOut, Receipt
from spanwatch_services.condition.schema import MAX_TEXT, Inspection
from spanwatch_services.condition.storing import Batch, store
from spanwatch_services.runtime.condition_settings import ConditionSettings

MAX_JSON_BYTES = 64_000_000
_JSON = re.compile(rb"\s*(\{|\[\s*[\[{\]])")
_ITEMS = TypeAdapter(list[Inspection])
_CHUNK_ROWS = 50_000


def take(ledger: Ledger, settings: ConditionSettings, file: File, by: str) -> Receipt:
    data = file.data.removeprefix(codecs.BOM_UTF8)
    try:
        is_json = _JSON.match(data)
        batch = _from_json(file.name, data, settings) if is_json else _from_table(file, settings)
    except InputError as error:
        raise InputError(naming_settings(str(error))) from None
    return store(ledger, batch, file.name, by, hashlib.sha256(file.data).hexdigest())


def naming_settings(message: str) -> str:
    """The library's advice names the command's options, which here are settings."""

    def key(option: re.Match[str]) -> str:
        return f"the setting condition.{option[1].replace('rating', 'ratings').replace('-', '_')}"

    return re.sub(r"--(bridge|date-order|date|rating|scale|decimal|encoding)\b", key, message)


def cells_json(cells: dict[str, object]) -> str:
    return "{" + ",".join(_member(name, cells[name]) for name in sorted(cells)) + "}"


def _member(name: str, value: object) -> str:
    text = f"{value:.15g}" if isinstance(value, float) else str(value).strip()
    return f"{json.dumps(name, ensure_ascii=False)}:{json.dumps(text, ensure_ascii=False)}"


def _last_day() -> list[date]:
    """Tomorrow, for time zones; and 1 July, which stands for this year."""
    today = datetime.now(UTC).date()
    return [today + timedelta(days=1), date(today.year, 7, 1)]


def _from_json(source: str, data: bytes, settings: ConditionSettings) -> Batch:
    components = settings.ratings if len(settings.ratings) > 1 else COMPONENTS
    scale = settings.rating_scale()
    merged: dict[tuple[str, str], tuple[int, bool, dict[str, object], str | None]] = {}
    columns: dict[str, bool] = {}  # whether each is a rating
    for line, item in enumerate(_items(source, data), 1):
        if cause := _fault(item, components, scale):
            raise InputError(f"{source}, item {line}: {cause}")
        key = item.bridge, item.date.isoformat()
        _, withdraws, cells, text = merged.get(key, (line, False, {}, None))
        if item.withdrawn:
            withdraws, cells, text = True, {}, None
        text = (item.text or "").strip() or text
        merged[key] = line, withdraws, cells | item.facts | item.ratings, text
        columns |= dict.fromkeys(item.ratings, True) | dict.fromkeys(item.facts, False)
    entries = [
        Entry(line, *key, withdraws, cells_json(cells), text)
        for key, (line, withdraws, cells, text) in merged.items()
    ]
    return Batch(entries, list(columns), [name for name, rates in columns.items() if rates])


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


def _fault(item: Inspection, components: tuple[str, ...], scale: Scale) -> str | None:
    tomorrow, this_year = _last_day()
    if item.date > tomorrow and item.date != this_year:
        return f"{item.date} is in the future"
    if unknown := [name for name in item.components if name not in components]:
        return f"no component {listing(unknown)}; there are {listing(list(components))}"
    if taken := {"bridge", "date", "rating", "text", *components} & item.covariates.keys():
        return f"{listing(sorted(taken))} cannot be a covariate"
    for name, rating in item.ratings.items():
        if not scale.allows(rating):
            return f"{name}: {quote(rating)} {scale.refusal}"
    return None


def _from_table(file: File, settings: ConditionSettings) -> Batch:
    keep = settings.amount_columns + ((settings.text,) if settings.text else ())
    columns = Columns(settings.bridge, settings.date, settings.ratings, keep)
    options = ReadOptions(None, settings.date_order, settings.decimal, settings.encoding)
    read = read_inspections(file, columns, options)
    table, ratings, scale = read.table, read.components, settings.rating_scale()

    text = _take_text(table, settings.text, ratings)
    days = table["date"].to_numpy("datetime64[D]")
    tomorrow, this_year = map(np.datetime64, _last_day())
    faults = {
        "no bridge id": table["bridge"].isna().to_numpy(),
        "no date": np.isnan(read_times(table)),
    }
    placed = ~np.any(list(faults.values()), axis=0)
    rated = np.any(
        [~np.isnan(read_ratings(table, name, scale, placed)) for name in ratings], axis=0
    )
    faults["dated in the future"] = (days > tomorrow) & (days != this_year)
    faults["not rated"] = ~rated & text.isna().to_numpy()

    # Of rows for the same inspection, the last one that is rated counts.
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
        why: LeftOut(rows=len(own), lines=own[:1000].tolist())
        for why, own in by_reason.items()
        if len(own)
    }
    if not len(rows):
        raise InputError(f"{file.name}: no row can be used ({'; '.join(left_out)})")

    cells = table.drop(columns=["bridge", "date"])
    for name in ratings:  # a blank beside other ratings says that there is no such component
        cells[name] = pd.Categorical(cells[name].astype(object).fillna("N").where(rated))
    cells = cells.loc[:, cells.notna().any()]

    def entries() -> Iterator[Entry]:
        for part in np.array_split(rows[is_last], len(rows) // _CHUNK_ROWS + 1):
            ids, texts = table["bridge"].iloc[part].astype(str), text.iloc[part]
            yield from map(
                Entry,
                lines[part].tolist(),
                ids.tolist(),
                days[part].astype(str).tolist(),
                [False] * len(part),
                _rows_json(cells.iloc[part]),
                texts.astype(object).where(texts.notna(), None).tolist(),
            )

    kept = [name for name in ratings if name in cells]
    return Batch(entries(), list(cells.columns), kept, left_out, read.notes)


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
