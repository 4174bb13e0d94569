from spanwatch import Monitor
from spanwatch.monitor.detect import evidence
from spanwatch.monitor.predict import features, forecast, kalman, noise, pca
from spanwatch.simulate import demo_bridge
from spanwatch_services.serve.demo_kernels import rehearse
from spanwatch_services.serve.demo_views import with_levels

SLOW_TO_COMPILE = [
    (forecast, "advance"),
    (evidence, "_advance"),
    (evidence, "_replay"),
    (kalman, "_run"),
    (noise, "_shock_sizes"),
    (features, "_fill_table"),
    (pca, "_score_table"),
]


def test_the_rehearsal_calls_the_slow_kernels_with_the_types_that_the_demo_does(monkeypatch):
    calls = set()

    def noting(name, kernel):
        def call(*arguments):
            calls.add((name, *map(kernel.typeof_pyval, arguments)))
            return kernel(*arguments)

        return call

    for module, name in SLOW_TO_COMPILE:
        monkeypatch.setattr(module, name, noting(name, getattr(module, name)))
    rehearse()
    rehearsed = calls.copy()
    calls.clear()
    bridge = with_levels(demo_bridge())
    Monitor(bridge.site).process(bridge.readings[:300])
    assert calls == rehearsed
