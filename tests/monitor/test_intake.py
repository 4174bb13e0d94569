from zlib import crc32

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor_support import START, make_site, of, readings, rows
from spanwatch import InputError, Monitor
from spanwatch.site.formula import Formula

JOINT = {"joint": {"kind": "displacement", "unit": "mm"}}
PAIR = JOINT | {"deck": {"kind": "temperature", "source": "weather"}}


def hours(number):
    return START + pd.Timedelta(hours=number)


@pytest.mark.parametrize(
    ("channel", "value"),
    [
        ({"kind": "strain"}, -0.5),
        ({"kind": "acceleration"}, 12.5**0.5),
        ({"kind": "strain", "aggregate": "peak"}, 4),
        ({"kind": "strain", "aggregate": "range"}, 7),
        ({"kind": "strain", "scale": 2, "offset": 10}, 9),
    ],
)
def test_fast_readings_are_combined_as_the_channel_asks(channel, value):
    update = Monitor(make_site({"a": channel})).process(readings("30min", a=[3, -4, 0]))
    assert update.results.value.tolist() == [pytest.approx(value)]


def test_extremes_of_a_step_are_kept():
    update = Monitor(make_site(JOINT)).process(readings("20min", joint=[1, 9, 2, 0]))
    assert update.results[["value", "minimum", "maximum"]].to_numpy().tolist() == [[4, 1, 9]]


def test_a_step_waits_for_a_source_that_has_not_reported():
    monitor = Monitor(make_site(PAIR))
    assert monitor.process(readings(joint=[1, 2, 3, 4])).results.empty
    update = monitor.process(readings(deck=[10, 11, 12]))
    assert update.readings.value.tolist() == [1, 10, 2, 11]


def test_an_overdue_source_stops_holding_steps_open_and_its_backlog_is_counted():
    monitor = Monitor(make_site(PAIR, sources={"weather": {"delay": "2h"}}))
    assert len(monitor.process(readings(joint=range(10))).results) == 9
    update = monitor.process(readings(deck=[10, 11, 12]))
    assert update.counts == {"late": 3}
    assert update.results.empty


def test_a_hole_becomes_missing_steps():
    frame = readings(joint=range(7)).drop(index=[hours(2), hours(3), hours(4)])
    results = Monitor(make_site(JOINT)).process(frame).results
    assert results.status.tolist() == ["learning"] * 2 + ["missing"] * 3 + ["learning"]


def test_the_first_value_for_an_instant_stands():
    frame = pd.DataFrame({"joint": [1.0, 5.0, 2.0]}, [hours(0), hours(0), hours(1)])
    update = Monitor(make_site(JOINT)).process(frame)
    assert update.results.value.tolist() == [1]
    assert update.counts == {"repeated": 1}


@pytest.mark.parametrize(("year", "count"), [(2073, "set_aside"), (1990, "late")])
def test_one_row_from_a_wrong_clock_does_not_make_the_rest_late(year, count):
    times = [hours(0), hours(1), START.replace(year=year), hours(2), hours(3)]
    update = Monitor(make_site(JOINT)).process(pd.DataFrame({"joint": [1, 2, 99, 3, 4]}, times))
    assert update.results.value.tolist() == [1, 2, 3]
    assert update.counts == {count: 1}


def test_a_clock_that_stays_decades_ahead_is_refused_and_changes_nothing():
    monitor = Monitor(make_site(JOINT, "1min"))
    monitor.process(readings("1min", joint=[1, 2]))
    before = crc32(monitor.snapshot())
    with pytest.raises(InputError, match=r"2073-01-01 00:00 .* check the logger's clock"):
        monitor.process(readings("1min", START.replace(year=2073), joint=[1, 2]))
    assert crc32(monitor.snapshot()) == before


def test_weekly_steps_start_on_the_day_of_the_first_reading():
    monitor = Monitor(make_site(JOINT, "7D"))
    results = monitor.process(readings("7D", hours(57), joint=[1, 2, 3])).results
    assert results.time.tolist() == [hours(48), hours(48 + 168)]
    assert monitor.finish().results.value.tolist() == [3]


def test_silence_is_noticed_by_the_clock():
    monitor = Monitor(make_site(JOINT, "10min"))
    monitor.process(readings("10min", joint=np.sin(np.arange(60))))
    assert monitor.tick(hours(10)).alerts == []
    [alert] = monitor.tick(hours(20)).alerts
    assert (alert.category, alert.type, alert.onset) == ("sensor", "silent", hours(10))


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.DataFrame({"joint": [1.0]}), "need a DatetimeIndex"),
        (pd.DataFrame({"joint": ["broken"]}, [START]), "\"joint\" at 2024-01-01.*'broken'"),
        (pd.DataFrame({"joint": [1, 2]}, [START, pd.NaT]), "row 2 .* no time"),
        (pd.DataFrame([[1, 2]], [START], ["joint", "joint"]), "appears twice"),
    ],
)
def test_a_frame_that_is_not_readings_is_refused_with_its_cause(frame, message):
    with pytest.raises(InputError, match=message):
        Monitor(make_site(JOINT)).process(frame)


def test_unknown_columns_are_only_counted():
    update = Monitor(make_site(JOINT)).process(readings(joint=[1, 2], other=[3, 4]))
    assert update.counts == {"unknown_columns": 1}


class TestCalculatedChannels:
    SITE = make_site(
        {
            "north": {"kind": "displacement"},
            "south 2": {"kind": "displacement"},
            "twist": {"kind": "tilt", "formula": "(north - 'south 2') / 2", "red": {"high": 3}},
        }
    )

    def test_the_result_is_missing_when_an_input_is(self):
        frame = readings(north=[5, np.nan, -9999, 0], **{"south 2": [1, 1, 1, 0]})
        twist = rows(Monitor(self.SITE).process(frame), "twist").value
        np.testing.assert_array_equal(twist, [2, np.nan, np.nan])

    def test_inputs_may_arrive_apart_and_limits_still_apply(self):
        monitor = Monitor(self.SITE)
        monitor.process(readings(north=[9, 0]))
        update = monitor.process(readings(**{"south 2": [1, 0]}))
        assert rows(update, "twist").value.tolist() == [4]
        assert [alert.channels for alert in of(update, "limit")] == [("twist",)]

    @pytest.mark.parametrize(
        "text", ["__import__('os')", "a.real", "a[0]", "lambda: a", "a if a else a", "1 + 1", "a +"]
    )
    def test_only_arithmetic_on_channels_is_a_formula(self, text):
        with pytest.raises(ValueError, match="formula"):
            Formula(text)

    def test_formulas_may_not_use_each_other(self):
        circle = {"a": {"kind": "other", "formula": "b"}, "b": {"kind": "other", "formula": "a"}}
        with pytest.raises(ValueError, match="use each other"):
            make_site(circle)

    @given(st.lists(st.sampled_from([*"a19+-*/(),. ", "**", "max", "sqrt", "e400"])).map("".join))
    def test_any_text_is_refused_or_gives_finite_numbers_and_gaps(self, text):
        try:
            formula = Formula(f"a + {text}")
        except ValueError:
            return
        result = formula({name: np.array([2.0, np.nan]) for name in formula.inputs})
        assert not np.isinf(result[0])
        assert np.isnan(result[1])


class TestALoggerThatStartsWithAWrongClock:
    WRONG = pd.Timestamp("1990-03-04", tz="UTC")

    @pytest.mark.parametrize("interval", ["10min", "1h"])
    @pytest.mark.parametrize("rows_a_call", [1, 100])
    def test_learning_starts_again_once_the_clock_is_right(self, interval, rows_a_call):
        right = readings(interval, joint=[1, 2, 3])
        frame = pd.concat([readings(interval, self.WRONG, joint=[7, 8, 9]), right])
        monitor = Monitor(make_site(JOINT, interval))
        updates = [monitor.process(frame[n : n + rows_a_call]) for n in range(0, 6, rows_a_call)]
        assert pd.concat([each.results for each in updates]).value.tolist() == [7, 8, 1, 2]
        [note] = [note for update in updates for note in update.notes]
        assert "to 2024-01-01 00:00 UTC" in note

    def test_nothing_that_it_taught_or_raised_is_left(self):
        site, rng = make_site(JOINT), np.random.default_rng(0)
        monitor, right = Monitor(site), readings(joint=rng.normal(size=100))
        monitor.process(readings(start=self.WRONG, joint=[*rng.normal(50, size=70), *[50] * 60]))
        assert monitor.open_alerts
        results = monitor.process(right).results
        pd.testing.assert_frame_equal(results, Monitor(site).process(right).results)
        assert monitor.open_alerts == []

    def test_the_time_of_day_confirms_the_first_right_row(self):
        monitor = Monitor(make_site(JOINT, "10min"))
        monitor.process(readings("10min", self.WRONG, joint=[7, 8, 9]))
        monitor.process(readings(joint=[1]))
        assert monitor.tick(hours(10)).results.value.dropna().tolist() == [1]

    def test_any_date_is_given_up_for_rows_that_are_vetted(self):
        monitor = Monitor(make_site(JOINT, "1min"))
        monitor.process(readings("1min", START.replace(year=2016), joint=[7, 8, 9]))
        right = readings("1min", joint=[1, 2, 3])
        assert monitor.process(right, vetted=True).results.value.tolist() == [1, 2]
