"""The report of a replay."""

from collections.abc import Sequence
from pathlib import Path

from spanwatch.reports.overview import Overview
from spanwatch.reports.page import render
from spanwatch.reports.verdict import by_urgency, judge


def render_report(
    overview: Overview, results: Path, sources: Sequence[str], notes: Sequence[str] = ()
) -> str:
    bridge = overview.site.bridge
    return render(
        "monitoring.html",
        bridge.name or bridge.id,
        verdict=judge(overview),
        alerts=by_urgency(overview.alerts),
    )
