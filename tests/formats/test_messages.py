"""Messages as files. The gateways' examples are constructed, in the shapes that their docs give."""

import json
from contextlib import suppress
from itertools import chain, count

import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from spanwatch.common.errors import InputError
from spanwatch.formats import File, read_readings
from spanwatch.formats.messages.owners import Owners, Series
from spanwatch.site.file import parse_site

T0, T1, SECONDS = "2024-03-14T08:00:00Z", "2024-03-14T08:10:00Z", 1_710_403_200
A, B = {"joint": 12.5, "deck": 8.1}, {"joint": 12.6, "deck": 8.2}
BOTH = {"joint": {T0: 12.5, T1: 12.6}, "deck": {T0: 8.1, T1: 8.2}}


def site_with(*channels, more=""):
    lines = "".join(f'"{name}" = {{ kind = "displacement", unit = "mm" }}\n' for name in channels)
    thermometer = 'deck = { kind = "temperature", unit = "°C" }'
    return parse_site(f'[bridge]\nid = "b"\n[channels]\n{thermometer}\n{lines}{more}')


def lines(*messages):
    return "".join(json.dumps(each) + "\n" for each in messages)


def by_channel(frame):
    dated = frame.set_axis([f"{time:%FT%TZ}" for time in frame.index])
    return {name: dated[name].dropna().to_dict() for name in dated}


def read(message, site):
    text = message if isinstance(message, str) else json.dumps(message)
    return by_channel(read_readings(File("m", text.encode()), site).frame)


def chirpstack(time, values, device="pier1"):
    return {
        "deduplicationId": "d1",
        "time": time,
        "deviceInfo": {"deviceName": device, "devEui": f"eui-{device}", "tags": {"deck": "9"}},
        "fPort": 2,
        "data": "AQID",
        "object": values,
        "rxInfo": [{"rssi": -80, "metadata": {"joint": "1"}}, {"rssi": -91}],
    }


def things_stack(time, values):
    uplink = {"f_port": 1, "frm_payload": "AQID", "decoded_payload": values, "rx_metadata": [{}]}
    return {"end_device_ids": {"device_id": "pier1"}, "received_at": time, "uplink_message": uplink}


def telegraf(seconds, fields, name="logger", **tags):
    return {"fields": fields, "name": name, "tags": tags, "timestamp": SECONDS + seconds}


def csijson(unit="mm"):
    fields = [{"name": "joint", "units": unit}, {"name": "joint_TMx"}, {"name": "deck"}]
    return {
        "head": {"signature": 7, "environment": {"station_name": "pier1"}, "fields": fields},
        "data": [
            {"time": T0[:-1], "no": 0, "vals": [12.5, "2024-03-14T07:55:00", 8.1]},
            {"time": T1[:-1], "no": 1, "vals": [12.6, "2024-03-14T08:05:00", 8.2]},
        ],
    }


SHAPES = {
    "ChirpStack": lines(chirpstack(T0, A), chirpstack(T1, B)),
    "ChirpStack 3": [
        {"applicationID": "1", "devEUI": "AQ==", "publishedAt": time, "objectJSON": json.dumps(v)}
        for time, v in ((T0, A), (T1, B))
    ],
    "The Things Stack": [things_stack(T0, A | {"time": 17}), things_stack(T1, B)],
    "its storage": lines({"result": things_stack(T0, A)}, {"result": things_stack(T1, B)}),
    "a device's own log": chirpstack("2024-03-15", {"log": [{"time": T0} | A, {"time": T1} | B]}),
    "CSIJSON": csijson(),
    "CSIJSON, indented": json.dumps(csijson(), indent=1),
    "Campbell's GeoJSON": {
        "geometry": {"type": "Point", "coordinates": [1, 2, 3]},
        "properties": {
            "loggerID": "CR6_1",
            "observationNames": ["joint", "deck"],
            "observations": {T0: [12.5, 8.1], T1: [12.6, 8.2]},
        },
    },
    "Telegraf": lines(telegraf(0, A, host="pi"), telegraf(600, B, host="pi")),
    "Telegraf's batch": {"metrics": [telegraf(0, A), telegraf(600, B)]},
    "line protocol": f"m joint=12.5,deck=8.1 {SECONDS}\nm joint=12.6,deck=8.2 {SECONDS + 600}\n",
    "ts and values": [{"values": A, "ts": 1000 * SECONDS}, {"values": B, "ts": 1710403800000}],
    "an outer time": [
        {"time": time, "readings": [{"sensor": k, "value": v} for k, v in values.items()]}
        for time, values in ((T0, A), (T1, B))
    ],
    "a word beside each value": [
        {"time": time, "data": [{"state": state, "type": k, "value": v} for k, v in values.items()]}
        for time, state, values in ((T0, "ok", A), (T1, "high", B))
    ],
    "an inner time": {"time": T1, "readings": [{"time": T0} | A, B]},
    "an outer date": {
        "date": "2024-03-14",
        "rows": [{"time": "08:00:00"} | A, {"time": "08:10:00"} | B],
    },
    "a header": [{"meta": {"ts": t}, "io": {"adc": v}} for t, v in ((T0, A), (T1, B))],
    "value and unit": [
        {"time": T0, "joint": {"value": 12.5, "unit": "mm"}, "deck": 8.1},
        {"time": T1} | B,
    ],
    "a block": {"version": 1, "time": [T0, T1], "values": {k: [A[k], B[k]] for k in A}},
    "columns": {"columns": ["time", *A], "data": [[T0, *A.values()], [T1, *B.values()]]},
    "any name for the time": [{"when": t, "io": v} for t, v in ((T0, A), (T1, B))],
    "a nested time": [{"time": {"seconds": SECONDS + s}} | v for s, v in ((0, A), (600, B))],
    "an outer zone": {
        "time": "2024-03-14 11:00",
        "tz": "+02:00",
        "rows": [{"time": "2024-03-14 10:00"} | A, {"time": "2024-03-14 10:10"} | B],
    },
    "a repeat": [{"time": T0, "rows": [A, B]}, {"time": T1, "rows": [B, A]}],
    "times as keys": {T0: A, T1: B},
    "a list a channel": {k: [{"ts": T0, "value": A[k]}, {"ts": T1, "value": B[k]}] for k in A},
    "pairs": {k: [[SECONDS, A[k]], [SECONDS + 600, B[k]]] for k in A},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_readings(shape):
    assert read(SHAPES[shape], site_with("joint")) == BOTH


def test_the_names_found_without_a_site_file_work_in_one():
    message = [chirpstack(T0, {"x": 1, "mode": "on"}), chirpstack(T0, {"x": 2}, "pier2")]
    expected = {"pier1_x": {T0: 1}, "pier2_x": {T0: 2}}
    assert read(message, None) == read(message, site_with(*expected)) == expected


TWO_SENSORS = {
    "devices": lines(chirpstack(T0, {"x": 1}), chirpstack(T1, {"x": 2}, "pier2")),
    "tags": [telegraf(0, {"x": 1}, place="pier1"), telegraf(600, {"x": 2}, place="pier2")],
    "hosts": [telegraf(0, {"x": 1}, host="pier1"), telegraf(600, {"x": 2}, host="pier2")],
    "a flat key": lines(*({"time": t, "node": f"pier{x}", "x": x} for t, x in ((T0, 1), (T1, 2)))),
    "nested keys": [{"time": T0, "pier1": {"x": 1}}, {"time": T1, "pier2": {"x": 2}}],
    "words": [
        {"time": T0, "data": [{"at": "pier1", "x": 1}, {"at": "pier2", "x": None}]},
        {"time": T1, "data": [{"at": "pier1", "x": None}, {"at": "pier2", "x": 2}]},
    ],
}


@pytest.mark.parametrize("case", TWO_SENSORS)
def test_two_sensors_never_share_a_channel(case):
    with pytest.raises(InputError, match=r'fits the channel "x".*pier1.*pier2.*layout\.series'):
        read(TWO_SENSORS[case], site_with("x"))
    apart = {"pier1_x": {T0: 1}, "pier2_x": {T1: 2}}
    assert read(TWO_SENSORS[case], site_with("x", *apart)) == apart


def test_a_key_that_is_the_channels_name_outranks_a_nested_one():
    message = {"time": T0, "modem": {"deck": 45}, "deck": 8.1}
    assert read(message, site_with()) == {"deck": {T0: 8.1}}


def test_a_mapping_names_the_series_and_may_join_those_of_one_sensor():
    mapping = """[sources.lora.layout.series]
        north = { device = ["old", "new"], dev_eui = "*", field = "x" }
        x = { device = "pier2", field = "x" }"""
    message = [
        chirpstack(time, {"x": value}, device)
        for time, value, device in [(T0, 1, "old"), (T1, 2, "new"), (T0, 3, "pier2"), (T1, 4, "z")]
    ]
    found = read(message, site_with("north", "x", more=mapping))
    assert found == {"north": {T0: 1, T1: 2}, "x": {T0: 3}}


def test_a_mapped_channel_is_closed_to_a_series_that_bears_its_name():
    site = site_with("crack", more='[sources.s.layout.series]\ncrack = { host = "a" }')
    message = [telegraf(600 * n, {"value": n}, "crack", host=host) for n, host in enumerate("ab")]
    assert read(message, site) == {"crack": {T0: 0}}


def test_any_key_can_be_declared_a_tag_or_be_mapped():
    layout = '[sources.s.layout]\ntags = "id"\nseries.joint = { field = "ch1" }'
    site = site_with("7_x", "8_x", "joint", more=layout)
    message = lines({"time": T0, "id": 7, "x": 1}, {"time": T1, "id": 8, "x": 2})
    assert read(message, site) == {"7_x": {T0: 1}, "8_x": {T1: 2}}
    assert read({"time": T0, "ch1": 3}, site) == {"joint": {T0: 3}}


def test_a_mapping_that_is_too_wide_merges_nothing():
    site = site_with("crack", more='[sources.s.layout.series]\ncrack = { device = "pier1" }')
    with pytest.raises(InputError, match=r'"battery".*"width"'):
        read(chirpstack(T0, {"width": 0.42, "battery": 3.6}), site)


def test_a_declared_path_finds_the_readings_and_leaves_other_messages_alone():
    path = "out[?ok == `1`].{time: w, joint: ch[0], deck: ch[1]}"
    site = site_with("joint", more=f'[sources.box.layout]\npath = "{path}"')
    rows = [(T0, 1, [12.5, 8.1]), (T1, 0, [0, 0]), (T1, 1, [12.6, 8.2])]
    assert read({"out": [{"w": w, "ok": ok, "ch": ch} for w, ok, ch in rows]}, site) == BOTH
    assert read(SHAPES["Telegraf"], site) == BOTH


def test_what_a_path_selects_keeps_the_messages_time():
    site = site_with("joint", more='[sources.box.layout]\npath = "new"')
    message = {"time": T0, "old": {"joint": 1}, "new": {"joint": 2}}
    assert read(message, site) == {"joint": {T0: 2}}


def test_a_wrong_path_is_refused_with_the_site_file():
    with pytest.raises(InputError, match=r"path.*not JMESPath"):
        site_with(more='[sources.box.layout]\npath = "a[?"')


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (csijson("in"), '"in", but "mm"'),
        ({"time": T0, "device": "a", "joint": 1, "unit": "in"}, '"in", but "mm"'),
        (chirpstack(T0, None), '"pier1" is not decoded; give it a codec'),
        ({"time": [T0, T1], "values": {"joint": [1]}}, '"joint" has 1 values for 2 times'),
        ({"io": A}, "it has no time"),
        (telegraf(0, A, bridge="c"), 'for the bridge "c"'),
        ('{"a":' * 30 + "1" + "}" * 30, "nested at most 20 deep"),
        ({"time": T0, "joint": [0] * 6000}, "needs their times"),
    ],
)
def test_an_unusable_message_names_its_cause(message, cause):
    with pytest.raises(InputError, match=cause):
        read(message, site_with("joint"))


def test_a_new_host_takes_a_channel_over_only_from_one_that_has_stopped():
    old, new, third = (Series((("host", name),), ("x",)) for name in ("old", "new", "third"))
    times = chain([0, 599, 600], count(700, 1000))
    owners = Owners(lambda: next(times), patience=600)
    asking = [old, new, new, new, old, third, new, third]
    assert [owners.settle("x", {each}) for each in asking] == [old] * 3 + [new] * 5


KEYS = ["time", "ts", "joint", "value", "unit", "tags", "device", "id", "data", "fields", "head"]
KEYS += ["name", "timestamp", "end_device_ids", "uplink_message", "vals", "year", "", T0]
ANYTHING = st.recursive(
    st.sampled_from([None, True, 1.5, 10**30, SECONDS, T0, "08:00", "mm", "NAN", ""]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=12,
)


@settings(max_examples=200)
@given(st.dictionaries(st.sampled_from(KEYS), ANYTHING, max_size=4), st.booleans())
@example({"time": None, "ts": "08:00", "joint": []}, False)
def test_any_json_gives_readings_or_a_clear_error(message, has_site):
    file = File("m", json.dumps({"time": T0} | message).encode())
    with suppress(InputError):
        frame = read_readings(file, site_with("joint") if has_site else None).frame
        assert isinstance(frame.index, pd.DatetimeIndex)
        assert not has_site or set(frame) <= {"joint", "deck"}
