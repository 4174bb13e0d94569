import gzip
import os
import tempfile
import time
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from services.harness import SITE, Rig
from spanwatch.common.errors import InputError
from spanwatch_services.gateway.folders import FolderWatcher
from spanwatch_services.runtime import files
from spanwatch_services.runtime.config import Folder

HEAD = "time,joint\n"


def lines(first, stop):
    times = pd.date_range("2024-01-01", periods=stop, freq="10min")
    return "".join(f"{times[n]},{n}.25\n" for n in range(first, stop))


class Logger:
    def __init__(self, path, site=SITE, pattern="*.csv", **settings):
        self.rig = Rig(path / "data", [site], **settings)
        self.folder, self.pattern = path / "in", pattern
        self.folder.mkdir()
        self.restart()

    def restart(self):
        settings = Folder(path=self.folder, bridge="b", pattern=self.pattern)
        self.watcher = FolderWatcher(settings, self.rig.gateway, self.rig.folder.progress("in"))

    def append(self, text, name="a.csv"):
        with (self.folder / name).open("ab") as file:
            file.write(text.encode())

    def poll(self):
        try:
            self.watcher.poll()
        finally:
            self.rig.drain()

    def poll_after(self, seconds):
        """The files are seen, and seen again when they have not changed for so long."""
        self.poll()
        with mock.patch.object(files, "monotonic", return_value=time.monotonic() + seconds):
            self.poll()

    def assert_has_each_once(self, count):
        self.poll()
        assert self.rig.raw()["joint"].tolist() == [n + 0.25 for n in range(count)]
        assert self.rig.counts()["readings"] == count


@pytest.fixture
def logger(tmp_path):
    return Logger(tmp_path)


@settings(max_examples=15)
@given(st.lists(st.integers(0, 260), max_size=8), st.sampled_from(["\n", "\r\n"]))
def test_a_file_read_at_any_moments_gives_each_number_once_and_whole(cuts, newline):
    text = '"TOA5","pier"\n"TIMESTAMP","joint"\n"TS","mm"\n"","Avg"\n' + lines(0, 8)
    text, written = text.replace("\n", newline), 0
    with tempfile.TemporaryDirectory() as folder:
        logger = Logger(Path(folder))
        for cut in [*sorted(cuts), len(text)]:
            logger.append(text[written:cut])
            written = cut
            logger.restart()
            logger.poll()
        logger.assert_has_each_once(8)


def test_text_that_is_separated_by_spaces_is_followed_too(logger):
    logger.append((HEAD + lines(0, 3)).replace(",", "   "))
    logger.assert_has_each_once(3)
    logger.append(lines(3, 5).replace(",", "   "))
    logger.assert_has_each_once(5)


@pytest.mark.parametrize("rotated", ["a.csv.1", "a-old.csv"])
def test_rotation_loses_nothing_and_repeats_nothing(logger, rotated):
    logger.append(HEAD + lines(0, 3) + lines(3, 4)[:-3])
    logger.assert_has_each_once(3)
    logger.append(lines(3, 5)[len(lines(3, 4)) - 3 :])
    (logger.folder / "a.csv").rename(logger.folder / rotated)
    logger.append(HEAD + lines(5, 12))
    logger.assert_has_each_once(12)


def test_a_file_replaced_by_a_longer_or_a_different_one_is_followed(logger):
    logger.append(HEAD + lines(0, 3))
    logger.poll()
    logger.append(HEAD + lines(0, 5), "upload.tmp")
    (logger.folder / "upload.tmp").replace(logger.folder / "a.csv")
    logger.assert_has_each_once(5)
    (logger.folder / "a.csv").write_text(HEAD + lines(5, 14))
    logger.assert_has_each_once(14)


def test_new_headings_in_the_middle_of_a_file_apply_to_later_rows(logger):
    logger.append(HEAD + lines(0, 2))
    logger.poll()
    logger.append("time,extra,joint\n2024-01-01 00:20:00,9,2.25\n")
    logger.poll()
    logger.append("2024-01-01 00:30:00,9,3.25\n")
    logger.assert_has_each_once(4)
    assert '"extra"' in logger.rig.rejects()[0].reason


def test_a_garbled_line_is_reported_with_its_place_in_the_file(logger):
    logger.append(HEAD + lines(0, 5))
    logger.poll()
    logger.append("2024-01-01 00:45:00,1..2\n")
    with pytest.raises(InputError, match=r"a\.csv, line 7"):
        logger.poll()
    logger.append(lines(5, 6))
    logger.assert_has_each_once(6)
    assert logger.rig.rejects()[-1].content == "2024-01-01 00:45:00,1..2"


def test_the_hour_that_autumn_repeats_is_kept_when_it_comes_a_line_at_a_time(tmp_path):
    logger = Logger(tmp_path, SITE.replace("[channels]", 'timezone = "Europe/London"\n[channels]'))
    logger.append(HEAD)
    for n, clock in enumerate(["00:30", "01:00", "01:30", "01:00", "01:30", "02:00"]):
        logger.append(f"2024-10-27 {clock},{n}.25\n")
        logger.poll()
    logger.assert_has_each_once(6)
    expected = pd.date_range("2024-10-26 23:30Z", periods=6, freq="30min")
    assert list(logger.rig.raw().index) == list(expected)


def test_two_loggers_backlogs_are_merged_by_time(logger):
    logger.append(HEAD + lines(0, 100))
    logger.append("time,deck\n" + lines(0, 100), "b.csv")
    logger.poll()
    assert logger.rig.counts() == {"readings": 200}


def test_a_crash_between_storing_and_noting_progress_doubles_nothing(logger, monkeypatch):
    accept = logger.rig.gateway.accept

    def crash(*arguments):
        accept(*arguments)
        raise SystemExit

    logger.append(HEAD + lines(0, 3))
    with monkeypatch.context() as patch:
        patch.setattr(logger.rig.gateway, "accept", crash)
        with pytest.raises(SystemExit):
            logger.poll()
    logger.append(lines(3, 6))
    logger.restart()
    logger.poll()
    logger.assert_has_each_once(6)


def test_a_packed_file_is_read_once_it_is_quiet(tmp_path):
    logger = Logger(tmp_path, pattern="*")
    file = logger.folder / "a.csv.gz"
    file.write_bytes(gzip.compress((HEAD + lines(0, 4)).encode()))
    os.utime(file, (1e9, 1e9))  # as a copy that is still being made may say
    logger.poll()
    assert logger.rig.raw().empty
    logger.poll_after(6)
    logger.assert_has_each_once(4)
    logger.restart()
    logger.assert_has_each_once(4)


def test_a_last_line_that_is_never_finished_is_reported_not_guessed(logger):
    logger.append(HEAD + lines(0, 3)[:-2])
    logger.poll_after(590)
    assert logger.rig.rejects() == []
    logger.poll_after(610)
    logger.assert_has_each_once(2)
    assert logger.rig.rejects()[0].content == "2024-01-01 00:20:00,2.2"


def test_an_unreadable_file_does_not_hold_up_the_others(logger):
    logger.append("time,joint\n03/04/2024 10:00,1\n", "dates.csv")
    logger.append(HEAD + lines(0, 3))
    with pytest.raises(InputError, match="date_order"):
        logger.poll()
    assert logger.rig.counts()["readings"] == 3


@pytest.mark.parametrize("name", ["Thumbs.db", "a.tdms_index", "b.csv.crdownload", "B.TMP"])
def test_what_windows_and_loggers_leave_beside_the_readings_is_no_problem(tmp_path, name):
    logger = Logger(tmp_path, pattern="*")
    logger.append(HEAD + lines(0, 3))
    logger.append("\0\0\0", name)
    logger.poll_after(610)
    logger.assert_has_each_once(3)
    assert logger.rig.rejects() == []
