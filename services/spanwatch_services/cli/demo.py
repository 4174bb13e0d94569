"""`spanwatch demo`."""

from pathlib import Path
from typing import TYPE_CHECKING

from spanwatch_services.cli.record import Out, show_outputs
from spanwatch_services.cli.replay import show_outcome, write_replay
from spanwatch_services.cli.terminal import say

if TYPE_CHECKING:
    from spanwatch.alerts import Alert
    from spanwatch.simulate import Fault

READINGS = "simulated-readings.csv"


def demo(out: Out = Path("spanwatch-demo")) -> None:
    """Replay a simulated bridge with two planted faults, and say what the monitor found."""
    from spanwatch.common.output import all_or_nothing
    from spanwatch.formats.plain_csv import csv_chunks
    from spanwatch.simulate import demo_bridge

    bridge = demo_bridge()
    planted = [f"Planted: {_describe(fault)}" for fault in bridge.faults]
    notes = ["All these readings are simulated.", *planted]
    with all_or_nothing(out) as folder:
        say("Replaying a simulated bridge. The monitor is not told of the faults planted in it.")
        (folder / READINGS).write_bytes(b"".join(part for _, part in csv_chunks(bridge.readings)))
        overview = write_replay(bridge.site, bridge.readings, folder, [READINGS], notes)
    show_outcome(overview)
    for line, style in compare(bridge.faults, overview.alerts):
        say(line, style)
    show_outputs(out / "report.html")


def compare(faults: "tuple[Fault, ...]", alerts: "list[Alert]") -> list[tuple[str, str]]:
    """Lines, with their styles, that set each planted fault beside the first alert for it."""
    import pandas as pd

    from spanwatch.reports.phrases import duration
    from spanwatch.reports.verdict import part_notices
    from spanwatch.simulate import Stuck
    from spanwatch.site.wording import counted

    lines, explained = [], set()
    for fault in faults:
        start = pd.to_datetime(fault.start, utc=True)
        category = "sensor" if isinstance(fault, Stuck) else "structural"
        own = [
            alert
            for alert in alerts
            if alert.category == category and fault.channel in alert.channels
            if alert.raised >= start
        ]
        explained |= {alert.id for alert in own}
        lines.append((f"Planted: {_describe(fault)}", "bold"))
        if own:
            delay = duration(own[0].raised - start)
            found = f"{category} {'notice' if own[0].is_notice else 'alert'}"
            lines.append((f"  Found after {delay}, as a {found}: {own[0].summary}", "green"))
        else:
            lines.append(("  Not found.", "red"))
    others, notices = part_notices([alert for alert in alerts if alert.id not in explained])
    if others:
        lines.append((f"Raised with no planted cause: {counted(len(others), 'alert')}.", "yellow"))
    else:
        lines.append(("No other alert was raised.", ""))
    if notices:
        lines.append((f"Listed with no planted cause: {counted(len(notices), 'notice')}.", ""))
    return lines


def _describe(fault: "Fault") -> str:
    import pandas as pd

    from spanwatch.simulate import Seizure, Stuck
    from spanwatch.site.wording import when

    start = when(pd.to_datetime(fault.start, utc=True))
    match fault:
        case Stuck(channel=channel):
            return f"the gauge {channel} freezes on {start}."
        case Seizure(channel=channel, remaining=remaining):
            return f"the bearing at {channel} seizes on {start}, to {remaining:.0%} of its travel."
        case _:
            return f"{fault.channel} moves by {fault.size:g} from {start}."
