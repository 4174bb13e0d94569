"""Where well-known gateways put a message's time, sender and readings.

Each is recognised by keys that only it has. It gives the time and tags of each part of the
message with that part's readings, and nothing for an event that is not a reading.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from spanwatch.formats.messages.records import MEASUREMENT, Key, Tags, ValueSet
from spanwatch.formats.table import quote

Object = dict[str, Any]
Parts = list[tuple[ValueSet, Any]]  # where the readings are None, the record is complete


def unpack(message: Object) -> Parts | None:
    """None if it is no known gateway's."""
    for key, preset in _PRESETS.items():
        if key in message and (parts := preset(message)) is not None:
            return parts
    return None


def _chirpstack(event: Object) -> Parts | None:
    """Version 4's integration events."""
    if not (device := _object(event, "deviceInfo")).keys() & {"deviceName", "devEui"}:
        return None
    if not event.keys() & {"object", "deduplicationId", "devAddr"} and "devEui" not in device:
        return None
    tags = _tags(device=device.get("deviceName"), dev_eui=device.get("devEui"))
    has_payload = bool(event.get("data") and event.get("fPort"))
    return _uplink(event.get("time"), tags, event.get("object"), has_payload, "a codec")


def _chirpstack_3(event: Object) -> Parts | None:
    if "applicationID" not in event:
        return None
    decoded = event.get("object")
    with suppress(ValueError, TypeError, RecursionError):
        decoded = decoded or json.loads(event.get("objectJSON", ""))
    tags = _tags(device=event.get("deviceName"), dev_eui=event["devEUI"])
    times = [each.get("time") for each in _list(event, "rxInfo") if isinstance(each, dict)]
    time = next(filter(None, [event.get("publishedAt"), *times]), None)
    return _uplink(time, tags, decoded, bool(event.get("data")), "a codec")


def _things_stack(message: Object) -> Parts:
    device, uplink = _object(message, "end_device_ids"), _object(message, "uplink_message")
    tags = _tags(device=device.get("device_id"), dev_eui=device.get("dev_eui"))
    time = uplink.get("received_at") or message.get("received_at")
    has_payload = bool(uplink.get("frm_payload") and uplink.get("f_port"))
    return _uplink(time, tags, uplink.get("decoded_payload"), has_payload, "a payload formatter")


def _uplink(time: Any, tags: Tags, decoded: Any, has_payload: bool, decoder: str) -> Parts:
    if decoded:
        return [(ValueSet({"time": time} if time else {}, tags), decoded)]
    device = quote(dict(tags).get("device", ""))
    fault = f"the payload of {device} is not decoded; give it {decoder} in the network server"
    return [(ValueSet(fault=fault), None)] if has_payload else []


def _csijson(message: Object) -> Parts | None:
    head = _object(message, "head")
    if not (fields := _list(head, "fields")) or not all(isinstance(f, dict) for f in fields):
        return None
    tags = _tags(station=_object(head, "environment").get("station_name"))
    rows = [row if isinstance(row, dict) else {} for row in _list(message, "data")]
    return _logger_rows(tags, fields, [(row.get("time"), row.get("vals")) for row in rows])


def _campbell_geojson(message: Object) -> Parts | None:
    """Campbell's manual spells the key both ways."""
    table = _object(message, "properties") or _object(message, "Properties")
    if not (names := _list(table, "observationNames")):
        return None
    rows = list(_object(table, "observations").items())
    return _logger_rows(_tags(station=table.get("loggerID")), [{"name": n} for n in names], rows)


def _logger_rows(tags: Tags, fields: list[Object], rows: list[tuple[Any, Any]]) -> Parts:
    names: list[Key] = [(str(field.get("name")),) for field in fields]
    units = {n: str(f["units"]) for n, f in zip(names, fields, strict=True) if f.get("units")}

    def record(time: Any, values: Any) -> ValueSet:
        if not isinstance(values, list) or len(values) != len(names):
            return ValueSet(fault=f"it must have a value for each of the {len(names):,} fields")
        return ValueSet({"time": time}, tags, dict(zip(names, values, strict=True)), units)

    return [(record(*row), None) for row in rows]


def _telegraf(metric: Object) -> Parts | None:
    """A batch is a list of these under `metrics`."""
    if not isinstance(metric["fields"], dict) or not {"name", "timestamp"} <= metric.keys():
        return None
    tags = [*sorted(_object(metric, "tags").items()), (MEASUREMENT, metric["name"])]
    values: dict[Key, Any] = {(name,): value for name, value in metric["fields"].items()}
    record = ValueSet({"time": metric["timestamp"]}, tuple((k, str(v)) for k, v in tags), values)
    return [(record, None)]


def _table(message: Object) -> Parts | None:
    """Headings beside rows of cells, as pandas and InfluxDB's queries give them."""
    names = _list(message, "columns")
    rows = _list(message, "data") or _list(message, "values") or _list(message, "rows")
    if not rows or not all(isinstance(row, list) and len(row) == len(names) for row in rows):
        return None
    tags = tuple((name, str(value)) for name, value in _object(message, "tags").items())
    return [(ValueSet(tags=tags), dict(zip(map(str, names), row, strict=True))) for row in rows]


def _tags(**given: Any) -> Tags:
    return tuple((name, str(value)) for name, value in given.items() if value)


def _object(node: Object, key: str) -> Object:
    return found if isinstance(found := node.get(key), dict) else {}


def _list(node: Object, key: str) -> list[Any]:
    return found if isinstance(found := node.get(key), list) else []


_PRESETS: dict[str, Callable[[Object], Parts | None]] = {
    "deviceInfo": _chirpstack,
    "devEUI": _chirpstack_3,
    "end_device_ids": _things_stack,
    "head": _csijson,
    "properties": _campbell_geojson,
    "Properties": _campbell_geojson,
    "fields": _telegraf,
    "columns": _table,
}
