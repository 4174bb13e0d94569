import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from formats.helpers import read, site_with, table_of, times, values
from spanwatch.common.errors import InputError

DAYS = [f"2024-01-{day}" for day in range(10, 30)]


def test_files_are_merged_by_time_and_by_name():
    readings = read(
        "time,a,b\n2024-01-01,1,2\n2024-01-02,3,\n",
        "b,time,a\n4,2024-01-02,3\n",
        "time,deck\n2024-01-01 12:00,9\n",
    )
    assert values(readings) == {"a": [1, None, 3], "b": [2, None, 4], "deck": [None, 9, None]}


def test_the_first_of_two_values_is_kept_and_the_rest_are_counted():
    readings = read("time,x\n2024-01-01,1\n2024-01-01,2\n", "time,x\n2024-01-01,1\n")
    assert values(readings) == {"x": [1]}
    assert readings.notes == [
        "Dropped 2 values whose channel and time had been read already: the first is kept. "
        '1 differed from it, such as "x" at 2024-01-01 00:00:00 UTC.'
    ]


@given(st.permutations(range(8)), st.integers(1, 7), st.integers(0, 3))
def test_order_cuts_and_overlaps_do_not_change_the_readings(order, cut, overlap):
    parts = order[: cut + overlap], order[cut:]
    texts = ["time,x\n" + "".join(f"{DAYS[row]},{row}\n" for row in part) for part in parts]
    assert values(read(*texts)) == {"x": [0, 1, 2, 3, 4, 5, 6, 7]}


@pytest.mark.parametrize("stray", ["2073-02-01", "1990-01-01", "9999-12-31", "0001-01-01"])
@pytest.mark.parametrize("row", [0, 1, 3])
def test_a_row_from_a_broken_clock_is_set_aside_and_reported(stray, row):
    readings = read(table_of(*DAYS[:row], stray, *DAYS[row:3]), timezone="Europe/London")
    assert times(readings) == [f"{day} 00:00:00" for day in DAYS[:3]]
    assert readings.notes == [
        f"a.csv, line {row + 2}: set aside 1 row dated far from the rest, such as {stray} UTC; "
        "check the logger's clock."
    ]


def test_a_reset_is_set_aside_even_when_it_outlasts_the_good_rows():
    reset = pd.date_range("2000-01-01", periods=100, freq="D")
    assert len(read(table_of(*DAYS, *reset)).frame) == 20


def test_campaigns_years_apart_and_yearly_surveys_are_kept():
    assert len(read(table_of(*DAYS, *(day.replace("2024", "2016") for day in DAYS))).frame) == 40
    assert len(read(table_of("2001-05-01", "2003-05-01", "2004-06-01", "2024-05-01")).frame) == 4


def test_the_site_decides_the_channels_and_differences_are_reported():
    site = site_with("deck", "Joint", "tilt", 'sum = { kind = "other", formula = "deck + tilt" }')
    readings = read("time,JOINT [mm],new,deck\n2024-01-01,1,1..2,3\n", site=site)
    assert readings.frame.to_dict("split")["columns"] == ["deck", "Joint"]
    assert readings.notes == [
        'Left out, as they are not in the site file: "new".',
        'In the site file, but not in the readings: "tilt".',
    ]


def test_channels_that_differ_only_in_case_stay_apart():
    text = "time,t1,T1\n2024-01-01,1,2\n"
    assert values(read(text, site=site_with("T1", "t1"))) == {"T1": [2], "t1": [1]}
    assert values(read(text, site=site_with("T1"))) == {"T1": [2]}


def test_another_bridges_file_is_refused():
    with pytest.raises(InputError, match='none of the columns "x" is in the site file'):
        read(table_of("2024-01-01"), site=site_with("deck"))


def test_a_unit_that_contradicts_the_site_or_another_file_is_refused():
    site = site_with('deck = { kind = "temperature", unit = "°C" }')
    celsius, fahrenheit = (f"time,deck [{unit}]\n2024-01-01,1\n" for unit in ("deg C", "°F"))
    assert read(celsius, site=site).notes == []
    with pytest.raises(InputError, match='"deck": its unit is "°F", but "°C" in the site file'):
        read(fahrenheit, site=site)
    with pytest.raises(InputError, match=r'b\.csv.*"°F", but "deg C" in a\.csv'):
        read(celsius, fahrenheit)


def test_a_calibrated_channel_may_have_another_unit_and_stays_raw():
    site = site_with('joint = { kind = "displacement", unit = "mm", scale = 25 }')
    assert values(read("time,joint [V]\n2024-01-01,2\n", site=site)) == {"joint": [2]}
