"""Records as a table with a row each, whose times and numbers are then read as a file's are."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain, islice, repeat
from typing import Any

import numpy as np
import pyarrow as pa

from spanwatch.common.errors import InputError
from spanwatch.formats.messages import keys
from spanwatch.formats.messages.documents import select
from spanwatch.formats.messages.flatten import Flattener
from spanwatch.formats.messages.owners import Owners, Series
from spanwatch.formats.messages.records import MEASUREMENT, Key, Tags, ValueSet
from spanwatch.formats.messages.series import SeriesNamer, site_layouts
from spanwatch.formats.options import ReadOptions
from spanwatch.formats.table import Cells, Column, Table, check_shape, quote
from spanwatch.formats.units import split_unit, unit_key
from spanwatch.formats.unknown import MAX_UNKNOWN
from spanwatch.formats.vocabulary import has_role, is_time_name, is_value
from spanwatch.site.layout import Layout
from spanwatch.site.schema import Site

RECORD_CELLS = 40  # that take as much memory as a record
_CLOCKS = 10  # columns that a table's times may need

Numbered = list[tuple[int, Any]]


@dataclass(frozen=True)
class Envelope:
    """What is known of a message apart from its text."""

    arrival: str | None = None  # the time of readings that have none
    channel: str | None = None  # of a bare value
    tags: Tags = ()  # of readings that have none
    namer: SeriesNamer | None = None  # that has seen the earlier messages


class Tabulator:
    """For one file or message. `disputes` tells of the series that no channel would take."""

    def __init__(self, name: str, site: Site | None, options: ReadOptions, envelope: Envelope):
        self.disputes: list[str] = []
        self._name, self._site, self._options, self._envelope = name, site, options, envelope
        self._layout = options.layout or Layout()
        self._namer = envelope.namer or SeriesNamer(site, self._layout, Owners())
        layouts = [self._layout, *site_layouts(site)]
        self._tags = {tag for layout in layouts for tag in layout.tags}
        selectors = [each for layout in layouts for each in layout.series.values()]
        self._declared = self._tags.union(*(each.get("field", ()) for each in selectors))
        self._has_mapping = bool(selectors)
        self._flattener = Flattener(self._layout, site.channels if site else (), self._tags)

    def of_documents(self, documents: Numbered, word: str) -> Table:
        """Rows keep their document's number if that is a "line", or else are counted from 1."""
        items = [(n, _unwrapped(i)) for n, d in documents for i in self._items(d)]
        if self._are_rows([item for _, item in items]):
            return self._of_rows(items, word)
        records: Numbered = []
        most = self._options.most_cells // RECORD_CELLS
        for number, document in documents if len(items) <= most else ():
            try:
                own = islice(self._records(document), most + 1 - len(records))
                records += [(number, record) for record in own]
            except InputError as error:
                place = f"{self._name}, line {number}" if word == "line" else self._name
                raise InputError(f"{place}: {error}") from None
        if max(len(items), len(records)) > most:
            raise InputError(f"{self._name}: nested JSON may hold at most {most:,} sets of values")
        return self.of_records(records, word)

    def is_plain(self, names: Collection[str]) -> bool:
        """Whether flat objects with these keys are the rows of a table as they stand."""
        special = [name for name in names if not keys.is_ordinary(name)]
        if self._layout.id_columns or self._layout.value_column:  # it is declared as a table
            return True
        if self._envelope.channel or self._envelope.tags or self._layout.path:
            return False
        tags = [name for name in special if keys.is_tag(name)]
        if not self._declared.isdisjoint(names) or (self._has_mapping and tags):
            return False
        if not any(map(is_time_name, special)):
            return not self._envelope.arrival and not any(map(keys.may_be_time, special))
        return not tags or not self._site or (len(tags) == 1 and any(map(is_value, names)))

    def of_records(self, numbered: Numbered, word: str) -> Table:
        lines = _numbers(numbered, word)
        faults = [self._fault(record) for _, record in numbered]
        records = [r for (_, r), fault in zip(numbered, faults, strict=True) if not fault]
        if not records and any(faults):
            raise InputError(f"{self._name}, {word} {lines[0]}: {faults[0]}")
        is_kept = np.array([not fault for fault in faults], bool)
        columns, surplus = self._columns(records)
        table = Table(self._name, columns, lines[is_kept], word, decimal="point")
        if surplus:
            table.note("left out # more that the site file lacks", tally=(surplus, "field"))
        for row in np.flatnonzero(~is_kept):
            table.note_at(lines[row], f"left out #, as {faults[row]}", tally=(1, "record"))
        return table

    def _items(self, document: Any) -> list[Any]:
        """Those of a list, or of an object that says nothing of its one list."""
        if isinstance(document, dict):
            lists = [key for key, value in document.items() if isinstance(value, list)]
            others = (key for key in document if key not in lists)
            is_silent = len(lists) == 1 and all(map(self._is_title, others, repeat(document)))
            if is_silent and (keys.is_wrapper(lists[0]) or not self._site):
                return document[lists[0]]
        return document if isinstance(document, list) else [document]

    def _is_title(self, key: str, document: dict[str, Any]) -> bool:
        is_channel = self._site and key in self._site.channels
        return (
            keys.is_ordinary(key)
            and key not in self._tags
            and not (is_channel or isinstance(document[key], dict))
        )

    def _are_rows(self, items: list[Any]) -> bool:
        if not all(isinstance(item, dict) for item in items):
            return False
        kinds = set(map(type, chain.from_iterable(item.values() for item in items)))
        if dict in kinds or list in kinds:
            return False
        shapes = {tuple(item) for item in items}
        return len(shapes) < 1000 and all(map(self.is_plain, shapes))

    def _of_rows(self, items: Numbered, word: str) -> Table:
        rows = [row for _, row in items]
        names = dict.fromkeys(chain.from_iterable(rows))
        check_shape(self._name, len(rows), len(names), self._options.most_cells)
        columns = [Column(n, _cells([row.get(n) for row in rows], has_role(n))) for n in names]
        return Table(self._name, columns, _numbers(items, word), word, decimal="point")

    def _records(self, document: Any) -> Iterator[ValueSet]:
        envelope, outer = self._envelope, ValueSet()
        if path := self._layout.path:
            if (found := select(path, document)) is None and isinstance(document, list):
                yield from chain.from_iterable(map(self._records, document))
                return
            if found is None:
                yield ValueSet(fault=f"the path {quote(path)} finds no readings in it")
                return
            if isinstance(document, dict):
                outer = self._flattener.context(document, outer)[0]
            document = found
        if envelope.channel:
            items = document if isinstance(document, list) else [document]
            document = [
                item if isinstance(item, dict | list) else {"value": item} for item in items
            ]
        for record in self._flattener.records(document, outer):
            record.tags = record.tags or envelope.tags
            if not record.clock and envelope.arrival:
                record.clock = {"time": envelope.arrival}
            if envelope.channel:
                _give_to(envelope.channel, record)
            yield record

    def _fault(self, record: ValueSet) -> str:
        bridge = dict(record.tags).get("bridge") if MEASUREMENT in dict(record.tags) else None
        if self._site and bridge not in (None, self._site.bridge.id):
            return f"it is for the bridge {quote(bridge)}"
        has_no_time = 'it has no time; give it one under the key "time"'
        return record.fault or ("" if record.clock else has_no_time)

    def _columns(self, records: list[ValueSet]) -> tuple[list[Column], int]:
        """And how many series that the site lacks found no room."""
        found: dict[Tags, dict[Key, None]] = {}
        for record in records:
            found.setdefault(record.tags, {}).update(dict.fromkeys(record.values))
        series = [Series(tags, key) for tags, each in found.items() for key in each]
        is_long = len(found) > 1 and len({each.key for each in series}) == 1
        is_long &= not any(MEASUREMENT in dict(tags) for tags in found)
        named = self._namer.name(series, is_long)
        self.disputes += named.disputes
        room = self._options.most_cells // max(len(records), 1) - len(named.channels) - _CLOCKS
        others = dict(islice(named.others.items(), max(min(2 * MAX_UNKNOWN, room), 0)))
        names = others | named.channels
        clocks = dict.fromkeys(chain.from_iterable(record.clock for record in records))
        distinct = [name for name in dict.fromkeys(names.values()) if name not in clocks]
        check_shape(self._name, len(records), len(distinct), self._options.most_cells)

        cells: dict[str, list[Any]] = {name: [None] * len(records) for name in distinct}
        targets = {t: {k: cells.get(names.get(Series(t, k), "")) for k in found[t]} for t in found}
        for row, record in enumerate(records):
            target = targets[record.tags]
            for key, value in record.values.items():
                if (column := target[key]) is not None:
                    column[row] = value
        units, channels = self._units(records, named.channels), set(named.channels.values())
        columns = [
            Column(name, _cells(values), units.get(name, ""))
            for name, values in cells.items()
            if (self._site and name in channels) or not all(map(_is_remark, values))
        ]
        return _clock_columns(records) + columns, len(named.others) - len(others)

    def _units(self, records: list[ValueSet], channels: dict[Series, str]) -> dict[str, str]:
        stated = {(Series(r.tags, key), unit) for r in records for key, unit in r.units.items()}
        stated |= {(series, split_unit(series.key[-1])[1]) for series in channels}
        units: dict[str, str] = {}
        for series, unit in sorted(stated):
            if unit and (name := channels.get(series)):
                first = units.setdefault(name, unit)
                if unit_key(first) != unit_key(unit):
                    cause = f"{quote(name)} comes in both {quote(first)} and {quote(unit)}"
                    raise InputError(f"{self._name}: {cause}")
        return units


def _unwrapped(item: Any) -> Any:
    """The commonest nesting, which needs no closer look."""
    if isinstance(item, dict) and isinstance(values := item.get("values"), dict):
        row = {key: value for key, value in item.items() if key != "values"} | values
        return row if len(row) == len(item) - 1 + len(values) else item
    return item


def _numbers(numbered: Numbered, word: str) -> np.ndarray:
    if word == "line":
        return np.array([number for number, _ in numbered], int)
    return np.arange(len(numbered)) + 1


def _give_to(channel: str, record: ValueSet) -> None:
    """The record's value is that channel's."""
    own = [key for key in record.values if is_value(key[-1]) or key[-1] == channel]
    if len(own) != 1:
        record.fault = record.fault or f'it must have one "value", for {quote(channel)}'
        return
    record.tags, record.values = (), {(channel,): record.values[own[0]]}
    record.units = {(channel,): record.units[own[0]]} if own[0] in record.units else {}


def _clock_columns(records: list[ValueSet]) -> list[Column]:
    """Records with a single key for their time share a column, whatever each calls it."""
    clocks = [record.clock for record in records]
    names = list(dict.fromkeys(chain.from_iterable(clocks)))
    if all(len(clock) == 1 for clock in clocks) and names:
        return [Column(names[0], _cells([next(iter(c.values())) for c in clocks], as_text=True))]
    return [Column(name, _cells([c.get(name) for c in clocks], as_text=True)) for name in names]


def _is_remark(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.lstrip(" +-.")[:1].isdigit())


def _cells(values: list[Any], as_text: bool = False) -> Cells:
    """A column may mix numbers with words such as "NAN"."""
    if not as_text:
        try:
            return pa.array(values, pa.float64())
        except (pa.ArrowException, OverflowError):
            pass
    texts = [v if v is None else str(int(v) if isinstance(v, bool) else v) for v in values]
    return pa.array(texts, pa.string())
