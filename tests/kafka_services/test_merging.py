"""The gateway's side of the sensor and temperature topics, with no broker."""

import json
import time
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kafka_services.deployment import blocks, by_topic
from services.harness import SITE, Rig, minutes_ago
from spanwatch.common.errors import InputError
from spanwatch.formats.doubts import DOUBTS
from spanwatch.site.file import parse_site
from spanwatch_services.gateway.gateway import Gateway
from spanwatch_services.gateway.merger import Merger
from spanwatch_services.gateway.published import parse_published
from spanwatch_services.runtime.config import Config
from spanwatch_services.runtime.kafka.lanes import KafkaMessage
from spanwatch_services.runtime.log import Unavailable, entries
from spanwatch_services.runtime.messages import Readings, Rejected, Unmodelled

site = parse_site(SITE)
TIMES = pd.date_range("2020-01-01", periods=60, freq="10min", tz="UTC", name="time").as_unit("ns")
FRAME = pd.DataFrame({"joint": np.arange(60.0), "deck": -np.arange(60.0)}, TIMES)


class Log(list):
    is_away = False

    def append(self, bridge, messages):
        if self.is_away:
            raise Unavailable("away")
        self.extend(messages)
        return len(self)

    def backlog(self, bridge):
        return 0

    def frames(self):
        return [message.frame() for message in self if isinstance(message, Readings)]


def merging():
    log = Log()
    gateway = Gateway(log, Config(), Mock())
    gateway.set_site(site)
    return log, Merger("b", gateway)


def records(messages):
    return [
        KafkaMessage("t", 0, 0, time.time(), "b", json.dumps(each).encode()) for each in messages
    ]


@given(st.integers(1, 70), st.integers(1, 70), st.randoms())
def test_every_value_goes_into_the_log_however_its_topics_interleave(rows, thermal, random):
    log, merger = merging()
    parts = by_topic(FRAME, site)
    queues = [
        records(blocks(parts["sensors"], rows)),
        records(blocks(parts["temperatures"], thermal)),
    ]
    everything = [*queues[0], *queues[1]]
    while any(queues):
        merger.add([random.choice([queue for queue in queues if queue]).pop(0)])
        if random.random() < 0.5:
            merger.flush()
    merger.flush()
    sent = pd.concat(log.frames()).groupby(level=0).sum(min_count=1)
    pd.testing.assert_frame_equal(sent, FRAME, check_like=True, check_freq=False)
    assert all(record.done for record in everything)


@given(
    st.lists(st.tuples(st.integers(0, 5), st.sampled_from(["joint", "deck"]), st.integers(1, 3)))
)
def test_a_reading_a_message_gives_the_log_what_blocks_of_one_would(cells):
    def logged(wrap):
        log, merger = merging()
        times = [f"2024-01-31T1{hour}:00:00+0{hour % 2}:00" for hour in range(6)]
        messages = [{"time": wrap(times[t]), "values": {name: wrap(v)}} for t, name, v in cells]
        merger.add(sent := records(messages))
        merger.flush()
        assert all(record.done for record in sent)
        frames = [each.readings.frame() for each in log if isinstance(each, Unmodelled)]
        return [sorted(each.stack().dropna().items()) for each in (*log.frames(), *frames)]

    assert logged(lambda value: value) == logged(lambda value: [value])


def joints(times, values):
    return {"time": [time.isoformat() for time in times], "values": {"joint": values}}


def merge_into(rig, *rounds):
    """The joint's values that went to the limits alone, each with its doubt."""
    merger = Merger("b", rig.gateway)
    for messages in rounds:
        merger.add(records(messages))
        merger.flush()
    rig.drain()
    sent = [e.message for e in entries(rig.log, "b") if isinstance(e.message, Unmodelled)]
    return [(value, each.doubt) for each in sent for value in each.readings.frame()["joint"]]


@pytest.mark.parametrize("in_one_message", [True, False])
def test_a_second_value_for_a_time_meets_its_limits(tmp_path, in_one_message):
    rig, now = Rig(tmp_path), minutes_ago(0)
    apart = [joints([now], [1]), joints([now], [120])]
    messages = [joints([now, now], [1, 120])] if in_one_message else apart
    assert merge_into(rig, messages) == [(120, DOUBTS["repeat"])]
    assert [alert.size for alert in rig.store.alerts()] == [120]
    assert rig.raw()["joint"].tolist() == [1]


def test_a_reading_from_the_future_meets_its_limits(tmp_path):
    rig = Rig(tmp_path)
    assert merge_into(rig, [joints([minutes_ago(-65)], [120])]) == [(120, DOUBTS["future"])]
    assert [alert.size for alert in rig.store.alerts()] == [120]


def test_nothing_counts_as_done_until_the_log_has_it():
    log, merger = merging()
    merger.add(sent := records(blocks(FRAME.assign(typo=1.0), 20)))
    log.is_away = True
    with pytest.raises(Unavailable):
        merger.flush()
    assert not any(record.done for record in sent)
    log.is_away = False
    merger.flush()
    assert [frame.shape for frame in log.frames()] == [(60, 1), (60, 2)]  # the typo's are kept
    assert [each.reason for each in log if isinstance(each, Rejected)] == [
        'Kafka: the channel "typo" is not in the site file.'
    ]


@pytest.mark.parametrize("moment", ["2024-01-31T15:30:00+01:00", 1706711400, 1706711400_000])
def test_a_time_may_be_iso_or_seconds_or_milliseconds(moment):
    message = {"time": moment, "values": {"Joint": 1, "deck": None}}
    frame = parse_published(json.dumps(message).encode(), site)[0].frame()
    assert frame.index.tolist() == [pd.Timestamp("2024-01-31T14:30Z")]
    np.testing.assert_array_equal(frame, [[1, np.nan]])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"time": "2024-01-31T14:30:00"}, "time: give its offset from UTC"),
        ({"time": []}, "time: the list is empty"),
        ({"time": "9999-01-01T00:00:00Z"}, "time: Input should be less than"),
        ({"values": {"joint": [1, 2]}}, 'values, "joint": 2 for 1 times'),
        ({"values": {"joint": True}}, "values, joint: give a number"),
        ({"values": {"jiont": [1, 2]}}, 'none of its channels, such as "jiont"'),
        ({"version": 2}, "version: Input should be 1"),
    ],
)
def test_a_malformed_message_is_refused_with_its_cause(change, cause):
    message = {"time": "2024-01-31T14:30:00Z", "values": {"joint": 1}} | change
    with pytest.raises(InputError, match=cause):
        parse_published(json.dumps(message).encode(), site)


ANYTHING = st.recursive(
    st.none() | st.integers() | st.floats() | st.text() | st.datetimes().map("{}Z".format),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("joint"), inner),
)


@given(ANYTHING, ANYTHING)
def test_any_json_is_either_read_or_refused(moment, value):
    data = json.dumps({"time": moment, "values": {"joint": value}}).encode()
    try:
        rows, _ = parse_published(data, site)
    except InputError:
        return
    assert rows.frame().index.is_monotonic_increasing


@pytest.mark.parametrize(
    "message",
    [
        {"time": "2020-01-01T00:00:00Z", "values": {"joint": 120, "deck": "5..1"}},
        {"time": "2020-01-01T00:00:00", "values": {"joint": 120}},
        [{"time": "2020-01-01T00:00:00Z", "joint": 120}, {"time": "12:99", "joint": 1}],
    ],
    ids=["a garbled value", "no offset", "another row's time"],
)
def test_a_red_reading_in_a_dead_letter_meets_its_limit(tmp_path, message):
    rig = Rig(tmp_path)
    merger = Merger("b", rig.gateway)
    merger.add(records([message]))
    merger.flush()
    rig.drain()
    assert len(merger.malformed) == 1
    assert [(alert.severity, alert.size) for alert in rig.store.alerts()] == [("critical", 120)]
    assert rig.raw().empty
