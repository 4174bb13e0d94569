import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from formats.helpers import read
from spanwatch.formats.plain_csv import csv_chunks


def written(frame):
    return b"".join(chunk for _, chunk in csv_chunks(frame))


def test_a_name_never_becomes_a_formula_and_reads_back_as_it_was():
    frame = read('time,=1+1,"a,b"\n2024-01-31 10:00:00.5,-1,\n').frame
    assert written(frame) == b'time,\'=1+1,"a,b"\n2024-01-31T10:00:00.500Z,-1,\n'
    assert list(read(written(frame)).frame) == ["=1+1", "a,b"]


@given(st.lists(st.floats(), min_size=1, max_size=20), st.sampled_from(["1us", "50ms", "7D"]))
def test_written_readings_read_back_exactly(numbers, step):
    index = pd.date_range("2024-01-31", periods=len(numbers), freq=step, tz="UTC", unit="us")
    frame = pd.DataFrame({"x": numbers}, index)
    assert read(written(frame)).frame.equals(frame)
