import gzip
import json
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from formats.helpers import damaged
from services.harness import SITE, Rig, minutes_ago, row
from spanwatch.common.errors import InputError
from spanwatch.formats import File
from spanwatch.formats.messages.line_protocol import parse_point
from spanwatch.site.file import parse_site
from spanwatch_services.gateway import http
from spanwatch_services.gateway.line_protocol import parse_lines
from spanwatch_services.gateway.payloads import parse_json, parse_text

CSV = "time,joint,deck\n2024-01-01 00:00,1.5,10\n2024-01-01 00:10,2.5,11\n2024-01-01 00:20,0,12\n"
T0, T1 = "2024-01-01T00:00:00Z", "2024-01-01T00:10:00Z"
SECONDS = 1_704_067_200


def write(rig, lines, **query):
    response = rig.http.post("/api/v2/write", params={"bucket": "b"} | query, content=lines)
    rig.drain()
    return response


@pytest.mark.parametrize(
    "content",
    [
        "time;joint;deck\n2024-01-01 01:00+01:00;1,5;10\n2024-01-01 01:10+01:00;2,5;11\n",
        [{"time": T0, "joint": 1.5, "deck": 10}, {"time": T1, "joint": 2.5, "deck": 11}],
        {
            "readings": [
                {"time": SECONDS, "values": {"joint": 1.5, "deck": 10}},
                {"time": SECONDS + 600, "values": {"joint": 2.5, "deck": 11}},
            ]
        },
        [
            {"time": time, "channel": channel, "value": value}
            for time, values in ((T0, (1.5, 10)), (T1, (2.5, 11)))
            for channel, value in zip(("joint", "deck"), values, strict=True)
        ],
    ],
)
def test_every_shape_of_request_gives_the_same_readings(rig, content):
    assert rig.post(content).json()["accepted"] == 4
    assert rig.raw().to_dict("list") == {"joint": [1.5, 2.5], "deck": [10, 11]}
    assert list(rig.raw().index) == [pd.Timestamp(T0), pd.Timestamp(T1)]


def test_sending_again_changes_nothing(rig):
    first = rig.post(CSV).json()
    state = rig.store.state("b")
    assert rig.post(CSV).json() == first | {"repeated": 6}
    assert (rig.store.offset("b"), rig.counts()) == (state.offset, state.status.counts)


def test_the_first_value_stands_when_readings_come_again_cut_differently(rig):
    rig.post(CSV)
    rig.post([row(T0, joint=7.0)])
    assert rig.raw()["joint"].tolist() == [1.5, 2.5, 0]
    assert rig.store.results("b", "joint")["value"].tolist() == [1.5, 2.5]


def test_a_backlog_sent_twice_is_stored_once_checked_against_limits_and_counted(rig):
    rig.post([row(minutes_ago(10), joint=1, deck=5), row(minutes_ago(0), joint=1, deck=5)])
    backlog = [row(minutes_ago(360 - 10 * n), joint=120 if n == 3 else 2) for n in range(30)]
    rig.post(backlog)
    rig.post(backlog)
    assert rig.counts()["late"] == 30
    assert len(rig.raw()) == 32
    assert [(a.category, a.size) for a in rig.store.alerts()] == [("limit", 120)]


def test_a_bad_row_is_kept_with_its_reason_and_the_others_go_on(rig):
    receipt = rig.post(CSV.replace("2.5", "2..5") + "never,1,1\n").json()
    assert receipt["accepted"] == 4
    assert rig.raw()["joint"].tolist() == [1.5, 0]
    kept = {each.content: each.reason for each in rig.rejects()}
    assert set(kept) == {"2024-01-01 00:10,2..5,11", "never,1,1"}
    assert 'line 3, column "joint"' in kept["2024-01-01 00:10,2..5,11"]
    assert "00:10,2..5,11" in rig.http.get("/bridges/b/sensors").text


def test_a_request_with_no_usable_row_is_refused_and_kept(rig):
    response = rig.post("time,joint\n03/04/2024 10:00,1\n")
    assert response.status_code == 422
    assert "date_order" in response.json()["message"]
    assert rig.rejects()[0].content == "time,joint\n03/04/2024 10:00,1\n"


def test_rows_from_the_future_do_not_make_later_rows_late(rig):
    rig.post([row(minutes_ago(20), joint=1)])
    for day in ("2073-01-01", "2073-01-02"):
        assert "future" in rig.post([row(day, joint=1)]).json()["message"]
    rig.post([row(minutes_ago(10), joint=2)])
    assert "late" not in rig.counts()
    assert rig.rejects()[0].content == "time,joint\n2073-01-01T00:00:00Z,1\n"


def test_a_logger_that_is_behind_in_one_request_is_judged_with_the_next(rig):
    times = pd.date_range(T0, periods=6, freq="10min")
    rig.post([row(time, joint=1) for time in times] + [row(times[0], deck=5)])
    rig.post([row(time, deck=6) for time in times[1:]])
    assert rig.store.results("b", "deck")["value"].tolist() == [5, 6, 6, 6, 6]


def test_an_empty_last_row_counts_as_reported(rig):
    rig.post(CSV + "2024-01-01 00:30,,\n")
    assert rig.store.results("b", "joint")["value"].tolist() == [1.5, 2.5, 0]


def test_overload_gets_429_and_the_same_request_succeeds_later(tmp_path):
    rig = Rig(tmp_path, max_backlog=1)
    send = lambda text: rig.http.post("/api/v1/bridges/b/readings", content=text)  # noqa: E731
    assert send("time,joint\n2023-12-31 23:50,1\n").status_code == 200
    refused = send(CSV)
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "5")
    rig.drain()
    assert send(CSV).json()["accepted"] == 6


def test_a_nearly_full_disk_turns_readings_away_but_not_operators(rig, monkeypatch):
    monkeypatch.setattr("spanwatch_services.runtime.disk.RESERVE_BYTES", 10**18)
    assert rig.post(CSV).status_code == 503
    assert rig.command(action="maintenance", start=T0, end=T1, by="Ops").status_code == 200


def test_requests_past_the_size_limit_are_refused_packed_or_not(rig, monkeypatch):
    monkeypatch.setattr(http, "MAX_BODY", 1000)
    packed = {"Content-Encoding": "gzip"}
    assert rig.post(CSV * 20).status_code == 413
    assert rig.post(gzip.compress(b"0" * 100_000), **packed).status_code == 413
    assert rig.post(gzip.compress(CSV.encode())).status_code == 422
    assert rig.post(gzip.compress(CSV.encode())[:-9], **packed).status_code == 422
    assert rig.post(gzip.compress(CSV.encode()), **packed).json()["accepted"] == 6


@pytest.mark.parametrize(
    "body", ["", "[]", "[1]", "[" * 100_000, '{"joint": 1}', '[{"\\ud800": 1}]']
)
def test_unusable_json_gets_a_reason(rig, body):
    response = rig.post(body, **{"Content-Type": "application/json"})
    assert response.status_code == 422
    assert response.json()["message"].startswith("request")


def test_an_unknown_bridge_is_404(rig):
    assert rig.post(CSV, bridge="c").json()["message"] == 'there is no bridge "c"'


@pytest.mark.parametrize(
    "line",
    ["logger,host=a joint=2i", "joint value=2", "strain,sensor=joint value=2.0,battery=12"],
)
def test_line_protocol_finds_the_channel_by_field_measurement_or_tag(rig, line):
    assert write(rig, f"{line} {SECONDS}", precision="s").status_code == 204
    assert rig.raw()["joint"].to_dict() == {pd.Timestamp(T0): 2}


def test_line_protocol_keeps_bad_lines_and_takes_the_rest(rig):
    lines = f"# note\nm joint=0 {SECONDS}000000000\nm joint= 5\nm joint=0.25 {SECONDS}\n"
    assert write(rig, lines).status_code == 204
    assert rig.raw()["joint"].tolist() == [0]
    assert [each.content for each in rig.rejects()] == ["m joint= 5", f"m joint=0.25 {SECONDS}"]
    assert "check the precision" in rig.rejects()[1].reason


def test_a_bridge_tag_overrides_the_bucket(tmp_path):
    rig = Rig(tmp_path, [SITE, SITE.replace('id = "b"', 'id = "c"')])
    write(rig, f"m,bridge=c joint=1 {SECONDS}\nm joint=2 {SECONDS}", precision="s")
    assert (rig.raw("c")["joint"].tolist(), rig.raw("b")["joint"].tolist()) == ([1], [2])


names = st.text("ab ,=é°\"'", min_size=1, max_size=8).map(lambda text: f"x{text}x")


@given(
    names,
    st.dictionaries(names, names),
    st.dictionaries(names, st.floats(-1e300, 1e300), min_size=1),
)
def test_what_influxdbs_own_client_writes_is_read_back(measurement, tags, fields):
    from influxdb_client import Point

    written = {"measurement": measurement, "tags": tags, "fields": fields, "time": SECONDS}
    point = parse_point(Point.from_dict(written).to_line_protocol())
    assert point == ((*sorted(tags.items()), ("measurement", measurement)), fields, SECONDS)


@pytest.mark.parametrize("number", ["5e-324", "-1.5E-310", f"0.{'0' * 310}7"])
def test_a_number_very_near_zero_does_not_cost_its_line(number):
    point = parse_point(rf'm a\ b={number},joint=1,note="x=5e-324" 7')
    assert point.fields == {"a b": float(number), "joint": 1, "note": "x=5e-324"}
    assert point.time == 7


pieces = ["time", "joint", ",", ";", " ", "=", "\n", "1", ".", '"', "\\", T0, "{", "}", ":", "\xff"]


@given(st.lists(st.sampled_from(pieces), max_size=30).map("".join), st.sampled_from(["", CSV]))
def test_any_text_gives_readings_or_a_clear_error(noise, start):
    site, file = parse_site(SITE), File("x", (start + noise).encode("latin-1"))
    as_json = File("x", json.dumps([{"time": T0, "joint": noise}, {noise: 1}]).encode())
    for parse in (
        lambda: parse_text(file, site),
        lambda: parse_json(as_json, site, None),
        lambda: parse_lines(file, {"b": site}, "b", SECONDS)["b"],
    ):
        try:
            frame = parse().frame
        except InputError:
            continue
        assert np.all(frame.index[1:] > frame.index[:-1])
        assert set(frame) <= {"joint", "deck"}


LINES = [f"m,a=b joint=1.5,deck=-2e1 {SECONDS}000000000", 'm\\ n joint=2i,note="a b",deck=t']


@settings(max_examples=300)
@given(damaged(LINES))
def test_a_damaged_point_gives_readings_or_a_clear_error(line):
    with suppress(InputError):
        found = parse_lines(File("x", line.encode()), {"b": parse_site(SITE)}, "b", SECONDS)
        assert set(found["b"].frame) <= {"joint", "deck"}


@settings(max_examples=200)
@given(
    damaged(
        [json.dumps([row(T0, joint=1.5, deck=None), {"time": SECONDS, "values": {"joint": 2}}])]
    )
)
def test_damaged_json_gives_readings_or_a_clear_error(text):
    with suppress(InputError):
        frame = parse_json(File("x", text.encode()), parse_site(SITE), SECONDS).frame
        assert set(frame) <= {"joint", "deck"}
