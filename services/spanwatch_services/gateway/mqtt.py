"""Readings from an MQTT broker. A message is acknowledged only once it is durable."""

import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from paho.mqtt.client import Client, MQTTMessage, topic_matches_sub
from paho.mqtt.enums import CallbackAPIVersion

from spanwatch.common.errors import InputError
from spanwatch.formats import File
from spanwatch.formats.messages.records import Tags
from spanwatch.formats.table import quote
from spanwatch_services.gateway.gateway import Gateway
from spanwatch_services.gateway.line_protocol import parse_lines
from spanwatch_services.gateway.parsed import Parsed, refusal
from spanwatch_services.gateway.payloads import parse_json, parse_text, source_layout
from spanwatch_services.gateway.waiting import Delivery, WaitingLine
from spanwatch_services.runtime.config import Broker, Topic
from spanwatch_services.runtime.log import Unavailable
from spanwatch_services.runtime.threads import logger

MAX_PAYLOAD = 8_000_000  # bytes


class _Route(NamedTuple):
    rule: Topic
    bridge: str
    channel: str | None
    tags: Tags  # what the wildcards stand for, as it may tell sensors apart


class Subscriber:
    """Its session outlives it, so the broker keeps what is published while it is away."""

    def __init__(self, broker: Broker, gateway: Gateway, client_id: str) -> None:
        self._broker, self._gateway = broker, gateway
        self._problem = "not connected yet"
        self._line = WaitingLine(gateway)
        self._connection = 0  # counts the losses of it
        self._strangers: set[str] = set()
        self._stopping, self._tried = threading.Event(), threading.Event()
        self._client = client = Client(
            CallbackAPIVersion.VERSION2,
            broker.client_id or client_id,
            clean_session=False,
            manual_ack=True,
        )
        if broker.username:
            password = broker.password.get_secret_value() if broker.password else None
            client.username_pw_set(broker.username, password)
        if broker.tls or broker.ca_file:
            client.tls_set(str(broker.ca_file) if broker.ca_file else None)
        client.reconnect_delay_set(1, 30)
        client.on_connect, client.on_subscribe = self._connected, self._subscribed
        client.on_connect_fail = client.on_disconnect = self._lost
        client.on_message = self._received

    def start(self) -> None:
        usual_port = 8883 if self._broker.tls or self._broker.ca_file else 1883
        self._client.connect_async(self._broker.host, self._broker.port or usual_port)
        self._client.loop_start()

    def check(self) -> None:
        self._line.move_on()
        self._tried.wait(10)
        if self._problem:
            raise Unavailable(self._problem)

    def stop(self) -> None:
        self._stopping.set()
        self._client.disconnect()
        self._client.loop_stop()

    def take(
        self, topic: str, payload: bytes, retained: bool, done: Callable[[], object] = lambda: None
    ) -> None:
        """`done` is called once the message, or its rejection, is durable."""
        if not (route := self._route(topic)):
            done()
            return
        file = File(f"MQTT {topic[:200]}", payload)
        now = None if retained else time.time()  # a retained value may be of any age
        try:
            parsed = self._parse(file, route, now)
        except Exception as error:  # whatever went wrong, the message is kept
            parsed = refusal(file.name, error, payload)
        self._line.join(Delivery(route.bridge, parsed, file.name, done))

    def _route(self, topic: str) -> _Route | None:
        rules = (t for t in self._broker.topics if topic_matches_sub(_filter(t.levels), topic))
        if (rule := next(rules, None)) is None:  # of earlier settings, which the session remembers
            self._warn_once("a topic that is not in the settings", topic)
            return None
        levels = list(zip(rule.levels, topic.split("/", len(rule.levels) - 1), strict=False))
        if (bridge := rule.bridge or dict(levels)["{bridge}"]) not in self._gateway.sites:
            self._warn_once("a bridge that has no site file", bridge)
            return None
        sender = "_".join(level for asked, level in levels if asked in ("+", "#"))
        tags = (("topic", sender.replace("/", "_")),) if sender else ()
        return _Route(rule, bridge, rule.channel or dict(levels).get("{channel}"), tags)

    def _parse(self, file: File, route: _Route, now: float | None) -> Parsed:
        rule, bridge, channel, tags = route
        site = self._gateway.sites[bridge]
        if len(file.data) > MAX_PAYLOAD:
            raise InputError(f"{file.name}: a message may hold at most {MAX_PAYLOAD:,} bytes")
        layout = source_layout(site, rule.source)
        if rule.format == "influx":
            return parse_lines(file, {bridge: site}, bridge, now, tags=tags)[bridge]
        if rule.format == "csv":
            return parse_text(file, site, layout, arrival=now)
        return parse_json(file, site, now, channel, layout, tags, arrival=now)

    def _received(self, _: Client, __: Any, message: MQTTMessage) -> None:
        while self._line.is_full:
            if self._stopping.wait(1):  # meanwhile the broker holds the later ones
                return
        done = partial(self._acknowledge, self._connection, message.mid, message.qos)
        try:
            self.take(message.topic, bytes(message.payload), message.retain, done)
        except Exception:  # it would end the client's thread, or come again for ever
            logger.exception("MQTT: a message could not be handled")
            done()

    def _acknowledge(self, connection: int, number: int, qos: int) -> None:
        """On a later connection the broker sends it again, and its number may be another's."""
        if connection == self._connection:
            self._client.ack(number, qos)

    def _connected(self, client: Client, _: Any, __: Any, reason: Any, ___: Any) -> None:
        if reason.is_failure:
            self._problem = f"the broker refused the connection: {reason}"
        else:
            filters = (_filter(topic.topic.split("/")) for topic in self._broker.topics)
            client.subscribe([(each, self._broker.qos) for each in filters])

    def _subscribed(self, _: Client, __: Any, ___: int, reasons: list[Any], ____: Any) -> None:
        refused = any(reason.is_failure for reason in reasons)
        if refused:
            self._problem = "the broker refused a subscription"
        elif any(reason.value < self._broker.qos for reason in reasons):
            self._problem = (
                "the broker grants only QoS 0, so what is published while spanwatch is away is "
                "lost; allow QoS 1 there, or accept this with qos = 0"
            )
        else:
            self._problem = ""
        self._tried.set()
        if not refused:
            logger.info("MQTT: subscribed at %s", self._broker.host)

    def _lost(self, *_: Any) -> None:
        self._connection += 1
        if "refused the connection" not in self._problem:
            self._problem = "cannot reach the broker; trying again"
        self._tried.set()

    def _warn_once(self, what: str, name: str) -> None:
        if name not in self._strangers and len(self._strangers) < 100:
            self._strangers.add(name)
            logger.warning("MQTT: messages for %s are ignored: %s", what, quote(name))


def _filter(levels: list[str]) -> str:
    return "/".join("+" if level in ("{bridge}", "{channel}") else level for level in levels)
