import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor_support import make_site
from spanwatch import InputError, Monitor, analyses
from spanwatch.analyses.search import fold_bounds
from spanwatch.site.file import parse_site
from spanwatch.site.schema import Trees

SITE_FILE = """# Ours
[bridge]
id = "pier"
interval = "1h"

[channels]
air = { kind = "temperature" }
"joint 1" = { kind = "displacement" }  # north
other = { kind = "strain" }
"""


@pytest.fixture(scope="module")
def wavy(bridge):
    """A joint whose response to temperature no straight lines can follow."""
    air = bridge.readings["temperature_1"][:1500]
    noise = np.random.default_rng(0).normal(0, 0.05, len(air))
    return pd.DataFrame({"air": air, "joint 1": 0.3 * air + np.sin(air) + noise})


@pytest.fixture(scope="module")
def tuned(wavy):
    return analyses.tune(parse_site(SITE_FILE), wavy, trials=12)


def late_error(monitor, frame):
    results = monitor.process(frame).results.query("channel == 'joint 1'")
    return (results["value"] - results["ensemble"])[-300:].std()


def test_the_monitor_predicts_better_with_the_site_file_that_tuning_writes(tuned, wavy):
    text = tuned.site_file(SITE_FILE)
    assert text.startswith(SITE_FILE)
    assert parse_site(text).trees == tuned.settings == tuned.site.trees
    before, after = (late_error(Monitor(parse_site(each)), wavy) for each in (SITE_FILE, text))
    assert after < 0.95 * before


def test_a_running_monitor_regrows_its_trees_when_their_settings_change(tuned, wavy):
    monitor = Monitor(parse_site(SITE_FILE))
    monitor.process(wavy[:1200])
    changed = Monitor.restore(monitor.snapshot())
    changed.with_site(tuned.site)
    changed = Monitor.restore(changed.snapshot())
    assert late_error(changed, wavy[1200:1300]) < 0.95 * late_error(monitor, wavy[1200:1300])


def test_tuning_again_replaces_its_settings_and_keeps_the_others(tuned):
    earlier = '[Trees."joint 1"]\nmethod = "bagging"\n[Trees.other]\nmethod = "bagging"\n'
    trees = parse_site(tuned.site_file(SITE_FILE + earlier)).trees
    assert trees == tuned.settings | {"other": Trees(method="bagging")}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('air = { method = "bagging" }', "only a response has trees"),
        ('gone = { method = "bagging" }', 'no channel "gone"'),
        ('other = { method = "baging" }', 'did you mean "bagging"'),
        ('other = { method = "boosting", splits = 32 }', "less than or equal to 31"),
    ],
)
def test_bad_settings_are_refused(table, message):
    with pytest.raises(InputError, match=message):
        parse_site(f"{SITE_FILE}[trees]\n{table}")


def test_the_last_fifth_has_no_say_in_the_settings(tuned, wavy):
    other = wavy.copy()
    other.iloc[1220:, 1] += np.linspace(0, 3, 280)
    again = analyses.tune(parse_site(SITE_FILE), other, trials=12)
    assert again.trials.equals(tuned.trials)
    assert not again.scores.equals(tuned.scores)


def test_55_irregular_satellite_readings_are_tuned_in_50_trials(satellite):
    found = analyses.tune(*satellite)
    assert found.scores["training_readings"].tolist() == [44, 28, 16]
    assert found.scores["r2_ensemble_alone"].min() > 0.7
    assert found.trials.groupby("model").size().tolist() == [50, 50]
    assert set(found.trials["method"]) == {"bagging", "boosting"}


@given(st.integers(12, 10**6), st.integers(0, 24))
def test_folds_follow_each_other_and_what_they_are_fitted_to(count, first):
    edges = [edge for bounds in fold_bounds(count, first) for edge in bounds]
    assert edges == sorted(edges)
    assert all(max(first, 1) <= edge <= count for edge in edges)


def test_no_model_sees_the_reading_that_it_forecasts(bridge):
    frame, names = bridge.readings[:400], ["joint_1", "traffic"]
    changed = frame.copy()
    changed.loc[frame.index[380:], names] += [0.3, 100]
    a, b = (analyses.compare(bridge.site, each, names, trials=1) for each in (frame, changed))
    models = list(a.scores["model"].unique())
    assert len(models) == 6
    # The joint's drivers may include the traffic, which is known in the same step.
    last = a.predictions["channel"].map({"joint_1": frame.index[379], "traffic": frame.index[380]})
    blind = (a.predictions["task"] == "blind") & (a.predictions["channel"] == "traffic")
    unaffected = (a.predictions["time"] <= last) | blind
    assert np.allclose(a.predictions[unaffected][models], b.predictions[unaffected][models])
    assert not np.allclose(a.predictions[models], b.predictions[models])


def test_the_default_follows_a_summer_that_trees_have_not_seen(bridge):
    summer = pd.Timestamp("2024-02-15").to_pydatetime()
    scores = analyses.compare(bridge.site, bridge.readings, ["joint_1"], summer, trials=1).scores
    r2 = scores.set_index(["task", "model"])["r2"]
    assert r2["blind", "spanwatch"] > 0.95 > r2["blind", "random forest"]
    assert r2["one step", "spanwatch"] > 0.999


def test_a_test_period_outside_the_record_is_refused(wavy):
    site = make_site({"air": {"kind": "temperature"}, "joint 1": {"kind": "displacement"}})
    for year in ("2020", "2030"):
        with pytest.raises(InputError, match="runs from 2024-01-01 to 2024-03-03"):
            analyses.compare(site, wavy, test_from=pd.Timestamp(year))
