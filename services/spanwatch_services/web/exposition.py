"""Samples in Prometheus' text format."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from spanwatch_services.runtime.metrics import ALL, Sample, family

Samples = Callable[[], Iterable[Sample]]
_Labels = tuple[tuple[str, ...], tuple[str, ...]]  # names and values


class Exposition:
    """prometheus_client writes the headings and the labels, and this adds the numbers.

    Left to itself, it would escape a channel's labels again for every metric and every scrape.
    """

    def __init__(self, samples: Samples) -> None:
        self._samples = samples
        self._written: dict[_Labels, str] = {}  # those of the last scrape

    def text(self) -> str:
        """Samples that are not finite are left out."""
        lines = {each.name: [_write(family(each))] for each in ALL}
        before, written = self._written, dict[_Labels, str]()
        for definition, values, number in self._samples():
            if math.isfinite(number):
                key, name = (definition.labels, values), definition.name
                if (labels := written.get(key)) is None:
                    labels = written[key] = before.get(key) or _write_labels(*key)
                lines[name].append(f"{name}{labels} {float(number)!r}\n")
        self._written = written
        return "".join(map("".join, lines.values()))


@dataclass(eq=False)
class _OneFamily(Collector):
    family: Metric

    def collect(self) -> list[Metric]:
        return [self.family]


def _write(metric: Metric) -> str:
    return generate_latest(_OneFamily(metric)).decode()


def _write_labels(names: tuple[str, ...], values: tuple[str, ...]) -> str:
    """
    >>> _write_labels(("bridge",), ("north",))
    '{bridge="north"}'
    """
    gauge = GaugeMetricFamily("x", "", labels=names)
    gauge.add_metric(values, 0)
    return _write(gauge).split("\n")[-2].removeprefix("x").removesuffix(" 0.0")
