"""The mails: plain HTML that needs no script, no style sheet and no image."""

from collections.abc import Sequence
from typing import Any

from spanwatch.site.wording import counted
from spanwatch_services.console.local import Local
from spanwatch_services.console.rendering import fill
from spanwatch_services.console.reporting.documents import report_file, report_url
from spanwatch_services.console.reporting.report import compile_report
from spanwatch_services.notify.messages import Document
from spanwatch_services.runtime.bridge_state import BridgeState
from spanwatch_services.runtime.days import ONE_DAY, Days
from spanwatch_services.store import Store
from spanwatch_services.store.mails import Mail

MOST_ALERTS = 15  # in a report's mail, and notices of one bridge in a digest


def write_letter(store: Store, url: str, mail: Mail, bridges: Sequence[str]) -> Document:
    states = [state for bridge in bridges if (state := store.state(bridge))]
    return _report(store, url, mail, *states) if mail.bridge else _digest(store, url, mail, states)


def _report(store: Store, url: str, mail: Mail, state: BridgeState) -> Document:
    """Mail programs do not show such plots in a mail's text, so they are in its attachment."""
    report = compile_report(store, state, mail.days)
    name, text = report_file(store, state, report, url)
    html = fill(
        "reporting/report_mail.html",
        report=report,
        local=Local(state.site),
        missed=Days(mail.since, mail.first - ONE_DAY) if mail.since < mail.first else None,
        **_common(url, mail),
    )
    return Document(f"{report.name}, {report.days}: {report.headline}", html, {name: text})


def _digest(store: Store, url: str, mail: Mail, states: list[BridgeState]) -> Document:
    """It goes back to the last one that was sent, so that no notice is passed over."""
    days, bridges = Days(mail.since, mail.last), []
    for state in states:
        report = compile_report(store, state, days)
        notices = [alert for alert in report.alerts if alert.is_notice]
        notices.sort(key=lambda notice: notice.raised < report.start)  # the new ones first
        bridges.append((report, Local(state.site), notices))
    bridges.sort(key=lambda each: (not each[2], each[0].name))
    new = sum(each.raised >= report.start for report, _, notices in bridges for each in notices)
    still_open = sum(not each.cleared for *_, notices in bridges for each in notices)
    finding = f"{counted(new, 'new notice')}, {still_open} open"
    finding = finding if any(notices for *_, notices in bridges) else "no notices"
    values = {"days": days, "bridges": bridges, "finding": finding} | _common(url, mail)
    return Document(f"Digest, {days}: {finding}", fill("reporting/digest_mail.html", **values), {})


def _common(url: str, mail: Mail) -> dict[str, Any]:
    return {"origin": url, "mail": mail, "most": MOST_ALERTS, "report_url": report_url}
