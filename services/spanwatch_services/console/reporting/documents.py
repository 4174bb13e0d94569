"""A report as HTML that stands by itself: one file, with no script and nothing to fetch."""

from datetime import UTC, datetime
from typing import Any

from spanwatch_services.console.local import Local
from spanwatch_services.console.rendering import bridge_url, fill
from spanwatch_services.console.reporting.downloads import file_name
from spanwatch_services.console.reporting.plates import draw
from spanwatch_services.console.reporting.report import MOST_LISTED, Report
from spanwatch_services.console.reporting.sketches import HEIGHT, WIDTH
from spanwatch_services.runtime.bridge_state import BridgeState
from spanwatch_services.runtime.days import Days
from spanwatch_services.store import Store


def report_url(bridge: str, days: Days, part: str = "report") -> str:
    return bridge_url(bridge, part, first=days.first, last=days.last)


def contents(store: Store, state: BridgeState, report: Report) -> dict[str, Any]:
    """What `reporting/body.html` needs, in the console and in the file."""
    return {
        "bridge": state,
        "report": report,
        "plates": draw(store, state.site, report),
        "box": f"0 0 {WIDTH} {HEIGHT}",
        "most_listed": MOST_LISTED,
    }


def report_file(store: Store, state: BridgeState, report: Report, url: str) -> tuple[str, str]:
    """Its name and its text. Its links lead to the console at `url`."""
    local, values = Local(state.site), contents(store, state, report)
    text = fill("reporting/file.html", **values, local=local, origin=url, now=datetime.now(UTC))
    return file_name(state.id, "report", report.first, report.last, ending="html"), text
