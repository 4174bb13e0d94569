"""Check blocks of readings against all of a site's limits."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Self

import numpy as np

from spanwatch.common.compiled import Array, kernel, record
from spanwatch.common.grid import FOREVER, HOUR, NEVER, nanoseconds, to_instant
from spanwatch.monitor.align.block import Block
from spanwatch.monitor.align.calibration import Calibration, possible
from spanwatch.monitor.ledger import Ledger
from spanwatch.monitor.ledger.exclusions import Effect
from spanwatch.monitor.limits.excursions import Excursion, Reading, Watch
from spanwatch.monitor.limits.pairing import Pairing
from spanwatch.monitor.limits.rules import AMBER, COLOURS, KINDS, RED, Rule
from spanwatch.site.schema import Site

# Of each channel: its newest sound reading, and those from which rates are measured. The second
# of these is for readings that are out of their turn.
CHANNEL = record(latest=int, value=float, rate=float, anchors=(float, 2), anchored=(int, 2))
TIMELY, APART, LATE, REPEATED, IMPOSSIBLE = range(5)
_DOUBTS = {
    LATE: "it came after later readings, and may repeat the time of one",
    REPEATED: "it repeats the time of an earlier one",
    IMPOSSIBLE: "it is outside the range that the sensor can measure",
}


@dataclass
class Limits:
    site: Site
    channels: Array
    watches: dict[str, dict[str, Watch]] = field(default_factory=dict)  # by channel and kind
    pairings: list[Pairing] = field(default_factory=list)
    withdrawn: dict[str, list[str]] = field(default_factory=dict)  # alerts, by the command's id
    # By a correction's id, the alerts that it raised, each with the end of its readings.
    raised: dict[str, dict[str, int]] = field(default_factory=dict)

    @classmethod
    def new(cls, site: Site) -> Self:
        return cls(site, no_readings(len(site.channels)))

    def __post_init__(self) -> None:
        site = self.site
        limited = [n for n in site.formulas if np.isfinite(self._lowest[site.index[n]]).any()]
        self.pairings = self.pairings or [Pairing.new(site, name) for name in limited]

    def check(self, block: Block, ledger: Ledger) -> None:
        """Readings as they come."""
        self._scan(block, ledger)
        for pairing in self.pairings if len(block) else ():
            self._scan(pairing.add(block, self.site, self.calibration), ledger)

    def check_apart(
        self, block: Block, ledger: Ledger, doubt: str = "", horizon: int = FOREVER
    ) -> None:
        """Readings out of their turn. One in `doubt` can raise an alert, but cannot end one.

        A time beyond `horizon` is not waited for before an alert ends.
        """
        self._scan(block, ledger, True, doubt, horizon)

    def close_before(self, instant: int, ledger: Ledger) -> None:
        """Stop waiting for a formula's inputs."""
        for pairing in self.pairings:
            self._scan(pairing.close_before(instant, self.site, self.calibration), ledger)

    def beyond(self) -> dict[str, str]:
        """The channels whose newest reading is past a limit, with its colour."""
        value = self.channels["value"][:, None]
        measures = np.hstack([value, -value, self.channels["rate"][:, None]])
        found: dict[str, str] = {}
        for index, kind in np.argwhere(measures > self._lowest).tolist():
            name = self.site.names[index]
            is_red = measures[index, kind] > self.rules[name][KINDS[kind]].limits[RED]
            found[name] = COLOURS[RED] if is_red else found.get(name, COLOURS[AMBER])
        return found

    def passed_since(self, moment: datetime) -> list[str]:
        """The alerts whose limit has been passed at this moment or after it."""
        excursions = (each for _, _, watch in self.all_watches() for each in watch.open)
        return [each.alert for each in excursions if each.whole.last >= to_instant(moment)]

    def with_site(self, site: Site, ledger: Ledger) -> Self:
        """Every alert goes on by its channel's name. A changed limit meets the newest reading."""
        new, before = self.new(site), self.site
        ledger.rename(site.renamed)
        watches = {site.renamed.get(name, name): each for name, each in self.watches.items()}
        new.watches = {name: each for name, each in watches.items() if name in site.channels}
        new.withdrawn, new.raised = self.withdrawn, self.raised
        for name in site.channels.keys() & before.channels.keys():
            state = new.channels[site.index[name]]
            state["latest"] = self.channels[before.index[name]]["latest"]
            if all(_calibration(site, n) == _calibration(before, n) for n in site.rests_on[name]):
                new.channels[site.index[name]] = self.channels[before.index[name]]
        kept = {each.channel: each for each in self.pairings}
        for place, pairing in enumerate(new.pairings):
            same = [_calibration(site, n) == _calibration(before, n) for n in pairing.inputs]
            if all(same) and kept.get(pairing.channel, pairing).inputs == pairing.inputs:
                new.pairings[place] = kept.get(pairing.channel, pairing)
        new.take_over(ledger)
        for name in new.beyond():
            for kind, rule in new.rules[name].items():
                if rule.limits != self.rules[name][kind].limits:
                    latest = new._latest(name, kind, ledger)
                    new._watch(name, kind).follow([latest], latest, rule, ledger)
        return new

    def take_over(self, ledger: Ledger) -> None:
        """Follow exactly the limit alerts that the ledger has."""
        followed = set()
        for _, _, watch in self.all_watches():
            known = [each for each in (*watch.past, *watch.open) if each.alert in ledger.alerts]
            watch.past = [each for each in known if ledger.alerts[each.alert].ending]
            watch.open = [each for each in known if not ledger.alerts[each.alert].ending]
            followed |= {each.alert for each in known}
        for alert in list(ledger.alerts.values()):
            name, kind = alert.channels[0], alert.type
            if alert.category != "limit" or alert.id in followed or alert.resolution == "withdrawn":
                continue
            if name in self.site.channels:
                watch, latest = self._watch(name, kind), self._latest(name, kind, ledger)
                excursion = Excursion.of(alert, self.rules[name][kind], latest)
                (watch.past if alert.cleared else watch.open).append(excursion)
            elif not alert.cleared:
                cause = f"{name} is no longer in the site file"
                ledger.lose_track(alert.id, alert.reports[-1].time, cause)

    @cached_property
    def calibration(self) -> Calibration:
        return Calibration.new(self.site)

    def _scan(
        self,
        block: Block | None,
        ledger: Ledger,
        apart: bool = False,
        doubt: str = "",
        horizon: int = FOREVER,
    ) -> None:
        if block is None or not len(block):
            return
        values = block.values if block.unscreened is None else block.unscreened
        interval = nanoseconds(self.site.bridge.interval)
        rows = (block.columns, block.instants, values, interval, apart)
        passed = np.zeros((len(block.columns), len(KINDS)), bool)
        statuses, rates = np.zeros(values.shape, np.int8), np.full(values.shape, np.nan)
        _measure(self.channels, self._possible, self._lowest, *rows, passed, statuses, rates)
        for name, kind, watch in self.all_watches():
            if watch.is_active:
                passed[block.columns == self.site.index[name], KINDS.index(kind)] = True
        for column, place in np.argwhere(passed).tolist():
            name, kind = self.site.names[block.columns[column]], KINDS[place]
            rule = self.rules[name][kind]
            measures = rates[:, column] if kind == "rate" else rule.sign * values[:, column]
            given = ~np.isnan(measures)
            for each in self.site.rests_on[name]:
                given &= ~_during("struck", each, block.instants, ledger)
            stamps, status = block.instants[given], statuses[given, column]
            readings = map(
                Reading,
                np.minimum(stamps, horizon).tolist(),
                measures[given].tolist(),
                stamps.tolist(),
                (status != TIMELY).tolist(),
                ((status != IMPOSSIBLE) & (not doubt)).tolist(),
                _during("muted", name, stamps, ledger).tolist(),
                [doubt or _DOUBTS.get(each, "") for each in status.tolist()],
            )
            self._watch(name, kind).follow(readings, self._latest(name, kind, ledger), rule, ledger)

    def _latest(self, name: str, kind: str, ledger: Ledger) -> Reading:
        state, sign = self.channels[self.site.index[name]], self.rules[name][kind].sign
        instant, measure = int(state["latest"]), float(state["rate" if kind == "rate" else "value"])
        muted = bool(_during("muted", name, np.array([instant]), ledger)[0])
        return Reading(instant, sign * measure, instant, False, True, muted, "")

    def _watch(self, name: str, kind: str) -> Watch:
        return self.watches.setdefault(name, {}).setdefault(kind, Watch())

    def all_watches(self) -> Iterator[tuple[str, str, Watch]]:
        for name, watches in self.watches.items():
            yield from ((name, kind, watch) for kind, watch in watches.items())

    @cached_property
    def rules(self) -> dict[str, dict[str, Rule]]:
        site = self.site
        return {name: {kind: Rule.of(site, name, kind) for kind in KINDS} for name in site.channels}

    @cached_property
    def _lowest(self) -> np.ndarray:
        """Channel × kind."""
        return np.array([[rule.lowest for rule in each.values()] for each in self.rules.values()])

    @cached_property
    def _possible(self) -> np.ndarray:
        return np.array([c.range or possible(c) for c in self.site.channels.values()], float)


def no_readings(count: int) -> np.ndarray:
    return np.array([(NEVER, np.nan, np.nan, (np.nan,) * 2, (NEVER,) * 2)] * count, CHANNEL)


def _calibration(site: Site, name: str) -> tuple[object, ...] | None:
    channel = site.channels.get(name)
    return (
        (channel.scale, channel.offset, channel.calibrations, channel.formula) if channel else None
    )


def _during(effect: Effect, name: str, instants: np.ndarray, ledger: Ledger) -> np.ndarray:
    inside = np.zeros(len(instants), bool)
    for period in ledger.in_force.of(name, effect):
        if period.start > NEVER:  # else it is a model that learns afresh
            inside |= (period.start <= instants) & (instants < period.end)
    return inside


@kernel
def _measure(
    channels: Array,
    possible: np.ndarray,
    lowest: np.ndarray,
    columns: np.ndarray,
    instants: np.ndarray,
    values: np.ndarray,
    interval: int,
    apart: bool,
    passed: np.ndarray,
    statuses: np.ndarray,
    rates: np.ndarray,
) -> None:
    """Write which limits each column has passed, and each reading's status and rate an hour."""
    for row, instant in enumerate(instants):
        for column, index in enumerate(columns):
            value, channel = values[row, column], channels[index]
            if np.isnan(value):
                continue
            status = APART if apart else TIMELY
            if not possible[index, 0] <= value <= possible[index, 1]:
                status = IMPOSSIBLE
            elif instant <= channel.latest:
                status = REPEATED if instant == channel.latest else LATE
            own = int(status in (APART, LATE))
            base = 0 if channel.anchored[own] < channel.anchored[0] <= instant else own
            # Over at least one step, or noise between fast readings would be a huge rate.
            elapsed = instant - channel.anchored[base]
            rate = abs(value - channel.anchors[base]) / max(elapsed, interval) * HOUR
            rate = rate if elapsed >= 0 else np.nan
            if status <= LATE and not 0 <= elapsed < interval:
                channel.anchors[own], channel.anchored[own] = value, instant
            if status == TIMELY:
                channel.latest, channel.value, channel.rate = instant, value, rate
            statuses[row, column], rates[row, column] = status, rate
            passed[column, 0] |= value > lowest[index, 0]
            passed[column, 1] |= -value > lowest[index, 1]
            passed[column, 2] |= rate > lowest[index, 2]
