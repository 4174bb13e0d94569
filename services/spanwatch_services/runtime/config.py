"""The settings of the service. `docs/serve.md` lists every key."""

import re
import tomllib
from collections import Counter
from collections.abc import Collection
from datetime import timedelta
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, SecretStr, ValidationError, model_validator

from spanwatch.alerts import Category, Severity
from spanwatch.common.errors import InputError
from spanwatch.common.settings import Duration, Settings
from spanwatch_services.runtime.condition_settings import ConditionSettings
from spanwatch_services.runtime.days import Every
from spanwatch_services.runtime.setting_types import FolderOrUrl, HomePath, Secret, SecretUrl


class Route(Settings):
    """Who is told of which alerts. An empty list of bridges or categories means all."""

    name: str
    to: tuple[SecretUrl, ...] = Field(min_length=1)  # Apprise URLs
    bridges: tuple[str, ...] = ()
    categories: tuple[Category, ...] = ()
    severity: Severity = "warning"  # the least, so notices must be asked for
    repeat: Duration = timedelta(hours=4)
    escalate_to: tuple[SecretUrl, ...] = ()
    escalate_after: Duration = timedelta(hours=8)


class _Schedule(Settings):
    """Mail on each period that has ended. An empty list of bridges means all."""

    name: str = Field(min_length=1)
    to: tuple[SecretUrl, ...] = Field(min_length=1)  # Apprise URLs
    bridges: tuple[str, ...] = ()
    after: Duration = Field(default=timedelta(hours=7), le=timedelta(days=60))  # the period's end


class ReportSchedule(_Schedule):
    """A mail for each bridge."""

    every: Every = "month"


class DigestSchedule(_Schedule):
    """One mail with the notices of all its bridges."""

    every: Every = "week"


Schedule = ReportSchedule | DigestSchedule


class Heartbeat(Settings):
    url: SecretUrl
    every: Duration = timedelta(minutes=1)

    @model_validator(mode="after")
    def _is_web_address(self) -> Self:
        if not re.match(r"https?://\S+$", self.url.get_secret_value()):
            raise ValueError("url must start with http:// or https://")
        return self


class Topic(Settings):
    """An MQTT filter, in which a level may be {bridge} or {channel}."""

    topic: str = Field(min_length=1)
    bridge: str | None = None
    channel: str | None = None
    format: Literal["json", "csv", "influx"] = "json"
    source: str | None = None  # whose layout the messages have

    @property
    def levels(self) -> list[str]:
        """As a message's own topic has them, which is without a shared subscription's group."""
        return re.sub(r"^\$(?:share/[^/+#{}]+|queue)/", "", self.topic).split("/")

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        levels = self.levels
        if levels[0] == "$share" or levels == [""]:
            raise ValueError("write a shared subscription as $share/GROUP/TOPIC")
        if ("{bridge}" in levels) == (self.bridge is not None):
            raise ValueError("give either a bridge or a {bridge} level in the topic")
        special = [level for level in levels if re.search("[{}+#]", level)]
        if set(special) - {"{bridge}", "{channel}", "+", "#"} or "#" in levels[:-1]:
            raise ValueError("{bridge}, {channel}, + and a final # must each be a whole level")
        return self


class Broker(Settings):
    host: str = Field(min_length=1)
    port: int | None = Field(default=None, gt=0, lt=65536)
    tls: bool = False
    ca_file: HomePath | None = None
    username: str | None = None
    password: Secret | None = None
    client_id: str | None = None
    qos: int = Field(default=1, ge=0, le=1)  # 0 for a broker that offers no more
    topics: tuple[Topic, ...] = Field(min_length=1)


class Folder(Settings):
    path: HomePath
    bridge: str
    pattern: str = Field(default="*", pattern=r"^[^/]")
    every: Duration = timedelta(seconds=2)
    decimal: Literal["point", "comma"] | None = None
    encoding: str | None = None


class Influx(Settings):
    url: str = Field(pattern=r"^https?://[^\s@]+$")
    org: str = "spanwatch"
    bucket: str = "spanwatch"
    token: Secret = SecretStr("")
    ca_file: HomePath | None = None


class Kafka(Settings):
    brokers: tuple[str, ...] = Field(default=("localhost:9092",), min_length=1)
    prefix: str = Field(default="spanwatch", pattern=r"^[\w.-]{1,100}$")  # of topics and groups
    partitions: int = Field(default=12, ge=1, le=1000)  # fixed once the topics exist
    replicas: int | None = Field(default=None, ge=1)  # by default, the broker's own setting
    tls: bool = False
    ca_file: HomePath | None = None
    certificate: HomePath | None = None  # and its key, for mutual TLS
    key: HomePath | None = None
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "SCRAM-SHA-512"
    username: str | None = None
    password: Secret | None = None
    session: Duration = Field(  # of silence, before a worker's bridges go to another
        default=timedelta(seconds=20), ge=timedelta(seconds=6), le=timedelta(minutes=10)
    )
    merge_wait: Duration = timedelta(minutes=1)  # release 0.1.0's; it has no effect

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if wrong := [b for b in self.brokers if not re.fullmatch(r"([\w.-]+|\[\S+\]):\d+", b)]:
            raise ValueError(f"broker no. {self.brokers.index(wrong[0]) + 1} must be host:port")
        if (self.username is None) != (self.password is None):
            raise ValueError("give both username and password, or neither")
        if not self.tls and (self.ca_file or self.certificate or self.key):
            raise ValueError("ca_file, certificate and key need tls = true")
        if not self.tls and self.username and self.mechanism == "PLAIN":
            raise ValueError("PLAIN would show the password to the network: set tls = true")
        return self


class Config(Settings):
    version: Literal[1] = 1
    url: str | None = Field(
        default=None, pattern=r"^https?://([\w.-]+|\[[\da-f:]+\])(:\d+)?/?$"
    )  # as people reach it
    retention: Duration = timedelta(days=3 * 365)  # of raw readings, from their arrival
    grace: Duration = timedelta(minutes=5)  # for backlogs to come in after an outage of our own
    settle: Duration = timedelta(seconds=30)  # without old readings, for history to count as over
    max_ahead: Duration = timedelta(hours=1)  # of a reading's time, against our clock
    max_backlog: int = Field(default=20_000, ge=1)  # messages of one bridge
    routes: tuple[Route, ...] = ()
    reports: tuple[ReportSchedule, ...] = ()
    digests: tuple[DigestSchedule, ...] = ()
    heartbeat: Heartbeat | None = None
    mqtt: tuple[Broker, ...] = ()
    folders: tuple[Folder, ...] = ()
    influxdb: Influx | None = None
    kafka: Kafka = Kafka()
    snapshots: FolderOrUrl | None = None  # by default, with the data
    condition: ConditionSettings = ConditionSettings()

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        for what, tables in (("routes", self.routes), ("reports or digests", self.schedules)):
            for name, uses in Counter(table.name for table in tables).items():
                if uses > 1:
                    raise ValueError(f'two {what} are named "{name}"')
        return self

    @property
    def schedules(self) -> tuple[Schedule, ...]:
        return (*self.reports, *self.digests)

    def check_bridges(self, known: Collection[str]) -> None:
        """A misspelt bridge would otherwise page no one, and say nothing."""
        named = {
            "routes": [bridge for route in self.routes for bridge in route.bridges],
            "reports": [bridge for each in self.reports for bridge in each.bridges],
            "digests": [bridge for each in self.digests for bridge in each.bridges],
            "condition.inventory_ids": list(self.condition.inventory_ids),
            "folders": [folder.bridge for folder in self.folders],
            "mqtt": [t.bridge for broker in self.mqtt for t in broker.topics if t.bridge],
        }
        for table, bridges in named.items():
            if unknown := [bridge for bridge in bridges if bridge not in known]:
                raise InputError(f'settings, {table}: no site file has the id "{unknown[0]}"')


def load_config(path: Path | None) -> Config:
    """Errors never quote the file, which may hold secrets. Its paths are relative to it."""
    if path is None:
        return Config()
    home = {"home": path.resolve().parent}
    try:
        return Config.model_validate(tomllib.loads(path.read_text("utf-8-sig")), context=home)
    except ValidationError as error:
        first = error.errors()[0]
        key = "".join(f" no. {p + 1}" if isinstance(p, int) else f".{p}" for p in first["loc"])
        cause = "unknown key" if first["type"] == "extra_forbidden" else first["msg"]
        place = ": ".join(filter(None, [str(path), key[1:]]))
        raise InputError(f"{place}: {cause.removeprefix('Value error, ')}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid TOML in UTF-8: {error}") from None
