"""Follow one limit of one channel: when it is passed, when that worsens, and when it is over."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from spanwatch.alerts import Alert
from spanwatch.common.grid import NEVER, to_instant, to_moment
from spanwatch.monitor.ledger import Ledger
from spanwatch.monitor.limits.rules import AMBER, RED, WITHIN, Rule

SPELLS_KEPT = 500  # past red, in one excursion


class Reading(NamedTuple):
    instant: int
    measure: float  # which passes its limit upwards
    stamp: int  # the time that it bears, which may be too far ahead to go by
    late: bool  # a later or equal time has been seen, or it is out of its turn for another reason
    sound: bool  # it can show that the channel is back
    muted: bool  # by maintenance
    doubt: str


@dataclass
class Spell:
    """A time beyond one level. Instants are those of readings."""

    first: int
    last: int
    worst: float
    paged: float  # the worst when people were last told
    doubted: bool = False  # no sound reading has borne it out

    def is_near(self, instant: int, hold: int) -> bool:
        return self.first - hold <= instant <= self.last + hold

    def include(self, instant: int) -> None:
        self.first, self.last = min(self.first, instant), max(self.last, instant)


@dataclass
class Excursion:
    """One alert's worth: from passing a limit until the channel has been back for a while."""

    alert: str
    whole: Spell
    reds: list[Spell] = field(default_factory=list)
    in_red: bool = False  # no reading has come under red since the latest of them

    @classmethod
    def of(cls, alert: Alert, rule: Rule, latest: Reading) -> Self:
        """For an alert that is on record, of which nothing else is known."""
        size, onset = rule.sign * (alert.size or 0), to_instant(alert.onset)
        told = to_instant(alert.last_paged.time)
        last = max(told, to_instant(alert.cleared) if alert.cleared else latest.instant)
        in_red = not alert.cleared and latest.measure > rule.limits[RED]
        red = Spell(onset, last if in_red or alert.cleared else told, size, size)
        reds = [red] if alert.severity == "critical" else []
        return cls(alert.id, Spell(onset, last, size, size), reds, in_red)

    def spell_of(self, instant: int, level: int, hold: int) -> Spell | None:
        if level == AMBER:
            return self.whole
        if self.in_red and self.reds and instant >= self.reds[-1].last:
            return self.reds[-1]
        return next((red for red in reversed(self.reds) if red.is_near(instant, hold)), None)


@dataclass
class Streak:
    """Readings in a row beyond a level."""

    since: int
    last: int
    count: int = 1


@dataclass
class Watch:
    open: list[Excursion] = field(default_factory=list)  # also those that a person has closed
    past: list[Excursion] = field(default_factory=list)
    streaks: dict[int, Streak] = field(default_factory=dict)  # by level; negative for late ones

    @property
    def is_active(self) -> bool:
        """Whether a reading within the limits could change anything."""
        return bool(self.open or self.streaks)

    def follow(
        self, readings: Iterable[Reading], latest: Reading, rule: Rule, ledger: Ledger
    ) -> None:
        """`latest` is the channel's newest sound reading, these included."""
        previous: Excursion | None = None
        past_until = max((each.whole.last + rule.hold for each in self.past), default=NEVER)
        for reading in readings:
            level, since = self._level(reading, rule)
            if level < RED:
                for excursion in self.open:
                    if excursion.in_red and reading.instant > excursion.reds[-1].last:
                        excursion.in_red = False
            if level:
                past = self.past if reading.instant <= past_until else []
                known = self._find(reading, level, previous, past, latest.instant, rule, ledger)
                previous = self._pass(known, reading, level, since, rule, ledger)
            else:
                previous = None
                past_until = max(past_until, self._end_those_back(reading, rule, ledger))
        self._end_those_back(latest, rule, ledger)  # those that late readings began

    def _level(self, reading: Reading, rule: Rule) -> tuple[int, int]:
        """The highest level that has been passed for as long as its limit asks, and since when."""
        found = WITHIN, reading.stamp
        for level in (AMBER, RED):
            is_beyond = reading.measure > rule.limits[level]
            if level not in rule.must_last:
                found = (level, reading.stamp) if is_beyond else found
                continue
            key = -level if reading.late else level
            streak = self.streaks.pop(key, None)
            if not is_beyond:
                continue
            if streak is None or reading.instant < streak.last:
                streak = Streak(reading.stamp, reading.instant)
            elif reading.instant > streak.last:
                streak = Streak(streak.since, reading.instant, streak.count + 1)
            self.streaks[key] = streak
            count, duration = rule.must_last[level]
            if streak.count >= count and reading.stamp - streak.since >= duration:
                found = level, streak.since
        return found

    def _find(
        self,
        reading: Reading,
        level: int,
        previous: Excursion | None,
        past: list[Excursion],
        latest: int,
        rule: Rule,
        ledger: Ledger,
    ) -> Excursion | None:
        """The excursion that a reading belongs to. One that a person closed takes nothing new."""
        instant, found = reading.instant, None
        for excursion in [*past, *self.open]:
            whole, is_over = excursion.whole, bool(past) and excursion not in self.open
            is_near = whole.is_near(instant, rule.hold)
            if ledger.is_set_aside(excursion.alert, rule.channel):
                spell = excursion.spell_of(instant, level, rule.hold)
                worst = max(each.worst for each in (whole, *excursion.reds))
                if spell and whole.first <= instant <= whole.last and reading.measure <= worst:
                    return excursion
            elif is_over:
                if is_near and (instant <= whole.last or latest - instant >= rule.hold):
                    found = excursion
            elif is_near or excursion is previous or (instant > whole.last and not found):
                found = excursion
        return found

    def _pass(
        self,
        excursion: Excursion | None,
        reading: Reading,
        level: int,
        since: int,
        rule: Rule,
        ledger: Ledger,
    ) -> Excursion | None:
        instant, measure, is_quiet = reading.instant, reading.measure, reading.muted and level < RED
        if excursion is None:
            return None if is_quiet else self._raise(reading, level, since, rule, ledger)
        if ledger.is_set_aside(excursion.alert, rule.channel):
            return None
        spell, worse = excursion.spell_of(instant, level, rule.hold), False
        if spell is None:  # past red, for the first time or once more
            spell, worse = _spell(reading), True
            excursion.reds = sorted([*excursion.reds, spell], key=lambda red: red.last)
            del excursion.reds[:-SPELLS_KEPT]
        if level == RED and instant >= excursion.reds[-1].last:
            excursion.in_red = True
        confirms = spell.doubted and not reading.doubt
        is_news = (measure > spell.worst or confirms) and (level == RED or not excursion.reds)
        worse |= confirms and level == RED and instant != spell.last
        spell.include(instant)
        excursion.whole.include(instant)
        if worse or (is_news and not is_quiet):
            worse |= rule.has_grown(level, spell.paged, measure)
            spell.worst, spell.doubted = measure, spell.doubted and not confirms
            spell.paged = measure if worse else spell.paged
            ledger.revise(
                excursion.alert, to_moment(reading.stamp), worse, **_words(reading, level, rule)
            )
        return excursion

    def _raise(
        self, reading: Reading, level: int, since: int, rule: Rule, ledger: Ledger
    ) -> Excursion:
        alert = ledger.open(
            category="limit",
            type=rule.kind,
            channels=(rule.channel,),
            onset=to_moment(since),
            raised=to_moment(reading.stamp),
            **_words(reading, level, rule),
        )
        reds = [_spell(reading, since)] if level == RED else []
        self.open.append(Excursion(alert, _spell(reading, since), reds, level == RED))
        return self.open[-1]

    def _end_those_back(self, reading: Reading, rule: Rule, ledger: Ledger) -> int:
        """Returns the instant until which a late reading could still belong to one of them."""
        if not (self.open and reading.sound and reading.measure <= rule.lowest):
            return NEVER
        back = [each for each in self.open if reading.instant - each.whole.last >= rule.hold]
        for excursion in back:
            ledger.end(excursion.alert, to_moment(reading.instant), "back within its limits")
            self.open.remove(excursion)
            self.past = [each for each in (*self.past, excursion) if each.alert in ledger.alerts]
        return reading.instant if back else NEVER


def _spell(reading: Reading, since: int | None = None) -> Spell:
    first = reading.instant if since is None else min(since, reading.instant)
    return Spell(first, reading.instant, reading.measure, reading.measure, bool(reading.doubt))


def _words(reading: Reading, level: int, rule: Rule) -> dict[str, Any]:
    return rule.describe(level, reading.measure, to_moment(reading.stamp), reading.doubt)
