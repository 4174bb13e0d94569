"""The state of the forecasts as Prometheus samples, and each refresh as InfluxDB points."""

from collections.abc import Iterator
from datetime import UTC, datetime, time

from influxdb_client.client.write.point import Point

from spanwatch_services.condition import metrics, points
from spanwatch_services.condition.ranking import Ranking
from spanwatch_services.condition.versions import Refresh, Summary
from spanwatch_services.runtime.metrics import Sample


def forecast_samples(refresh: Refresh, summary: Summary, ranking: Ranking) -> Iterator[Sample]:
    yield metrics.VERSION, (), refresh.version or 0
    yield metrics.REFRESHED, (), refresh.time.timestamp()
    yield metrics.REFRESH_SECONDS, (), refresh.seconds
    # Counted now, since bridges fall due also while refreshes fail.
    yield metrics.OVERDUE, (), ranking.count("overdue") if ranking.plan else summary.overdue
    yield metrics.DUE, (), ranking.count("due") if ranking.plan else summary.due
    yield metrics.HIGH_RISK, (), summary.high_risk
    yield metrics.TOTAL_RISK, (), summary.risk
    for condition, bridges in summary.conditions.items():
        yield metrics.BRIDGES, (condition,), bridges
    for scenario, years, condition, expected in summary.forecast:
        yield metrics.FORECAST, (scenario, str(years), condition), expected
    for scenario, before, after, probability in summary.transitions:
        yield metrics.TRANSITION, (scenario, before, after), probability
    for model, score in summary.backtest.items():
        yield metrics.BACKTEST, (model,), score
    for bridge, _, inspect_by, risk, chance in summary.riskiest:
        yield metrics.RISK, (bridge,), risk
        yield metrics.CHANCE_POOR, (bridge,), chance
        yield metrics.INSPECT_BY, (bridge,), datetime.combine(inspect_by, time(), UTC).timestamp()


def refresh_points(refresh: Refresh, summary: Summary | None) -> Iterator[Point]:
    """The same every time, so that writing them twice changes nothing."""

    def point(measurement: points.Measurement, *values: object) -> Point:
        tags, cells = values[: len(measurement.tags)], values[len(measurement.tags) :]
        fields = [float(cell) if isinstance(cell, int) else cell for cell in cells]
        parts = {"measurement": measurement.name, "time": refresh.time}
        parts["tags"] = dict(zip(measurement.tags, map(str, tags), strict=True))
        parts["fields"] = dict(zip(measurement.fields, fields, strict=True))
        return Point.from_dict(parts)

    yield point(points.REFRESH, refresh.error is not None, refresh.seconds, refresh.version)
    if summary is None:
        return
    counts = [summary.conditions[name] for name in ("Poor", "Fair", "Good")]
    late = summary.overdue, summary.due
    yield point(points.NETWORK, sum(counts), *counts, *late, summary.high_risk, summary.risk)
    yield from (point(points.FORECAST, *row) for row in summary.forecast)
    yield from (point(points.TRANSITION, *row) for row in summary.transitions)
    yield from (point(points.BACKTEST, *row) for row in summary.backtest.items())
    for rank, (bridge, state, inspect_by, risk, chance) in enumerate(summary.riskiest, 1):
        one_line = " ".join(bridge.split())
        yield point(points.RISKIEST, f"{rank:02}", one_line, state, str(inspect_by), risk, chance)
