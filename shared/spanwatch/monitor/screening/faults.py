"""Sensor alerts. Channels that fail in the same way at the same time share one."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from spanwatch.alerts import Alert
from spanwatch.monitor.context import Context
from spanwatch.monitor.screening.status import (
    DISAGREES,
    NOISY,
    OUT_OF_RANGE,
    RETIRED,
    SENTINEL,
    SILENT,
    STATUSES,
    STUCK,
)
from spanwatch.site.wording import listed, located, when

_WORDS = {
    SILENT: ("sent no values", "Check the logger's power and link, then the cable."),
    SENTINEL: ("sent only error codes", "Check the cable and the logger's input."),
    OUT_OF_RANGE: ("read out of range", "Check for an open circuit or a gauge at its end stop."),
    STUCK: (
        "repeated one value",
        "Check that the logger still samples, then that the gauge and what it measures can move.",
    ),
    NOISY: ("been far noisier than usual", "Check connectors, shielding and earthing for water."),
    DISAGREES: (
        "disagreed with the other thermometers",
        "Check its fixing, shade and calibration. The models do without it meanwhile.",
    ),
}
_NO_MODE = (
    "shown no single clear mode in its band",
    "Look at the spectrum on its page: the mode may have left the band, which would be a change in "
    "the bridge, or another may have entered it.",
)
_LOST = (SILENT, SENTINEL, OUT_OF_RANGE)


@dataclass
class Fault:
    alert: str
    status: int
    since: int
    source: str | None
    channels: list[int]
    still_faulty: list[int]
    structural_alert: str = ""
    other_alerts: list[str] = field(default_factory=list)  # of the same fault, which end with it

    @property
    def alerts(self) -> list[str]:
        return [*filter(None, [self.alert, self.structural_alert]), *self.other_alerts]

    def covers(self, status: int) -> bool:
        """A lost channel that comes back with another fault needs an alert that says so."""
        is_back = self.status in _LOST and status not in _LOST and not self.structural_alert
        return bool(status) and not is_back


@dataclass
class Faults:
    open: list[Fault] = field(default_factory=list)

    def update(
        self,
        context: Context,
        step: int,
        statuses: np.ndarray,
        since: np.ndarray,
        reporting: np.ndarray,
    ) -> None:
        """Follow each channel's fault status: 0 for none, or RETIRED."""
        site, changed, retired = context.site, [], statuses == RETIRED
        statuses = np.where(retired, 0, statuses)
        for fault in self.open:
            remaining = [i for i in fault.still_faulty if fault.covers(int(statuses[i]))]
            if remaining != fault.still_faulty:
                fault.still_faulty = remaining
                changed.append(fault)
        known = {index for fault in self.open for index in fault.still_faulty}
        new = [index for index in np.flatnonzero(statuses).tolist() if index not in known]
        for index in new:
            channel = site.channels[site.names[index]]
            if channel.formula:  # its inputs have their own alerts
                continue
            source = f"derived {index}" if channel.derive else channel.source  # it has no logger
            fault = self._shared_fault(int(statuses[index]), int(since[index]), source)
            fault.channels += [] if index in fault.channels else [index]
            fault.still_faulty.append(index)
            changed += [] if fault in changed else [fault]
        for fault in changed:
            if fault.still_faulty:
                self._report(fault, context, step, reporting)
                continue
            is_sound = not statuses[fault.channels].any()
            resolution = "the readings are sound again" if is_sound else "values are coming again"
            resolution = "it has been retired" if retired[fault.channels].all() else resolution
            now = context.grid.end(step)
            if context.ledger.is_open(fault.alert):
                context.ledger.revise(fault.alert, now, **_describe(fault, fault.channels, context))
            for alert in fault.alerts:
                context.ledger.end(alert, now, resolution)
        self.open = [fault for fault in self.open if fault.still_faulty]

    def raise_dismissed(self, context: Context, step: int, muted: np.ndarray) -> None:
        """A fault that is still there a day after its alert was dismissed gets another."""
        for fault in self.open:
            is_due = context.ledger.is_due_again(fault.alert, context.grid.end(step))
            if is_due and not muted[fault.still_faulty].all():
                fault.other_alerts.append(fault.alert)
                fault.alert = _open(fault, context, step)

    def adopt(self, alert: Alert, context: Context) -> list[int] | None:
        """Follow an alert that is on record. Gives the channels newly taken to be faulty.

        None if they are gone, or only what was learnt of them could tell that the fault is over.
        """
        site = context.site
        channels = [site.index[name] for name in alert.channels if name in site.index]
        for fault in self.open:
            same = STATUSES[fault.status] == alert.type or alert.type == "gauges_lost"
            if same and channels and set(channels) <= set(fault.still_faulty):
                fault.other_alerts.append(alert.id)
                return []
        if not channels or alert.type not in (STATUSES[each] for each in (*_LOST, STUCK)):
            return None
        status, source = STATUSES.index(alert.type), site.channels[site.names[channels[0]]].source
        since = context.grid.step(alert.onset)
        self.open.append(Fault(alert.id, status, since, source, channels, [*channels]))
        return channels

    def _shared_fault(self, status: int, since: int, source: str | None) -> Fault:
        for fault in self.open:
            if (fault.status, fault.source) == (status, source) and abs(fault.since - since) <= 6:
                return fault
        self.open.append(Fault("", status, since, source, [], []))
        return self.open[-1]

    def _report(self, fault: Fault, context: Context, step: int, reporting: np.ndarray) -> None:
        site, ledger, now = context.site, context.ledger, context.grid.end(step)
        if not fault.alert:
            fault.alert = _open(fault, context, step)
        elif ledger.is_open(fault.alert):
            ledger.revise(fault.alert, now, **_describe(fault, fault.still_faulty, context))

        names, onset = [site.names[i] for i in fault.channels], context.grid.start(fault.since)
        logger = _on_its_logger(fault, context)
        # Gauges that fail together while their logger lives may have been torn off.
        gauges = tuple(name for name in names if site.channels[name].is_response)
        alive = [name for name in logger if reporting[site.index[name]] and name not in names]
        if fault.source is None:  # the logger is a guess, so ask for more
            torn = len(names) == len(gauges) >= 3  # with drivers among them, it is a link
            torn &= any(site.channels[name].is_response for name in alive)
        else:
            torn = len(gauges) >= 2 and bool(alive)
        if fault.status in _LOST and torn and not fault.structural_alert:
            fault.structural_alert = ledger.open(
                category="structural",
                type="gauges_lost",
                severity="critical",
                channels=gauges,
                summary=(
                    f"{listed([located(site, name) for name in gauges])} were lost together on "
                    f"{when(onset)} while their logger kept reporting."
                ),
                evidence=(f"Still reporting: {listed(alive)}.",),
                advice="Look for an impact, fire or fracture at these gauges and on their cable.",
                onset=onset,
                raised=now,
                size=None,
                unit="",
            )


def _open(fault: Fault, context: Context, step: int) -> str:
    return context.ledger.open(
        category="sensor",
        type=STATUSES[fault.status],
        onset=context.grid.start(fault.since),
        raised=context.grid.end(step),
        size=None,
        unit="",
        advice=_words(fault, context)[1],
        **_describe(fault, fault.still_faulty, context),
    )


def _words(fault: Fault, context: Context) -> tuple[str, str]:
    is_derived = context.site.names[fault.channels[0]] in context.site.derived
    return _NO_MODE if is_derived and fault.status == SILENT else _WORDS[fault.status]


def _describe(fault: Fault, channels: list[int], context: Context) -> dict[str, Any]:
    """An open alert names the channels that are faulty now; one that is over, all that were."""
    site, since = context.site, when(context.grid.start(fault.since))
    names = tuple(site.names[index] for index in channels)
    places = [located(site, name) for name in names]
    subject, whole_logger = listed(places), len(names) == len(_on_its_logger(fault, context)) > 1
    if whole_logger:
        subject = f"All {len(names)} channels of {fault.source or 'the site'}"
    verb = "has" if len(names) == 1 else "have"
    fields = {
        "channels": names,
        "summary": f"{subject} {verb} {_words(fault, context)[0]} since {since}.",
        "evidence": (f"Not watched until this clears: {listed(places, 20)}.",),
    }
    alert = context.ledger.alerts.get(fault.alert)
    is_critical = whole_logger or (alert is not None and alert.severity == "critical")
    return fields | {"severity": "critical" if is_critical else "warning"}


def _on_its_logger(fault: Fault, context: Context) -> list[str]:
    channels = context.site.channels.items()
    return [
        name for name, c in channels if c.source == fault.source and name in context.site.measured
    ]
