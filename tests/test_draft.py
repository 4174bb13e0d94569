import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spanwatch.formats import Readings, ReadOptions
from spanwatch.simulate import simulate
from spanwatch.site.draft import draft_site


def readings_of(name, unit="", level=10, step="10min"):
    index = pd.date_range("2024-01-01", periods=20, freq=step, tz="UTC")
    frame = pd.DataFrame({name: level + np.sin(np.arange(20))}, index)
    return Readings(frame, {name: unit} if unit else {}, [])


@pytest.mark.parametrize(
    ("name", "unit", "level", "kind"),
    [
        ("AirTC_Avg", "Deg C", 10, "temperature"),
        ("joint_temp", "", 10, "temperature"),
        ("strain_3", "°C", 10, "temperature"),
        ("T3", "", 10, "temperature"),
        ("T3", "", 900, "other"),
        ("T3", "kN", 10, "force"),
        ("crack_2", "mm", 1, "crack"),
        ("P7_mm", "", 1, "displacement"),
        ("P7", "µm/m", 1, "strain"),
        ("BattV", "Volts", 12, "health"),
        ("f2", "", 4, "frequency"),
        ("drain", "", 4, "other"),
    ],
)
def test_kinds_are_guessed_from_names_units_and_values(name, unit, level, kind):
    assert draft_site(readings_of(name, unit, level), "b").site.channels[name].kind == kind


@pytest.mark.parametrize(
    ("step", "interval"), [("100ms", "10min"), ("1min", "1min"), ("3590s", "1h"), ("7D", "7D")]
)
def test_the_interval_follows_the_cadence(step, interval):
    assert f'interval = "{interval}"' in draft_site(readings_of("x", step=step), "b").toml


def test_the_simulated_bridge_is_recognised_and_the_guesses_are_told():
    bridge = simulate(responses=4, thermometers=1, days=1)
    draft = draft_site(Readings(bridge.readings, {}, []), "Old Bridge")
    assert draft.site.bridge.id == "old-bridge"
    assert [channel.kind for channel in draft.site.channels.values()] == [
        *("temperature", "traffic", "displacement", "strain", "tilt", "crack")
    ]
    assert 'Taken as displacement, by name: "joint_1".' in draft.guesses


def test_the_zone_and_date_order_that_the_user_gave_are_kept():
    bridge = draft_site(readings_of("x"), "b", ReadOptions("+01:00", "day-first")).site.bridge
    assert (bridge.timezone, bridge.date_order) == ("+01:00", "day-first")


@given(st.text(min_size=1) | st.text("\"'\\\n\x7f.=[]#😀", min_size=1), st.text())
def test_any_name_gives_a_valid_site_file(channel, name):
    site = draft_site(readings_of(channel, unit=channel), name).site
    assert (list(site.channels), site.bridge.name) == ([channel], name)
