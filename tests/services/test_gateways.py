"""Messages as gateways send them, by every way in."""

import base64
import json
from contextlib import contextmanager

import pytest
from paho.mqtt import publish

from formats.test_messages import (
    BOTH,
    SECONDS,
    SHAPES,
    T0,
    T1,
    by_channel,
    chirpstack,
    site_with,
    telegraf,
)
from services.harness import SITE, Rig, eventually, free_port, mosquitto
from services.test_folders import Logger
from services.test_intake import write
from spanwatch.common.errors import InputError
from spanwatch_services.gateway.mqtt import Subscriber
from spanwatch_services.gateway.published import parse_published
from spanwatch_services.runtime.config import Broker
from spanwatch_services.runtime.log import Unavailable


def subscriber(rig, *topics, **settings):
    return Subscriber(Broker(host="127.0.0.1", topics=topics, **settings), rig.gateway, "test")


def by_mqtt(rig, message, **rule):
    taker = subscriber(rig, {"topic": "t", "bridge": "b"} | rule)
    taker.take("t", json.dumps(message).encode(), retained=False)
    rig.drain()


def stored(rig):
    """The site's channels. Others are kept too."""
    return by_channel(rig.raw().filter(rig.gateway.sites["b"].names))


def reasons(rig):
    return " ".join(each.reason for each in rig.rejects())


def test_mqtt_uses_the_time_of_each_item_and_so_misses_no_peak(tmp_path):
    rig = Rig(tmp_path, [SITE.replace("100", "80")])
    values = enumerate([12, 95, 13])
    by_mqtt(rig, [{"ts": 1000 * (SECONDS + 600 * n), "values": {"joint": v}} for n, v in values])
    assert stored(rig) == {"joint": {T0: 12, T1: 95, "2024-03-14T08:20:00Z": 13}}
    assert [(a.severity, a.size) for a in rig.store.alerts()] == [("critical", 95)]


@pytest.mark.parametrize("way", [Rig.post, by_mqtt])
def test_the_outer_time_is_used(rig, way):
    way(rig, {"time": T0, "readings": [{"channel": "joint", "value": 1.5}, {"deck": 8}]})
    assert stored(rig) == {"joint": {T0: 1.5}, "deck": {T0: 8}}


@pytest.mark.parametrize("shape", ["ChirpStack", "The Things Stack", "CSIJSON", "Telegraf's batch"])
def test_every_way_in_reads_a_gateways_json_alike(tmp_path, shape):
    message = SHAPES[shape]
    data = (message if isinstance(message, str) else json.dumps(message)).encode()
    http, mqtt = Rig(tmp_path / "http"), Rig(tmp_path / "mqtt")
    assert http.post(data).json()["accepted"] == 4
    subscriber(mqtt, {"topic": "t", "bridge": "b"}).take("t", data, retained=False)
    mqtt.drain()
    kafka, _ = parse_published(data, http.gateway.sites["b"])
    assert stored(http) == stored(mqtt) == by_channel(kafka.frame()[[*BOTH]]) == BOTH


def test_a_folder_reads_uplinks_as_they_are_appended(tmp_path):
    logger = Logger(tmp_path)
    for line in SHAPES["ChirpStack"].splitlines(keepends=True):
        logger.append(line)
        logger.poll()
    assert stored(logger.rig) == BOTH


def test_kafka_takes_line_protocol_and_names_what_the_site_file_lacks():
    point = f"tilt,place=pier1 joint=1.5,y=2 {SECONDS}000000000\n"
    readings, unknown = parse_published(point.encode(), site_with("joint"))
    assert by_channel(readings.frame()) == {"joint": {T0: 1.5}, "pier1_tilt_y": {T0: 2}}
    assert unknown == ["pier1_tilt_y"]
    with pytest.raises(InputError, match='fits the channel "joint"'):
        parse_published((point + point.replace("pier1", "pier2")).encode(), site_with("joint"))


def test_a_bad_row_of_a_nested_message_is_kept_and_the_others_go_on(rig):
    metrics = [telegraf(0, {"joint": 1}), telegraf(0, {"joint": 2}) | {"timestamp": "12:99"}]
    metrics += [telegraf(600, {"joint": 3}), telegraf(1200, {"joint": 4}, bridge="c")]
    assert rig.post({"metrics": metrics}).json()["accepted"] == 2
    assert stored(rig) == {"joint": {T0: 1, T1: 3}}
    assert rig.rejects()[0].content == '{"time": "12:99", "joint": 2.0}'
    assert 'object 4: left out 1 record, as it is for the bridge "c"' in reasons(rig)


def test_an_event_that_is_no_reading_is_acknowledged_quietly(rig):
    join = {"time": T0, "deviceInfo": {"deviceName": "pier1", "devEui": "01"}, "devAddr": "0a"}
    assert (rig.post(join).json()["accepted"], rig.rejects()) == (0, [])


CRACK = "".join(
    f"device_frmpayload_data_{name},device_name=crack1 value={value} {SECONDS}\n"
    for name, value in [("battery", 3.6), ("width", 0.42)]
)
TILTS = [f"tilt,place=pier1 x=0.2 {SECONDS}\n", f"tilt,place=pier2 x=7 {SECONDS + 600}\n"]
RED = 'crack1 = { kind = "crack", red = { high = 1 } }\nx = { kind = "tilt", red = { high = 1 } }\n'


@pytest.mark.parametrize(
    ("batches", "kept", "said"),
    [
        ([CRACK], {}, '"crack1_battery", "crack1_width"'),
        (["".join(TILTS), TILTS[1]], {}, 'fits the channel "x"'),
        (TILTS, {"x": {T0: 0.2}}, 'fits the channel "x"'),
    ],
)
def test_two_series_are_never_merged(tmp_path, batches, kept, said):
    rig = Rig(tmp_path, [SITE + RED])
    answers = [write(rig, batch, precision="s") for batch in batches]
    assert answers[-1].status_code == (422 if "fits" in said else 204)
    assert said in reasons(rig)
    assert (stored(rig), list(rig.store.alerts())) == (kept, [])


def test_series_can_be_mapped_to_channels(tmp_path):
    mapping = """[sources.lora.layout.series]
        crack1 = { device_name = "crack1", measurement = "device_frmpayload_data_width" }
        x = { place = "pier1" }"""
    rig = Rig(tmp_path, [SITE + RED + mapping])
    assert write(rig, CRACK + "".join(reversed(TILTS)), precision="s").status_code == 204
    assert stored(rig) == {"crack1": {T0: 0.42}, "x": {T0: 0.2}}


def test_a_second_device_is_kept_out_whichever_way_it_comes(rig):
    rig.post(chirpstack(T0, {"joint": 1}))
    by_mqtt(rig, chirpstack(T1, {"joint": 500}, "pier2"))
    assert (stored(rig), list(rig.store.alerts())) == ({"joint": {T0: 1}}, [])
    assert "pier2" in rig.rejects()[0].reason
    assert '"joint": 500' in rig.rejects()[0].content


def test_a_wildcard_in_a_topic_tells_sensors_apart(tmp_path):
    rig = Rig(tmp_path, [site_with("x", "pier3_x")])
    for number in (1, 2, 3):
        message = {"time": SECONDS + 600 * (number - 1), "x": number}
        taker = subscriber(rig, {"topic": "n/+/up", "bridge": "b"})
        taker.take(f"n/pier{number}/up", json.dumps(message).encode(), retained=False)
    rig.drain()
    assert stored(rig) == {"x": {T0: 1}, "pier3_x": {"2024-03-14T08:20:00Z": 3}}
    assert 'topic = "pier2"' in reasons(rig)


def test_a_topics_channel_takes_only_the_value(rig):
    by_mqtt(rig, {"time": T0, "value": 1, "battery": 3.6}, channel="joint")
    by_mqtt(rig, {"time": T1, "battery": 3.6}, channel="joint")
    assert stored(rig) == {"joint": {T0: 1}}
    assert 'one "value", for "joint"' in reasons(rig)


def test_a_sender_may_name_its_source(tmp_path):
    paths = '[sources.one.layout]\npath = "a"\n[sources.two.layout]\npath = "b"'
    rig = Rig(tmp_path, [SITE + paths])
    message = {"time": T0, "a": {"joint": 1}, "b": {"joint": 2}}
    assert rig.http.post("/api/v1/bridges/b/readings?source=two", json=message).is_success
    by_mqtt(rig, message | {"time": T1}, source="two")
    by_mqtt(rig, message, source="three")
    assert stored(rig) == {"joint": {T0: 2, T1: 2}}
    assert 'no source "three"' in reasons(rig)


def test_points_for_an_unknown_bridge_do_not_cost_the_good_ones(rig):
    points = [f"m,bridge={'b' if n >= 101 else 'z'} joint=1 {SECONDS + n}" for n in range(1000)]
    assert write(rig, "\n".join(points), precision="s").status_code == 204
    assert len(rig.raw()) == 899
    assert reasons(rig) == 'request, line 1: there is no bridge "z" (101 lines in all)'


def test_a_quoted_field_may_hold_a_newline_but_an_open_quote_swallows_nothing(rig):
    points = (
        f'm note="a\nm joint=9",joint=1 {SECONDS}\nm note="open\nm joint=2,n="" {SECONDS + 600}'
    )
    assert write(rig, points, precision="s").status_code == 204
    assert stored(rig) == {"joint": {T0: 1, T1: 2}}
    assert rig.rejects()[-1].reason.startswith("request, line 3")


def test_influxdb_1_clients_are_answered_as_they_expect(tmp_path):
    rig = Rig(tmp_path, max_backlog=1)
    token = rig.access.add_token("telegraf", "send", ())
    basic = {"Authorization": "Basic " + base64.b64encode(f"any:{token}".encode()).decode()}
    assert [rig.http.request(verb, "/ping").status_code for verb in ("GET", "HEAD")] == [204, 204]
    assert rig.http.get("/health").json()["status"] == "pass"

    def post(query, point=f"m joint=1.5 {SECONDS // 3600}", **options):
        return rig.http.post(f"/write?precision=h&{query}", content=point, **options)

    assert post("db=b&p=wrong").status_code == 401
    assert post("db=b", headers=basic).status_code == 204
    assert post(f"db=b&p={token}").status_code == 503  # as Telegraf would drop it after a 429
    refused = post("db=b", "nonsense", headers=basic)
    assert (refused.status_code, list(refused.json())) == (400, ["error"])
    rig.drain()
    assert stored(rig) == {"joint": {T0: 1.5}}


@contextmanager
def running(taker):
    taker.start()
    try:
        yield
    finally:
        taker.stop()


def problem(taker):
    try:
        taker.check()
    except Unavailable as error:
        return str(error)
    return ""


def test_a_shared_subscription_is_read(rig, tmp_path):
    port = free_port()
    taker = subscriber(rig, {"topic": "$share/group/shm/{bridge}/{channel}"}, port=port)
    with mosquitto(tmp_path, port), running(taker):
        eventually(lambda: not problem(taker))
        message = json.dumps({"time": T0, "value": 1.5})
        publish.single("shm/b/joint", message, qos=1, hostname="127.0.0.1", port=port)
        eventually(lambda: len(rig.raw()))
    assert stored(rig) == {"joint": {T0: 1.5}}


def test_a_broker_that_grants_only_qos_0_is_reported_unless_that_is_accepted(rig, tmp_path):
    port, topic = free_port(), {"topic": "t", "bridge": "b"}
    wanting = subscriber(rig, topic, port=port, client_id="one")
    accepting = subscriber(rig, topic, port=port, client_id="two", qos=0)
    with mosquitto(tmp_path, port, "max_qos 0"), running(wanting), running(accepting):
        assert "grants only QoS 0" in problem(wanting)
        assert problem(accepting) == ""
