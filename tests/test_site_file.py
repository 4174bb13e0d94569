from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from formats.helpers import damaged
from spanwatch.common.errors import InputError
from spanwatch.site.file import load_site, parse_site
from spanwatch.site.formula import Formula

SITE = """\
[bridge]
id = "b"
timezone = "Europe/Zurich"

[channels]
Joint = { kind = "displacement", amber = { high = 40 } }
joint = { kind = "water_level" }

[[events]]
start = 2024-07-01 08:00:00
end = "2024-07-01T12:00Z"

[[commands]]
action = "rebaseline"
since = 2024-01-02
"""


def test_moments_without_an_offset_are_in_the_bridges_zone():
    site = parse_site(SITE)
    assert site.events[0].start.isoformat() == "2024-07-01T06:00:00+00:00"
    assert site.events[0].end.isoformat() == "2024-07-01T12:00:00+00:00"
    assert site.commands[0].since.isoformat() == "2024-01-01T23:00:00+00:00"


def test_keys_and_keywords_forgive_letter_case_but_channel_names_keep_it():
    text = SITE.replace("water_level", "Water Level").replace("timezone", "Time_Zone")
    for word in ("bridge", "kind", "displacement", "high", "action", "rebaseline", "since"):
        text = text.replace(word, word.upper())
    assert parse_site(text) == parse_site(SITE)
    assert list(parse_site(text).channels) == ["Joint", "joint"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("high", "hihg", ': channels.Joint.amber: unknown key "hihg": did you mean "high"?'),
        ("[channels]", "[chanels]", ': unknown key "chanels": did you mean "channels"?'),
        ("water_level", "temp", 'joint.kind: unknown kind "temp": did you mean "temperature"?'),
        ("rebaseline", "rebase", 'no. 1: unknown action "rebase": did you mean "rebaseline"?'),
        ("high", "zzz", 'unknown key "zzz": use high, low, rate'),
        ('id = "b"', "", ": bridge.id: it is missing"),
        ('id = "b"', 'id = "b"\nID = "c"', ": bridge.id: it is given twice"),
        ('"b"', "“b”", ", line 2, column 6: not valid TOML: Invalid value in `id = “b”`; write"),
        ("40", '"forty"', ": channels.Joint.amber.high: it must be a valid number"),
        ("40", "true", ": channels.Joint.amber.high: it cannot be true or false"),
        ("Zurich", "Zurch", ': bridge.timezone: unknown time zone "Europe/Zurch"'),
        ("T12:00Z", "T05:00Z", ": events no. 1: end must be after start"),
        ("2024-07-01T12:00Z", "02/07/2024", ': events no. 1.end: "02/07/2024" may be day-first or'),
        ("2024-07-01T12:00Z", "noon", ': events no. 1.end: "noon" is not a time'),
        ("since = 2024-01-02", "since = 2024", ": commands no. 1.since: it must be a date"),
        ('{ kind = "water_level" }', '"strain"', ": channels.joint: it must be a table"),
    ],
)
def test_a_mistake_is_named_with_its_place_and_cause(old, new, message):
    with pytest.raises(InputError, match=r"^site\.toml") as refusal:
        parse_site(SITE.replace(old, new), "site.toml")
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    "written",
    ["01.07.2024 12:00 UTC", "July 1, 2024 2:00 PM", "2024/07/01 14:00", "1/7/2024 14:00 CEST"],
)
def test_a_date_may_be_written_as_in_readings(written):
    text = SITE.replace("2024-07-01T12:00Z", written).replace(
        "id =", 'date_order = "day-first"\nid ='
    )
    assert parse_site(text).events[0].end.isoformat() == "2024-07-01T12:00:00+00:00"


def test_a_file_saved_on_windows_loads(tmp_path):
    (tmp_path / "site.toml").write_text(SITE, "utf-8-sig", newline="\r\n")
    assert load_site(tmp_path / "site.toml") == parse_site(SITE)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"site\.toml: No such file"):
        load_site(tmp_path / "site.toml")


@given(
    st.sampled_from(
        ['"b"', '"Europe/Zurich"', "40", '"rebaseline"', "2024-01-02", "{ high = 40 }"]
    ),
    st.sampled_from(['""', "[]", "[{}]", "{}", "nan", "-1", "0001-01-01", "10:00:00", '"+99"']),
)
def test_a_value_of_any_type_is_taken_or_refused_but_never_crashes(old, new):
    with suppress(InputError):
        parse_site(SITE.replace(old, new))


@settings(max_examples=200)
@given(
    damaged(
        [SITE.replace("2024-07-01T12:00Z", "1 Jul 2024 14:00"), SITE + "[sources.a]\ndelay = '2h'"]
    )
)
def test_a_damaged_site_file_is_read_or_refused_but_never_crashes(text):
    with suppress(InputError):
        assert parse_site(text).channels


def test_a_formula_takes_names_exactly_as_they_are_written():
    assert Formula("2 * strain_\N{MICRO SIGN}e + 'gauge#2'").inputs == [
        "strain_\N{MICRO SIGN}e",
        "gauge#2",
    ]
    with pytest.raises(ValueError, match="put a name with # in quotes"):
        Formula("gauge + gauge#2")
