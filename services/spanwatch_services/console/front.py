"""All that faces people: the pages, the alerts' messages and scheduled mail.

`serve` and the console on Kafka differ only in the log that lies behind it.
"""

from collections.abc import Callable
from functools import partial

from fastapi import FastAPI

from spanwatch.site.schema import Site
from spanwatch_services.condition.service import Conditions
from spanwatch_services.console.app import create_app
from spanwatch_services.console.context import Console
from spanwatch_services.console.derived_windows import keep_all_windows
from spanwatch_services.console.reporting.letters import write_letter
from spanwatch_services.gateway.gateway import Gateway
from spanwatch_services.gateway.http import intake_routes
from spanwatch_services.gateway.site_files import SiteFiles
from spanwatch_services.notify.mailer import Mailer
from spanwatch_services.notify.notifier import Notifier
from spanwatch_services.store import Store
from spanwatch_services.web.guard import Guard
from spanwatch_services.web.process import Process


class Front:
    def __init__(
        self,
        process: Process,
        store: Store,
        gateway: Gateway,
        backlog: Callable[[str], int],
        files: SiteFiles | None,
        watch: Callable[[Site], None],
    ) -> None:
        config, url = process.config, process.url
        self.notifier = Notifier(store, config, url, backlog)
        write = partial(write_letter, store, url)
        self.mailer = Mailer(store, config, lambda: gateway.sites, backlog, write)
        self.conditions = Conditions(process.folder.condition, config.condition, store.open_alerts)
        self._console = Console(
            store=store,
            conditions=self.conditions,
            gateway=gateway,
            backlog=backlog,
            process=process,
            destinations=self.notifier.destinations,
            config=config,
            url=url,
            site_files=files,
            watch=watch,
        )

    def application(self, guard: Guard) -> FastAPI:
        """It takes readings too, so that `spanwatch send` needs only one address."""
        app = create_app(self._console, guard)
        app.include_router(intake_routes(self._console.gateway))
        return app

    def start(self) -> None:
        console, jobs = self._console, self._console.process.jobs
        self.notifier.start(console.process)
        self.mailer.start(jobs)
        jobs.repeat("windows", partial(keep_all_windows, console.store, console.gateway), pause=600)
