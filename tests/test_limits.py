"""Each case runs in a child whose memory is capped, so reading a whole bomb would fail it."""

import multiprocessing
import re
import sys
from concurrent.futures import ProcessPoolExecutor

import pytest

from services.harness import PATIENCE
from services.oversized import CASES, refusal

PRELOADED = ["pytest", "spanwatch_services.serve.service", "spanwatch.analyses", "spanwatch.rating"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")
@pytest.mark.parametrize("name", CASES)
def test_input_past_a_limit_is_refused_under_a_memory_cap(name, tmp_path):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([*PRELOADED, "openpyxl", "pypdf", "fastapi.testclient"])
    with ProcessPoolExecutor(1, context) as child:  # which, unlike a Pool, may have children
        message = child.submit(refusal, name, tmp_path).result(PATIENCE)
    assert re.search(CASES[name][0], message.replace(str(tmp_path), "")), message[:500]
