"""The console on Kafka: it stores the consumers' outputs, shows them and tells people."""

import time
from collections.abc import Sequence

from fastapi import FastAPI

from spanwatch.site.schema import Site
from spanwatch_services.console.front import Front
from spanwatch_services.gateway.gateway import LONGEST_TICK, Gateway
from spanwatch_services.gateway.site_files import SiteFiles
from spanwatch_services.run.member import STALLED_SECONDS
from spanwatch_services.run.outputs import OutputFollower
from spanwatch_services.runtime.kafka.lanes import KafkaMessage
from spanwatch_services.runtime.kafka.log import KafkaWriter
from spanwatch_services.runtime.outputs import Output
from spanwatch_services.store import Store
from spanwatch_services.web.guard import Guard
from spanwatch_services.web.process import Setting

UNCHECKED_SECONDS = 60


class ConsoleService(OutputFollower):
    group, follows, is_sole = "console", ("limits", "detector"), True

    def __init__(
        self, setting: Setting, sites: Sequence[Site], files: SiteFiles | None = None
    ) -> None:
        super().__init__(setting)
        self.config.check_bridges([site.bridge.id for site in sites])
        self._store, self._log = Store(self.folder.store), KafkaWriter(self.cluster, self._behind)
        self._gateway = Gateway(self._log, self.config, self.comparer())
        self._front = Front(self, self._store, self._gateway, self._log.backlog, files, self.watch)
        self._heard = time.monotonic()
        for site in sites:
            self._gateway.know_site(site)
        self._store.keep_only(self._gateway.sites)

    def watch(self, site: Site) -> None:
        self._gateway.know_site(site)
        self._store.keep_only(self._gateway.sites)

    def application(self, guard: Guard) -> FastAPI:
        return self._front.application(guard)

    def start(self) -> None:
        super().start()
        self._front.start()

    def close(self) -> None:
        super().close()
        self._store.database.close()
        self._front.conditions.close()

    def lane_of(self, record: KafkaMessage) -> str:
        """So that one bridge's history holds up no other bridge, and no alert."""
        return f"{record.topic}, partition {record.partition}"

    def apply(self, outputs: list[Output]) -> None:
        for output in outputs:
            self._store.apply(output)
        self._heard = time.monotonic()

    def problems(self) -> dict[str, str]:
        return self._upstream_problems() | super().problems()

    def _behind(self, partition: int) -> int:
        return self.lag("detector", partition) + self.lag("console", partition)

    def _upstream_problems(self) -> dict[str, str]:
        """A quiet console must not pass for a quiet bridge."""
        if self.stuck_for("limits") > UNCHECKED_SECONDS:
            cause = "readings have waited for over a minute; see that `spanwatch run limits` runs"
            return {"limits": cause}
        if self.stuck_for("detector") > STALLED_SECONDS:
            return {"the detectors": "some readings have waited for over ten minutes"}
        if time.monotonic() - self._heard > 2 * LONGEST_TICK + self.config.grace.total_seconds():
            return {"the gateway or detectors": "not even the time of day has come through"}
        return {}
