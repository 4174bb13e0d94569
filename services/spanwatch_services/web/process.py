"""What `serve` and each service of `run` are: background jobs with their health behind HTTP."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

from fastapi import FastAPI

from spanwatch_services.runtime.config import Config
from spanwatch_services.runtime.data_folder import DataFolder
from spanwatch_services.runtime.metrics import HEALTHY, PROBLEMS, Sample
from spanwatch_services.runtime.threads import Jobs
from spanwatch_services.web.guard import Guard

# With a problem whose name starts so, an alert may not be raised or may reach no one.
_VITAL = (
    *("limits", "detector", "disk", "clock", "notifications"),
    *("Kafka", "work", "the detectors", "the gateway"),
)


def vital_kind(problem: str) -> str | None:
    """Which of the kinds that fail `/healthz` a problem is of, by its name."""
    return next((kind for kind in _VITAL if problem.startswith(kind)), None)


@dataclass(frozen=True)
class Setting:
    """Where a process runs."""

    folder: DataFolder
    config: Config
    url: str


class Process(ABC):
    def __init__(self, setting: Setting) -> None:
        self.folder, self.config, self.url = setting.folder, setting.config, setting.url
        self.jobs = Jobs()

    @abstractmethod
    def application(self, guard: Guard) -> FastAPI: ...

    @abstractmethod
    def start(self) -> None:
        """Start the jobs."""

    @abstractmethod
    def close(self) -> None:
        """Called once every job has ended."""

    def problems(self) -> dict[str, str]:
        return self.jobs.problems.copy()

    def is_healthy(self) -> bool:
        return not any(map(vital_kind, self.problems()))

    def samples(self) -> Iterator[Sample]:
        yield PROBLEMS, (), len(self.problems())
        yield HEALTHY, (), self.is_healthy()
