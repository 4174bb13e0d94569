"""A watched folder reads its files with the site's layouts, and keeps stations apart."""

import pytest

from services.test_folders import Logger, lines
from spanwatch.common.errors import InputError
from spanwatch.site.file import parse_site

SITE = '[bridge]\nid = "b"\n[channels]\njoint = { kind = "displacement" }\n'


def station(name):
    return f'"TOA5","{name}"\n"TIMESTAMP","joint"\n"TS","mm"\n"","Avg"\n'


def test_a_file_without_headings_is_followed(tmp_path):
    site = parse_site(SITE + '[sources.pier.layout]\ncolumns = ["time", "joint"]')
    logger = Logger(tmp_path, site)
    for first, stop in [(0, 1), (1, 7)]:
        logger.append(lines(first, stop))
        logger.assert_has_each_once(stop)


def test_a_second_station_cannot_join_a_channel_even_after_a_restart(tmp_path):
    logger = Logger(tmp_path)
    logger.append(station("east") + lines(0, 3))
    logger.assert_has_each_once(3)
    logger.restart()
    logger.append(station("west") + "2024-01-01 00:05:00,70\n", "b.csv")
    with pytest.raises(InputError, match=r'"east", "west" each have a "joint".*"west_joint"'):
        logger.poll()
    assert logger.rig.raw()["joint"].tolist() == [0.25, 1.25, 2.25]


def test_a_renamed_station_takes_over(tmp_path):
    logger = Logger(tmp_path)
    logger.append(station("CR6") + lines(0, 3))
    logger.assert_has_each_once(3)
    logger.append(station("east") + lines(3, 5), "b.csv")
    logger.assert_has_each_once(5)


def test_rows_without_a_date_keep_their_day_as_the_file_grows(tmp_path):
    logger = Logger(tmp_path)
    for text in ["Date: 2024-01-01\nTime,joint\n23:50,1\n", "00:00,2\n"]:
        logger.append(text)
        logger.poll_after(6)
    assert [f"{time:%d %H:%M}" for time in logger.rig.raw().index] == ["01 23:50", "02 00:00"]
