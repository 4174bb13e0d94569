"""Outputs on Kafka. Alerts have a topic of their own, where no results can hold them up."""

from contextlib import closing, suppress

from kafka import TopicPartition

from spanwatch.alerts import Alert
from spanwatch.commands import Undo
from spanwatch.common.errors import InputError
from spanwatch.monitor.ledger.decisions import Decision
from spanwatch_services.runtime.kafka.cluster import Cluster
from spanwatch_services.runtime.kafka.log import next_records
from spanwatch_services.runtime.messages import encode, unpack
from spanwatch_services.runtime.outputs import Author, OnRecord, Output

_FINDINGS = ("alerts", "news", "decisions")


def publish(cluster: Cluster, output: Output) -> None:
    if not (output.alerts or output.decisions):
        cluster.send("outputs", output.bridge, encode(output))
    elif output.author == "limits":
        cluster.send("alerts", _key(output.bridge, output.author), encode(output))
    else:
        names = ("bridge", "offset", "received", *_FINDINGS)
        findings = Output(**{name: getattr(output, name) for name in names})
        cluster.send("alerts", _key(output.bridge, output.author), encode(findings))
        rest = output.model_copy(update=dict.fromkeys(_FINDINGS, ()))
        cluster.send("outputs", output.bridge, encode(rest))


def recall(cluster: Cluster, bridge: str, author: Author) -> OnRecord | None:
    partition = TopicPartition(cluster.name("alerts"), cluster.partition(bridge))
    offset, alerts, decisions = 0, dict[str, Alert](), dict[str, Decision]()
    with cluster.reaching(), closing(cluster.reader()) as consumer:
        consumer.assign([partition])
        while records := next_records(consumer, partition):
            for record in (each for each in records if each.key == _key(bridge, author).encode()):
                with suppress(InputError):  # the console sends it to the dead letters
                    output = unpack(record.value, Output.model_validate_json)
                    if output.offset >= offset:
                        offset = output.offset
                        _take(output, alerts, decisions)
    return OnRecord(offset, [*alerts.values()], [*decisions.values()]) if offset else None


def _take(output: Output, alerts: dict[str, Alert], decisions: dict[str, Decision]) -> None:
    alerts |= {alert.id: alert for alert in output.alerts}
    for decision in output.decisions:
        if isinstance(decision.command, Undo):
            decisions.pop(decision.command.command, None)
        else:
            decisions[decision.id] = decision


def _key(bridge: str, author: Author) -> str:
    return f"{bridge}/{author}"
