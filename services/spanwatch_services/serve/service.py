"""Join the services on the embedded log, and run their background jobs."""

import time
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from functools import partial
from typing import get_args

from fastapi import FastAPI

from spanwatch.monitor.limit_monitor import LimitMonitor
from spanwatch.site.schema import Site
from spanwatch_services.console.front import Front
from spanwatch_services.detector.detector import Detector
from spanwatch_services.detector.metrics import worker_samples
from spanwatch_services.detector.saved import Saved
from spanwatch_services.gateway.comparer import Comparer
from spanwatch_services.gateway.gateway import Gateway
from spanwatch_services.gateway.jobs import start_intake
from spanwatch_services.gateway.site_files import SiteFiles
from spanwatch_services.limits.checker import Checker, warm_up
from spanwatch_services.record.record import Record
from spanwatch_services.record.shelf import Damaged
from spanwatch_services.recorder.recorder import Recorder
from spanwatch_services.recorder.spool import Spool
from spanwatch_services.runtime.metrics import Sample
from spanwatch_services.runtime.outputs import Author, Output
from spanwatch_services.runtime.sqlite_log import SqliteLog
from spanwatch_services.runtime.worker import Links, Worker
from spanwatch_services.store import Store
from spanwatch_services.web.guard import Guard
from spanwatch_services.web.process import Process, Setting

# Asleep at a time. A thread that wakes asks for Python's lock a thousand times a second until it
# has it, so hundreds that woke often would starve the one that holds it.
IDLE_SECONDS = 300


class Service(Process):
    def __init__(
        self, setting: Setting, sites: Sequence[Site], files: SiteFiles | None = None
    ) -> None:
        super().__init__(setting)
        folder, config = self.folder, self.config
        config.check_bridges([site.bridge.id for site in sites])
        folder.claim(None)
        self.log, self.store = SqliteLog(folder.log), Store(folder.store)
        comparer = Comparer(lambda: str(folder.records), lambda: nullcontext(self.log))
        self.gateway = Gateway(self.log, config, comparer)
        self.front = Front(self, self.store, self.gateway, self.log.backlog, files, self.watch)
        self.conditions = self.front.conditions
        self.recorder = Recorder(config.influxdb) if config.influxdb else None
        self.spool = Spool(folder.spool, self.recorder) if self.recorder else None
        self.workers: dict[str, Worker[Saved]] = {}
        self.limits: dict[str, Worker[LimitMonitor]] = {}
        self._started = False
        for site in sites:
            self.watch(site)
        self.store.keep_only(self.workers)

    def watch(self, site: Site) -> None:
        """Take on a bridge, or its edited site file."""
        bridge, store = site.bridge.id, self.store
        if is_new := bridge not in self.workers:
            reached = [store.offset(bridge, author) for author in get_args(Author)]
            with suppress(Damaged):  # which its detector reports
                reached.append(Record(f"{self.folder.records}/{bridge}").head.offset)
            self.log.continue_after(bridge, max(reached))
        self.gateway.set_site(site)
        if is_new:
            places = str(self.folder.snapshots), str(self.folder.records)
            periods = self.config.settle, self.config.retention
            links = Links(
                bridge, self.log, self._publish, store.recall, *places, *periods, holds_all=True
            )
            self.limits = self.limits | {bridge: Worker(Checker, links)}
            self.workers = self.workers | {bridge: Worker(Detector, links)}
            if self._started:
                store.keep_only(self.workers)
                self._start_workers(bridge)

    def application(self, guard: Guard) -> FastAPI:
        return self.front.application(guard)

    def start(self) -> None:
        jobs, config, self._started = self.jobs, self.config, True
        jobs.on_stop.append(self.log.end_waits)
        for bridge in self.workers:
            self._start_workers(bridge)
        jobs.repeat("warm-up", warm_up, pause=86_400)
        jobs.repeat("retention", self.prune, pause=3600)
        self.conditions.start(jobs, self.recorder.write_points if self.recorder else None)
        if self.spool:
            jobs.repeat("recorder", self.spool.drain, pause=1)
        start_intake(jobs, self.gateway, config, self.folder)
        self.front.start()

    def close(self) -> None:
        for part in (self.log.database, self.store.database, self.conditions, self.spool):
            if part:
                part.close()

    def prune(self) -> None:
        """Nothing goes that the oldest snapshot would need, or that has yet to meet its limits."""
        before = time.time() - self.config.retention.total_seconds()
        for bridge, worker in self.workers.items():
            saved = min(worker.snapshots.own_offsets(), default=0)
            self.log.prune(bridge, before, min(saved, self.store.offset(bridge, "limits")))

    def problems(self) -> dict[str, str]:
        found = {"disk": problem} if (problem := self.log.database.problem) else {}
        for bridge, worker in self.workers.items():
            found |= worker.problems() | self.limits[bridge].problems()
        return found | super().problems()

    def samples(self) -> Iterator[Sample]:
        yield from super().samples()
        for part in (self.conditions, self.spool, self.recorder):
            yield from part.samples() if part else ()
        problems = self.problems()
        for worker in self.workers.values():
            yield from worker_samples(worker, problems)

    def _start_workers(self, bridge: str) -> None:
        for worker in (self.limits[bridge], self.workers[bridge]):
            self.jobs.repeat(worker.job, partial(worker.work, IDLE_SECONDS), at_end=worker.save)

    def _publish(self, output: Output) -> None:
        # The spool first, or a crash between the two would leave a hole in InfluxDB.
        if self.spool:
            self.spool.add(output)
        self.store.apply(output)
