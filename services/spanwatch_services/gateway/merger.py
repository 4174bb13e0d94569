"""Put what has come for one bridge on Kafka's topics into its log, many records to a message."""

import time
from collections import deque

from spanwatch.common.errors import InputError
from spanwatch.formats.table import quote
from spanwatch_services.gateway.gateway import Gateway
from spanwatch_services.gateway.parsed import merged, rejection, rows_of
from spanwatch_services.gateway.published import parse_published
from spanwatch_services.runtime.kafka.lanes import Record
from spanwatch_services.runtime.messages import Readings

BACKLOG_SECONDS = 5  # a record that was in Kafka for longer may have its fellows just behind it
WINDOW_VALUES = 2_000_000  # merged at a time
MAX_UNKNOWN = 100  # channels that are reported as missing from the site file


class Merger:
    def __init__(self, bridge: str, gateway: Gateway) -> None:
        self.malformed: deque[tuple[Record, str]] = deque()  # each with its reason
        self._bridge, self._gateway = bridge, gateway
        self._waiting: deque[tuple[Record, Readings]] = deque()
        self._unknown: dict[str, bool] = {}  # whether each has been reported

    def add(self, records: list[Record]) -> None:
        site = self._gateway.sites[self._bridge]
        for record in records:
            try:
                rows, unknown = parse_published(record.value, site)
            except InputError as error:
                self.malformed.append((record, str(error)))
                continue
            for name in unknown[: MAX_UNKNOWN - len(self._unknown)]:
                self._unknown.setdefault(name, False)
            self._waiting.append((record, rows))

    def flush(self) -> None:
        """After Unavailable, call it again."""
        while window := self._window():
            if time.time() - window[0][0].received > BACKLOG_SECONDS:
                self._gateway.hold_clock(self._bridge)
            parsed = merged(
                [rows_of(rows) for _, rows in window], self._gateway.sites[self._bridge]
            )
            parsed.rejected = [
                rejection("Kafka", f"Kafka: the channel {quote(name)} is not in the site file.")
                for name, reported in self._unknown.items()
                if not reported
            ]
            self._gateway.accept(self._bridge, parsed, "Kafka")
            self._unknown = dict.fromkeys(self._unknown, True)
            for _ in window:
                self._waiting.popleft()[0].done = True

    def _window(self) -> list[tuple[Record, Readings]]:
        """The oldest records, as many as make a table that is not too large."""
        window, rows, names = list[tuple[Record, Readings]](), 0, set[str]()
        for record, readings in self._waiting:
            rows += len(readings.instants)
            names.update(readings.channels)
            if window and rows * len(names) > WINDOW_VALUES:
                break
            window.append((record, readings))
        return window
