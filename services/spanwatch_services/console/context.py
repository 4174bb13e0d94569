"""What the console is given to work with."""

import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, HTTPException, Request

from spanwatch.alerts import Alert
from spanwatch.common.errors import InputError
from spanwatch.formats.table import quote
from spanwatch.site.schema import Site
from spanwatch_services.condition.service import Conditions
from spanwatch_services.gateway.gateway import Gateway
from spanwatch_services.gateway.site_files import SiteFiles
from spanwatch_services.notify.destinations import Destination
from spanwatch_services.runtime.bridge_state import BridgeState
from spanwatch_services.runtime.config import Config
from spanwatch_services.runtime.log import Unavailable
from spanwatch_services.store import Store
from spanwatch_services.web.guard import Caller, no_bridge
from spanwatch_services.web.process import Process

MAX_NAME, MAX_NOTE = 80, 2000


@dataclass(frozen=True)
class Console:
    store: Store
    conditions: Conditions
    gateway: Gateway
    backlog: Callable[[str], int]
    process: Process
    destinations: list[Destination]
    config: Config
    url: str
    site_files: SiteFiles | None
    watch: Callable[[Site], None]  # takes on a new bridge

    def states(self) -> list[BridgeState]:
        """Of the bridges being served. One that is just starting has none yet."""
        return [state for bridge in self.gateway.sites if (state := self.store.state(bridge))]

    def state(self, bridge: str) -> BridgeState:
        if state := self.store.state(bridge):
            return state
        if bridge in self.gateway.sites:
            raise Unavailable(f"{bridge} is starting")
        raise no_bridge(bridge)

    def site(self, bridge: str) -> Site:
        """Of a bridge that is being served."""
        if site := self.gateway.sites.get(bridge):
            return site
        raise no_bridge(bridge)

    def alert(self, name: str) -> Alert:
        if alert := self.store.alert(name):
            return alert
        raise HTTPException(404, f"there is no alert {quote(name)}")

    def is_catching_up(self, state: BridgeState) -> bool:
        return state.is_catching_up(self.backlog(state.id), self.config.settle, time.time())


def signature(caller: Caller, given: str, note: str) -> str:
    """The name for the history: the caller's own, wherever there are credentials."""
    name = caller.name or given.strip()
    if not (0 < len(name) <= MAX_NAME and name.isprintable()):
        raise InputError(f"by: give your name, in at most {MAX_NAME} characters")
    if len(note) > MAX_NOTE:
        raise InputError(f"note: it may have at most {MAX_NOTE:,} characters")
    return name


def new_id() -> str:
    return secrets.token_hex(8)


def check_channel(state: BridgeState, channel: str) -> None:
    if channel not in state.site.channels:
        raise HTTPException(404, f"{state.id} has no channel {quote(channel)}")


async def _console(request: Request) -> Console:
    return request.app.state.console


Context = Annotated[Console, Depends(_console)]
