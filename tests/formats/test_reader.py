import bz2
import gzip
import io
import lzma
import zipfile
from contextlib import suppress
from datetime import date, datetime, time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from openpyxl import Workbook

from formats.helpers import damaged, read, tdms, times, values
from spanwatch.common.errors import InputError
from spanwatch.formats import File, files, read_readings

CSV = b"time,joint\n2024-01-31 00:00,1.234\n2024-01-31 00:10,2\n"
TIMES = pd.date_range("2024-01-31", periods=2, freq="10min")


def zipped(content):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("logs/january.csv", content)
        archive.writestr("__MACOSX/logs/._january.csv", b"\xff")
    return packed.getvalue()


def workbook(*rows):
    book, saved = Workbook(), io.BytesIO()
    book.active.append(["Notes on the survey"])
    sheet = book.create_sheet("Data")
    for row in rows:
        sheet.append(row)
    book.save(saved)
    return saved.getvalue()


JOINT = np.array([1.234, 2])
WAVEFORM = {"wf_start_time": np.datetime64("2024-01-31", "us"), "wf_increment": 600.0}
CONTENTS = {
    "gzip": gzip.compress(CSV),
    "bzip2": bz2.compress(CSV),
    "xz": lzma.compress(CSV),
    "zip": zipped(CSV),
    "Parquet": pd.DataFrame({"joint": JOINT}, TIMES).to_parquet(),
    "long Parquet in a zone": pd.DataFrame(
        {
            "at": TIMES.tz_localize("UTC").tz_convert("Asia/Tokyo"),
            "channel": pd.Categorical(["joint", "joint"]),
            "value": JOINT,
            "tags": [["a"], []],
        }
    ).to_parquet(),
    "Excel": workbook(
        ["Pier 3"], [], ["time", "joint"], [datetime(2024, 1, 31), 1.234], [TIMES[1], 2]
    ),
    "Excel with date and time": workbook(
        ["date", "time", "joint"],
        [date(2024, 1, 31), time(0, 0), 1.234],
        [date(2024, 1, 31), time(0, 10), 2],
    ),
    "Excel with numbers as text": workbook(
        ["time", "joint"], [TIMES[0], "1,234"], [TIMES[1], "2,0"]
    ),
    "Excel 97": Path(__file__).with_name("simulated.xls").read_bytes(),
    "a JSON list": b'[\n {"time": "2024-01-31", "joint": 1.234},\n'
    b' {"time": "2024-01-31 00:10", "values": {"joint": 2}}\n]',
    "a JSON list in an object": b'{"site": "x", "data": [{"time": 1706659200, "joint": 1.234},'
    b' {"time": 1706659800, "joint": 2}]}',
    "JSON Lines": b'{"time": "2024-01-31", "joint": 1.234}\n\n'
    b'{"joint": "2", "time": "2024-01-31T00:10Z"}\n',
    "TDMS waveform": tdms(("joint", JOINT, WAVEFORM)),
    "TDMS with timestamps": tdms(("at", TIMES.to_numpy()), ("joint", JOINT)),
}


@pytest.mark.parametrize("form", CONTENTS)
def test_the_content_decides_the_format(form):
    readings = read(CONTENTS[form])
    assert times(readings) == ["2024-01-31 00:00:00", "2024-01-31 00:10:00"]
    assert values(readings) == {"joint": [1.234, 2]}


@pytest.mark.parametrize("form", CONTENTS)
def test_a_file_cut_short_is_refused_by_name(form):
    with pytest.raises(InputError, match=r"^a\.csv"):
        read(CONTENTS[form][:30])


@settings(max_examples=150)
@given(damaged(list(CONTENTS.values())))
def test_a_damaged_file_of_any_format_is_read_or_refused_but_never_crashes(content):
    with suppress(InputError):
        assert read(content).frame.index.is_monotonic_increasing


def test_an_archive_that_has_lost_a_files_name_is_refused():
    before, _, after = CONTENTS["zip"].rpartition(b"logs/january.csv")
    with pytest.raises(InputError, match=r"^a\.csv/: cannot unpack it"):
        read(before + b"\0ogs/january.csv" + after)


def test_one_cell_in_the_far_corner_of_a_sheet_is_refused_before_it_takes_all_memory():
    book, saved = Workbook(), io.BytesIO()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(saved)
    with pytest.raises(InputError, match="cannot read it as a workbook"):
        read(saved.getvalue())


def test_an_error_in_a_json_list_names_its_object():
    with pytest.raises(InputError, match=r'object 2, column "x": "1\.\.2"'):
        read('[{"time": "2024-01-30", "x": 1}, {"time": "2024-01-31", "x": "1..2"}]')


def test_an_error_in_a_workbook_names_its_sheet_and_row():
    content = workbook([], ["time", "x"], [TIMES[0], 1], [TIMES[1], "2 or 3"])
    with pytest.raises(InputError, match='sheet "Data", row 4, column "x": "2 or 3"'):
        read(content)


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zipped])
def test_the_size_limit_holds_for_what_is_unpacked(pack, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="more than 1,000 bytes"):
        read(pack(CSV * 100))


def test_paths_and_uploads_mix_and_progress_counts_them(tmp_path):
    (tmp_path / "a.csv").write_bytes(CSV)
    done = []
    readings = read_readings([tmp_path / "a.csv", File("upload", b"")], progress=done.append)
    assert (done, readings.notes) == ([1, 2], ["upload: it has no readings."])


@pytest.mark.parametrize(
    ("name", "shape", "span", "channel", "unit", "ends"),
    [
        ("toa5-10min.dat", (144, 10), "2015-06-17 00:10:00/2015-06-18 00:00:00",
         "AirTC_Avg", "Deg C", [10.77, 16.95]),
        ("toa5-10hz.dat", (2996, 9), "2023-08-01 15:00:00.200000/2023-08-01 15:04:59.700000",
         "Ux", "m/s", [1.016, 2.307]),
        ("hobo.csv", (998, 4), "2024-07-20 21:00:00/2024-08-10 15:00:00",
         "Temp_20750528_5", "°C", [11.589, 10.467]),
        ("catman-ascii.txt", (2963, 13), "2025-05-06 11:30:30/2025-05-06 11:40:22.400000",
         "DMS_1", "µm/m", [0.3768, -63.82]),
        ("portal-export.csv", (2007, 1), "2024-04-30 17:30:00/2024-05-14 15:50:00",
         "E+080DU_HSN-u-_d10", None, [2.24, 7.92]),
        ("ni.tdms", (18000, 8), "2020-04-09 22:00:00/2020-04-09 22:09:59.966667",
         "TP_ACC_LAT19_315deg_X", "g", [0.00521885, 0.00143062]),
    ],
)  # fmt: skip
def test_real_logger_files_are_read(shared, name, shape, span, channel, unit, ends):
    readings = read_readings(shared / "formats" / "loggers" / name)
    stamps = times(readings)
    assert readings.frame.shape == shape
    assert f"{stamps[0]}/{stamps[-1]}" == span
    assert readings.units.get(channel) == unit
    assert readings.frame[channel].iloc[[0, -1]].tolist() == pytest.approx(ends, abs=1e-8)


def test_a_folder_stands_for_the_files_of_readings_in_it(tmp_path):
    (tmp_path / "site.toml").write_text("[bridge]")
    with pytest.raises(InputError, match="no file of readings lies directly in this folder"):
        read_readings(tmp_path)
    for day in (13, 14):
        (tmp_path / f"{day}.dat").write_text(f"time,joint\n2024-01-{day} 10:00,{day}\n")
    (tmp_path / ".DS_Store").write_bytes(b"\0\1")
    readings = read_readings(tmp_path)
    assert readings.frame["joint"].tolist() == [13, 14]
    assert readings.notes == [f'{tmp_path}: left out "site.toml".']


def test_an_archive_leaves_out_what_a_folder_would():
    packed = io.BytesIO(zipped(CSV))
    with zipfile.ZipFile(packed, "a") as archive:
        archive.writestr("logs/site.toml", "[bridge]")
    readings = read(packed.getvalue())
    assert (len(readings.frame), readings.notes) == (2, ["a.csv/logs/site.toml: left out."])
