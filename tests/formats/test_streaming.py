"""A file that is read in many pieces gives what it gives when it is read in one."""

import gzip
import json
import os
import threading
import tracemalloc
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from formats.helpers import in_pieces, read, site_with, tdms
from spanwatch.common.errors import InputError
from spanwatch.formats import File, files, read_readings, shelf, stream_readings

ROWS = 900
# Through the night on which London's clocks go back.
TIMES = pd.date_range("2024-10-26 12:00", periods=ROWS, freq="min", tz="UTC", unit="us")
LOCAL = TIMES.tz_convert("Europe/London").tz_localize(None)
DAYS = pd.date_range("2024-03-01", periods=ROWS, freq="20min")  # the 13th comes in row 864


def lines(heading, row, times=LOCAL):
    return heading + "\n" + "".join(row(n, time) + "\n" for n, time in enumerate(times))


def with_line(text, number, line):
    rows = text.split("\n")
    return "\n".join([*rows[: number - 1], line, *rows[number - 1 :]])


PLAIN = lines("time,a,b", lambda n, t: f"{t},{n}.5,{-n}")
FRAME = pd.DataFrame({"a": np.arange(ROWS) + 0.5, "b": -np.arange(ROWS)}, TIMES)
WAVEFORM = {"wf_start_time": np.datetime64("2024-01-31", "us"), "wf_increment": 0.1}
FILES = {
    "the autumn hour": PLAIN,
    "newest first": "time,a,b\n" + "".join(PLAIN.splitlines(keepends=True)[:0:-1]),
    "shuffled": FRAME.sample(frac=1, random_state=0).to_csv(),
    "a day above 12 only at the end": lines("time,a", lambda n, t: f"{t:%m/%d/%Y %H:%M},{n}", DAYS),
    "dots and no day above 12": lines("time;a", lambda n, t: f"{t:%d.%m.%Y %H:%M};{n}", DAYS[:800]),
    "short years": lines("time,a", lambda n, t: f"{t:%y/%m/%d %H:%M},{n}", DAYS),
    "a decimal comma only at the end": lines(
        "time\ta", lambda n, t: f"{t}\t{'1.234' if n < 850 else '2,5'}"
    ),
    "date and clock": lines("date,time,a", lambda n, t: f"{t:%d %b %Y},{t:%H:%M},{n}"),
    "calendar columns": lines(
        "year month day hour minute a", lambda n, t: f"{t:%Y %m %d %H %M} {n}"
    ),
    "a reset Unix clock": lines(
        "time,a", lambda n, t: f"{30_000 + n if n > 800 else int(t.timestamp())},{n}", TIMES
    ),
    "words for no value": lines("time,a,b", lambda n, t: f"{t},{n},{'OVER' if n % 99 else 1}"),
    "a late remark": lines("time,a,remark", lambda n, t: f"{t},{n},{'x' * (n == 700)}"),
    "wrapped remarks": lines("time,a,remark", lambda n, t: f'{t},{n},"lane\nwas\nclosed"'),
    "broken lines": with_line(with_line(PLAIN, 300, f"{LOCAL[0]},5"), 700, f"{LOCAL[1]},6"),
    "totals": PLAIN + "Total,1,2\n",
    "strays": with_line(with_line(PLAIN, 300, "2073-01-01,5,5"), 700, "1990-01-01,6,6"),
    "new headings": PLAIN + lines("c,time,a", lambda n, t: f"{n},{t},7", DAYS),
    "an overlap": PLAIN + PLAIN.replace(".5", ".25"),
    "long": lines("time,sensor,value", lambda n, t: f"{t},a,{n}\n{t},b,{-n}"),
    "long, one sensor after the other": lines("time,sensor,x,y", lambda n, t: f"{t},1,{n},0")
    + "".join(f"{time},2,3,4\n" for time in LOCAL),
    "gzip": gzip.compress(PLAIN.encode()),
    "JSON Lines": "".join(
        json.dumps({"time": str(time), "a": n} | ({"b": "NAN" if n % 7 else 1} if n > 500 else {}))
        + "\n"
        for n, time in enumerate(LOCAL)
    ),
    "Parquet": FRAME.to_parquet(row_group_size=250),
    "TDMS": tdms(("a", np.arange(900.0), WAVEFORM), ("b", np.arange(500.0), WAVEFORM)),
}


def assert_same_in_pieces(*contents, size=2000, **options):
    whole = read(*contents, **options)
    with in_pieces(size):
        cut = read(*contents, **options)
    pd.testing.assert_frame_equal(cut.frame, whole.frame, check_exact=True)
    assert (cut.units, sorted(cut.notes)) == (whole.units, sorted(whole.notes))
    return cut


@pytest.mark.parametrize("form", FILES)
def test_pieces_change_no_reading_and_no_note(form):
    assert len(assert_same_in_pieces(FILES[form], timezone="Europe/London").frame) >= 800


@pytest.mark.parametrize("name", ["catman-ascii.txt", "hobo.csv", "ni.tdms", "toa5-10hz.dat"])
def test_real_files_are_the_same_in_pieces(shared, name):
    assert_same_in_pieces((shared / "formats/loggers" / name).read_bytes(), size=20_000)


@settings(max_examples=15)
@given(st.integers(300, 9000), st.lists(st.tuples(st.integers(0, 800), st.booleans()), max_size=4))
def test_any_overlapping_files_merge_alike_in_any_pieces(size, others):
    parts = [FRAME[start:][["a"] if narrow else ["b", "a"]] + start for start, narrow in others]
    assert_same_in_pieces(*(frame.to_csv() for frame in [FRAME[200:600], *parts]), size=size)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (with_line(PLAIN, 800, f"{LOCAL[0]},1..2,0\n" * 10), 'line 800, column "a": "1..2" is not'),
        (with_line(PLAIN, 800, "é\n" * 10).encode("cp1252"), "line 800: this is not UTF-8"),
        (with_line(PLAIN, 800, f'{LOCAL[0]},"1,0\n' * 10), "line 800: a quotation mark is not"),
        (PLAIN.replace("9.5,", "9"), "line 11: the row has 2 fields"),
        (lines("time,a", lambda n, t: f"{t:%d/%m/%Y %H:%M},1", DAYS[:800]), "line 2.* may be day"),
    ],
    ids=["number", "encoding", "quote", "fields", "date order"],
)
def test_an_error_in_any_piece_names_its_line_before_a_frame_is_given(content, message):
    file = File("a.csv", content if isinstance(content, bytes) else content.encode())
    with in_pieces(2000), pytest.raises(InputError, match=message), stream_readings(file):
        pytest.fail("it was not refused")


@contextmanager
def peak_memory():
    tracemalloc.start()
    try:
        yield lambda: tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_file_past_the_limit_of_memory_is_streamed_from_disk(tmp_path, monkeypatch):
    times = pd.date_range("2024-01-01", periods=100_000, freq="s", tz="UTC")
    pd.DataFrame(1.5, times, list("abcdefghij")).to_csv(path := tmp_path / "a.csv")
    monkeypatch.setattr(files, "MAX_BYTES", 1000)
    done = []
    with (
        in_pieces(100_000),
        peak_memory() as peak,
        stream_readings(path, None, done.append) as stream,
    ):
        assert sum(frame.to_numpy().sum() for frame in stream) == 1_500_000
        assert peak() < 4_000_000  # the values alone take 8 MB
    assert len(done) > 50
    assert done == sorted(done)


def test_frames_can_be_had_in_equal_sizes_and_a_large_record_as_a_sample(monkeypatch):
    monkeypatch.setattr("spanwatch.formats.stream.SAMPLE_VALUES", 600)
    with in_pieces(2000), stream_readings(File("a.csv", PLAIN.encode())) as stream:
        assert [len(frame) for frame in stream.in_rows(400)] == [400, 400, 40]
        sample = stream.sample().frame
    assert sample.size <= 600
    assert sample["a"].max() - sample["a"].min() > 600


def test_a_full_disk_names_the_setting(monkeypatch):
    def full():
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(shelf.tempfile, "TemporaryFile", full)
    with in_pieces(2000), pytest.raises(InputError, match=r"No space left.*Set TMPDIR"):
        read(PLAIN, site=site_with("a"))


def test_a_pipe_is_read(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[FRAME.to_csv()], daemon=True).start()
    assert len(read_readings(pipe).frame) == ROWS
