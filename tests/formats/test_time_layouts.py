"""Times whose parts, order or zone stand in other columns, in headings or in the lines above."""

import pytest

from formats.helpers import in_pieces, read, table_of, times, values
from spanwatch.common.errors import InputError
from spanwatch.site.layout import Layout


@pytest.mark.parametrize(
    "stamp",
    [
        *("2024/5/20 下午 01:30:00", "2024年5月20日 13:30", "2024年5月20日(月) 午後1時30分"),
        *("2024. 5. 20. 오후 1:30:00", "20/05/2024 01:30:00 p.\N{NO-BREAK SPACE}m."),
        *("20.05.2024 1:30:00 odp.", "20/05/2024 13.30.00", "20/05/2024 13h30", "20.5.2024 13.30"),
        *("2024-05-20 13:30:00:000", "20240520:1330", "20240520T133000Z", "20240520_133000"),
        *("2024-05-20_13-30-00", "2024/05/20 1330 UTC", "20.05.2024 um 13:30 Uhr"),
        *("Mon May 20 13:30:00 2024", "20/May/2024:15:30:00 +0200", "13:30:00 20/05/2024"),
        *("20 de mayo de 2024 13:30", "May 20th, 2024 at 1:30 PM", "20 мая 2024 г. 13:30"),
        *("Mon May 20 2024 15:30:00 GMT+0200 (Central European Summer Time)", "2024-5-20 13:30:0"),
        *("2024-05-20T15:30:00+02:00[Europe/Zurich]", "20240520133000000", "20240520 13:30"),
    ],
)
def test_local_spellings_give_the_same_instant(stamp):
    assert times(read(table_of(stamp))) == ["2024-05-20 13:30:00"]


# Headings, and two rows that stand for 00:30 and 13:30 UTC on 6 May 2024.
SPLIT = [
    ("Date,Time,AM/PM", "2024-05-06,12:30,AM", "2024-05-06,1:30,PM"),
    ("Date,Hour,Minute,half", "2024-05-06,12,30,am", "2024-05-06,1,30,pm"),
    ("Date,HHMM", "2024-05-06,30", "2024-05-06,1330"),
    ("Date,Time", "2024-05-06,0030", "2024-05-06,1330"),
    ("Date,Time", "20240506,3000", "20240506,133000"),
    ("Date,Hour", "2024-05-06,0.5", "2024-05-06,13.5"),
    ("Date,Time", "2024-05-06,0.0208333333333", "2024-05-06,0.5625"),
    ("Data,Ora", "2024-05-06,00.30.00", "2024-05-06,13.30.00"),
    ("Data,Hora (UTC)", "2024/05/06,0030 UTC", "2024/05/06,1330 UTC"),
    ("Date,Time", "2024-05-06,12:30:00 dop.", "2024-05-06,01:30:00 odp."),
    ("Date,Time", "2024-05-06,1899-12-30 00:30:00", "2024-05-06,1899-12-30 13:30:00"),
    ("Year,DOY,HHMM", "2024,127,30", "2024,127,1330"),
    ("Year,Day,Hour_Minute", "2024,127,30", "2024,127,1330"),
    ("Year,Month,Day,Time", "2024,May,6,00:30", "2024,May,6,13:30"),
    ("# STN,YYYYMMDD,HH,MM", "7,20240506,0,30", "7,20240506,13,30"),
    ("STATIONS_ID,MESS_DATUM", "44,202405060030", "44,202405061330"),
    ("sample_time", "1714955400", "1715002200"),
    ("Date (MM/DD/YYYY),Time", "05/06/2024,00:30", "05/06/2024,13:30"),
    ("Zeit [TT.MM.JJ hh:mm]", "06.05.24 00:30", "06.05.24 13:30"),
    ("Time (UTC + 2)", "2024-05-06 02:30", "2024-05-06 15:30"),
    ("Time (UTC+5.5)", "2024-05-06 06:00", "2024-05-06 19:00"),
    ("Time (UTC+5:45)", "2024-05-06 06:15", "2024-05-06 19:15"),
    ("Time (-03:00)", "2024-05-05 21:30", "2024-05-06 10:30"),
    ("Timestamp (America/Denver)", "2024-05-05 18:30", "2024-05-06 07:30"),
    ("LocalDateTime,UTCOffset", "2024-05-05 17:30,-7", "2024-05-06 07:30,-6"),
    ("time,utc_offset_minutes", "2024-05-06 06:00,330", "2024-05-06 19:00,330"),
    ("time,timezone", "2024-05-06 02:30,Europe/Zurich", "2024-05-06 22:30,Asia/Tokyo"),
    ("time,shift", "2024-05-06 02:30,+02:00", "2024-05-06 15:30,+02:00"),
    (
        "DateTime,TimeOffset,DateTimeUTC",
        "2024-05-05 19:30,-5:00,2024-05-06 00:30",
        "2024-05-06 08:30,-5:00,2024-05-06 13:30",
    ),
    ("received,measured", "2024-05-07 09:00,2024-05-06 00:30", "2024-05-07 09:00,2024-05-06 13:30"),
    ("Time zone: UTC+02:00\ntime", "2024-05-06 02:30", "2024-05-06 15:30"),
    ("# Timezone,Europe/Zurich\ntime", "2024-05-06 02:30", "2024-05-06 15:30"),
    ("All times are in GMT-3\ntime", "2024-05-05 21:30", "2024-05-06 10:30"),
    ("lat,lon,utc_offset_seconds\n47,8,7200\n\ntime", "2024-05-06T02:30", "2024-05-06T15:30"),
    ("Date format: MM/DD/YYYY\ntime", "05/06/2024 00:30", "05/06/2024 13:30"),
    ("Date: 2024-05-06\nTime", "00:30:00", "13:30:00"),
    ("Start: 2024-05-05 23:00\nTime", "00:30:00", "13:30:00"),
    ("Start time,2024-05-06 00:30:00\nTime (s)", "0", "46800"),
    ("Start date: 2024-05-06\nStart time: 00:00\nElapsed [min]", "30", "810"),
    ("hours since 2024-05-06 00:00", "0.5", "13.5"),
]


@pytest.mark.parametrize(("headings", "first", "second"), SPLIT)
def test_every_part_of_a_time_is_used(headings, first, second):
    readings = read(f"{headings},gap\n{first},1.5\n{second},2.5\n")
    assert times(readings) == ["2024-05-06 00:30:00", "2024-05-06 13:30:00"]
    assert values(readings) == {"gap": [1.5, 2.5]}


def test_a_column_of_milliseconds_keeps_the_peak():
    readings = read("Date,Time,ms,x\n2024/05/06,10:00:00,0,1\n2024/05/06,10:00:00,250,90\n")
    assert times(readings) == ["2024-05-06 10:00:00", "2024-05-06 10:00:00.250000"]
    assert values(readings) == {"x": [1, 90]}


@pytest.mark.parametrize("stamps", [("2024052023", "2024052024"), ("202405202300", "202405202400")])
def test_a_compact_time_may_end_the_day_at_hour_24(stamps):
    assert times(read(table_of(*stamps))) == ["2024-05-20 23:00:00", "2024-05-21 00:00:00"]


def test_a_heading_with_a_spaced_offset_agrees_with_the_option():
    assert times(read("Time (UTC + 1),x\n2024-05-06 10:00,1\n", timezone="+01:00")) == [
        "2024-05-06 09:00:00"
    ]


def test_undated_rows_pass_midnight_in_any_piece():
    rows = "".join(f"{n // 6 % 24:02}:{n % 6}0,{n}\n" for n in range(900))
    with in_pieces(500):
        readings = read("Date: 2024-05-06\nTime,x\n" + rows)
    assert (times(readings)[-1], values(readings)) == ("2024-05-12 05:50:00", {"x": [*range(900)]})


@pytest.mark.parametrize(
    ("text", "message", "keys", "first"),
    [
        (
            "time,x\n2405061000,1\n",
            "may be a date or Unix time.*time_format=%y%m%d%H%M",
            {"time_format": "%y%m%d%H%M"},
            "2024-05-06 10:00:00",
        ),
        (
            table_of("1905061000", "1905061100", "1905061200"),
            "may be a date or Unix time",
            {"time_format": "unix"},
            "2030-05-15 07:36:40",
        ),
        (
            "time a,time b,x\n2024-05-06 10:00,2024-05-06 12:00,1\n",
            "hold different times.*time_columns=time b",
            {"time_columns": "time b"},
            "2024-05-06 12:00:00",
        ),
        (
            "Date,Time,x\n2024-05-06,10,1\n2024-05-06,20,1\n",
            "cannot tell what time of day.*time_format",
            {"time_columns": ("Date", "Time"), "time_format": "date hhmm"},
            "2024-05-06 00:10:00",
        ),
        (
            "Time (s),x\n30000,1\n",
            "no line above gives their start.*start=",
            {"start": "2024-05-06T10:00"},
            "2024-05-06 18:20:00",
        ),
        (
            "Time zone: Eastern\ntime,x\n2024-05-06 10:00,1\n",
            'cannot tell which zone "Eastern" means.*--timezone',
            {"timezone": "America/New_York"},
            "2024-05-06 14:00:00",
        ),
        (
            "time,offset,x\n2024-05-06 10:00,-5,1\n",
            "may be the offset from UTC.*zone_column=offset",
            {"zone_column": "offset"},
            "2024-05-06 15:00:00",
        ),
        (
            "time,DST,x\n2024-05-06 10:00,1,1\n",
            "marks summer time.*--timezone",
            {"timezone": "Europe/London"},
            "2024-05-06 09:00:00",
        ),
    ],
)
def test_a_time_in_doubt_stops_until_the_layout_settles_it(text, message, keys, first):
    with pytest.raises(InputError, match=message):
        read(text)
    assert times(read(text, layout=Layout(**keys)))[0] == first


def test_a_declared_layout_may_not_leave_a_clock_unused():
    with pytest.raises(InputError, match=r'column "Time": it may hold part of the time'):
        read("Date,Time,x\n2024-05-06,10:00,1\n", layout=Layout(time_columns="Date"))


def test_a_clock_in_other_digits_is_set_aside():
    found = read("Date,Time,x\n2024-05-06,00:30,1\n2024-05-06,\N{ARABIC-INDIC DIGIT THREE},2\n")
    assert times(found) == ["2024-05-06 00:30:00"]
    assert "set aside 1 row with no time" in found.notes[0]
