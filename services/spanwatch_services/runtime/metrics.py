"""Prometheus metrics. Each is defined once, for the exporter, rules and dashboards alike."""

from dataclasses import dataclass

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

Sample = tuple["Definition", tuple[str, ...], float]


@dataclass(frozen=True)
class Definition:
    name: str
    help: str
    labels: tuple[str, ...] = ("bridge",)


ALL: list[Definition] = []


def define(name: str, text: str, labels: tuple[str, ...] = ("bridge",)) -> Definition:
    ALL.append(Definition(f"spanwatch_{name}", text, labels))
    return ALL[-1]


PROBLEMS = define("service_problems", "Problems that /healthz lists.", ())
HEALTHY = define("service_healthy", "0 while /healthz fails.", ())
LAG = define("consumer_lag_messages", "Messages that a service has yet to finish.", ("topic",))
DEAD_LETTERS = define("dead_letters_total", "Messages sent to the dead-letter topic.", ("topic",))


def family(definition: Definition) -> CounterMetricFamily | GaugeMetricFamily:
    """As prometheus_client has it, with no samples yet."""
    kind = CounterMetricFamily if definition.name.endswith("_total") else GaugeMetricFamily
    return kind(definition.name, definition.help, labels=definition.labels)
