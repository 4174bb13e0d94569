"""Changes to a site, written into files of every style."""

import re

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from spanwatch.common.errors import InputError
from spanwatch.simulate import demo_bridge, vibrating_bridge
from spanwatch.site.changes import Change, Stale, applied, settings_of
from spanwatch.site.file import parse_site
from spanwatch.site.writing import rewritten, site_text

SITE = """\
# The owner's notes
[bridge]
id = "b"  # never change this
timezone = "Europe/Zurich"

[channels]
# On the deck
inline = { kind = "strain", Amber = { HIGH = 50 }, red.high = 100 }  # from the assessment
dotted.kind = "tilt"
dotted.amber.high = 50 # provisional
"1" = { kind = "crack", scale = 1.5, location = "pier # 1" }
travel = { kind = "displacement", formula = "table + 'inline' * '1'" }

[trees]
table = { method = "bagging" }

[channels.table]  # the north joint
kind = "displacement"
matters = 0.5  # agreed in 2019
calibrations = [
  { from = 2020-01-01T00:00:00, scale = 2.0 },  # the second gauge
]

[channels.table.amber]
# as the designer gave it
high = 50

[[events]]
start = 2024-05-04T22:00:00
end = 2024-05-06T05:00:00
channels = ["table", "dotted"]  # both sides

[channels.listed]
kind = "force"

[[channels.listed.calibrations]]  # as installed
from = 2020-01-01T00:00:00
offset = 1

[[commands]]
action = "rebaseline"
since = 2024-05-06T05:00:00
channels = ["listed"]"""
TEXT = st.text(st.characters(min_codepoint=32, codec="utf-8"), max_size=8)
VALUES = {
    "label": st.none() | TEXT,
    "kind": st.sampled_from(["strain", "crack"]),
    "matters": st.none() | st.floats(1e-9, 1e20),
    "amber.high": st.none() | st.floats(1, 99),
    "amber.low": st.none() | st.floats(-99, 0),
    "red.high": st.none() | st.integers(100, 200),
    "red.duration": st.sampled_from([None, "90 minutes", "0.5s"]),
    "retired": st.sampled_from([None, "2024-10-27T02:30:00+01:00", "2024-07-01T12:00"]),
    "calibration": st.builds(
        lambda moment, note: {"from": moment.isoformat(), "offset": 3, "note": note},
        st.datetimes().map(lambda each: each.replace(year=2024, month=1)),
        TEXT,
    ),
    "name": st.sampled_from(["new", "north joint", "it's", "kind", "位移.1"]),
    "channel": st.just({"kind": "tilt"}),
}


def change(site, channel, key, new):
    old = channel if key == "name" else settings_of(site.channels[channel]).get(key)
    return Change(channel=channel, key=key, old=old, new=new)


def write(text, *changes):
    before = parse_site(text)
    after, made = applied(before, changes)
    return rewritten(text, before, after), made


def without_former_names(site):
    """Or the quotes that a name may have gained in a formula."""
    inputs = {name: formula.inputs for name, formula in site.formulas.items()}
    return inputs, site.model_dump(exclude={"channels": {"__all__": {"formerly", "formula"}}})


@settings(max_examples=60, derandomize=True, deadline=None, phases=[Phase.generate])
@given(st.data())
def test_any_changes_keep_every_comment_and_can_be_undone(data):
    text, done = SITE, []
    for step in range(data.draw(st.integers(1, 4))):
        site, key = parse_site(text), data.draw(st.sampled_from(list(VALUES)))
        name, new = data.draw(st.sampled_from(site.names)), data.draw(VALUES[key])
        wanted = change(site, name, key, f"{new}{step}" if key == "name" else new)
        if key == "calibration":
            wanted.new["from"] = wanted.new["from"].replace("2024", str(2021 + step))
        if key == "channel":
            wanted = Change(channel=f"Table{step}", key=key, old=None, new=new)
        text, made = write(text, wanted)
        assert parse_site(text) == applied(site, [wanted])[0]
        done += made
    for made in reversed(done):
        text, _ = write(text, made.inverse())
    assert without_former_names(parse_site(text)) == without_former_names(parse_site(SITE))
    assert parse_site(text).names == parse_site(SITE).names
    for comment in re.findall("# [A-Za-z].*", SITE):
        assert text.count(comment) == 1


def test_only_the_changed_line_differs_and_it_keeps_its_ending():
    text = (SITE + "\n").replace("\n", "\r\n")
    site = parse_site(text)
    changes = change(site, "table", "matters", 2), change(site, "inline", "amber.high", 60)
    expected = text.replace("matters = 0.5", "matters = 2").replace(
        "{ HIGH = 50 }, red.high = 100", "{ HIGH = 60 }, red = { high = 100 }"
    )
    assert write(text, *changes)[0] == expected


def test_a_rename_reaches_all_that_refers_to_the_channel():
    text, _ = write(SITE, change(parse_site(SITE), "table", "name", "north joint"))
    site = parse_site(text)
    assert site.renamed == {"table": "north joint"}
    assert site.channels["travel"].formula == "'north joint' + 'inline' * '1'"
    assert (list(site.trees), site.events[0].channels[0]) == (["north joint"], "north joint")
    assert '[channels."north joint"]  # the north joint' in text


def test_a_change_is_undone_after_a_rename_and_other_changes_but_not_over_one():
    text, (first,) = write(SITE, change(parse_site(SITE), "table", "amber.high", 60))
    for key, new in (("name", "north"), ("amber.low", -5)):
        name = "table" if key == "name" else "north"
        text, _ = write(text, change(parse_site(text), name, key, new))
    amber = parse_site(write(text, first.inverse())[0]).channels["north"].amber
    assert (amber.high, amber.low) == (50, -5)
    text, _ = write(text, change(parse_site(text), "north", "amber.high", 70))
    with pytest.raises(Stale, match="it is now 70, and no longer 60"):
        write(text, first.inverse())


def test_an_added_channel_is_taken_back_only_once_its_settings_are():
    text, done = write(SITE, Change(channel="new", key="channel", old=None, new={"kind": "tilt"}))
    for key, new in (("matters", 2), ("name", "newer")):
        text, made = write(text, change(parse_site(text), "new", key, new))
        done += made
    with pytest.raises(Stale, match="has been changed since"):
        write(text, done[0].inverse())
    for made in reversed(done):
        text, _ = write(text, made.inverse())
    assert parse_site(text) == parse_site(SITE)


@pytest.mark.parametrize(
    ("key", "new", "cause"),
    [
        ("amber.high", 500, "amber high limit lies beyond the red"),
        ("amber.high", True, "must be a number"),
        ("matters", -1, "greater than 0"),
        ("retired", 2024, "must be text"),
        ("retired", "2024", "give a date from"),
        ("label", "x" * 201, "at most 200"),
        ("kind", "tlit", "it must be 'temperature'"),
        ("name", "table", "already"),
        ("name", " ", "a name needs"),
        ("calibration", {"from": "2024-01-01T00:00", "scale": 0}, "scale must not be 0"),
    ],
)
def test_a_change_that_makes_no_sense_is_refused(key, new, cause):
    with pytest.raises(InputError, match=cause):
        write(SITE, change(parse_site(SITE), "inline", key, new))


def test_a_site_written_anew_reads_back_the_same():
    for site in (parse_site(SITE), demo_bridge().site, vibrating_bridge(1).site):
        assert parse_site(site_text(site)) == site


def test_a_date_from_before_standard_time_is_written_as_valid_toml():
    site = parse_site(SITE + '\n[channels.old]\nkind = "crack"\nretired = 1850-01-01T00:00:00\n')
    assert parse_site(site_text(site)) == site
