"""The speed and memory of derived channels, on simulated readings: `docs/fast-data.md`.

The comparison needs pyOMA2: `uv run --with pyoma-2 python benchmarks/derive.py`.
"""

import logging
import resource
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from spanwatch import Monitor
from spanwatch.common.grid import DAY
from spanwatch.derive.modes import frequency
from spanwatch.derive.simulate import vibration
from spanwatch.derive.spectrum import Series, bursts
from spanwatch.site.schema import Site
from spanwatch_services.gateway.parsed import Parsed
from spanwatch_services.record.record import Record
from spanwatch_services.runtime.config import Config
from spanwatch_services.runtime.data_folder import DataFolder
from spanwatch_services.serve.service import Service
from spanwatch_services.web.process import Setting

RATE, STEP, BLOCK = 100, 600, 10  # Hz; seconds; seconds
NATURALS, BANDS = [3.9, 5.15, 9.8], [(3.5, 4.3), (4.6, 5.7), (8.8, 10.8)]


def thirty_channels(**bridge):
    """Ten accelerometers with three modes, ten joints with travel, ten gauges with fatigue."""
    kinds = {"a": "acceleration", "joint": "displacement", "strain": "strain"}
    channels = {f"{stem}{n}": {"kind": kind} for stem, kind in kinds.items() for n in range(10)}
    rng, seconds = np.random.default_rng(0), np.arange(RATE * STEP) / RATE
    joints = np.sin(seconds / 3)[:, None] + rng.normal(0, 0.02, (len(seconds), 10))
    strains = 20 * vibration([0.4, 3.9], sensors=10, damping=0.05, noise=0.05)
    values = np.hstack([vibration(NATURALS, sensors=10), joints, strains])
    frame = pd.DataFrame(
        values, pd.Timestamp("2024-05-01", tz="UTC") + seconds * pd.Timedelta("1s")
    )
    frame = frame.set_axis(list(channels), axis=1).set_axis(frame.index.round("ms"))
    for n, band in enumerate(BANDS):
        sensors = [f"a{each}" for each in range(10)]
        channels[f"f{n}"] = {"derive": {"method": "frequency", "of": sensors, "between": band}}
    for n in range(10):
        channels[f"travel{n}"] = {"derive": {"method": "travel", "of": [f"joint{n}"]}}
        channels[f"fatigue{n}"] = {"derive": {"method": "fatigue", "of": [f"strain{n}"]}}
    return Site.model_validate({"bridge": {"id": "b", **bridge}, "channels": channels}), frame


def pace(name, take, frame, steps):
    """The first two steps, which load compiled code, are not timed."""
    seconds, peaks = 0.0, []
    for step in range(steps + 2):
        own, began = frame.shift(freq=f"{step * STEP}s"), time.process_time()
        for start in range(0, len(own), RATE * BLOCK):
            take(own.iloc[start : start + RATE * BLOCK])
        seconds += (time.process_time() - began) * (step >= 2)
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)
    print(
        f"{name}: {steps * STEP / seconds:,.0f} times real time; peak memory in MB at each "
        f"{steps * STEP / 3600 / 4:g} hours: {peaks[1 + steps // 4 :: steps // 4]}"
    )


def served(folder, steps):
    """Gateway, log, limits, record, detector and store; and thinning, with no retention at all."""
    site, frame = thirty_channels(fast_retention="0.001s")
    service = Service(Setting(DataFolder(folder), Config(), "http://localhost"), [site])

    def take(block):
        service.gateway.accept("b", Parsed(block), "benchmark")
        for name, worker in (("limits", service.limits["b"]), ("detector", service.workers["b"])):
            while service.log.backlog("b", name) or worker.has_work:
                worker.work(wait=0)

    pace("Service", take, frame, steps)
    service.close()
    record = Record(f"{folder}/records/b")
    thinned = [page for page in record.head.pages if page.thinned]
    days = (thinned[-1].last - thinned[0].first) / DAY
    size = sum((folder / "records" / "b" / page.file).stat().st_size for page in thinned)
    print(f"Its record, once thinned: {size / days / 1e6:.2f} MB a day")


def beside_pyoma2(sensors, runs=20):
    from pyoma2.functions import fdd

    logging.disable(logging.INFO)
    instants = np.arange(RATE * STEP) * (10**9 // RATE)

    def ours(values):
        return frequency(bursts([Series(instants, each) for each in values.T]), BANDS[0])

    def theirs(values, segment):
        """Frequency domain decomposition, its simplest method."""
        lines, spectra = fdd.SD_est(values.T, values.T, 1 / RATE, segment, method="per")
        return fdd.FDD_mpe(*fdd.SD_svalsvec(spectra), lines, [3.9], DF=0.4)[0][0]

    naturals = np.linspace(3.7, 4.1, runs)
    records = [
        vibration([natural, *NATURALS[1:]], sensors=sensors, seed=200 + run)
        for run, natural in enumerate(naturals)
    ]
    for name, method in {
        "spanwatch": ours,
        "pyOMA2 FDD, 1,024 a segment": lambda values: theirs(values, 1024),
        "pyOMA2 FDD, 4,096 a segment": lambda values: theirs(values, 4096),
    }.items():
        method(records[0])
        began = time.process_time()
        errors = np.array([method(values) for values in records]) / naturals - 1
        each = (time.process_time() - began) / runs
        print(
            f"{sensors} sensors, {name}: {each * 1e3:.1f} ms, worst error {abs(errors).max():.2%}"
        )


if __name__ == "__main__":
    with threadpool_limits(1), tempfile.TemporaryDirectory() as scratch:
        site, frame = thirty_channels()
        pace("Monitor", Monitor(site).process, frame, steps=24)
        served(Path(scratch), steps=72)
        for count in (3, 10) if find_spec("pyoma2") else ():
            beside_pyoma2(count)
