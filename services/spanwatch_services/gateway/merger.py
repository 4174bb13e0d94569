"""Put what has come for one bridge on Kafka's topics into its log, many records to a message."""

import time
from collections import deque

from spanwatch.common.errors import InputError
from spanwatch.formats.doubts import Doubted
from spanwatch.formats.merge import Rows
from spanwatch.formats.table import quote
from spanwatch.site.schema import Site
from spanwatch_services.gateway.gateway import Gateway
from spanwatch_services.gateway.parsed import Parsed, merged, rejection, rows_of
from spanwatch_services.gateway.published import parse_published, readable_values
from spanwatch_services.gateway.row_run import RowRun, plain_row
from spanwatch_services.runtime.kafka.lanes import KafkaMessage

BACKLOG_SECONDS = 5  # a record that was in Kafka for longer may have its fellows just behind it
WINDOW_VALUES = 2_000_000  # merged at a time
MAX_UNKNOWN = 100  # channels that are reported as missing from the site file


class Merger:
    def __init__(self, bridge: str, gateway: Gateway) -> None:
        self.malformed: deque[tuple[KafkaMessage, str]] = deque()  # each with its reason
        self._bridge, self._gateway = bridge, gateway
        self._waiting: deque[tuple[list[KafkaMessage], Rows]] = deque()
        self._doubted: list[Doubted] = []  # from the malformed
        self._unknown: dict[str, bool] = {}  # whether each has been reported

    def add(self, records: list[KafkaMessage]) -> None:
        site, run, gathered = self._gateway.sites[self._bridge], RowRun(), list[KafkaMessage]()
        for record in records:
            row = plain_row(record.value, site)
            if gathered and not (row and run.has_room_for(row)):
                self._waiting.append((gathered, run.table()))
                run, gathered = RowRun(), []
            if row:
                run.add(row)
                gathered.append(record)
            else:
                self._add_alone(record, site)
        if gathered:
            self._waiting.append((gathered, run.table()))

    def _add_alone(self, record: KafkaMessage, site: Site) -> None:
        try:
            readings, unknown = parse_published(record.value, site, record.received)
        except InputError as error:
            self.malformed.append((record, str(error)))
            self._doubted += readable_values(record.value, site, record.received)
            return
        for name in unknown[: MAX_UNKNOWN - len(self._unknown)]:
            self._unknown.setdefault(name, False)
        self._waiting.append(([record], rows_of(readings)))

    def flush(self) -> None:
        """After Unavailable, call it again."""
        if self._doubted:
            self._gateway.accept(self._bridge, Parsed(doubted=self._doubted), "Kafka")
            self._doubted = []
        while window := self._window():
            if time.time() - self._waiting[0][0][0].received > BACKLOG_SECONDS:
                self._gateway.hold_clock(self._bridge)
            parsed = merged(window, self._gateway.sites[self._bridge])
            parsed.rejected = [
                rejection("Kafka", f"Kafka: the channel {quote(name)} is not in the site file.")
                for name, reported in self._unknown.items()
                if not reported
            ]
            self._gateway.accept(self._bridge, parsed, "Kafka")
            self._unknown = dict.fromkeys(self._unknown, True)
            for _ in window:
                for record in self._waiting.popleft()[0]:
                    record.done = True

    def _window(self) -> list[Rows]:
        """The oldest parts, as many as make a table that is not too large."""
        window, rows, names = list[Rows](), 0, set[str]()
        for _, part in self._waiting:
            rows += len(part.times)
            names.update(part.names)
            if window and rows * len(names) > WINDOW_VALUES:
                break
            window.append(part)
        return window
