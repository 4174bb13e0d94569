"""Background jobs, each in a thread that outlives its errors and reports them."""

import logging
import threading
import time
from collections.abc import Callable

from spanwatch.common.errors import InputError
from spanwatch_services.runtime.log import Unavailable

logger = logging.getLogger("spanwatch")
RETRY_SECONDS = 2


class Jobs:
    def __init__(self) -> None:
        self.stopping = threading.Event()
        self.problems: dict[str, str] = {}  # by job, until it next succeeds
        self.on_stop: list[Callable[[], object]] = []  # which wake the jobs that wait for more
        self._threads: list[threading.Thread] = []

    def repeat(
        self,
        name: str,
        job: Callable[[], object],
        pause: float = 0,
        at_end: Callable[[], object] = lambda: None,
    ) -> None:
        def run() -> None:
            while not self.stopping.is_set():
                succeeded = self._attempt(name, job)
                self.stopping.wait(pause if succeeded else max(pause, RETRY_SECONDS))
            self._attempt(name, at_end)

        thread = threading.Thread(target=run, name=name, daemon=True)
        thread.start()
        self._threads.append(thread)

    def stop(self, patience: float = 20) -> bool:
        """Whether every job ended in time. One that did not is safe to abandon."""
        self.stopping.set()
        for wake in self.on_stop:
            wake()
        deadline = time.monotonic() + patience
        for thread in self._threads:  # which may still grow
            thread.join(max(deadline - time.monotonic(), 0))
        return not self.running

    @property
    def running(self) -> bool:
        return any(thread.is_alive() for thread in self._threads)

    def _attempt(self, name: str, job: Callable[[], object]) -> bool:
        try:
            job()
        except Exception as error:
            foreseen = isinstance(error, InputError | Unavailable | OSError)
            problem = str(error) if foreseen else f"{type(error).__name__}; see the service's log"
            if self.problems.get(name) != problem:
                logger.error("%s: %s", name, problem, exc_info=not foreseen)
            self.problems[name] = problem
            return False
        if self.problems.pop(name, None):
            logger.info("%s: working again", name)
        return True
