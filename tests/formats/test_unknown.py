"""The numbers of columns that the site file lacks are gathered apart, and change nothing else."""

from contextlib import closing

import pytest

from formats.helpers import in_pieces, series, site_with
from spanwatch.formats import File, Readings, stream_readings
from spanwatch.formats.unknown import NoChannelError, Unknown

JOINT = {"joint": {"10:00": 1, "10:10": 2}}


def read_both(site, *texts):
    """The readings, and the unknown columns, each by channel and time of day."""
    files = [File(f"{number}.csv", text.encode()) for number, text in enumerate(texts)]
    with closing(Unknown(site)) as unknown:
        with stream_readings(files, site, unknown=unknown) as stream:
            known = stream.whole()
        return series(known), series(Readings(unknown.whole(10**6), {}, []))


def wide(heading, first, second, mark=","):
    rows = [("time", "joint", heading), ("2024-01-31 10:00", "1", first)]
    return "".join(mark.join(row) + "\n" for row in [*rows, ("2024-01-31 10:10", "2", second)])


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        (wide("tilt [mrad]", "0.5", "NAN"), {"tilt": {"10:00": 0.5}}),
        (wide("tilt", "0,5", "1,250", ";"), {"tilt": {"10:00": 0.5, "10:10": 1.25}}),
        (wide("tilt", "0.5", "0.6x7"), {"tilt": {"10:00": 0.5}}),
        (wide("uptime", "1706695200", "5"), {"uptime": {"10:00": 1706695200, "10:10": 5}}),
        (wide("remark", "bolt 3 loose", "painted"), {}),
        (wide("tilt", '"1,250"', '"1,300"'), {}),  # which may be thousands
        (wide("JOINT", "5", "6"), {}),  # which would pass for the channel, when it is sent alone
        (wide("double", "5", "6"), {}),
    ],
)
def test_only_sure_numbers_under_a_free_name_are_kept(text, kept):
    site = site_with("joint", 'double = { kind = "other", formula = "2 * joint" }')
    assert read_both(site, text) == (JOINT, kept)


def test_another_sensors_words_and_times_do_not_touch_the_readings():
    rows = ["10:00,joint,1", "10:03,firmware,1.2.3", "10:05,tilt,0.5", "10:10,joint,2"]
    text = "time,channel,value\n" + "".join(f"2024-01-31 {row}\n" for row in rows)
    assert read_both(site_with("joint"), text) == (JOINT, {"tilt": {"10:05": 0.5}})


def test_stations_stay_apart_and_are_named_as_the_site_names_them():
    def toa5(station, channel, value):
        return f'"TOA5","{station}"\n"TIMESTAMP","{channel}","BattV"\n2024-01-31 10:00,1,{value}\n'

    files = toa5("east", "joint", 12), toa5("west", "deck", 13)
    both = {"east_BattV": {"10:00": 12}, "west_BattV": {"10:00": 13}}
    assert read_both(site_with("joint", "deck"), *files)[1] == both
    assert read_both(site_with("joint"), files[0])[1] == {"BattV": {"10:00": 12}}
    assert read_both(site_with("east_joint"), files[0])[1] == {"east_BattV": {"10:00": 12}}


def test_they_pass_through_the_autumn_change_in_pieces():
    clocks = ["01:30", "02:00", "02:30", "02:00", "02:30", "03:00"]
    text = "time,joint,tilt\n" + "".join(f"2024-10-27 {c},1,{n}\n" for n, c in enumerate(clocks))
    with in_pieces(40):
        _, kept = read_both(site_with("joint", bridge='timezone = "Europe/Zurich"'), text)
    assert kept == {
        "tilt": {"23:30": 0, "00:00": 1, "00:30": 2, "01:00": 3, "01:30": 4, "02:00": 5}
    }


def test_of_ten_thousand_names_the_first_two_hundred_are_kept_even_with_no_channel():
    text = "time,channel,value\n" + "".join(f"2024-01-31 10:00,s{n},{n}\n" for n in range(10_000))
    with closing(Unknown(site := site_with("joint"))) as unknown:
        with pytest.raises(NoChannelError, match="9,992 more"):
            stream_readings(File("a.csv", text.encode()), site, unknown=unknown).__enter__()
        assert unknown.shelf.values == 200
        assert unknown.whole(10**6).iloc[0].to_dict() == {f"s{n}": n for n in range(200)}
