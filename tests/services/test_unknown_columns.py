"""A column that is not in the site file is kept, and is there once its channel is added."""

import json

import pandas as pd
import pytest

from services.harness import SITE, Rig, Server, eventually, minutes_ago, spanwatch
from services.test_folders import Logger
from services.test_gateways import by_mqtt
from spanwatch.common.errors import InputError
from spanwatch.site.file import parse_site
from spanwatch_services.gateway.parsed import merged, rows_of
from spanwatch_services.gateway.published import parse_published

TIMES = pd.date_range("2024-03-14 08:00Z", periods=4, freq="10min")
TILTS = [0.5, 0.25, 0.75, 1.0]
ROWS = [
    {"time": moment.isoformat(), "joint": 1, "tilt": tilt, "remark": "fine"}
    for moment, tilt in zip(TIMES, TILTS, strict=True)
]
WITH_TILT = SITE + 'tilt = { kind = "tilt" }\n'


def csv(rig):
    rig.post(pd.DataFrame(ROWS).to_csv(index=False)).raise_for_status()


def listed(rig):
    rig.post(ROWS).raise_for_status()


def nested(rig):
    rig.post([{"time": r["time"], "data": {"joint": 1, "tilt": r["tilt"]}} for r in ROWS])


def alone(rig):
    rig.post([{"time": row["time"], "joint": 1} for row in ROWS])
    receipt = rig.post([{"time": row["time"], "tilt": row["tilt"]} for row in ROWS]).json()
    assert (receipt["accepted"], receipt["unknown"]) == (0, 4)


def points(rig):
    lines = [f"joint value=1 {t.value}\n" for t in TIMES]
    lines += [f'tilt value={v},remark="ok" {t.value}\n' for t, v in zip(TIMES, TILTS, strict=True)]
    rig.http.post("/api/v2/write?bucket=b", content="".join(lines)).raise_for_status()


def fields(rig):
    pairs = zip(TIMES, TILTS, strict=True)
    lines = "".join(f"logger,host=a joint=1,tilt={tilt} {t.value}\n" for t, tilt in pairs)
    rig.http.post("/api/v2/write?bucket=b", content=lines).raise_for_status()


def mqtt(rig):
    for row in ROWS:
        by_mqtt(rig, {"time": row["time"], "value": 1}, channel="joint")
        by_mqtt(rig, {"time": row["time"], "value": row["tilt"]}, channel="tilt")


def kafka(rig):
    site, parts = rig.gateway.sites["b"], []
    for number, row in enumerate(ROWS):
        values = {"joint": 1, "tilt": row["tilt"]} | ({"remark": "fine"} if number % 2 else {})
        message = json.dumps({"time": row["time"], "values": values})
        readings, unknown = parse_published(message.encode(), site)
        assert "tilt" in unknown
        parts.append(rows_of(readings))
    rig.gateway.accept("b", merged(parts, site), "Kafka")


@pytest.mark.parametrize("way", [csv, listed, nested, alone, points, fields, mqtt, kafka])
def test_every_way_in_keeps_the_numbers_until_their_channel_is_added(tmp_path, way):
    rig = Rig(tmp_path)
    way(rig)
    rig.drain()
    assert rig.raw().to_dict("list") == {"joint": [1, 1, 1, 1], "tilt": TILTS}
    assert rig.counts()["readings"] == 4
    assert way is kafka or any('not in the site file: "tilt"' in r.reason for r in rig.rejects())
    rig.gateway.set_site(parse_site(WITH_TILT))
    rig.drain()
    assert rig.store.results("b", "tilt")["value"].tolist() == TILTS[:3]


def test_they_neither_make_a_bridge_live_nor_conflict(tmp_path):
    rig, now = Rig(tmp_path), minutes_ago(0).isoformat()
    for value in (1, 2):
        assert rig.post({"time": now, "tilt": value}).json()["conflicts"] == 0
    assert not rig.store.state("b").status.live
    assert not rig.service.limits["b"]._consumer.status.live
    assert rig.raw()["tilt"].tolist() == [1]


@pytest.mark.parametrize("form", ["line protocol", "nested JSON", "long CSV"])
def test_ten_thousand_names_refuse_nothing_and_two_hundred_are_kept(tmp_path, form):
    rig, moment = Rig(tmp_path), TIMES[0]
    values = {f"s{number}": number for number in range(10_000)} | {"joint": 7}
    if form == "line protocol":
        body = "".join(f"{name} value={value} {moment.value}\n" for name, value in values.items())
        rig.http.post("/api/v2/write?bucket=b", content=body).raise_for_status()
    elif form == "nested JSON":
        rig.post({"meta": {"time": moment.isoformat()}, "data": values}).raise_for_status()
    else:
        rows = "".join(f"{moment},{name},{value}\n" for name, value in values.items())
        rig.post("time,channel,value\n" + rows).raise_for_status()
    rig.post({"time": moment.isoformat(), "one_more": 1}).raise_for_status()
    recorded = rig.service.workers["b"]._consumer._record.head.newest
    assert list(recorded) == [*(f"s{number}" for number in range(200)), "joint"]
    assert rig.raw().iloc[0][["s199", "joint"]].tolist() == [199, 7]


def test_a_folder_keeps_two_stations_columns_apart(tmp_path):
    logger = Logger(tmp_path)
    for station, channel, volts in [("east", "joint", 12.5), ("west", "deck", 13.5)]:
        text = f'"TOA5","{station}"\n"TIMESTAMP","{channel}","BattV"\n2024-01-01 00:00,1,{volts}\n'
        logger.append(text, f"{station}.csv")
        logger.poll()
    kept = {"joint": 1, "BattV": 12.5, "deck": 1, "west_BattV": 13.5}
    assert logger.rig.raw().iloc[0].to_dict() == kept


def test_a_folders_file_with_no_channel_waits_for_one(tmp_path):
    logger = Logger(tmp_path)
    logger.append("time,tilt\n2024-01-01 00:00,0.5\n")
    with pytest.raises(InputError, match='none of the columns "tilt" is in the site file'):
        logger.poll()
    logger.rig.gateway.set_site(parse_site(WITH_TILT))
    logger.poll()
    assert logger.rig.raw()["tilt"].tolist() == [0.5]


def test_what_send_kept_is_judged_after_an_edit_of_a_served_site_file(tmp_path):
    site, readings = tmp_path / "site.toml", tmp_path / "readings.csv"
    site.write_text(SITE)
    pd.DataFrame(ROWS).assign(value=[1, 2, 3, 4]).drop(columns="remark").to_csv(readings)
    with Server(tmp_path, site, "--data", tmp_path / "data") as server:
        sent = spanwatch("send", readings, "--url", server.url)
        assert sent.returncode == 0, sent.stderr
        assert 'not in the site file: "tilt", "value". The numbers of 2' in " ".join(
            sent.stderr.split()
        )
        site.write_text(WITH_TILT)

        def judged():
            answer = server.get("/api/v1/bridges/b/results", params={"channel": "tilt"})
            return answer.is_success and answer.json()

        assert [row["value"] for row in eventually(judged)] == TILTS[:3]
