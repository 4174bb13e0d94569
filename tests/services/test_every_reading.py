"""A red reading raises its alert by every way in, whatever keeps it from the models."""

import gzip
import json
from contextlib import contextmanager, suppress

import pandas as pd
import pytest
from paho.mqtt import publish
from typer.testing import CliRunner

from services.harness import SITE, Rig, eventually, free_port, minutes_ago, mosquitto, row
from services.test_folders import Logger
from services.test_intake import write
from spanwatch.common.errors import InputError
from spanwatch.formats import stream_readings
from spanwatch.formats.doubts import DOUBTS
from spanwatch_services.cli import send
from spanwatch_services.cli.app import app
from spanwatch_services.cli.client import Client
from spanwatch_services.gateway.mqtt import Subscriber
from spanwatch_services.runtime.config import Broker
from spanwatch_services.runtime.log import Unavailable, entries
from spanwatch_services.runtime.messages import Unmodelled

TWO_BRIDGES = [SITE, SITE.replace('id = "b"', 'id = "c"')]
LONDON = SITE.replace("[channels]", 'timezone = "Europe/London"\n[channels]')
OLD = pd.Timestamp("2024-01-01T00:00Z")


def as_csv(rows):
    return "time,joint,deck\n" + "".join(f"{t.isoformat()},{a},{b}\n" for t, a, b in rows)


def as_json(rows):
    return json.dumps([row(time, joint=joint, deck=deck) for time, joint, deck in rows])


def as_points(rows):
    return "".join(f"m joint={joint},deck={deck} {time.value}\n" for time, joint, deck in rows)


def by_folder(path, rows):
    logger = Logger(path)
    logger.append(as_csv(rows))
    with suppress(InputError):  # when no row is of use
        logger.poll()
    return logger.rig


def by_request(send_to):
    def way(path, rows):
        send_to(rig := Rig(path), rows)
        return rig

    return way


@contextmanager
def subscribed(path, rig):
    """The subscriber, and a function that publishes to a bridge through Mosquitto."""
    port, topics = free_port(), [{"topic": "shm/{bridge}"}]
    subscriber = Subscriber(Broker(host="127.0.0.1", port=port, topics=topics), rig.gateway, "t")

    def is_connected():
        with suppress(Unavailable):
            return subscriber.check() is None

    with mosquitto(path, port):
        subscriber.start()
        try:
            eventually(is_connected)
            yield (
                subscriber,
                lambda text, bridge="b": publish.single(
                    f"shm/{bridge}", text, qos=1, hostname="127.0.0.1", port=port
                ),
            )
        finally:
            subscriber.stop()


def by_mqtt(path, rows):
    rig = Rig(path)
    with subscribed(path, rig) as (_, publish_one):
        publish_one(as_json(rows))
        eventually(lambda: rig.log.backlog("b"))
    return rig


WAYS = {
    "CSV": by_request(lambda rig, rows: rig.post(as_csv(rows))),
    "JSON": by_request(lambda rig, rows: rig.post(as_json(rows))),
    "line protocol": by_request(lambda rig, rows: write(rig, as_points(rows))),
    "folder": by_folder,
    "MQTT": by_mqtt,
}


def reds(rig):
    rig.drain()
    alerts = [a for a in rig.store.alerts() if (a.category, a.severity) == ("limit", "critical")]
    return sorted((alert.bridge, alert.size) for alert in alerts)


def unmodelled(rig, bridge="b"):
    """Each value of the joint that went to the limits alone, with its doubt."""
    messages = [e.message for e in entries(rig.log, bridge) if isinstance(e.message, Unmodelled)]
    assert all(message.readings.channels == ("joint",) for message in messages)
    return [(value, each.doubt) for each in messages for value in each.readings.grid[:, 0]]


def modelled(rig):
    return list(rig.raw().get("joint", []))


def fill_disk(monkeypatch):
    monkeypatch.setattr("spanwatch_services.runtime.disk.RESERVE_BYTES", 10**18)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("cause", DOUBTS)
def test_a_red_value_that_is_set_aside_raises_its_alert(tmp_path, way, cause):
    good = [(minutes_ago(minutes), 1, 5) for minutes in (30, 20, 10)]
    odd = {
        "repeat": (good[1][0], 120, 5),
        "clock": (pd.Timestamp("1970-01-01T00:05Z"), 120, 5),
        "future": (minutes_ago(-65), 120, 5),
        "garbled": (minutes_ago(5), 120, "5..1"),
    }
    rig = WAYS[way](tmp_path, [*good, odd[cause]])
    assert reds(rig) == [("b", 120)]
    assert unmodelled(rig) == [(120, DOUBTS[cause])]
    assert modelled(rig) == [1, 1, 1]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("minutes", "deck"), [(-65, 5), (5, "5..1")])
def test_it_does_so_too_when_no_row_is_of_use_to_the_models(tmp_path, way, minutes, deck):
    rig = WAYS[way](tmp_path, [(minutes_ago(minutes), 120, deck)])
    assert (reds(rig), modelled(rig)) == ([("b", 120)], [])


def test_receipts_count_only_what_the_models_get(rig):
    now, ahead = minutes_ago(0), minutes_ago(-65)
    assert rig.post(as_csv([(now, 1, 5), (now, 120, 5), (ahead, 1, 5)])).json()["accepted"] == 2
    assert rig.post(as_csv([(ahead, 120, 5)])).status_code == 422
    assert write(rig, as_points([(now, 120, "5..1")])).status_code == 422


@pytest.mark.parametrize(("way", "kept"), [("CSV", []), ("line protocol", [120])])
def test_a_message_with_too_many_bad_rows_still_meets_its_limits(tmp_path, way, kept):
    rows = [(minutes_ago(200 - n), 1, "5..1") for n in range(101)] + [(minutes_ago(0), 120, 5)]
    rig = WAYS[way](tmp_path, rows)
    assert (reds(rig), modelled(rig), len(rig.rejects())) == ([("b", 120)], kept, 1)


@pytest.mark.parametrize(
    "text",
    [
        "time,joint,deck [°F]\n2024-01-01,120,41\n",
        "time,joint\n2024-03-31 00:30,1\n2024-03-31 01:30,120\n2024-03-31 02:30,1\n",
        "time,joint\n2024-01-01,120\n" + "2024-01-02,1\n2024-01-02,1\n2024-01-03,1,1\n" * 200,
    ],
    ids=["another column's unit", "the hour that spring skips", "ragged rows"],
)
def test_other_faults_of_a_table_keep_no_value_from_its_limits(tmp_path, text):
    rig = Rig(tmp_path, [LONDON])
    rig.post(text)
    assert reds(rig) == [("b", 120)]
    assert 120 not in modelled(rig)


def test_two_files_of_a_folder_that_disagree_both_meet_the_limits(tmp_path):
    logger = Logger(tmp_path)
    logger.append(as_csv([(OLD, 1, 5)]), "a.csv")
    logger.append(as_csv([(OLD, 120, 5)]), "b.csv")
    logger.poll()
    assert (reds(logger.rig), modelled(logger.rig)) == ([("b", 120)], [1])


def test_a_packed_file_with_a_garbled_cell_meets_its_limits(tmp_path):
    logger = Logger(tmp_path, pattern="*")
    (logger.folder / "a.gz").write_bytes(gzip.compress(as_csv([(OLD, 120, "5..1")]).encode()))
    with pytest.raises(InputError, match="not a number"):
        logger.poll_after(6)
    assert reds(logger.rig) == [("b", 120)]


def test_a_growing_file_whose_rows_are_all_garbled_gives_each_to_the_limits_once(tmp_path):
    logger = Logger(tmp_path)
    logger.append("time,joint,deck\n")
    for number in range(3):
        logger.append(f"2024-01-0{number + 1},{number},5..1\n")
        with pytest.raises(InputError):
            logger.poll()
    assert [value for value, _ in unmodelled(logger.rig)] == [0, 1, 2]


def test_a_third_value_in_the_hour_that_autumn_repeats_meets_its_limits(tmp_path):
    logger = Logger(tmp_path, LONDON)
    logger.append("time,joint\n")
    for line in ["00:30,1", "01:00,2", "01:30,3", "01:00,4", "01:00,120"]:
        logger.append(f"2024-10-27 {line}\n")
        logger.poll()
    assert (reds(logger.rig), modelled(logger.rig)) == ([("b", 120)], [1, 2, 3, 4])


def test_a_list_over_mqtt_is_read_as_over_http(tmp_path):
    times = [minutes_ago(minutes) for minutes in (3, 2, 1)]
    values = zip(times, (12, 120, 13), strict=True)
    items = [{"ts": time.value // 10**6, "values": {"joint": value}} for time, value in values]
    rig, other = Rig(tmp_path / "mqtt"), Rig(tmp_path / "http")
    other.post(items)
    with subscribed(tmp_path, rig) as (_, publish_one):
        publish_one(json.dumps(items))
        assert eventually(lambda: reds(rig)) == [("b", 120)]
        pd.testing.assert_frame_equal(rig.raw(), other.raw())
        publish_one(json.dumps({"ts": 86_400, "joint": 14}))  # since the logger started
        assert eventually(lambda: modelled(rig)[3:]) == [14]


def behind(path, sites=(SITE,)):
    """A rig whose detector for b has more waiting than it may."""
    rig = Rig(path, sites, max_backlog=1)
    rig.http.post("/api/v1/bridges/b/readings", content=as_csv([(OLD, 1, 5)]))
    return rig


def test_current_readings_are_taken_however_far_behind_the_detector_is(tmp_path):
    rig = behind(tmp_path)
    assert rig.post(as_csv([(minutes_ago(0), 120, 5)])).json()["accepted"] == 2
    assert reds(rig) == [("b", 120)]


def test_mqtt_and_folders_never_wait_for_the_detector(tmp_path):
    logger = Logger(tmp_path, max_backlog=1)
    with subscribed(tmp_path, logger.rig) as (_, publish_one):
        for day in range(3):
            publish_one(as_json([(OLD + pd.Timedelta(days=day), day, 5)]))
        eventually(lambda: len(modelled(logger.rig)) == 3)
    logger.append(as_csv([(OLD + pd.Timedelta(days=3), 120, 5)]))
    logger.poll()
    assert modelled(logger.rig) == [0, 1, 2, 120]


@pytest.mark.parametrize("status", [429, 503])
def test_a_refused_sender_that_tries_again_with_more_gives_the_limits_each_row_once(
    tmp_path, monkeypatch, status
):
    rig, joints = behind(tmp_path), [2, 120, 3]
    rows = [(OLD + pd.Timedelta(minutes=n), joint, 5) for n, joint in enumerate(joints, 1)]
    with monkeypatch.context() as patch:
        if status == 503:
            rig.drain()
            fill_disk(patch)
        for count in (1, 1, 2, 3, 3):
            answer = rig.http.post("/api/v1/bridges/b/readings", content=as_csv(rows[:count]))
            assert answer.status_code == status
            if status == 503:
                rig.drain()
        assert unmodelled(rig) == [(joint, "") for joint in joints]
        assert reds(rig) == [("b", 120)]
    assert rig.post(as_csv(rows)).json()["accepted"] == 6
    assert reds(rig) == [("b", 120)]


def test_refused_readings_meet_limits_on_rates_and_formulas(tmp_path, monkeypatch):
    channels = """
        fast = { kind = "other", red = { rate = 10 } }
        north = { kind = "other" }
        south = { kind = "other" }
        gap = { kind = "other", formula = "north - south", red = { high = 5 } }
    """
    rig = Rig(tmp_path, [SITE + channels])
    fill_disk(monkeypatch)
    for minutes, value in ((30, 0), (0, 9)):
        refused = rig.post([row(minutes_ago(minutes), fast=value, north=value, south=1)])
        assert refused.status_code == 503
    assert sorted(alert.channels for alert in rig.store.alerts()) == [("fast",), ("gap",)]


def test_one_overloaded_bridge_does_not_hold_up_another_in_the_same_request(tmp_path):
    rig = behind(tmp_path, TWO_BRIDGES)
    lines = f"m joint=110 {OLD.value + 10**9}\nm,bridge=c joint=120 {OLD.value}"
    assert write(rig, lines).status_code == 429
    assert reds(rig) == [("b", 110), ("c", 120)]


def test_rows_appended_to_a_file_while_the_disk_is_full_meet_their_limits(tmp_path, monkeypatch):
    logger = Logger(tmp_path)
    logger.append("time,joint\n")
    with monkeypatch.context() as patch:
        fill_disk(patch)
        for line in ("2024-01-01 00:00,1\n", "", "2024-01-01 00:10,120\n"):
            logger.append(line)
            with pytest.raises(Unavailable):
                logger.poll()
        assert (reds(logger.rig), unmodelled(logger.rig)) == ([("b", 120)], [(1, ""), (120, "")])
    logger.poll()
    assert modelled(logger.rig) == [1, 120]


def test_a_held_mqtt_message_keeps_no_later_one_from_its_limits(tmp_path, monkeypatch):
    rig = Rig(tmp_path, TWO_BRIDGES)
    with subscribed(tmp_path, rig) as (subscriber, publish_one):
        with monkeypatch.context() as patch:
            fill_disk(patch)
            publish_one(as_json([(minutes_ago(2), 1, 5)]))
            publish_one(as_json([(minutes_ago(1), 110, 5)]))
            publish_one(as_json([(minutes_ago(1), 120, 5)]), "c")
            eventually(lambda: reds(rig) == [("b", 110), ("c", 120)])
            with pytest.raises(Unavailable, match="disk"):
                subscriber.check()
            assert modelled(rig) == []
        subscriber.check()
    assert modelled(rig) == [1, 110]


def test_a_held_mqtt_message_stays_with_the_broker_until_it_is_stored(tmp_path, monkeypatch):
    rig = Rig(tmp_path)
    with subscribed(tmp_path, rig) as (subscriber, publish_one):
        with monkeypatch.context() as patch:
            fill_disk(patch)
            publish_one(as_json([(minutes_ago(1), 120, 5)]))
            eventually(lambda: reds(rig))
            subscriber.stop()
        restarted = Subscriber(subscriber._broker, rig.gateway, "t")
        restarted.start()
        try:
            assert eventually(lambda: modelled(rig)) == [120]
        finally:
            restarted.stop()


def send_file(rig, path):
    """The sending part of `spanwatch send`, whose client talks to the rig."""
    client = Client("http://localhost")
    client._http, rig.http.base_url = rig.http, "http://localhost/api/v1/"
    with stream_readings(path, rig.gateway.sites["b"]) as stream:
        return sum(receipt["accepted"] for receipt in send._post(client, "b", stream, {}))


@pytest.mark.parametrize(
    ("cause", "time"), [("repeat", OLD), ("clock", pd.Timestamp("1990-01-01T00:00Z"))]
)
def test_send_and_replay_raise_the_same_alert_for_what_the_reader_sets_aside(
    rig, tmp_path, cause, time
):
    good = [(OLD + pd.Timedelta(minutes=10 * n), 1, 5) for n in range(5)]
    (file := tmp_path / "a.csv").write_text(as_csv([*good, (time, 120, 5)]))
    assert send_file(rig, file) == 10
    assert (reds(rig), unmodelled(rig)) == ([("b", 120)], [(120, DOUBTS[cause])])
    assert modelled(rig) == [1] * 5

    (site := tmp_path / "site.toml").write_text(SITE, "utf-8")
    command = ["replay", file, "--site", site, "--out", tmp_path / "out"]
    assert CliRunner().invoke(app, list(map(str, command))).exit_code == 0
    (replayed,) = map(json.loads, (tmp_path / "out/alerts.jsonl").read_text("utf-8").splitlines())
    (served,) = rig.store.alerts()
    assert (replayed["id"], replayed["summary"]) == (served.id, served.summary)


def test_send_goes_on_to_the_last_row_after_a_request_is_refused(rig, tmp_path, monkeypatch):
    monkeypatch.setattr(send, "REQUEST_VALUES", 3)
    rows = [(minutes_ago(-65), 1, 5), (minutes_ago(-75), 120, 5)]
    (file := tmp_path / "a.csv").write_text(as_csv(rows))
    with pytest.raises(InputError, match="future"):
        send_file(rig, file)
    assert reds(rig) == [("b", 120)]
