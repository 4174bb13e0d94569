"""What every predictor, and every detector, must do."""

import copy

import numpy as np
import pytest

from monitor_support import future, trained
from spanwatch.monitor.detect.single import SingleChanges
from spanwatch.monitor.predict.predictor import RESULT, Step

PREDICTORS = {
    "responses": lambda pipeline: (r := pipeline.structure.responses, r.channels),
    "traffic": lambda pipeline: (t := pipeline.traffic[0], np.array([t.channel])),
}
DETECTORS = {
    "single": lambda structure: SingleChanges(),
    "shared": lambda structure: structure.shared,
}


@pytest.fixture(params=PREDICTORS)
def predict(request):
    """Gives a copy of the predictor steps with these values, and returns their results."""
    state = trained()._state
    pipeline, first = state.pipeline, state.aligner.watermark
    predictor, channels = PREDICTORS[request.param](pipeline)
    usual = future(days=0).to_numpy()[0]

    def run(*alterations):
        own, results = (
            copy.deepcopy(predictor),
            np.full((len(alterations), len(channels)), np.nan, RESULT),
        )
        for number, (added, result) in enumerate(zip(alterations, results, strict=True), first):
            values, teaches = usual.copy(), np.ones(len(usual), bool)
            values[channels[0]] += added
            step = Step(
                state.context, number, values, teaches, pipeline.screen.statistics, pipeline.drivers
            )
            own.predict(step, result)
            list(own.learn(step, result["score"]))
        return results[:, 0]

    return run


def test_a_predictor_forecasts_a_value_before_it_sees_it_and_then_learns_from_it(predict):
    usual, raised = predict(0, 0)["expected"], predict(1, 0)["expected"]
    assert raised[0] == usual[0]
    assert raised[1] > usual[1]


def test_a_predictor_fills_a_gap_with_a_band_and_no_score(predict):
    results = predict(*[np.nan] * 12)
    assert np.isfinite(results["expected"]).all()
    assert np.isnan(results["score"]).all()
    assert (results["half_width"] > 0).all()


def test_copies_of_a_predictor_give_the_same_results(predict):
    assert str(predict(0, 1, np.nan, 0).tolist()) == str(predict(0, 1, np.nan, 0).tolist())


@pytest.fixture(params=DETECTORS)
def detect(request):
    """Gives the detector evidence of a step in every channel, at this share of a threshold."""
    structure = trained()._state.pipeline.structure
    detector, tests = DETECTORS[request.param](structure), structure.evidence.tests
    candidate, step = 8, int(tests["step"].max()) // 3 * 3

    def run(share, trusted):
        alone = tests[:, 0]
        alone["step"], alone["best"], alone["score"], alone["beyond"] = (
            step,
            candidate,
            share,
            9 * (share > 1),
        )
        size = np.sqrt(alone["information"][:, candidate] / alone["strictness"][:, candidate])
        alone["shown"][:, candidate] = share * size * np.resize([1, -1, -1], len(alone))
        before, alarms = (
            tests.tobytes(),
            detector.alarms(step, structure.evidence, np.array(trusted)),
        )
        assert tests.tobytes() == before
        return [alarm.response for alarm in alarms]

    return run


def test_a_detector_is_quiet_on_slight_evidence_and_names_each_changed_channel_once(detect):
    assert detect(0.2, [True] * 8) == []
    assert sorted(detect(1.5, [True] * 8)) == list(range(8))


def test_a_detector_names_no_channel_whose_model_is_not_trusted(detect):
    assert sorted(detect(1.5, [False] + [True] * 7)) == list(range(1, 8))
    assert detect(1.5, [False] * 8) == []
