"""Several sensors in one table or set of files are never merged."""

import io

import pytest
from openpyxl import Workbook

from formats.helpers import in_pieces, read, series, site_with, values
from spanwatch.common.errors import InputError
from spanwatch.site.layout import Layout

EAST, WEST = {"10:00": 0.5, "11:00": 0.6}, {"10:00": 7.1, "11:00": 7.2}
LATER = {"10:05": 7.1, "11:05": 7.2}


def long_table(heading, east="east", west="west", minute="00", more=""):
    rows = [("10:00", east, 0.5), (f"10:{minute}", west, 7.1)]
    rows += [("11:00", east, 0.6), (f"11:{minute}", west, 7.2)]
    lines = (f"2024-05-20 {clock},{label},{more}{value}\n" for clock, label, value in rows)
    return f"time,{heading}\n" + "".join(lines)


def toa5(station, serial, rows, day=20):
    lines = (f'"2024-05-{day} {clock}:00",1,{value}\n' for clock, value in rows.items())
    return (
        f'"TOA5","{station}","CR6","{serial}","OS","CPU:a.cr6","9","slow"\n'
        '"TIMESTAMP","RECORD","tilt"\n"TS","RN","mrad"\n"","","Avg"\n' + "".join(lines)
    )


def plain(rows, above="", day=20):
    lines = (f"2024-05-{day} {clock},{value}\n" for clock, value in rows.items())
    return f"{above}time,tilt\n" + "".join(lines)


def workbook(**sheets):
    book, saved = Workbook(), io.BytesIO()
    for title, text in sheets.items():
        sheet = book.create_sheet(title)
        for line in text.splitlines():
            sheet.append(line.split(","))
    book.save(saved)
    return saved.getvalue()


@pytest.mark.parametrize(
    "heading", ["node", "Station Name", "devEUI", "Messstelle", "测点编号", "sensor", "Pfeiler"]
)
def test_a_column_tells_apart_sensors_that_share_their_times(heading):
    assert series(read(long_table(f"{heading},tilt"))) == {"east_tilt": EAST, "west_tilt": WEST}


@pytest.mark.parametrize("heading", ["location", "logger_id", "Pfeiler"])
def test_a_column_tells_apart_sensors_that_take_turns(heading):
    readings = read(long_table(f"{heading},tilt", minute="05"))
    assert series(readings) == {"east_tilt": EAST, "west_tilt": LATER}


@pytest.mark.parametrize("heading", ["node", "STATIONS_ID", "depth (m)", "Geber-Nr."])
def test_sensors_may_be_numbered(heading):
    assert series(read(long_table(f"{heading},tilt", 1, 2))) == {"1_tilt": EAST, "2_tilt": WEST}


def test_a_station_and_a_parameter_both_name_the_channel():
    readings = read(long_table("station,parameter,value", minute="05", more="tilt,"))
    assert series(readings) == {"east_tilt": EAST, "west_tilt": LATER}


def test_influxdb_1_starts_each_series_with_its_headings():
    text = (
        "name,tags,time,value\ntilt,side=east,1716199200000000000,0.5\n"
        "name,tags,time,value\ntilt,side=west,1716199500000000000,7.1\n"
    )
    assert series(read(text)) == {"east_tilt": {"10:00": 0.5}, "west_tilt": {"10:05": 7.1}}


def test_influxdb_2_names_its_values_by_field_and_tags():
    period = "2024-05-20T00:00:00Z,2024-05-21T00:00:00Z"
    text = (
        "#group,false,false,true,true,false,false,true,true,true\n#default,_result,,,,,,,,\n"
        ",result,table,_start,_stop,_time,_value,_field,_measurement,side\n"
        f",,0,{period},2024-05-20T10:00:00Z,0.5,tilt,piers,east\n"
        f",,1,{period},2024-05-20T10:00:00Z,19,temp,piers,east\n"
        f",,2,{period},2024-05-20T10:00:00Z,7.1,tilt,piers,west\n"
        f",,3,{period},2024-05-20T10:00:00Z,21,temp,piers,west\n"
    )
    assert values(read(text)) == {
        **{"east_tilt": [0.5], "east_temp": [19], "west_tilt": [7.1], "west_temp": [21]}
    }


APART = {
    "Campbell stations": [toa5("east", 1, EAST), toa5("west", 2, LATER)],
    "Campbell stations in one file": [toa5("east", 1, EAST) + toa5("west", 2, LATER)],
    "a line above": [plain(EAST, "Station: east\n"), plain(LATER, "Station: west\n")],
    "serial numbers": [plain(EAST, "Serial No.,east\n"), plain(LATER, "Serial No.,west\n")],
    "titles in one file": [plain(EAST, "east\n") + plain(LATER, "\nwest\n")],
    "sheets": [workbook(east=plain(EAST), west=plain(LATER))],
    "a column in each file": [
        plain(rows).replace("time,", "time,site,").replace(":00,", f":00,{name},")
        .replace(":05,", f":05,{name},")
        for name, rows in [("east", EAST), ("west", LATER)]
    ],
}  # fmt: skip


@pytest.mark.parametrize("form", APART)
def test_sensors_of_the_same_name_get_a_channel_each(form):
    expected = {"east_tilt": EAST, "west_tilt": LATER}
    assert series(read(*APART[form])) == expected
    assert series(read(*APART[form], site=site_with(*expected))) == expected


@pytest.mark.parametrize("contents", [*APART.values(), [long_table("node,tilt")]])
def test_one_channel_of_a_site_never_takes_two_sensors_unless_told(contents):
    with pytest.raises(InputError, match=r'"east", "west" each have a "tilt".*"east_tilt"'):
        read(*contents, site=site_with("tilt"))
    assert list(read(*contents, site=site_with("tilt"), layout=Layout(id_columns=())).frame) == [
        "tilt"
    ]


def test_a_station_that_comes_alone_finds_its_channel():
    site = site_with("east_tilt", "west_tilt")
    assert values(read("time,node,tilt\n2024-05-20,west,7\n", site=site)) == {"west_tilt": [7]}
    alone = "time,node,tilt\n2024-05-20 12:00,west,7.3\n"
    assert series(read(long_table("node,tilt"), alone))["west_tilt"] == WEST | {"12:00": 7.3}


@pytest.mark.parametrize(
    "contents",
    [
        [workbook(May=plain(EAST), More=plain(WEST, day=21))],
        [
            workbook(
                raw=plain(EAST) + "2024-05-21 10:00,7.1\n2024-05-21 11:00,7.2\n", copy=plain(EAST)
            )
        ],
        [toa5("east", 1, EAST), toa5("east", 2, WEST, day=21)],
    ],
    ids=["a sheet for each period", "a copied sheet", "a replaced logger"],
)
def test_one_sensor_stays_one_channel(contents):
    assert values(read(*contents)) == {"tilt": [0.5, 0.6, 7.1, 7.2]}


def test_stations_stay_apart_even_if_they_never_overlap():
    readings = read(toa5("east", 1, EAST), toa5("west", 2, WEST, day=21))
    assert list(readings.frame) == ["east_tilt", "west_tilt"]
    assert readings.notes == [
        '"east", "west" have channels of the same name, which were kept apart.'
    ]


def test_a_site_may_name_its_channels_after_the_sensors_alone():
    site = site_with("east", "west")
    assert series(read(long_table("sensor,tilt"), site=site)) == {"east": EAST, "west": WEST}
    text = "time,station,sensor,value\n2024-05-20,A,east,1\n2024-05-20,B,west,2\n"
    assert values(read(text, site=site)) == {"east": [1], "west": [2]}


def test_a_sensor_that_first_comes_in_a_later_piece_is_kept_apart():
    rows = [f"{1716199200 + n},{name},{n}\n" for name in ("east", "west") for n in range(400)]
    with in_pieces(2000):
        readings = read("time,Pfeiler,tilt\n" + "".join(rows))
    assert values(readings) == {"east_tilt": [*range(400)], "west_tilt": [*range(400)]}


@pytest.mark.parametrize(
    "text",
    [
        long_table("k,tilt", 1, 2),
        long_table("k,tilt", minute="05").replace("7.", "0."),
    ],
    ids=["numbers that recur", "words that take turns"],
)
def test_mixed_evidence_stops_and_names_the_setting(text):
    with pytest.raises(InputError, match=r'column "k".*may tell sensors apart.*id_columns=k'):
        read(text)
    assert len(read(text, layout=Layout(id_columns="k")).frame.columns) == 2
    assert list(read(text, layout=Layout(ignore="k")).frame) == ["tilt"]


@pytest.mark.parametrize(
    ("heading", "cells"),
    [("status", "run idle run idle"), ("check", "OK BAD OK BAD"), ("id", "a1 b7 c3 d9")],
)
def test_flags_and_row_ids_name_no_sensor(heading, cells):
    rows = (f"2024-05-2{n},{cell},{9 * (n % 2)}\n" for n, cell in enumerate(cells.split()))
    assert values(read(f"time,{heading},value\n" + "".join(rows))) == {"value": [0, 9, 0, 9]}


def test_a_measurement_that_is_headed_sensor_stays_one():
    text = "time,sensor,temp\n2024-05-20,512,9\n2024-05-21,530,8\n2024-05-22,512,7\n"
    assert values(read(text)) == {"sensor": [512, 530, 512], "temp": [9, 8, 7]}


def test_a_station_line_among_the_rows_stops_the_reading():
    text = plain(EAST, "Station: east\n") + "Station: west\n2024-05-20 10:05,7.1\n"
    with pytest.raises(InputError, match='line 5: "Station: west" may name another sensor'):
        read(text)
