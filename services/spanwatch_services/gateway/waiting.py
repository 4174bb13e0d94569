"""Messages that the log cannot take yet. They keep their order, and meet their limits at once."""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from spanwatch_services.gateway.gateway import Gateway
from spanwatch_services.gateway.parsed import Parsed
from spanwatch_services.runtime.log import Unavailable
from spanwatch_services.runtime.threads import logger

MAX_WAITING = 200_000_000  # bytes
_OVERHEAD = 5000  # bytes that even the smallest message takes once it is parsed


@dataclass(frozen=True)
class Delivery:
    bridge: str
    parsed: Parsed
    source: str
    done: Callable[[], object]  # called once it is durable

    @property
    def size(self) -> int:
        frames = [
            self.parsed.frame,
            self.parsed.unknown,
            *(each.frame for each in self.parsed.doubted),
        ]
        kept = sum(len(each.content) for each in self.parsed.rejected)
        return _OVERHEAD + kept + sum(8 * (frame.size + len(frame)) for frame in frames)


class WaitingLine:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway, self._lock = gateway, threading.Lock()
        self._waiting: deque[Delivery] = deque()
        self._size = 0

    @property
    def is_full(self) -> bool:
        return self._size > MAX_WAITING

    def join(self, delivery: Delivery) -> None:
        """Store it now if nothing waits and the log takes it. For one thread only."""
        with suppress(Unavailable):
            if not self._waiting:
                self._store(delivery)
                return
            self._gateway.check_limits(delivery.bridge, delivery.parsed)
        with self._lock:
            self._waiting.append(delivery)
            self._size += delivery.size

    def move_on(self) -> None:
        """Store what waits, or raise Unavailable. For one other thread."""
        while self._waiting:
            self._store(self._waiting[0])
            with self._lock:
                self._size -= self._waiting.popleft().size

    def _store(self, delivery: Delivery) -> None:
        try:
            self._gateway.accept(delivery.bridge, delivery.parsed, delivery.source)
        except Unavailable:
            raise
        except Exception:  # it would hold up all the others for ever
            logger.exception("%s: the message could not be handled", delivery.source)
        delivery.done()
