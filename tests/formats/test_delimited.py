from contextlib import suppress

import pytest
from hypothesis import given, settings

from formats.helpers import damaged, read, times, values
from spanwatch.common.errors import InputError

PLAIN = "time,joint,deck\n2024-01-31 10:00,1.5,-2\n2024-01-31 10:10,,3.25\n"
ROWS = PLAIN.partition("\n")[2]
TOA5 = (
    '"TOA5","pier","CR6","1","OS","CPU:p.cr6","2","slow"\n"TIMESTAMP","RECORD","joint","deck"\n'
    '"TS","RN","mm","Deg C"\n"","","Avg","Avg"\n'
    '"2024-01-31 10:00:00",7,1.5,-2\n"2024-01-31 10:10:00",8,"NAN",3.25\n'
)
SAME_READINGS = {
    "tabs": PLAIN.replace(",", "\t"),
    "bars": PLAIN.replace(",", "|"),
    "decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": PLAIN.replace("1.5", '"1,5"').replace("3.25", '"3,25"'),
    "Windows": "\ufeff" + PLAIN.replace("\n", "\r\n"),
    "old Mac": PLAIN.replace("\n", "\r"),
    "no final line end": PLAIN.rstrip(),
    "spaces": PLAIN.replace(",", " , "),
    "separator hint": "sep=,\n" + PLAIN,
    "title": "Pier 3, north\nExported,2024-02-01\nSerial,1234\nTime zone,local\n\n" + PLAIN,
    "padded title": "Pier 3,,\nFrom,2024-01-31,\nTo,2024-02-01,\n,,\n" + PLAIN,
    "group names": ",Movement,Weather\n" + PLAIN,
    "units": "time,joint,deck\n,[mm],(°C)\n" + ROWS,
    "units in headings": "time,joint [mm],deck (°C)\n" + ROWS,
    "units under an unusual heading": "when,joint,deck\nlocal,mm,°C\n" + ROWS,
    "wrapped cells": 'time,"joint\n[mm]","deck\n(°C)",remark\n'
    '2024-01-31 10:00,1.5,-2,"lane\nclosed"\n2024-01-31 10:10,,3.25,\n',
    "unnamed times": ",joint,deck\n" + ROWS,
    "empty rows": PLAIN.replace("\n", "\n\n  \n,,\n"),
    "trailing separators": PLAIN.replace("\n", ",\n"),
    "trailing separators in the data": "time,joint,deck\n" + ROWS.replace("\n", ",\n"),
    "totals": PLAIN + "Total,1.5,1.25\nEnd of export\n",
    "half a line": PLAIN + "2024-01-31 10:20,1.",
    "row numbers": ",time,joint,deck\n0,2024-01-31 10:00,1.5,-2\n1,2024-01-31 10:10,,3.25\n",
    "date and time": PLAIN.replace("time", "Date,Time").replace(" ", ","),
    "Unix time last": "joint,deck,timestamp\n1.5,-2,1706695200\n,3.25,1706695800\n",
    "newest first": "time,joint,deck\n2024-01-31 10:10,,3.25\n2024-01-31 10:00,1.5,-2\n",
    "columns that move": "time,joint,deck\n2024-01-31 10:00,1.5,-2\n"
    "deck,time\n3.25,2024-01-31 10:10\n",
    "a clock for each channel": "time 1,joint,time 2,deck\n"
    "2024-01-31 10:00,1.5,2024-01-31 10:10,3.25\n,,2024-01-31 10:00,-2\n",
    "long": "time,sensor,value,unit,flag\n2024-01-31 10:00,joint,1.5,mm,ok\n"
    "2024-01-31 10:00,deck,-2,°C,ok\n2024-01-31 10:10,deck,3.25,°C,ok\n",
    "long with an unusual key": "time,where,value\n2024-01-31 10:00,joint,1.5\n"
    "2024-01-31 10:00,deck,-2\n2024-01-31 10:10,deck,3.25\n",
    "single spaces": "time joint deck\n2024-01-31T10:00 1.5 -2\n2024-01-31T10:10 NaN 3.25\n",
    "lined up with spaces": "Pier 3, north\n# Date Time         joint [mm]  deck\n"
    "31.01.2024 10:00:00   1,5      -2\n31.01.2024 10:10:00   NAN    3,25  \n",
    "spaces and quotes": '"time" "joint" "deck"\n"2024-01-31 10:00" 1.5 -2\n'
    '"2024-01-31 10:10" NA 3.25\n',
    "calendar columns": "Year,Month,Day,Hour,Min,Sec,joint,deck\n2024,1,31,10,0,0,1.5,-2\n"
    "2024,1,31,10,10,0,,3.25\nTotal,2,62,20,10,0,1.5,1.25\n",
    "calendar columns in any order": "minute;hour;day;month;year;joint;deck\n0;10;31;1;24;1,5;-2\n"
    "10;10;31;1;24;;3,25\n",
    "a buoy's calendar columns": "#YY  MM DD hh mm joint deck\n2024 01 31 10 00  1.5   -2\n"
    "2024 01 31 10 10  NaN 3.25\n",
    "calendar columns and a clock": "year,month,day,time,joint,deck\n2024,1,31,10:00,1.5,-2\n"
    "2024,1,31,10:10,,3.25\n",
    "date, hour and minute": "date,hour,minute,joint,deck\n2024-01-31,10,0,1.5,-2\n"
    "2024-01-31,10,10,,3.25\n",
    "a column of zones": "time,tz,joint,deck\n2024-01-31 05:00,EST,1.5,-2\n"
    "2024-01-31 06:10,EDT,,3.25\n",
    "TOA5": TOA5,
    "TOA5 still being written": TOA5 + '"2024-01-31 10:20:00",9,1.5,3',
    "TOA5 twice": TOA5 + TOA5,
}


@pytest.mark.parametrize("text", SAME_READINGS.values(), ids=SAME_READINGS)
def test_how_a_table_was_saved_does_not_change_its_readings(text):
    readings = read(text)
    assert times(readings) == ["2024-01-31 10:00:00", "2024-01-31 10:10:00"]
    assert values(readings) == {"joint": [1.5, None], "deck": [-2, 3.25]}


@pytest.mark.parametrize("form", ["units", "units in headings", "long"])
def test_units_are_found(form):
    assert read(SAME_READINGS[form]).units == {"joint": "mm", "deck": "°C"}


def test_a_clean_file_gives_floats_on_a_utc_index_and_no_notes():
    readings = read(PLAIN)
    assert (readings.frame.index.name, str(readings.frame.index.tz)) == ("time", "UTC")
    assert list(readings.frame.dtypes) == ["float64", "float64"]
    assert readings.notes == []


def test_a_long_table_of_several_quantities_gives_a_channel_for_each():
    text = "time,sensor,tilt,temp\n2024-01-31,1,0.5,20\n2024-01-31,2,0.75,21\n"
    assert values(read(text)) == {"1_tilt": [0.5], "1_temp": [20], "2_tilt": [0.75], "2_temp": [21]}


def test_an_accent_is_one_letter_however_it_was_typed():
    text = "time,sensor,value\n2024-01-30,culée,1\n2024-01-31,cule\u0301e,2\n"
    assert values(read(text)) == {"culée": [1, 2]}


def test_min_is_a_minute_only_next_to_the_hour():
    readings = read("date,hour,mean,min\n2024-01-31,9,5,2\n")
    assert (times(readings), list(readings.frame)) == (["2024-01-31 09:00:00"], ["mean", "min"])


def test_fast_readings_that_start_at_midnight_are_not_taken_for_bare_dates():
    readings = read("time,hour,x\n2024-01-31 00:00:00,7,1\n2024-01-31 00:00:00.5,7,2\n")
    assert times(readings) == ["2024-01-31 00:00:00", "2024-01-31 00:00:00.500000"]


def test_channels_may_be_numbered():
    assert values(read("time,1,2\n2024-01-31,5,6\n")) == {"1": [5], "2": [6]}


def test_a_line_broken_by_a_power_cut_is_set_aside_and_reported():
    rows = [f"{1706695200 + row},{row},0\n" for row in range(200)]
    rows[50] = "1706695250,5\n"
    readings = read("time,a,b\n" + "".join(rows))
    assert len(readings.frame) == 199
    assert readings.notes == [
        'a.csv, line 52: set aside 1 line without the table\'s 3 fields, such as "1706695250,5".'
    ]


def test_a_date_without_its_clock_time_is_not_taken_for_midnight():
    readings = read("date,time,x\n2024-01-31,10:00,1\n2024-01-31,,2\n")
    assert values(readings) == {"x": [1]}
    assert readings.notes == ["a.csv, line 3: set aside 1 row with no time."]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "a.csv: found no readings"),
        ("time,joint\n", "a.csv: found no readings"),
        ("time,x\n2024-01-31,calm\n", 'column "x": left out, as it holds no numbers'),
        ("Dear colleague\n", "a.csv: found no rows with a time and readings"),
        (ROWS, "line 1: the data needs a row of column names"),
        ("joint,deck\n1,2\n", 'none of the columns "joint", "deck" holds dates'),
        ("time,x\n0.0,1\n0.1,2\n", 'line 2, column "time": "0.0" is not a date or a Unix time'),
        ("time,x\n2024-01-31,1,5\n", "line 2: the row has 3 fields, but there are 2 headings"),
        (PLAIN.replace(",-2", ""), "line 2: the row has 2 fields, but the table has 3 columns"),
        (PLAIN.replace("1.5", '"1.5'), "line 2: a quotation mark is not closed"),
        (
            "Title\n\n" + PLAIN + "\nend\n2024-01-31 10:20,1..2,0\n",
            'line 8, column "joint": "1..2"',
        ),
        (PLAIN.replace("deck", "°").encode("cp1252"), "line 1: this is not UTF-8 text"),
        ('time,"x\n[mm]"\n2024-01-30,1\n2024-01-31,1..2\n', 'line 4, column "x [mm]": "1..2"'),
        ("x" * 1_000_001, "line 1: longer than 1,000,000 characters"),
        ("time" + ",x" * 6000 + "\n", "6,001 columns are more than the limit of 5,010"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_is_refused_with_its_place_and_cause(text, message):
    with pytest.raises(InputError) as refusal:
        read(text)
    assert message in str(refusal.value)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_read_when_it_is_named(encoding):
    content = PLAIN.replace("deck", "Brücke").encode(encoding)
    assert list(read(content, encoding=encoding).frame) == ["joint", "Brücke"]


@settings(max_examples=200)
@given(damaged(list(SAME_READINGS.values())))
def test_a_damaged_file_is_read_or_refused_but_never_crashes(text):
    with suppress(InputError):
        index = read(text, timezone="Europe/Zurich").frame.index
        assert index.is_unique
        assert index.is_monotonic_increasing


def test_a_long_table_reports_the_columns_beside_its_values():
    readings = read("time,sensor,value,unit,temperature\n2024-01-31,joint,1,mm,20\n")
    assert readings.notes == [
        'a.csv, column "temperature": left out, as each row gives one channel one value.'
    ]


def test_a_byte_order_mark_is_no_part_of_a_name_when_utf_8_is_named():
    assert list(read("\ufeffjoint,time\n1,2024-01-31\n", encoding="utf-8").frame) == ["joint"]
