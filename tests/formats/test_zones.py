from datetime import datetime

import pytest

from formats.helpers import read, site_with, table_of, times, values
from spanwatch.common.errors import InputError

LONDON = site_with("x", bridge='timezone = "Europe/London"')


def autumn(*clocks):
    return read(table_of(*(f"2024-10-27 {clock}" for clock in clocks)), site=LONDON)


@pytest.mark.parametrize(
    ("clocks", "utc", "order"),
    [
        ("01:00 01:30 01:00 01:30", "00:00 00:30 01:00 01:30", [0, 1, 2, 3]),
        ("01:00 01:00 01:30 01:30", "00:00 00:30 01:00 01:30", [0, 2, 1, 3]),
        ("01:00 01:00 01:30", "00:00 01:00 01:30", [0, 1, 2]),
        ("02:00 01:30 01:00 01:30 01:00", "00:00 00:30 01:00 01:30 02:00", [4, 3, 2, 1, 0]),
    ],
    ids=["in order", "sorted", "with a gap", "newest first"],
)
def test_the_repeated_autumn_hour_gives_distinct_instants(clocks, utc, order):
    readings = autumn(*clocks.split())
    assert times(readings) == [f"2024-10-27 {clock}:00" for clock in utc.split()]
    assert values(readings) == {"x": order}
    assert readings.notes == []


def test_channels_of_a_long_table_pass_the_autumn_hour_separately():
    rows = [f"2024-10-27 01:00,{name},{value}\n" for value, name in enumerate("abab")]
    readings = read("time,channel,value\n" + "".join(rows), timezone="Europe/London")
    assert values(readings) == {"a": [0, 2], "b": [1, 3]}


def test_an_autumn_hour_that_comes_once_is_summer_time_and_reported():
    readings = autumn("01:30", "02:00")
    assert times(readings) == ["2024-10-27 00:30:00", "2024-10-27 02:00:00"]
    assert "appears only once" in readings.notes[0]


@pytest.mark.parametrize(
    ("clocks", "arrival", "utc"),
    [
        ("01:30", "00:31", "00:30"),
        ("01:30", "01:31", "01:30"),
        ("01:30", "01:25", "01:30"),
        ("01:00 01:50", "01:00", "00:00 00:50"),
        ("00:50 01:00", "01:05", "23:50 00:00"),
        ("01:30", "09:00", "00:30"),
    ],
)
def test_a_messages_arrival_places_it_in_the_autumn_hour(clocks, arrival, utc):
    text = table_of(*(f"2024-10-27 {clock}" for clock in clocks.split()))
    readings = read(text, site=LONDON, arrival=datetime.fromisoformat(f"2024-10-27 {arrival}Z"))
    assert [time[11:16] for time in times(readings)] == utc.split()


def test_a_time_that_does_not_exist_names_the_fixed_offset():
    text = table_of("2024-03-31 01:30", "2024-03-31 02:30")
    with pytest.raises(InputError, match=r'line 3: .* does not exist .* timezone = "\+01:00"'):
        read(text, timezone="Europe/Zurich")
    assert times(read(text, timezone="+01:00")) == ["2024-03-31 00:30:00", "2024-03-31 01:30:00"]


@pytest.mark.parametrize(("heading", "hour"), [("time_utc", 12), ("Time (GMT-05:00)", 17)])
def test_a_zone_in_the_heading_overrules_the_site(heading, hour):
    assert times(read(f"{heading},x\n2024-07-01 12:00,1\n", site=LONDON)) == [
        f"2024-07-01 {hour}:00:00"
    ]


def test_an_unknown_zone_is_refused():
    with pytest.raises(InputError, match='unknown time zone "Mars"'):
        read(table_of("2024-01-31"), timezone="Mars")


@pytest.mark.parametrize(
    ("stamp", "zone", "hour"),
    [
        ("12:00 CEST", None, 10),
        ("12:00:00 MEZ", "Europe/Zurich", 11),
        ("12:00 PM EDT", None, 16),
        ("12:00 CST", "America/Chicago", 18),
        ("12:00 CST", "+08:00", 4),
    ],
)
def test_an_abbreviation_gives_the_offset(stamp, zone, hour):
    readings = read(table_of(f"2024-07-01 {stamp}"), timezone=zone)
    assert times(readings) == [f"2024-07-01 {hour:02}:00:00"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (table_of("2024-07-01 12:00 CST"), r"line 2.*CST may mean UTC-06:00 or .*--timezone"),
        (table_of("2024-07-01 12:00 XYZ"), "line 2.*XYZ is not a known time zone"),
        ("Time (IST),x\n2024-07-01 12:00,1\n", "IST may mean"),
        ("Time (CET/CEST),x\n2024-07-01 12:00,1\n", "name the zone with --timezone"),
    ],
)
def test_an_abbreviation_is_never_guessed(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_headings_abbreviation_is_the_sites_own_zone_or_else_a_fixed_offset():
    text = "Time (CET),x\n2024-07-01 12:00,1\n"
    assert times(read(text, timezone="Europe/Zurich")) == ["2024-07-01 10:00:00"]
    assert times(fixed := read(text)) == ["2024-07-01 11:00:00"]
    assert "CET was read as UTC+01:00, all year round" in fixed.notes[0]
