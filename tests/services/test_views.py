"""Overlays and profiles, through the API. All the data is simulated."""

import base64
from datetime import timedelta
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from starlette.datastructures import QueryParams

from services.harness import Rig
from services.views_support import (
    API,
    CHANNELS,
    PAGE,
    SPIKE,
    STOPPED,
    get,
    loaded,
    readings,
    site,
)
from spanwatch.common.grid import FOREVER, HOUR
from spanwatch.site.edits import difference
from spanwatch_services.console.views import address, curves

quick = settings(max_examples=60, deadline=None, derandomize=True)


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Tests leave it as it is."""
    return loaded(tmp_path_factory.mktemp("views"))


@pytest.fixture
def empty(tmp_path):
    return Rig(tmp_path / "data", [site()])


def lines_in(figure):
    """By name: each one's axis and values, without the shading."""
    return {
        each["name"]: (each["yaxis"], unpacked(each["y"]))
        for each in figure["data"]
        if each.get("hoverinfo") != "skip"
    }


def unpacked(values):
    if isinstance(values, dict):
        return np.frombuffer(base64.b64decode(values["bdata"]), values["dtype"])
    return np.array(values)


def test_an_overlay_draws_what_was_read_with_an_axis_for_each_kind_and_unit(history):
    found = get(history, "overlay", channel=["middle", "deck", "east", "strain"], span="all")
    lines, results = lines_in(found["figure"]), history.store.results("b", "deck")
    assert {name: axis for name, (axis, _) in lines.items()} == {
        "middle": "y",
        "east": "y",
        "deck": "y2",
        "strain": "y3",
    }
    assert lines["deck"][1] == pytest.approx(readings()["deck"][: len(results)].to_numpy())
    assert found["series"][1]["highest"] == results["value"].max()


def test_the_weather_is_taken_out_of_responses_alone(history):
    period = {"channel": ["west", "deck"], "span": "week"}
    measured = get(history, "overlay", **period)["series"]
    found = get(history, "overlay", values="compensated", **period)
    west, deck = found["series"]
    movement = history.store.results("b", "west", pd.Timestamp(found["start"]))["movement"]
    assert (west["compensated"], west["last"]) == (True, pytest.approx(movement.iloc[-1]))
    assert west["highest"] - west["lowest"] < (measured[0]["highest"] - measured[0]["lowest"]) / 2
    assert deck == measured[1]


def test_a_faulty_step_is_counted_and_drawn_only_when_asked_for(history):
    period = {"channel": "middle", "start": SPIKE.isoformat(), "end": "2024-03-25T14:00"}
    [without] = get(history, "overlay", **period)["series"]
    [included] = get(history, "overlay", set_aside=True, **period)["series"]
    assert (without["steps"], without["set_aside"]) == (1, 1)
    assert without["highest"] < 200
    assert included["highest"] == 500


def test_unlike_channels_can_share_one_scale(history):
    names = {"channel": ["deck", "strain"]}
    for axis, values in lines_in(
        get(history, "overlay", scale="percent", **names)["figure"]
    ).values():
        assert (axis, np.nanmin(values), np.nanmax(values)) == ("y", 0, 100)
    changes = lines_in(get(history, "overlay", scale="change", **names)["figure"])
    assert [values[0] for _, values in changes.values()] == [0, 0]


def test_channels_against_each_other_are_paired_by_time(history):
    period = {"start": "2024-03-30", "end": "2024-04-05"}
    [east] = get(history, "overlay", channel="east", against="footing", **period)["series"]
    tables = (history.store.results("b", name).set_index("time") for name in ("footing", "east"))
    sound = [each["value"][each["status"].isin(["ok", "learning"])] for each in tables]
    both = pd.concat(sound, axis="columns", join="inner")["2024-03-30":].dropna().to_numpy()
    assert east["pairs"] == len(both) > 60
    assert east["slope"] == pytest.approx(np.polyfit(*both.T, 1)[0])
    assert east["correlation"] == pytest.approx(np.corrcoef(both.T)[0, 1])


@quick
@given(st.sets(st.integers(0, 20_000), min_size=1, max_size=200), st.integers(0, 99))
def test_thinning_keeps_every_step_in_its_own_bin(steps, seed):
    times = np.array(sorted(steps)) * HOUR
    values = np.random.default_rng(seed).normal(size=len(times))
    width = curves.bin_width(times[-1] - times[0], timedelta(hours=1))
    bins = curves.binned(curves.Curve("", False, times, values, 0), width, timedelta(hours=1))
    wanted = pd.Series(values).groupby((times - times[0]) // width).agg(["min", "mean", "max"])
    assert len(bins) <= curves.BINS + 1
    assert np.flatnonzero(bins["mean"].notna()).tolist() == wanted.index.tolist()
    assert bins.dropna().to_numpy() == pytest.approx(wanted.to_numpy())


@quick
@given(
    st.lists(st.text(st.characters(codec="utf-8"), min_size=1), max_size=4, unique=True),
    st.datetimes(pd.Timestamp("2024-10-26 23:00"), pd.Timestamp("2024-10-27 02:00")),
    st.booleans(),
)
def test_an_address_holds_the_whole_view_even_in_the_hour_that_comes_twice(names, start, flag):
    view = address.Overlay(channel=names, start=start, set_aside=flag, scale="change")
    query = QueryParams(urlsplit(address.address_of(view, site())).query)
    assert address.read_overlay(query, site()) == view


@pytest.mark.parametrize(
    ("query", "status", "cause"),
    [
        ("overlay?channel=nothing", 404, "no channel"),
        ("overlay?channel=deck&against=nothing", 404, "no channel"),
        ("overlay?" + "&".join(f"channel={n}" for n in range(17)), 422, "at most 16"),
        ("overlay?channel=deck&start=2024-02-01&end=2024-01-01", 422, "after start"),
        ("overlay?channel=deck&start=0001-01-02", 422, "year"),
        ("overlay?channel=deck&span=week&end=2024-01-01", 422, "either"),
        ("profile?line=Nowhere", 404, "Nowhere"),
        ("profile?earlier=2030-01-01", 422, "earlier"),
    ],
)
def test_a_view_that_cannot_be_shown_is_refused_with_its_cause(history, query, status, cause):
    answer = history.http.get(f"{API}/{query}")
    assert answer.status_code == status
    assert cause in answer.json()["message"]


@pytest.mark.parametrize(
    "query",
    [
        *("", "?channel=", "?channel=deck&span=all", "?against=deck", "?channel=deck&against=deck"),
        "?channel=deck&start=1900-01-02&end=2199-12-30",
        "?channel=deck&channel=west&start=2150-01-01&values=compensated&scale=percent",
        "?channel=deck&end=2024-03-10T01:30&against=west&scale=percent",
        *("/profile", "/profile?line=Pier&at=1900-01-02&before=year", "/saved", "/drawings"),
    ],
)
def test_pages_open_with_few_readings_or_none(history, empty, query):
    for rig in (history, empty):
        assert rig.http.get(PAGE + query).status_code == 200


def test_a_profile_has_each_value_at_both_times_in_order_of_position(history):
    at, earlier = pd.Timestamp("2024-04-01 06:00Z"), pd.Timestamp("2024-03-20 15:00Z")
    found = get(history, "profile", at=at.isoformat(), earlier=earlier.isoformat())
    [quantity] = found["quantities"]
    names = [point["channel"] for point in quantity["points"]]
    assert (found["line"], names) == ("Deck", ["west", "middle", "east"])
    changes = readings().loc[at, names] - readings().loc[earlier, names]
    assert [point["change"] for point in quantity["points"]] == pytest.approx(changes.tolist())

    daily = get(history, "profile", at=at.isoformat(), line="Pier", daily=True)
    mean = readings()["footing"][:at].iloc[-24:].mean()
    assert daily["vertical"]
    assert daily["quantities"][0]["points"][0]["at"]["value"] == pytest.approx(mean)


def test_a_profile_shows_neither_a_stale_value_nor_a_faulty_one(history):
    later = (STOPPED + timedelta(hours=12)).isoformat()
    found = get(history, "profile", at=later, earlier=SPIKE.isoformat(), daily=False)
    _, middle, east = found["quantities"][0]["points"]
    assert (east["at"], east["change"]) == (None, None)
    assert pd.Timestamp(middle["earlier"]["time"]) == SPIKE - timedelta(hours=1)


def test_positions_start_no_revision():
    moved = site(west=CHANNELS["west"] | {"line": "North", "position": 5}).changed(lines={})
    assert difference(site(), moved).since == FOREVER


def test_weekly_readings_are_joined_up_and_make_a_profile_between_them(empty):
    weekly = readings().iloc[: 24 * 26].copy()
    weekly.loc[np.arange(len(weekly)) % (24 * 7) > 0, ["west", "middle", "east"]] = np.nan
    empty.post(weekly.to_csv())
    [drawn] = get(empty, "overlay", channel="west")["figure"]["data"]
    assert (drawn["connectgaps"], np.isfinite(unpacked(drawn["y"])).sum()) == (True, 4)
    west = get(empty, "profile")["quantities"][0]["points"][0]
    *_, earlier, latest = weekly["west"].dropna()
    assert west["change"] == pytest.approx(latest - earlier)
