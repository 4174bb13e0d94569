"""Compile the models' kernels on a second core, while the demo starts and compiles the others.

numba compiles one kernel at a time in a process, but takes from disk any that another has done.
"""

import gc
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

STEPS = 500  # by when trees have been grown


@contextmanager
def compiling_ahead() -> Iterator[None]:
    command, silent = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
    with subprocess.Popen(command, stdin=silent, stdout=silent, stderr=silent) as helper:
        try:
            yield
        finally:
            helper.terminate()


def rehearse() -> None:
    """Take a small site's models through their first fits, without the stages that come before."""
    import numpy as np

    from spanwatch.monitor.context import Context
    from spanwatch.monitor.pipeline import Pipeline
    from spanwatch.monitor.predict.predictor import Step
    from spanwatch.site.schema import Site

    kinds = {"a": "strain", "b": "strain", "c": "temperature", "d": "temperature"}
    channels = {name: {"kind": kind} for name, kind in kinds.items()}
    context = Context.new(
        Site.model_validate({"bridge": {"id": "rehearsal", "interval": "1d"}, "channels": channels})
    )
    pipeline, teaches = Pipeline.new(context), np.ones(len(kinds), bool)
    pipeline.drivers.known[:] = True
    for number, values in enumerate(np.random.default_rng(0).random((STEPS, len(kinds)))):
        step = Step(context, number, values, teaches, pipeline.screen.statistics, pipeline.drivers)
        pipeline.structure.advance(step, pipeline.blank.copy())


if __name__ == "__main__":
    if sys.platform != "win32":
        os.nice(19)  # with no core to spare, it would only delay the demo
    gc.disable()  # it ends in seconds, and the compiler's objects all stay
    rehearse()
