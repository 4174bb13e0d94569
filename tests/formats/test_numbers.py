from math import inf

import pytest
from hypothesis import given
from hypothesis import strategies as st

from formats.helpers import read, site_with, values
from spanwatch.common.errors import InputError


def column(*cells, separator="\t"):
    rows = [f"{1706695200 + row}{separator}{cell}\n" for row, cell in enumerate(cells)]
    return f"time{separator}x\n" + "".join(rows)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["+1.5", "1.", ".5", "1E3", "−2", "１２"], [1.5, 1, 0.5, 1000, -2, 12]),
        (["1", "NAN", "", "n/a", "#DIV/0!", "-"], [1, None, None, None, None, None]),
        (["-9999", "-7999", "INF", "-inf"], [-9999, -7999, inf, -inf]),
        (["1,234", "0,5", "1,5e-3"], [1.234, 0.5, 0.0015]),
        (["1,234", "1,234.5"], [1234, 1234.5]),
        (["1.234", "1.234,5", "1 234,5"], [1234, 1234.5, 1234.5]),
        (["1'234.5", "2"], [1234.5, 2]),
    ],
)
def test_numbers_are_read_as_they_were_meant(cells, expected):
    readings = read(column(*cells))
    assert values(readings) == {"x": expected}
    assert readings.notes == []


@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=5), st.sampled_from(".,"))
def test_any_number_survives_either_decimal_mark(numbers, mark):
    cells = [repr(number).replace(".", mark) for number in numbers]
    assert values(read(column(*cells, separator=";"))) == {"x": numbers}


def test_a_comma_that_may_mark_thousands_is_never_guessed_silently():
    with pytest.raises(InputError, match=r'line 3, column "x": the comma in "1,234".*--decimal'):
        read(column("12", "1,234"))
    assert values(read(column("1,234"), decimal="point")) == {"x": [1234]}
    assert read(column("1,234", separator=";")).notes == [
        'a.csv, line 2, column "x": "1,234" was read with a decimal comma; --decimal changes that.'
    ]


def test_mixed_decimal_marks_are_refused():
    with pytest.raises(InputError, match=r'line 4.*"3,5" is not a number with a decimal point'):
        read(column("1.5", "2.5", "3,5"))


def test_a_loggers_word_for_no_value_is_missing_and_reported():
    readings = read(column("OVER", "OVER"), site=site_with("x"))
    assert values(readings) == {"x": [None, None]}
    assert readings.notes == ['a.csv, line 2, column "x": read 2 words such as "OVER" as missing.']


def test_a_column_of_remarks_is_left_out_and_reported():
    readings = read("time,x,remark\n2024-01-31,1,lane 2 closed\n")
    assert values(readings) == {"x": [1]}
    assert readings.notes == ['a.csv, column "remark": left out, as it holds no numbers.']


def test_a_point_that_is_taken_for_thousands_is_reported():
    readings = read("time;cars;deck\n2024-01-31;1.234;20,5\n")
    assert values(readings) == {"cars": [1234], "deck": [20.5]}
    assert readings.notes == [
        'a.csv, line 2, column "cars": the mark in "1.234" was read as thousands.'
    ]
