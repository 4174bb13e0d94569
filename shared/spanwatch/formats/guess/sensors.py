"""Which columns tell sensors apart, by their headings or by how the rows behave."""

import re

import numpy as np

from spanwatch.formats.guess.signs import Signs, cycles, holds_units, is_named, is_worded
from spanwatch.formats.guess.statements import label_for
from spanwatch.formats.table import Column, Table, listing, setting
from spanwatch.formats.units import fold
from spanwatch.formats.vocabulary import is_counter, is_value, roles
from spanwatch.site.layout import Layout
from spanwatch.site.schema import Site

_FLAGS = re.compile(
    r"ok|okay|good|bad|(?:in)?valid|normal|warn\w*|alarm|err\w*|fail\w*|fault|suspect|true|false"
    r"|yes|no|on|off|n/?a|nan|null|none|over\w*|正常",
    re.IGNORECASE,
)


def guess_sensors(
    table: Table, times: np.ndarray, layout: Layout, declared: Layout, site: Site | None
) -> Layout:
    """The layout with its id, value and unit columns. Every piece of a table may add to its ids.

    A column that names one sensor throughout the piece becomes part of the table's origin.
    """
    named = [table.find(name) for name in layout.named_columns + layout.ignore]
    free = [c for c in table.columns if c.name and c not in named and not is_counter(c.name)]
    values = sorted((c for c in free if is_value(c.name)), key=lambda c: c.name.lower() == "result")
    value = layout.value_column or next((column.name for column in values), None)
    units = [c for c in free if holds_units(c) or (value and "unit" in roles(c.name))]
    unit = layout.unit_column or (units[0].name if len(units) == 1 else None)
    others = [c for c in free if c.name != value and c not in units]
    others = [c for c in others if not (site and c.name in site.channels and not is_worded(c))]
    ids = [table.column(name) for name in layout.id_columns or ()]
    if declared.id_columns is None and not layout.dates_across:
        ids = ids or _keys(others, bool(value), site)
        ids = _further_ids(table, Signs(table, times), ids, others)
        ids.sort(key=lambda column: ("key" in roles(column.name), table.columns.index(column)))
    if declared.id_columns != () and not declared.prefix:
        _label(table, [column for column in others if column not in ids])
    if not ids:
        return layout
    if not value and _are_channels(ids, site):
        value = _sole_quantity(ids, others)
    guessed = {"value_column": value, "unit_column": unit if value else layout.unit_column}
    return layout.model_copy(update={"id_columns": tuple(c.name for c in ids), **guessed})


def _keys(columns: list[Column], has_value: bool, site: Site | None) -> list[Column]:
    """Where a row holds one value, the columns that say what it is of, even if all rows agree."""
    keys = [column for column in columns if "key" in roles(column.name)]
    if _are_channels(keys, site) and (has_value or _sole_quantity(keys, columns)):
        return keys
    columns = [column for column in columns if column.name.lower() != "id"]  # as it numbers rows
    keys = [column for column in keys if column in columns]
    places = [column for column in columns if "place" in roles(column.name)]
    worded = [column for column in columns if is_worded(column) and _is_label(column)]
    return (keys or places[:1] or worded[:1]) if has_value else []


def _sole_quantity(ids: list[Column], columns: list[Column]) -> str | None:
    numeric = [column for column in columns if column not in ids and not is_worded(column)]
    return numeric[0].name if len(numeric) == 1 else None


def _are_channels(ids: list[Column], site: Site | None) -> bool:
    """Where each sensor gives one quantity, a site may name its channels after the sensors."""
    if not (site and ids):
        return False
    labels = zip(*(column.labels()[:1000].to_pylist() for column in ids), strict=True)
    return not set(map(fold, site.channels)).isdisjoint(fold("_".join(each)) for each in labels)


def _is_label(column: Column) -> bool:
    """Whether it could name each row's sensor, as a flag or an occasional remark could not."""
    if "flag" in roles(column.name):
        return False
    if is_named(column):
        return column.is_mostly(lambda t: not re.fullmatch(r"-\d.*|\d*[.,]\d+", t), numbers=True)
    return not column.is_mostly(_FLAGS.fullmatch) and column.filled().mean() > 0.95


def _label(table: Table, columns: list[Column]) -> None:
    for column in [c for c in columns if (is_named(c) or is_worded(c)) and _is_label(c)]:
        if len(column.cells.unique()) == 1:
            table.origin += (label_for(column.name, column.labels()[0].as_py()),)
            if not is_worded(column) and len(table.columns) > 1:
                table.columns.remove(column)


def _further_ids(
    table: Table, rows: Signs, ids: list[Column], columns: list[Column]
) -> list[Column]:
    if len(table.lines) < 2 or len(table.columns) < 2:
        return ids
    # The surest come first, and the others are judged among the rows of one sensor so far.
    for column in sorted(columns, key=lambda column: (not is_named(column), not column.is_text)):
        is_hinted = is_named(column) or is_worded(column) or "numbered" in roles(column.name)
        if column in ids or len(table.columns) - len(ids) < 2:
            continue
        is_suspect = is_hinted or rows.repeats(ids) or cycles(column)
        if (
            not is_suspect
            or not _is_label(column)
            or not (signs := rows.of(ids, column, is_hinted))
        ):
            continue
        if _is_sure(column, signs):
            ids = [*ids, column]
        elif signs - {"varies", "recurs"} and not table.lenient:
            labels = listing(column.text().unique()[:9].to_pylist())
            raise table.error(
                f"its cells {labels} may tell sensors apart; if so, "
                f"{setting('id_columns', ','.join(c.name for c in [*ids, column]))}. "
                "If it is part of the time, add it to time_columns; if neither, to ignore",
                column=column,
            )
    if not (ids or table.lenient) and (first := table.columns[0]) in columns and rows.counts(first):
        cause = "it rises evenly among rows of the same time, so it may be part of the time; "
        advice = f"add it to time_columns, or {setting('ignore', first.name)}"
        raise table.error(cause + advice, column=first)
    return ids


def _is_sure(column: Column, signs: set[str]) -> bool:
    own = roles(column.name)
    is_word = is_worded(column)
    if is_named(column):
        is_id = column.name.lower() not in ("id", "name") and (is_word or "numbered" in own)
        is_plain = is_id or (is_word and "recurs" in signs)
        return is_plain or bool(signs & {"resolves", "turns", "restarts"})
    if is_word or own & {"level", "numbered"}:
        return bool(signs & {"resolves", "restarts"}) or signs >= {"turns", "steps"}
    return False
