"""Listen for HTTP, safely, and run a process's jobs behind it until told to stop."""

import logging
import signal
import socket
import ssl
import sys
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

import uvicorn
from threadpoolctl import threadpool_limits

from spanwatch.common.errors import InputError
from spanwatch_services.runtime.config import Config
from spanwatch_services.runtime.data_folder import DataFolder
from spanwatch_services.runtime.log import Unavailable
from spanwatch_services.runtime.threads import logger
from spanwatch_services.web.access import Access
from spanwatch_services.web.guard import Guard, is_loopback
from spanwatch_services.web.process import Process, Setting

Hosted = TypeVar("Hosted", bound=Process)
# Longer than clients and proxies keep a connection, or it may be closed just as they use it.
KEEP_ALIVE_SECONDS = 130


@dataclass(frozen=True)
class Address:
    host: str = "127.0.0.1"
    port: int = 8000
    certificate: Path | None = None
    key: Path | None = None
    behind_proxy: bool = False


def guard_for(address: Address, access: Access, config: Config) -> Guard:
    """Refuses to let other machines in without credentials, or to take those in plain text."""
    remote = not is_loopback(address.host)
    published = config.url is not None and not is_loopback(urlsplit(config.url).hostname or "")
    guard = Guard(access, exposed=remote or published or address.behind_proxy, url=config.url)
    credentials = access.credentials
    if guard.exposed and not (credentials.operators or credentials.tokens):
        raise InputError(
            "other machines could reach this address, so it needs credentials: first run "
            f"`spanwatch access operator NAME --data {access.path.parent}`"
        )
    if remote and not (address.certificate or address.behind_proxy):
        raise InputError(
            "passwords and tokens would cross the network in plain text: give --certificate and "
            "--key, or --behind-proxy if a proxy adds HTTPS"
        )
    if address.key and not address.certificate:
        raise InputError("--key needs --certificate")
    if address.certificate:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(
                address.certificate, address.key
            )
        except OSError as error:
            raise InputError(
                f"{address.certificate}: cannot use it with its key: {error}"
            ) from None
    return guard


def host(
    make: Callable[[Setting], Hosted],
    folder: DataFolder,
    config: Config,
    address: Address,
    lock: str | None,
    on_ready: Callable[[Hosted], None],
) -> bool:
    """Returns whether every job ended, rather than being left in the middle of its work.

    `lock` names a command that may use the folder only once at a time.
    """
    guard = guard_for(address, Access(folder.access), config)
    _tune_process()
    folder.path.mkdir(mode=0o700, parents=True, exist_ok=True)
    with folder.locked(lock) if lock else nullcontext(), _listen(address) as listener:
        url = (config.url or _own_url(address, listener.getsockname()[1])).rstrip("/")
        try:
            process = make(Setting(folder, config, url))
        except Unavailable as error:
            raise InputError(f"{folder.path}: {error}") from None
        settings = uvicorn.Config(
            process.application(guard),
            ssl_certfile=address.certificate,
            ssl_keyfile=address.key,
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=5,
        )
        server = uvicorn.Server(settings)
        # Uvicorn passes a signal on once it has stopped, which must not cut the snapshots short.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, server.handle_exit)
        try:
            process.start()
            on_ready(process)
            server.run([listener])
            logger.info("Stopping, once the work in hand is saved")
        finally:
            if ended := process.jobs.stop():
                process.close()
    return ended


def _listen(address: Address) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        listener = socket.create_server((address.host, address.port), family=family)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise InputError(f"cannot listen on {address.host}, port {address.port}: {cause}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _own_url(address: Address, port: int) -> str:
    host = socket.gethostname() if address.host in ("0.0.0.0", "::", "") else address.host
    scheme = "https" if address.certificate else "http"
    return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"


def _tune_process() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logger.setLevel(logging.INFO)
    threadpool_limits(1)  # bridges already run side by side
    sys.setswitchinterval(0.001)  # so that a request is not kept waiting by a refit
