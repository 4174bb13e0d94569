"""What each row would change in the stored inspection, and whether it may.

A value is *kept* out if it is an old word come again: one that this source has said before and
another has since corrected, or the grade that a person's decision replaced.
"""

import hashlib
import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from spanwatch.common.errors import InputError
from spanwatch.condition import Scale
from spanwatch.condition.scales import is_unrated
from spanwatch.formats.table import quote
from spanwatch_services.condition.ledger import Entry
from spanwatch_services.condition.receipts import Difference, LeftOut, What
from spanwatch_services.condition.said import Said, said_of, standing, values_of

MAX_FOLLOWED = 30_000  # differences of each kind, from which a receipt lists the weightiest
_SHOWN = 80  # characters of a value
Fields = dict[str, tuple[str | None, str | None]]


class Row(NamedTuple):
    entry: Entry
    may_add: bool  # a row with no rating or text can only correct
    year_only: bool


class Sifter:
    """Of one delivery. Its counts and differences fill up as `sift` goes."""

    def __init__(
        self, db: sqlite3.Connection, scale: Scale, ratings: set[str], source: str, overrules: bool
    ) -> None:
        self._db, self._ratings, self._source, self._overrules = db, ratings, source, overrules
        self._value = cache(scale.value)
        self.unchanged, self.unrated = 0, LeftOut()
        self.differences: dict[str, list[Difference]] = {}  # by bridge
        self.counts: Counter[What] = Counter()
        self.repeated: set[int] = set()  # deliveries that already held some of these rows
        self.fingerprint = hashlib.sha256()  # of all that a person should see first
        query = """SELECT earlier FROM deliveries CROSS JOIN repeats ON later = id
            WHERE source = ? AND undone IS NULL"""
        self._echoed = {delivery for (delivery,) in db.execute(query, [source])}

    def sift(self, rows: Iterable[Row]) -> Iterator[Entry]:
        """The entries that say something new."""
        for entry, may_add, year_only in rows:
            past = said_of(self._db, entry.bridge, entry.date)
            if year_only and not past and self._was_sent_before_july(entry):
                entry = entry._replace(date=f"{entry.date[:4]}-01-01")
                past = said_of(self._db, entry.bridge, entry.date)
            if past and past[0][3:] == entry[3:]:
                self._repeat([past[0].delivery])
            elif past:
                yield from self._correct(entry, past, may_add)
            elif entry.withdraws and not values_of(entry):
                raise InputError(
                    f"{self._source}, item {entry.line}: there is no inspection of "
                    f"{quote(entry.bridge)} on {entry.date} to withdraw"
                )
            else:
                yield from self._add(entry, may_add)

    def _was_sent_before_july(self, entry: Entry) -> bool:
        """A year alone was then dated 1 January, and is still the same inspection."""
        query = """SELECT 1 FROM entries CROSS JOIN deliveries ON deliveries.id = delivery
            WHERE bridge = ? AND date = ? AND undone IS NULL AND date(time, 'unixepoch') < ?"""
        year = entry.date[:4]
        found = self._db.execute(query, (entry.bridge, f"{year}-01-01", f"{year}-07-01"))
        return found.fetchone() is not None

    def _add(self, entry: Entry, may_add: bool) -> Iterator[Entry]:
        if not may_add:
            self.unrated.rows += 1
            self.unrated.lines += [entry.line] * (self.unrated.rows <= LeftOut.MOST_LINES)
            return
        values = values_of(entry) if self.counts["added"] < MAX_FOLLOWED else {}
        self._note(entry, "added", {n: (None, v) for n, v in values.items() if n in self._ratings})
        yield entry

    def _correct(self, entry: Entry, past: list[Said], may_add: bool) -> Iterator[Entry]:
        stored, sent = standing(past), values_of(entry)
        fields: Fields = {
            name: (stored.get(name), sent.get(name))
            for name in ([*sent, *stored] if entry.withdraws else sent)
            if not self._is_same(name, stored.get(name), sent.get(name))
        }
        if not fields and not entry.withdraws:
            self._repeat(next(s.delivery for s in past if name in values_of(s)) for name in sent)
            return
        rated = [name for name in fields if self._changes_a_rating(entry, name, *fields[name])]
        stale = self._stale(entry, past, fields)
        if stale or (stored and (rated or entry.withdraws)):
            self.fingerprint.update(repr((entry.bridge, entry.date, fields)).encode())
        if stale and not self._overrules:
            if entry.withdraws or not (stored or set(rated) - set(stale)):
                stale = dict.fromkeys(fields, next(iter(stale.values())))
            self.repeated.update(stale.values())
            self._keep(entry, past, {name: fields.pop(name) for name in stale})
            if not fields:
                self.unchanged += 1
                return
            fresh = {name: value for name, value in sent.items() if name not in stale}
            text = fresh.pop("text", None)
            cells = json.dumps(fresh, ensure_ascii=False, separators=(",", ":"))
            entry = entry._replace(cells=cells, text=text)
        if not stored and sent:  # it had been withdrawn
            yield from self._add(entry, may_add)
            return
        rated = [name for name in rated if name in fields]
        what: What = "withdrawn" if not sent else "corrected" if rated else "updated"
        shown = {name: fields[name] for name in sorted(fields, key=lambda n: n not in rated)}
        decided = next(filter(None, (self._decision(past, name) for name in rated)), None)
        note = f"it overrules the grade that {self._sender(decided)} confirmed" if decided else ""
        self._note(entry, what, shown if sent else {name: fields[name] for name in rated}, note)
        yield entry

    def _stale(self, entry: Entry, past: list[Said], fields: Fields) -> dict[str, int]:
        """The fields whose value is an old word, each with the delivery that had it."""
        found = {}
        for name, (_, value) in fields.items():
            decided = self._decision(past, name)
            replaced = decided and standing(past[past.index(decided) + 1 :]).get(name)
            for said in past:
                if not (said.withdraws or name in values_of(said)):
                    continue
                is_own = said.source == self._source
                is_known = is_own or said.delivery in self._echoed
                is_known |= bool(replaced) and self._is_same(name, replaced or None, value)
                if is_known and self._is_same(name, values_of(said).get(name), value):
                    found[name] = said.delivery
                if is_own or name in found:
                    break
        return found

    def _decision(self, past: list[Said], name: str) -> Said | None:
        """The confirmation on which a rating now rests, if it does."""
        for said in past if name in self._ratings else ():
            values = values_of(said)
            if said.kind == "confirmation" and (name in values or not values):
                then = standing(past[past.index(said) :]).get(name)
                return said if self._is_same(name, then, standing(past).get(name)) else None
        return None

    def _is_same(self, name: str, stored: str | None, sent: str | None) -> bool:
        if stored == sent or name not in self._ratings or stored is None or sent is None:
            return stored == sent
        return self._value(stored) == self._value(sent) or (is_unrated(stored) and is_unrated(sent))

    def _changes_a_rating(self, entry: Entry, name: str, old: str | None, new: str | None) -> bool:
        """`N` in place of a blank does, if the blank stood for an earlier inspection's rating."""
        if name not in self._ratings or not (is_unrated(old) and is_unrated(new)):
            return name in self._ratings
        query = "SELECT cells FROM live WHERE bridge = ? AND date < ?"
        earlier = self._db.execute(query, (entry.bridge, entry.date))
        return any(not is_unrated(json.loads(cells).get(name)) for (cells,) in earlier)

    def _repeat(self, deliveries: Iterable[int]) -> None:
        self.repeated.update(deliveries)
        self.unchanged += 1

    def _keep(self, entry: Entry, past: list[Said], fields: Fields) -> None:
        last = next(s for s in past if s.withdraws or fields.keys() & values_of(s).keys())
        if last.kind == "confirmation":
            note = f"{self._sender(last)} confirmed the stored grade, in delivery {last.delivery}"
        else:
            note = f"it was sent before, and delivery {last.delivery} has changed it since"
        self._note(entry, "kept", fields, note)

    def _sender(self, said: Said) -> str:
        query = "SELECT sender FROM deliveries WHERE id = ?"
        return self._db.execute(query, [said.delivery]).fetchone()[0]

    def _note(self, entry: Entry, what: What, fields: Fields, note: str = "") -> None:
        self.counts[what] += 1
        if self.counts[what] <= MAX_FOLLOWED:
            short = {name: tuple(v and v[:_SHOWN] for v in pair) for name, pair in fields.items()}
            found = {"line": entry.line, "date": entry.date, "what": what, "note": note}
            difference = Difference.model_validate(found | {"fields": short})
            self.differences.setdefault(entry.bridge, []).append(difference)
