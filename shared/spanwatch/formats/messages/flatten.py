"""Records from JSON of any shape. What lies inside an object shares its time and its sender."""

import re
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any

from spanwatch.common.errors import InputError
from spanwatch.formats.messages import keys
from spanwatch.formats.messages.presets import unpack
from spanwatch.formats.messages.records import DESCRIPTIVE, Key, ValueSet
from spanwatch.formats.table import MAX_COLUMNS
from spanwatch.formats.vocabulary import is_time_name, is_value
from spanwatch.site.layout import Layout

MAX_DEPTH = 20  # of objects and lists
MAX_LABELS = 10  # keys that are tried for telling the items of a list apart
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d.*")
_WORD = re.compile(r"(?!nan$|-?inf)[^\W\d].*", re.IGNORECASE)

Object = dict[str, Any]


class Flattener:
    def __init__(self, layout: Layout, channels: Collection[str], tags: Collection[str]) -> None:
        """A key that is one of `channels` is a reading, whatever else it might be."""
        self._layout, self._channels, self._tags = layout, channels, tags

    def records(
        self, node: Any, outer: ValueSet, key: Key = (), depth: int = 0
    ) -> Iterator[ValueSet]:
        """`outer` has the time and tags of what lies round the node, and `key` leads to it."""
        if depth > MAX_DEPTH:
            raise InputError(f"JSON may be nested at most {MAX_DEPTH} deep")
        if isinstance(node, list):
            yield from self._of_list(node, outer, key, depth + 1)
        elif not isinstance(node, dict):
            if node is not None:
                yield ValueSet(fault="this is not one JSON object")
        elif (parts := unpack(node)) is not None:
            for part, readings in parts:
                inner = self.records(readings, part, (), depth + 1)
                yield from [part] if readings is None else inner
        elif rows := _rows_of_block(node):
            for row in rows:
                yield from self.records(row, outer, key, depth + 1)
        else:
            yield from self._of_object(node, outer, key, depth + 1)

    def context(self, node: Object, outer: ValueSet) -> tuple[ValueSet, Object]:
        """A record with the object's time and tags, and the rest of the object."""
        special = {k: v for k, v in node.items() if self._is_special(k, v)}
        if not special and outer.clock:
            return ValueSet(outer.clock, outer.tags), node
        rest = {key: value for key, value in node.items() if key not in special}
        clock, tags = self._clock(special, outer), list(outer.tags)
        for key, value in special.items():
            if isinstance(value, dict):
                header, rest[key] = self._header(key, value)
                clock = clock or header.clock
                tags += header.tags
            elif key in clock:
                continue
            elif self._is_tag(key):
                tags += [(key, str(value))] if value is not None else []
            else:
                rest[key] = value
        if not clock and (own := keys.time_by_value(rest, has_time=bool(outer.clock))):
            clock = {"time": own[1]}
            del rest[own[0]]
        if all(_TIME_OF_DAY.fullmatch(str(value)) for value in clock.values()):
            clock = outer.clock | clock  # which has the date, if not all
        zones = {k: v for k, v in outer.clock.items() if keys.is_zone(k) and k not in clock}
        return ValueSet(clock | zones, tuple(tags)), rest

    def _is_special(self, key: str, value: Any) -> bool:
        if isinstance(value, dict | list):
            return isinstance(value, dict) and keys.is_header(key) and key not in self._channels
        if key in self._layout.time_columns or key in self._tags:
            return True
        return not keys.is_ordinary(key) and (key not in self._channels or is_time_name(key))

    def _is_tag(self, key: str) -> bool:
        return key in self._tags or keys.is_tag(key)

    def _clock(self, node: Object, outer: ValueSet) -> Object:
        flat = {key: value for key, value in node.items() if not isinstance(value, dict)}
        if declared := self._layout.time_columns:
            return {k: v for k, v in flat.items() if k in (*declared, self._layout.zone_column)}
        named = {key: value for key, value in flat.items() if is_time_name(key)}
        if outer.clock:  # then a small number is only a device's count of seconds
            return {k: v for k, v in named.items() if keys.is_moment(v) or ":" in str(v)}
        parts = {k: v for k, v in flat.items() if keys.is_calendar_part(k) and not keys.is_tag(k)}
        return named | parts if named or len(parts) > 2 else {}

    def _header(self, key: str, node: Object) -> tuple[ValueSet, Object]:
        """As in `"tags": {"place": "pier1"}` and `"device": {"id": 7}`."""
        flat = {k: v for k, v in node.items() if not isinstance(v, dict | list)}
        own = [k for k in flat if key == "tags" or (keys.is_tag(key) and k in ("id", "name"))]
        tags = tuple((k if key == "tags" else f"{key}.{k}", str(flat.pop(k))) for k in own)
        header, rest = self.context(flat, ValueSet(tags=tags))
        return header, rest | {k: v for k, v in node.items() if isinstance(v, dict | list)}

    def _of_object(self, node: Object, outer: ValueSet, key: Key, depth: int) -> Iterator[ValueSet]:
        record, rest = self.context(node, outer)
        self._take_values(record, rest, key, is_tagged=record.tags != outer.tags)
        has_timed_parts = False
        for name, value in rest.items():
            if not isinstance(value, dict | list):
                continue
            inner_outer, inner_key = record, key
            if keys.is_moment(name):
                inner_outer = ValueSet({"time": name}, record.tags)
            elif name in self._channels or not _only_wraps(name, value):
                inner_key = (*key, name)
            for inner in self.records(value, inner_outer, inner_key, depth):
                is_same = inner.clock == record.clock and inner.tags == record.tags
                if inner.fault or not is_same:
                    has_timed_parts |= bool(inner.clock)
                    yield inner
                elif record.values.keys().isdisjoint(inner.values):
                    record.values |= inner.values
                    record.units |= inner.units
                else:  # a second value for the same time, which must not replace the first
                    yield record
                    record = inner
        if has_timed_parts and not record.clock:  # leave out a count of the rows, and the like
            record.values = {k: v for k, v in record.values.items() if k[-1] in self._channels}
        yield from [record] if record.values else []

    def _take_values(self, record: ValueSet, node: Object, key: Key, is_tagged: bool) -> None:
        """A `value` is named by the key that leads to it, or else by a word beside it."""
        flat = {name: value for name, value in node.items() if not isinstance(value, dict | list)}
        unit = next((flat.pop(name) for name in list(flat) if keys.is_unit(name)), None)
        if len(own := [name for name in flat if is_value(name)]) == 1:
            if not (key or is_tagged) and (label := next(self._label_keys(flat), None)):
                record.tags += ((label, str(flat.pop(label))),)
            record.values[key or (own[0],)] = flat.pop(own[0])
            record.units = {key or (own[0],): unit} if isinstance(unit, str) else {}
        elif len(flat) == 1 and isinstance(unit, str):
            record.units = {(*key, *flat): unit}
        record.values |= {(*key, name): value for name, value in flat.items()}

    def _of_list(
        self, items: list[Any], outer: ValueSet, key: Key, depth: int
    ) -> Iterator[ValueSet]:
        if depth > 1 and not any(isinstance(item, dict | list) for item in items):
            if len(items) > MAX_COLUMNS:
                raise InputError(f"a list of more than {MAX_COLUMNS:,} values needs their times")
            *above, name = key or ("values",)
            numbered = {(*above, f"{name}_{index}"): item for index, item in enumerate(items)}
            yield from [ValueSet(outer.clock, outer.tags, numbered)] if items else []
            return
        labels = self._telling_apart(items) if outer.clock else []
        for item in items:
            tags = outer.tags
            if isinstance(item, list) and len(item) == 2 and keys.is_moment(item[0]):
                item = {"time": item[0], "value": item[1]}
            elif labels:
                tags += tuple((label, str(item[label])) for label in labels if label in item)
                item = {name: value for name, value in item.items() if name not in labels}
            yield from self.records(item, ValueSet(outer.clock, tags), key, depth)

    def _telling_apart(self, items: list[Any]) -> list[str]:
        """Items with the same keys and time are different sensors. These keys say which."""
        if len(items) < 2 or not all(isinstance(item, dict) for item in items):
            return []
        kinds = [
            (*item, *(str(v) for k, v in item.items() if self._is_special(k, v))) for item in items
        ]
        labels: list[str] = []
        for label in islice(self._label_keys(items[0]), MAX_LABELS):
            finer = [(*kind, str(item.get(label))) for kind, item in zip(kinds, items, strict=True)]
            if len(set(finer)) > len(set(kinds)):
                labels, kinds = [*labels, label], finer
        return labels

    def _label_keys(self, node: Object) -> Iterator[str]:
        for key, value in node.items():
            is_other = keys.is_unit(key) or is_value(key) or key.lower() in DESCRIPTIVE
            if key == "id" or (_is_word(value) and not is_other and key not in self._channels):
                yield key


def _only_wraps(key: str, node: Any) -> bool:
    is_sensor = isinstance(node, dict) and keys.is_tag(key) and any(map(is_value, node))
    return is_sensor or keys.is_wrapper(key)


def _is_word(value: Any) -> bool:
    return isinstance(value, str) and bool(_WORD.fullmatch(value))


def _rows_of_block(node: Object) -> Iterator[Object] | None:
    """The rows of an object with a list of times, and a list of values for each channel."""
    for key, times in node.items():
        is_listed = isinstance(times, list) and times and keys.is_moment(times[0])
        if is_listed and (is_time_name(key) or keys.may_be_time(key)):
            block = {"time": times} | {k: v for k, v in node.items() if k != key}
            return (_row(block, index, len(times)) for index in range(len(times)))
    return None


def _row(block: Object, index: int, length: int, depth: int = 0) -> Object:
    """A single number, such as a version, belongs to no row. A name belongs to all."""
    row = {}
    for key, value in block.items():
        if isinstance(value, list):
            if len(value) != length:
                raise InputError(f'"{key:.60}" has {len(value):,} values for {length:,} times')
            row[key] = value[index]
        elif isinstance(value, dict) and depth < MAX_DEPTH:
            row[key] = _row(value, index, length, depth + 1)
        elif isinstance(value, str) or keys.is_tag(key):
            row[key] = value
    return row
