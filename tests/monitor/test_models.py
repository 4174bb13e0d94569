import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesRegressor
from statsmodels.tsa.arima.model import ARIMA
from statsmodels.tsa.arima_process import arma_generate_sample

from monitor_support import day, future, make_site, of, readings, rows, trained
from spanwatch import Monitor
from spanwatch.monitor.predict import arima, trees
from spanwatch.monitor.predict.drift import DriftWatch
from spanwatch.monitor.predict.pca import Pca
from spanwatch.monitor.predict.regression import fit_changes
from spanwatch.simulate import simulate

THERMOMETERS = [f"temperature_{number}" for number in (1, 2, 3, 4)]


def correlated(count=1500):
    rng = np.random.default_rng(0)
    return rng.normal(size=(count, 3)) @ rng.normal(size=(3, 9)) + rng.normal(0, 0.2, (count, 9))


def arma_series():
    noise = np.random.default_rng(0).standard_normal
    return arma_generate_sample([1, -1.1, 0.3], [1, 0.4], 4000, distrvs=noise)


def test_pca_agrees_with_scikit_learn():
    table = correlated()
    ours, standard = Pca.fit(table), (table - table.mean(axis=0)) / table.std(axis=0, ddof=1)
    theirs = PCA(0.9, svd_solver="full").fit(standard)
    np.testing.assert_allclose(ours.explained, theirs.explained_variance_ratio_)
    np.testing.assert_allclose(abs(ours.components), abs(theirs.components_), atol=1e-9)
    scores, along = ours.score(table[7]), theirs.transform(standard[7:8])
    assert scores.t2 == pytest.approx((along**2 / theirs.explained_variance_).sum())
    left = standard[7] - theirs.inverse_transform(along)[0]
    np.testing.assert_allclose(scores.contributions, left**2)
    assert scores.q == pytest.approx(left @ left)


def test_pca_blames_the_channel_that_moved_although_others_are_missing():
    table = correlated()
    table[np.random.default_rng(1).random(table.shape) < 0.1] = np.nan
    pca, row = Pca.fit(table), correlated()[3]
    row[[0, 1]] = np.nan
    assert pca.score(row).q < pca.q_limit
    row[4] += 8
    assert pca.score(row).q > pca.q_limit
    assert np.nanargmax(pca.score(row).contributions) == 4


def test_arima_coefficients_agree_with_statsmodels_maximum_likelihood():
    theirs = ARIMA(arma_series(), order=(2, 0, 1), trend="n").fit()
    np.testing.assert_allclose(arima.arma_coefficients(arma_series()), theirs.params[:3], atol=0.04)


def test_arima_forecasts_agree_with_statsmodels_one_step_ahead_and_through_a_gap():
    series = arma_series()
    model = np.array([arima.fit_arima(series, np.arange(len(series)), level_rate=0.0)])
    parameters = [model[name][0] for name in ("ar1", "ar2", "ma")]
    theirs = ARIMA(series, order=(2, 0, 1), trend="n").filter([*parameters, 1.0])
    _, forecasts = arima.replay(model, series, np.arange(len(series)))
    np.testing.assert_allclose(forecasts[100:], theirs.fittedvalues[100:], atol=1e-8)
    ahead = theirs.get_forecast(12)
    for mean, error in zip(ahead.predicted_mean, ahead.se_mean, strict=True):
        assert model["forecast"][0] == pytest.approx(mean, abs=1e-8)
        assert arima.half_width(model[0]) == pytest.approx(1.96 * error, rel=0.12)
        arima.observe(model[0], np.nan)


def test_flattened_trees_predict_what_scikit_learn_does():
    table, columns = correlated(), np.array([1, 4, 6])
    forest = ExtraTreesRegressor(5, max_leaf_nodes=32, random_state=0)
    forest.fit(table[:, columns], table[:, 0])
    ours = trees.predict_table(trees.flatten(forest.estimators_, columns, 1 / 5), table)
    np.testing.assert_allclose(ours, forest.predict(table[:, columns]))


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
    assert set(joint.status[: 7 * 24]) == {"learning"}
    assert joint.score[: 7 * 24].isna().all()
    assert set(joint.status[-24:]) == {"ok"}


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


@pytest.mark.parametrize("length", range(3000, 13_000, 1000))
def test_daily_cycles_are_fitted_whatever_the_length_of_an_hourly_history(length):
    steps, rng = np.arange(length), np.random.default_rng(0)
    angles = np.outer(steps, [1, 2, 3]) * 2 * np.pi / 24
    table = np.hstack([np.sin(angles), np.cos(angles)])
    y = table.sum(axis=1) + rng.normal(0, 0.05, length)
    fit = fit_changes(table, np.arange(6), np.ones(6), y, steps, np.zeros(length, int))
    np.testing.assert_allclose(fit.coefficients, 1, atol=0.02)
