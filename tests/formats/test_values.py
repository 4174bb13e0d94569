"""Cells with units, loggers' spellings, overflow codes, and cells that are garbled."""

from math import inf

import pytest

from formats.helpers import in_pieces, read, site_with, table_of, values
from spanwatch.common.errors import InputError


def column(*cells, heading="x"):
    return f"time;{heading}\n" + "".join(f"{1716199200 + n};{c}\n" for n, c in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "expected", "unit"),
    [
        (["3.5 mm", "-1.25 mm"], [3.5, -1.25], "mm"),
        (["21,5°C", "NaN", "0"], [21.5, None, 0], "°C"),
        (["55%", "56 %"], [55, 56], "%"),
        (["310 lux", "1e3 lux"], [310, 1000], "lux"),
        (["1.5", "1.#INF", "-1.#IND00", "1.#QNAN", "-∞"], [1.5, inf, None, None, -inf], None),
        (["+ 1.5", "- 2.5", "3.5-", "1.5D+02"], [1.5, -2.5, -3.5, 150], None),
        (["0.5", "<0.1", "> 100"], [0.5, 0.1, 100], None),
    ],
)
def test_spelt_numbers_are_read(cells, expected, unit):
    readings = read(column(*cells))
    assert (values(readings), readings.units.get("x")) == ({"x": expected}, unit)


def test_plain_and_formatted_columns_mix():
    readings = read('"Time","joint","deck"\n2024-05-20 10:00:00,3.5,19.5 °C\n')
    assert (values(readings), readings.units) == ({"joint": [3.5], "deck": [19.5]}, {"deck": "°C"})


def test_each_sensor_of_a_long_table_has_the_unit_of_its_own_cells():
    readings = read("time,sensor,value\n2024-05-20,joint,3.5 mm\n2024-05-20,deck,19 °C\n")
    assert readings.units == {"joint": "mm", "deck": "°C"}


@pytest.mark.parametrize(
    "text",
    [column("1.2 mm", "950 µm"), column("1.2 K", "1.3 K", "950"), column("2 cm", heading="x [mm]")],
)
def test_values_that_a_dashboard_has_scaled_are_refused(text):
    with pytest.raises(InputError, match="its values have different units"):
        read(text)


def test_true_and_false_are_numbers_in_a_sites_channel():
    assert values(read(column("TRUE", "off"), site=site_with("x"))) == {"x": [1, 0]}


def test_7999_is_an_overflow_only_from_a_campbell_logger():
    rows = '"2024-05-20 10:00:00",1.5\n"2024-05-20 11:00:00",7999\n'
    readings = read('"TOA5","a","CR6"\n"TIMESTAMP","x"\n"TS","mrad"\n"","Avg"\n' + rows)
    assert values(readings) == {"x": [1.5, inf]}
    assert 'line 6, column "x": read 1 value of 7999, the logger\'s code' in readings.notes[0]
    assert values(read("time,x\n" + rows)) == {"x": [1.5, 7999]}


ROWS = [f"2024-05-20 10:{n // 60:02}:{n % 60:02},{n}.5,{n}".encode() for n in range(1100)]


@pytest.mark.parametrize("row", [0, 700, 1099])
@pytest.mark.parametrize(
    ("old", "new", "lost"),
    [
        (b".5,", b'.5",', 1),
        (b".5,", b"..5,", 1),
        (b".5,", b'.5,"', 2),
        (b".5,", b"\xff\xfe,", 2),
        (b"2024-05", b"2024-15", 2),
        (b" 10:", b" 1#:", 2),
    ],
)
def test_one_garbled_cell_is_set_aside_with_its_line(row, old, new, lost):
    rows = [*ROWS[:row], ROWS[row].replace(old, new), *ROWS[row + 1 :]]
    with in_pieces(20_000):
        readings = read(b"\n".join([b"time,a,b", *rows, b""]))
    assert readings.frame.count().sum() == 2200 - lost
    assert readings.frame["a"].sum() == 605_000 - (row + 0.5)
    (note,) = readings.notes
    assert note.startswith(f"a.csv, line {row + 2}")
    assert "set aside 1" in note


def test_more_than_one_garbled_cell_in_a_hundred_is_an_error():
    with pytest.raises(InputError, match=r'line 2, column "x": "1\.\.5" is not a number'):
        read(column(*["1..5"] * 3, *["1.5"] * 200))


def test_one_impossible_date_does_not_hide_the_order_of_the_others():
    days = [f"{day:02}/05/2024 {hour:02}:00" for day in range(1, 21) for hour in range(10)]
    readings = read(table_of(*days, "45/05/2024 10:00"))
    assert (len(readings.frame), str(readings.frame.index[0].date())) == (200, "2024-05-01")
