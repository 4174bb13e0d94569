"""Tables of other shapes, and layouts that a site file or the options declare."""

import pytest

from formats.helpers import in_pieces, read, series, site_with, times, values
from spanwatch.common.errors import InputError
from spanwatch.formats import File, read_readings
from spanwatch.site.layout import Layout

ROWS = "2024-05-20 10:00,1.5,21\n2024-05-20 11:00,2.5,22\n"
BOTH = {"joint": [1.5, 2.5], "deck": [21, 22]}


def site_of(*layouts, channels=("joint", "deck")):
    tables = [f"[sources.s{number}.layout]\n{keys}" for number, keys in enumerate(layouts)]
    return site_with(*channels, *tables)


def test_a_file_without_headings_names_the_setting():
    with pytest.raises(InputError, match=r"line 1: .*--layout columns=.*site file"):
        read(ROWS, site=site_with("joint", "deck"))


@pytest.mark.parametrize(
    "text", [ROWS, "Pier 3\n" + ROWS, ROWS.replace(",", ";"), ROWS.replace(",", "  ")]
)
def test_a_layout_names_the_columns(text):
    assert values(read(text, site=site_of('columns = ["time", "joint", "deck"]'))) == BOTH


def test_a_mixed_array_has_its_time_in_three_columns():
    layout = Layout(columns=("", "year", "doy", "hhmm", "joint"))
    readings = read("101,2024,141,950,1.5\n101,2024,141,2400,2.5\n", layout=layout)
    assert times(readings) == ["2024-05-20 09:50:00", "2024-05-21 00:00:00"]


def test_columns_that_do_not_fit_the_rows_are_refused():
    with pytest.raises(InputError, match="the row has 3 fields, but the layout names 2 columns"):
        read(ROWS, layout=Layout(columns=("time", "joint")))


def test_a_heading_that_comes_twice_is_numbered():
    probe = '"Temp, °C (LGR S/N: 77, SEN S/N: 77)"'
    readings = read(f'"Date Time, GMT+00:00",{probe},{probe}\n' + ROWS)
    assert values(readings) == {"Temp_77": [1.5, 2.5], "Temp_77_2": [21, 22]}
    assert readings.units == {"Temp_77": "°C", "Temp_77_2": "°C"}


@pytest.mark.parametrize(
    "headings",
    [
        ",east,,west,\ntime,tilt,temp,tilt,temp\n",
        "time,east,,west,\n,tilt,temp,tilt,temp\n",
        "Export\ntime,east,east,west,west\n,tilt,temp,tilt,temp\n,mrad,°C,mrad,°C\n",
    ],
)
def test_stacked_headings_are_joined(headings):
    assert values(read(headings + "2024-05-20,1,2,3,4\n")) == {
        **{"east_tilt": [1], "east_temp": [2], "west_tilt": [3], "west_temp": [4]}
    }


def test_heading_and_unit_lines_may_be_declared():
    text = "when,joint,deck\nserial,4711,4712\n-,digits,ohm\n" + ROWS
    readings = read(text + text.replace("-20", "-21"), layout=Layout(heading_lines=1, unit_line=3))
    assert values(readings) == {"joint": [1.5, 2.5] * 2, "deck": [21, 22] * 2}
    assert readings.units == {"joint": "digits", "deck": "ohm"}


def session(day, rows=1):
    return (
        f"EXPORTED:,05/30/2024 04:00:00 PM\n\n,,MEAN VALUE:,{day}.5,3\n,,SERIAL NUMBER:,A1,A2\n"
        "Date (MM/DD/YYYY),Time (HH:MM:SS),Site Name,Temp,Depth\n"
        + "".join(f"5/{day}/2024,10:{n:02}:00,Pier,{day}.5,3\n" for n in range(rows))
    )


def test_each_run_may_have_its_own_lines_above():
    readings = read(session(6) + session(7))
    assert times(readings) == ["2024-05-06 10:00:00", "2024-05-07 10:00:00"]
    assert values(readings) == {"Temp": [6.5, 7.5], "Depth": [3, 3]}


@pytest.mark.parametrize("size", [100, 333, 1000])
def test_runs_are_found_wherever_the_pieces_end(size):
    with in_pieces(size):
        readings = read("".join(session(day, rows=20) for day in range(1, 29)))
    assert values(readings)["Temp"] == [day + 0.5 for day in range(1, 29) for _ in range(20)]
    assert not [note for note in readings.notes if "set aside" in note]


def test_each_run_counts_from_its_own_start():
    runs = (f"Start: 2024-05-20 {hour}:00\nTime (s),x\n0,1\n60,2\n" for hour in (10, 11))
    assert series(read("".join(runs))) == {"x": {"10:00": 1, "10:01": 2, "11:00": 1, "11:01": 2}}


@pytest.mark.parametrize(
    "text",
    [
        "Point,Installed,2024-04-15,2024-05-15\nP1,2023-11-01,0,-0.5\nP2,2023-11-02,0,0.25\n",
        "pid,easting,northing,20240415,20240515\nP1,4100,3200,0,-0.5\nP2,4200,3300,0,0.25\n",
        "CODE,VEL,D20240415,D20240515\nP1,-1.5,0,-0.5\nP2,0.5,0,0.25\n",
        "Levelling, pier 3\n\n;15.04.2024;15.05.2024\nP1;0;-0,5\nP2;0;0,25\n".replace(
            "\n;", "\nMark;"
        ),
        ",2024-04-15,2024-05-15\nP1,0,-0.5\nP2,0,0.25\n",
    ],
)
def test_dates_may_run_across_the_top(text):
    readings = read(text)
    assert times(readings) == ["2024-04-15 00:00:00", "2024-05-15 00:00:00"]
    assert values(readings) == {"P1": [0, -0.5], "P2": [0, 0.25]}


def test_rows_under_dates_may_need_two_columns_for_a_name():
    text = "Point,Axis,2024-04-15,2024-05-15\nP1,x,0,1\nP1,z,0,2\n"
    assert values(read(text)) == {"P1_x": [0, 1], "P1_z": [0, 2]}


def lvm(x_columns, *segments, mark="."):
    head = f"LabVIEW Measurement\t\nSeparator\tTab\nDecimal_Separator\t{mark}\n"
    head += f"X_Columns\t{x_columns}\nDate\t2024/05/20\nTime\t09:00:00\n***End_of_Header***\t\n"
    for clock, zero, rows in segments:
        head += (
            f"\t\nChannels\t1\t\nDate\t2024/05/20\t\nTime\t{clock}\t\nY_Unit_Label\tmm\t\n"
            f"X0\t{zero}\t\nDelta_X\t60\t\n***End_of_Header***\t\t\nX_Value\tjoint\tComment\n{rows}"
        )
    return head


@pytest.mark.parametrize(
    "text",
    [
        lvm("One", ("10:00:00", 0, "0\t1.5\n60\t2.5\n")),
        lvm("No", ("10:00:00,0000000000000000000", 0, "\t1,5\n\t2,5\n"), mark=","),
        lvm("One", ("10:00:00", 0, "0\t1.5\n"), ("10:01:00", 60, "60\t2.5\n")),
    ],
    ids=["one X column", "none", "two segments"],
)
def test_labview_counts_from_its_header(text):
    readings = read(text)
    assert (series(readings), readings.units) == (
        {"joint": {"10:00": 1.5, "10:01": 2.5}},
        {"joint": "mm"},
    )


def test_campbells_binary_format_is_named():
    with pytest.raises(InputError, match=r"binary format TOB1; convert it to TOA5"):
        read(b'"TOB1","east","CR6"\r\n"SECONDS","x"\r\n\x00\xc0\xff')


def test_each_file_gets_the_layout_of_its_pattern():
    site = site_of(
        'files = "EAST*"\nprefix = "east_"\ntimezone = "+02:00"',
        'files = ["west*"]\nprefix = "west_"',
        channels=("east_x", "west_x"),
    )
    files = [File(name, b"time,x\n2024-05-20 10:00,1\n") for name in ("east1.csv", "west1.csv")]
    assert series(read_readings(files, site)) == {"east_x": {"08:00": 1}, "west_x": {"10:00": 1}}


def test_without_a_pattern_a_layout_is_for_the_files_that_fit():
    site = site_of('time_columns = "logged"\ntimezone = "+02:00"', 'columns = ["time", "deck"]')
    texts = (
        "logged,joint\n2024-05-20 12:00,1\n",
        "2024-05-20 10:00,2\n",
        "time,joint\n2024-05-20 11:00,3\n",
    )
    assert series(read(*texts, site=site)) == {
        **{"joint": {"10:00": 1, "11:00": 3}, "deck": {"10:00": 2}}
    }


def test_a_sources_layout_is_not_for_another_sources_channels():
    channels = 'joint = { kind = "other", source = "s0" }', "deck"
    site = site_of('timezone = "+02:00"', channels=channels)
    texts = (f"time,{name}\n2024-05-20 12:00,1\n" for name in ("joint", "deck"))
    assert series(read(*texts, site=site)) == {"joint": {"10:00": 1}, "deck": {"12:00": 1}}


def test_what_convert_wrote_is_never_given_a_layout():
    site = site_of('decimal = "comma"\nprefix = "east_"')
    assert values(read("time,joint\n2024-05-20T10:00:00Z,1.500\n", site=site)) == {"joint": [1.5]}


def test_two_layouts_that_fit_alike_are_refused():
    with pytest.raises(InputError, match=r'sources "s0", "s1" all fit it.*files ='):
        read("time,joint,deck\n" + ROWS, site=site_of('timezone = "+01:00"', 'timezone = "UTC"'))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('time_format = "julian"', '"julian" is not one of date, clock'),
        ('time_columns = "a"\ntime_format = "date clock"', "one word for each of time_columns"),
        ('timezone = "Mars"', "unknown time zone"),
        ('id_column = "a"', "layout.id_column"),
    ],
)
def test_a_wrong_layout_is_refused_with_the_site_file(keys, message):
    with pytest.raises(InputError, match=message):
        site_of(keys)


def test_a_declared_column_that_is_absent_is_named():
    with pytest.raises(InputError, match='the layout names the column "node", but there are'):
        read("time,joint,deck\n" + ROWS, layout=Layout(id_columns="node"))
