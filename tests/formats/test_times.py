from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from formats.helpers import read, site_with, table_of, times
from spanwatch.common.errors import InputError


@pytest.mark.parametrize(
    "stamp",
    [
        *("2024-01-31T14:30:00", "2024/1/31 14:30", "31.01.2024 14:30:00,0", "1/31/2024 2:30 PM"),
        *("31 Jan 2024, 14:30", "January 31, 2024 2:30pm", "31-JAN-24 14:30", "202401311430"),
        *("Wed, 31 Jan 2024 13:30:00 GMT", "2024-01-31T13:30:00Z", "2024-01-31 08:30 -05:00"),
        *("1706707800", "1706707800000", "1706707800000000000", "1.7067078e9", "45322,60417"),
    ],
)
def test_every_way_to_write_a_time_gives_the_same_instant(stamp):
    assert times(read(table_of(stamp), timezone="Europe/Zurich")) == ["2024-01-31 13:30:00"]


@pytest.mark.parametrize(
    ("stamp", "expected"),
    [
        ("2024-01-31 24:00:00", "2024-02-01 00:00:00"),
        ("1/31/2024 12:05 AM", "2024-01-31 00:05:00"),
        ("3. März 2024", "2024-03-03 00:00:00"),
        ("3 juillet 2024", "2024-07-03 00:00:00"),
        ("3 October 2024", "2024-10-03 00:00:00"),
        ("Sat 3 August 2024 10:00", "2024-08-03 10:00:00"),
        ("31/01/2024 10:00:00.25", "2024-01-31 10:00:00.250000"),
    ],
)
def test_unusual_times_are_read(stamp, expected):
    assert times(read(table_of(stamp))) == [expected]


@given(
    st.datetimes(datetime(1971, 1, 1), datetime(2068, 1, 1)),
    st.sampled_from(
        [
            ("%d/%m/%Y %H:%M:%S", "day-first"),
            ("%m/%d/%y %I:%M:%S %p", "month-first"),
            ("%y-%m-%d %H:%M:%S", "year-first"),
            ("%d %B %Y %H:%M:%S", "month-first"),
            ("%b %d, %Y %H:%M:%S", "day-first"),
            ("%Y%m%d%H%M%S", None),
        ]
    ),
)
def test_any_time_survives_any_format(moment, style):
    readings = read(table_of(moment.strftime(style[0])), date_order=style[1])
    assert times(readings) == [f"{moment:%Y-%m-%d %H:%M:%S}"]


def test_day_and_month_are_never_guessed():
    text = table_of("03/04/2024", "04/04/2024", "05/04/2024")
    with pytest.raises(
        InputError, match=r'"03/04/2024" may be day-first or month-first.*date_order'
    ):
        read(text)
    site = site_with("x", bridge='date_order = "month-first"')
    assert times(read(text, site=site))[0] == "2024-03-04 00:00:00"
    assert times(read(text, date_order="day-first"))[0] == "2024-04-03 00:00:00"


def test_one_day_above_twelve_settles_the_order():
    assert times(read(table_of("03/04/24", "13/04/24")))[0] == "2024-04-03 00:00:00"


def test_a_date_against_the_given_order_is_refused():
    with pytest.raises(InputError, match=r'line 3.*"04/13/2024" is not a day-first date'):
        read(table_of("04/12/2024", "04/13/2024"), date_order="day-first")


@pytest.mark.parametrize("stamp", ["2024-02-30", "2024-01-31 25:00", "2024-01-31 10:0", "12"])
def test_an_unreadable_time_names_its_line(stamp):
    with pytest.raises(InputError, match=f'a.csv, line 3, column "time": "{stamp}" is not a'):
        read(table_of("2024-01-30 10:00", stamp))


def test_a_short_year_is_not_the_field_that_changes_daily_unless_the_user_says_so():
    text = table_of("24/07/20 10:00", "24/07/20 22:00", "24/07/21 10:00", "24/07/21 22:00")
    assert times(read(text))[-1] == "2024-07-21 22:00:00"
    told = read(text, date_order="day-first")
    assert times(told)[-1] == "2021-07-24 22:00:00"
    assert "look year-first" in told.notes[0]
