"""Heavy work in a process of its own, which yields the processor and gives its memory back."""

import multiprocessing
import os
import signal
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, wait
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from spanwatch.common.errors import InputError
from spanwatch_services.condition.ledger import Ledger
from spanwatch_services.condition.receipts import naming_settings
from spanwatch_services.runtime.log import Unavailable
from spanwatch_services.runtime.threads import logger

MAX_SECONDS = 2 * 3600
# One thread; and a user's `signal.py` in the working folder must not be taken for Python's own.
_SET_TO_1 = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "PYTHONSAFEPATH")
_STARTING = threading.Lock()
Given = ParamSpec("Given")
Result = TypeVar("Result")


def run(
    stopping: threading.Event,
    folder: Path,
    work: Callable[Concatenate[Ledger, Given], Result],
    /,
    *arguments: Given.args,
    **named: Given.kwargs,
) -> Result:
    """Call `work` with the folder's ledger. Raises its InputError, or else Unavailable."""
    deadline = time.monotonic() + MAX_SECONDS
    try:
        with _started() as (pool, pid):
            answer = pool.submit(with_ledger, folder, work, *arguments, **named)
            while not wait([answer], timeout=0.2).done:
                if stopping.is_set() or time.monotonic() > deadline:
                    os.kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM))
                    why = "the service is stopping" if stopping.is_set() else "it took too long"
                    raise Unavailable(why)
            return answer.result()
    except InputError as error:
        raise InputError(naming_settings(str(error))) from None
    except BrokenExecutor:
        stopping.wait(1)  # it is no failure if a signal to stop reached the child as it started
        raise Unavailable("its process was killed, perhaps for want of memory") from None
    except (Unavailable, OSError, sqlite3.OperationalError, MemoryError) as error:
        raise Unavailable(str(error) or "out of memory") from None
    except Exception:
        logger.exception("The condition service's child process failed")
        raise Unavailable("its process failed; see the service's log") from None


def with_ledger(
    folder: Path,
    work: Callable[Concatenate[Ledger, Given], Result],
    /,
    *arguments: Given.args,
    **named: Given.kwargs,
) -> Result:
    ledger = Ledger(folder)
    with closing(ledger.database):
        return work(ledger, *arguments, **named)


@contextmanager
def _started() -> Iterator[tuple[ProcessPoolExecutor, int]]:
    """A pool of one new process, and that process's id."""
    with _STARTING:
        earlier = {name: os.environ[name] for name in _SET_TO_1 if name in os.environ}
        os.environ.update(dict.fromkeys(_SET_TO_1, "1"))
        try:
            pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _give_way)
            pid = pool.submit(os.getpid)
        finally:
            for name in _SET_TO_1:
                del os.environ[name]
            os.environ.update(earlier)
    with pool:
        yield pool, pid.result()


def _give_way() -> None:
    """The detectors come first, for the processor and for memory. Only the service ends it."""
    for number in (signal.SIGINT, signal.SIGTERM):  # which Ctrl-C and systemd send to all
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_end_with_the_service, daemon=True).start()
    with suppress(OSError, AttributeError):
        os.nice(10)
        Path("/proc/self/oom_score_adj").write_text("1000")


def _end_with_the_service() -> None:
    if service := multiprocessing.parent_process():
        service.join()
        os._exit(1)
