import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesRegressor

from monitor_support import day, future, make_site, of, readings, rows, trained
from spanwatch import Monitor
from spanwatch.monitor.predict import trees
from spanwatch.monitor.predict.drift import DriftWatch
from spanwatch.monitor.predict.pca import Pca
from spanwatch.monitor.predict.predictor import RESULT
from spanwatch.simulate import Step, simulate
from spanwatch.site.schema import Trees

THERMOMETERS = [f"temperature_{number}" for number in (1, 2, 3, 4)]


def correlated(count=1500):
    rng = np.random.default_rng(0)
    return rng.normal(size=(count, 3)) @ rng.normal(size=(3, 9)) + rng.normal(0, 0.2, (count, 9))


def scored(pca, row):
    results = np.zeros(len(row), RESULT)
    pca.score(row, results)
    return results[0]["pca_t2"], results[0]["pca_q"], results["pca_contribution"]


def test_pca_agrees_with_scikit_learn():
    table = correlated()
    ours, standard = Pca.fit(table), (table - table.mean(axis=0)) / table.std(axis=0, ddof=1)
    theirs = PCA(0.9, svd_solver="full").fit(standard)
    np.testing.assert_allclose(ours.explained, theirs.explained_variance_ratio_)
    np.testing.assert_allclose(abs(ours.components), abs(theirs.components_), atol=1e-9)
    (t2, q, parts), along = scored(ours, table[7]), theirs.transform(standard[7:8])
    assert t2 == pytest.approx((along**2 / theirs.explained_variance_).sum())
    left = standard[7] - theirs.inverse_transform(along)[0]
    np.testing.assert_allclose(parts, left**2, rtol=1e-6)
    assert q == pytest.approx(left @ left)


def test_one_in_a_hundred_new_rows_passes_each_of_the_pcas_limits():
    table = correlated(20_000)
    pca = Pca.fit(table[:10_000])
    passed = ([pca.t2_limit, pca.q_limit] < pca.statistics(table[10_000:]).T).mean(axis=0)
    np.testing.assert_allclose(passed, 0.01, atol=0.004)


def test_q_passes_its_limit_when_one_channel_moves_and_stays_past_it():
    joint = rows(trained().process(future(Step("joint_1", day(10), 8), days=40)), "joint_1")
    beyond = joint.pca_q > joint.pca_q_limit
    assert beyond[: day(9)].mean() < 0.5 < 0.99 < beyond[day(11) :].mean()


def test_pca_blames_the_channel_that_moved_although_others_are_missing():
    table = correlated()
    table[np.random.default_rng(1).random(table.shape) < 0.1] = np.nan
    pca, row = Pca.fit(table), correlated()[3]
    row[[0, 1]] = np.nan
    assert scored(pca, row)[1] < pca.q_limit
    row[4] += 8
    assert scored(pca, row)[1] > pca.q_limit
    assert np.nanargmax(scored(pca, row)[2]) == 4


def test_flattened_trees_predict_what_scikit_learn_does():
    table, columns = correlated(), np.array([1, 4, 6])
    forest = ExtraTreesRegressor(5, max_leaf_nodes=32, random_state=0)
    forest.fit(table[:, columns], table[:, 0])
    ours = trees.predict_table(trees.flatten(forest.estimators_, columns, 1 / 5), table)
    np.testing.assert_allclose(ours, forest.predict(table[:, columns]), atol=1e-6)


def test_trees_cannot_flatter_themselves_by_remembering_the_past():
    rng, halves = np.random.default_rng(0), np.arange(1400) // 100 % 2
    table, noise = rng.normal(size=(1400, 3)), rng.normal(size=1400)
    deep, target = Trees(method="boosting", splits=31, leaf_size=1), noise + 0.5 * (table[:, 0] > 0)
    forest = trees.fit_forest(table, np.arange(3), target, halves, deep)
    unseen, seen = (trees.predict_unseen(forest, table, each) for each in (halves, 1 - halves))
    assert abs(np.corrcoef(unseen, noise)[0, 1]) < 0.1 < 0.4 < np.corrcoef(seen, noise)[0, 1]


def test_trees_learn_what_a_linear_model_cannot():
    rng = np.random.default_rng(0)
    wind = rng.uniform(0, 20, 1500)
    sway = 5.0 * (abs(wind - 10) < 3) + rng.normal(0, 0.1, len(wind))  # a resonance
    monitor = Monitor(make_site({"wind": {"kind": "wind"}, "sway": {"kind": "acceleration"}}))
    late = rows(monitor.process(readings(wind=wind, sway=sway + 10)), "sway").iloc[-300:]
    assert (late.value - late.ensemble).std() < 0.7 * (late.value - late.thermal).std()


def test_growing_errors_call_for_a_refit_and_steady_ones_do_not():
    watch, drifted = DriftWatch.new(2), []
    for block in range(12):
        watch.add(np.array([0.4, 0.4 if block < 8 else 1.2]))
        drifted.append(watch.close_block())
    assert drifted[:8] == [[]] * 8
    assert drifted[-1] == [1]


def test_a_new_channel_says_that_it_is_learning():
    simulation = simulate(responses=1, days=10, interval="1h")
    joint = rows(Monitor(simulation.site).process(simulation.readings), "joint_1")
    assert joint.expected[:24].isna().all()
    assert joint.expected[60:].notna().all()
    assert set(joint.status[: 3 * 24 - 1]) == {"learning"}
    assert joint.score[: 3 * 24 - 1].isna().all()
    assert set(joint.status[3 * 24 + 2 :]) == {"ok"}


def test_all_three_predictors_are_visible_and_the_band_holds_95_percent():
    results = trained().process(future()).results
    responses = results[results.channel != "traffic"]
    assert responses.notna().all(axis=None)
    np.testing.assert_allclose(responses.expected, responses.ensemble + responses.arima, atol=1e-4)
    inside = results.value.between(results.lower, results.upper).groupby(results.channel).mean()
    assert inside.between(0.93, 0.97).all()


def test_a_gap_is_filled_and_its_band_widens():
    truth = future(days=7)
    joint = rows(trained().process(truth.assign(joint_1=np.nan)), "joint_1").iloc[1:]
    actual = truth.joint_1[joint.index]
    assert (joint.expected - actual).std() < 0.1 * actual.std()
    assert actual.between(joint.lower, joint.upper).mean() > 0.85
    assert (joint.upper - joint.lower).iloc[-1] > 1.5 * (joint.upper - joint.lower).iloc[0]


@pytest.mark.parametrize("lost", [THERMOMETERS[:1], THERMOMETERS])
def test_the_band_stays_honest_without_thermometers(lost):
    update = trained().process(future(days=20).assign(**dict.fromkeys(lost, np.nan)))
    joint = rows(update, "joint_1")
    assert joint.value.between(joint.lower, joint.upper).mean() > 0.9
    assert set(joint.status[-100:]) == {"ok"}
    assert of(update, "structural") == []


def test_unseen_weather_is_stated_and_widens_the_band():
    usual, warm = future(days=4), future(days=4)
    warm[THERMOMETERS] += np.linspace(0, 25, len(warm))[:, None]
    responses = dict.fromkeys(usual.columns[5:], np.nan)
    before, after = (
        rows(trained().process(frame.assign(**responses)), "joint_1").iloc[-1]
        for frame in (usual, warm)
    )
    assert after.novelty > before.novelty + 10
    assert after.upper - after.lower > 2 * (before.upper - before.lower)


@pytest.mark.parametrize(
    ("interval", "days", "thermometers"), [("1min", 9, 1), ("7D", 1500, 1), ("1h", 40, 0)]
)
def test_it_works_from_minutes_to_weeks_and_with_no_thermometer(interval, days, thermometers):
    simulation = simulate(responses=2, thermometers=thermometers, days=days, interval=interval)
    joint = rows(Monitor(simulation.site).process(simulation.readings), "joint_1")
    late = joint.iloc[-len(joint) // 10 :]
    assert set(late.status) == {"ok"}
    assert late.residual.std() < 0.3 * joint.value.std()


def test_a_thermometer_in_fahrenheit_gives_the_same_coefficient_per_degree_celsius():
    air = simulate(responses=1, thermometers=1, days=20, interval="1h").readings.temperature_1
    site = make_site({"air": {"kind": "temperature", "unit": "°F"}, "a": {"kind": "displacement"}})
    noise = np.random.default_rng(0).normal(0, 0.01, len(air))
    update = Monitor(site).process(pd.DataFrame({"air": air * 1.8 + 32, "a": 2 * air + noise}))
    assert update.results.thermal_coefficient.iloc[-1] == pytest.approx(2, rel=0.02)


def test_a_closure_raises_one_traffic_alert_and_does_not_echo_a_week_later():
    frame = future(days=12)
    frame.loc[day(2.3) : day(2.8), "traffic"] = 0
    update = trained().process(frame)
    [alert] = of(update, "traffic")
    assert (alert.type, alert.onset.date()) == ("low", day(2).date())
    assert alert.cleared < day(3.5)
    later = rows(update, "traffic")[day(9.3) : day(9.8)]
    assert later.ensemble.sum() == pytest.approx(later.value.sum(), rel=0.15)


def test_a_refit_does_not_make_the_movement_leap():
    simulation = simulate(responses=2, thermometers=1, days=200, interval="1h", seed=3)
    joint = rows(Monitor(simulation.site).process(simulation.readings), "joint_1")[100:]
    assert joint.movement.diff().abs().max() < 1.5 * joint.value.diff().abs().max() / 2


def test_one_gauge_twice_is_not_its_own_neighbour():
    frame = simulate(responses=2, thermometers=1, days=12, interval="1h").readings.iloc[
        :, [0, 2, 3]
    ]
    frame["twin"], kinds = (
        frame.joint_1 + 5,
        ["temperature", "displacement", "strain", "displacement"],
    )
    monitor = Monitor(
        make_site({name: {"kind": kind} for name, kind in zip(frame, kinds, strict=True)})
    )
    monitor.process(frame)
    assert monitor._state.pipeline.structure.responses.neighbours(0) == [1]
