"""The gateway on Kafka: HTTP, MQTT, folders, and the sensor and temperature topics."""

from collections.abc import Sequence
from functools import partial

from fastapi import FastAPI

from spanwatch.formats.table import quote
from spanwatch.site.schema import Site
from spanwatch_services.gateway.gateway import Gateway
from spanwatch_services.gateway.http import intake_routes
from spanwatch_services.gateway.jobs import start_intake
from spanwatch_services.gateway.merger import Merger
from spanwatch_services.gateway.parsed import rejection
from spanwatch_services.run.member import Member
from spanwatch_services.runtime.kafka.lanes import KafkaMessage, Lane
from spanwatch_services.runtime.kafka.log import KafkaWriter
from spanwatch_services.web.guard import Guard
from spanwatch_services.web.process import Setting

WAITING_SECONDS = 15


class GatewayService(Member):
    group, follows = "gateway", ("detector",)

    def __init__(self, setting: Setting, sites: Sequence[Site]) -> None:
        super().__init__(setting)
        self.config.check_bridges([site.bridge.id for site in sites])
        log = KafkaWriter(self.cluster, partial(self.lag, "detector"))
        self.gateway = Gateway(log, self.config, self.comparer())
        self._mergers: dict[str, tuple[int, Merger]] = {}  # each with its lane's count of rewinds
        for site in sites:
            self.watch(site)

    def watch(self, site: Site) -> None:
        self.gateway.set_site(site)

    def application(self, guard: Guard) -> FastAPI:
        app = super().application(guard)
        app.include_router(intake_routes(self.gateway))
        return app

    def start(self) -> None:
        super().start()
        self.jobs.repeat("backlog", self._hold_clocks, pause=1)
        self.jobs.repeat("site files to the log", self._resend_sites, pause=86_400)
        start_intake(self.jobs, self.gateway, self.config, self.folder)

    def lane_of(self, record: KafkaMessage) -> str:
        return record.key if record.key in self.gateway.sites else ""

    def open_lane(self, name: str, lane: Lane) -> None:
        if name:
            self.jobs.repeat(f"work on {name}", partial(self._merge, name, lane), pause=0.02)
        else:
            self.jobs.repeat("work on strays", partial(self._turn_away, lane))

    def _hold_clocks(self) -> None:
        """Readings that wait in Kafka, perhaps for another gateway, are not silence."""
        if self.stuck_for(self.group) > WAITING_SECONDS:
            for bridge in self.gateway.sites:
                self.gateway.hold_clock(bridge)

    def _resend_sites(self) -> None:
        """So that retention never leaves a log without one."""
        for site in self.gateway.sites.values():
            self.gateway.set_site(site)

    def _merge(self, bridge: str, lane: Lane) -> None:
        rewinds, records = lane.take()
        if bridge not in self._mergers or self._mergers[bridge][0] != rewinds:
            self._mergers[bridge] = rewinds, Merger(bridge, self.gateway)
        merger = self._mergers[bridge][1]
        merger.add(records)
        merger.flush()
        while merger.malformed:
            record, reason = merger.malformed[0]
            rejected = rejection("Kafka", f"{record.place}: {reason}", record.value)
            self.gateway.append(bridge, [rejected])
            self.dead_letters.send(record, reason)
            merger.malformed.popleft()

    def _turn_away(self, lane: Lane) -> None:
        for record in lane.peek(100):
            cause = f"no site file has the id {quote(record.key)}" if record.key else "it has none"
            self.dead_letters.send(record, f"the key must be a bridge's id, and {cause}")
