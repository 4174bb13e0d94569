"""The inspection list: the last good plan, under the bridges that have an open structural alert."""

import math
import sqlite3
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import partial
from itertools import chain
from typing import Literal

from pydantic import BaseModel

from spanwatch.alerts import Alert
from spanwatch.condition.planning import OVERDUE
from spanwatch_services.condition.plan_file import PlanFile, searchable

DUE_WITHIN = timedelta(days=90)
URGENT = "open structural alert"
Show = Literal["all", "overdue", "due", "poor", "high-risk", "likely-retired"]
Order = Literal["risk", "date"]


class Item(BaseModel):
    """A bridge of the list. Without a forecast it has only its id and its alerts."""

    bridge: str
    name: str = ""
    site: str | None = None  # and `alerts`, if it has an open structural alert
    alerts: list[str] = []
    reason: str
    inspect_by: date
    overdue: bool = False
    rank: int | None = None  # by risk
    state: str | None = None
    condition: str | None = None
    inspected: date | None = None
    legal_date: date | None = None
    chance_poor: float | None = None
    chance_poor_as_maintained: float | None = None
    risk: float | None = None
    expected_cost: float | None = None
    life_low: float | None = None  # None also beyond 100 years
    life_median: float | None = None
    life_high: float | None = None
    likely_retired: bool = False
    components: dict[str, str] = {}  # the state of each


def today() -> date:
    return datetime.now(UTC).date()


@dataclass
class Ranking:
    plan: PlanFile | None
    alerts: list[Alert]
    inventory_ids: Mapping[str, str]
    high_risk: float

    def inventory_id(self, site: str) -> str:
        """The id from the settings, or the one that is like the site's, or else the site's."""
        return self.inventory_ids.get(site) or (self.plan and self.plan.match(site)) or site

    def urgent(self) -> list[Item]:
        """Critical alerts first, then the oldest. A notice calls for no inspection."""
        found: dict[str, Item] = {}
        structural = [a for a in self.alerts if a.category == "structural" and not a.cleared]
        pressing = [alert for alert in structural if not alert.is_notice]
        for alert in sorted(pressing, key=lambda a: (a.severity != "critical", a.raised)):
            bridge = self.inventory_id(alert.bridge)
            if bridge not in found:
                item = self._planned(bridge) or Item(bridge=bridge, reason="", inspect_by=today())
                item.site, item.reason = alert.bridge, URGENT
                item.inspect_by = min(item.inspect_by, today())
                found[bridge] = item
            found[bridge].alerts.append(alert.id)
        return list(found.values())

    def item(self, bridge: str) -> Item | None:
        return next((u for u in self.urgent() if u.bridge == bridge), None) or self._planned(bridge)

    def search(
        self,
        words: str = "",
        show: Show = "all",
        order: Order = "risk",
        offset: int = 0,
        limit: int = -1,
    ) -> tuple[int, Iterator[Item]]:
        """How many match, and those of one page. No choice of `show` hides an urgent bridge."""
        urgent, wanted = self.urgent(), searchable(words)
        top = [u for u in urgent if wanted in searchable(f"{u.bridge}{u.name}{u.site}")]
        shown = top[offset:] if limit < 0 else top[offset : offset + limit]
        if self.plan is None:
            return len(top), iter(shown)
        where, values = self._filter(show)
        if wanted:
            where, values = f"{where} AND instr(words, ?)", [*values, wanted]
        where += f" AND rank NOT IN ({', '.join(str(each.rank) for each in urgent if each.rank)})"
        by = "rank" if order == "risk" else "likely_retired, inspect_by, rank"
        page = limit if limit < 0 else limit - len(shown), max(offset - len(top), 0)
        rows = self.plan.select(f"WHERE {where} ORDER BY {by} LIMIT ? OFFSET ?", *values, *page)
        items = map(partial(_item, self.plan), rows)
        return len(top) + self.plan.count(where, *values), chain(shown, items)

    def count(self, show: Show) -> int:
        """In the plan, whatever the alerts."""
        where, values = self._filter(show)
        return self.plan.count(where, *values) if self.plan else 0

    def _filter(self, show: Show) -> tuple[str, list[object]]:
        filters: dict[Show, tuple[str, list[object]]] = {
            "all": ("1", []),
            "overdue": ("legal_date < ?", [str(today())]),
            "due": ("inspect_by <= ?", [str(today() + DUE_WITHIN)]),
            "poor": ("condition = 'Poor'", []),
            "high-risk": ("chance_poor >= ?", [self.high_risk]),
            "likely-retired": ("likely_retired", []),
        }
        return filters[show]

    def _planned(self, bridge: str) -> Item | None:
        row = self.plan and self.plan.select("WHERE bridge = ?", bridge).fetchone()
        return _item(self.plan, row) if self.plan and row else None


def _item(plan: PlanFile, row: sqlite3.Row) -> Item:
    fields = {name: value for name, value in dict(row).items() if value != math.inf}
    overdue = row["legal_date"] < str(today())  # perhaps only since the refresh
    if overdue and not row["likely_retired"]:
        fields["reason"] = OVERDUE
    return Item(**fields, overdue=overdue, components=plan.component_states(row["rank"]))
