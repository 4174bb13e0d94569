"""Whatever could change a time or tell sensors apart is used, or else stops the reading."""

import pytest

from formats.helpers import in_pieces, read, series, times, values
from spanwatch.common.errors import InputError
from spanwatch.site.layout import Layout

ROWS = "time,x\n2024-03-14 08:00,1\n2024-03-14 08:10,2\n"


def on_one_day(headings, *rows):
    return f"time,{headings}\n" + "".join(f"2024-03-14 {row}\n" for row in rows)


def polled(heading):
    """A multiplexer reads its gauges one after another."""
    rows = (f"0{h}:0{n},{n},{100 * n + h}" for h in range(3) for n in (1, 2))
    return on_one_day(f"{heading},strain", *rows)


@pytest.mark.parametrize("heading", ["CH", "addr"])
def test_a_multiplexers_numbers_tell_gauges_apart(heading):
    assert series(read(polled(heading))) == {
        "1_strain": {"00:01": 100, "01:01": 101, "02:01": 102},
        "2_strain": {"00:02": 200, "01:02": 201, "02:02": 202},
    }


def test_a_unit_may_be_a_logger():
    text = on_one_day("Unit,x", "08:00,U1,0.1", "08:05,U2,5.1", "09:00,U1,0.2", "09:05,U2,5.2")
    assert series(read(text)) == {
        "U1_x": {"08:00": 0.1, "09:00": 0.2},
        "U2_x": {"08:05": 5.1, "09:05": 5.2},
    }


def test_spellings_of_one_sensor_are_joined_unless_they_share_a_time():
    rows = ["08:00,EAST,1", "08:00,west,5", "08:10,east,2", "08:10,West,6", "08:10,west,7"]
    assert series(read(on_one_day("sensor,value", *rows, "08:20,east.,3", "08:30,east,4"))) == {
        "east": {"08:00": 1, "08:10": 2, "08:20": 3, "08:30": 4},
        "west": {"08:00": 5, "08:10": 7},
        "West": {"08:10": 6},
    }


def test_a_column_of_units_belongs_to_the_one_on_its_left():
    readings = read(on_one_day("a,Unit,b,Unit", "08:00,1,mm,20,°C", "08:10,2,mm,21,°C"))
    assert (values(readings), readings.units) == (
        {"a": [1, 2], "b": [20, 21]},
        {"a": "mm", "b": "°C"},
    )


@pytest.mark.parametrize(
    ("line", "first"),
    [
        ("Fuseau horaire,UTC+01:00", "07:00"),
        ("Zona horaria: GMT-5", "13:00"),
        ("Pier 3 export (UTC+08:00)", "00:00"),
        ("# All times are JST", "23:00"),
        ("Exported 2024-03-15 09:00 UTC+3", "08:00"),  # which says nothing of the logger's clock
        ("Date of TEST on the WEST pier", "08:00"),
    ],
)
def test_a_line_above_may_state_the_zone_in_many_ways(line, first):
    assert times(read(f"{line}\n{ROWS}"))[0][11:16] == first


def test_points_of_the_compass_are_degrees():
    assert values(read(on_one_day("Wind dir", "08:00,N", "08:10,NNW"))) == {"Wind dir": [0, 337.5]}


@pytest.mark.parametrize("months", ["2024-01,2024-02", "Jan 2024,Feb 2024"])
def test_months_may_run_across_the_top(months):
    readings = read(f"Point,Installed,{months}\nP1,2023-05-01,0,-1\n,,,\nP2,2023-05-02,0,2\n\n")
    assert times(readings) == ["2024-01-01 00:00:00", "2024-02-01 00:00:00"]
    assert values(readings) == {"P1": [0, -1], "P2": [0, 2]}


def test_rows_that_are_marked_bad_are_read_and_told_of():
    readings = read(on_one_day("tag,value,quality", "08:00,a,1,Good", "08:10,a,0,Bad"))
    assert values(readings) == {"a": [1, 0]}
    assert 'read 1 row all the same, though marked "Bad"' in readings.notes[-1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (polled("mux"), '"mux": its cells "1", "2" may tell sensors apart'),
        (
            on_one_day("Typ,x", "08:00,A,1.5", "08:10,A,1.6", "09:00,B,11.5", "09:10,B,11.6"),
            "may tell sensors apart",
        ),
        (
            on_one_day("sub,x", "08:00,0,1", "08:00,0.25,5", "08:00,0.5,2", "08:01,0,4"),
            '"sub": it rises evenly among rows of the same time',
        ),
        (on_one_day("x", "11:00,1", "12:00,2", "01:00,3"), "line 4: the clock falls from 12 to 1"),
        (on_one_day("x,unit", "08:00,1,mm", "08:10,0.002,m"), 'different units, "m" and "mm"'),
        (on_one_day("a,b", "08:00,1,(2.5)", "08:10,1,(2.6)"), "is not a number"),
        ("All times are Eastern Standard Time\n" + ROWS, "cannot tell which zone"),
        ("Time (MJD),x\n60383.25,1\n60383.5,2\n", "is not a date or a Unix time"),
        ("time_ms,x\n1200000000,1\n1200001000,2\n", "is not a date or a Unix time"),
        ("time,x\n1.71040E+12,1\n1.71040E+12,2\n", "has lost its last digits"),
        ("Date,00:00,01:00,02:00\n2024-03-14,1,2,3\n", "the headings are times of day"),
        (
            on_one_day("a,b", "08:00,1,10") + "Timestamp,b,a\n2024-03-14 08:10,11,2\n",
            "line 3: .* may start a table with other columns",
        ),
    ],
)
def test_what_is_left_in_doubt_stops_the_reading(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_two_loggers_files_that_interleave_are_not_merged_unless_told():
    one = on_one_day("x", "08:00,1", "08:10,1.1", "08:20,1.2")
    other = on_one_day("x", "08:03,50", "08:13,51", "08:23,52")
    with pytest.raises(InputError, match=r'a\.csv, b\.csv: each has a "x" in the same period'):
        read(one, other)
    merged = read(one, other, layout=Layout(id_columns=()))
    assert values(merged) == {"x": [1, 50, 1.1, 51, 1.2, 52]}
    assert len(read(one, other.replace(",5", ",1.")).frame) == 6


@pytest.mark.parametrize("heading", ["H{:02}", "{}", "Hour {}", "{}h"])
def test_a_days_hours_across_the_top_are_not_taken_for_channels(heading):
    text = f"date,{','.join(map(heading.format, range(1, 25)))}\n"
    text += "".join(f"2024-03-{day}{',1.5' * 24}\n" for day in (14, 15))
    with pytest.raises(InputError, match="the headings are times of day"):
        read(text)
    assert read(text, layout=Layout(dates_across=False)).frame.shape == (2, 24)
    assert read(text.replace("-14", "-14 08:00")).frame.shape == (2, 24)


def test_a_date_that_is_given_once_a_day_holds_for_the_rows_below():
    rows = [(f"2024-03-{day}", f"{hour:02}:00") for day in (14, 15, 16) for hour in range(24)]
    lines = [f"{day * (clock == '00:00')},{clock},{n}\n" for n, (day, clock) in enumerate(rows)]
    text = "Date,Time,x\n" + "".join(lines) + ",,\n"
    with in_pieces(300):
        in_parts = read(text)
    for readings in (read(text), in_parts):
        assert times(readings) == [f"{day} {clock}:00" for day, clock in rows]
        assert readings.notes == []


def test_a_stray_row_without_its_date_is_set_aside():
    readings = read("Date,Time,x\n2024-03-14,23:00,1\n,00:00,2\n2024-03-15,01:00,3\n")
    assert values(readings) == {"x": [1, 3]}
    assert "1 row with no time" in readings.notes[0]


def test_milli_and_mega_are_not_the_same_unit():
    later = on_one_day("f [MN]", "09:00,1")
    with pytest.raises(InputError, match='its unit is "MN", but "mN"'):
        read(on_one_day("f [mN]", "08:00,1"), later)
    assert read(on_one_day("f [mn]", "08:00,1"), later).units == {"f": "MN"}
