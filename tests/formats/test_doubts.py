"""What the reader keeps from the models, it hands over for the limits."""

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from formats.helpers import in_pieces, site_with
from spanwatch.formats import File, stream_readings

RED = '{ kind = "other", red = { high = 80 } }'
SITE = site_with(f"a = {RED}", f"b = {RED}", "free")


def doubted(*texts, site=SITE):
    """Each row's cause, time and values."""
    files = [File(f"{number}.csv", text.encode()) for number, text in enumerate(texts)]
    with stream_readings(files, site) as stream:
        return [
            (cause, f"{time:%F %R}", values.dropna().to_dict())
            for frame, cause in stream.doubted()
            for time, values in frame.iterrows()
        ]


def test_only_a_different_value_of_a_channel_with_limits_is_in_doubt():
    first, second = "time,a,b,free\n2024-01-01,1,2,3\n", "time,a,b,free\n2024-01-01,1,95,4\n"
    assert doubted(first, second) == [("repeat", "2024-01-01 00:00", {"b": 95})]
    assert doubted(first, first) == doubted(first, second, site=None) == []


def test_a_later_value_comes_with_the_other_inputs_of_its_formula():
    site = site_with("a", "b", 'gap = { kind = "other", formula = "a - b", red = { high = 80 } }')
    rows = ["a,1", "b,2", "a,95", "b,90", "a,99"]
    text = "time,channel,value\n" + "".join(f"2024-01-01,{row}\n" for row in rows)
    assert [values for *_, values in doubted(text, site=site)] == [
        {"a": 95, "b": 90},
        {"a": 99, "b": 2},
    ]


def test_every_value_from_a_broken_clock_is_in_doubt_even_at_a_date_that_cannot_be_held():
    rows = [f"2024-01-{day},1" for day in range(10, 20)] + ["1990-01-01,2", "1990-01-01,95"]
    assert doubted("\n".join(["time,a", *rows, "9999-12-31,96"])) == [
        ("clock", "1990-01-01 00:00", {"a": 2}),
        ("clock", "1990-01-01 00:00", {"a": 95}),
        ("clock", "2199-12-31 23:59", {"a": 96}),
    ]


cells = st.tuples(st.integers(10, 20), st.sampled_from("ab"), st.integers(0, 3))


@given(st.lists(st.lists(cells, min_size=1, max_size=30), min_size=1, max_size=3))
def test_each_value_stands_or_is_in_doubt_whatever_the_size_of_the_pieces(files):
    texts = [
        "time,channel,value\n" + "".join(f"2024-01-{day},{name},{x}\n" for day, name, x in rows)
        for rows in files
    ]
    first = {}
    later = [c for rows in files for c in rows if first.setdefault(c[:2], c[2]) != c[2]]
    found = doubted(*texts)
    assert sorted(later) == sorted(
        (pd.Timestamp(time).day, *each) for _, time, values in found for each in values.items()
    )
    assert [time for _, time, _ in found] == sorted(time for _, time, _ in found)
    with in_pieces(100):
        assert doubted(*texts) == found
